import asyncio
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    ToolRetryMiddleware,
    before_agent,
)
from langchain.agents.structured_output import StructuredOutputValidationError, ToolStrategy
from langchain_core.callbacks import CallbackManager
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import gaitwatch
from gaitwatch._capture import recorder
from gaitwatch._capture.integrations import langchain as integration
from gaitwatch._capture.recording import current
from gaitwatch._core.names import case_of
from tests.support.frameworks import (
    Broken,
    by_request,
    echo_script,
    outcomes,
    repairs,
    verdicts,
    with_cached_tokens,
)
from tests.support.listeners import Collector
from tests.support.model import MODEL
from tests.support.scenario import REQUEST, SCRIPT, SESSION, assert_scenario

IN_SESSION = {"configurable": {"thread_id": SESSION}}


class Answer(BaseModel):
    value: int


@tool(description="Searches.")
@gaitwatch.tool
def search(q: str) -> str:
    return f"found {q}"


@tool(description="Fetches.")
def fetch(url: str) -> str:
    raise ConnectionError("unreachable")


def ask(text="Go."):
    return {"messages": [("user", text)]}


def graph_of(node, name=None):
    graph = StateGraph(MessagesState).add_node("work", node).add_edge(START, "work")
    return graph.compile(name=name)


@pytest.fixture
def llm(model, monitor):
    monitor.instrument_langchain()
    yield ChatOpenAI(
        model=MODEL, base_url=model.url, api_key="none", max_retries=0, stream_usage=True
    )
    assert integration._scopes == {}
    assert current.get() is None


@pytest.fixture
def tools(llm, monitor):
    monitor.instrument_openai(llm.root_client)
    monitor.instrument_openai(llm.root_async_client)
    writer = create_agent(llm, name="writer")

    @tool(description="Writes.")
    def ask_writer(input: str) -> str:
        return writer.invoke(ask(input))["messages"][-1].text

    return [search, fetch, ask_writer]


@pytest.fixture
def researcher(llm, tools):
    middleware = [ToolRetryMiddleware(max_retries=0)]
    return create_agent(llm, tools, name="researcher", middleware=middleware)


def test_scenario_sync(model, researcher, seen):
    model.script = list(SCRIPT)
    assert researcher.invoke(ask(REQUEST), IN_SESSION)["messages"][-1].text == "The answer."
    assert_scenario(seen.runs)


async def test_scenario_async(model, researcher, seen):
    model.script = list(SCRIPT)
    await researcher.ainvoke({"messages": [{"role": "user", "content": REQUEST}]}, IN_SESSION)
    assert_scenario(seen.runs)
    assert current.get() is None


def test_scenario_streamed(model, researcher, seen):
    model.script = list(SCRIPT)
    for _ in researcher.stream(ask(REQUEST), IN_SESSION, stream_mode="messages"):
        assert current.get() is None
    assert_scenario(seen.runs)


async def test_scenario_streamed_async(model, researcher, seen):
    model.script = list(SCRIPT)
    async for _ in researcher.astream_events(ask(REQUEST), IN_SESSION):
        assert current.get() is None
    assert_scenario(seen.runs)


def test_scenario_as_a_plain_graph(model, llm, tools, seen):
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda s: {"messages": llm.bind_tools(tools).invoke(s["messages"])})
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    model.script = list(SCRIPT)
    graph.compile(name="researcher").invoke(ask(REQUEST), IN_SESSION)
    assert_scenario(seen.runs)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("writer", [("writer", 1, 1), ("team", 0, 0)]), (None, [("team", 0, 1)])],
)
def test_subgraph_is_a_delegation_only_with_a_name(model, llm, seen, name, expected):
    model.script = ["Done."]
    graph_of(create_agent(llm, name=name), "team").invoke(ask())
    assert [(run.agent, run.depth, len(run.steps)) for run in seen.runs] == expected


def test_chains_outside_a_graph_are_no_runs(model, llm, seen):
    model.script = ["Done."]
    assert (llm | (lambda reply: reply.text)).invoke("Go.") == "Done."
    assert seen.runs == []


def test_model_call_under_a_foreign_span_is_a_step(model, llm, seen):
    def work(state):
        llm.invoke("Go.", {"callbacks": CallbackManager([], parent_run_id=uuid4())})

    model.script = ["Done."]
    graph_of(work).invoke(ask())
    assert [len(run.steps) for run in seen.runs] == [1]


