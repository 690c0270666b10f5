from datetime import UTC, datetime

import pytest

from gaitwatch._core.times import elapsed_ms, parse_time

MOMENT = datetime(2026, 1, 5, 9, tzinfo=UTC)
SECONDS = int(MOMENT.timestamp())


@pytest.mark.parametrize(
    "value",
    [
        "2026-01-05T09:00:00Z",
        "2026-01-05T09:00:00",
        "2026-01-05T11:00:00.000000000+02:00",
        " 2026-01-05 09:00:00 UTC",
        "2026-01-05 10:00:00 +0100",
        "2026/1/5 9:00",
        "Mon, 05 Jan 2026 09:00:00 GMT",
        str(SECONDS),
        *(SECONDS * 1000**power for power in range(4)),
    ],
)
def test_spellings_of_one_moment_agree(value):
    assert parse_time(value) == MOMENT


@pytest.mark.parametrize(
    "value",
    [
        "01/02/2026",
        "Jan 5 2026 9:00 PM",
        "5 Jan 2026 09:00 CET",
        20260105090000,
        "2026-13-01",
        "0001-01-01T00:00:00+10:00",
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59Z",
        12.5,
        True,
        [],
    ],
)
def test_ambiguous_or_impossible_time_is_unknown(value):
    assert parse_time(value) is None


def test_time_that_runs_backwards_is_no_duration():
    later = parse_time(SECONDS + 1.5)
    assert (elapsed_ms(MOMENT, later), elapsed_ms(later, MOMENT)) == (1500, None)
