"""How every view writes a number, a time or an answer."""

import math
from datetime import datetime

ANSWERS = {True: "yes", False: "no", None: "unknown"}


def percent(share: float) -> str:
    """Whole percents, except where that would turn "few" into "none" or "most" into "all"."""
    value = 100 * share
    if 0 < value < 1:
        return number(float(f"{value:.1g}")) + "%"
    return f"{min(value, 99.9):.1f}%" if 99 < value < 100 else f"{value:.0f}%"


def number(value: float) -> str:
    size = abs(value)
    if size >= 100 or size == 0:
        return f"{value:,.0f}"
    decimals = 1 if size >= 10 else 2 if size >= 0.1 else 1 - math.floor(math.log10(size))
    return f"{value:.{decimals}f}".rstrip("0").removesuffix(".")


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${number(amount)}"


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def between(first: datetime, last: datetime) -> str:
    return f"{first:%Y-%m-%d %H:%M} to {when(last)}"
