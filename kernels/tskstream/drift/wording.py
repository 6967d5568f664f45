"""Figures and lists as they appear in an alert's sentence."""

from collections.abc import Sequence

NAMED = 3  # in a sentence
LISTED = 10  # in a finding's lists


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def numbers(before: float, after: float) -> tuple[str, str]:
    """Two figures, with enough digits to show their difference."""
    change = abs(after - before)
    digits = 3
    while digits < 15 and 0 < change < max(abs(before), abs(after)) * 10.0 ** (2 - digits):
        digits += 1
    return f"{before:.{digits}g}", f"{after:.{digits}g}"


def movement(before: str, after: str, recovered: bool) -> str:
    return f"is {after} (it was {before} before)" if recovered else f"went from {before} to {after}"


def listing(phrases: Sequence[str], one: str, many: str) -> str:
    """The first few phrases, and how many more things there are."""
    named, rest = list(phrases[:NAMED]), len(phrases) - NAMED
    text = named[0] if len(named) == 1 else f"{', '.join(named[:-1])} and {named[-1]}"
    return text if rest <= 0 else f"{text} (and {rest} more {one if rest == 1 else many})"
