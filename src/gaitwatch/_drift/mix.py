"""A changed mix of agents, tasks or cases. It is reported, but it is not drift."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

from gaitwatch._drift.effects import counts
from gaitwatch._drift.result import MixShift
from gaitwatch._drift.settings import Settings

_MOST = 10


def mix_shifts(
    field: str, agent: str | None, sides: Sequence[Sequence[str | None]], settings: Settings
) -> list[MixShift]:
    """The values of `field` whose share moved by more than chance and the minimum for a rate."""
    before, after = (Counter(side) for side in sides)
    values = before.keys() | after.keys()
    if len(values) < 2 or not (before and after):
        return []
    sizes = before.total(), after.total()
    critical = NormalDist().inv_cdf(1 - settings.alpha / (2 * len(values)))
    shifts = []
    for value in values:
        old, new = before[value] / sizes[0], after[value] / sizes[1]
        # The arcsine makes the spread of a share the same at every level, rare ones included.
        z = 2 * (math.asin(new**0.5) - math.asin(old**0.5)) / math.sqrt(1 / sizes[0] + 1 / sizes[1])
        expected = min(sizes) * (before[value] + after[value]) / sum(sizes)
        if (
            expected >= 2
            and abs(z) > critical
            and counts((field, None, None), old, new - old, settings)
        ):
            shifts.append(MixShift(field, value, agent, old, new))
    return sorted(shifts, key=lambda s: (-abs(s.after - s.before), s.value or ""))[:_MOST]
