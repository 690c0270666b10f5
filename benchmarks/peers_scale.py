"""A feedback log of 100,000 and of a million entries: reading it afresh, and one more submit."""

import json
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from random import Random

import msgspec

from benchmarks.harness import best_times, peak_megabytes, report
from gaitwatch.peers import Peers, _layout
from gaitwatch.peers._feedback import STATUSES, Feedback

SIZES = (100_000, 1_000_000)
SUBMITS = 100
_ids = count()


def write_log(repo: Path, entries: int) -> None:
    """Five agents and three kinds of task, all within the default window."""
    random, now, span = Random(0), datetime.now(UTC), timedelta(days=29)
    (repo / _layout.LOG).parent.mkdir(parents=True)
    with (repo / _layout.LOG).open("wb") as file:
        for number in range(entries):
            entry = Feedback(
                timestamp=now - span * (1 - number / entries),
                caller_agent="planner",
                callee_agent=f"agent-{number % 5}",
                interaction_id=f"{random.getrandbits(64):016x}",
                task_type=f"task-{number % 3}",
                accuracy_score=round(random.random(), 3),
                completion_status=random.choice(STATUSES),
                latency_ms=random.randrange(5000),
                policy_violations=int(random.random() < 0.02),
            )
            file.write(msgspec.json.encode(entry) + b"\n")


def command(repo: Path) -> list[str]:
    return [sys.executable, "-m", "gaitwatch", "peers", "kpi", "--repo", str(repo)]


def read_afresh(repo: Path, entries: int) -> None:
    shutil.rmtree(repo / _layout.CACHE, ignore_errors=True)
    kpis = json.loads(subprocess.check_output(command(repo)))
    if sum(agent["metrics"]["total_calls"] for agent in kpis) != entries:
        sys.exit(f"peers kpi did not count all {entries:,} entries.")


def submit(peers: Peers) -> None:
    for _ in range(SUBMITS):
        peers.submit(callee_agent="agent-0", interaction_id=next(_ids), completion_status="success")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        repos = {Path(scratch, str(entries)): entries for entries in SIZES}
        for repo, entries in repos.items():
            write_log(repo, entries)
        small, large = best_times(*(partial(read_afresh, *own) for own in repos.items()), rounds=2)
        most = SIZES[1] // SIZES[0]
        name = f"peers kpi without a cache, {most} times the entries"
        figure = f"{large / small:.1f} times ({small:.1f} s, {large:.1f} s)"
        report(name, figure, f"at most {most}", large <= most * small)

        times = best_times(*(partial(submit, Peers(repo, caller="planner")) for repo in repos))
        small, large = (1000 * time / SUBMITS for time in times)
        figure = f"{large / small:.2f} times ({small:.1f} ms, {large:.1f} ms)"
        report(f"a submit, {most} times the entries", figure, "at most 1.25", large <= 1.25 * small)

        shutil.rmtree(repo / _layout.CACHE)
        name = f"peers kpi without a cache, {SIZES[1]:,} entries: peak memory"
        report(name, f"{peak_megabytes(command(repo)):.0f} MB")


if __name__ == "__main__":
    main()
