apiVersion: v2
name: tskstream
description: Learn readable fuzzy rules from a Kafka stream, exactly once.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
