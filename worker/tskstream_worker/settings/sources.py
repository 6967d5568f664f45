"""Reads settings from a TOML file, TSKSTREAM_* variables and --set, later ones winning.

Not with pydantic-settings, whose three sources would each have to be replaced. It passes over an
unknown variable and a missing file, refuses a byte-order mark and the chart's dotted keys, and lets
TSKSTREAM_START_FROM hide TSKSTREAM_START_FROM__EVENTS.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from tskstream_worker.errors import Fatal
from tskstream_worker.monitoring.logs import keep_secret
from tskstream_worker.settings.schema import Settings, StartFrom

_PREFIX = "TSKSTREAM_"
_SECRET_NAME = re.compile(
    r"password|secret|token$|key\.pem|passphrase|_key$|sas|oauthbearer\.config", re.I
)


def load_settings(
    config: Path | None = None,
    overrides: Sequence[str] = (),
    environment: Mapping[str, str] = os.environ,
) -> Settings:
    pairs = [*_from_file(config), *_from_environment(environment), *map(_from_flag, overrides)]
    nested: dict[str, Any] = {}
    for key, value in pairs:
        _put(nested, key, value)
    try:
        settings = Settings(**nested)
    except ValidationError as error:
        raise Fatal(_refusal(error)) from None
    keep_secret(_secrets(settings))
    return settings


def _from_file(config: Path | None) -> Iterator[tuple[str, Any]]:
    try:
        yield from _flatten(tomllib.loads(config.read_text("utf-8-sig")) if config else {})
    except (OSError, ValueError) as error:
        raise Fatal(f"cannot read {config}: {error}") from None


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _from_environment(environment: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    for name, value in sorted(environment.items(), key=lambda pair: len(pair[0])):
        if name.startswith(_PREFIX):
            yield name.removeprefix(_PREFIX).lower(), value


def _from_flag(flag: str) -> tuple[str, Any]:
    key, equals, value = flag.partition("=")
    if not equals:
        raise Fatal(f"--set takes key=value, and {key[:40]!r} has no =")
    return key.strip(), value


def _put(nested: dict[str, Any], key: str, value: Any) -> None:
    group, _, name = key.replace("__", ".").partition(".")
    if key == "start_from":
        nested[key] = dict.fromkeys(StartFrom.model_fields, value)
    elif not name:
        nested[group] = value
    elif not isinstance(nested.setdefault(group, {}), dict):
        raise Fatal(f"bad setting {key}: {group} also has a value of its own")
    elif group == "kafka":
        # librdkafka's names have dots, which a variable's name cannot.
        name = name if name == "log_level" else name.replace("_", ".")
        nested[group][name] = str(value).lower() if isinstance(value, bool) else str(value)
    else:
        nested[group][name.replace("-", "_")] = value


def _refusal(error: ValidationError) -> str:
    """One line without the values, any of which may be a secret under a misspelt name."""
    problems, is_unknown = [], False
    for problem in error.errors():
        key, why = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        is_extra = problem["type"] == "extra_forbidden"
        problems.append(f"unknown setting {key}" if is_extra else f"bad setting {key}: {why}")
        is_unknown |= is_extra or problem["type"] == "literal_error" or why.startswith("unknown")
    line = " ".join("; ".join(problems).replace("setting : ", "setting: ").split())
    return f"{line}. It may be misspelt, or belong to a later release" if is_unknown else line


def _secrets(settings: Settings) -> Iterator[str]:
    for name, value in settings.kafka.items():
        if _SECRET_NAME.search(name.removeprefix("sasl.")):
            yield value.get_secret_value()
    if settings.registry.password:
        yield settings.registry.password.get_secret_value()
    for url in map(urlsplit, filter(None, (settings.checkpoint_url, settings.registry.url))):
        yield from (url.password or "", url.query)
