from gaitwatch._core.run import iterations
from tests.support import transcripts
from tests.support.transcripts import read_one


def test_trajectory_gives_the_calls_of_the_same_chat_but_no_model_calls(tmp_path):
    run = read_one(tmp_path, transcripts.trajectory())
    chat = read_one(tmp_path, transcripts.chat())
    assert (run.calls, run.case) == (chat.calls, chat.case)
    assert iterations(run) is None
    assert run.duration_ms == 1250.5
    assert run.started_at.isoformat() == "2026-01-05T10:00:00.250000+00:00"


def test_listed_call_without_a_result_is_unknown_and_not_blocked(tmp_path):
    record = transcripts.trajectory()
    del record["tool_calls"][0]["result_summary"]
    assert [call.outcome for call in read_one(tmp_path, record).calls] == ["unknown", "error", "ok"]


def test_trajectory_without_calls_is_still_a_run(tmp_path):
    run = read_one(tmp_path, transcripts.trajectory() | {"tool_calls": []})
    assert [step.calls for step in run.steps] == [[]]
