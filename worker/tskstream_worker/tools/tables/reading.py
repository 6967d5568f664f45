"""How the user has asked for a table to be read."""

import codecs
from dataclasses import dataclass

from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Settings


@dataclass(frozen=True)
class Reading:
    """Of the settings, `features.*` and `fields.*` apply to a table as they do to messages."""

    settings: Settings
    label: str | None = None
    needs_label: bool = False
    split: str | None = None
    key: str | None = None
    time: str | None = None
    time_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.settings.by_key and not self.key:
            raise Fatal("scope=key needs --key, the column that holds each row's key")
        if self.time_format and not self.time:
            raise Fatal("--time-format needs --time, the column that holds each row's time")
        if self.decimal not in (None, ".", ","):
            raise Fatal("--decimal takes a point or a comma")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise Fatal(f"unknown --encoding {self.encoding!r}: try cp1252 or utf-16") from None

    @property
    def label_name(self) -> str:
        return self.label or self.settings.fields.label
