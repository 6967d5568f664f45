"""How far a deployment has got in each partition of its inputs, as seen from outside."""

import orjson
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException

from tests.services.programs import wait_until


class Progress:
    def __init__(self, kafka, deployment):
        self._kafka, self._deployment, self._admin = kafka, deployment, kafka.admin()
        self._predicted, self._read = {}, 0

    def committed(self):
        def fetch():
            name = self._deployment.name
            request = ConsumerGroupTopicPartitions(name)
            try:
                answers = self._admin.list_consumer_group_offsets([request], request_timeout=5)
                return answers[name].result()
            except KafkaException:
                self._admin = self._kafka.admin()

        return wait_until(fetch, "the group's offsets").topic_partitions

    def marks(self):
        """By (topic, partition): the last event with a prediction, or labels' committed offset."""
        records = self._deployment.records("predictions")
        for record in records[self._read :]:
            topic, partition, offset = orjson.loads(record.value())["source"].values()
            if topic == self._deployment.topic("events"):
                self._predicted["events", partition] = offset
        self._read = len(records)
        offsets = {(c.topic.rpartition(".")[2], c.partition): c.offset for c in self.committed()}
        return {
            place: at for place, at in offsets.items() if place[0] != "events"
        } | self._predicted

    def unmoved(self, before, places):
        marks = self.marks()
        return {place for place in places if marks.get(place, 0) <= before.get(place, 0)}
