import json
from dataclasses import dataclass
from datetime import date
from enum import Enum, StrEnum
from hashlib import sha256
from pathlib import PurePosixPath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitwatch._core.signature import make_call


def signature(arguments):
    return make_call("t", arguments).signature


def hashed(canonical):
    return "t:" + sha256(canonical.encode()).hexdigest()[:16]


def test_signature_is_the_tool_and_sixteen_hex_digits():
    assert make_call("search", {}).signature == "search:44136fa355b3678a"


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ('{"b": 2, "a": {"d": [1, {"f": 0, "e": 0}]}}', '{"a":{"d":[1,{"e":0,"f":0}]},"b":2}'),
        ('{"a": 1.0}', '{"a":1}'),
        ('{"a": [1.0, -0.0, 2.50]}', '{"a":[1,0,2.5]}'),
        ('{"a": true}', '{"a":true}'),
        ('{"a": 1e16}', '{"a":10000000000000000}'),
        ('{"a": 1e-7}', '{"a":1e-07}'),
        ('{"a": 123456789012345678901234567890}', '{"a":123456789012345678901234567890}'),
        ('{"a": NaN, "b": -Infinity, "c": 1e999}', '{"a":NaN,"b":-Infinity,"c":Infinity}'),
        (r'{"a": "\u00e9\ud83d\ude00\/"}', '{"a":"é😀/"}'),
        (r'{"a": "\ud800"}', r'{"a":"\ud800"}'),
        (r'{"a": "\u000a\u001f\""}', r'{"a":"\n\u001f\""}'),
        ('{"😀": 1, "\uffff": 1, "a": 1, "B": 1}', '{"B":1,"a":1,"\uffff":1,"😀":1}'),
        ("[2, 1.0]", "[2,1]"),
    ],
)
def test_canonical_form_is_fixed_for_text_and_objects(text, canonical):
    assert signature(text) == signature(json.loads(text)) == hashed(canonical)


def test_one_equals_one_point_zero_but_not_true_or_text():
    assert signature({"a": 1}) == signature({"a": 1.0})
    assert len({signature({"a": value}) for value in (1, True, "1")}) == 3


def test_empty_text_is_a_call_without_arguments():
    assert make_call("t", "") == make_call("t", " \n") == make_call("t", {})


def test_arguments_that_were_not_recorded_are_unknown():
    call = make_call("t", None)
    assert (call.signature, call.shape) == (None, None)


@pytest.mark.parametrize("text", ['{"q": "cut of', "ls -la", "[" * 100_000], ids=len)
def test_text_that_is_not_json_is_hashed_trimmed(text):
    call = make_call("t", f" {text}\n")
    assert (call.signature, call.shape) == (hashed(text), {"$": "string"})


def test_cycle_is_cut_where_it_closes_but_a_repeat_is_not():
    cycle = {"a": 1}
    cycle["self"] = cycle
    shared = [1]
    assert signature(cycle) == hashed('{"a":1,"self":"<nested>"}')
    assert signature({"a": shared, "b": shared}) == hashed('{"a":[1],"b":[1]}')


def test_object_whose_repr_raises_is_named_by_its_type():
    class Hostile:
        def __repr__(self):
            raise RuntimeError

    assert signature({"a": Hostile(), "b": 1}) == hashed('{"a":"<Hostile>","b":1}')


def test_memory_addresses_do_not_tell_calls_apart():
    one, other = object(), object()
    assert signature({"a": one}) == signature({"a": other})


@dataclass
class Point:
    x: float


class Colour(Enum):
    RED = "red"


class Key(StrEnum):
    A = "a"


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ((1, 2), [1, 2]),
        ({3, 1, 2}, [1, 2, 3]),
        ({1: "x"}, {"1": "x"}),
        (Point(1.0), {"x": 1}),
        (Colour.RED, "red"),
        (Key.A, "a"),
        (date(2026, 1, 5), "2026-01-05"),
        (PurePosixPath("a/b"), "a/b"),
        (np.array([1.0, 2.5]), [1, 2.5]),
        (np.int64(3), 3),
    ],
)
def test_python_values_sign_as_the_json_a_model_would_send(value, plain):
    assert make_call("t", {"a": value}) == make_call("t", {"a": plain})


def test_shape_holds_names_and_types_of_the_top_level():
    arguments = {"s": "x", "i": 1, "f": 1.5, "b": True, "n": None, "l": [1], "o": {"deep": 1}}
    assert list(make_call("t", arguments).shape.values()) == [
        *("string", "number", "number", "boolean", "null", "array", "object")
    ]


@pytest.mark.parametrize(
    ("arguments", "shape"),
    [
        ("[1]", {"$": "array"}),
        ("3", {"$": "number"}),
        ({"ann@example.org": 1, "a whole sentence": 1}, {"*": "number"}),
        ({f"k{number}": 1 for number in range(33)}, {"$": "object"}),
    ],
)
def test_shape_never_holds_data(arguments, shape):
    assert make_call("t", arguments).shape == shape


def test_content_is_attached_only_on_request_and_is_a_copy():
    arguments = {"q": "x"}
    call = make_call("t", arguments, content=True)
    arguments["q"] = "changed"
    assert call.content.arguments == {"q": "x"}
    assert make_call("t", arguments).content is None


TEXT = st.text(st.characters(exclude_categories=["Cs"]) | st.just("\ud800"), max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(TEXT, VALUES, max_size=4))
def test_signature_equals_a_standard_library_reference(arguments):
    text = json.dumps(arguments)
    whole = json.loads(text, parse_float=lambda n: int(x) if (x := float(n)).is_integer() else x)
    canonical = json.dumps(whole, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    expected = hashed(canonical.replace("\ud800", r"\ud800"))
    assert signature(arguments) == signature(text) == expected
