"""One JSON object a line on standard error, with secrets masked."""

import sys
import time
from collections.abc import Iterable
from typing import Any, TextIO

import orjson
import structlog

log = structlog.get_logger()
_secrets: set[str] = set()
_last_logged: dict[str, float] = {}
_QUIET_SECONDS = 10


def keep_secret(values: Iterable[str]) -> None:
    _secrets.update(value for value in values if len(value) >= 4)


def masked(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def _render(_logger: Any, _level: str, event: Any) -> str:
    fields = {name: masked(v) if isinstance(v, str) else v for name, v in event.items()}
    return orjson.dumps(fields, default=str).decode()


def configure(level: str = "info", to: TextIO | None = None) -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.format_exc_info,
            _render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(to or sys.stderr),
    )


def warn_sparingly(event: str, **fields: Any) -> None:
    """For what may happen on every poll: logs each `event` once in ten seconds at most."""
    now = time.monotonic()
    if now - _last_logged.get(event, -_QUIET_SECONDS) >= _QUIET_SECONDS:
        _last_logged[event] = now
        log.warning(event, **fields)
