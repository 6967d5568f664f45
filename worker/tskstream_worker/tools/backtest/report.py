"""A backtest's findings as one page, which has no script and fetches nothing."""

from collections.abc import Iterable, Iterator
from html import escape

from tskstream.batches.events import label_text
from tskstream.reasons.rules import describe_rules, feature_relevance, share_text
from tskstream_worker.tools.backtest import charts
from tskstream_worker.tools.backtest.deployment import deployment
from tskstream_worker.tools.backtest.findings import (
    Findings,
    Grid,
    alert_grid,
    class_grid,
    main_model,
)
from tskstream_worker.tools.backtest.trial import Trial
from tskstream_worker.tools.terminal import printable

_MOST_ALERTS, _MOST_RULES = 100, 100
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ddd }
p { margin: .3rem 0 }
svg { width: 100%; height: auto }
pre { background: #f4f4f4; padding: 1rem; overflow-x: auto }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; border-bottom: 1px solid #e6e6e6; text-align: left;
  vertical-align: top }
.scrolls { overflow-x: auto }
.figures :is(th, td):not(:first-child) { text-align: right }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr));
  gap: 0 2rem }
.warning { background: #fff6e0; border-left: 4px solid #e69f00; padding: .5rem .75rem }
.aside { color: #595959 }
</style>"""


def render_report(findings: Findings) -> str:
    title, best = f"Backtest of {findings.name}", findings.best
    parts = [_HEAD, _tag("title", title), _tag("h1", title)]
    parts += (_tag("p", line) for line in findings.conditions())
    parts.append(_table(findings.comparison(), "figures"))
    parts += (_tag("p", warning, "warning") for warning in findings.warnings())
    if best.board.support.any():
        parts.append(_tag("h2", "Accuracy over time"))
        parts.append(charts.accuracy_chart(findings.trials, best))
        about = f"The alerts marked are those of {best.settings.model.kind}, and are listed below."
        parts += [_tag("p", about, "aside")] if best.alerts else []
    for trial in sorted(findings.trials, key=lambda each: each is not best):
        parts += _about(trial)
    parts.append(_tag("h2", "To deploy what was tested"))
    parts.append(f"<pre>{'<br>'.join(map(_text, deployment(findings)))}</pre></html>\n")
    return "\n".join(parts)


def _about(trial: Trial) -> Iterator[str]:
    whose, model = main_model(trial)
    yield _tag("h2", f"The {trial.settings.model.kind} model")
    yield _tag("h3", "Drift alerts")
    yield _table(alert_grid(trial, _MOST_ALERTS)) if trial.alerts else _tag("p", "None was raised.")
    panels = []
    if trial.board.support.any():
        confusion = charts.confusion_chart(trial.board)
        calibration = charts.calibration_chart(trial.board)
        classes = _table(class_grid(trial, charts.MOST_CLASSES), "figures")
        shading = "Shaded by the share of each true class."
        if len(trial.board.classes) > charts.MOST_CLASSES:
            shading += f" Only the {charts.MOST_CLASSES} commonest are drawn."
        panels += [
            _panel("Confusion matrix", shading, confusion),
            _panel(
                "Calibration", "Honest on the diagonal. Larger dots have more rows.", calibration
            ),
            _panel("Classes", "The commonest first.", classes),
        ]
    if relevance := feature_relevance(model):
        chart = charts.relevance_chart(relevance)
        panels.append(_panel(f"Feature relevance{whose}", "At the end of the table.", chart))
    yield _wrapped("div", panels, "pair")
    yield _tag("h3", f"Rules{whose}")
    rules = describe_rules(model)
    rows = [
        [rule.premise, label_text(rule.label), f"{rule.probability:.2f}", share_text(rule.coverage)]
        for rule in rules[:_MOST_RULES]
    ]
    if len(rules) > _MOST_RULES:
        rows.append(
            [f"{len(rules) - _MOST_RULES} more; `tskstream inspect` lists them.", "", "", ""]
        )
    header = ["IF", "THEN", "probability", "covers"]
    yield _table([header, *rows]) if rows else _tag("p", "The model has too few labels for rules.")


def _panel(title: str, caption: str, content: str) -> str:
    return _wrapped("section", (_tag("h3", title), _tag("p", caption, "aside"), content))


def _table(grid: Grid, style: str = "") -> str:
    rows = (
        _wrapped("tr", (_tag("td" if place else "th", cell) for cell in row))
        for place, row in enumerate(grid)
    )
    return _wrapped("div", [_wrapped("table", rows, style)], "scrolls")


def _tag(name: str, text: str, style: str = "") -> str:
    return _wrapped(name, [_text(text)], style)


def _wrapped(name: str, markup: Iterable[str], style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{name}{attribute}>{''.join(markup)}</{name}>"


def _text(text: str) -> str:
    return escape(printable(text))
