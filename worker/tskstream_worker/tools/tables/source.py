"""Cells as text, whatever the file's format. Types are found later, in one way for all."""

import glob
from dataclasses import dataclass, field
from pathlib import Path

import duckdb


@dataclass
class Cells:
    """`query` gives the columns c0, c1… as text, and `flaw`: why a row is malformed, or NULL."""

    query: str
    names: list[str]
    strings: set[int] = field(default_factory=set)  # columns that the format itself calls strings


def literal(text: str) -> str:
    """Users' text as an SQL string. Their column names never become identifiers."""
    quoted = "'" + text.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


def address(path: Path) -> str:
    """Absolute and escaped, so that duckdb takes it for neither a URL nor a pattern."""
    return literal(glob.escape(str(path.absolute())))


def connect() -> duckdb.DuckDBPyConnection:
    """A database that fetches nothing. One thread keeps memory flat and leaves the model a core."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
            "temp_directory": "",
            "threads": 1,
        }
    )
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return database
