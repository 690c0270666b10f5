import asyncio

import pytest
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    PromptedOutput,
    RunContext,
    Tool,
    ToolApproved,
    UnexpectedModelBehavior,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import gaitwatch
from gaitwatch._capture.recording import current
from gaitwatch._core.names import case_of
from tests.support.frameworks import (
    Broken,
    by_request,
    echo_script,
    outcomes,
    repairs,
    with_cached_tokens,
)
from tests.support.listeners import Collector
from tests.support.model import MODEL
from tests.support.scenario import REQUEST, SCRIPT, SESSION, assert_scenario


class Answer(BaseModel):
    value: int


@gaitwatch.tool
def search(q: str) -> str:
    return f"found {q}"


def fetch(url: str) -> str:
    raise ModelRetry("unreachable")


@pytest.fixture
def llm(model, monitor):
    monitor.instrument_pydantic_ai()
    client = AsyncOpenAI(base_url=model.url, api_key="none", max_retries=0)
    provider = OpenAIProvider(openai_client=monitor.instrument_openai(client))
    return OpenAIChatModel(MODEL, provider=provider)


@pytest.fixture
def researcher(llm):
    writer = Agent(llm, name="writer")

    async def ask_writer(input: str) -> str:
        return (await writer.run(input)).output

    return Agent(llm, name="researcher", tools=[search, fetch, ask_writer])


def test_scenario_sync(model, researcher, seen):
    model.script = list(SCRIPT)
    assert researcher.run_sync(REQUEST, conversation_id=SESSION).output == "The answer."
    assert_scenario(seen.runs)


async def test_scenario_async_leaves_requests_unstreamed(model, researcher, seen):
    model.script = list(SCRIPT)
    await researcher.run(REQUEST, conversation_id=SESSION)
    assert_scenario(seen.runs)
    assert not any(request.get("stream") for request in model.requests)


async def test_scenario_streamed(model, researcher, seen):
    model.script = list(SCRIPT)
    async with researcher.run_stream(REQUEST, conversation_id=SESSION) as result:
        assert await result.get_output() == "The answer."
    assert_scenario(seen.runs)
    assert current.get() is None


def test_scenario_streamed_sync(model, researcher, seen):
    model.script = list(SCRIPT)
    with researcher.run_stream_sync(REQUEST, conversation_id=SESSION) as result:
        assert result.get_output() == "The answer."
    assert_scenario(seen.runs)
    assert current.get() is None


async def test_scenario_as_events(model, researcher, seen):
    model.script = list(SCRIPT)
    async with researcher.run_stream_events(REQUEST, conversation_id=SESSION) as events:
        assert [event async for event in events][-1].result.output == "The answer."
    assert_scenario(seen.runs)


async def test_instrumenting_again_switches_monitor(model, researcher, seen):
    other = Collector()
    for _ in range(2):
        gaitwatch.Monitor(listeners=[other], strict=True).instrument_pydantic_ai()
    model.script = list(SCRIPT)
    await researcher.run(REQUEST, conversation_id=SESSION)
    assert_scenario(other.runs)
    assert seen.runs == []


async def test_failing_listener_leaves_the_agent_alone(model, researcher):
    gaitwatch.Monitor(listeners=[Broken()], strict=False).instrument_pydantic_ai()
    model.script = list(SCRIPT)
    assert (await researcher.run(REQUEST)).output == "The answer."


async def test_content_is_kept_on_request(model, researcher):
    seen = Collector(content=True)
    gaitwatch.Monitor(listeners=[seen], strict=True).instrument_pydantic_ai()
    model.script = [[("search", {"q": "a"})], [("final_result", {"value": 1})]]
    await researcher.run("Go.", output_type=Answer)
    [run] = seen.runs
    assert [turn[:2] for turn in run.turns] == [("human", "Go."), ("agent", '{"value": 1}')]
    assert [(c.content.arguments, c.content.result) for c in run.calls] == [({"q": "a"}, "found a")]


async def test_cached_tokens_count_once(model, researcher, seen):
    model.routes["/chat/completions"], model.script = with_cached_tokens, ["Done."]
    await researcher.run("Go.")
    assert [(run.input_tokens, run.cached_tokens) for run in seen.runs] == [(100, 60)]


async def test_unknown_tool_did_not_run_and_bad_arguments_fail(model, researcher, seen):
    model.script = [[("invented", {}), ("search", {"other": 1})], "Done."]
    await researcher.run("Go.")
    assert outcomes(seen.runs) == [[("invented", "not_run"), ("search", "error")]]
    assert seen.gates == []


async def test_call_that_a_capability_skips_did_not_run(model, researcher, seen):
    class Block(AbstractCapability):
        async def before_tool_execute(self, ctx, **_):
            raise SkipToolExecution("blocked")

    model.script = [[("search", {"q": "a"})], "Done."]
    await researcher.run("Go.", capabilities=[Block()])
    assert outcomes(seen.runs) == [[("search", "not_run")]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1], []), (["x", 1], [(1, True)]), (["x", "y", 1], [(1, False), (2, True)])],
)
@pytest.mark.parametrize("as_tool", [True, False])
async def test_corrections_are_repairs(model, llm, seen, values, expected, as_tool):
    model.script = [
        [("final_result", {"value": value})] if as_tool else f'{{"value": "{value}"}}'
        for value in values
    ]
    await Agent(llm, output_type=Answer if as_tool else PromptedOutput(Answer), retries=2).run("Go")
    assert repairs(seen) == expected
    assert [step.calls for step in seen.runs[0].steps] == [[]] * len(values)


