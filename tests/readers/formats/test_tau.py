import json
from collections import Counter

import pytest

import gaitwatch
from tests.support import transcripts
from tests.support.transcripts import lines, outcomes, read_cleanly, read_one, saved, tokens


def test_tau_bench_gives_case_reward_and_outcomes(tmp_path):
    record = transcripts.tau_bench()
    record["traj"][3]["content"] = "Errors in the booking"
    run = read_one(tmp_path, record)
    assert (run.case, run.scores, run.status) == ("3", {"reward": 1.0}, "ok")
    assert [call.outcome for call in run.calls] == ["error", "error", "ok"]


def test_tau_bench_trial_that_crashed_is_a_failed_run(tmp_path):
    run = read_one(tmp_path, transcripts.tau_bench() | {"traj": [], "info": {"error": "boom"}})
    assert (run.status, run.steps) == ("error", [])


def test_tau2_counts_the_greeting_as_a_free_step_and_not_the_users_tokens(tmp_path):
    run = read_one(tmp_path, transcripts.tau2())
    assert outcomes(run) == [[], [("find", "error")], []]
    assert tokens(run) == (300, None, 30)
    assert (run.id, run.task, run.case, run.model) == ("5b1f0c2e-sim", "airline", "4", "m1")
    assert (run.status, run.duration_ms, run.cost_usd) == ("ok", 2500, 0.02)
    assert run.scores == {"reward": 1.0}


def test_tau2_leaves_out_the_simulated_users_own_tools(tmp_path):
    record = transcripts.tau2()
    record["simulations"][0]["messages"][3:3] = [
        {"role": "user", "tool_calls": [{"id": "c1", "name": "reboot", "requestor": "user"}]},
        {"role": "tool", "tool_messages": [{"id": "c1", "role": "tool", "requestor": "user"}]},
    ]
    assert outcomes(read_one(tmp_path, record)) == [[], [("find", "error")], []]


def test_broken_simulation_costs_only_itself(tmp_path):
    record = transcripts.tau2()
    record["simulations"].insert(0, {"messages": None})
    with pytest.warns(gaitwatch.InputWarning, match='simulation 1: "messages" is null'):
        assert len(list(gaitwatch.read(saved(tmp_path, lines(record))))) == 1


def assert_same_steps_and_calls(runs, conversations):
    for run, messages in zip(runs, conversations, strict=True):
        asked = [m.get("tool_calls") or [] for m in messages if m["role"] == "assistant"]
        names = [[call.get("function", call)["name"] for call in calls] for calls in asked]
        assert [[call.tool for call in step.calls] for step in run.steps] == names
    assert len({run.id for run in runs}) == len(runs)


def test_real_tau_bench_totals_match_an_independent_count(real_data):
    path = real_data / "tau-bench" / "gpt-4o-airline.json"
    conversations = [record["traj"] for record in json.loads(path.read_bytes())]
    runs = read_cleanly(path)
    assert_same_steps_and_calls(runs, conversations)
    assert set(Counter(run.case for run in runs).values()) == {4}
    for run, messages in zip(runs, conversations, strict=True):
        failed = [m["content"].startswith("Error") for m in messages if m["role"] == "tool"]
        assert [call.outcome for call in run.calls] == ["error" if f else "ok" for f in failed]


@pytest.mark.parametrize(
    "model", ["claude-opus-4-6", "claude-sonnet-4-5", "gpt-4o-2024-11-20", "gpt-5.4"]
)
def test_real_tau2_totals_match_an_independent_count(real_data, model):
    path = real_data / "tau2" / f"{model}.json"
    conversations = [each["messages"] for each in json.loads(path.read_bytes())["simulations"]]
    runs = read_cleanly(path)
    assert_same_steps_and_calls(runs, conversations)
    for run, messages in zip(runs, conversations, strict=True):
        usages = [m["usage"] for m in messages if m["role"] == "assistant" and m["usage"]]
        assert run.input_tokens == sum(usage["prompt_tokens"] for usage in usages)
        assert run.output_tokens == sum(usage["completion_tokens"] for usage in usages)
        stated = Counter("error" if m["error"] else "ok" for m in messages if m["role"] == "tool")
        assert Counter(call.outcome for call in run.calls) == stated
