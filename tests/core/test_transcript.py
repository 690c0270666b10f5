import msgspec
import pytest

from gaitwatch._core.transcript import Transcript
from tests.support.transcripts import answer, ask, outcomes, result, run_of, tokens, user


def test_results_are_paired_by_id_in_any_order():
    run = run_of(ask((0, "a"), (1, "b")), result(1, "Error: no"), result(0))
    assert outcomes(run) == [[("a", "ok"), ("b", "error")]]


@pytest.mark.parametrize("call_id", ["same", "", None])
def test_repeated_or_absent_ids_are_paired_in_order(call_id):
    run = run_of(
        ask((call_id, "a"), (call_id, "b")),
        result(call_id, "Error: no"),
        result(call_id),
        ask((call_id, "c")),
        result(call_id, "Error: no"),
    )
    assert outcomes(run) == [[("a", "error"), ("b", "ok")], [("c", "error")]]


@pytest.mark.parametrize("ids", [(None, None), ("x", "y")])
def test_result_without_an_id_goes_to_the_tool_that_it_names(ids):
    asked = ask((ids[0], "a"), (ids[1], "b"))
    run = run_of(asked, result(None, "Error: no", name="b"), result(None, name="a"))
    assert outcomes(run) == [[("a", "ok"), ("b", "error")]]


def test_a_messages_own_id_is_not_taken_for_the_calls():
    run = run_of(ask(("c1", "a")), {"role": "tool", "id": "msg-9", "content": "x"}, answer())
    assert outcomes(run) == [[("a", "ok")], []]


def test_call_that_was_passed_over_did_not_run_and_takes_no_later_result():
    run = run_of(ask(("x", "a")), ask(("x", "a")), result("x"), ask(("y", "last")))
    assert outcomes(run) == [[("a", "not_run")], [("a", "ok")], [("last", "unknown")]]


def test_outcomes_are_unknown_where_no_result_was_logged():
    assert outcomes(run_of(ask(("x", "a")), answer())) == [[("a", "unknown")], []]


def test_result_of_no_known_call_changes_nothing():
    run = run_of(result(None), ask(("x", "a")), result("other", "Error: no"))
    assert outcomes(run) == [[("a", "unknown")]]


@pytest.mark.parametrize(
    "content",
    [
        "Error: no such user",
        "ERROR",
        "Error executing tool 'a' with kwargs {}",
        "An error occurred while running the tool.",
        '{"error": "cut of',
        '{"status": 404, "error": {"code": 1}}',
        {"status": 404, "error": "gone"},
        {"result": "Error: no"},
        [{"type": "text", "text": "Error: no"}],
        [{"json": {"error": "gone"}}],
    ],
    ids=str,
)
def test_failure_is_seen_however_the_result_is_wrapped(content):
    assert run_of(ask(("x", "a")), result("x", content)).calls[0].outcome == "error"


@pytest.mark.parametrize(
    "content",
    [
        "Error rates fell last week",
        "No error: all fine",
        '{"error": null, "rows": 3}',
        '{"error": {}}',
        '{"rows": [{"error": "logged"}]}',
        '{"level": "error"}',
        {"error": False},
        [{"error": "a row of a log search"}],
        "",
        None,
    ],
    ids=str,
)
def test_result_that_only_mentions_errors_is_ok(content):
    assert run_of(ask(("x", "a")), result("x", content)).calls[0].outcome == "ok"


@pytest.mark.parametrize(
    ("flag", "content", "outcome"),
    [(True, "fine", "error"), (False, "Error: quoted", "ok"), ("false", "fine", "ok")],
)
def test_stated_flag_outranks_the_text(flag, content, outcome):
    assert run_of(ask(("x", "a")), result("x", content, is_error=flag)).calls[0].outcome == outcome


def test_case_is_the_opening_request_alone():
    first = run_of(user("Find it"), answer(), user("Thanks")).case
    assert first == run_of({"role": "system", "content": "New"}, user("Find  it\r\n")).case
    assert first != run_of(user("Lose it")).case


def test_token_total_is_unknown_if_any_steps_is():
    counted = answer(usage={"prompt_tokens": 5, "completion_tokens": 2})
    assert tokens(run_of(counted, counted)) == (10, None, 4)
    assert tokens(run_of(counted, answer())) == (None, None, None)


def test_content_is_kept_on_request_and_never_encoded():
    messages = user("secret"), ask(("x", "a", {"q": "secret"})), result("x", "secret"), answer("Hi")
    run = run_of(*messages, content=True)
    assert [turn[:2] for turn in run.turns] == [("human", "secret"), ("agent", "Hi")]
    assert msgspec.structs.astuple(run.calls[0].content) == ({"q": "secret"}, "secret")
    assert b"secret" not in msgspec.json.encode(run)
    assert run_of(*messages).turns is None


def test_result_without_an_id_does_not_search_calls_that_were_passed_over():
    class Name(str):
        compared = 0

        def __eq__(self, other):
            Name.compared += 1
            return str(self) == other

        __hash__ = str.__hash__

    transcript = Transcript()
    for number in range(400):
        transcript.step()
        transcript.request(f"c{number}" if number < 200 else None, "a", {})
        if number % 2:
            transcript.result(None, Name("a"), "x")
    assert [call.outcome for call in transcript.finish().calls] == ["not_run", "ok"] * 200
    assert Name.compared <= 400
