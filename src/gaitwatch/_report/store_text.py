"""What a store holds, for the terminal."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from gaitwatch._core.wording import count, most_common
from gaitwatch._report.notation import between
from gaitwatch._report.terminal import fact_sheet


def render(info: Mapping[str, Any]) -> str:
    size = f"{info['bytes'] / 1e6:,.1f} MB"
    parts = f"{count(info['segments'], 'segment')}, and {count(info['inbox'], 'run')} in the inbox"
    facts = [("Format", f"version {info['format_version']}; {parts}")]
    if info["earliest"]:
        times = (datetime.fromisoformat(info[end]) for end in ("earliest", "latest"))
        facts.append(("Time", between(*times)))
    facts += [(name, most_common(values, 8)) for name, values in info["values"].items()]
    if info["sessions"]:
        facts.append(("Vitals", count(info["sessions"], "session")))
    if info["dropped"]:
        facts.append(("Dropped", f"{count(info['dropped'], 'run')} that agents could not store"))
    facts += [("Damaged", f"{path}. See gaitwatch store repair.") for path in info["damaged"]]
    headline = f"{count(info['runs'], 'run')} in {info['store']}, {size}."
    return fact_sheet(headline, facts)
