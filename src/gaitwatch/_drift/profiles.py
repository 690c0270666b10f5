"""Describes how one agent works on each side, whether or not that changed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gaitwatch._core.signals import ASPECTS, CONTEXT, ITERATIONS
from gaitwatch._drift.effects import Move
from gaitwatch._drift.findings import rounded
from gaitwatch._drift.group import Group
from gaitwatch._drift.permutation import MOVER_Z
from gaitwatch._drift.result import Level, Profile, Side
from gaitwatch._drift.settings import Settings

# As much as 15 runs a side. With fewer, only a change in nearly every run could show.
ENOUGH_WEIGHT = 7.5
_MOST_TOOLS = 30


def profile(group: Group, moves: Sequence[Move], settings: Settings) -> Profile:
    moved = {move.signal for move in moves if move.counts and abs(move.z) >= MOVER_Z}
    observed = {aspect.name: seen for aspect, seen in zip(ASPECTS, group.observed, strict=True)}
    tested = int((~group.side).sum()), int(group.side.sum())
    before, after = (
        Side(runs, runs - matched, chosen)
        for runs, matched, chosen in zip(group.runs, group.matched, tested, strict=True)
    )
    enough_data = group.weight >= ENOUGH_WEIGHT
    tools = [level for key, level in _levels(group) if key[0] == "tool_used" and key[1]]
    return Profile(
        agent=group.agent,
        before=before,
        after=after,
        matched_on=group.matching.on,
        strata=len(group.matching.shared),
        enough_data=enough_data,
        iterations=_histogram(group) if observed["iterations"] else [],
        tool_use=sorted(tools, key=lambda t: (-max(t.before, t.after), t.name))[:_MOST_TOOLS],
        context=[level for key, level in _levels(group) if key[0] in CONTEXT],
        unchanged=[
            aspect.name
            for aspect in ASPECTS
            if enough_data
            and observed[aspect.name]
            and moved.isdisjoint(aspect.signals)
            and set(settings.ignore).isdisjoint(aspect.signals)
        ],
        # Novelty is also undefined below two calls, which is no fault of the source.
        not_observed=[
            name
            for name, seen in observed.items()
            if not seen and not (name == "novelty" and observed["loops"])
        ],
    )


def _levels(group: Group) -> list[tuple[tuple[str, str | None, str | None], Level]]:
    return [
        (key, Level(key[1] or key[2] or "latency_ms", rounded(before), rounded(after)))
        for key, (before, after) in zip(group.keys, group.means.T.tolist(), strict=True)
        if (key[0] in CONTEXT or key[0] == "tool_used") and not np.isnan(before + after)
    ]


def _histogram(group: Group) -> list[tuple[int, int, int]]:
    values, known = group.values_of(ITERATIONS)
    before, after = (
        Counter(values[known & side].astype(int).tolist())
        for side in (~group.is_after, group.is_after)
    )
    return [(count, before[count], after[count]) for count in sorted(before | after)]
