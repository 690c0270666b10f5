import asyncio
from contextlib import suppress

import pytest

import gaitwatch
from gaitwatch._core.containment import Guard
from gaitwatch._core.events import Dispatcher
from gaitwatch._core.run import Run
from gaitwatch.peers import Peers
from tests.support.feedback import LOG, NOW, calls, logged, written


@pytest.fixture
def monitor(tmp_path, seen):
    with gaitwatch.Monitor(listeners=[Peers(tmp_path).listener(), seen], strict=True) as made:
        yield made


def test_delegation_becomes_feedback_without_a_score(tmp_path, monitor, seen):
    with monitor.run("planner"), monitor.run("reviewer", task="review") as run:
        for passed in (False, True, False):
            run.guardrail("pii", passed=passed)
        run.output_repair(succeeded=False)
        run.score("reward", 1)
    (line,) = logged(tmp_path)
    del line["timestamp"]
    assert line == {
        "caller_agent": "planner",
        "callee_agent": "reviewer",
        "interaction_id": run.id,
        "task_type": "review",
        "completion_status": "success",
        "latency_ms": round(seen.runs[0].duration_ms),
        "policy_violations": 2,
    }
    assert calls(written(tmp_path)) == {"reviewer": 1}
    assert written(tmp_path)[0]["metrics"]["avg_accuracy_score"] is None


@pytest.mark.parametrize(
    ("error", "status"), [(KeyError, "failed"), (asyncio.CancelledError, "partial")]
)
def test_ending_gives_the_status(tmp_path, monitor, error, status):
    with monitor.run("planner"), suppress(error), monitor.run("reviewer"):
        raise error
    assert [line["completion_status"] for line in logged(tmp_path)] == [status]


@pytest.mark.parametrize(("score", "kept"), [(0.75, 0.75), (75, None)])
def test_hosts_own_score_is_passed_on_if_it_is_one(tmp_path, monitor, score, kept):
    with monitor.run("planner"), monitor.run("reviewer") as run:
        run.score("accuracy_score", score)
    assert [line.get("accuracy_score") for line in logged(tmp_path)] == [kept]


def test_each_caller_rates_its_own_callee_and_never_itself(tmp_path, monitor):
    with monitor.run("a"), monitor.run("b"), monitor.run("b"), monitor.run("c"):
        pass
    pairs = [(line["caller_agent"], line["callee_agent"]) for line in logged(tmp_path)]
    assert pairs == [("b", "c"), ("a", "b")]


def test_replayed_child_waits_for_its_parent_and_counts_once(tmp_path):
    events = Dispatcher([Peers(tmp_path).listener()], Guard(strict=True))
    child = {"agent": "reviewer", "parent": "p", "started_at": NOW, "steps": []}
    runs = [Run(id="c", status="ok", **child), Run(id="unknown ending", **child)]
    for run in [*runs, Run(id="p", agent="planner", steps=[])] * 2:
        events.replay(run)
    (line,) = logged(tmp_path)
    assert line["timestamp"] == "2026-03-01T00:00:00Z"
    assert not {"latency_ms", "policy_violations", "accuracy_score"} & set(line)


def test_log_that_cannot_be_written_does_not_reach_the_host(tmp_path, seen, caplog):
    (tmp_path / LOG).mkdir(parents=True)
    monitor = gaitwatch.Monitor(listeners=[Peers(tmp_path).listener(), seen], strict=False)
    with monitor, monitor.run("planner"), monitor.run("reviewer"):
        pass
    assert [run.status for run in seen.runs] == ["ok", "ok"]
    assert "feedback.log" in caplog.text
