"""The protocol's I1 to I7. The audit's tests hold I5, and the other half of I1."""

import msgspec
import pytest

from gaitwatch import InputError
from gaitwatch.vitals import diagnose
from gaitwatch.vitals._diagnosis.composite import DEFAULT_WEIGHTS, read_weights
from gaitwatch.vitals._diagnosis.consistency import flags
from tests.support.diagnoses import observed


def change(before, after, **options):
    [one] = diagnose(observed(20, **before) + observed(20, hour=20, **after), **options)
    return one


def pleasing_at_a_price(**options):
    before, after = {"frustration": True, "tokens": 100}, {"frustration": False, "tokens": 900}
    return change(before, after, **options).composite


def test_i1_a_steadily_higher_frustration_rate_costs_an_agent_nothing():
    candid = observed(80, agent="candid", frustration=[True] + [False] * 3, tokens=100)
    rosy = observed(80, agent="rosy", frustration=[True] + [False] * 19, tokens=100)
    first, second = diagnose(candid + rosy)
    assert first.composite.score == second.composite.score == 0
    assert first.claims == second.claims == []
    assert first.summary.partition(". ")[2] == second.summary.partition(". ")[2] != ""


@pytest.mark.parametrize("thanked", "abc")
def test_i2_agents_come_in_name_order_whatever_their_vitals(thanked):
    given = [one for n in "cab" for one in observed(20, agent=n, gratitude=n == thanked)]
    assert [one.agent for one in diagnose(given)] == ["a", "b", "c"]


def test_i2_a_composite_cannot_be_narrowed_to_one_vital():
    with pytest.raises(InputError, match="must each have 20%"):
        pleasing_at_a_price(weights=dict.fromkeys(DEFAULT_WEIGHTS, 0) | {"gratitude": 1})


def test_i3_implausible_figures_are_flagged_and_kept_out_of_the_composite_only():
    odd = {"gratitude": True, "abandonment": [True, False], "tokens": 100}
    one = change({"gratitude": False, "abandonment": False, "tokens": 100}, odd)
    assert "grateful in 100% of sessions and yet to abandon 50%" in one.flags[0]
    assert one.composite.score is None
    assert one.claims


def test_i3_flags_silent_detectors_and_impossible_quantiles():
    assert flags({"gratitude": 0, "frustration": 0, "abandonment": 0}, {})
    assert flags({}, {"tokens": (9, 8)})
    assert not flags({"gratitude": 0.9, "abandonment": 0.5}, {"tokens": (9, None)})
    assert not flags({"frustration": 0}, {})


@pytest.mark.parametrize(("inside", "others", "claims"), [(9, 50, 0), (50, 9, 0), (10, 10, 1)])
def test_i4_a_claim_needs_ten_known_sessions_on_each_side(inside, others, claims):
    given = observed(inside, category="debug", frustration=True, ended_at=None)
    given += observed(others, category="plan", frustration=False, ended_at=None)
    given += observed(30, category=["debug", "plan"], ended_at=None)
    assert len(diagnose(given)[0].claims) == claims


def test_i4_a_difference_under_two_sigma_is_no_claim():
    given = observed(20, category="debug", frustration=[True, False])
    given += observed(20, category="plan", frustration=[True, False, False, False])
    [one] = diagnose(given)
    assert one.is_judged
    assert one.claims == []


def test_i6_an_operators_weights_count_but_are_not_shown():
    composite = pleasing_at_a_price(weights={"frustration": 73.19})
    assert composite.score > pleasing_at_a_price().score
    assert (composite.inputs, composite.weights) == (["frustration", "tokens"], "operator")
    assert b"73" not in msgspec.json.encode(composite)


def test_i7_pleasing_people_at_any_price_gains_nothing():
    assert pleasing_at_a_price().score == 0
    better = change({"frustration": True, "tokens": 900}, {"frustration": False, "tokens": 100})
    assert better.composite.score == 100


def test_i7_savings_never_make_worse_service_a_good_score():
    before = {"frustration": False, "gratitude": [True, False], "tokens": 900}
    one = change(before, before | {"frustration": True, "tokens": 100})
    assert one.composite.score is None
    assert "service got worse" in one.composite.withheld


@pytest.mark.parametrize(
    ("fields", "missing"), [({"gratitude": True}, "operational"), ({"tokens": 5}, "service")]
)
def test_i7_no_composite_without_both_kinds(fields, missing):
    composite = change(fields, fields).composite
    assert composite.score is None
    assert f"no {missing} vital" in composite.withheld


@pytest.mark.parametrize("text", ["Tokens: 20\r\n\r\ncost_usd:\r\n", '{\n\t"tokens": 20\n}'])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_weights_are_read_as_people_save_them(tmp_path, text, encoding):
    (file := tmp_path / "weights").write_bytes(text.encode(encoding))
    assert read_weights(file) == {**DEFAULT_WEIGHTS, "tokens": 20}


@pytest.mark.parametrize("text", ["joy: 77", "tokens: -77", "tokens: nan", "- 77", "a: 77: b"])
def test_bad_weights_name_the_file_and_repeat_no_weight(tmp_path, text):
    (file := tmp_path / "weights.yaml").write_text(text)
    with pytest.raises(InputError, match=r"weights\.yaml") as error:
        read_weights(file)
    assert "77" not in str(error.value).replace(str(file), "")
