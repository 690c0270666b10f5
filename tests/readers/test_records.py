import json

import pytest

import gaitwatch
from gaitwatch._readers import records
from tests.support.transcripts import chat, lines, openai_chat, read_cleanly, saved

RECORDS = [chat(id=f"r{number}") for number in range(3)]
LINES = lines(*RECORDS).splitlines(keepends=True)
PRETTY = json.dumps(RECORDS, indent=2, ensure_ascii=False)
LAYOUTS = {
    "list": json.dumps(RECORDS),
    "indented list": PRETTY,
    "an item a line": "[\n" + ",".join(LINES) + "]",
    "blank lines": "\n \n" + "\n\n".join(LINES),
    "no last line end": "".join(LINES).rstrip(),
    "carriage returns": "".join(LINES).replace("\n", "\r"),
    "files joined with their marks": "".join(f"\ufeff{line}" for line in LINES),
    "indented objects in a row": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "a list a line": lines(RECORDS[:2], RECORDS[2:]),
    "envelope": json.dumps({"count": 3, "results": RECORDS}, indent=2),
    "envelope of two lists": json.dumps({"passed": RECORDS[:1], "failed": RECORDS[1:]}),
    "python's NaN": json.dumps([record | {"loss": float("nan")} for record in RECORDS]),
}


def read_with_warning(path):
    with pytest.warns(gaitwatch.InputWarning) as caught:
        runs = list(gaitwatch.read(path))
    (warning,) = caught
    return runs, str(warning.message)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_makes_no_difference(tmp_path, layout):
    expected = read_cleanly(saved(tmp_path, "".join(LINES)))
    assert read_cleanly(saved(tmp_path, LAYOUTS[layout])) == expected


def test_indented_conversations_in_a_row_stay_apart(tmp_path):
    text = (json.dumps(openai_chat(), indent=2) + "\n") * 2
    assert [len(run.steps) for run in read_cleanly(saved(tmp_path, text))] == [3, 3]


@pytest.mark.parametrize("position", range(4))
@pytest.mark.parametrize("broken", ['{"messages": [', '{"id": "cut', "Starting up", "7", "{}"])
def test_broken_line_costs_only_itself_wherever_it_stands(tmp_path, broken, position):
    text = "".join([*LINES[:position], broken + "\n", *LINES[position:]])
    runs, warning = read_with_warning(saved(tmp_path, text))
    assert [run.id for run in runs] == ["r0", "r1", "r2"]
    assert "skipped 1 broken record" in warning
    assert f"runs.jsonl, line {position + 1}:" in warning


def test_broken_item_of_an_indented_list_costs_only_itself(tmp_path):
    runs, warning = read_with_warning(saved(tmp_path, PRETTY.replace('"r1"', "r1")))
    assert [run.id for run in runs] == ["r0", "r2"]
    assert f"line {PRETTY[: PRETTY.index('r1')].count(chr(10)) + 1}: not valid JSON" in warning


def test_broken_item_of_a_one_line_list_says_that_the_rest_is_lost(tmp_path):
    runs, warning = read_with_warning(saved(tmp_path, json.dumps(RECORDS).replace('"r1"', "r1")))
    assert len(runs) == 1
    assert "any items after it are lost too" in warning


def test_cut_inside_a_character_leaves_the_other_runs_signatures_alone(tmp_path):
    data = PRETTY.encode()
    runs, warning = read_with_warning(saved(tmp_path, data[: data.rindex("ü".encode()) + 1]))
    assert runs == read_cleanly(saved(tmp_path, PRETTY))[:2]
    assert "cut off" in warning


def test_record_beyond_the_size_limit_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 5000)
    runs, warning = read_with_warning(saved(tmp_path, lines(chat(), chat(x="x" * 20_000), chat())))
    assert len(runs) == 2
    assert "line 2: the record is larger than 256 MiB" in warning


def test_document_beyond_the_size_limit_is_refused_with_the_way_out(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 2000)
    result = cli("runs", saved(tmp_path, PRETTY))
    assert result.status == 2
    assert "JSON Lines with one run a line can be of any size" in result.err


@pytest.mark.parametrize("position", range(2))
def test_record_beyond_the_nesting_limit_is_skipped(tmp_path, position):
    deep = '{"messages": ' + "[" * 1_000_000 + "]" * 1_000_000 + "}\n"
    text = "".join([*LINES[:position], deep, *LINES[position:]])
    runs, warning = read_with_warning(saved(tmp_path, text))
    assert len(runs) == 3
    assert f"line {position + 1}: the record is nested too deeply" in warning
