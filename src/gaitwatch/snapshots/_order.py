"""Which tools are first called in the same order in every recording.

A set of tools is an integer with a bit for each, since there can be too many to try every pair.
"""

from collections import defaultdict
from collections.abc import Sequence

# For each tool: a track's number, and the stage at which that track first calls it.
Firsts = dict[str, dict[int, int]]


def constant_order(tools: Sequence[str], recordings: Sequence[Firsts]) -> list[tuple[str, str]]:
    """Pairs of an earlier and a later tool, without those that two other pairs imply."""
    ordered = sorted(
        (tool for tool in tools if tool in recordings[0]),
        key=lambda tool: min(recordings[0][tool].values()),
    )
    later = [-1] * len(ordered)
    for firsts in recordings:
        later = [one & other for one, other in zip(later, _later(ordered, firsts), strict=True)]
    pairs = []
    for tool, left in zip(ordered, later, strict=True):
        while left:
            nearest = (left & -left).bit_length() - 1
            pairs.append((tool, ordered[nearest]))
            left &= ~(1 << nearest | later[nearest])
    return sorted(pairs)


def _later(tools: Sequence[str], firsts: Firsts) -> list[int]:
    """For each tool, those that share a track with it, and come after it in all that they share."""
    tracks: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, tool in enumerate(tools):
        for track, stage in firsts.get(tool, {}).items():
            tracks[track][stage].append(number)
    after, not_after = [0] * len(tools), [0] * len(tools)
    for stages in tracks.values():
        every = sum(1 << number for numbers in stages.values() for number in numbers)
        seen = 0
        for _, numbers in sorted(stages.items()):
            seen |= sum(1 << number for number in numbers)
            for number in numbers:
                after[number] |= every ^ seen
                not_after[number] |= seen
    return [one & ~other for one, other in zip(after, not_after, strict=True)]
