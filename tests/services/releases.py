"""Earlier releases of tskstream, installed from this repository's history."""

import sys
from pathlib import Path

from tests.services.programs import CACHE, install, installing

RELEASE_0_1 = "a507e5b"
_REPOSITORY = Path(__file__).parents[2]


def release(commit):
    """The variables under which `python -m tskstream_worker` is that release."""
    name = f"tskstream-{commit}"
    with installing(name) as folder:
        if folder:
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder]
            install([*pip, f"git+{_REPOSITORY.as_uri()}@{commit}"])
    return {"PYTHONPATH": str(CACHE / name)}