async def test_last_correction_can_fail(model, llm, seen):
    model.script = [[("final_result", {"value": "x"})]] * 2
    with pytest.raises(UnexpectedModelBehavior):
        await Agent(llm, output_type=Answer, retries=1).run("Go.")
    assert (repairs(seen), seen.runs[0].status) == ([(1, False)], "error")


async def pause_and_resume(model, llm, approval):
    agent = Agent(
        llm,
        name="clerk",
        tools=[Tool(search, requires_approval=True)],
        output_type=[str, DeferredToolRequests],
    )
    model.script = [[("search", {"q": "a"})], "Done."]
    paused = await agent.run("Go.")
    results = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: approval})
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)


@pytest.mark.parametrize(
    ("approval", "decision", "executed"),
    [
        (True, "approved", [("search", "ok")]),
        (ToolApproved(override_args={"q": "b"}), "revised", [("search", "ok")]),
        (False, "rejected", []),
    ],
)
async def test_approval_is_a_review_and_one_request(model, llm, seen, approval, decision, executed):
    await pause_and_resume(model, llm, approval)
    paused, resumed = seen.runs
    assert outcomes(seen.runs) == [[("search", "not_run")], executed]
    assert not any(call.requested for call in resumed.calls)
    assert ([gate.decision for gate in seen.gates], seen.executed) == ([decision], executed)
    assert (resumed.session, resumed.case) == (paused.session, case_of("Go."))


async def test_pause_and_resume_inside_one_run_stay_one(model, llm, monitor, seen):
    with monitor.run("clerk"):
        await pause_and_resume(model, llm, True)
    assert outcomes(seen.runs) == [[("search", "ok")]]


@pytest.mark.parametrize(
    ("approval", "decision", "outcome"),
    [
        (True, "approved", "ok"),
        (ToolApproved(override_args={"amount": 1}), "revised", "ok"),
        (False, "rejected", "not_run"),
    ],
)
async def test_approval_within_the_run(model, llm, seen, approval, decision, outcome):
    def refund(ctx: RunContext, amount: int) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return "refunded"

    def decide(ctx, requests):
        return DeferredToolResults(approvals={requests.approvals[0].tool_call_id: approval})

    model.script = [[("refund", {"amount": 5})], "Done."]
    await Agent(llm, tools=[refund], capabilities=[HandleDeferredToolCalls(decide)]).run("Go.")
    assert outcomes(seen.runs) == [[("refund", outcome)]]
    assert [gate.decision for gate in seen.gates] == [decision]


async def test_exception_passes_through_and_fails_the_run(model, llm, seen):
    def crash() -> str:
        raise KeyError("x")

    model.script = [[("crash", {})]]
    with pytest.raises(KeyError):
        await Agent(llm, tools=[crash]).run("Go.")
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("crash", "error")]], "error")


async def test_cancellation_ends_the_run(model, llm, seen):
    started = asyncio.Event()

    async def wait() -> str:
        started.set()
        return await asyncio.Future()

    model.script = [[("wait", {})]]
    task = asyncio.create_task(Agent(llm, tools=[wait]).run("Go."))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("wait", "unknown")]], "cancelled")


async def test_concurrent_runs_do_not_mix(model, researcher, seen):
    model.script = echo_script
    await asyncio.gather(*(researcher.run(text) for text in "abcd"))
    assert by_request(seen.runs, "abcd") == ["a", "b", "c", "d"]


async def test_run_inside_an_open_stream_is_no_delegation(model, researcher, seen):
    model.script = ["One.", "Two."]
    async with researcher.run_stream("Go.") as result:
        await researcher.run("Meanwhile.")
        await result.get_output()
    assert [run.depth for run in seen.runs] == [0, 0]


async def test_agent_in_an_output_function_is_a_delegation(model, llm, researcher, seen):
    async def hand_off(text: str) -> str:
        return (await researcher.run(text)).output

    model.script = [[("final_result", {"text": "Go on."})], "Done."]
    await Agent(llm, name="triage", output_type=hand_off).run("Go.")
    assert [(run.agent, run.depth) for run in seen.runs] == [("researcher", 1), ("triage", 0)]


async def test_enclosing_run_is_adopted_once(model, researcher, monitor, seen):
    model.script = ["One.", "Two."]
    with monitor.run("researcher", task="answer") as run:
        await researcher.run("Go.", conversation_id=SESSION)
        assert seen.runs == []
        await researcher.run("Again.")
        run.guardrail("mine", passed=True)
    assert [(r.depth, r.task, r.session, len(r.steps), len(r.gates)) for r in seen.runs] == [
        (1, "answer", SESSION, 1, 0),
        (0, "answer", SESSION, 1, 1),
    ]


async def test_agent_named_after_its_variable_counts_as_unnamed(model, llm, monitor, seen):
    model.script = ["Done."]
    helper = Agent(llm)
    with monitor.run("support"):
        async with helper.iter("Go.") as nodes:
            assert [node async for node in nodes]
    assert (helper.name, [run.agent for run in seen.runs]) == ("helper", ["support"])


async def test_runs_around_the_agent_and_in_its_tool_are_delegations(model, llm, monitor, seen):
    def consult() -> str:
        with monitor.run("expert"):
            return search("a")

    model.script = [[("consult", {})], "Done."]
    with monitor.run("router"):
        await Agent(llm, name="clerk", tools=[consult]).run("Go.")
    assert [(run.agent, run.depth, len(run.calls)) for run in seen.runs] == [
        ("expert", 2, 1),
        ("clerk", 1, 1),
        ("router", 0, 0),
    ]
