"""The files that a backtest writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tskstream_worker.errors import Fatal


class Outputs(NamedTuple):
    predictions: Path | None = None
    report: Path | None = None
    save: Path | None = None

    def check(self, table: Path, models: int) -> None:
        """Before the work, so that a slip costs neither a long run nor the table itself."""
        if models > 1 and (self.predictions or self.save):
            raise Fatal("--predictions and --save take one --model at a time")
        taken = [table]
        for flag, path in self._asdict().items():
            if path is None:
                continue
            if any(_is_same(path, other) for other in taken):
                raise Fatal(f"--{flag} {path} would overwrite the table or another output")
            if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
                raise Fatal(f"cannot write {path}: name a file in a folder that can be written")
            taken.append(path)


def _is_same(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.is_file() and path.samefile(other)
    return path.resolve() == other.resolve()


@contextmanager
def writing(path: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Fatal(f"cannot write {path}: {error.strerror}") from None
