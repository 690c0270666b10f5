"""How often a vitals report claims what is not there, and whether it finds what is."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from benchmarks.harness import report
from gaitwatch.vitals import Observation, diagnose
from gaitwatch.vitals._observation import CATEGORIES, COMPLEXITIES

START = datetime(2026, 1, 1, tzinfo=UTC)
RATES = {"abandonment": 0.21, "gratitude": 0.34, "frustration": 0.18, "follow_up": 0.05}
REPORTS = 1000

Change = Callable[[np.random.Generator, dict[str, Any]], None]


def sessions(
    seed: int, size: int, change: Change | None = None, agent: str = "helper", unknown: float = 0
) -> list[Observation]:
    """Twenty tags of `size` sessions each, and 17 further slices that cut across them.

    All twelve vitals are alike everywhere. Quantities have long tails, and revisions are mostly 0.
    """
    random, total = np.random.default_rng(seed), 20 * size
    effort = random.lognormal(0, 1.2, total)

    def skewed(scale: float) -> Any:
        return scale * effort * random.lognormal(0, 0.6, total)

    vitals = {name: random.random(total) < rate for name, rate in RATES.items()} | {
        "revisions": random.negative_binomial(0.15, 0.3, total),
        "duration_s": skewed(200),
        "tokens": skewed(12_000).astype(int),
        "cost_usd": skewed(0.3),
        "first_response_ms": 800 * (1 + random.pareto(1.5, total)),
        "wall_time_s": skewed(300),
        "llm_calls": 1 + random.poisson(skewed(2)),
        "tool_calls": random.poisson(skewed(0.5)),
    }
    columns = {
        name: np.where(random.random(total) < unknown, None, values)
        for name, values in vitals.items()
    } | {
        "tag": random.permutation(total) % 20,
        "category": random.choice(CATEGORIES, total),
        "complexity": random.choice(COMPLEXITIES, total),
        "model": random.choice(["large-model", "small-model"], total),
        "hour": np.arange(total),
    }
    if change:
        change(random, columns)
    tags, hours = columns.pop("tag").tolist(), columns.pop("hour").tolist()
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [
        Observation(
            id=f"{agent}-{hour}",
            detector="simulation/1",
            agent=agent,
            ended_at=START + timedelta(hours=hour),
            tags=(f"topic-{tag}",),
            **dict(zip(columns, row, strict=True)),
        )
        for tag, hour, row in zip(tags, hours, rows, strict=True)
    ]


def frustrated(rate: float, where: Callable[[dict[str, Any]], Any]) -> Change:
    def change(random: np.random.Generator, columns: dict[str, Any]) -> None:
        chosen = where(columns)
        columns["frustration"][chosen] = (random.random(chosen.sum()) < rate).tolist()

    return change


def weak_topic(rate: float) -> Change:
    return frustrated(rate, lambda columns: columns["tag"] == 0)


def worse_lately(rate: float) -> Change:
    return frustrated(rate, lambda columns: columns["hour"] >= len(columns["hour"]) / 2)


def false_claims(reports: int, size: int, agents: int = 1, unknown: float = 0) -> float:
    """The share of reports with a claim of any kind: weakness, strength, trend or context."""
    claiming = 0
    for seed in range(reports):
        observations = [
            one
            for n in range(agents)
            for one in sessions(seed * agents + n, size, agent=f"agent-{n}", unknown=unknown)
        ]
        claiming += any(diagnosis.claims for diagnosis in diagnose(observations))
    return claiming / reports


def found(reports: int, size: int, change: Change, verdict: str, name: str) -> float:
    wanted = (verdict, name, "frustration")
    diagnoses = (diagnose(sessions(seed, size, change))[0] for seed in range(reports))
    hits = sum(any((c.verdict, c.name, c.vital) == wanted for c in d.claims) for d in diagnoses)
    return hits / reports


def main() -> None:
    for name, size, agents, unknown in (
        ("10 sessions a slice", 10, 1, 0),
        ("30 sessions a slice", 30, 1, 0),
        ("100 sessions a slice", 100, 1, 0),
        ("30 a slice, 40% unknown", 30, 1, 0.4),
        ("10 a slice, 3 agents", 10, 3, 0),
    ):
        share = false_claims(REPORTS, size, agents, unknown)
        figure = f"{share:.1%} of {REPORTS}"
        report(f"no difference, {name}: any claim", figure, "at most 5%", share <= 0.05)
    for size, rate in ((10, 0.58), (10, 0.9), (30, 0.58), (100, 0.38)):
        share = found(200, size, weak_topic(rate), "weakness", "topic-0")
        report(f"frustration {rate:.0%} against 18% in a slice of {size}: found", f"{share:.0%}")
    share = found(200, 30, worse_lately(0.33), "worse", "recent")
    report("frustration from 18% to 33%, 300 sessions a side: found", f"{share:.0%}")


if __name__ == "__main__":
    main()
