"""Percentiles, and 95% intervals that hold for few observations."""

import math
from collections.abc import Sequence

Z_95 = 1.959964
_TAIL = 0.025


def wilson(hits: float, total: float, z: float = Z_95) -> tuple[float, float]:
    """Bounds on a share. With nothing observed, it could be anything."""
    if total <= 0:
        return 0.0, 1.0
    centre = hits + z**2 / 2
    margin = z * math.sqrt(hits * (total - hits) / total + z**2 / 4)
    low, high = ((centre + sign * margin) / (total + z**2) for sign in (-1, 1))
    return low if hits > 0 else 0.0, high if hits < total else 1.0


def around_median(ordered: Sequence[float]) -> tuple[float, float] | None:
    """Two of the values that hold the median of any distribution. None below six values."""
    total = len(ordered)
    outside, chance, log_term = 0, 0.0, -total * math.log(2)
    while (chance := chance + math.exp(log_term)) <= _TAIL:
        outside += 1
        log_term += math.log((total - outside + 1) / outside)
    return (ordered[outside - 1], ordered[-outside]) if outside else None


def percentile(counts: Sequence[tuple[int, int]], percent: int) -> int:
    """The value that `percent` of all do not exceed, from rising values and how often each is."""
    needed = percent * sum(times for _, times in counts)
    for value, times in counts[:-1]:
        if (needed := needed - 100 * times) <= 0:
            return value
    return counts[-1][0]
