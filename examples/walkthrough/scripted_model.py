"""Two scripted models behind OpenAI's Chat Completions API, on loopback.

`careful` checks the refund policy first. `hasty` never does, and so forgets the return postage.
"""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def next_message(model: str, messages: list[dict]) -> dict:
    order = int(re.search(r"\d+", messages[0]["content"])[0])
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    known = {name: value for result in results for name, value in result.items()}
    if "refunded" in known:
        return {"content": f"I have refunded ${known['refunded']}."}
    if "paid" not in known:
        tool, arguments = "look_up_order", {"order": order}
    elif model == "careful" and "due" not in known:
        tool, arguments = "check_policy", {"order": order}
    else:
        tool, arguments = "refund", {"order": order, "amount": known.get("due", known["paid"])}
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {
        "tool_calls": [{"id": f"call_{len(results)}", "type": "function", "function": function}]
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", **next_message(request["model"], request["messages"])}
        ending = "tool_calls" if "tool_calls" in message else "stop"
        reply = {
            "object": "chat.completion",
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": {"prompt_tokens": 60 * len(request["messages"]), "completion_tokens": 20},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving() -> Iterator[str]:
    """Gives the base URL for the client."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
