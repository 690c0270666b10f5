import asyncio

import agents
import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelSettings,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    function_tool,
)
from openai import AsyncOpenAI, InternalServerError
from pydantic import BaseModel

import gaitwatch
from gaitwatch._core.names import case_of
from tests.support import model_routes
from tests.support.frameworks import (
    Broken,
    by_request,
    echo_script,
    outcomes,
    verdicts,
    with_cached_tokens,
)
from tests.support.listeners import Collector
from tests.support.model import MODEL
from tests.support.scenario import REQUEST, SCRIPT, SESSION, assert_scenario

agents.set_trace_processors([])
IN_SESSION = RunConfig(group_id=SESSION, tracing_disabled=True)


@gaitwatch.tool
def search(q: str) -> str:
    return f"found {q}"


def fetch(url: str) -> str:
    raise ConnectionError("unreachable")


@pytest.fixture
def client(model, monitor):
    monitor.instrument_openai_agents()
    return monitor.instrument_openai(AsyncOpenAI(base_url=model.url, api_key="none", max_retries=0))


@pytest.fixture
def make(client):
    llm = agents.OpenAIChatCompletionsModel(MODEL, client)
    settings = ModelSettings(include_usage=True)
    return lambda name="clerk", **rest: Agent(name, model=llm, model_settings=settings, **rest)


@pytest.fixture
def researcher(make):
    writer = make("writer").as_tool("ask_writer", "Writes.")
    return make("researcher", tools=[function_tool(search), function_tool(fetch), writer])


async def streamed(*args, **kwargs):
    result = Runner.run_streamed(*args, **kwargs)
    async for _ in result.stream_events():
        pass
    return result


@pytest.fixture(params=["plain", "streamed"])
def run(request):
    return streamed if request.param == "streamed" else Runner.run


def test_scenario_sync(model, researcher, seen):
    model.script = list(SCRIPT)
    assert Runner.run_sync(researcher, REQUEST, run_config=IN_SESSION).final_output == "The answer."
    assert_scenario(seen.runs)


async def test_scenario(model, researcher, seen, run):
    model.script = list(SCRIPT)
    assert (await run(researcher, REQUEST, run_config=IN_SESSION)).final_output == "The answer."
    assert_scenario(seen.runs)


async def test_scenario_on_the_responses_api_in_a_trace(model, client, researcher, seen, run):
    model.routes["/responses"], model.script = model_routes.response, list(SCRIPT)
    config = RunConfig(model=agents.OpenAIResponsesModel(MODEL, client))
    with agents.trace("research", group_id=SESSION):
        await run(researcher, [{"role": "user", "content": REQUEST}], run_config=config)
    assert_scenario(seen.runs)


async def test_instrumenting_again_switches_monitor(model, researcher, seen):
    other = Collector()
    for _ in range(2):
        gaitwatch.Monitor(listeners=[other], strict=True).instrument_openai_agents()
    model.script = list(SCRIPT)
    await Runner.run(researcher, REQUEST, run_config=IN_SESSION)
    assert_scenario(other.runs)
    assert seen.runs == []


async def test_failing_listener_leaves_the_agent_alone(model, researcher):
    gaitwatch.Monitor(listeners=[Broken()], strict=False).instrument_openai_agents()
    model.script = list(SCRIPT)
    assert (await Runner.run(researcher, REQUEST)).final_output == "The answer."


