"""/healthz, /readyz and /metrics."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tskstream_worker.errors import Fatal
from tskstream_worker.monitoring.health import Health
from tskstream_worker.monitoring.metrics import Metrics


def serve(host: str, port: int, health: Health, metrics: Metrics) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            probes = {"/healthz": health.live, "/readyz": health.live and health.ready}
            if path == "/metrics":
                metrics.ready = probes["/readyz"]
                self._answer(200, generate_latest(metrics.registry), CONTENT_TYPE_LATEST)
            elif path in probes:
                self._answer(*((200, b"ok\n") if probes[path] else (503, b"not yet\n")))
            else:
                self._answer(404, b"try /healthz, /readyz or /metrics\n")

        def _answer(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise Fatal(f"cannot listen on http_port={port}: {error}. Choose another, or 0") from None
    threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
