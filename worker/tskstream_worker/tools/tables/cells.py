"""SQL that reads a cell's text as a number or a label."""

from tskstream_worker.tools.tables.source import literal

_NOT_AVAILABLE = (
    "", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nil", "missing", "?", "-",
    "--", "–", "—", ".", "\\n", "#div/0!", "#value!", "#num!",
)  # fmt: skip
_SIGNS = "$€£¥%"


def text(cell: str) -> str:
    return f"nullif(trim({cell}), '')"


def is_missing(cell: str) -> str:
    """For a column of numbers. Among categories, NA may be Namibia."""
    return _is_among(f"lower(trim(coalesce({cell}, '')))", _NOT_AVAILABLE)


def is_word(cell: str) -> str:
    """It starts with a letter, and is neither a boolean nor a spelling of "missing"."""
    is_other = _is_among(f"lower(rtrim({cell}))", (*_NOT_AVAILABLE, "true", "false"))
    return f"CASE WHEN {cell} BETWEEN 'A' AND '{{' THEN NOT {is_other} END"


def _is_among(value: str, words: tuple[str, ...]) -> str:
    # A long IN becomes a join, and a wide table would have hundreds.
    return f"list_contains([{', '.join(map(literal, words))}], {value})"


def boolean(cell: str) -> str:
    return f"(CASE lower({text(cell)}) WHEN 'true' THEN true WHEN 'false' THEN false END)"


def plain_number(cell: str, decimal: str = ".") -> str:
    digits = cell if decimal == "." else f"replace(replace({cell}, '.', '?'), ',', '.')"
    return f"TRY_CAST({digits} AS DOUBLE)"


def written_number(cell: str, decimal: str) -> str:
    """As people write one: with this decimal mark, thousands apart, and maybe a currency or %."""
    marks = ("," if decimal == "." else ".") + " '’\u00a0\u202f"
    bare = f"trim(regexp_replace(replace({cell}, '−', '-'), '[{_SIGNS}]', ''))"
    bare = rf"regexp_replace({bare}, '^\(\s*(.*?)\s*\)$|^(.*)-$', '-\1\2')"  # accountants' minus
    whole = rf"\d+|[1-9]\d?\d?([{marks}]\d\d\d)+"
    pattern = rf"[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    digits = f"translate({bare}, {literal(decimal + marks)}, '.')"
    written = f"CASE WHEN regexp_full_match({bare}, {literal(pattern)}) THEN {digits} END"
    return f"coalesce({plain_number(cell, decimal)}, {plain_number(written)})"
