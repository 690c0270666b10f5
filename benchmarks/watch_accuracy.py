"""How soon `watch` reports a change, and how often it raises a false alarm.

Every stream has a baseline of its own, of 2,000 runs resampled from tau-bench.
`python -m benchmarks.watch_accuracy [STREAMS]`
"""

import random
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from statistics import median

from msgspec.structs import replace

import gaitwatch
from benchmarks.harness import real_data, report
from benchmarks.planted import in_tasks_by_length, without_tool
from gaitwatch import Run
from gaitwatch._drift.settings import Settings
from gaitwatch._drift.watch.alerts import Alert
from gaitwatch._drift.watch.stream import Watch

BASELINE, UNCHANGED, MEAN_RUNS = 2000, 10_000, 100_000
TOOL = "get_reservation_details"
Stream = Callable[[random.Random], Iterable[Run]]


def resampled(runs: list[Run], weights: list[int] | None = None) -> Stream:
    def stream(chance: random.Random) -> Iterator[Run]:
        while True:
            yield from chance.choices(runs, weights, k=500)

    return stream


def in_sessions(single: Stream) -> Stream:
    return lambda chance: (
        replace(run, session=f"s{number}")
        for number, run in zip(count(), single(chance))
        for _ in range(4)
    )


def first_alerts(
    name: str, before: Stream, after: Stream, streams: int, runs: int
) -> list[Alert | None]:
    found = []
    for number in range(streams):
        chance, watch = random.Random(f"{name} {number}"), Watch(Settings(), MEAN_RUNS)
        watch.learn(islice(before(chance), BASELINE))
        found.append(
            next((a for run in islice(after(chance), runs) for a in watch.take(run)), None)
        )
    return found


def main() -> None:
    streams = int(sys.argv[1]) if sys.argv[1:] else 40
    runs = list(gaitwatch.read(real_data() / "tau-bench"))
    plain, removed = resampled(runs), [without_tool(run, TOOL) for run in runs]
    for name, weight, target in (("unused", 0, 20), ("unused in 30% of runs", 7, 150)):
        changed = resampled(runs + removed, [weight] * len(runs) + [3] * len(runs))
        alerts = first_alerts(name, plain, changed, streams, 2000)
        delay = median(alert.runs_seen if alert else 2000 for alert in alerts)
        named = sum(bool(a and (a.signal, a.tool) == ("tool_used", TOOL)) for a in alerts)
        figure = f"median {delay:.0f} runs; named in {named} of {streams}"
        report(f"{TOOL} {name}", figure, f"within {target}", delay <= target)
    tasks = in_tasks_by_length(runs)
    shifted = resampled(tasks, [3 if run.task in ("task3", "task4") else 1 for run in tasks])
    for name, before, after in (
        ("independent runs", plain, plain),
        ("sessions of four", in_sessions(plain), in_sessions(plain)),
        ("a threefold shift of tasks", resampled(tasks), shifted),
    ):
        alarms = sum(map(bool, first_alerts(name, before, after, streams, UNCHANGED)))
        figure = f"{alarms} of {streams} streams"
        report(f"No change in 10,000 runs: {name}", figure, "at most 10%", alarms <= streams / 10)


if __name__ == "__main__":
    main()
