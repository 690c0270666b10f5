import asyncio
import gc

import anthropic
import pytest

from gaitwatch._core.names import case_of
from gaitwatch._core.signature import make_call
from tests.support.model import MODEL
from tests.support.model_routes import message

SCRIPT = [[("find", {"q": "a"}), ("find", {"q": "b"})], [("load", {})], "Done."]
EXPECTED = [
    [(make_call(*call).signature, "error" if call[0] == "load" else "ok") for call in reply]
    for reply in [*SCRIPT[:2], []]
]
OPENING = {"role": "user", "content": "Go."}
SETTINGS = {"model": MODEL, "max_tokens": 50}
ASK = {**SETTINGS, "messages": [OPENING]}


def connect(model, kind=anthropic.Anthropic):
    return kind(base_url=model.url.removesuffix("/v1"), api_key="none", max_retries=0)


@pytest.fixture
def client(model, monitor):
    with monitor.instrument_anthropic(connect(model)) as made:
        yield made


@pytest.fixture
async def async_client(model, monitor):
    async with monitor.instrument_anthropic(connect(model, anthropic.AsyncAnthropic)) as made:
        yield made


def answers(reply):
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": "No."}
        | {"is_error": block.name == "load"}
        for block in reply.content
        if block.type == "tool_use"
    ]
    return [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def loop(send):
    messages = [OPENING]
    while (reply := send(**SETTINGS, messages=messages)).stop_reason == "tool_use":
        messages += answers(reply)
    return reply


def sender(api, way):
    def send(**request):
        if way == "stream":
            with api.stream(**request) as stream:
                return stream.get_final_message()
        if way == "raw":
            return api.with_raw_response.create(**request).parse()
        if way == "lazy":
            with api.with_streaming_response.create(**request) as response:
                return response.parse()
        return getattr(api, way)(**request)

    return send


WAYS = pytest.mark.parametrize("way", ["create", "parse", "stream", "raw", "lazy"])


def assert_whole(run):
    assert [[(c.signature, c.outcome) for c in step.calls] for step in run.steps] == EXPECTED
    assert (run.status, run.case) == ("ok", case_of("Go."))
    assert (run.input_tokens, run.output_tokens) == (300, 60)
    assert {(step.model, step.provider) for step in run.steps} == {(MODEL, "anthropic")}
    assert None not in [step.duration_ms for step in run.steps]


@WAYS
@pytest.mark.parametrize("beta", [False, True])
def test_loop_outside_a_run_is_one_run(way, beta, client, model, seen):
    model.script = [*SCRIPT]
    assert loop(sender((client.beta if beta else client).messages, way)).content[0].text == "Done."
    [run] = seen.runs
    assert run.agent == "anthropic"
    assert_whole(run)


@WAYS
def test_steps_go_into_the_current_run_once(way, client, model, monitor, seen):
    model.script = [*SCRIPT]
    send = sender(monitor.instrument_anthropic(client).with_options(timeout=9).messages, way)
    with monitor.run("researcher") as active:
        loop(lambda **request: active.step(send(**request)))
    [run] = seen.runs
    assert run.agent == "researcher"
    assert_whole(run)


@pytest.mark.parametrize("streamed", [False, True])
async def test_concurrent_async_loops_never_mix(streamed, async_client, model, seen):
    async def send(**request):
        if not streamed:
            return await async_client.messages.create(**request)
        async with async_client.messages.stream(**request) as stream:
            return await stream.get_final_message()

    async def work():
        messages = [OPENING]
        for _ in SCRIPT:
            messages += answers(await send(**SETTINGS, messages=messages))

    model.script = lambda request: SCRIPT[len(request["messages"]) // 2]
    await asyncio.gather(work(), work(), work())
    assert len(seen.runs) == 3
    for run in seen.runs:
        assert_whole(run)


@pytest.mark.parametrize("stream", [False, True])
def test_tool_runner_is_one_run(stream, client, model, seen):
    @anthropic.beta_tool
    def find(q: str) -> str:
        """Find a page."""
        return "A page."

    @anthropic.beta_tool
    def load() -> str:
        """Load it."""
        raise OSError("no such page")

    model.script = [*SCRIPT]
    client.beta.messages.tool_runner(**ASK, tools=[find, load], stream=stream).until_done()
    [run] = seen.runs
    assert_whole(run)


def test_client_with_middleware_is_recorded_once(client, model, seen):
    def inspecting(request, call_next):
        response = call_next(request)
        response.parse()
        return response

    model.script = [*SCRIPT]
    loop(client.with_middleware(inspecting).messages.create)
    [run] = seen.runs
    assert_whole(run)


def test_host_gets_the_sdks_stream_and_its_request_is_unaltered(client, model, seen):
    model.script = lambda request: "Done."
    stream = client.messages.create(**SETTINGS, messages=iter([OPENING]), stream=True)
    assert type(stream) is anthropic.Stream
    plain = connect(model).messages.create(**ASK, stream=True)
    assert list(stream)[1:] == list(plain)[1:]
    assert model.requests[0] == model.requests[1]
    assert [(run.status, run.steps[0].calls) for run in seen.runs] == [("ok", [])]


def test_streamed_usage_counts_cached_tokens_once(client, model, seen):
    def route(*given):
        events = message(*given)
        events[0]["message"]["usage"]["cache_read_input_tokens"] = 900
        events[-2]["usage"]["cache_read_input_tokens"] = None
        return events

    model.script, model.routes["/messages"] = ["Done."], route
    list(client.messages.create(**ASK, stream=True))
    [run] = seen.runs
    assert (run.input_tokens, run.cached_tokens, run.output_tokens) == (1000, 900, 20)


def test_stream_left_early_is_a_step_with_unknown_calls(client, model, seen):
    model.script = ["Done.", "Done."]
    with client.messages.stream(**ASK) as stream:
        next(stream.text_stream)
    next(client.messages.create(**ASK, stream=True))
    gc.collect()
    assert [(run.status, run.steps[0].calls, run.output_tokens) for run in seen.runs] == [
        ("cancelled", None, None)
    ] * 2


async def test_error_inside_a_stream_passes_through_and_fails_the_loop(async_client, model, seen):
    failure = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    model.script, model.routes["/messages"] = (
        ["Done."],
        lambda *given: [message(*given)[0], failure],
    )
    with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
        async for _ in await async_client.messages.create(**ASK, stream=True):
            pass
    assert [(run.status, run.steps[0].calls) for run in seen.runs] == [("error", None)]


def test_api_error_passes_through_and_ends_the_loop(client, model, seen):
    model.script = [SCRIPT[0], 429]
    with pytest.raises(anthropic.RateLimitError):
        loop(client.messages.create)
    [run] = seen.runs
    assert (run.status, [call.outcome for call in run.calls]) == ("error", ["ok", "ok"])


def test_counting_tokens_is_no_step(client, model, seen):
    model.script, model.routes["/count_tokens"] = [""], lambda *_: {"input_tokens": 7}
    assert client.messages.count_tokens(model=MODEL, messages=[OPENING]).input_tokens == 7
    assert not seen.runs


def test_what_is_no_client_is_named(monitor):
    with pytest.raises(TypeError, match=r"such as Anthropic\(\), not str"):
        monitor.instrument_anthropic("key")
