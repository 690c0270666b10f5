import gzip
import io
import json

import pytest

from gaitwatch._readers import long_lists, records, streams
from tests.readers.test_records import LAYOUTS, PRETTY, RECORDS, read_with_warning
from tests.support.transcripts import chat, lines, openai_chat, read_cleanly, saved


@pytest.fixture(autouse=True)
def _every_list_is_long(monkeypatch):
    monkeypatch.setattr(long_lists, "LONG_BYTES", 400)
    monkeypatch.setattr(streams, "_CHUNK", 7)


@pytest.mark.parametrize("layout", ["list", "indented list", "an item a line", "a list a line"])
def test_long_list_gives_the_runs_of_json_lines(tmp_path, layout):
    expected = read_cleanly(saved(tmp_path, lines(*RECORDS)))
    assert read_cleanly(saved(tmp_path, LAYOUTS[layout])) == expected


def test_items_come_before_the_list_is_read_and_it_can_exceed_a_record(monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 5000)
    stream = io.BytesIO(json.dumps([chat()] * 30).encode())
    found = long_lists.split(stream)
    assert json.loads(next(found)[1]) == chat()
    assert stream.tell() < 5000
    assert [json.loads(text) for _, text in found] == [chat()] * 29


def test_long_conversations_on_lines_of_their_own_stay_apart(tmp_path):
    runs = read_cleanly(saved(tmp_path, lines(openai_chat(), openai_chat())))
    assert [len(run.steps) for run in runs] == [3, 3]


def test_broken_item_of_an_indented_list_costs_only_itself(tmp_path):
    runs, warning = read_with_warning(saved(tmp_path, PRETTY.replace('"r1"', "r1")))
    assert [run.id for run in runs] == ["r0", "r2"]
    assert "skipped 1 broken record" in warning


@pytest.mark.parametrize(
    ("data", "kept", "cause"),
    [
        (json.dumps(RECORDS).replace('"r1"', "r1").encode(), 1, "any items after it are lost too"),
        (PRETTY.encode()[:-20], 2, "cut off"),
        (PRETTY.encode()[:-1], 3, "the list is cut off"),
        (gzip.compress(PRETTY.encode(), mtime=0)[:-4], 3, "damaged"),
    ],
    ids=["broken", "cut in an item", "cut after one", "cut archive"],
)
def test_runs_before_a_fault_are_kept(tmp_path, data, kept, cause):
    runs, warning = read_with_warning(saved(tmp_path, data))
    assert len(runs) == kept
    assert cause in warning
