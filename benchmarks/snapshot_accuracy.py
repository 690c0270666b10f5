"""How often a healthy run fails its baseline, and whether a dropped tool always does."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import gaitwatch
from benchmarks.harness import real_data, report
from benchmarks.planted import without_tool
from gaitwatch import Run
from gaitwatch.snapshots import Snapshots


def tools(run: Run) -> list[str]:
    return [call.tool for call in run.calls]


def leave_one_out(name: str, cases: Iterable[list[Run]], target: float) -> None:
    runs = failed = inexact = removals = caught = 0
    for trials in cases:
        for number, run in enumerate(trials):
            others = trials[:number] + trials[number + 1 :]
            with tempfile.TemporaryDirectory() as folder:
                snapshots = Snapshots(folder)
                snapshots.record("case", others)
                runs += 1
                failed += not snapshots.check("case", run).passed
                inexact += sum(tools(run) != tools(other) for other in others) / len(others)
                for tool in set.intersection(*(set(tools(other)) for other in others)):
                    result = snapshots.check("case", without_tool(run, tool))
                    removals += 1
                    caught += any(f.fails and f.tool == tool for f in result.findings)
    figure = f"{failed / runs:.1%} of {runs}"
    report(
        f"{name}: healthy runs that fail", figure, f"at most {target:.0%}", failed <= target * runs
    )
    report(f"{name}: the same, if tools must equal one recording's", f"{inexact / runs:.1%}")
    figure = f"{caught} of {removals}"
    report(f"{name}: an always-used tool removed, and caught", figure, "all", caught == removals)


def undamaged_streams() -> list[list[Run]]:
    """The trials of each set-up and case that have no broken line, where two or more do."""
    cases = defaultdict(list)
    for path in sorted((real_data() / "claude-stream").glob("*/*/run*.txt")):
        with suppress(gaitwatch.InputError):
            cases[path.parent] += list(gaitwatch.read(path, strict=True, content=True))
    return [trials for trials in cases.values() if len(trials) > 1]


def main() -> None:
    cases = defaultdict(list)
    for run in gaitwatch.read(real_data() / "tau-bench", content=True):
        cases[run.case].append(run)
    leave_one_out("tau-bench", cases.values(), 0.20)
    leave_one_out("claude-stream", undamaged_streams(), 0.07)


if __name__ == "__main__":
    main()
