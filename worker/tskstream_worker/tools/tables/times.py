"""SQL that reads a column's text as times."""

from collections.abc import Callable
from typing import Any

from tskstream.batches.faults import quoted
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import values
from tskstream_worker.tools.tables.cells import plain_number, text
from tskstream_worker.tools.tables.source import literal

_UNITS = ("ms", "s", "m", "h", "d", "w")
_CLOCK = r"[\st:](\d\d?(:\d\d){1,2}(\.\d{1,6})?)\d*\s*([ap]m)?\s*(z|utc|gmt)?\s*([-+][\d:]+)?"
_CLOCKS = [
    f"{hour}:%M{seconds}{noon}{zone}"
    for hour, noon in (("%H", ""), ("%I", "%p"))
    for zone in ("", "%z")
    for seconds in ("", ":%S", ":%S.%f")
]
_FILLER = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(st|nd|rd|th)\b|\b(of|at)\b"


def milliseconds(
    cell: str, name: str, time_format: str | None, find: Callable[..., list[Any]]
) -> tuple[str, float]:
    """The time since 1970, and the largest of the numbers whose unit had to be guessed.

    `find` gives aggregates over the whole column, since any row may show how dates are written.
    """
    if time_format in _UNITS:
        unit = values.milliseconds(f"1{time_format}")
        return f"TRY_CAST({plain_number(cell)} * {unit} AS BIGINT)", 0
    if time_format:
        return f"epoch_ms(try_strptime({text(cell)}, {literal(time_format)}))", 0
    usual = _usual(cell)
    counts = f"count({text(cell)})", f"count({usual})"
    filled, read, largest = find(*counts, f"max({plain_number(cell)})")
    if read == filled:
        return usual, largest
    day_first, month_first = _date(cell, "%d %m"), _date(cell, "%m %d")
    by_day, by_month, either = find(
        f"min(CASE WHEN {month_first} IS NULL AND {day_first} IS NOT NULL THEN {cell} END)",
        f"min(CASE WHEN {day_first} IS NULL AND {month_first} IS NOT NULL THEN {cell} END)",
        f"min(CASE WHEN {day_first} <> {month_first} THEN {cell} END)",
    )
    remedy = "give a --time-format, such as %d/%m/%Y or %m/%d/%Y"
    if by_day and by_month and either:
        raise Fatal(f"column {name} has both {quoted(by_day)} and {quoted(by_month)}: {remedy}")
    if either and not (by_day or by_month):
        raise Fatal(
            f"column {name} has {quoted(either)}, whose day or month may come first: {remedy}"
        )
    dates = [date for date, shown in ((day_first, by_day), (month_first, by_month)) if shown]
    date = f"coalesce({', '.join(dates or [day_first])})"
    return f"coalesce({usual}, epoch_ms({date}) + {_time_of_day(cell)})", largest


def _usual(cell: str) -> str:
    """ISO 8601, 20270131, or a count whose size tells seconds from finer units."""
    count = plain_number(cell)
    return rf"""coalesce(
        CASE WHEN regexp_full_match({cell}, '(19|20)\d{{6}}')
            THEN epoch_ms(try_strptime({cell}, '%Y%m%d')) END,
        TRY_CAST({count} * CASE WHEN abs({count}) < 1e11 THEN 1000 WHEN abs({count}) < 1e14 THEN 1
            WHEN abs({count}) < 1e17 THEN 1e-3 ELSE 1e-6 END AS BIGINT),
        CASE WHEN regexp_matches({cell}, '^\s*\d{{4}}[-/]')
            THEN epoch_ms(TRY_CAST({text(cell)} AS TIMESTAMPTZ)) END
    )"""


def _date(cell: str, order: str) -> str:
    """`order` is that of a day and a month that are both numbers. A year of two digits is last."""
    words = f"regexp_replace(lower({cell}), '{_CLOCK}', ' ')"
    for pattern, plain in (_FILLER, r"\2"), ("([a-z]{3})[a-z]*", r" \1 "), (r"[-/.,\s]+", " "):
        words = f"regexp_replace({words}, '{pattern}', '{plain}', 'g')"
    formats = [f"{start} {year}" for start in (order, "%d %b", "%b %d") for year in ("%y", "%Y")]
    date = f"try_strptime(trim({words}), {[*formats, '%Y %m %d', '%Y %b %d']})"
    # %Y also takes the 13 of 13/01/27, so such years are turned into NULL.
    return f"nullif(greatest({date}, TIMESTAMP '1000-01-01'), TIMESTAMP '1000-01-01')"


def _time_of_day(cell: str) -> str:
    clock = rf"regexp_replace(regexp_extract(lower({cell}), '{_CLOCK}'), '{_CLOCK}', '\1\4\6')"
    time = f"try_strptime(coalesce(nullif({clock}, ''), '0:00'), {_CLOCKS})"
    return f"epoch_ms({time}) - epoch_ms(TIMESTAMP '1900-01-01')"
