"""Signals: small pure functions of one run, each defined here and nowhere else.

Signals are grouped by the aspect of a run that a source must show for them to be known. An
aspect's function writes the values that are not zero, and says whether it could see.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from gaitwatch._core.run import Call, Run, iterations, stages

# Stored beside the signals in a store. Raise it whenever a signal's definition changes.
VERSION = 1
NOVELTY_CAP = 1000
# How many stages of a path are kept to show as an example.
MAX_PATH = 200
LOOP_LENGTHS = (3, 5)
# Bounds the transitions between two wide parallel steps.
_MAX_PARALLEL = 8

# A signal's name, the tool that it is about, and what else sets it apart: the next tool of a
# transition (None at the end), an argument's "name:type", a gate's "kind:name:outcome".
Key = tuple[str, str | None, str | None]
Values = dict[Key, float]
Path = tuple[tuple[str, ...], ...]

QUANTITIES = frozenset(
    {"tool_count", "iterations", "calls", "novelty", "delegation", "tokens", "cost"}
)
# Shown beside a verdict, never part of it.
CONTEXT = frozenset({"latency", "score"})

ITERATIONS: Key = ("iterations", None, None)
DELEGATIONS: Key = ("delegation", None, None)


class _Subject(Struct):
    run: Run
    calls: list[Call]
    path: Path
    actions: list[Call]
    hides_calls: bool
    iterations: int | None


class Aspect(NamedTuple):
    """`measure` returns True if the run shows this, False if its source hides it, and None if
    there was nothing to show: a run without calls has no failed call."""

    name: str
    signals: tuple[str, ...]
    measure: Callable[[_Subject, Values], bool | None]


class Measures(NamedTuple):
    """A run's signals. `seen` and `hidden` hold one bit for each of `ASPECTS`."""

    values: Values
    seen: int
    hidden: int
    path: Path


def actions(calls: Iterable[Call], polling: Collection[str]) -> list[Call]:
    """The calls that can count as repeats: those that ran, polling aside."""
    return [call for call in calls if call.outcome != "not_run" and call.tool not in polling]


def novelty(calls: Sequence[Call]) -> float | None:
    """Distinct signatures over all calls. Past the cap it errs low, toward an alarm."""
    signatures = {call.signature for call in calls}
    # One call is always 1.0, which would hide thrashing in the runs that do real work.
    if len(calls) < 2 or None in signatures:
        return None
    return min(len(signatures), NOVELTY_CAP) / len(calls)


def _tools(subject: _Subject, values: Values) -> bool:
    if subject.hides_calls:
        return False
    if not subject.calls:
        values["no_tool", None, None] = 1
        return True
    values["calls", None, None] = len(subject.calls)
    for call in subject.calls:
        count = ("tool_count", call.tool, None)
        values["tool_used", call.tool, None] = 1
        values[count] = values.get(count, 0) + 1
    path: Sequence[tuple[str, ...]] = subject.path
    if len(path) < len(subject.calls):
        path = [tuple(dict.fromkeys(stage))[:_MAX_PARALLEL] for stage in path]
    for tool in path[0]:
        values["first_tool", tool, None] = 1
    for earlier, later in pairwise(path):
        for tool in earlier:
            for following in later:
                values["transition", tool, following] = 1
    for tool in path[-1]:
        values["transition", tool, None] = 1
    return True


def _iterations(subject: _Subject, values: Values) -> bool:
    if subject.iterations is None:
        return False
    values[ITERATIONS] = subject.iterations
    return True


def _parallel(subject: _Subject, values: Values) -> bool:
    if len(subject.path) < len(subject.calls):
        values["parallel", None, None] = 1
    return not subject.hides_calls and subject.iterations is not None


def _arguments(subject: _Subject, values: Values) -> bool | None:
    for call in subject.calls:
        if call.shape is None:
            return False
        for name, kind in call.shape.items():
            values["argument_shape", call.tool, f"{name}:{kind}"] = 1
    return _if_any(subject, subject.calls)


def _novelty(subject: _Subject, values: Values) -> bool:
    if (ratio := novelty(subject.actions)) is None:
        return False
    values["novelty", None, None] = ratio
    return True


