"""Questions to the cluster that outlast a change of leaders."""

import time
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, failure, is_lasting

Answer = TypeVar("Answer")
# A question to a broker that has gone takes its whole timeout, so the first is short.
_FIRST_SECONDS = 2


class Admin:
    def __init__(self, clients: Clients) -> None:
        self._clients, self.client = clients, clients.admin()

    def ask(self, doing: str, question: Callable[[AdminClient, float], Answer]) -> Answer:
        """`question` takes a client and a timeout. It is put again for some seconds if it fails.

        Each try has a new client: an old one can go on asking a former leader for 15 minutes.
        """
        deadline, seconds = time.monotonic() + REQUEST_SECONDS, _FIRST_SECONDS
        for failures in count():
            try:
                return question(self.client, seconds)
            except KafkaException as exception:
                error = exception.args[0]
            if is_lasting(error):
                break
            self.client, seconds = self._clients.admin(), REQUEST_SECONDS
            pause = 0.1 * 2**failures
            if time.monotonic() + pause > deadline:
                break
            time.sleep(pause)
        raise failure(doing, error)


def no_answer(why: str) -> KafkaException:
    """For a question to raise when a reply has no error, and yet is no answer."""
    return KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE, why))
