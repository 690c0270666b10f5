"""A scripted model behind a real HTTP server on loopback, speaking as OpenAI and Anthropic do."""

import json
from itertools import count

from tests.support import model_routes
from tests.support.loopback import Loopback
from tests.support.model_routes import INPUT_TOKENS, MODEL, OUTPUT_TOKENS


class ScriptedModel(Loopback):
    """Each reply is a text, a list of (tool, arguments), or an HTTP status to fail with.

    `script` is a list of replies, used in order, or a function from a request's body to a reply.
    """

    def __init__(self):
        super().__init__(self._reply)
        self.script, self.requests = [], []
        self._ids = count(1)
        # Path endings, and what makes a body or a list of server-sent events for each.
        self.routes = {
            "/chat/completions": chat_completion,
            "/responses": model_routes.response,
            "/messages": model_routes.message,
        }
        self.url = f"{self.origin}/v1"

    def _reply(self, path, headers, sent):
        status, body = self.answer(path, json.loads(sent))
        if not isinstance(body, list):
            return status, {"Content-Type": "application/json"}, json.dumps(body).encode()
        events = (
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in body
        )
        return status, {"Content-Type": "text/event-stream"}, "".join(events).encode()

    def answer(self, path, request):
        self.requests.append(request)
        reply = self.script(request) if callable(self.script) else self.script.pop(0)
        if isinstance(reply, int):
            return reply, {"error": {"message": "scripted failure"}}
        route = next(make for end, make in self.routes.items() if path.split("?")[0].endswith(end))
        return 200, route(request, reply, next(self._ids))


def chat_completion(request, reply, number):
    calls = [
        {
            "id": f"call_{number}_{index}",
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps(arguments)},
        }
        for index, (tool, arguments) in enumerate([] if isinstance(reply, str) else reply)
    ]
    message = {"role": "assistant", "content": None if calls else reply}
    message |= {"tool_calls": calls} if calls else {}
    finish = "tool_calls" if calls else "stop"
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": MODEL}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = [{"role": "assistant", "content": message["content"]}]
    for index, call in enumerate(calls):
        text = call["function"]["arguments"]
        opening = {**call, "function": {"name": call["function"]["name"], "arguments": text[:3]}}
        deltas.append({"tool_calls": [{"index": index, **opening}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": text[3:]}}]})
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": finish}])
    head["object"] = "chat.completion.chunk"
    events = [{**head, "choices": each} for each in choices]
    if request.get("stream_options", {}).get("include_usage"):
        events.append({**head, "choices": [], "usage": usage})
    return events
