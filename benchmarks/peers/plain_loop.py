"""Parses each message, builds the matrix and writes a prediction. No model, no transactions.

python plain_loop.py BROKER INPUT OUTPUT
"""

import gc
import sys

import numpy as np
import orjson
from confluent_kafka import Consumer, Producer

broker, source, sink = sys.argv[1:]
client = {"bootstrap.servers": broker}
reading = {
    "group.id": f"{sink}.loop",
    "auto.offset.reset": "earliest",
    "fetch.queue.backoff.ms": 10,
}
consumer, producer = Consumer(client | reading), Producer(client | {"linger.ms": 20})
consumer.subscribe([source])
gc.disable()

while True:
    messages = consumer.consume(10_000, 0.1)
    events = [orjson.loads(message.value()) for message in messages]
    X = np.array([list(event["features"].values()) for event in events])
    for message, event in zip(messages, events, strict=True):
        prediction = {
            "id": event["id"],
            "time": message.timestamp()[1],
            "prediction": "c0",
            "probabilities": {"c0": 0.912345678, "c1": 0.087654322},
            "model_id": "0123456789abcdef",
            "model_version": 0,
            "source": {
                "topic": source,
                "partition": message.partition(),
                "offset": message.offset(),
            },
        }
        producer.produce(sink, orjson.dumps(prediction), message.key())
    producer.flush()
