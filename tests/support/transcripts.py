"""One conversation in every provider's messages, and ways to read records back.

The model asks for `weather` and `clock` together, `clock` fails, it asks for `book`, and then it
answers. Each builder gives a new list.
"""

import json
import warnings

import gaitwatch
from gaitwatch._core.providers.messages import add_messages
from gaitwatch._core.transcript import Transcript

REQUEST = "Book a table in Zürich if it stays dry."
ANSWER = "Booked for two."
# Each step's calls, as (id, tool, arguments, result, failed).
STEPS = [
    [
        ("c1", "weather", {"city": "Zürich", "days": 2}, "dry", False),
        ("c2", "clock", {}, "Error: no zone", True),
    ],
    [("c3", "book", {"seats": 2, "near": {"lat": 47.4, "tags": ["lake"]}}, "done", False)],
]
OUTCOMES = [[("weather", "ok"), ("clock", "error")], [("book", "ok")], []]


def user(text="Hello"):
    return {"role": "user", "content": text}


def answer(text=ANSWER, **more):
    return {"role": "assistant", "content": text, **more}


def ask(*calls, **more):
    """An OpenAI message that asks for calls, each (id, tool) or (id, tool, arguments)."""
    listed = [
        {
            "id": call_id,
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps(rest[0] if rest else {})},
        }
        for call_id, tool, *rest in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed, **more}


def result(call_id, content="done", **more):
    return {"role": "tool", "tool_call_id": call_id, "content": content, **more}


def openai_chat():
    messages = [{"role": "system", "content": "Be brief."}, user(REQUEST)]
    for calls in STEPS:
        messages.append(ask(*(call[:3] for call in calls)))
        messages += [result(call_id, text) for call_id, _, _, text, _ in calls]
    return [*messages, answer()]


def openai_responses():
    items = [{"role": "user", "content": [{"type": "input_text", "text": REQUEST}]}]
    for calls in STEPS:
        items.append({"type": "reasoning", "id": "rs", "summary": []})
        items += [
            {"type": "function_call", "call_id": key, "name": tool, "arguments": json.dumps(given)}
            for key, tool, given, _, _ in calls
        ]
        items += [
            {"type": "function_call_output", "call_id": key, "output": text}
            for key, _, _, text, _ in calls
        ]
    return [*items, answer([{"type": "output_text", "text": ANSWER}], type="message")]


def _in_blocks(role, key, text, request, response):
    messages = [{"role": "user", key: [text(REQUEST)]}]
    for calls in STEPS:
        messages.append({"role": role, key: [request(*call[:3]) for call in calls]})
        messages.append({"role": "user", key: [response(*call) for call in calls]})
    return [*messages, {"role": role, key: [text(ANSWER)]}]


def anthropic():
    return _in_blocks(
        "assistant",
        "content",
        lambda text: {"type": "text", "text": text},
        lambda key, tool, given: {"type": "tool_use", "id": key, "name": tool, "input": given},
        lambda key, _, __, text, failed: {
            "type": "tool_result",
            "tool_use_id": key,
            "content": "no zone" if failed else text,
            "is_error": failed,
        },
    )


def gemini():
    return _in_blocks(
        "model",
        "parts",
        lambda text: {"text": text},
        lambda _, tool, given: {
            "functionCall": {"name": tool} | ({"args": given} if given else {})
        },
        lambda _, tool, __, text, failed: {
            "functionResponse": {"name": tool, "response": {"error" if failed else "output": text}}
        },
    )


def bedrock():
    return _in_blocks(
        "assistant",
        "content",
        lambda text: {"text": text},
        lambda key, tool, given: {"toolUse": {"toolUseId": key, "name": tool, "input": given}},
        lambda key, _, __, text, failed: {
            "toolResult": {
                "toolUseId": key,
                "content": [{"text": "no zone" if failed else text}],
                "status": "error" if failed else "success",
            }
        },
    )


