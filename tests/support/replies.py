import json


def reply(*calls, text="done"):
    """A Chat Completions response. Each call is a tool's name, or (name, arguments)."""
    listed = [
        {"id": f"c{n}", "type": "function", "function": {"name": t, "arguments": json.dumps(a)}}
        for n, (t, a) in enumerate((c, {}) if isinstance(c, str) else c for c in calls)
    ]
    message = {"role": "assistant", "content": None if calls else text, "tool_calls": listed}
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    return {"id": "r", "model": "m", "choices": [{"message": message}], "usage": usage}
