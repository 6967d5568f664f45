"""Runs the Dockerfile's steps in a folder, where there is no Docker engine.

conda-forge's Python of the same version stands in for the base image.
"""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from string import Template

import orjson

from tests.services.programs import Unavailable, install

PROJECT = Path(__file__).parents[2]


def instructions(target):
    """Those of the stages that `target` needs, in order, as (verb, rest)."""
    text = (PROJECT / "Dockerfile").read_text().replace("\\\n", "")
    stages, steps = {}, None
    for verb, rest in re.findall(r"^([A-Z]+) (.*)$", text, re.M):
        if verb == "FROM":
            parent, name = rest.split(" AS ")
            steps = stages[name] = list(stages.get(parent, [("FROM", parent)]))
        elif match := re.match(r"--from=(\w+) (\S+) \2$", rest):  # built where it will run
            steps += [step for step in stages[match[1]] if step not in steps]
        else:
            steps.append((verb, rest))
    return stages[target]


class Image:
    def __init__(self, root):
        self.root, self.env, self._folder = root, {"PATH": "/usr/bin:/bin"}, root
        self.prefix = root / "opt" / "tskstream"

    def inside(self, text):
        return re.sub(r"(?<![\w.])/(opt|source|usr/local)\b", rf"{self.root}\g<0>", text)

    def build(self, target="worker", **arguments):
        for verb, rest in instructions(target):
            rest = self.inside(rest)
            if verb == "FROM":
                self._base(re.match(r"python:([\d.]+)-slim", rest)[1])
            elif verb == "ENV":
                pairs = Template(rest).substitute(self.env).split()
                self.env |= dict(pair.split("=", 1) for pair in pairs)
            elif verb == "WORKDIR":
                self._folder = Path(rest)
            elif verb == "COPY":
                self._copy(*rest.split())
            elif verb == "RUN":
                env = os.environ | self.env | arguments
                env.pop("PYTHONPATH", None)  # or the checkout would be compiled, not the install
                subprocess.run(rest, shell=True, check=True, cwd=self._folder, env=env, umask=0o22)
            elif verb == "USER":
                self.user = int(rest.partition(":")[0])
            elif verb in ("ENTRYPOINT", "CMD"):
                setattr(self, verb.lower(), orjson.loads(rest))
            else:
                assert verb in ("ARG", "EXPOSE"), f"{verb} is not simulated"
        shutil.rmtree(self.root / "source")
        return self

    def _base(self, version):
        if not shutil.which("micromamba"):
            raise Unavailable(f"needs micromamba to install Python {version}")
        packages = ["-c", "conda-forge", f"python={version}", "pip"]
        install(["micromamba", "create", "-qyp", self.root / "usr" / "local", *packages])

    def _copy(self, source, destination):
        allowed = re.findall(r"^!(.*?)/?$", (PROJECT / ".dockerignore").read_text(), re.M)
        folder = self._folder / destination
        folder.mkdir(parents=True, exist_ok=True)
        assert source == "." or Path(source).parts[0] in allowed, f"{source} is ignored"
        for path in map(PROJECT.joinpath, allowed if source == "." else [source]):
            if path.is_dir():
                ignore = shutil.ignore_patterns("__pycache__")
                shutil.copytree(path, folder / path.name, ignore=ignore, dirs_exist_ok=True)
            elif source != "." or path.exists():
                shutil.copy(path, folder)

    def as_user(self, user=None):
        """A prefix for commands. Whoever is not root stays themselves."""
        user = user or self.user
        switch = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        return switch if os.geteuid() == 0 else []


@contextmanager
def built_image(target="worker", **arguments):
    with tempfile.TemporaryDirectory(prefix="tskstream-image-") as folder:
        Path(folder).chmod(0o755)  # pytest's folders are closed to other users
        yield Image(Path(folder)).build(target, **arguments)
