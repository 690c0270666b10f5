import pytest

from tests.support import transcripts
from tests.support.transcripts import lines, read_one, run_json, saved, tokens


def contains(whole, part):
    if isinstance(part, dict):
        return all(contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return all(contains(*pair) for pair in zip(whole, part, strict=True))
    return whole == part


def test_every_field_of_a_run_is_written_as_it_was_read(cli, tmp_path):
    (written,) = cli("runs", saved(tmp_path, lines(run_json())), "--format", "json").lines()
    assert contains(written, run_json())


def test_output_of_any_format_reads_back_unchanged(cli, tmp_path):
    records = transcripts.chat(id=17), transcripts.tau2(), transcripts.trajectory(), run_json()
    once = cli("runs", saved(tmp_path, lines(*records)), "--format", "json")
    assert len(once.lines()) == 4
    assert cli("runs", "-", "--format", "json", stdin=once.out.encode()) == once


@pytest.mark.parametrize("unknown", [None, "", float("nan")])
def test_absent_and_null_mean_unknown(tmp_path, unknown):
    def optional(record, *required):
        return {key: value if key in required else unknown for key, value in record.items()}

    record = optional(run_json(), "gaitwatch", "steps") | {"started_at": None}
    record["steps"] = [optional(record["steps"][0])]
    run = read_one(tmp_path, record)
    assert (run.status, run.agent, run.duration_ms, run.gates) == ("unknown", None, None, None)
    assert (run.steps[0].calls, tokens(run)) == (None, (None, None, None))


def test_missing_totals_are_added_up_from_the_steps(tmp_path):
    run = read_one(tmp_path, {"gaitwatch": 1, "steps": [{"output_tokens": 4}] * 2})
    assert tokens(run) == (None, None, 8)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"gaitwatch": 2}, "upgrade gaitwatch"),
        ({"steps": None}, 'missing required field "steps"'),
        ({"status": "meh"}, "status"),
        ({"steps": [{"input_tokens": -5}]}, "steps[0].input_tokens"),
        ({"steps": [{"calls": [{"tool": " "}]}]}, "a tool call has no name"),
    ],
)
def test_invalid_run_is_refused_with_its_cause(cli, tmp_path, change, cause):
    result = cli("runs", saved(tmp_path, lines(run_json() | change)))
    assert result.status == 2
    assert cause in result.err
