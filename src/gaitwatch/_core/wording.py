"""Counts and lists in a sentence."""

from collections import Counter
from collections.abc import Collection, Mapping
from difflib import get_close_matches


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def most_common(counts: Mapping[str, int], limit: int = 12) -> str:
    """Such as "search (120), fetch (7) and 3 more"."""
    listed = ", ".join(f"{name} ({n:,})" for name, n in Counter(counts).most_common(limit))
    return listed + f" and {len(counts) - limit:,} more" * (len(counts) > limit)


def suggestion(word: object, known: Collection[str]) -> str:
    """A sentence for one who typed `word`, which is not among `known`."""
    close = get_close_matches(str(word).lower()[:100], known, 1)
    return f'Did you mean "{close[0]}"?' if close else f"There are {', '.join(known)}."
