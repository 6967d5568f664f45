"""Reports as plain lines. Nothing here reads markup, so users' text stays text."""

from collections.abc import Iterator

from tskstream.batches.events import label_text
from tskstream.reasons.rules import share_text
from tskstream_worker.tools.inspect.summary import Report


def summary_lines(report: Report, limit: int | None) -> Iterator[str]:
    if checkpoints := report["checkpoints"]:
        stored = [f"{each['time']}  {each['url']}" for each in checkpoints]
        yield "Checkpoints, newest first (`tskstream restore URL` moves to one)"
        yield from _indented(stored, limit)
        yield ""
    if model := report["model"]:
        yield from _model_lines(model, limit)
    elif report["keys"]:
        keys = [f"{each['key']}  ({each['model_version']:,} events)" for each in report["keys"]]
        yield f"{report['location']} has a model for each of {len(keys):,} keys (--key shows one)"
        yield from _indented(keys, limit)
    else:
        yield f"{report['location']} holds no model yet."


def _model_lines(model: Report, limit: int | None) -> Iterator[str]:
    yield f"Model     {model['location']}"
    yield f"          {_identity(model)}"
    yield f"Classes   {_listed(list(map(label_text, model['classes'])), limit)}"
    if not model["ready"]:
        yield f"Features  {_listed(model['features'], limit)}"
        yield "It has no rules yet: it is waiting for more labelled events."
        return
    shares = [f"{each['feature']} ({share_text(each['share'])})" for each in model["relevance"]]
    yield f"Features  {_listed(shares, limit)}"
    yield from _section("Rules, each class's widest first", _rules(model["rules"]), limit)


def change_lines(report: Report, limit: int | None) -> Iterator[str]:
    before, after, rules = report["before"], report["after"], report["rules"]
    for word, model in (("From", before), ("To", after)):
        yield f"{word:6}{model['location']}"
        yield f"      {_identity(model)}"
    ids = before["model_id"], after["model_id"]
    if rules["kept"] and (ids[0] != ids[1] or None in ids):
        yield "Rules are matched by number, which holds only if one model grew from the other."
    relevance = [
        f"{each['feature']}: {share_text(each['before'])} -> {share_text(each['after'])}"
        for each in report["relevance"]
    ]
    sections = {
        "New classes": report["classes"]["added"],
        "Classes gone": report["classes"]["gone"],
        "New features": report["features"]["added"],
        "Features gone": report["features"]["gone"],
        "Changes in relevance": relevance,
        "Rules that conclude otherwise": list(map(_conclusion, rules["conclusions"])),
        "Rules that moved": list(map(_move, rules["moved"])),
        "New rules": _rules(rules["added"]),
        "Rules gone": _rules(rules["gone"]),
    }
    for title, lines in sections.items():
        yield from _section(title, lines, limit)
    if not any(sections.values()):
        yield from ("", "No class, feature or rule has changed by enough to list.")


def _identity(model: Report) -> str:
    parts = [model["kind"], f"{model['model_version']:,} events learnt"]
    parts += [f"{name} {model[name]}" for name in ("key", "model_id") if model[name] is not None]
    return ", ".join(parts)


def _rules(rules: list[Report]) -> list[str]:
    return [f"#{rule['id']:<4} {rule['text']}" for rule in rules]


def _conclusion(change: Report) -> str:
    before, after = (
        f"{label_text(side['label'])}, {side['probability']:.2f}"
        for side in (change["before"], change["after"])
    )
    return f"#{change['id']:<4} IF {change['premise']} THEN {after} (was {before})"


def _move(move: Report) -> str:
    steps = [f"{each['feature']}: {each['before']} -> {each['after']}" for each in move["features"]]
    return f"#{move['id']:<4} {'; '.join(steps)}"


def _section(title: str, lines: list[str], limit: int | None) -> Iterator[str]:
    if lines:
        yield from ("", f"{title} ({len(lines):,})", *_indented(lines, limit))


def _indented(lines: list[str], limit: int | None) -> list[str]:
    return [f"  {line}" for line in _shortened(lines, limit)]


def _listed(names: list[str], limit: int | None) -> str:
    return ", ".join(_shortened(names, limit)) or "none"


def _shortened(items: list[str], limit: int | None) -> list[str]:
    if limit is None or len(items) <= limit:
        return items
    return [*items[:limit], f"and {len(items) - limit:,} more (--all lists them)"]
