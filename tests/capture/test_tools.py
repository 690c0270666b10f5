import functools
import inspect

import pytest

import gaitwatch
from gaitwatch._core.signature import make_call
from tests.support.replies import reply


@gaitwatch.tool
def search(q: str, limit: int = 10) -> str:
    """Search."""
    if q == "bad":
        raise LookupError(q)
    return q.upper()


def outcomes(run):
    return [[(c.tool, c.outcome, c.requested) for c in step.calls] for step in run.steps]


def test_outside_a_run_a_tool_is_a_plain_function():
    assert (search("a"), search.__name__, search.__doc__) == ("A", "search", "Search.")
    assert list(inspect.signature(search).parameters) == ["q", "limit"]


def test_parallel_requests_are_matched_by_their_arguments(monitor, seen):
    with monitor.run("a") as run:
        run.step(reply(*(("search", {"q": q}) for q in ("a", "bad", "never"))))
        with pytest.raises(LookupError):
            search(q="bad")
        search("a")
    assert [call.outcome for call in seen.runs[0].calls] == ["ok", "error", "not_run"]
    assert [call.duration_ms is None for call in seen.runs[0].calls] == [False, False, True]


def test_a_host_may_add_to_the_model_s_arguments(monitor, seen):
    with monitor.run("a") as run:
        run.step(reply(("search", {"q": "a"})))
        search("a", limit=3)
    (call,) = seen.runs[0].calls
    assert (call.signature, call.outcome) == (make_call("search", {"q": "a"}).signature, "ok")


def test_only_the_same_call_claims_a_request_from_an_earlier_step(monitor, seen):
    with monitor.run("a") as run:
        run.step(reply(("search", {"q": "blocked"}), ("search", {"q": "late"})))
        run.step(reply())
        search("other")
        search("late")
    assert outcomes(seen.runs[0]) == [
        [("search", "not_run", True), ("search", "ok", True)],
        [("search", "ok", False)],
    ]


def test_tools_without_any_model_call_are_kept_in_order(monitor, seen):
    with monitor.run("a"):
        search("b")
        search(q="a")
    expected = [make_call("search", {"q": q}).signature for q in "ba"]
    assert [call.signature for call in seen.runs[0].calls] == expected
    assert [step.inferred for step in seen.runs[0].steps] == [True]


def test_arguments_are_hashed_before_the_tool_can_change_them(monitor, seen):
    class Shop:
        @gaitwatch.tool(name="empty-cart")
        def empty(self, items, *rest):
            items.clear()

    with monitor.run("a"):
        Shop().empty([1, 2], 3)
    expected = make_call("empty-cart", {"items": [1, 2], "args": [3]})
    assert seen.runs[0].calls[0].signature == expected.signature


async def test_every_kind_of_callable_keeps_its_kind(monitor, seen):
    @gaitwatch.tool
    def lines():
        yield from "ab"

    @gaitwatch.tool
    async def stream():
        yield 1
        raise OSError

    class Fetch:
        async def __call__(self):
            return 2

    with monitor.run("a"):
        assert next(lines()) == "a"
        with pytest.raises(OSError):
            [item async for item in stream()]
        assert await gaitwatch.tool(Fetch())() == 2
        assert gaitwatch.tool(functools.partial(max, 3))(1) == 3
    assert inspect.isgeneratorfunction(lines) and inspect.isasyncgenfunction(stream)
    assert seen.executed == [("lines", "ok"), ("stream", "error"), ("Fetch", "ok"), ("max", "ok")]


def test_a_dispatcher_can_record_calls_by_id(monitor, seen):
    with monitor.run("a") as run:
        run.step(reply("mcp.ping", "mcp.ping"))
        with run.call("mcp.ping", id="c1"):
            pass
    assert [call.outcome for call in seen.runs[0].calls] == ["not_run", "ok"]


def test_a_tool_that_outlives_its_run_leaves_the_record_alone(monitor, seen):
    with monitor.run("a") as run:
        late = run.bind(search)
    assert (late("a"), seen.runs[0].calls) == ("A", [])
