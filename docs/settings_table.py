"""Writes the tables of docs/settings.md from the settings' own descriptions: `make docs`."""

from pathlib import Path

import orjson
from pydantic import BaseModel

from tskstream.models import KINDS, model_type
from tskstream_worker.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
MARKER = "<!-- Everything below is written by `make docs`. -->\n"
FIRST = ("name", "bootstrap_servers", "checkpoint_url", "instance_id")


def is_group(field):
    return isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)


def table(title, group, prefix=""):
    fields = sorted(group.model_fields.items(), key=lambda item: item[0] not in FIRST)
    lines = [f"\n## {title}\n", "| Setting | Default | |", "|---|---|---|"]
    for name, field in fields:
        if not is_group(field):
            is_blank = field.default_factory or field.default in (None, (), {})
            default = "" if is_blank else f"`{orjson.dumps(field.default).decode().strip(chr(34))}`"
            lines.append(f"| `{prefix}{name}` | {default} | {field.description} |")
    return "\n".join(lines) + "\n"


def page():
    groups = [(name, f.annotation) for name, f in Settings.model_fields.items() if is_group(f)]
    tables = [table("General", Settings), *(table(f"`{n}`", group, f"{n}.") for n, group in groups)]
    tables += [table(f"`model.kind={k}`", model_type(k).options_type, "model.") for k in KINDS]
    return PAGE.read_text().partition(MARKER)[0] + MARKER + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page())
