"""A log of whole requests repeats the conversation so far in each. This counts all of it once."""

from msgspec.structs import replace

from gaitwatch.vitals._exchange import Exchange


def without_history(roots: list[Exchange]) -> list[Exchange]:
    """One session's exchanges, in order, each with only the turns and the work that it adds."""
    kept = list(roots)
    before: int | None = None
    for number, root in enumerate(roots):
        if before is not None and (repeated := _repeated_turns(roots[before], root)):
            spoken = [i for i, moment in enumerate(root.moments) if moment.kind == "human"]
            first = spoken[repeated] if repeated < len(spoken) else spoken[-1] + 1
            kept[number] = replace(root, moments=root.moments[first:])
            if _holds_steps_of(roots[before], root):
                # Its tokens stay, unless the later one lists those again as well.
                has_work = kept[before].has_work and not root.has_tokens_by_step
                kept[before] = replace(kept[before], llm_calls=0, tool_calls=0, has_work=has_work)
            elif () in (root.trail or ())[:-1]:
                # Some of its steps are history, and nothing says which.
                kept[number] = replace(kept[number], llm_calls=None, tool_calls=None)
        if root.texts:
            before = number
    return kept


def _repeated_turns(earlier: Exchange, later: Exchange) -> int:
    old, new = earlier.texts, later.texts
    if len(new) <= 1:
        # The next request of a tool loop, as opposed to a prompt that the person typed again.
        is_waiting = earlier.trail is not None and earlier.trail[-1:] != [()]
        is_stopped = earlier.moments[-1].kind in ("interrupt", "rejection", "failure")
        goes_on = _holds_steps_of(earlier, later) and earlier.trail != later.trail
        return int(old == new and is_waiting and goes_on and not is_stopped)
    # A person can edit a turn, and a host can drop the oldest ones.
    shared = next(
        (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b),
        min(len(old), len(new)),
    )
    return shared or next((n for n in range(len(new) - 1, 0, -1) if old[-n:] == new[:n]), 0)


def _holds_steps_of(earlier: Exchange, later: Exchange) -> bool:
    old, new = earlier.trail, later.trail
    if old is None or new is None or new[: len(old)] != old:
        return False
    # Two requests that each list only their own answer look alike too.
    return len(new) > len(old) or (len(new) > 1 and earlier.texts == later.texts)
