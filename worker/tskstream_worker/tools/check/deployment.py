"""Runs every check, so that one failure does not hide the next."""

import urllib.request
from collections.abc import Callable, Generator, Iterator
from functools import partial
from http.client import HTTPException

from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients
from tskstream_worker.kafka.cluster import Cluster
from tskstream_worker.kafka.identity import UNKNOWN
from tskstream_worker.runtime.start import load_start_model
from tskstream_worker.runtime.store import deployment_store
from tskstream_worker.settings import Settings
from tskstream_worker.tools.check.classes import check_positive_label
from tskstream_worker.tools.check.rights import check_group, check_transactions
from tskstream_worker.tools.check.topics import check_topics
from tskstream_worker.tools.check.verdict import Verdict

INSTANCE_ID = "check"


def check_deployment(settings: Settings, create: bool, workers: str | None) -> Iterator[Verdict]:
    settings.require("name", "bootstrap_servers", "checkpoint_url")
    cluster_id = yield from _check_kafka(
        Clients(settings.model_copy(update={"instance_id": INSTANCE_ID})), create
    )
    yield _attempt("store", partial(_use_store, settings))
    if settings.positive_label is not None:
        yield from check_positive_label(settings, settings.positive_label, cluster_id)
    if settings.registry.url:
        yield _attempt("registry", partial(_use_registry, settings))
    if settings.keys.start_model:
        yield _attempt("keys.start_model", partial(_open_start_model, settings))
    if workers:
        yield _attempt("workers", partial(_ask_if_ready, workers))


def _attempt(subject: str, attempt: Callable[[], str]) -> Verdict:
    try:
        return Verdict("ok", subject, attempt())
    except Fatal as problem:
        return Verdict("FAIL", subject, str(problem))


def _check_kafka(clients: Clients, create: bool) -> Generator[Verdict, None, str]:
    """Returns the cluster's id."""
    try:
        cluster = Cluster(clients)
        cluster.connect()
    except Fatal as problem:
        yield Verdict("FAIL", "broker", str(problem))
        return UNKNOWN
    yield Verdict("ok", "broker", f"connected to {clients.settings.bootstrap_servers}")
    try:
        yield from check_topics(cluster, create)
    except Fatal as problem:
        yield Verdict("FAIL", "topics", str(problem))
    yield from check_group(cluster)
    yield from check_transactions(clients)
    return cluster.id


def _use_store(settings: Settings) -> str:
    store = deployment_store(settings.checkpoint_url, settings.name)
    store.check(INSTANCE_ID)
    return f"may write, read, list and delete in {store.url}"


def _use_registry(settings: Settings) -> str:
    from tskstream_worker.codecs.registry.client import probe

    probe(settings.registry)
    return f"connected to {settings.registry.url}"


def _open_start_model(settings: Settings) -> str:
    load_start_model(settings)
    return "opens, and agrees with the settings"


def _ask_if_ready(url: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"{url.rstrip('/')}/readyz", timeout=REQUEST_SECONDS).close()
    except (OSError, ValueError, HTTPException) as error:
        raise Fatal(f"{url} is not ready ({error}): read the workers' logs") from None
    return f"{url} is ready"
