"""A refund agent: a plain tool-calling loop on the OpenAI SDK. MODEL names its model."""

import json
import os

from openai import OpenAI

import gaitwatch

POSTAGE = 5


def paid(order: int) -> int:
    return 20 + order % 50


def due(order: int) -> int:
    """Two orders in three arrived damaged, and their return postage is refunded too."""
    return paid(order) + (POSTAGE if order % 3 else 0)


@gaitwatch.tool
def look_up_order(order: int) -> dict:
    return {"paid": paid(order)}


@gaitwatch.tool
def check_policy(order: int) -> dict:
    return {"due": due(order)}


@gaitwatch.tool
def refund(order: int, amount: int) -> dict:
    return {"refunded": amount}


TOOLS = {tool.__name__: tool for tool in (look_up_order, check_policy, refund)}


class RefundAgent:
    def __init__(self, monitor: gaitwatch.Monitor) -> None:
        self.client = monitor.instrument_openai(OpenAI(), agent="refunds")

    def answer(self, request: str) -> str:
        messages = [{"role": "user", "content": request}]
        while True:
            reply = self.client.chat.completions.create(
                model=os.environ["MODEL"],
                messages=messages,
                tools=[{"type": "function", "function": {"name": name}} for name in TOOLS],
            )
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.to_dict())
            for call in message.tool_calls:
                result = TOOLS[call.function.name](**json.loads(call.function.arguments))
                messages.append(
                    {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
                )
