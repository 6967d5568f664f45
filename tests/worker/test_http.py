import socket
import urllib.error
import urllib.request
from contextlib import ExitStack

import pytest

from tests.services.programs import free_port
from tskstream_worker.errors import Fatal
from tskstream_worker.monitoring.health import Health
from tskstream_worker.monitoring.http import serve
from tskstream_worker.monitoring.metrics import Metrics


@pytest.fixture
def served():
    port, health = free_port(), Health()
    serve("127.0.0.1", port, health, Metrics())
    return port, health


def get(port, path):
    try:
        reply = urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=60)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode()


def test_the_probes_and_the_metrics_follow_the_workers_health(served):
    port, health = served

    def statuses():
        return [get(port, path)[0] for path in ("/healthz", "/readyz?verbose", "/other")]

    assert statuses() == [503, 503, 404]
    health.beat()
    assert statuses() == [200, 503, 404]
    assert "\ntskstream_ready 0" in get(port, "/metrics")[1]
    health.ready = True
    assert statuses() == [200, 200, 404]
    assert "\ntskstream_ready 1" in get(port, "/metrics")[1]


def test_idle_clients_do_not_shut_a_probe_out(served):
    port, health = served
    health.beat()
    with ExitStack() as closing:
        idle = [
            closing.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(150)
        ]
        assert get(port, "/healthz") == (200, "ok\n")
        idle[0].sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert b" 200 " in idle[0].recv(100), "it was not dropped to make room"


def test_a_port_that_is_taken_is_named(served):
    port, health = served
    with pytest.raises(Fatal, match=f"cannot listen on .*http_port={port}"):
        serve("127.0.0.1", port, health, Metrics())
