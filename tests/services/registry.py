"""A real Schema Registry, Apicurio, and a stand-in to put before it that injects faults."""

import base64
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

from tests.services.programs import CACHE, Server, Unavailable, free_port, install, installing

APICURIO = "2.3.1.Final"


def _jar():
    if not (shutil.which("java") and shutil.which("mvn")):
        raise Unavailable("needs Java 17 and Maven")
    with installing(f"apicurio-{APICURIO}") as folder:
        if folder:
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
            artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{APICURIO}:tar.gz:all"
            install(["mvn", "-q", "-B", goal, artifact, f"-DoutputDirectory={folder}"])
            (archive,) = folder.glob("*.tar.gz")
            install(["tar", "-xf", archive, "-C", folder])
            archive.unlink()
    return CACHE / f"apicurio-{APICURIO}" / f"apicurio-registry-app-{APICURIO}-runner.jar"


def _get(url):
    try:
        with urlopen(url, timeout=30) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        with error:
            return error.code, json.load(error)


class Apicurio(Server):
    """Keeps its schemas in memory. `url` is that of its copy of Confluent's API."""

    def __init__(self, folder):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
        java = ["java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        address = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
        super().__init__([*java, *address, "-jar", _jar()], folder, port)

    def answers(self):
        return super().answers() and _get(f"{self.url}/subjects")[0] == 200


class JsonServer:
    """Serves `answer(path, headers, body)`, a status and a JSON value, on loopback."""

    def __enter__(self):
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, value = answer(self.path, self.headers, body)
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


NOT_FOUND = 404, {"error_code": 40403, "message": "Schema not found"}


class StandInRegistry(JsonServer):
    """Passes reads on to the registry at `upstream`, unless a fault is set. Alone, it is empty."""

    def __init__(self, upstream=None):
        self._upstream, self.requests = upstream, []
        self.failure = None  # a status that every request gets
        self.authorization = None  # the header that is required
        self.lie = lambda path: None  # may give a status and a value, in place of the truth

    def answer(self, path, headers, body):
        self.requests.append(path)
        if self.failure:
            return self.failure, {"error_code": self.failure, "message": "failing"}
        if self.authorization not in (None, headers["Authorization"]):
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if lie := self.lie(path):
            return lie
        if self._upstream:
            return _get(self._upstream + path)
        return (200, []) if urlsplit(path).path == "/subjects" else NOT_FOUND
