import json
import shutil
from datetime import datetime, timedelta
from fractions import Fraction
from random import Random

import pytest

from gaitwatch.peers import Peers
from tests.support.feedback import KPIS, LOG, NOW, calls, entry, lines, record, write_log


@pytest.fixture
def peers(tmp_path):
    write_log(
        tmp_path,
        [
            entry(accuracy_score=0.9, latency_ms=1000, policy_violations=0),
            entry(latency_ms=2000, policy_violations=3),
            entry(status="partial", accuracy_score=0.6, days=7),
            entry(status="escalated", task_type="research", latency_ms=600, days=8),
            entry(status="failed", task_type=None, accuracy_score=0, days=30),
            entry(accuracy_score=1, days=30.001),
            entry(days=-1),
            entry("archivist", days=20),
        ],
    )
    return Peers(tmp_path)


def test_kpis_are_those_worked_out_by_hand(peers):
    archivist, reviewer = peers.kpis(now=NOW)
    assert (archivist["agent"], reviewer["agent"]) == ("archivist", "reviewer")
    assert reviewer["window"] == "30d"
    assert reviewer["metrics"] == {
        "total_calls": 5,
        "success_rate": 0.4,
        "escalation_rate": 0.2,
        "avg_accuracy_score": 0.5,
        "avg_latency_ms": 1200,
        "violation_rate": 0.2,
    }
    assert reviewer["samples"] == {"avg_accuracy_score": 3, "avg_latency_ms": 3}
    assert reviewer["intervals"]["success_rate"] == [0.1176, 0.7693]


def test_missing_score_is_unknown_and_not_zero(peers):
    metrics = peers.kpis(now=NOW)[0]["metrics"]
    assert (metrics["avg_accuracy_score"], metrics["avg_latency_ms"]) == (None, None)


def test_each_task_type_has_its_own_figures(peers):
    by_task = peers.kpis(now=NOW)[1]["by_task_type"]
    assert {task: list(own["metrics"].values()) for task, own in by_task.items()} == {
        "research": [1, 0, 1, None, 600, 0],
        "review": [3, 2 / 3, 0, 0.75, 1500, 1 / 3],
        "unspecified": [1, 0, 0, 0, None, 0],
    }


@pytest.mark.parametrize(("window", "count"), [("24h", 2), ("7d", 3), ("2W", 4), ("all", 6)])
def test_window_includes_its_start_and_nothing_after_now(peers, window, count):
    assert calls(peers.kpis(window=window, now=NOW))["reviewer"] == count


def test_window_is_the_policys_unless_given(peers, tmp_path):
    (tmp_path / "agent.yaml").write_text("kpi_policy: {windows: {default: 7d, short: 1d}}")
    found = [calls(peers.kpis(window=window, now=NOW)) for window in (None, "short")]
    assert found == [{"reviewer": 3}, {"reviewer": 2}]


def test_interval_of_a_mean_is_students(tmp_path):
    write_log(tmp_path, [entry(latency_ms=ms) for ms in (800, 900, 1000, 1100, 1200)])
    interval = Peers(tmp_path).kpis(now=NOW)[0]["intervals"]["avg_latency_ms"]
    assert interval == pytest.approx([803.7, 1196.3], abs=2)


def test_asking_without_a_log_leaves_nothing_behind(tmp_path):
    assert Peers(tmp_path).kpis() == list(tmp_path.iterdir()) == []


def test_repeat_at_the_same_time_is_settled_whatever_the_order(tmp_path):
    repeats, found = record("reviewer", 1, 2, interaction_id="same"), []
    for number, order in enumerate((repeats, repeats[::-1])):
        write_log(tmp_path / str(number), order)
        found.append(Peers(tmp_path / str(number)).kpis(now=NOW))
    assert found[0] == found[1]
    assert calls(found[0]) == {"reviewer": 1}


def naive(entries, now, days):
    first, groups = {}, {}
    for each in sorted(entries, key=lambda each: datetime.fromisoformat(each["timestamp"])):
        first.setdefault((each["caller_agent"], each["callee_agent"], each["interaction_id"]), each)
    for each in first.values():
        if now - timedelta(days) <= datetime.fromisoformat(each["timestamp"]) <= now:
            for task in (None, each.get("task_type") or "unspecified"):
                groups.setdefault((each["callee_agent"], task), []).append(each)

    def mean(values):
        known = [Fraction(str(value + 0)) for value in values if value is not None]
        return float(sum(known) / len(known)) if known else None

    return {
        key: {
            "total_calls": len(own),
            "success_rate": mean(each["completion_status"] == "success" for each in own),
            "escalation_rate": mean(each["completion_status"] == "escalated" for each in own),
            "avg_accuracy_score": mean(each.get("accuracy_score") for each in own),
            "avg_latency_ms": mean(each.get("latency_ms") for each in own),
            "violation_rate": mean(bool(each.get("policy_violations")) for each in own),
        }
        for key, own in groups.items()
    }


def drawn(random):
    return entry(
        random.choice("abé"),
        random.choice(["success", "success", "partial", "failed", "escalated"]),
        days=random.uniform(-10, 40),
        caller_agent=random.choice("xy"),
        interaction_id=str(random.randrange(25)),
        task_type=random.choice(["review", "research", None]),
        accuracy_score=random.choice([None, round(random.random(), 6)]),
        latency_ms=random.choice([None, random.randrange(10**12)]),
        policy_violations=random.choice([None, 0, 2]),
    )


@pytest.mark.filterwarnings("ignore:the timestamp is in the future")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.no_cover
def test_kpi_file_depends_on_the_log_and_the_clock_alone(tmp_path, seed):
    random, kept, fresh = Random(seed), tmp_path / "kept", tmp_path / "fresh"
    entries, now = [drawn(random)], NOW
    write_log(kept, entries)
    peers = Peers(kept)
    for _ in range(60):
        change = random.choice(["submit", "append"] * 3 + ["edit", "remove", "reorder", "wait"])
        if change == "submit":
            entries += [new] if peers.submit(**(new := drawn(random))) else []
        elif change == "append":
            entries += (added := [drawn(random), drawn(random), random.choice(entries)])
            with (kept / LOG).open("ab") as log:
                log.write(lines(added).encode())
        elif change != "wait":
            if change == "reorder":
                random.shuffle(entries)
            else:
                place = random.randrange(len(entries))
                is_gone = change == "remove" and len(entries) > 1
                entries[place : place + 1] = [] if is_gone else [drawn(random)]
            (kept / "draft").write_bytes(lines(entries).encode())
            (kept / "draft").replace(kept / LOG)
        now += timedelta(random.uniform(-0.2, 0.7))
        days = random.choice([7, 7, 30])
        kpis = peers.kpis(window=f"{days}d", now=now, write=True)

        found = {
            (agent["agent"], task): own["metrics"]
            for agent in json.loads((kept / KPIS).read_text())
            for task, own in [(None, agent), *agent["by_task_type"].items()]
        }
        assert found == naive(entries, now, days)
        shutil.rmtree(fresh, ignore_errors=True)
        write_log(fresh, random.sample(entries, len(entries)))
        assert Peers(fresh).kpis(window=f"{days}d", now=now, write=True) == kpis
        assert (fresh / KPIS).read_bytes() == (kept / KPIS).read_bytes()
