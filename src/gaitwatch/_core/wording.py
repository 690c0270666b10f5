"""Counts and lists in a sentence."""

from collections import Counter
from collections.abc import Mapping


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def most_common(counts: Mapping[str, int], limit: int = 12) -> str:
    """Such as "search (120), fetch (7) and 3 more"."""
    listed = ", ".join(f"{name} ({n:,})" for name, n in Counter(counts).most_common(limit))
    return listed + f" and {len(counts) - limit:,} more" * (len(counts) > limit)
