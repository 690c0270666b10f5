"""`diff_trajectories` against agentevals' strict match, both from the same chat messages."""

import json
import os
import random
from functools import partial
from typing import Any

from benchmarks.harness import best_times, report
from gaitwatch import diff_trajectories

REPEATS = 50


def conversation(calls: list[tuple[str, dict[str, Any]]]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Please help."}]
    for number, (tool, arguments) in enumerate(calls):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": f"c{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": "fine"})
    return [*messages, {"role": "assistant", "content": "Done."}]


def some_calls(count: int, seed: int) -> list[tuple[str, dict[str, Any]]]:
    chance = random.Random(seed)
    return [
        (f"tool{chance.randrange(8)}", {"id": chance.randrange(10**6), "q": "text"})
        for _ in range(count)
    ]


def main() -> None:
    os.environ["LANGSMITH_TRACING"] = "false"
    from agentevals.trajectory.match import create_trajectory_match_evaluator

    strict = create_trajectory_match_evaluator(trajectory_match_mode="strict")
    calls = some_calls(20, 1)
    for name, other in (
        ("equal", calls),
        ("one call replaced", [*calls[:15], ("new", {}), *calls[16:]]),
    ):
        old, new = conversation(calls), conversation(other)
        works = (
            partial(diff_trajectories, old, new),
            partial(strict, outputs=new, reference_outputs=old),
        )
        ours, theirs = best_times(*(lambda w=work: [w() for _ in range(REPEATS)] for work in works))
        times = ", ".join(f"{seconds / REPEATS * 1e3:.2f} ms" for seconds in (ours, theirs))
        figure = f"{theirs / ours:.1f} times as fast ({times})"
        report(f"A 20-call diff, {name}", figure, "at least 20", theirs >= 20 * ours)
    calls = some_calls(2000, 1)
    old = conversation(calls)
    for name, other in (
        ("one call skipped", calls[:900] + calls[901:]),
        ("all different", some_calls(2000, 2)),
    ):
        (seconds,) = best_times(partial(diff_trajectories, old, conversation(other)), rounds=3)
        report(f"A 2,000-call diff, {name}", f"{seconds * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
