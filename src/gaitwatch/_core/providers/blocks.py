"""Calls and results inside a message's content: Anthropic, Gemini, Bedrock and kin."""

from gaitwatch._core.run import Outcome
from gaitwatch._core.transcript import Transcript
from gaitwatch._core.values import Json, as_object, dig, first

_CALLS = frozenset(
    {"tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call", "function_call"}
)
_RESULTS = ("tool_result", "tool-result", "tool_call_response")
_IDS = ("tool_use_id", "toolUseId", "toolCallId", "tool_call_id", "call_id", "id")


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
    if "error" in str(dig(body, "type")):
        outcome = "error"
    transcript.result(first(result, *_IDS), first(result, "name", "toolName"), body, outcome)
    return True


def stated_outcome(result: Json) -> Outcome | None:
    """What a result says of itself. "success" is only LangChain's default, and proves nothing."""
    flag = first(result, "is_error", "isError", "error")
    if flag or result.get("status") in ("error", "failed"):
        return "error"
    return "ok" if flag is False else None
