"""The whole `gaitwatch compare` process on 200 MB of JSON Lines, against bare `json.loads`."""

import json
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.harness import best_times, peak_megabytes, real_data, report

BYTES_A_SIDE = 100_000_000
BARE = "import json, sys\nfor p in sys.argv[1:]:\n for line in open(p, 'rb'): json.loads(line)"


def write(path: Path, records: list[Any], *, runs: int | None = None, padding: int = 0) -> int:
    """Repeat `records` up to a number of runs, or to the size of a side."""
    lines = []
    for record in records:
        messages = [{"role": "system", "content": "x" * padding}] * bool(padding) + record["traj"]
        lines.append(json.dumps({"case": record["task_id"], "messages": messages}) + "\n")
    with path.open("w", encoding="utf-8") as file:
        size = 0
        for count, line in enumerate(cycle(lines), 1):
            size += file.write(line)
            if count == runs or (runs is None and size >= BYTES_A_SIDE):
                break
    return count


def main() -> None:
    records = json.loads((real_data() / "tau-bench" / "gpt-4o-airline.json").read_bytes())
    sides = [[record for record in records if record["trial"] % 2 == side] for side in (0, 1)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("before.jsonl", "after.jsonl")]
        runs = [write(path, side) for path, side in zip(paths, sides, strict=True)]
        compare = [sys.executable, "-m", "gaitwatch", "compare", *map(str, paths)]
        ours, bare = best_times(
            lambda: subprocess.run(compare, capture_output=True, check=False),
            lambda: subprocess.run([sys.executable, "-c", BARE, *paths], check=True),
        )
        figure = f"{ours / bare:.2f} times ({ours:.2f} s, {bare:.2f} s)"
        report(f"compare on 200 MB ({sum(runs):,} runs)", figure, "at most 3", ours <= 3 * bare)
        plain = peak_megabytes(compare)
        for path, side, count in zip(paths, sides, runs, strict=True):
            write(path, side, runs=count, padding=4 * BYTES_A_SIDE // count)
        padded = peak_megabytes(compare)
        figure = f"{plain:.0f} MB, then {padded:.0f} MB"
        report("Peak memory, then with five times the text", figure, "flat", padded < 1.1 * plain)


if __name__ == "__main__":
    main()
