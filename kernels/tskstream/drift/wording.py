"""Figures and lists as they appear in an alert's sentence."""

from collections.abc import Sequence

NAMED = 3  # in a sentence
LISTED = 10  # in a finding's lists


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def numbers(before: float, after: float) -> tuple[str, str]:
    """Two figures, with enough digits to show their difference."""
    change = abs(after - before)
    digits = 3
    while digits < 15 and 0 < change < max(abs(before), abs(after)) * 10.0 ** (2 - digits):
        digits += 1
    return f"{before:.{digits}g}", f"{after:.{digits}g}"


def listing(phrases: Sequence[str], others: str) -> str:
    """The first few phrases in a list, and how many `others` there are."""
    named = list(phrases[:NAMED])
    if len(phrases) > NAMED:
        named.append(f"{len(phrases) - NAMED} more {others}")
    return named[0] if len(named) == 1 else f"{', '.join(named[:-1])} and {named[-1]}"
