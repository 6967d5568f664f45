"""The ways in which work stops."""

from collections.abc import Iterator
from contextlib import contextmanager

from tskstream.storage.errors import UnreadableFile


class Fatal(Exception):
    """Needs a person. Its text is one line that says what is wrong and what to do."""


class Unavailable(Fatal):
    """A service is not answering. That ends a command at its start; a running worker waits."""


class Aborted(Exception):
    """A transaction may not have committed, so the tasks in it must be rebuilt."""


@contextmanager
def opening(location: object) -> Iterator[None]:
    """What is wrong with a stored file needs a person, who is told which file."""
    try:
        yield
    except UnreadableFile as error:
        raise Fatal(f"cannot open {location}: {error}") from None
