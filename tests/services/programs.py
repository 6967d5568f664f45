"""Finds, installs and runs the programs that tests need."""

import fcntl
import itertools
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tskstream-tests"


class Unavailable(Exception):
    """A test that needs this is skipped, or fails in CI."""


@contextmanager
def installing(name):
    """The folder to install into, or None if that is done. Parallel test runs take turns."""
    CACHE.mkdir(parents=True, exist_ok=True)
    done = CACHE / f"{name}.done"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if done.exists():
            yield None
        else:
            shutil.rmtree(CACHE / name, ignore_errors=True)
            yield CACHE / name
            done.touch()


def install(command):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise Unavailable(f"{command[0]} failed: {(result.stdout + result.stderr)[-600:]}")


def program(name, conda_package):
    """The path of a program: the one on PATH, or else conda-forge's."""
    if found := shutil.which(name):
        return found
    with installing(conda_package) as folder:
        if folder and not shutil.which("micromamba"):
            raise Unavailable(f"needs {name} on PATH, or micromamba to install {conda_package}")
        if folder:
            install(["micromamba", "create", "-qyp", folder, "-c", "conda-forge", conda_package])
    return str(CACHE / conda_package / "bin" / name)


def node_modules(name, *packages):
    """The folder that holds some of npm's packages."""
    if not shutil.which("npm"):
        raise Unavailable(f"needs npm to install {name}")
    with installing(name) as folder:
        if folder:
            install(
                ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder, *packages]
            )
    return CACHE / name / "node_modules"


# Below the ephemeral range, so that no client takes a port while its server restarts.
_ports = itertools.cycle(range(10_000 + os.getpid() % 100 * 200, 10_200 + os.getpid() % 100 * 200))


def free_port():
    for port in itertools.islice(_ports, 200):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
                return port
            except OSError:
                continue
    raise RuntimeError("no free port")


def wait_until(condition, what, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return value


class Server:
    """A process on loopback that can be stopped and started again."""

    def __init__(self, command, folder, port, env=None):
        self.command, self.port, self.env = list(map(str, command)), port, env or {}
        self.log = Path(folder) / f"server-{port}.log"

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, cwd=self.log.parent, env=os.environ | self.env
            )
        try:
            wait_until(self._is_up, f"{self.command[0]} to start; see {self.log}")
        except BaseException:
            self.stop()
            raise
        return self

    def _is_up(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command[0]} exited:\n{self.log.read_text()[-3000:]}")
        return self.answers()

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
