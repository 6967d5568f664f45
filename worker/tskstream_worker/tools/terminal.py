"""What commands draw for people. Users' text is never markup, nor an escape sequence."""

import io
import sys

from rich.console import Console


def printable(line: str) -> str:
    """With escapes for control characters, which could move the cursor or reorder the line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def percent(share: float | None, places: int = 1) -> str:
    return "-" if share is None else f"{share:.{places}%}"


def plain_console(stderr: bool = False) -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
