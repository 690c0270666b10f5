"""The tool's definitions and its handler, in each provider's real SDK."""

import json

import anthropic
import jsonschema
import openai
import pytest
from anthropic.types import ToolParam
from openai.types.chat import ChatCompletionFunctionTool
from openai.types.responses import FunctionTool
from pydantic import TypeAdapter

from gaitwatch import InputError
from gaitwatch.peers import Peers, feedback_tool
from tests.support.model_routes import MODEL

TOOL = "submit_agent_feedback"
GOOD = {"callee_agent": "reviewer", "interaction_id": "i1", "completion_status": "success"}
ASKING = {"role": "user", "content": "Rate the reviewer."}


def through_chat(model, peers):
    with openai.OpenAI(base_url=model.url, api_key="none", max_retries=0) as client:
        request = {"model": MODEL, "tools": [feedback_tool("openai")]}
        reply = client.chat.completions.create(messages=[ASKING], **request).choices[0].message
        results = [
            {
                "role": "tool",
                "tool_call_id": call.id,
                "content": peers.handle_tool_call(call.function.arguments),
            }
            for call in reply.tool_calls
        ]
        client.chat.completions.create(messages=[ASKING, reply, *results], **request)
    sent = model.requests[-1]
    tool = ChatCompletionFunctionTool.model_validate(sent["tools"][0]).function
    return tool.name, tool.parameters, [each["content"] for each in sent["messages"][2:]]


def through_responses(model, peers):
    with openai.OpenAI(base_url=model.url, api_key="none", max_retries=0) as client:
        request = {"model": MODEL, "tools": [feedback_tool("openai-responses")]}
        reply = client.responses.create(input=[ASKING], **request)
        results = [
            {
                "type": "function_call_output",
                "call_id": call.call_id,
                "output": peers.handle_tool_call(call.arguments),
            }
            for call in reply.output
        ]
        client.responses.create(input=results, previous_response_id=reply.id, **request)
    sent = model.requests[-1]
    tool = FunctionTool.model_validate(sent["tools"][0])
    assert tool.strict is False
    return tool.name, tool.parameters, [each["output"] for each in sent["input"]]


def through_anthropic(model, peers):
    url = model.url.removesuffix("/v1")
    with anthropic.Anthropic(base_url=url, api_key="none", max_retries=0) as client:
        request = {"model": MODEL, "max_tokens": 100, "tools": [feedback_tool("anthropic")]}
        reply = client.messages.create(messages=[ASKING], **request)
        results = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": peers.handle_tool_call(block.input),
            }
            for block in reply.content
        ]
        turns = [{"role": "assistant", "content": reply.content}, {**ASKING, "content": results}]
        client.messages.create(messages=[ASKING, *turns], **request)
    sent = model.requests[-1]
    tool = sent["tools"][0]
    assert set(TypeAdapter(ToolParam).validate_python(tool)) == set(tool)
    told = [each["content"] for each in sent["messages"][-1]["content"]]
    return tool["name"], tool["input_schema"], told


@pytest.mark.parametrize("converse", [through_chat, through_responses, through_anthropic])
def test_model_is_offered_the_tool_and_told_what_became_of_each_call(converse, model, tmp_path):
    scored = {**GOOD, "accuracy_score": 0.75, "latency_ms": 1200}
    faulty = {**GOOD, "interaction_id": "i2", "accuracy_score": 75}
    model.script = [[(TOOL, scored), (TOOL, scored), (TOOL, faulty)], "Done."]
    peers = Peers(tmp_path, caller="planner")

    name, schema, told = converse(model, peers)

    assert name == TOOL
    jsonschema.validate(scored, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid(faulty)
    first, repeat, fault = map(json.loads, told)
    assert (first, repeat) == ({"ok": True, "duplicate": False}, {"ok": True, "duplicate": True})
    assert not fault["ok"]
    assert "accuracy_score" in fault["error"]
    [own] = peers.kpis()
    assert (own["metrics"]["total_calls"], own["metrics"]["avg_accuracy_score"]) == (1, 0.75)


def test_changing_a_definition_leaves_the_next_one_whole():
    feedback_tool("anthropic")["input_schema"]["required"].clear()
    assert set(feedback_tool("anthropic")["input_schema"]["required"]) == set(GOOD)


def test_unknown_api_is_answered_with_the_known_ones():
    with pytest.raises(InputError, match="openai-responses"):
        feedback_tool("gemini")
