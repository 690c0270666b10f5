import bz2
import gzip
import io
import json
import lzma
import shutil
import sys

import pytest

import gaitwatch
from tests.support.transcripts import chat, lines, read_cleanly, saved

RECORDS = [chat(id=f"r{number}") for number in range(3)]
TEXT = lines(*RECORDS)
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", [TEXT, json.dumps(RECORDS, indent=2, ensure_ascii=False)], ids=len)
def test_encoding_compression_line_ends_and_name_make_no_difference(tmp_path, text, encoding, pack):
    path = saved(tmp_path, pack(text.replace("\n", "\r\n").encode(encoding)), "export.txt")
    assert read_cleanly(path) == read_cleanly(saved(tmp_path, TEXT))


def test_standard_input_may_be_compressed(cli):
    result = cli("runs", "-", "--format", "json", stdin=gzip.compress(TEXT.encode("utf-16")))
    assert [run["id"] for run in result.lines()] == ["r0", "r1", "r2"]


@pytest.mark.parametrize("write", [lambda runs: lines(*runs), lambda r: json.dumps(r, indent=1)])
def test_cut_off_archive_gives_the_runs_before_the_cut(tmp_path, write):
    packed = gzip.compress(write([chat(id=f"r{n}") for n in range(100)]).encode(), compresslevel=0)
    with pytest.warns(gaitwatch.InputWarning, match="(?s)skipped 1 broken record.*damaged"):
        ids = [run.id for run in gaitwatch.read(saved(tmp_path, packed[: len(packed) // 2]))]
    assert ids == [f"r{number}" for number in range(len(ids))]
    assert 45 < len(ids) <= 50


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_damaged_archive_is_named(tmp_path, pack):
    path = saved(tmp_path, pack(TEXT.encode())[:20] + bytes(40))
    with pytest.raises(gaitwatch.InputError, match=r"runs\.jsonl.*cannot be read"):
        read_cleanly(path)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_archive_in_a_folder_is_not_left_out_in_silence(tmp_path, kind):
    saved(tmp_path / "old", TEXT)
    saved(tmp_path / "logs", TEXT)
    shutil.make_archive(str(tmp_path / "logs" / "old"), kind, tmp_path / "old")
    with pytest.warns(gaitwatch.InputWarning, match="archive; unpack it first"):
        assert len(list(gaitwatch.read(tmp_path / "logs"))) == 3


class Pipe(io.RawIOBase):
    def __init__(self, pieces):
        self.pieces = list(pieces)

    def read1(self, _):
        return self.pieces.pop(0) if self.pieces else b""


@pytest.fixture
def pipe(monkeypatch):
    def connect(pieces):
        monkeypatch.setattr(sys, "stdin", type("Stdin", (), {"buffer": Pipe(pieces)}))
        return sys.stdin.buffer

    return connect


def test_each_run_is_handed_over_before_the_next_line_is_read(pipe):
    source = pipe(TEXT.encode().splitlines(keepends=True))
    assert [len(source.pieces) for _ in gaitwatch.read("-")] == [2, 1, 0]


def test_how_a_pipe_delivers_its_bytes_changes_no_id(pipe):
    data = lines(chat(), chat()).encode()
    pipe([data])
    whole = read_cleanly("-")
    pipe(data[start : start + 1] for start in range(len(data)))
    assert read_cleanly("-") == whole
