"""Sends dead letters back to the partitions that they came from, each once.

It stops at the end of the topic as it was, so those that fail again wait for the next run.
"""

import argparse
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

SECONDS = 30


def mend(value: bytes, reason: str) -> bytes | None:
    """Repair the message here, or return None to leave it out."""
    return value


def replay(connection: dict[str, str], topic: str, group: str) -> int:
    reading = {
        "group.id": group,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
    }
    producer, sent = Producer(connection | {"transactional.id": group}), 0
    producer.init_transactions(SECONDS)
    with closing(Consumer(connection | reading)) as consumer:
        found = consumer.list_topics(topic, SECONDS).topics[topic]
        if found.error:
            raise KafkaException(found.error)
        places = [TopicPartition(topic, number) for number in found.partitions]
        ends = {p.partition: consumer.get_watermark_offsets(p, SECONDS)[1] for p in places}
        for place in places:
            consumer.assign([place])
            unread = _letters(consumer, ends[place.partition])
            while letters := list(islice(unread, 500)):
                producer.begin_transaction()
                sent += sum(_send_back(producer, letter) for letter in letters)
                reached = [TopicPartition(topic, place.partition, letters[-1].offset() + 1)]
                producer.send_offsets_to_transaction(reached, consumer.consumer_group_metadata())
                producer.commit_transaction(SECONDS)
    return sent


def _letters(consumer: Consumer, end: int) -> Iterator[Message]:
    while (letter := consumer.poll(SECONDS)) is not None:
        if letter.error() and letter.error().code() != KafkaError._PARTITION_EOF:
            raise KafkaException(letter.error())
        if letter.error() or letter.offset() >= end:
            return
        yield letter
    raise TimeoutError("the broker did not answer")


def _send_back(producer: Producer, letter: Message) -> bool:
    headers = {name: value.decode() for name, value in letter.headers()}
    value = None if "truncated" in headers else mend(letter.value(), headers["reason"])
    if value is not None:
        partition = int(headers["source_partition"])
        producer.produce(headers["source_topic"], value, letter.key(), partition)
    return value is not None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bootstrap_servers")
    parser.add_argument("topic", help="NAME.dead-letters")
    parser.add_argument("-X", action="append", default=[], help="a librdkafka property=value")
    given = parser.parse_args()
    properties = dict(pair.split("=", 1) for pair in given.X)
    properties["bootstrap.servers"] = given.bootstrap_servers
    print(f"replayed {replay(properties, given.topic, f'{given.topic}-replay')}")
