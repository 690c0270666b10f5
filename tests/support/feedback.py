"""Feedback logs, written as another runtime would write them."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

NOW = datetime(2026, 3, 1, tzinfo=UTC)
LOG, KPIS, CACHE = ".gitagent/feedback.log", ".gitagent/kpi.json", ".gitagent/cache"
_ids = count()


def entry(callee="reviewer", status="success", *, days=1, now=NOW, **fields):
    return {
        "timestamp": (now - timedelta(days=days)).isoformat().replace("+00:00", "Z"),
        "caller_agent": "planner",
        "callee_agent": callee,
        "interaction_id": f"i{next(_ids)}",
        "task_type": "review",
        "completion_status": status,
    } | fields


def record(callee, successes, calls, **fields):
    return [entry(callee, "success" if n < successes else "failed", **fields) for n in range(calls)]


def lines(entries):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in entries)


def write_log(repo, entries):
    (repo / LOG).parent.mkdir(parents=True, exist_ok=True)
    (repo / LOG).write_bytes(entries if isinstance(entries, bytes) else lines(entries).encode())


def logged(repo):
    return [json.loads(line) for line in (repo / LOG).read_bytes().splitlines()]


def calls(kpis):
    return {agent["agent"]: agent["metrics"]["total_calls"] for agent in kpis}


def written(repo):
    return json.loads((repo / KPIS).read_text())


def give(peers, interaction_id="new", **fields):
    usual = {"callee_agent": "reviewer", "completion_status": "success"}
    return peers.submit(interaction_id=interaction_id, **usual | fields)
