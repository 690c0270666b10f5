"""Observations to diagnose, an hour apart."""

from datetime import UTC, datetime, timedelta

from gaitwatch.vitals import Observation

START = datetime(2026, 1, 1, tzinfo=UTC)


def observed(number, *, hour=0, **fields):
    """`number` sessions. A list gives their values in turn, over and over."""
    return [
        Observation(
            **{"id": f"s{n}", "detector": "cues/1", "ended_at": START + timedelta(hours=hour + n)}
            | {k: v[n % len(v)] if isinstance(v, list) else v for k, v in fields.items()}
        )
        for n in range(number)
    ]
