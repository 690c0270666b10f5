"""Compares two sets of runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist

from gaitwatch._core.errors import InputError
from gaitwatch._core.run import Run
from gaitwatch._core.severity import SEVERITIES
from gaitwatch._drift import findings, folding, permutation, wording
from gaitwatch._drift.group import Group
from gaitwatch._drift.matching import NONE
from gaitwatch._drift.mix import mix_shifts
from gaitwatch._drift.notes import names, notes
from gaitwatch._drift.part import Part
from gaitwatch._drift.permutation import Scores, Verdict
from gaitwatch._drift.profiles import profile
from gaitwatch._drift.result import Comparison, Finding, MixShift, Side
from gaitwatch._drift.sampling import one_per_session
from gaitwatch._drift.settings import Settings
from gaitwatch._drift.table import Table

# Enough to find, four times in five, a rate that moves by 50 points.
_RUNS_NEEDED = 30
_POWER_Z = NormalDist().inv_cdf(0.8)
_MOST_TRIFLES = 5

# The numbers of a table's rows that are before, and those that are after.
Sides = Sequence[list[int]]


def compare(
    before: Iterable[Run],
    after: Iterable[Run],
    *,
    match_on: str | None = None,
    alpha: float = 0.05,
    ignore: Iterable[str] = (),
    aliases: Mapping[str, str] | None = None,
    polling: Iterable[str] = (),
    min_rate: float = Settings.min_rate,
    min_ratio: float = Settings.min_ratio,
    min_relative: float = Settings.min_relative,
) -> Comparison:
    """Say whether behaviour differs between two sets of runs, and how.

    `match_on` names a field or label, `"folder"`, `"file"` or `"none"`; by default runs are
    matched on case, or else on task. `alpha` bounds the chance of a false `drift`. `ignore` takes
    signals, tools and `"signal:tool"`; `aliases` maps a tool's old name to its new one; `polling`
    names tools that repeat on purpose. A rate counts once it moves by `min_rate` or by the factor
    `min_ratio`, and a quantity once it moves by the share `min_relative`.
    """
    settings = Settings(
        match_on=match_on,
        alpha=alpha,
        ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        aliases=dict(aliases or {}),
        polling=frozenset([polling] if isinstance(polling, str) else polling),
        min_rate=min_rate,
        min_ratio=min_ratio,
        min_relative=min_relative,
    )
    for side in (before, after):
        if isinstance(side, str) or hasattr(side, "__fspath__"):
            raise TypeError("compare() takes runs, not a path: pass gaitwatch.read(path).")
    table = Table([[Part(settings).extend(side)] for side in (before, after)])
    return compare_rows(table, sides_by_source(table), settings)


def sides_by_source(table: Table) -> Sides:
    return [(table.source == source).nonzero()[0].tolist() for source in (0, 1)]


def compare_rows(table: Table, sides: Sides, settings: Settings) -> Comparison:
    _check_match_field(table, sides, settings)
    agents, remarks = _by_agent(table, sides, settings)
    groups = [Group(table, agent, own, settings) for agent, own in agents.items() if all(own)]
    groups.sort(key=lambda group: (-len(group.rows), group.agent or ""))
    scores = {group: permutation.score(group, settings) for group in groups if len(group.tested)}
    verdict = permutation.decide(list(scores.values()), settings.alpha) if scores else None
    profiles = [profile(g, scores[g].moves if g in scores else (), settings) for g in groups]
    before, after = (
        Side(
            len(side),
            len(side) - sum(group.matched[number] for group in groups),
            sum((entry.before, entry.after)[number].tested for entry in profiles),
        )
        for number, side in enumerate(sides)
    )
    comparison = Comparison(
        verdict="not_enough_data",
        p_value=verdict and findings.rounded(verdict.p_value),
        alpha=settings.alpha,
        matched_on=groups[0].matching.on if groups else NONE,
        before=before,
        after=after,
        findings=[],
        mix_shift=_mix(table, agents, groups, settings),
        agents=profiles,
    )
    weights = [g.weight for g, entry in zip(groups, profiles, strict=True) if entry.enough_data]
    if verdict and verdict.p_value <= settings.alpha + 1e-12:
        comparison.verdict = "drift"
        comparison.findings = _findings(scores, verdict, settings.alpha)
    elif verdict and weights:
        comparison.verdict = "no_drift"
        comparison.detectable = _detectable(min(weights), verdict, settings)
        comparison.too_small = _trifles(scores, settings.alpha)
    else:
        comparison.runs_needed = _RUNS_NEEDED
    comparison.summary = wording.headline(comparison, profiles[0].strata if profiles else 0)
    comparison.notes = [*remarks, *notes(comparison, table, groups, settings)]
    return comparison


def _check_match_field(table: Table, sides: Sides, settings: Settings) -> None:
    name = settings.match_on
    if name is None or name == NONE:
        return
    for word, side in zip(("before", "after"), sides, strict=True):
        if side and all(table.rows[number].match is None for number in side):
            raise InputError(f'no run {word} has a "{name}" to match on. {known_fields(table)}')


def known_fields(table: Table) -> str:
    fields = ["agent", "task", "case", "session", "model", "folder", "file", *table.label_names]
    return f"The fields are {', '.join(fields[:30])}."


def _by_agent(
    table: Table, sides: Sides, settings: Settings
) -> tuple[dict[str | None, Sides], list[str]]:
    agents: dict[str | None, Sides] = defaultdict(lambda: ([], []))
    for number, side in enumerate(sides):
        for row in side:
            agents[table.rows[row].agent][number].append(row)
    only_before, only_after = (
        sorted((agent for agent, own in agents.items() if not own[other]), key=str)
        for other in (1, 0)
    )
    if len(agents) == 2 and len(only_before) == len(only_after) == 1:
        remark = f"The agent is {names(only_before)} before and {names(only_after)} after."
        return {only_after[0]: sides}, [remark] * (settings.split_on != "agent")
    lonely = (("before", only_before), ("after", only_after))
    return agents, [
        f"Agents seen only {word}: {names(of)}." for word, of in lonely if of and all(sides)
    ]


def _findings(scores: Mapping[Group, Scores], verdict: Verdict, alpha: float) -> list[Finding]:
    ranked: list[tuple[float, float, Finding]] = []
    for (group, entry), p_value in zip(scores.items(), verdict.diffuse_p_values, strict=True):
        causes = folding.fold(group, entry.moves, alpha)
        for cause in causes:
            finding = findings.of_cause(group, cause, alpha)
            ranked.append((folding.rank(cause.lead), -round(abs(cause.lead.z), 3), finding))
        if not causes and p_value <= alpha:
            ranked.append((float("inf"), p_value, findings.diffuse(group, entry.moves, p_value)))
    ranked.sort(key=lambda entry: (-SEVERITIES.index(entry[2].severity), entry[:2]))
    return [finding for _, _, finding in ranked]


def _detectable(weight: float, verdict: Verdict, settings: Settings) -> float:
    # A rate near one half varies most, so this holds for every rate.
    change = (max(verdict.critical_z, permutation.MOVER_Z) + _POWER_Z) * 0.5 / weight**0.5
    return round(min(1.0, max(change, settings.min_rate)), 3)


def _trifles(scores: Mapping[Group, Scores], alpha: float) -> list[Finding]:
    small = [
        (group, move)
        for group, entry in scores.items()
        for move in entry.moves
        if not move.counts and move.p_value <= alpha
    ]
    small.sort(key=lambda entry: folding.rank(entry[1]))
    return [findings.of_move(group, move) for group, move in small[:_MOST_TRIFLES]]


def _mix(
    table: Table, agents: Mapping[str | None, Sides], groups: Sequence[Group], settings: Settings
) -> list[MixShift]:
    independent = {
        agent: [[table.rows[n] for n in one_per_session(table.rows, side)] for side in own]
        for agent, own in agents.items()
    }
    by_agent = [[agent for agent, own in independent.items() for _ in own[n]] for n in (0, 1)]
    shifts = mix_shifts("agent", None, by_agent, settings)
    for group in groups:
        own, on = independent[group.agent], group.matching.on
        tasks = [[row.task for row in side] for side in own]
        comparable = settings.split_on != "task" and all(map(any, tasks))
        found = mix_shifts("task", group.agent, tasks, settings) if comparable else []
        if not found and on not in ("task", NONE):
            values = [[row.match or row.case for row in side] for side in own]
            found = mix_shifts(on, group.agent, values, settings)
        shifts += found
    return shifts
