"""Fails below 90% of lines or 75% of branches. coverage.py itself has only one, joint, gate."""

import json
import sys
from pathlib import Path

totals = json.loads(Path("coverage.json").read_bytes())["totals"]
lines = totals["covered_lines"] / totals["num_statements"]
branches = totals["covered_branches"] / totals["num_branches"]
print(f"coverage: {lines:.1%} of lines (at least 90%), {branches:.1%} of branches (at least 75%)")
sys.exit(lines < 0.90 or branches < 0.75)
