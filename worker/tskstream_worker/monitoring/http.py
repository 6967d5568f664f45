"""/healthz, /readyz and /metrics."""

import logging
import threading
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from waitress.server import create_server

from tskstream_worker.errors import Fatal
from tskstream_worker.monitoring.health import Health
from tskstream_worker.monitoring.logs import log
from tskstream_worker.monitoring.metrics import Metrics


class _ToOurLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.warning("http", detail=self.format(record))


def serve(host: str, port: int, health: Health, metrics: Metrics) -> None:
    def answer(request: WSGIEnvironment, respond: StartResponse) -> list[bytes]:
        probes = {"/healthz": health.live, "/readyz": health.live and health.ready}
        path, content_type = request["PATH_INFO"], "text/plain"
        if path == "/metrics":
            metrics.ready, content_type = probes["/readyz"], CONTENT_TYPE_LATEST
            status, body = "200 OK", generate_latest(metrics.registry)
        elif path not in probes:
            status, body = "404 Not Found", b"try /healthz, /readyz or /metrics\n"
        elif probes[path]:
            status, body = "200 OK", b"ok\n"
        else:
            status, body = "503 Service Unavailable", b"not yet\n"
        respond(status, [("Content-Type", content_type)])
        return [body]

    logging.getLogger("waitress").addHandler(_ToOurLog(logging.ERROR))
    try:
        server = create_server(
            answer,
            host=host,
            port=port,
            connection_limit=500,  # or a few idle clients could shut the probes out
            channel_timeout=10,
            max_request_body_size=1 << 20,
            asyncore_use_poll=True,  # select() fails on a descriptor above 1,023
        )
    except (OSError, ValueError) as error:
        raise Fatal(
            f"cannot listen on http_host={host}, http_port={port}: {error}. "
            "Choose another, or port 0"
        ) from None
    threading.Thread(target=server.run, name="http", daemon=True).start()
