import json


def messages(*stages):
    """A chat. A stage is "tool", ("tool", arguments), or a list of those made in parallel."""
    chat = [{"role": "user", "content": "Please help."}]
    for number, stage in enumerate(stages):
        calls = [
            (c, {}) if isinstance(c, str) else c
            for c in (stage if type(stage) is list else [stage])
        ]
        listed = [
            {"id": f"c{number}.{n}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
            for n, (tool, arguments) in enumerate(calls)
        ]
        chat.append({"role": "assistant", "content": None, "tool_calls": listed})
        chat += [{"role": "tool", "tool_call_id": each["id"], "content": "fine"} for each in listed]
    return [*chat, {"role": "assistant", "content": "Done."}]


def kinds(findings):
    return [(finding.type, finding.tool) for finding in findings]
