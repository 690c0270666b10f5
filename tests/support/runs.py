"""Runs for tests: written out by hand, or drawn from a simulated support agent."""

import json
import random

import msgspec

from gaitwatch import Run, Step
from gaitwatch._core.signature import make_call


def call(tool, outcome="ok", **arguments):
    made = make_call(tool, arguments, content=True)
    made.outcome = outcome
    return made


def run_of(*stages, **fields):
    """Each stage is a tool's name, a call, or a list of those made in parallel."""
    steps = [
        Step(calls=[call(c) if isinstance(c, str) else c for c in s])
        for s in (stage if isinstance(stage, list) else [stage] for stage in stages)
    ]
    return Run(steps=[*steps, Step(calls=[])], **{"depth": 0, **fields})


def support_calls(chance):
    calls = [call("lookup", user=chance.random()), call("policy", topic=chance.random())]
    if chance.random() < 0.8:
        calls += [call("search", q=chance.random()) for _ in range(chance.randint(1, 3))]
    if chance.random() < 0.6:
        calls.append(call("refund", amount=chance.randint(1, 99)))
    if chance.random() < 0.3:
        calls.append(call("notify", "error" if chance.random() < 0.1 else "ok", to=chance.random()))
    return calls


def simulate(count, seed, change=None, share=1.0, **fields):
    """`change` rewrites the calls of that share of runs. A field can be a function of n."""
    chance, runs = random.Random(seed), []
    for number in range(count):
        calls = support_calls(chance)
        if change and chance.random() < share:
            calls = change(calls)
        own = {name: v(number) if callable(v) else v for name, v in fields.items()}
        tokens = {"input_tokens": 300 * len(calls) + chance.randint(100, 300), "output_tokens": 80}
        runs.append(run_of(*calls, **{"id": f"{seed}-{number}", **tokens, **own}))
    return runs


def without(tool):
    return lambda calls: [c for c in calls if c.tool != tool]


def save(path, runs):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (
        json.dumps(r) if isinstance(r, dict) else msgspec.json.encode(r).decode() for r in runs
    )
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
