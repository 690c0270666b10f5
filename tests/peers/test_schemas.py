import json
from importlib.resources import files

import pytest
import yaml
from jsonschema import Draft202012Validator

from gaitwatch import InputError
from gaitwatch.peers import Peers, _policy
from gaitwatch.peers._feedback import FIELDS, parse_line
from gaitwatch.peers._setup.plan import set_up
from tests.support.repositories import LOG, line


def validator(name):
    schema = json.loads((files("gaitwatch") / "schemas" / f"{name}-1.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


EVENT, POLICY, KPIS = map(validator, ("feedback-event", "kpi-policy", "kpi"))


def accepts(read, given):
    try:
        read(given)
    except InputError:
        return False
    return True


def test_what_is_written_passes(tmp_path):
    set_up(tmp_path)
    peers = Peers(tmp_path)
    peers.submit(callee_agent="bare", interaction_id="0", completion_status="failed")
    for number in range(6):
        peers.submit(
            callee_agent="full",
            interaction_id=number,
            completion_status="success",
            task_type="review",
            accuracy_score=number / 5,
            latency_ms=number**4,
            policy_violations=number,
        )
    events = [json.loads(text) for text in (tmp_path / LOG).read_text().splitlines()]
    kpis = json.loads((tmp_path / ".gitagent/kpi.json").read_text())
    assert (len(events), len(kpis)) == (7, 2)
    assert all(map(EVENT.is_valid, events))
    assert set(FIELDS) <= set(EVENT.schema["properties"])
    POLICY.validate(yaml.safe_load((tmp_path / "kpi-policy.yaml").read_text()))
    KPIS.validate(kpis)
    assert not KPIS.is_valid(kpis[0])
    kpis[0]["metrics"]["success_rate"] = 91
    assert not KPIS.is_valid(kpis)


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ("timestamp", ["2026-01-05", "2026-01-05T10:00:00.5+02:00"], [None, "soon", "2026-13-01"]),
        ("caller_agent", ["https://example.com/a.git"], [None, "", " ", "a\nb", "a" * 501, []]),
        ("callee_agent", ["é"], [None, True]),
        ("interaction_id", ["1"], [None, {}]),
        ("task_type", [None, "", "review"], [[]]),
        ("accuracy_score", [None, 0, 1, 0.5], [-0.1, 87, True, "high"]),
        ("completion_status", ["partial", "failed", "escalated"], [None, "ok"]),
        ("latency_ms", [None, 0, 1.5], [-1, 10**13]),
        ("policy_violations", [None, 0, 3], [-1, 0.5]),
        ("format_version", [1], [2]),
        ("of_another_runtime", [{}], []),
    ],
)
def test_the_schema_and_the_reader_agree_on_events(field, good, bad):
    for expected, values in ((True, good), (False, bad)):
        for text in (line("i", **{field: value}) for value in values):
            assert EVENT.is_valid(json.loads(text)) is expected, text
            assert accepts(parse_line, text.encode()) is expected, text


@pytest.mark.parametrize(
    ("expected", "text"),
    [
        *((True, f"metrics: [{{name: {name}, alert_above: 1}}]") for name in _policy._NAMES),
        (True, "metrics: [{name: latency_ms, alert_above: 900, min_samples: 5, window: 1.5h}]"),
        (
            True,
            "{windows: {week: 7d}, metrics: [{name: total_calls, alert_below: 5, window: week}]}",
        ),
        (True, "kpi_policy: {windows: {default: all}}"),
        (True, "{format_version: 1, metrics: null, windows: null, actions: null}"),
        (True, "actions: {on_alert: [advisory, {type: require_human_review}]}"),
        (False, "metric: []"),
        (False, "format_version: 2"),
        (False, "metrics: {name: success_rate}"),
        (False, "metrics: [{name: success_rate}]"),
        (False, "metrics: [{name: success_rate, alert_below: null}]"),
        (False, "metrics: [{name: sucess_rate, alert_below: 0.5}]"),
        (False, "metrics: [{name: success_rate, alert_below: 80}]"),
        (False, "metrics: [{name: success_rate, alert_bellow: 0.5}]"),
        (False, "metrics: [{name: success_rate, alert_below: 0.5, min_samples: 1.5}]"),
        (False, "windows: {default: 30}"),
        (False, "windows: {default: 0d}"),
        (False, "windows: {default: month}"),
        (False, "actions: {on_alert: [{type: page}]}"),
    ],
)
def test_the_schema_and_the_reader_agree_on_policies(tmp_path, expected, text):
    (tmp_path / "agent.yaml").write_text("metadata: {kpi_policy: policy.yaml}")
    (tmp_path / "policy.yaml").write_text(text)
    assert POLICY.is_valid(yaml.safe_load(text)) is expected
    assert accepts(_policy.load, tmp_path) is expected
