"""Which labels changed along with behaviour, and whether they account for it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from gaitwatch._drift.result import Attribution, Comparison
from gaitwatch._drift.totals import Census

# A label has changed once this share of runs would need another value to undo it.
_CHANGED = 0.2
_MOST_LABELS = 3
# More values than this are ids, which always change.
_MOST_VALUES = 20
_UNSET = "(none)"


def attribute(
    comparison: Comparison, censuses: Sequence[Census], within: Callable[[str, str], Comparison]
) -> Iterator[Attribution]:
    """For the first finding. `within` compares again, over the runs with one value of a label."""
    lead = comparison.findings[0]
    totals = [census.get(lead.agent) or next(iter(census.values())) for census in censuses]
    labels: dict[str, tuple[Counter[str], Counter[str]]] = defaultdict(
        lambda: (Counter(), Counter())
    )
    for number, own in enumerate(totals):
        for (name, value), runs in own.labels.items():
            labels[name][number][value] = runs
    changed = []
    for name, counts in labels.items():
        before, after = (_shares(c, own.runs) for c, own in zip(counts, totals, strict=True))
        moved = sum(max(0, share - before.get(value, 0)) for value, share in after.items())
        if moved >= _CHANGED and len(before | after) <= _MOST_VALUES:
            changed.append((-round(moved, 6), name, before, after))
    for _, name, before, after in sorted(changed)[:_MOST_LABELS]:
        shared = labels[name][0] & labels[name][1]
        common = max(sorted(shared), key=shared.__getitem__, default=None)
        remains = None if common is None else _remains(comparison, within(name, common))
        yield Attribution(
            label=name,
            before=before,
            after=after,
            within=None if remains is None else common,
            remains=remains,
            summary=f"{name} went from {_mix(before)} to {_mix(after)}. "
            + _VERDICTS[remains].format(f"{name}={common}"),
        )


_VERDICTS = {
    True: "The change remains within {}, so that is not the only cause.",
    False: "Within {} the change does not show, so that is the likely cause.",
    None: "No value has enough runs on both sides to tell the two changes apart.",
}


def _shares(counts: Counter[str], runs: int) -> dict[str, float]:
    ordered = sorted((counts + Counter({_UNSET: runs - counts.total()})).items())
    return {value: count / runs for value, count in sorted(ordered, key=lambda item: -item[1])}


def _mix(shares: dict[str, float]) -> str:
    if len(shares) == 1:
        return next(iter(shares))
    return " and ".join(f"{value} ({share:.0%})" for value, share in list(shares.items())[:3])


def _remains(overall: Comparison, narrowed: Comparison) -> bool | None:
    lead = overall.findings[0]
    for finding in (f for found in narrowed.findings for f in (found, *found.related)):
        is_same = (finding.signal, finding.tool) == (lead.signal, lead.tool)
        agrees = (finding.matched_change or 0) * (lead.matched_change or 0) >= 0
        if finding.agent == lead.agent and ((is_same and agrees) or lead.signal == "diffuse"):
            return True
    is_judged = any(own.enough_data and own.agent == lead.agent for own in narrowed.agents)
    # Finding nothing proves nothing where a change of that size could not have shown.
    size = abs(lead.matched_change or 0) if lead.unit == "share" else 1
    return False if is_judged and (narrowed.detectable or 0) <= 1.5 * size else None
