import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from gaitwatch._core.errors import InputError
from gaitwatch.peers import Peers
from tests.support.feedback import record, write_log
from tests.support.listeners import Collector

POLICY = """name: planner
kpi_policy:
  metrics: [{name: success_rate, alert_below: 0.8}]
  actions: {on_alert: [%s]}
"""


@pytest.fixture
def heard():
    return Collector(content=True)


@pytest.fixture
def peers(tmp_path, heard):
    now = datetime.now(UTC)
    write_log(tmp_path, record("shaky", 1, 5, now=now) + record("sound", 5, 5, now=now))
    (tmp_path / "agent.yaml").write_text(POLICY % "require_human_review")
    return Peers(tmp_path, listeners=[heard])


@pytest.fixture(params=["sync", "async"])
def gate(request, peers):
    if request.param == "sync":
        return peers.gate
    return lambda *given, **named: asyncio.run(peers.gate_async(*given, **named))


def unasked(alerts):
    pytest.fail("no review was due")


@pytest.mark.parametrize("callee", ["sound", "newcomer"])
def test_agent_without_an_alert_passes_unreviewed(gate, heard, callee):
    clearance = gate(callee, unasked)
    assert (bool(clearance), clearance.reviewed, heard.gates) == (True, False, [])


def test_advisory_warns_and_lets_pass(gate, tmp_path, caplog):
    (tmp_path / "agent.yaml").write_text(POLICY % "advisory")
    assert gate("shaky", unasked)
    assert "shaky: success_rate is 0.2, below 0.8" in caplog.text


@pytest.mark.parametrize(
    ("answer", "decision"),
    [(True, "approved"), ("approved", "approved"), (False, "rejected"), ("rejected", "rejected")],
)
def test_decision_is_followed_and_emitted(gate, heard, answer, decision):
    clearance = gate("shaky", lambda alerts: answer, reviewer="on-call")
    assert (bool(clearance), clearance.reviewed) == (decision == "approved", True)
    assert [(e.agent, e.decision, e.reviewer) for e in heard.gates] == [
        ("planner", decision, "on-call")
    ]


def test_review_in_a_run_is_a_gate_of_that_run(gate, monitor, seen):
    with monitor.run("planner") as run:
        gate("shaky", lambda alerts: False, reviewer="on-call")
    assert [(gate.kind, gate.outcome) for gate in seen.runs[0].gates] == [("review", "rejected")]
    assert [(event.run_id, event.reviewer) for event in seen.gates] == [(run.id, None)]


def test_gate_holds_until_the_reviewer_decides_and_blocks_nobody_else(gate, peers, heard):
    asked, decided = threading.Event(), threading.Event()

    def review(alerts):
        asked.set()
        return decided.wait(60) and alerts[0].agent == "shaky"

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(gate, "shaky", review)
        assert asked.wait(60)
        assert peers.gate("sound", unasked)
        assert not waiting.done() and not heard.gates
        decided.set()
        assert waiting.result()


async def test_other_tasks_go_on_while_a_coroutine_reviews(peers):
    asked, answers = asyncio.Event(), asyncio.Queue()

    async def review(alerts):
        asked.set()
        return await answers.get()

    waiting = asyncio.create_task(peers.gate_async("shaky", review))
    await asked.wait()
    assert not waiting.done()
    answers.put_nowait(False)
    assert not await waiting


@pytest.mark.parametrize("answer", [None, "no", 1, ["approved"]])
def test_unclear_answer_does_not_approve(gate, heard, answer):
    with pytest.raises(InputError, match="the reviewer returned"):
        gate("shaky", lambda alerts: answer)
    assert not heard.gates


def test_reviewer_that_fails_does_not_approve(gate):
    with pytest.raises(ZeroDivisionError):
        gate("shaky", lambda alerts: 1 / 0)


def test_broken_policy_does_not_approve(gate, tmp_path):
    (tmp_path / "agent.yaml").write_text(POLICY % "require_review")
    with pytest.raises(InputError, match="no action"):
        gate("shaky", unasked)


def test_coroutine_is_pointed_to_the_async_gate(peers):
    with pytest.raises(InputError, match="gate_async"):
        peers.gate("shaky", lambda alerts: asyncio.sleep(0, True))


@pytest.mark.parametrize("callee", ["Shaky ", "https://example.com/a/shaky.git"])
def test_other_spelling_of_the_callee_is_held_too(gate, callee):
    assert not gate(callee, lambda alerts: False)