def langchain():
    messages = [{"type": "human", "data": {"content": REQUEST}}]
    for calls in STEPS:
        listed = [{"id": key, "name": tool, "args": given} for key, tool, given, _, _ in calls]
        messages.append({"type": "ai", "data": {"content": "", "tool_calls": listed}})
        messages += [
            {"type": "tool", "data": {"tool_call_id": key, "content": text, "status": "success"}}
            for key, _, _, text, _ in calls
        ]
    return [*messages, {"type": "ai", "data": {"content": ANSWER}}]


PROVIDERS = [openai_chat, openai_responses, anthropic, gemini, bedrock, langchain]


def chat(**fields):
    return {**fields, "messages": openai_chat()}


def tau_bench():
    return {"task_id": 3, "reward": 1.0, "info": {"source": "user"}, "traj": openai_chat()}


def tau2():
    def usage(prompt, completion):
        return {"prompt_tokens": prompt, "completion_tokens": completion}

    flat_call = {"id": "c1", "name": "find", "arguments": {"q": 1}, "requestor": "assistant"}
    simulation = {
        "id": "5b1f0c2e-sim",
        "task_id": "4",
        "start_time": "2026-01-05T10:00:00",
        "duration": 2.5,
        "termination_reason": "user_stop",
        "agent_cost": 0.02,
        "reward_info": {"reward": 1.0},
        "messages": [
            answer("Hi!", usage=None),
            user(REQUEST) | {"usage": usage(9000, 900)},
            answer(None, tool_calls=[flat_call], usage=usage(100, 10)),
            {"id": "c1", "role": "tool", "content": "gone", "error": True},
            answer(usage=usage(200, 20)),
        ],
    }
    info = {"agent_info": {"llm": "m1"}, "environment_info": {"domain_name": "airline"}}
    return {"info": info, "simulations": [simulation]}


def trajectory():
    return {
        "query": REQUEST,
        "tool_calls": [
            {
                "tool_name": tool,
                "parameters": given,
                "timestamp": "2026-01-05T10:00:00.250000",
                "result_summary": text,
            }
            for calls in STEPS
            for _, tool, given, text, _ in calls
        ],
        "final_answer": ANSWER,
        "total_steps": 3,
        "execution_time_ms": 1250.5,
    }


def run_json():
    call = {
        "tool": "search",
        "signature": "search:0123456789abcdef",
        "shape": {"q": "string"},
        "outcome": "ok",
        "duration_ms": 90,
    }
    step = {"model": "m", "provider": "p", "duration_ms": 800}
    return {
        "gaitwatch": 1,
        "id": "r1",
        "agent": "researcher",
        "task": "answer",
        "case": "c7",
        "session": "s1",
        "parent": None,
        "depth": 0,
        "started_at": "2026-01-05T10:00:00Z",
        "duration_ms": 5100,
        "status": "ok",
        "labels": {"prompt_version": "7"},
        "scores": {"reward": 1.0},
        "input_tokens": 500,
        "cached_tokens": 0,
        "output_tokens": 100,
        "cost_usd": None,
        "steps": [
            step | {"input_tokens": 200, "output_tokens": 40, "calls": [call]},
            {"model": "m", "calls": []},
        ],
        "gates": [{"kind": "guardrail", "gate": "pii", "outcome": "pass"}],
    }


def run_of(*messages, content=False):
    transcript = Transcript(content=content)
    add_messages(transcript, list(messages))
    return transcript.finish()


def outcomes(run):
    return [[(call.tool, call.outcome) for call in step.calls] for step in run.steps]


def tokens(run_or_step):
    return run_or_step.input_tokens, run_or_step.cached_tokens, run_or_step.output_tokens


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def saved(folder, content, name="runs.jsonl"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_cleanly(source, **options):
    """The runs of `source`. Any warning fails the test."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", gaitwatch.InputWarning)
        return list(gaitwatch.read(source, **options))


def read_one(folder, record, **options):
    (run,) = read_cleanly(saved(folder, lines(record)), **options)
    return run
