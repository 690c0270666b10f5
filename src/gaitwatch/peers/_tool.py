"""The tool with which a model gives feedback, as each provider wants it defined."""

from copy import deepcopy
from typing import Any, Literal

from gaitwatch._core.errors import InputError
from gaitwatch.peers._feedback import STATUSES

NAME = "submit_agent_feedback"
DESCRIPTION = (
    "Record how another agent did on work that you delegated to it. "
    "Call it once for each delegation, and leave out whatever you did not observe."
)
INPUT_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "callee_agent": {"type": "string", "description": "Its name or its repository's URL."},
        "interaction_id": {
            "type": "string",
            "description": "Unique to this delegation. A repeat counts once.",
        },
        "task_type": {"type": "string", "description": "The kind of work, such as code_review."},
        "accuracy_score": {
            "type": "number",
            "minimum": 0,
            "maximum": 1,
            "description": "From 0 to 1. Give it only if you checked the result.",
        },
        "completion_status": {
            "type": "string",
            "enum": list(STATUSES),
            "description": "How the work ended.",
        },
        "latency_ms": {"type": "integer", "minimum": 0, "description": "How long it took."},
        "policy_violations": {
            "type": "integer",
            "minimum": 0,
            "description": "How many rules it broke.",
        },
    },
    "required": ["callee_agent", "interaction_id", "completion_status"],
}


def feedback_tool(api: Literal["openai", "openai-responses", "anthropic"]) -> dict[str, Any]:
    """An entry for a request's `tools`. `Peers.handle_tool_call` answers its calls."""
    about, schema = {"name": NAME, "description": DESCRIPTION}, deepcopy(INPUT_SCHEMA)
    if api == "openai":
        return {"type": "function", "function": {**about, "parameters": schema}}
    if api == "openai-responses":
        # That API is strict by default, which would force the model to make up a score.
        return {"type": "function", **about, "parameters": schema, "strict": False}
    if api == "anthropic":
        return {**about, "input_schema": schema}
    raise InputError(f'the API is "{api}", expected openai, openai-responses or anthropic.')
