from gaitwatch._store import segments
from tests.support.transcripts import chat, lines, saved


def test_rows_that_exceed_the_usual_memory_still_become_a_segment(cli, tmp_path, monkeypatch):
    store = tmp_path / "store"
    cli("ingest", saved(tmp_path, lines(chat(id="r"))), "--store", store)
    opened = segments._open

    def cramped(threads):
        connection = opened(threads)
        return connection.execute("SET memory_limit = '4MB'") if threads == 1 else connection

    monkeypatch.setattr(segments, "_open", cramped)
    assert [run["id"] for run in cli("runs", "--store", store, "--format=json").lines()] == ["r"]