def _loops(subject: _Subject, values: Values) -> bool | None:
    signatures = [call.signature for call in subject.actions]
    if None in signatures:
        return False
    if len(signatures) - len(set(signatures)) >= LOOP_LENGTHS[0] - 1:
        repeats = Counter((call.tool, call.signature) for call in subject.actions)
        for (tool, _), count in repeats.items():
            for length in LOOP_LENGTHS:
                if count >= length:
                    values["loop", None, str(length)] = values["loop", tool, str(length)] = 1
    return _if_any(subject, subject.actions)


def _outcomes(subject: _Subject, values: Values) -> bool | None:
    known = False
    for call in subject.calls:
        known = known or call.outcome != "unknown"
        if call.outcome in ("error", "not_run"):
            signal = "tool_error" if call.outcome == "error" else "not_run"
            values[signal, None, None] = values[signal, call.tool, None] = 1
    return known if subject.calls else _if_any(subject, subject.calls)


def _if_any(subject: _Subject, calls: list[Call]) -> bool | None:
    if subject.hides_calls:
        return False
    return True if calls else None


def _status(subject: _Subject, values: Values) -> bool:
    if subject.run.status == "error":
        values["run_error", None, None] = 1
    elif subject.run.status == "cancelled":
        values["run_error", None, "cancelled"] = 1
    return subject.run.status != "unknown"


def _delegation(subject: _Subject, values: Values) -> bool:
    # How often a run delegates shows only in its children, so the table adds `DELEGATIONS`.
    if subject.run.depth:
        values["delegation", None, "depth"] = subject.run.depth
    return True


def _gates(subject: _Subject, values: Values) -> bool:
    for gate in subject.run.gates or ():
        values["gate", None, f"{gate.kind}:{gate.gate or gate.kind}:{gate.outcome}"] = 1
    return subject.run.gates is not None


def _tokens(subject: _Subject, values: Values) -> bool:
    run = subject.run
    if run.input_tokens is None or run.output_tokens is None:
        return False
    values["tokens", None, None] = run.input_tokens + run.output_tokens
    values["tokens", None, "output"] = run.output_tokens
    return True


def _cost(subject: _Subject, values: Values) -> bool:
    if subject.run.cost_usd is None:
        return False
    values["cost", None, None] = subject.run.cost_usd
    return True


ASPECTS = (
    Aspect(
        "tool use",
        ("tool_used", "tool_count", "no_tool", "first_tool", "transition", "calls"),
        _tools,
    ),
    Aspect("iterations", ("iterations", "iteration_tail"), _iterations),
    Aspect("parallel calls", ("parallel",), _parallel),
    Aspect("arguments", ("argument_shape",), _arguments),
    Aspect("novelty", ("novelty",), _novelty),
    Aspect("loops", ("loop",), _loops),
    Aspect("tool errors", ("tool_error", "not_run"), _outcomes),
    Aspect("run errors", ("run_error",), _status),
    Aspect("delegation", ("delegation",), _delegation),
    Aspect("gates", ("gate",), _gates),
    Aspect("tokens", ("tokens",), _tokens),
    Aspect("cost", ("cost",), _cost),
)
ASPECT_OF = {signal: number for number, aspect in enumerate(ASPECTS) for signal in aspect.signals}
_MEASURES = [(1 << number, aspect.measure) for number, aspect in enumerate(ASPECTS)]


def aspect_bit(key: Key) -> int:
    """The bit of `Measures.hidden` that makes this signal unknown; 0 for context."""
    return 1 << ASPECT_OF[key[0]] if key[0] in ASPECT_OF else 0


def path_of(run: Run) -> Path:
    """The tools of each stage, in order."""
    return tuple(
        [
            (stage[0].tool,) if len(stage) == 1 else tuple(sorted(call.tool for call in stage))
            for stage in stages(run)
        ]
    )


def measure(run: Run, polling: Collection[str] = ()) -> Measures:
    """All signals of `run`. Repeats of the tools in `polling` are on purpose, and not counted."""
    calls = run.calls
    hides_calls = None in [step.calls for step in run.steps]
    subject = _Subject(
        run, calls, path_of(run), actions(calls, polling), hides_calls, iterations(run)
    )
    values: Values = {}
    seen = hidden = 0
    for bit, measure_aspect in _MEASURES:
        if shown := measure_aspect(subject, values):
            seen |= bit
        elif shown is not None:
            hidden |= bit
    if run.duration_ms is not None:
        values["latency", None, None] = run.duration_ms
    for name, score in run.scores.items():
        values["score", None, name] = score
    return Measures(values, seen, hidden, subject.path[:MAX_PATH])
