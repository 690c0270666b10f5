"""The adoption summary, for the terminal."""

from gaitwatch._core.values import Json
from gaitwatch._core.wording import count
from gaitwatch._report.terminal import fact_sheet

_LAST = {"suppressed": ", with too few sessions", "not_analysed": ", without a window or a count"}


def render(summary: Json) -> str:
    if not summary["agents"]:
        return "No agent has a token. Issue one with gaitwatch vitals token issue AGENT.\n"
    headline = (
        f"Vitals have come from {summary['reporting']:,} of {count(summary['registered'], 'agent')}"
        f": {count(summary['sessions'], 'session')} in {count(summary['windows'], 'window')}."
    )
    facts = [
        (own["agent"], _line(own, len(summary["agents_by_vital"]))) for own in summary["agents"]
    ]
    return fact_sheet(headline, facts)


def _line(own: Json, vitals: int) -> str:
    parts = []
    if own["windows"]:
        parts.append(f"{count(own['sessions'], 'session')} in {count(own['windows'], 'window')}")
        parts.append(f"{len(own['vitals'])} of {vitals} vitals")
    if own["not_pooled"]:
        parts.append(f"{count(own['not_pooled'], 'upload')} not pooled")
    if own["last_report"]:
        parts.append(
            f"last report {own['last_report']:%Y-%m-%d}{_LAST.get(own['last_status'], '')}"
        )
    else:
        parts.append("no report yet")
    if own["last_heartbeat"]:
        parts.append(f"last heartbeat {own['last_heartbeat']:%Y-%m-%d}")
    return "; ".join(parts + ["token revoked"] * own["revoked"])
