"""A whole deployment in this process: librdkafka's mock broker, a folder, and the worker."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from pydantic import SecretStr

from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, explained
from tskstream_worker.kafka.cluster import Cluster
from tskstream_worker.monitoring.health import Health
from tskstream_worker.monitoring.metrics import Metrics
from tskstream_worker.runtime.worker import Worker
from tskstream_worker.settings import Policy, Settings
from tskstream_worker.settings.schema import ROLES

_MOCK = {"test.mock.num.brokers": SecretStr("1")}
# The mock answers an empty fetch only when the whole wait is over.
_CLIENTS = {"fetch.wait.max.ms": SecretStr("10")}


class Stage(NamedTuple):
    clients: Clients
    cluster: Cluster
    worker: Worker
    running: Future[None]


@contextmanager
def staged(chosen: Settings) -> Iterator[Stage]:
    """Only what shapes the model is taken from `chosen`, so no real cluster or store is touched."""
    kept = {name: getattr(chosen, name) for name in (*Policy.model_fields, "explain")}
    with ExitStack() as closing:
        store = Path(closing.enter_context(tempfile.TemporaryDirectory(prefix="tskstream-")))
        own = {"name": "demo", "checkpoint_url": store.as_uri(), "predict_labelled": True}
        settings = Settings(**kept | own, http_port=0, kafka=_CLIENTS)
        # The broker lives as long as this client does.
        host = Clients(settings.model_copy(update={"kafka": _MOCK})).producer()
        with explained("start the built-in broker"):
            for role in ROLES:  # it cannot be told to create a topic, but makes any that is named
                (broker,) = host.list_topics(settings.topic(role), REQUEST_SECONDS).brokers.values()
        settings = settings.model_copy(update={"bootstrap_servers": f"{broker.host}:{broker.port}"})
        clients, worker = Clients(settings), Worker(settings, Health(), Metrics())
        cluster = Cluster(clients)
        cluster.connect()
        running = closing.enter_context(ThreadPoolExecutor(1, "worker")).submit(worker.run)
        closing.callback(worker.stopping.set)
        yield Stage(clients, cluster, worker, running)
    running.result()
