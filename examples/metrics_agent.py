"""A scripted agent that serves its metrics to Prometheus. It needs no model and no network.

Run `python examples/metrics_agent.py --port 9464`, then open http://127.0.0.1:9464/metrics.
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from prometheus_client import start_http_server

import gaitwatch
from gaitwatch.metrics import PrometheusMetrics

VERSION = {"prompt_version": "7"}

monitor = gaitwatch.Monitor(metrics=PrometheusMetrics(tags=VERSION), labels=VERSION)
chance = random.Random(0)


@gaitwatch.tool
def search(q: str) -> str:
    return f"Three pages on {q}."


@gaitwatch.tool
def fetch(page: int) -> str:
    if chance.random() < 0.15:
        raise TimeoutError
    return "The page."


@gaitwatch.tool
def ask_writer(notes: str) -> str:
    with monitor.run("writer", task="draft") as run:
        run.step(reply())
        run.review("approved" if chance.random() < 0.9 else "rejected")
    return "A draft."


TOOLS: dict[str, Callable[..., str]] = {"search": search, "fetch": fetch, "ask_writer": ask_writer}


def reply(tool: str | None = None, **arguments: object) -> dict[str, Any]:
    """A reply as OpenAI's Chat Completions gives it: one call, or else the answer."""
    calls = [{"function": {"name": tool, "arguments": json.dumps(arguments)}}] if tool else []
    return {"model": "scripted", "choices": [{"message": {"content": "", "tool_calls": calls}}]}


def scripted_model() -> Iterator[dict[str, Any]]:
    for _ in range(6 if chance.random() < 0.1 else 1):
        yield reply("search", q="tides")
    for page in range(chance.randint(1, 3)):
        yield reply("fetch", page=page)
    if chance.random() < 0.2:
        yield reply("send_email", to="editor")  # No such tool: it is requested, and never runs.
    yield reply("ask_writer", notes="The moon does it.")
    yield reply()


def research() -> None:
    with monitor.run("researcher", task="answer") as run:
        for response in scripted_model():
            run.step(response)
            for call in response["choices"][0]["message"]["tool_calls"]:
                if tool := TOOLS.get(call["function"]["name"]):
                    with suppress(TimeoutError):
                        tool(**json.loads(call["function"]["arguments"]))
        run.guardrail("cites_sources", stage="output", passed=chance.random() < 0.9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9464, help="0 takes any free port")
    server, _ = start_http_server(parser.parse_args().port, addr="127.0.0.1")
    print(f"Serving http://127.0.0.1:{server.server_port}/metrics", flush=True)
    with suppress(KeyboardInterrupt):
        while True:
            research()
            time.sleep(0.05)


if __name__ == "__main__":
    main()
