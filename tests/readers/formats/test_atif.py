from tests.support.agent_logs import SESSION, atif, atif_step, tally
from tests.support.transcripts import lines, outcomes, read_cleanly, read_one, saved, tokens


def test_trajectory_is_one_run_without_its_copied_steps(tmp_path):
    unnamed = [{"content": "fine"}, {"content": "Error: no"}]
    steps = [
        atif_step("old", is_copied_context=True),
        atif_step("a", "b", results=unnamed),
        atif_step(),
    ]
    final = {"total_prompt_tokens": 999, "total_cached_tokens": 9}
    run = read_one(tmp_path, atif(*steps, schema_version="1.4", final_metrics=final))
    assert outcomes(run) == [[("a", "ok"), ("b", "error")], []]
    assert (tokens(run), run.cost_usd) == ((200, None, 20), 1.0)
    assert (run.agent, run.model, run.session) == ("solver", "m1", SESSION)


def test_stated_totals_stand_in_for_steps_without_metrics(tmp_path):
    final = {"total_prompt_tokens": 50, "total_completion_tokens": 5, "total_cost_usd": 0.1}
    run = read_one(tmp_path, atif(atif_step(metrics=None), final_metrics=final))
    assert (tokens(run), run.cost_usd) == ((50, None, 5), 0.1)


def test_actions_written_as_text_are_unknown_calls(tmp_path):
    run = read_one(tmp_path, atif(atif_step(results=[{"content": "$ ls"}]), atif_step()))
    assert [step.calls for step in run.steps] == [None, None]


def test_subagents_are_children_whether_embedded_or_in_a_file(tmp_path):
    references = [{"trajectory_path": "a.json"}, {"session_id": "s2"}]
    step = atif_step("ask", results=[{"subagent_trajectory_ref": references}])
    root = atif(step, subagent_trajectories=[atif(atif_step(), name="inner")])
    named = saved(tmp_path, lines(root), "z.json")
    saved(tmp_path, lines(atif(atif_step(), name="by-path")), "a.json")
    saved(tmp_path, lines(atif(atif_step(), name="by-session", session_id="s2")), "b.json")
    top, *children = read_cleanly(tmp_path)
    assert {c.agent for c in children if c.parent == top.id} == {"inner", "by-path", "by-session"}
    assert [run.agent for run in read_cleanly(named)] == ["solver", "inner"]


def test_real_continuation_does_not_count_its_first_part_again(real_data):
    runs = read_cleanly(real_data / "logs/atif/*/terminus*")
    assert (len(runs), *tally(runs)) == (2, 7, 0, 690)
    assert runs[0].case == runs[1].case
