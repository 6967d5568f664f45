"""The settings and commands that deploy what a backtest has tested."""

import shlex
from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson

from tskstream.batches.faults import quoted
from tskstream_worker.settings import Policy
from tskstream_worker.settings.schema import Fields
from tskstream_worker.tools.backtest.findings import Findings
from tskstream_worker.tools.feed.messages import in_own_shape

_EXAMPLE_FEATURES = 4


def deployment(findings: Findings) -> list[str]:
    """The lines of a settings file for the best model, and the commands that use it."""
    settings, delay = findings.choices[findings.trials.index(findings.best)], findings.best.delay
    shown = {*Policy.model_fields, "explain", "max_message_bytes"}
    chosen = settings.model_dump(mode="json", include=shown, exclude_defaults=True)
    chosen["model"] = settings.model.model_dump(mode="json")
    # Even a default matters here: it tells a table that its `weight` is not a feature.
    chosen["fields"] = settings.fields.model_dump(exclude_unset=True)
    lines = ["# worker.toml, beside name, bootstrap_servers and checkpoint_url", *_toml(chosen)]
    if findings.plan.example:
        lines.append(_shape(findings.plan.example, settings.fields))
    if key := findings.plan.roles.get("key"):
        lines.append(f"# Give each message its {quoted(key)} as its Kafka key.")
    if delay.length and not settings.join.max_age:
        lines.append("# For labels that come on `feedback`, set join.max_age above their delay.")
    if findings.saved:
        path = str(
            findings.saved if findings.saved.parts[0][0] != "-" else findings.saved.absolute()
        )
        lines.append(f"# tskstream restore {shlex.quote(path)} --config worker.toml")
    return [*lines, "# tskstream run --config worker.toml"]


def _toml(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _toml(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name} = {_written(value)}"


def _written(value: Any) -> str:
    """JSON that is also TOML, with nothing left for the terminal to escape in its own way."""
    text = orjson.dumps(value).decode()
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _shape(example: dict[str, Any], fields: Fields) -> str:
    features = dict(islice(example["features"].items(), _EXAMPLE_FEATURES))
    more = len(example["features"]) - len(features)
    message = _written(in_own_shape(fields, example | {"features": features}))
    return f"# A message, as `feed` sends it: {message}" + f" and {more:,} more features" * (
        more > 0
    )
