import math

import pytest

from gaitwatch._core.intervals import around_median, wilson


def test_wilson_matches_known_bounds():
    assert wilson(5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert wilson(0, 10) == (0, pytest.approx(0.2775, abs=1e-4))
    assert wilson(10, 10) == (pytest.approx(0.7225, abs=1e-4), 1)
    assert wilson(0, 0) == (0, 1)


@pytest.mark.parametrize("total", [6, 10, 57, 2000])
def test_median_interval_is_the_narrowest_that_covers_95_percent(total):
    low, high = around_median(range(total))

    def missed(rank):
        return 2 * sum(math.comb(total, k) for k in range(rank + 1)) / 2**total

    assert low + high == total - 1
    assert missed(low) <= 0.05 < missed(low + 1)


def test_five_values_give_no_median_interval():
    assert around_median(range(5)) is None
    assert around_median([]) is None
