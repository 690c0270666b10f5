"""One run's path as a tree, with the runs that it delegated to."""

from collections.abc import Iterator, Mapping, Sequence

from gaitwatch._core.names import printable
from gaitwatch._core.run import Call, Run, Step
from gaitwatch._report.figures import number
from gaitwatch._report.terminal import styled

_OUTCOMES = {"ok": "", "unknown": "", "error": "FAILED", "not_run": "NOT RUN"}
_MOST_DEPTH = 50


def render(run: Run, children: Mapping[str, Sequence[Run]]) -> str:
    facts = {
        "task": run.task,
        "case": run.case,
        "session": run.session,
        "parent": run.parent,
        "started": run.started_at and f"{run.started_at:%Y-%m-%d %H:%M:%S} UTC",
        **run.labels,
    }
    about = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
    lines = [styled(_title(run), "bold"), *([styled(about, "dim")] if about else [])]
    return "\n".join([*lines, *map(printable, _branches(run, children, 0))]) + "\n"


def _title(run: Run) -> str:
    tokens = None if run.output_tokens is None else (run.input_tokens or 0) + run.output_tokens
    facts = [
        run.model,
        run.status != "unknown" and run.status,
        _time(run.duration_ms),
        tokens is not None and f"{tokens:,} tokens",
    ]
    known = ", ".join(fact for fact in facts if fact)
    return f"{run.agent or 'run'} {run.id}" + f" ({known})" * bool(known)


def _time(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    return f"{number(milliseconds / 1000)} s" if milliseconds >= 1000 else f"{milliseconds:.0f} ms"


def _branches(run: Run, children: Mapping[str, Sequence[Run]], depth: int) -> Iterator[str]:
    first_calls: dict[str, int] = {}
    nodes = [_step(n, step, first_calls, run) for n, step in enumerate(run.steps, 1)]
    nodes += [[f"{g.kind.replace('_', ' ')} {g.gate or ''}: {g.outcome}"] for g in run.gates or ()]
    for child in children.get(run.id, ()) if depth < _MOST_DEPTH else ():
        nodes.append([f"delegated to {_title(child)}", *_branches(child, children, depth + 1)])
    return _drawn(nodes)


def _drawn(nodes: list[list[str]]) -> Iterator[str]:
    for place, (head, *rest) in enumerate(nodes, 1):
        is_last = place == len(nodes)
        yield ("└─ " if is_last else "├─ ") + head
        yield from (("   " if is_last else "│  ") + line for line in rest)


def _step(place: int, step: Step, first_calls: dict[str, int], run: Run) -> list[str]:
    if step.calls is None:
        return [f"{place}  a model call; which tools it asked for is unknown"]
    calls = [_call(call, place, first_calls) for call in step.calls]
    if len(calls) > 1:
        together = all(call.requested for call in step.calls)
        head = f"{place}  {len(calls)} calls" + " in parallel" * together
        return [head, *_drawn([[call] for call in calls])]
    answer = "answer" if place == len(run.steps) else "reply"
    return [f"{place}  {calls[0] if calls else answer}"]


def _call(call: Call, place: int, first_calls: dict[str, int]) -> str:
    repeats = first_calls.get(call.signature or "")
    if call.signature:
        first_calls.setdefault(call.signature, place)
    names = "" if call.shape is None else f"({', '.join(call.shape)})"
    remarks = [
        _OUTCOMES[call.outcome],
        _time(call.duration_ms),
        repeats and f"same as in step {repeats}",
        not call.requested and "not requested",
    ]
    return "  ".join([call.tool + names, *(remark for remark in remarks if remark)])
