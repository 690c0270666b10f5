from tests.support.agent_logs import SESSION, ensemble, ensemble_task
from tests.support.transcripts import lines, read_cleanly, read_one, saved, tokens


def test_task_is_a_run_with_durations_and_outcomes(tmp_path):
    task = ensemble_task("Analyst", "SUCCESS", "FAILURE", "ERROR", "SKIPPED_MAX_ITERATIONS")
    task["llmInteractions"][0]["inputTokens"] = -1
    run = read_one(tmp_path, ensemble(task))
    assert [call.outcome for call in run.calls] == ["ok", "error", "error", "not_run"]
    assert (run.duration_ms, run.steps[0].duration_ms, run.calls[0].duration_ms) == (
        62500,
        2000,
        250,
    )
    assert (run.agent, run.session, run.status) == ("Analyst", SESSION, "ok")
    assert tokens(run) == (None, None, 20)


def test_workers_are_children_whether_nested_or_listed_after_their_manager(tmp_path):
    peer = {"workerRole": "Editor", "succeeded": False, "workerTrace": ensemble_task("Editor")}
    manager = ensemble_task("Manager", delegations=[{"workerRole": "Writer", "workerTrace": None}])
    trace = ensemble(manager, ensemble_task("Writer", delegations=[peer]))
    top, writer, editor = read_cleanly(saved(tmp_path, lines(trace)))
    assert [(run.parent, run.depth) for run in (writer, editor)] == [(top.id, 1), (writer.id, 2)]
    assert (editor.case, editor.status, top.output_tokens) == (top.case, "error", 10)


def test_task_that_threw_is_a_failed_run_with_unknown_steps(tmp_path):
    run = read_one(tmp_path, ensemble(errors=[{"agentRole": "Writer", "taskDescription": "Write"}]))
    assert (run.agent, run.status, run.steps[0].calls) == ("Writer", "error", None)
