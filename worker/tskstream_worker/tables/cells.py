"""SQL that reads a cell's text as a number, a label or a time."""

from tskstream_worker.tables.source import literal

_NOT_AVAILABLE = (
    "", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nil", "missing", "?", "-",
    "--", "–", "—", ".", "\\n", "#div/0!", "#value!", "#num!",
)  # fmt: skip
_SPACES = literal(" \t\r\n\u00a0\u202f")
_SIGNS = "$€£¥%"


def text(cell: str) -> str:
    return f"nullif(trim({cell}, {_SPACES}), '')"


def is_missing(cell: str) -> str:
    """For a column of numbers. Among categories, NA may be Namibia."""
    spellings = ", ".join(map(literal, _NOT_AVAILABLE))
    return f"(lower(coalesce({text(cell)}, '')) IN ({spellings}))"


def boolean(cell: str) -> str:
    return f"(CASE lower({text(cell)}) WHEN 'true' THEN true WHEN 'false' THEN false END)"


def plain_number(cell: str) -> str:
    return f"TRY_CAST({cell} AS DOUBLE)"


def written_number(cell: str, decimal: str) -> str:
    """As people write one: with this decimal mark, thousands apart, and maybe a currency or %."""
    marks = ("," if decimal == "." else ".") + " '’\u00a0\u202f"
    bare = f"replace(trim({cell}, {_SPACES} || '{_SIGNS}'), '−', '-')"
    bare = f"regexp_replace({bare}, '^-[{_SIGNS}]', '-')"
    whole = rf"\d+|[1-9]\d?\d?([{marks}]\d\d\d)+"
    pattern = rf"[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    digits = f"translate({bare}, {literal(decimal + marks)}, '.')"
    written = f"CASE WHEN regexp_full_match({bare}, {literal(pattern)}) THEN {digits} END"
    number = f"CASE WHEN regexp_matches({cell}, '[0-9]') THEN {plain_number(written)} END"
    return f"coalesce({plain_number(cell)}, {number})" if decimal == "." else f"({number})"


def milliseconds(cell: str, time_format: str | None) -> str:
    """Since 1970, from ISO 8601, 20270131, or a count whose size tells seconds from finer units."""
    if time_format:
        return f"epoch_ms(try_strptime({text(cell)}, {literal(time_format)}))"
    count = plain_number(cell)
    return rf"""coalesce(
        CASE WHEN regexp_full_match({cell}, '(19|20)\d{{6}}')
            THEN epoch_ms(try_strptime({cell}, '%Y%m%d')) END,
        TRY_CAST({count} * CASE WHEN abs({count}) < 1e11 THEN 1000 WHEN abs({count}) < 1e14 THEN 1
            WHEN abs({count}) < 1e17 THEN 1e-3 ELSE 1e-6 END AS BIGINT),
        CASE WHEN regexp_matches({cell}, '^\s*\d{{4}}[-/]')
            THEN epoch_ms(TRY_CAST({text(cell)} AS TIMESTAMPTZ)) END
    )"""
