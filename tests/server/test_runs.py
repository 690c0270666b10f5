import json

from tests.support.server import eventually


def run(agent, number=None):
    named = {} if number is None else {"id": f"{agent}{number}"}
    steps = [{"calls": [{"tool": "search", "arguments": "zq marker"}]}, {"calls": []}]
    return {"gaitwatch": 1, "agent": agent, "steps": steps, **named}


def test_object_list_and_lines_are_stored_and_counted_once(server):
    lines = "\n".join(json.dumps(run("forms")) for _ in range(2)).encode()
    for change in ("added", "unchanged"):
        replies = [
            server.post("/v1/runs", json.dumps(run("forms", 1), indent=2).encode()),
            server.post("/v1/runs", [run("forms", 2), run("forms", 3)]),
            server.post("/v1/runs", lines, "application/x-ndjson"),
        ]
        assert [reply.json()[change] for reply in replies] == [1, 2, 2]
    assert server.post("/v1/runs", run("forms", 1) | {"status": "ok"}).json()["updated"] == 1
    assert [each.agent for each in server.runs()].count("forms") == 5
    assert server.metric("task_iterations_count", agent_role="forms") == 5
    assert b"zq marker" not in (server.store / "store.sqlite").read_bytes()


def test_bad_records_are_named_and_the_others_kept(server):
    reply = server.post("/v1/runs", [{"gaitwatch": 1}, run("mixed", 1), 7])
    first, third = reply.json()["errors"]
    assert (reply.status, reply.json()["added"], reply.json()["rejected"]) == (200, 1, 2)
    assert first.startswith("record 1, line 1") and '"steps"' in first
    assert third.startswith("record 3") and "not Run JSON" in third
    assert len(server.runs("mixed")) == 1


def test_body_without_a_usable_run_is_refused(server):
    for body, cause in ((b"", "holds none"), (b"{oops", "not valid JSON"), ({}, "not Run JSON")):
        reply = server.post("/v1/runs", body)
        assert reply.status == 400
        assert cause in reply.json()["message"]


def test_inbox_is_compacted_in_the_background(serve):
    server = serve()
    assert server.post("/v1/runs", [run("many", number) for number in range(5000)]).status == 200
    eventually(lambda: list(server.store.glob("segments/*.parquet")))
    assert len(server.runs()) == 5000
