"""A stand-in for Schema Registry: the few calls that serializers make, over real HTTP."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class JsonServer:
    """Serves `answer(path, headers, body)`, a status and a JSON value, on loopback."""

    def __enter__(self):
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, value = answer(urlsplit(self.path).path, self.headers, body)
                content = json.dumps(value).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class StandInRegistry(JsonServer):
    def __init__(self):
        self.schemas, self.requests = [], 0
        self.failure = None  # a status that every request gets
        self.authorization = None  # the header that is required

    def answer(self, path, headers, body):
        self.requests += 1
        if self.failure:
            return self.failure, {"error_code": self.failure, "message": "failing"}
        if self.authorization not in (None, headers["Authorization"]):
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if path == "/subjects":
            return 200, sorted({schema["subject"] for schema in self.schemas})
        if match := re.fullmatch(r"/subjects/([^/]+)/versions", path):
            place = {"id": len(self.schemas) + 1, "subject": match[1], "version": 1}
            self.schemas.append(json.loads(body) | place)
            return 200, self.schemas[-1]
        if match := re.fullmatch(r"/subjects/([^/]+)/versions/1", path):
            return self._find("subject", match[1], 40401)
        if match := re.fullmatch(r"/schemas/ids/(\d+)", path):
            return self._find("id", int(match[1]), 40403)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _find(self, field, value, error_code):
        found = [schema for schema in self.schemas if schema[field] == value]
        return (200, found[0]) if found else (404, {"error_code": error_code, "message": "none"})
