import json

import duckdb
import pytest

import gaitwatch
from gaitwatch._store import upkeep
from tests.support import agent_logs, spans, transcripts
from tests.support.replies import reply
from tests.support.stores import contents, segment_files, stored

MARK = agent_logs.SECRET
# The prompt, an argument's value, a result and the answer of the shared conversation.
SPOKEN = ("table in", "rich", "lake", "no zone", "Booked")
PROVIDERS = ("openai_chat", "openai_responses", "anthropic", "gemini", "bedrock", "langchain")


def sources():
    records = agent_logs.samples()
    records |= {name: [{"messages": getattr(transcripts, name)()}] for name in PROVIDERS}
    records |= {n: [getattr(transcripts, n)()] for n in ("tau_bench", "tau2", "trajectory")}
    records["OTLP JSON"] = [spans.request(spans.research())]
    texts = {name: "".join(f"{json.dumps(r)}\n" for r in own) for name, own in records.items()}
    for word in SPOKEN:
        texts = {name: text.replace(word, MARK) for name, text in texts.items()}
    found = {name: text.encode() for name, text in texts.items()}
    return found | {"OTLP protobuf": spans.protobuf(spans.request(spans.research()))}


def assert_content_free(folder):
    assert any(run.calls for run in stored(folder))
    held = list(contents(folder).values())
    upkeep.tidy(folder, least=1)
    held += contents(folder).values()
    (segment,) = segment_files(folder)
    with duckdb.connect() as connection:
        held.append(repr(connection.read_parquet(str(segment)).fetchall()).encode())
    for marker in (MARK, spans.SECRET):
        assert not any(marker.encode() in data for data in held)


@pytest.mark.parametrize("name", sources())
def test_no_format_leaves_content_in_the_store(cli, tmp_path, name):
    data = sources()[name]
    assert MARK.encode() in data or spans.SECRET.encode() in data
    (tmp_path / "source").write_bytes(data)
    assert cli("ingest", tmp_path / "source", "--store", tmp_path / "store").status == 0
    assert_content_free(tmp_path / "store")


def test_live_capture_leaves_no_content_although_a_listener_wants_it(tmp_path, seen):
    @gaitwatch.tool
    def search(q):
        return q

    seen.wants_content = True
    with (
        gaitwatch.Monitor(store=tmp_path, listeners=[seen], strict=True) as monitor,
        monitor.run("a", request=MARK) as run,
    ):
        run.step(reply(("search", {"q": MARK}), ("mail", {f"{MARK}@example.com": {MARK: 1}})))
        search(MARK)
        with pytest.raises(ValueError, match=MARK), run.call("fetch", {"url": MARK}):
            raise ValueError(MARK)
        run.review("approve", reviewer=MARK)
        run.step(reply(text=MARK))
    assert seen.runs[0].calls[0].content.arguments == {"q": MARK}
    assert_content_free(tmp_path)
