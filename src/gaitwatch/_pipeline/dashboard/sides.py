"""What a page compares: two versions, two windows, or the runs on either side of an alert."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from gaitwatch._core.errors import InputError, TooFewRunsError
from gaitwatch._core.selectors import Selector, parse_moment
from gaitwatch._core.wording import count
from gaitwatch._drift.watch.alerts import Alert
from gaitwatch._pipeline.dashboard.periods import Agent
from gaitwatch._pipeline.dashboard.queries import ascending, of_agent
from gaitwatch._pipeline.dashboard.versions import FIELDS, Mark
from gaitwatch._pipeline.stores import Stores
from gaitwatch._pipeline.watching import Ledger
from gaitwatch._store.rows import microseconds, moment_of

# The parameters of a page's address.
Asked = Mapping[str, str]

BOUNDS = ("before_from", "before_to", "after_from", "after_to")
KEYS = ("alert", "agent", "by", "before", "after", *BOUNDS)

_WEEK = timedelta(7)
# For this long, a change of version is what an agent's state is about.
_NEWS = 2 * _WEEK
_ENOUGH, _PLENTY, _MOST_BEFORE = 30, 500, 2000


class Sides(NamedTuple):
    # Or else the name of the source that `watch` was given.
    before: Selector | str
    after: Selector
    names: tuple[str, str]
    over_time: bool


def sides_of(asked: Asked, stores: Stores, ledger: Ledger) -> Sides:
    if "alert" in asked:
        return _around(alert_in(ledger, asked["alert"]), stores, ledger)
    shared = of_agent(asked["agent"]) if "agent" in asked else Selector()
    if field := asked.get("by"):
        before, after = (asked.get(side, "").strip() for side in ("before", "after"))
        if not (before and after) or before == after:
            raise InputError(f"choose two different values of {field}.")
        names = f"{field} {before}", f"{field} {after}"
        return Sides(shared.narrow(field, before), shared.narrow(field, after), names, False)
    now = datetime.now(UTC)
    times = [parse_moment(asked[key], now) if asked.get(key) else None for key in BOUNDS]
    if times[1] is None and times[2] is None:
        raise InputError("say when the first window ends, or when the second one starts.")
    windows = (times[0], times[1] or times[2]), (times[2] or times[1], times[3])
    if any(since and until and since >= until for since, until in windows):
        raise InputError("a window ends before it starts.")
    names = _named(*windows[0]), _named(*windows[1])
    return Sides(shared.within(*windows[0]), shared.within(*windows[1]), names, True)


def _named(since: datetime | None, until: datetime | None) -> str:
    start, end = (time and f"{time:%Y-%m-%d %H:%M}" for time in (since, until))
    if start and end:
        return f"{start} to {end} UTC"
    return f"from {start} UTC" if start else f"until {end} UTC"


def alert_in(ledger: Ledger, number: str) -> Alert:
    for alert in ledger.alerts:
        if str(alert.id) == number.strip():
            return alert
    raise InputError(f"there is no alert {number:.20}. The store keeps the last 200.")


def _onset(alert: Alert, stores: Stores) -> int | None:
    """Its first run's place in the order of storing, which is the order that `watch` tests in."""
    places = ascending(stores, "seq", of_agent(alert.agent).narrow("id", alert.since_run))
    return int(places[-1]) if len(places) else None


def _around(alert: Alert, stores: Stores, ledger: Ledger) -> Sides:
    own = of_agent(alert.agent)
    if (onset := _onset(alert, stores)) is None:
        raise TooFewRunsError(f"the runs of alert {alert.id} are no longer in the store.")
    places = ascending(stores, "seq", own)
    after = places[places >= onset][: alert.runs if alert.state == "resolved" else None]
    name = f"{count(len(after), 'run')} from the start of alert {alert.id}"
    later = own._replace(stored=(onset, int(after[-1])))
    settled = (a for a in ledger.alerts if a.state == "accepted" and a.agent == alert.agent)
    normal = max((_onset(a, stores) or 0 for a in settled if a.id < alert.id), default=0)
    before = places[(places < onset) & (places >= min(normal, onset - 1))][-_MOST_BEFORE:]
    if len(before) < _ENOUGH and ledger.baseline:
        return Sides(ledger.baseline, later, (f"the baseline, {ledger.baseline}", name), True)
    earlier = own._replace(stored=(int(before[0]) if len(before) else 0, onset - 1))
    return Sides(earlier, later, (f"the {count(len(before), 'run')} before it", name), True)


def latest_against_earlier(
    stores: Stores, agent: Agent, marks: Sequence[Mark], alerts: Sequence[Alert]
) -> tuple[dict[str, str], str] | None:
    """The comparison that says how an agent is doing now, and its description."""
    asked = {"agent": agent.name or ""}
    accepted = (a.since for a in alerts if a.state == "accepted" and a.since)
    normal = of_agent(agent.name).within(max(accepted, default=None), None)
    times = ascending(stores, "started_at", normal)
    if len(times) < 2 or times[0] == times[-1] or 2 * agent.timed < agent.runs:
        for field in FIELDS:
            if len(values := list(stores.values(field, of_agent(agent.name)))) > 1:
                asked |= {"by": field, "before": values[-2], "after": values[-1]}
                return asked, f"{field} {values[-1]} against {values[-2]}"
        return None
    first, last = moment_of(int(times[0])), moment_of(int(times[-1]))

    def runs_before(moment: datetime) -> int:
        return int(np.searchsorted(times, microseconds(moment)))

    marks = [mark for mark in marks if runs_before(mark.at) >= _ENOUGH // 3]
    if marks and last - marks[-1].at <= _NEWS:
        split, mark = marks[-1].at, marks[-1]
        about = f"since {mark.field} went from {mark.old} to {mark.new}"
    elif runs_before(week := last - _WEEK) in range(len(times) // 2, len(times) - _ENOUGH):
        split, about = week, "its last week against the weeks before"
    else:
        # Too young or too quiet for whole weeks.
        recent = len(times) - _PLENTY if last - first > _NEWS else 0
        split = moment_of(int(times[max(len(times) // 2, recent)]))
        about = "its later runs against its earlier ones"
    start = min(split - 4 * _WEEK, moment_of(int(times[max(0, runs_before(split) - _PLENTY)])))
    settled = (m.at for m in marks if runs_before(split) - runs_before(m.at) >= _ENOUGH)
    if (start := max([first, start, *settled])) >= split:
        return None
    bounds = start, split, split, last + timedelta(seconds=1)
    return asked | dict(zip(BOUNDS, map(_text, bounds), strict=True)), about


def _text(moment: datetime) -> str:
    return moment.replace(tzinfo=None).isoformat()
