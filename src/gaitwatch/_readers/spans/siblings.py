"""Finds delegation between agents whose spans stand side by side, as after a handoff."""

from collections import defaultdict

from gaitwatch._readers.spans.span import Span, in_time
from gaitwatch._readers.spans.tree import Group, fold

# How many earlier siblings are looked at, so that a batch of agents in one trace stays linear.
_LOOK_BACK = 50


def link_siblings(groups: list[Group]) -> None:
    """Give each agent that an earlier sibling delegated to that sibling as its parent."""
    if len(groups) < 2:
        return
    families: defaultdict[str | None, list[tuple[Span, Group]]] = defaultdict(list)
    for group in groups:
        if group.is_agent and group.head:
            families[group.head.parent].append((group.head, group))
    for family in families.values():
        family.sort(key=lambda member: in_time(member[0]))
        for place, (head, group) in enumerate(family):
            earlier = [other for _, other in reversed(family[max(place - _LOOK_BACK, 0) : place])]
            if caller := next((other for other in earlier if _covers(other, head)), None):
                group.parent, group.is_in_tool = caller, True
            elif head.handed_from:
                named = (other for other in earlier if other.name == head.handed_from)
                group.parent = next(named, group.parent)
            elif earlier and _hands_over(earlier[0], head):
                group.parent = earlier[0]


def _covers(caller: Group, head: Span) -> bool:
    """Whether the agent ran wholly within a tool that is named after it."""
    return any(
        span.call
        and head.name
        and (span.start or 0) <= (head.start or 0) <= (head.end or 0) <= (span.end or -1)
        and fold(head.name) in fold(span.call.tool)
        for span in caller.spans
    )


def _hands_over(group: Group, head: Span) -> bool:
    work = [span for span in group.spans if span.kind in ("model", "tool", "handoff")]
    if not work or (work[-1].start or 0) > (head.start or 0):
        return False
    last = work[-1]
    tools = [last.call.tool] if last.call else [each.call.tool for each in last.requests or ()]
    if last.kind == "handoff" or any(tool.startswith("transfer_to_") for tool in tools):
        return True
    # With content off: it ended well on asking for a tool that never ran, and another took over.
    is_over = group.head and group.head.status == "ok" and group.name != head.name
    return bool(is_over and last.asks_tools and last.requests is None)
