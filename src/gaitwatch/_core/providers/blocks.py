"""Calls and results inside a message's content: Anthropic, Gemini, Bedrock and kin."""

import re

from gaitwatch._core.run import Outcome
from gaitwatch._core.transcript import Transcript
from gaitwatch._core.values import Json, as_object, dig, first, is_set

# The provider runs these itself, so they are never among a message's `tool_calls`.
HOSTED_CALLS = ("server_tool_use", "server_tool_call", "mcp_tool_use")
_CALLS = frozenset({"tool_use", "tool_call", "tool-call", "function_call", *HOSTED_CALLS})
_RESULTS = ("tool_result", "tool-result", "tool_call_response")
CALL_IDS = ("tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "call_id")
_IDS = (*CALL_IDS, "id")
_ERROR_TYPE = re.compile(r"error(?:-text|-json)?|\w+_result_error")


def add_request(transcript: Transcript, block: Json) -> bool:
    """Add the call in `block`, if it holds one."""
    kind = block.get("type")
    if isinstance(kind, str) and kind in _CALLS:
        call = block
    elif not (call := as_object(first(block, "functionCall", "function_call", "toolUse"))):
        return False
    # Gemini leaves `args` out of a call that has none.
    arguments = first(call, "input", "args", "arguments")
    if arguments is None and call is not block:
        arguments = {}
    transcript.request(first(call, *_IDS), first(call, "name", "toolName"), arguments)
    return True


def add_result(transcript: Transcript, block: Json) -> bool:
    """Settle a call with the result in `block`, if it holds one."""
    kind = block.get("type")
    if isinstance(kind, str) and kind.endswith(_RESULTS):
        result = block
    elif not (
        result := as_object(first(block, "functionResponse", "function_response", "toolResult"))
    ):
        return False
    body = first(result, "content", "response", "output", "result")
    outcome = stated_outcome(result)
    if _ERROR_TYPE.fullmatch(str(dig(body, "type"))):
        outcome = "error"
    transcript.result(first(result, *_IDS), first(result, "name", "toolName"), body, outcome)
    return True


def stated_outcome(result: Json) -> Outcome | None:
    """What a result says of itself. "success" is only LangChain's default, and proves nothing."""
    flag = first(result, "is_error", "isError", "error")
    if (flag and is_set(flag)) or result.get("status") in ("error", "failed"):
        return "error"
    return "ok" if flag is False else None
