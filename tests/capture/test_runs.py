import asyncio
import contextvars
import gc
import logging
import subprocess
import sys
import threading
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import gaitwatch
from gaitwatch._capture import recorder
from gaitwatch._core.names import case_of
from tests.support.listeners import Collector
from tests.support.replies import reply


@gaitwatch.tool
def search(q):
    return q


def test_a_run_records_its_steps_and_totals(monitor, seen):
    session = uuid.UUID(int=7)
    with monitor.run(
        "researcher", "answer", request="Why?", session=session, labels={"v": 7}
    ) as run:
        run.step(reply(("search", {"q": "a"})), duration_ms=80)
        search("a")
        run.step(reply())
        run.score("reward", True)
    (record,) = seen.runs
    assert (record.id, record.agent, record.task, record.status) == (
        run.id,
        "researcher",
        "answer",
        "ok",
    )
    assert (record.case, record.session, record.depth) == (case_of("Why?"), str(session), 0)
    assert (record.labels, record.scores) == ({"v": "7"}, {"reward": 1})
    assert (record.input_tokens, record.output_tokens) == (200, 40)
    assert [(step.model, step.duration_ms) for step in record.steps] == [("m", 80), ("m", None)]


def sdk_replies():
    from anthropic.types import Message
    from google.genai import types
    from openai.types.chat import ChatCompletion

    block = {"type": "tool_use", "id": "t", "name": "search", "input": {"q": "a"}}
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20}
    part = {"function_call": {"name": "search", "args": {"q": "a"}}, "thought_signature": b"\xff"}
    counts = {"prompt_token_count": 100, "candidates_token_count": 20}
    openai = reply(("search", {"q": "a"}))
    return [
        ChatCompletion.construct(**openai),
        SimpleNamespace(**openai),
        Message(id="m", type="message", role="assistant", model="m", content=[block], usage=usage),
        types.GenerateContentResponse(
            candidates=[{"content": {"role": "model", "parts": [part]}}], usage_metadata=counts
        ),
    ]


def test_a_step_takes_any_provider_s_reply_as_object_or_dict(monitor, seen):
    replies = sdk_replies()
    for response in [*replies, *(r.model_dump() for r in replies[2:])]:
        with monitor.run("a") as run:
            assert run.step(response) is response
            search("a")
    assert len({(r.calls[0].signature, r.calls[0].outcome) for r in seen.runs}) == 1
    assert {(len(r.calls), r.input_tokens, r.output_tokens) for r in seen.runs} == {(1, 100, 20)}


def test_a_reply_need_not_name_its_role(monitor, seen):
    with monitor.run("a") as run:
        run.step({"content": [{"type": "tool_use", "name": "search", "input": {}}]})
        run.step(
            {"output": [{"type": "message", "content": [{"type": "output_text", "text": "x"}]}]}
        )
    assert [len(step.calls) for step in seen.runs[0].steps] == [1, 0]


def test_a_nested_run_is_a_delegation(monitor, seen):
    with monitor.run("lead", "plan", case=7, session="s") as lead:
        with monitor.run("writer") as writer, monitor.run("checker", "check"):
            search("inner")
        search("outer")
    assert [(r.agent, r.depth, r.parent, r.task, len(r.calls)) for r in seen.runs] == [
        ("checker", 2, writer.id, "check", 1),
        ("writer", 1, lead.id, "plan", 0),
        ("lead", 0, None, "plan", 1),
    ]
    assert {(r.case, r.session) for r in seen.runs} == {("7", "s")}


@pytest.mark.parametrize(
    ("error", "status"),
    [(KeyError("x"), "error"), (KeyboardInterrupt(), "cancelled"), (SystemExit(0), "ok")],
)
def test_an_exception_ends_the_run_and_passes_through_unchanged(monitor, seen, error, status):
    with pytest.raises(type(error)) as raised, monitor.run("a"):
        raise error
    assert (raised.value is error, seen.runs[0].status) == (True, status)


async def test_cancellation_ends_the_run(monitor, seen):
    @gaitwatch.tool
    async def wait():
        started.set()
        await asyncio.Event().wait()

    async def agent():
        async with monitor.run("a"):
            await wait()

    started = asyncio.Event()
    task = asyncio.create_task(agent())
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (seen.runs[0].status, seen.executed) == ("cancelled", [("wait", "unknown")])


async def test_concurrent_tasks_with_one_role_never_mix(monitor, seen):
    async def agent(steps):
        async with monitor.run("worker", case=steps) as run:
            for _ in range(steps):
                run.step(reply(("search", {"q": steps})))
                await asyncio.sleep(0)
                search(steps)

    await asyncio.gather(*map(agent, range(1, 20)))
    assert {(int(r.case), len(r.steps), len(r.calls), r.depth) for r in seen.runs} == {
        (n, n, n, 0) for n in range(1, 20)
    }


def test_threads_with_one_role_never_mix(monitor, seen):
    barrier = threading.Barrier(6)

    def agent(number):
        with monitor.run("worker") as run:
            for _ in range(20):
                run.step(reply(("search", {"q": number})))
                barrier.wait()
                search(number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(agent, range(6)))
    assert [(len(r.calls), len({c.signature for c in r.calls})) for r in seen.runs] == [(20, 1)] * 6


def test_bind_carries_a_run_into_a_thread_pool(monitor, seen):
    with monitor.run("a") as run, ThreadPoolExecutor(4) as pool:
        run.step(reply(*(("search", {"q": n}) for n in range(50))))
        list(pool.map(run.bind(search), range(50)))
    assert [call.outcome for call in seen.runs[0].calls] == ["ok"] * 50