def test_model_and_tool_inside_a_tool_are_part_of_that_call(model, llm, seen):
    @tool(description="Sums up.")
    def sum_up() -> str:
        return llm.invoke(search.invoke({"q": "a"})).text

    model.script = [[("sum_up", {})], "In short.", "Done."]
    create_agent(llm, [sum_up]).invoke(ask())
    assert (outcomes(seen.runs), len(seen.runs[0].steps)) == ([[("sum_up", "ok")]], 2)


def test_instrumenting_again_switches_monitor(model, researcher, seen):
    other = Collector()
    for _ in range(2):
        gaitwatch.Monitor(listeners=[other], strict=True).instrument_langchain()
    model.script = list(SCRIPT)
    researcher.invoke(ask(REQUEST), IN_SESSION)
    assert_scenario(other.runs)
    assert seen.runs == []


def test_failing_listener_leaves_the_agent_alone(model, researcher):
    gaitwatch.Monitor(listeners=[Broken()], strict=False).instrument_langchain()
    model.script = list(SCRIPT)
    assert researcher.invoke(ask(REQUEST))["messages"][-1].text == "The answer."


def test_content_is_kept_on_request(model, researcher):
    seen = Collector(content=True)
    gaitwatch.Monitor(listeners=[seen], strict=True).instrument_langchain()
    model.script = [[("search", {"q": "a"})], "Done."]
    researcher.invoke(ask())
    [run] = seen.runs
    assert [turn[:2] for turn in run.turns] == [("human", "Go."), ("agent", "Done.")]
    assert [(c.content.arguments, c.content.result) for c in run.calls] == [({"q": "a"}, "found a")]


def test_cached_tokens_count_once(model, researcher, seen):
    model.routes["/chat/completions"], model.script = with_cached_tokens, ["Done."]
    researcher.invoke(ask())
    assert [(run.input_tokens, run.cached_tokens) for run in seen.runs] == [(100, 60)]


def test_unknown_tool_did_not_run_and_bad_arguments_fail(model, researcher, seen):
    model.script = [[("invented", {}), ("search", {"other": 1})], "Done."]
    researcher.invoke(ask())
    assert outcomes(seen.runs) == [[("invented", "not_run"), ("search", "error")]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1], []), (["x", 1], [(1, True)]), (["x", "y", 1], [(1, False), (2, True)])],
)
def test_corrections_are_repairs(model, llm, seen, values, expected):
    model.script = [[("Answer", {"value": value})] for value in values]
    create_agent(llm, response_format=ToolStrategy(Answer)).invoke(ask())
    assert repairs(seen) == expected
    assert [step.calls for step in seen.runs[0].steps] == [[]] * len(values)


def test_output_that_is_not_corrected_is_no_call_and_no_repair(model, llm, seen):
    model.script = [[("Answer", {"value": "x"})]]
    with pytest.raises(StructuredOutputValidationError):
        create_agent(llm, response_format=ToolStrategy(Answer, handle_errors=False)).invoke(ask())
    assert [(len(run.steps), run.calls, run.gates) for run in seen.runs] == [(1, [], [])]


def test_structured_output_in_a_node_is_no_call(model, llm, seen):
    def work(state):
        assert llm.with_structured_output(Answer, method="function_calling").invoke("Go.").value

    model.script = [[("Answer", {"value": 1})]]
    graph_of(work).invoke(ask())
    assert [step.calls for step in seen.runs[0].steps] == [[]]


@pytest.mark.parametrize(("text", "passed"), [("Hello.", True), ("I am a@example.com", False)])
def test_pii_middleware_is_a_guardrail(model, llm, seen, text, passed):
    model.script = ["Done."]
    create_agent(llm, middleware=[PIIMiddleware("email")]).invoke(ask(text))
    assert verdicts(seen)[0] == ("PIIMiddleware[email]", "input", passed)


def test_blocking_is_a_failed_guardrail(llm, seen):
    @before_agent(can_jump_to=["end"])
    def topic(state, runtime):
        return {"jump_to": "end"}

    create_agent(llm, middleware=[topic]).invoke(ask())
    with pytest.raises(PIIDetectionError):
        blocking = PIIMiddleware("email", strategy="block")
        create_agent(llm, middleware=[blocking]).invoke(ask("I am a@example.com"))
    assert verdicts(seen) == [("topic", "input", False), ("PIIMiddleware[email]", "input", False)]


EDIT = {"type": "edit", "edited_action": {"name": "search", "args": {"q": "b"}}}


