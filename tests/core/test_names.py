import pytest

from gaitwatch._core.names import as_key, as_label, as_name, case_of, printable


@pytest.mark.parametrize(
    ("value", "label"),
    [(" v7 ", "v7"), (7, "7"), (7.0, "7"), (0.5, "0.5"), (True, "true"), ("EU west", "EU west")],
)
def test_short_scalars_are_labels(value, label):
    assert as_label(value) == label


@pytest.mark.parametrize(
    "value",
    [
        "please cancel my flight to Oslo",
        "Where is it?",
        "Cancel it.",
        "two\nlines",
        "ann@example.org",
        "请帮我取消订单。",
        "x" * 65,
        "",
        float("nan"),
        ["a"],
        None,
    ],
)
def test_free_text_and_non_scalars_are_no_labels(value):
    assert as_label(value) is None


def test_free_text_as_a_key_is_replaced_by_its_hash():
    assert as_key("ticket-17") == "ticket-17"
    assert as_key("Where is my order?") == case_of(" Where  is\r\nmy order? ")
    assert "ann" not in as_key("ann@example.org")
    assert case_of("Z\u00fcrich") == case_of("Zu\u0308rich")


def test_long_names_are_cut_but_stay_distinct():
    one, other = as_name("x" * 300 + "a"), as_name("x" * 300 + "b")
    assert one != other
    assert len(one) < 60


def test_names_can_always_be_encoded_and_printed():
    assert as_name("a\ud800") == r"a\ud800"
    assert printable("a\x1b[2J\n") == r"a\x1b[2J\n"
