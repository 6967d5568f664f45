"""Writes the tables of docs/metrics.md from the catalogue and the alert rules: `make docs`."""

from pathlib import Path

import yaml

from docs.settings_table import MARKER
from tskstream_worker.monitoring.catalogue import CATALOGUE

PAGE = Path(__file__).with_name("metrics.md")
RULES = PAGE.parents[1] / "helm" / "tskstream" / "files" / "rules.yaml"


def metric_lines():
    yield "\n## Catalogue\n\n| Metric | Kind | Labels | |\n|---|---|---|---|"
    for name, metric in CATALOGUE.items():
        suffix = "_total" if metric.kind == "counter" else ""
        labels = ", ".join(f"`{label}`" for label in metric.labels)
        yield f"| `tskstream_{name}{suffix}` | {metric.kind} | {labels} | {metric.help} |"


def rule_lines():
    yield "\n## Alert rules\n"
    yield "| Alert | Severity | When | For | What to do |\n|---|---|---|---|---|"
    for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]:
        words, severity = rule["annotations"], rule["labels"]["severity"]
        cells = severity, words["summary"], rule.get("for", ""), words["description"]
        yield f"| `{rule['alert']}` | {' | '.join(cells)} |"


def page():
    tables = "".join(f"{line}\n" for line in (*metric_lines(), *rule_lines()))
    return PAGE.read_text().partition(MARKER)[0] + MARKER + tables


if __name__ == "__main__":
    PAGE.write_text(page())