def test_a_generator_closed_in_another_context_ends_its_run(monitor, seen):
    def agent():
        with monitor.run("a"):
            yield

    generator = agent()
    contextvars.copy_context().run(next, generator)
    generator.close()
    assert seen.runs[0].status == "cancelled"


def test_failed_runs_leave_nothing_behind():
    alive, monitor = [], gaitwatch.Monitor()
    for _ in range(100):
        with pytest.raises(ValueError, match="no"), monitor.run("a") as run:
            alive.append(weakref.ref(run._recording))
            raise ValueError("no")
    del run
    gc.collect()
    assert (len(monitor._recorder.open), [ref() for ref in alive]) == (0, [None] * 100)


def test_abandoned_runs_are_bounded_and_end_with_the_monitor(monitor, seen, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_OPEN_RUNS", 10)
    alive = []

    def abandon():
        for _ in range(200):
            alive.append(weakref.ref(monitor.run("a").__enter__()._recording))
        gc.collect()
        return sum(ref() is not None for ref in alive)

    assert contextvars.copy_context().run(abandon) <= 11
    monitor.close()
    assert len(monitor._recorder.open) == 0
    assert [(run.status, run.duration_ms) for run in seen.runs] == [("unknown", None)] * 200


class Broken(gaitwatch.Listener):
    def on_step(self, run, step):
        raise RuntimeError("listener")


def test_a_failing_listener_is_logged_once_and_costs_the_others_nothing(seen, caplog):
    monitor = gaitwatch.Monitor(listeners=[Broken(), seen])
    for _ in range(5):
        with monitor.run("a") as run:
            run.step(reply())
    assert [len(run.steps) for run in seen.runs] == [1] * 5
    assert ["Broken.on_step" in record.getMessage() for record in caplog.records] == [True]


@pytest.mark.parametrize("junk", [None, 7, "text", object(), {"choices": 3}, iter(())])
def test_misuse_never_raises(seen, junk):
    monitor = gaitwatch.Monitor(listeners=[seen], labels=junk, export=junk and 7)
    with monitor.run(junk, junk, case=junk, session=junk, request=junk) as run:
        run.step(junk, duration_ms=junk)
        run.guardrail(junk, passed=junk)
        run.review(junk)
        run.score(junk, junk)
        assert search(junk) is junk
    assert (seen.runs[0].status, seen.runs[0].steps[0].calls) == ("ok", None)


def test_strict_mode_raises(monkeypatch):
    monkeypatch.setenv("GAITWATCH_STRICT", "1")
    with pytest.raises(RuntimeError), gaitwatch.Monitor(listeners=[Broken()]).run("a") as run:
        run.step(reply())


def test_the_off_switch_records_nothing(seen, monkeypatch, tmp_path):
    monkeypatch.setenv("GAITWATCH_DISABLED", "1")
    with gaitwatch.Monitor(listeners=[seen], export=tmp_path / "r").run("a") as run:
        run.step(reply("search"))
        run.guardrail("pii", passed=True)
        assert search("a") == "a"
    assert (seen.runs, run.id, list(tmp_path.iterdir())) == ([], None, [])


def test_free_text_never_becomes_a_label(seen, caplog):
    question = "Could you please book me a flight to Rome?"
    with gaitwatch.Monitor(listeners=[seen]).run("a", question, case=question):
        pass
    assert (seen.runs[0].task, seen.runs[0].case) == (None, case_of(question))
    assert "free text" in caplog.text
    assert "Rome" not in caplog.text


@pytest.mark.parametrize("content", [False, True])
def test_content_is_attached_only_on_request(content):
    seen = Collector(content=content)
    with gaitwatch.Monitor(listeners=[seen]).run("a", request="secret") as run:
        run.step(reply(("search", {"q": "secret"})))
        search("secret")
        run.step(reply(text="secret"))
        run.guardrail("pii", passed=False, reason="secret")
        run.review("approved", reviewer="secret")
    found = [vars(seen.runs[0]), [vars(call) for call in seen.runs[0].calls], seen.gates]
    assert repr(found).count("secret") == (6 if content else 0)


def test_the_export_is_what_compare_reads(tmp_path, cli, seen):
    for name, tools in (("before", ["search"]), ("after", [])):
        monitor = gaitwatch.Monitor(export=tmp_path / "runs" / name, listeners=[seen])
        for _ in range(30):
            with monitor.run("a", task="answer") as run:
                run.step(reply(*tools))
        monitor.flush()
    assert list(gaitwatch.read(tmp_path / "runs" / "before")) == seen.runs[:30]
    assert (
        "search is no longer used"
        in cli("compare", *sorted((tmp_path / "runs").iterdir())[::-1]).out
    )


def test_a_torn_line_in_the_export_costs_only_itself(tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_text('{"gaitwatch": 1, "st')
    with gaitwatch.Monitor(export=path).run("a"):
        pass
    with pytest.warns(gaitwatch.InputWarning, match="line 1"):
        assert [run.agent for run in gaitwatch.read(path)] == ["a"]


def test_an_export_that_cannot_be_written_is_contained(tmp_path, caplog):
    monitor = gaitwatch.Monitor(export=tmp_path)
    for _ in range(3):
        with monitor.run("a"):
            pass
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def test_recording_loads_nothing_heavy():
    program = (
        "import sys, gaitwatch\n"
        "with gaitwatch.Monitor().run('a'): gaitwatch.tool(len)('')\n"
        "heavy = {'numpy', 'duckdb', 'scipy', 'typer', 'jinja2', 'yaml', 'prometheus_client'}\n"
        "print(heavy & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
