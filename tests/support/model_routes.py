"""The scripted model's replies as OpenAI's Responses API and Anthropic's Messages API give them."""

import json

MODEL = "gpt-4o-mini"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20


def response(request, reply, number):
    if isinstance(reply, str):
        text = {"type": "output_text", "text": reply, "annotations": []}
        items = [{"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [text]}]
    else:
        items = [
            {
                "type": "function_call",
                "id": f"fc_{number}_{index}",
                "call_id": f"call_{number}_{index}",
                "name": tool,
                "arguments": json.dumps(arguments),
            }
            for index, (tool, arguments) in enumerate(reply)
        ]
    whole = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": MODEL,
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }
    if not request.get("stream"):
        return whole
    opening = {**whole, "status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": opening})]
    for index, item in enumerate(whole["output"]):
        events += [(kind, {"output_index": index, **rest}) for kind, rest in _item_events(item)]
    events.append(("completed", {"response": whole}))
    return [
        {"type": f"response.{kind}", "sequence_number": place, **rest}
        for place, (kind, rest) in enumerate(events)
    ]


def _item_events(item):
    of_item = {"item_id": item["id"]}
    if item["type"] == "message":
        part, of_part = item["content"][0], {**of_item, "content_index": 0}
        yield "output_item.added", {"item": {**item, "content": []}}
        yield "content_part.added", {**of_part, "part": {**part, "text": ""}}
        yield "output_text.delta", {**of_part, "delta": part["text"], "logprobs": []}
    else:
        yield "output_item.added", {"item": {**item, "arguments": ""}}
        yield "function_call_arguments.delta", {**of_item, "delta": item["arguments"]}
    yield "output_item.done", {"item": item}


def message(request, reply, number):
    if isinstance(reply, str):
        blocks = [{"type": "text", "text": reply}]
    else:
        blocks = [
            {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": tool, "input": arguments}
            for index, (tool, arguments) in enumerate(reply)
        ]
    stop = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": MODEL}
    if not request.get("stream"):
        return {**head, **stop, "content": blocks, "usage": usage}
    opening = {**head, "stop_reason": None, "content": [], "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, kind, key, text = {"text": ""}, "text_delta", "text", block["text"]
        else:
            empty, kind, key = {"input": {}}, "input_json_delta", "partial_json"
            text = json.dumps(block["input"]) if block["input"] else ""
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            *(
                {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
                for piece in (text[:3], text[3:])
            ),
            {"type": "content_block_stop", "index": index},
        ]
    return [
        *events,
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]
