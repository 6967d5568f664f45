asyncapi: 3.0.0
info:
  title: tskstream
  version: 0.1.0
  description: The topics of one deployment, as its workers use them. Each can be renamed.
defaultContentType: application/json
channels:
  events:
    address: "{name}.events"
    parameters:
      name: { description: The deployment's name }
    messages:
      message:
        payload: { $ref: ./event.json }
  labelled:
    address: "{name}.labelled"
    parameters:
      name: { description: The deployment's name }
    messages:
      message:
        payload: { $ref: ./labelled.json }
  feedback:
    address: "{name}.feedback"
    parameters:
      name: { description: The deployment's name }
    messages:
      message:
        payload: { $ref: ./feedback.json }
  predictions:
    address: "{name}.predictions"
    parameters:
      name: { description: The deployment's name }
    messages:
      message:
        payload: { $ref: ./prediction.json }
  drift:
    address: "{name}.drift"
    parameters:
      name: { description: The deployment's name }
    messages:
      message:
        payload: { $ref: ./drift.json }
  dead-letters:
    address: "{name}.dead-letters"
    parameters:
      name: { description: The deployment's name }
    messages:
      message:
        headers: { $ref: ./dead-letter-headers.json }
operations:
  events: { action: receive, channel: { $ref: "#/channels/events" } }
  labelled: { action: receive, channel: { $ref: "#/channels/labelled" } }
  feedback: { action: receive, channel: { $ref: "#/channels/feedback" } }
  predictions: { action: send, channel: { $ref: "#/channels/predictions" } }
  drift: { action: send, channel: { $ref: "#/channels/drift" } }
  dead-letters: { action: send, channel: { $ref: "#/channels/dead-letters" } }