async def test_hooks_of_the_host_are_still_called(model, researcher, run):
    results = []

    class Mine(RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            results.append(result)

    model.script = [[("search", {"q": "a"})], "Done."]
    await run(researcher, "Go.", hooks=Mine())
    assert results == ["found a"]


async def test_content_is_kept_on_request(model, researcher):
    seen = Collector(content=True)
    gaitwatch.Monitor(listeners=[seen], strict=True).instrument_openai_agents()
    model.script = [[("search", {"q": "a"})], "Done."]
    await Runner.run(researcher, "Go.")
    [run] = seen.runs
    assert [turn[:2] for turn in run.turns] == [("human", "Go."), ("agent", "Done.")]
    assert [(c.content.arguments, c.content.result) for c in run.calls] == [({"q": "a"}, "found a")]


async def test_cached_tokens_count_once(model, researcher, seen):
    model.routes["/chat/completions"], model.script = with_cached_tokens, ["Done."]
    await Runner.run(researcher, "Go.")
    assert [(run.input_tokens, run.cached_tokens) for run in seen.runs] == [(100, 60)]


async def test_stream_without_usage_has_unknown_tokens(model, researcher, seen):
    model.script = ["Done."]
    await streamed(researcher.clone(model_settings=ModelSettings()), "Go.")
    assert [(run.input_tokens, run.output_tokens) for run in seen.runs] == [(None, None)]


async def test_handoff_is_a_delegation_that_can_delegate(model, make, seen, run):
    expert = make("expert", tools=[make("writer").as_tool("ask_writer", "Writes.")])
    model.script = [[("transfer_to_expert", {})], [("ask_writer", {"input": "x"})], "Text", "Done"]
    await run(make("triage", handoffs=[expert]), "Go.")
    assert [(r.agent, r.depth, r.status) for r in seen.runs] == [
        ("writer", 2, "ok"),
        ("expert", 1, "ok"),
        ("triage", 0, "ok"),
    ]
    assert outcomes(seen.runs) == [[], [("ask_writer", "ok")], [("transfer_to_expert", "ok")]]


async def test_handing_back_ends_the_delegation(model, make, seen):
    triage = make("triage")
    triage.handoffs = [make("expert", handoffs=[agents.handoff(triage, tool_name_override="back")])]
    model.script = [[("transfer_to_expert", {})], [("back", {})], "Done."]
    await Runner.run(triage, "Go.")
    assert [(run.agent, len(run.steps)) for run in seen.runs] == [("expert", 1), ("triage", 2)]
    assert outcomes(seen.runs)[0] == [("back", "ok")]


async def test_unknown_tool_did_not_run(model, researcher, seen, run):
    model.script = [[("invented", {})]]
    with pytest.raises(agents.ModelBehaviorError):
        await run(researcher, "Go.")
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("invented", "not_run")]], "error")


async def test_failures_that_become_text_are_failures(model, make, seen):
    async def slow() -> str:
        return await asyncio.Future()

    tools = [
        function_tool(fetch, failure_error_function=lambda context, error: "Try later."),
        function_tool(slow, timeout=0.01),
    ]
    model.script = [[("fetch", {"url": "x"}), ("slow", {})], "Done."]
    await Runner.run(make(tools=tools), "Go.")
    assert outcomes(seen.runs) == [[("fetch", "error"), ("slow", "error")]]


async def test_uncaught_failure_fails_call_and_run(model, make, seen, run):
    model.script = [[("fetch", {"url": "x"})]]
    with pytest.raises(agents.UserError):
        await run(make(tools=[function_tool(fetch, failure_error_function=None)]), "Go.")
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("fetch", "error")]], "error")


async def test_model_error_and_too_many_turns_fail_the_run(model, researcher, seen, run):
    model.script = [500, [("search", {"q": "a"})]]
    for error in (InternalServerError, agents.MaxTurnsExceeded):
        with pytest.raises(error):
            await run(researcher, "Go.", max_turns=1)
    assert [each.status for each in seen.runs] == ["error", "error"]


async def test_invalid_output_fails_the_run_without_a_repair(model, make, seen):
    class Answer(BaseModel):
        value: int

    model.script = ['{"value": "x"}']
    with pytest.raises(agents.ModelBehaviorError):
        await Runner.run(make(output_type=Answer), "Go.")
    assert [(run.status, run.calls, run.gates) for run in seen.runs] == [("error", [], [])]


def check(trips):
    return lambda context, agent, value: GuardrailFunctionOutput(None, tripwire_triggered=trips)


async def test_guardrails_pass_and_fail(model, make, seen, run):
    agent = make(
        input_guardrails=[agents.InputGuardrail(check(False), "topic")],
        output_guardrails=[agents.OutputGuardrail(check(True), "pii")],
    )
    model.script = ["Done."]
    with pytest.raises(agents.OutputGuardrailTripwireTriggered):
        await run(agent, "Go.")
    assert verdicts(seen) == [("topic", "input", True), ("pii", "output", False)]
    assert seen.runs[0].status == "error"


async def test_tripped_input_guardrail_fails_the_run(model, make, seen, run):
    guardrail = agents.InputGuardrail(check(True), "topic", run_in_parallel=False)
    with pytest.raises(agents.InputGuardrailTripwireTriggered):
        await run(make(input_guardrails=[guardrail]), "Go.")
    assert (verdicts(seen), seen.runs[0].status) == ([("topic", "input", False)], "error")


