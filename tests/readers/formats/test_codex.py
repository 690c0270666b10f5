import pytest

from tests.support.agent_logs import (
    asks,
    counted,
    event,
    item,
    meta,
    returns,
    rollout,
    said,
    tally,
    turn,
    typed,
    v7,
)
from tests.support.transcripts import lines, outcomes, read_cleanly, saved, tokens

ANSWER = said("assistant")


def read(folder, records):
    return read_cleanly(saved(folder, lines(*records)), content=True)


@pytest.mark.parametrize(
    "talk",
    [
        [asks("a"), asks("b"), counted(1), returns("a"), returns("b"), ANSWER, counted(2)],
        [asks("a"), asks("b"), returns("a"), returns("b"), counted(1), ANSWER, counted(2)],
        [counted(1), asks("a"), asks("b"), returns("a"), returns("b"), counted(2), ANSWER],
        [
            asks("a"),
            asks("b"),
            counted(1),
            returns("a"),
            returns("b"),
            counted(1),
            ANSWER,
            counted(2),
        ],
    ],
    ids=["before outputs", "after outputs", "before items", "repeated"],
)
def test_each_reply_is_counted_once_wherever_its_count_stands(tmp_path, talk):
    (run,) = read(tmp_path, rollout(meta(1), *turn(2), event("token_count", info=None), *talk))
    assert outcomes(run) == [[("shell", "ok"), ("shell", "ok")], []]
    assert tokens(run) == (200, 80, 20)
    assert [step.output_tokens for step in run.steps] == [10, 10]
    assert (run.id, run.session, run.agent, run.model) == (v7(2), v7(1), "codex", "m1")


def test_running_total_makes_up_for_a_lost_count(tmp_path):
    (run,) = read(tmp_path, rollout(meta(1), *turn(2), asks("a"), returns("a"), ANSWER, counted(2)))
    assert (run.output_tokens, run.steps[0].output_tokens) == (20, None)


@pytest.mark.parametrize(
    ("after", "outcome"),
    [
        ([returns("a", "Process exited with code 2\nOutput:\n")], "error"),
        ([returns("a", "Exit code: 0\nOutput:\nExit code: 1\nrejected by user")], "ok"),
        ([returns("a", '{"output": "", "metadata": {"exit_code": 1}}')], "error"),
        ([returns("a", "apply_patch verification failed: no such line")], "error"),
        ([returns("a", "exec command rejected by user")], "not_run"),
        ([returns("a", "aborted by user after 2s")], "unknown"),
        ([event("exec_command_end", call_id="a", status="declined"), returns("a", "")], "not_run"),
        ([event("mcp_tool_call_end", call_id="a", result={"Err": "x"}), returns("a", "")], "error"),
        ([], "unknown"),
    ],
)
def test_outcome_is_read_from_the_output_or_its_event(tmp_path, after, outcome):
    log = rollout(meta(1), *turn(2), asks("b"), asks("a"), counted(1), returns("b"), *after, ANSWER)
    assert read(tmp_path, log)[0].calls[1].outcome == outcome


def test_every_kind_of_call_is_a_call(tmp_path):
    calls = [
        item("custom_tool_call", call_id="a", name="apply_patch", input="*** Begin"),
        item("web_search_call", status="completed", action={"query": "x"}),
        item("tool_search_call", call_id="b", arguments={"query": "x"}),
        item("function_call", call_id="c", namespace="mcp__docs__", name="find", arguments="{}"),
    ]
    (run,) = read(tmp_path, rollout(meta(1), *turn(2), *calls))
    assert [c.tool for c in run.calls] == [
        "apply_patch",
        "web_search",
        "tool_search",
        "mcp__docs__find",
    ]


def test_each_prompt_is_a_run_with_its_own_ending(tmp_path):
    first = [*turn(2, "One"), asks("a"), counted(1), event("turn_aborted")]
    second = [*turn(3, "<b>Two</b>"), ANSWER, counted(2), event("task_complete")]
    third = [*turn(4, "# Open tabs\n## My request for Codex:\nThree"), event("error")]
    runs = read(tmp_path, rollout(meta(1), *first, *second, *third, event("task_complete")))
    assert [(typed(run), run.status, run.output_tokens) for run in runs] == [
        (["One"], "cancelled", 10),
        (["<b>Two</b>"], "ok", 10),
        (["Three"], "error", None),
    ]


@pytest.mark.parametrize("turns", [(2, 6), (None, None)], ids=["by turn id", "by time"])
def test_forked_subagent_is_a_child_without_what_it_replays(tmp_path, turns):
    parent = [meta(1), *turn(turns[0]), asks("a"), counted(1), returns("a"), ANSWER, counted(2)]
    spawn = {"thread_spawn": {"parent_thread_id": v7(1), "depth": 1, "agent_role": "explorer"}}
    header = meta(5, forked_from_id=v7(1), source={"subagent": spawn})
    fork = rollout(header, *parent, *turn(turns[1], "Look"), first=30, pace=0.001)
    saved(tmp_path, lines(*fork, *rollout(counted(2), ANSWER, counted(3), first=35)), "a.jsonl")
    saved(tmp_path, lines(*rollout(*parent)), "b.jsonl")
    root, child = read_cleanly(tmp_path)
    assert (child.parent, child.depth, child.agent) == (root.id, 1, "explorer")
    assert (child.session, child.case) == (v7(1), root.case)
    assert (tally([root]), tally([child])) == ((2, 1, 20), (1, 0, 10))


def test_rollouts_joined_into_one_stream_stay_apart(tmp_path):
    log = rollout(meta(1), *turn(2), ANSWER, counted(1), meta(3), *turn(4), ANSWER, counted(1))
    assert [(run.session, run.output_tokens) for run in read(tmp_path, log)] == [
        (v7(1), 10),
        (v7(3), 10),
    ]


def test_earliest_versions_wrote_bare_items(tmp_path):
    items = [line["payload"] for line in (said("user"), asks("a"), returns("a"), ANSWER)]
    header = {"id": v7(1), "timestamp": "2025-08-01T10:00:00Z", "instructions": None}
    (run,) = read(tmp_path, [header, {"record_type": "state"}, *items])
    assert (outcomes(run), run.output_tokens) == ([[("shell", "ok")], []], None)


@pytest.mark.parametrize(
    ("name", "totals"),
    [
        ("toolpath/sample-codex-python.jsonl", (27, 11929)),
        ("langsmith-codex-plugins/rollout-editing.jsonl", (8, 1627)),
        ("toolpath/convo.jsonl", (1, 509)),
    ],
)
def test_real_rollouts_give_the_totals_counted_independently(real_data, name, totals):
    runs = read_cleanly(real_data / "logs/codex" / name)
    assert tally(runs)[1:] == totals
    assert sum(step.output_tokens for run in runs for step in run.steps) == totals[1]


def test_real_subagents_find_their_parent(real_data):
    root, *children = read_cleanly(real_data / "logs/codex/*/rollout-subagents*")
    assert [child.parent for child in children] == [root.id, root.id]
