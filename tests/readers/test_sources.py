import pytest

import gaitwatch
from tests.support.transcripts import chat, lines, read_cleanly, saved


@pytest.fixture
def folder(tmp_path):
    for name in ("a/run10.txt", "a/run2.txt", "b/run1.jsonl", ".cache/run3.jsonl"):
        saved(tmp_path, lines(chat(id=name)), name)
    saved(tmp_path, "# Notes\n", "README.md")
    saved(tmp_path, b"\x89PNG\r\n\x1a\n\0\0\0", "plot.png")
    saved(tmp_path, "", "empty.log")
    return tmp_path


def test_folder_is_read_in_natural_order_without_hidden_or_other_files(folder):
    runs = read_cleanly(folder)
    assert [run.id for run in runs] == ["a/run2.txt", "a/run10.txt", "b/run1.jsonl"]
    assert (runs[0].origin.folder, runs[0].origin.file) == ("a", "a/run2.txt")


@pytest.mark.parametrize(("pattern", "count"), [("*/*.txt", 2), ("**/run1*", 2), ("[ab]", 3)])
def test_glob_finds_files_and_folders(folder, pattern, count):
    assert len(read_cleanly(folder / pattern)) == count


def test_file_named_twice_is_read_once(folder):
    assert len(read_cleanly([folder / "b" / "run1.jsonl", folder])) == 3


def test_existing_file_wins_over_a_pattern(tmp_path):
    assert len(read_cleanly(saved(tmp_path, lines(chat()), "runs[1].json"))) == 1


def test_json_of_another_kind_in_a_folder_is_named(folder):
    saved(folder, '[{"name": "Ann", "role": "admin"}]', "staff.json")
    with pytest.warns(gaitwatch.InputWarning, match='staff.json: .* the keys "name", "role"'):
        assert len(list(gaitwatch.read(folder))) == 3


@pytest.mark.parametrize(
    ("name", "cause"), [("gone.json", "no such file"), ("*.gone", "no file matches")]
)
def test_missing_source_fails_before_any_run_is_asked_for(tmp_path, name, cause):
    with pytest.raises(gaitwatch.InputError, match=cause):
        gaitwatch.read(tmp_path / name)
