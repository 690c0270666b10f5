from datetime import UTC, datetime, timedelta
from decimal import Decimal

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitwatch._core.errors import InputError, InputWarning
from gaitwatch.peers import Peers
from gaitwatch.peers._feedback import FIELDS, feedback_of, parse_line
from tests.support.feedback import LOG, calls, entry, give, logged, written


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("timestamp", "yesterday"),
        ("timestamp", 0),
        ("caller_agent", ["planner"]),
        ("callee_agent", None),
        ("callee_agent", " "),
        ("callee_agent", "two\nlines"),
        ("interaction_id", ""),
        ("interaction_id", "x" * 501),
        ("task_type", {"kind": "review"}),
        ("accuracy_score", 87),
        ("accuracy_score", -0.1),
        ("accuracy_score", float("nan")),
        ("accuracy_score", True),
        ("completion_status", "done"),
        ("completion_status", None),
        ("latency_ms", -1),
        ("latency_ms", "fast"),
        ("policy_violations", 0.5),
    ],
)
def test_bad_field_is_named_and_nothing_is_written(tmp_path, field, value):
    with pytest.raises(InputError, match=f"^{field} "):
        give(Peers(tmp_path), **{field: value})
    assert not (tmp_path / LOG).exists()


@pytest.mark.parametrize(
    ("fields", "meant"),
    [({"acuracy_score": 1}, "accuracy_score"), ({"completion_status": "sucess"}, "success")],
)
def test_misspelling_gets_a_suggestion(tmp_path, fields, meant):
    with pytest.raises(InputError, match=f'Did you mean "{meant}"'):
        give(Peers(tmp_path), **fields)


@pytest.mark.parametrize("callee", ["planner", " Planner", "https://example.com/a/planner.git"])
def test_agent_cannot_rate_itself(tmp_path, callee):
    with pytest.raises(InputError, match="cannot rate itself"):
        give(Peers(tmp_path, caller="planner"), callee_agent=callee)


def test_entry_has_the_fields_of_the_proposal(tmp_path):
    full = entry(accuracy_score=0.5, latency_ms=3, policy_violations=0)
    Peers(tmp_path).submit(**full)
    assert logged(tmp_path) == [full]


def test_numbers_of_other_libraries_are_numbers(tmp_path):
    numbers = {"accuracy_score": np.float32(0.9), "latency_ms": np.int64(7)}
    give(Peers(tmp_path), **numbers, policy_violations=Decimal(2))
    (line,) = logged(tmp_path)
    assert (line["accuracy_score"], line["latency_ms"], line["policy_violations"]) == (0.9, 7, 2)


def test_repeat_from_one_caller_counts_once(tmp_path):
    peers = Peers(tmp_path, caller="planner")
    assert [give(peers), give(peers), give(peers, caller_agent="editor")] == [True, False, True]
    assert len(logged(tmp_path)) == calls(written(tmp_path))["reviewer"] == 2


def test_caller_is_the_run_then_the_manifest_then_the_folder(tmp_path, monitor):
    peers = Peers(tmp_path)
    give(peers)
    (tmp_path / "agent.yaml").write_text("name: planner\n")
    give(peers)
    with monitor.run("editor"):
        give(peers)
    callers = [line["caller_agent"] for line in logged(tmp_path)]
    assert callers == [tmp_path.name, "planner", "editor"]


def test_feedback_from_the_future_is_kept_with_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="in the future"):
        assert give(Peers(tmp_path), timestamp=datetime.now(UTC) + timedelta(hours=2))


ODD = [None, "", " a ", "a\tb", "Planner", "FAILED", "0.5", 0, 1, 2, -1, 0.5, 1e13, True, "é"]
TIMES = ["2026-01-05T10:00:00+02:00", "2026-01-05 10:00:00", "2026-01-05T10:00:00.25Z"]


@given(st.dictionaries(st.sampled_from(FIELDS), st.sampled_from(ODD + TIMES), max_size=2))
def test_line_is_judged_as_a_submit_is(changes):
    def outcome(read, value):
        try:
            return msgspec.json.encode(read(value))
        except InputError as error:
            return str(error)

    fields = entry(**changes)
    assert outcome(parse_line, msgspec.json.encode(fields)) == outcome(feedback_of, fields)