async def test_call_that_a_guardrail_rejects_did_not_run(model, make, seen):
    @agents.tool_input_guardrail
    def secrets(data):
        return ToolGuardrailFunctionOutput.reject_content("No.")

    model.script = [[("search", {"q": "a"})], "Done."]
    await Runner.run(make(tools=[function_tool(search, tool_input_guardrails=[secrets])]), "Go.")
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("search", "not_run")]], "ok")
    assert verdicts(seen) == [("secrets", "input", False)]


@pytest.mark.parametrize(
    ("method", "decision", "executed"),
    [("approve", "approved", [("search", "ok")]), ("reject", "rejected", [])],
)
async def test_approval_is_a_review_and_one_request(
    model, make, seen, run, method, decision, executed
):
    agent = make(tools=[function_tool(search, needs_approval=True)])
    model.script = [[("search", {"q": "a"})], "Done."]
    paused = await run(agent, "Go.", run_config=RunConfig(group_id=SESSION))
    state = await RunState.from_string(agent, paused.to_state().to_string())
    getattr(state, method)(state.get_interruptions()[0])
    await run(agent, state)
    assert outcomes(seen.runs) == [[("search", "not_run")], executed]
    assert not any(call.requested for call in seen.runs[1].calls)
    assert ([gate.decision for gate in seen.gates], seen.executed) == ([decision], executed)
    assert {(r.session, r.case, r.status) for r in seen.runs} == {(SESSION, case_of("Go."), "ok")}


async def test_approval_in_a_sub_agent_is_reviewed_once(model, make, monitor, seen):
    writer = make("writer", tools=[function_tool(search, needs_approval=True)])
    agent = make(tools=[writer.as_tool("ask_writer", "Writes.")])
    model.script = [[("ask_writer", {"input": "x"})], [("search", {"q": "a"})], "Text", "Done"]
    with monitor.run("clerk"):
        state = (await Runner.run(agent, "Go.")).to_state()
        assert seen.executed == []
        state.approve(state.get_interruptions()[0])
        await Runner.run(agent, state)
    assert outcomes(seen.runs) == [
        [("search", "not_run")],
        [("search", "ok")],
        [("ask_writer", "ok")],
    ]
    assert [(gate.agent, gate.decision) for gate in seen.gates] == [("writer", "approved")]


async def test_cancellation_ends_the_run(model, make, seen, run):
    started = asyncio.Event()

    async def wait() -> str:
        started.set()
        return await asyncio.Future()

    model.script = [[("wait", {})]]
    before = asyncio.all_tasks()
    task = asyncio.create_task(run(make(tools=[function_tool(wait)]), "Go."))
    await started.wait()
    task.cancel()
    await asyncio.wait(asyncio.all_tasks() - before)
    assert task.cancelled()
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("wait", "unknown")]], "cancelled")


async def test_stream_stopped_after_a_turn_is_cancelled(model, make, seen):
    def stop() -> str:
        result.cancel("after_turn")
        return "stopping"

    model.script = [[("stop", {})]]
    result = Runner.run_streamed(make(tools=[function_tool(stop)]), "Go.")
    assert [event async for event in result.stream_events()]
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("stop", "ok")]], "cancelled")


async def test_concurrent_runs_do_not_mix(model, researcher, seen, run):
    model.script = echo_script
    await asyncio.gather(*(run(researcher, text) for text in "abcd"))
    assert by_request(seen.runs, "abcd") == ["a", "b", "c", "d"]


async def test_enclosing_run_is_adopted_once(model, researcher, monitor, seen, run):
    model.script = ["One.", "Two."]
    with monitor.run("researcher", task="answer"):
        await run(researcher, "Go.", run_config=IN_SESSION)
        assert seen.runs == []
        await run(researcher, "Again.")
    assert [(r.depth, r.task, r.session, len(r.steps)) for r in seen.runs] == [
        (1, "answer", SESSION, 1),
        (0, "answer", SESSION, 1),
    ]


async def test_runs_around_the_agent_and_in_its_tool_are_delegations(model, make, monitor, seen):
    def consult() -> str:
        with monitor.run("expert"):
            return search("a")

    model.script = [[("consult", {})], "Done."]
    with monitor.run("router"):
        await Runner.run(make(tools=[function_tool(consult)]), "Go.")
    assert [(run.agent, run.depth, len(run.calls)) for run in seen.runs] == [
        ("expert", 2, 1),
        ("clerk", 1, 1),
        ("router", 0, 0),
    ]
