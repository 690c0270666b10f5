"""Cuts a transcript that a person came back to, as one run can hold a thread of many days."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from msgspec.structs import replace

from gaitwatch._core.run import Run, Step, Turn, fill_totals

IDLE = timedelta(minutes=30)


def sittings(run: Run) -> list[Run]:
    """The run's parts between pauses, or none if it has no pause."""
    turns = run.turns or []
    cuts = [
        number
        for number, (last, turn) in enumerate(pairwise(turns), 1)
        if turn.speaker == "human" and turn.at and last.at and turn.at - last.at > IDLE
    ]
    if not cuts:
        return []
    answers = [0, *(number for number, step in enumerate(run.steps, 1) if step.calls == [])]
    # Steps have no times. They can be shared out only if each reply ends in one final answer.
    is_known = len(answers) - 1 == _replies(turns)
    parts = []
    for first, after in pairwise([0, *cuts, len(turns)]):
        is_last = after == len(turns)
        if is_known:
            until = None if is_last else answers[_replies(turns[:after])]
            steps = run.steps[answers[_replies(turns[:first])] : until]
        else:
            steps = [Step(calls=None, inferred=True)]
        part = replace(
            run,
            steps=steps,
            started_at=turns[first].at if first else run.started_at,
            status=run.status if is_last else "unknown",
            duration_ms=None,
            input_tokens=None,
            cached_tokens=None,
            output_tokens=None,
            cost_usd=None,
        )
        part.turns, part.user, part.origin = turns[first:after], run.user, run.origin
        fill_totals(part)
        parts.append(part)
    return parts


def _replies(turns: Sequence[Turn]) -> int:
    speakers = ["human", *(turn.speaker for turn in turns)]
    return sum(pair == ("human", "agent") for pair in pairwise(speakers))
