"""How late a backtest's labels are."""

from typing import NamedTuple, Self

from tskstream_worker.errors import Fatal
from tskstream_worker.settings.values import milliseconds


class Delay(NamedTuple):
    length: int = 0  # in rows, or in milliseconds
    duration: str | None = None  # as it was given, if it is a time

    @classmethod
    def parse(cls, text: str, has_time: bool) -> Self:
        if text.isdecimal() and len(text) < 16:
            return cls(int(text))
        try:
            length = milliseconds(text)
        except ValueError:
            raise Fatal("--delay takes a number of rows, or a duration such as 15m or 3d") from None
        if not has_time:
            raise Fatal(f"--delay {text} needs --time, the column that holds each row's time")
        return cls(min(length, 2**60), text)

    def __str__(self) -> str:
        return self.duration or f"{self.length:,} row{'s' * (self.length != 1)}"
