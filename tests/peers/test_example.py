import os
import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "peer_routing.py"


def test_example_tells_how_work_leaves_a_degraded_reviewer_and_leaves_no_files(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path), "GAITWATCH_STRICT": "1"}
    done = subprocess.run(
        [sys.executable, EXAMPLE], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    before, after = done.stdout.split("A bad release")
    assert "alerts" not in before
    story = "policy alerts. fast-reviewer: violation_rate.*rejects.*approves.*broke a rule"
    assert re.search(story, after, re.DOTALL)
    to_fast = [int(tasks) for tasks in re.findall(r"(\d+) to fast-reviewer", done.stdout)]
    assert to_fast[1] > 20
    assert to_fast[-1] <= 0.2 * to_fast[1]
    assert list(tmp_path.iterdir()) == []
