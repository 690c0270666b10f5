import pytest

from tests.support.runs import save, simulate, without
from tests.support.stores import day, put

GONE = without("search")


def period(seed, start, *groups, label="prompt"):
    """Each group is (runs, the label's value, how they behave)."""
    return [
        run
        for n, (count, value, change) in enumerate(groups)
        for run in simulate(count, seed + n, change, labels={label: value}, started_at=day(start))
    ]


@pytest.fixture(params=["store", "files"])
def attributed(request, cli, tmp_path):
    def compare(before, after, label="prompt"):
        runs = period(10, 0, *before, label=label) + period(20, 9, *after, label=label)
        if request.param == "store":
            put(tmp_path, runs)
            words = ["14d..7d", "7d", "--now", "2026-01-15", "--store", tmp_path]
        else:
            words = [save(tmp_path / "runs.jsonl", runs), "--split-at", "2026-01-05"]
        found = cli("compare", *words, "--format", "json").json()
        assert found["verdict"] == "drift"
        return [(own["label"], own["within"], own["remains"]) for own in found["attribution"]]

    return compare


@pytest.mark.parametrize("label", ["model", "status"])
def test_change_that_vanishes_within_a_value_is_put_down_to_the_label(attributed, label):
    found = attributed([(120, "6", None)], [(80, "6", None), (80, "7", GONE)], label)
    assert found == [(label, "6", False)]


def test_change_that_remains_within_a_value_is_not(attributed):
    found = attributed([(60, "6", None)], [(40, "6", GONE), (40, "7", GONE)])
    assert found == [("prompt", "6", True)]


@pytest.mark.parametrize("overlap", [0, 2])
def test_without_enough_overlap_it_cannot_tell(attributed, overlap):
    found = attributed([(50, "6", None)], [(overlap, "6", None), (50, "7", GONE)])
    assert found == [("prompt", None, None)]


def test_label_that_stayed_is_not_mentioned(attributed):
    assert attributed([(40, "6", None)], [(40, "6", GONE)]) == []
