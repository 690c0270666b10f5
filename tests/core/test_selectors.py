import pytest

from gaitwatch._core.errors import InputError
from gaitwatch._core.selectors import Selector, looks_like_selector, parse_selector
from tests.support.stores import day

NOW = day(20)


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("14d..7d", day(6), day(13)),
        ("1w", day(13), NOW),
        ("36h..now", day(18.5), NOW),
        ("..7d", None, day(13)),
        ("2026-01-05", day(4), day(5)),
        ("2026-01-05..", day(4), None),
        ("2026-01-05T14:00+02:00..2026-01-07", day(4.5), day(6)),
        ("14d,..2026-01-10", day(6), day(9)),
    ],
)
def test_windows(text, since, until):
    assert looks_like_selector(text)
    assert parse_selector(text, NOW) == Selector((), since, until)


@pytest.mark.parametrize("text", ["2026/01/05", "2026.1.5", "20260105", "ALL,2026-01-05"])
def test_a_day_is_that_day_however_it_is_spelt(text):
    assert parse_selector(text, NOW) == parse_selector("2026-01-05", NOW)


def test_the_last_day_of_the_calendar_is_refused():
    with pytest.raises(InputError, match="is no time"):
        parse_selector("9999-12-31", NOW)


def test_values_of_one_name_are_alternatives():
    selector = parse_selector("store:v=6, model=a=b ,v=7,7d", NOW)
    assert selector == Selector((("v", ("6", "7")), ("model", ("a=b",))), day(13), NOW)


@pytest.mark.parametrize("text", ["runs.jsonl", "../runs", "logs/v=7", "*.json", "-", "before"])
def test_paths_do_not_look_like_selectors(text):
    assert not looks_like_selector(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [("v=", "needs a name and a value"), ("7d..14d", "ends before"), ("3x..", "is no time")],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_selector(text, NOW)