@pytest.mark.parametrize(
    ("answer", "decision", "executed"),
    [
        ({"type": "approve"}, "approved", [("search", "ok")]),
        (EDIT, "revised", [("search", "ok")]),
        ({"type": "reject"}, "rejected", []),
    ],
)
def test_approval_is_a_review_and_one_request(model, llm, seen, answer, decision, executed):
    middleware = [HumanInTheLoopMiddleware({"search": True})]
    agent = create_agent(llm, [search], middleware=middleware, checkpointer=InMemorySaver())
    model.script = [[("search", {"q": "a"})], "Done."]
    agent.invoke(ask(), IN_SESSION)
    agent.invoke(Command(resume={"decisions": [answer]}), IN_SESSION)
    assert outcomes(seen.runs) == [[("search", "not_run")], executed]
    assert not any(call.requested for call in seen.runs[1].calls)
    assert ([gate.decision for gate in seen.gates], seen.executed) == ([decision], executed)
    assert {(r.session, r.case, r.status) for r in seen.runs} == {(SESSION, case_of("Go."), "ok")}


def test_interrupted_tool_is_one_call_in_an_enclosing_run(model, llm, monitor, seen):
    @tool(description="Refunds.")
    def refund() -> str:
        return interrupt("Sure?")

    agent = create_agent(llm, [refund], checkpointer=InMemorySaver())
    model.script = [[("refund", {})], "Done."]
    with monitor.run("clerk"):
        agent.invoke(ask(), IN_SESSION)
        assert seen.executed == []
        agent.invoke(Command(resume="yes"), IN_SESSION)
    assert outcomes(seen.runs) == [[("refund", "ok")]]


def test_exception_passes_through_and_fails_the_run(model, llm, seen):
    model.script = [[("fetch", {"url": "x"})]]
    with pytest.raises(ConnectionError):
        create_agent(llm, [fetch]).invoke(ask())
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("fetch", "error")]], "error")


async def test_cancellation_ends_the_run(model, llm, seen):
    started = asyncio.Event()

    @tool(description="Waits.")
    async def wait() -> str:
        started.set()
        return await asyncio.Future()

    model.script = [[("wait", {})]]
    task = asyncio.create_task(create_agent(llm, [wait]).ainvoke(ask()))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (outcomes(seen.runs), seen.runs[0].status) == ([[("wait", "unknown")]], "cancelled")


def test_abandoned_streams_are_forgotten(model, researcher, seen, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_OPEN_RUNS", 2)
    model.script = echo_script
    streams = [researcher.stream(ask()) for _ in range(5)]
    for stream in streams:
        next(stream)
    assert len({scope.graph for scope in integration._scopes.values()}) == 2
    for stream in streams:
        stream.close()
    assert [run.status for run in seen.runs] == ["unknown"] * 3 + ["cancelled"] * 2


async def test_concurrent_tasks_do_not_mix(model, researcher, seen):
    model.script = echo_script
    await asyncio.gather(*(researcher.ainvoke(ask(text)) for text in "abcd"))
    assert by_request(seen.runs, "abcd") == ["a", "b", "c", "d"]


def test_threads_do_not_mix(model, researcher, seen):
    model.script = echo_script
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(researcher.invoke, map(ask, "abcd")))
    assert by_request(seen.runs, "abcd") == ["a", "b", "c", "d"]


@pytest.mark.parametrize("name", ["clerk", None])
def test_enclosing_run_is_adopted_once(model, llm, monitor, seen, name):
    agent = create_agent(llm, name=name)
    model.script = ["One.", "Two."]
    with monitor.run("clerk", task="answer"):
        agent.invoke(ask(), IN_SESSION)
        assert seen.runs == []
        agent.invoke(ask("Again."))
    assert [(r.depth, r.task, r.session, len(r.steps)) for r in seen.runs] == [
        (1, "answer", SESSION, 1),
        (0, "answer", SESSION, 1),
    ]


async def test_runs_around_the_agent_and_in_its_tool_are_delegations(model, llm, monitor, seen):
    @tool(description="Consults.")
    async def consult() -> str:
        with monitor.run("expert", task="advise"):
            await create_agent(llm).ainvoke(ask())
        return "Advice."

    model.script = [[("consult", {})], "Advice.", "Done."]
    with monitor.run("router"):
        await create_agent(llm, [consult], name="clerk").ainvoke(ask())
    assert [(run.agent, run.depth, len(run.steps)) for run in seen.runs] == [
        ("expert", 2, 1),
        ("clerk", 1, 2),
        ("router", 0, 0),
    ]
