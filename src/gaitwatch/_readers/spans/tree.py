"""Divides a trace's spans among the runs that they belong to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec

from gaitwatch._readers.spans.span import Span, in_time

_WORK = frozenset({"model", "tool", "handoff"})
_NOT_A_LETTER = re.compile(r"[\W_]+")


class About(msgspec.Struct, frozen=True):
    """What a span and those above it say about the runs below."""

    session: str | None = None
    stated: dict[str, str] = {}
    labels: dict[str, str] = {}
    scores: dict[str, float] = {}

    def within(self, span: Span) -> "About":
        session = self.session or span.session
        if (
            session == self.session
            and span.stated.items() <= self.stated.items()
            and span.labels.items() <= self.labels.items()
            and not span.scores
        ):
            return self
        return About(
            session, self.stated | span.stated, self.labels | span.labels, self.scores | span.scores
        )


@dataclass(eq=False)
class Group:
    """The spans of one run. Its `head` is the span that covers it, if that has arrived."""

    id: str
    name: str | None
    head: Span | None
    about: About
    # Whether a span declares it an agent. Otherwise it gathers work that no agent claims.
    is_agent: bool
    parent: "Group | None" = None
    # Whether a tool span of the parent covers it.
    is_in_tool: bool = False
    spans: list[Span] = field(default_factory=list)
    # For a model or tool span, the nearest model or tool span of this run around it.
    around: dict[str, Span] = field(default_factory=dict)


class _Context(msgspec.Struct, frozen=True):
    # The nearest span, seen or not, that is not a framework's inner part.
    anchor: str
    about: About
    group: Group | None = None
    around: Span | None = None
    tool: Span | None = None


@lru_cache(maxsize=1024)
def fold(name: str | None) -> str:
    """A name as frameworks respell it: `Helm-Agent` and `helm_agent` are one."""
    return _NOT_A_LETTER.sub("", name or "").lower()


def unique(pieces: Iterable[Span]) -> dict[str, Span]:
    """Each span once, by id, with what its log records add."""
    spans: dict[str, Span] = {}
    logs: list[Span] = []
    for piece in pieces:
        if piece.kind == "log":
            logs.append(piece)
        elif (known := spans.setdefault(piece.id, piece)) is not piece and known != piece:
            spans[piece.id] = max(known, piece, key=_fullness)
    # The latest request is the one that the run is about.
    for log in sorted(logs, key=lambda log: (log.start or 0, _fullness(log)), reverse=True):
        if log.id in spans:
            spans[log.id] = filled(spans[log.id], log)
    return spans


def _fullness(span: Span) -> tuple[int, bytes]:
    encoded = msgspec.json.encode(span, order="sorted")
    return len(encoded), encoded


def filled(span: Span, other: Span) -> Span:
    """A copy of `span`, with its gaps filled from another record of the same event."""
    both = copy(span)
    both.asked, both.said = span.asked or other.asked, span.said or other.said
    both.user = span.user or other.user
    for name in ("owner", "session", "opening", "model", "provider", "cost_usd", "reply_id"):
        if getattr(span, name) is None:
            setattr(both, name, getattr(other, name))
    for name in ("input_tokens", "cached_tokens", "output_tokens"):
        if not getattr(span, name) and (count := getattr(other, name)) is not None:
            setattr(both, name, count)
    if _detail(other) > _detail(span):
        both.requests = other.requests
    both.asks_tools = span.asks_tools or other.asks_tools
    return both


def _detail(span: Span) -> tuple[int, int]:
    if span.requests is None:
        return -1, 0
    return len(span.requests), sum(each.call.signature is not None for each in span.requests)


def divide(spans: dict[str, Span]) -> list[Group]:
    """The trace's runs, each after its parent."""
    ordered = sorted(spans.values(), key=in_time)
    children: defaultdict[str | None, list[Span]] = defaultdict(list)
    for span in ordered:
        children[span.parent].append(span)
    walk = _Walk(spans, ordered)
    seen: set[str] = set()
    # What is left after the true tops hangs on a cycle, which is cut at its earliest span.
    for top in [*(span for span in ordered if span.parent not in spans), *ordered]:
        if top.id in seen:
            continue
        stack = [(top, _Context(top.parent or top.id, About()))]
        while stack:
            span, context = stack.pop()
            if span.id not in seen:
                seen.add(span.id)
                inner = walk.visit(span, context)
                if span.id in children:
                    stack += [(child, inner) for child in reversed(children[span.id])]
    return walk.finish()


class _Walk:
    def __init__(self, spans: dict[str, Span], ordered: list[Span]) -> None:
        self._spans = spans
        self._groups: dict[str, Group] = {}
        self._unclaimed: dict[str | None, Group] = {}
        self._owners = {
            span.parent: span.owner
            for span in ordered
            if span.owner and span.parent and span.kind in _WORK
        }
        # Parts that came before any work showed which run they are of, by anchor.
        self._waiting: defaultdict[str, list[Span]] = defaultdict(list)

    def visit(self, span: Span, context: _Context) -> _Context:
        about, group = context.about.within(span), context.group
        if self._starts_agent(span, context):
            name = span.name if span.kind == "agent" else span.owner
            made = Group(span.id, name, span, about, True, group, context.tool is not None, [span])
            self._groups[span.id] = made
            return _Context(span.id, about, made)
        if group is None and (span.kind in _WORK or span.kind == "guardrail"):
            group = self._gather(span, context.anchor, about)
        elif group and span.kind == "model" and context.tool and not group.is_agent:
            group = self._delegate(context.tool, group, about)
            context = _Context(context.anchor, about)
        if group is None:
            self._waiting[context.anchor].append(span)
            return _Context(context.anchor if span.kind == "part" else span.id, about)
        group.spans.append(span)
        if span.kind not in ("model", "tool"):
            return msgspec.structs.replace(context, about=about, group=group)
        if context.around:
            group.around[span.id] = context.around
        return _Context(span.id, about, group, span, span if span.kind == "tool" else context.tool)

    def _starts_agent(self, span: Span, context: _Context) -> bool:
        group = context.group
        if span.kind == "agent":
            # Two instrumentations can each open a span for one agent.
            is_repeat = group and group.is_agent and span.name and context.around is None
            return not (is_repeat and group and fold(span.name) == fold(group.name))
        if span.kind != "part" or span.owner is None:
            return False
        if span.parent is None:
            return True
        above = self._spans.get(span.parent)
        is_new = group is None or group.name != span.owner
        return above is not None and above.owner != span.owner and is_new

    def _gather(self, span: Span, anchor: str, about: About) -> Group:
        """The run for work outside any agent. It has the id that a late agent span would give."""
        owner = span.owner or self._owners.get(span.parent or "")
        if owner not in self._unclaimed:
            group = Group(anchor, owner, self._spans.get(anchor), about, False)
            self._unclaimed[owner] = self._groups.setdefault(anchor, group)
        return self._unclaimed[owner]

    def _delegate(self, tool: Span, parent: Group, about: About) -> Group:
        """Where no span marks agents, a tool that calls a model stands for one."""
        key = f"{tool.id}.1" if tool.id == parent.id else tool.id
        name = tool.call.tool if tool.call else None
        return self._groups.setdefault(key, Group(key, name, tool, about, False, parent, True))

    def finish(self) -> list[Group]:
        for group in self._groups.values():
            if not group.is_agent:
                group.spans += self._waiting.get(group.id, ())
            group.spans.sort(key=in_time)
        return list(self._groups.values())
