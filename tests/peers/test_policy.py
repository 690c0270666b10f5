import json

import pytest
import yaml

from gaitwatch._core.errors import InputError, InputWarning
from gaitwatch.peers import Peers
from tests.support.feedback import NOW, entry, give, logged, record, write_log

POLICY = """\
metrics:
  - name: accuracy_score
    min_samples: 20
    alert_below: 0.8
  - name: escalation_rate
    min_samples: 20
    alert_above: 0.15
  - name: violation_rate
    alert_above: 0.05
windows:
  default: 30d
actions:
  on_alert:
    - type: advisory
    - type: require_human_review
"""
WRAPPED = yaml.safe_dump({"kpi_policy": yaml.safe_load(POLICY)})
POINTER = "name: planner\nmetadata:\n  kpi_policy: kpi-policy.yaml\n"
BOTH = ("advisory", "require_human_review")


def alerts(repo, files, entries=None, **options):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    write_log(repo, entries or record("reviewer", 20, 20, accuracy_score=0.7))
    return Peers(repo).alerts(now=NOW, **options)


def beside(policy):
    return {"agent.yaml": POINTER, "kpi-policy.yaml": policy}


FORMS = {
    "top level": {"agent.yaml": WRAPPED},
    "own file": beside(POLICY),
    "own file with the key": beside(WRAPPED),
    "both": beside(POLICY) | {"agent.yaml": POINTER + WRAPPED},
    "json": beside(json.dumps(yaml.safe_load(POLICY), indent="\t")),
    "bom": beside(POLICY.encode("utf-8-sig")),
    "utf-16": beside(POLICY.encode("utf-16")),
    "crlf and blank lines": beside("---\r\n" + POLICY.replace("\n", " # é\r\n\r\n")),
    "upper case": beside(POLICY.upper()),
    "quoted numbers": beside(POLICY.replace("0.8", '"0.8"')),
    "empty values": beside(POLICY.replace("0.8", "0.8\n    alert_above:\n    window: ~")),
    "name as in kpi.json": beside(POLICY.replace("accuracy", "avg_accuracy")),
    "bare actions": beside(POLICY.replace("type: ", "")),
}


@pytest.mark.parametrize("files", FORMS.values(), ids=FORMS)
def test_policy_gives_the_same_alert_in_every_form(tmp_path, files):
    (alert,) = alerts(tmp_path, files)
    assert alert.message == "reviewer: avg_accuracy_score is 0.7, below 0.8 (20 samples in 30d)"
    assert (alert.value, alert.threshold, alert.actions) == (0.7, 0.8, BOTH)


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ("accuracy_score", "acuracy_score", 'metric 1: .*Did you mean "accuracy_score"'),
        ("alert_below", "alert_bellow", 'metric 1: .*Did you mean "alert_below"'),
        ("metrics", "metric", 'Did you mean "metrics"'),
        ("default", "defualt", 'Did you mean "default"'),
        ("on_alert", "on_alerts", 'Did you mean "on_alert"'),
        ("require_human_review", "human_review", 'Did you mean "require_human_review"'),
        ("name: violation_rate", "name:", "metric 3: name is missing"),
        ("0.8", "80", "alert_below .* a share from 0 to 1"),
        ("0.8", "0,8", "alert_below .* a share from 0 to 1"),
        ("0.8", "", "needs alert_below or alert_above"),
        ("0.8", "0.8\n    alert_above: 0.5", "every value would alert"),
        ("20", "2.5", "min_samples .* a whole number"),
        ("30d", "30", "windows.default: .* no window"),
        ("30d", "0d", "no window"),
        ("  - name: escalation", "    name: escalation", 'line 5: the key "name" is there twice'),
        ("windows:", "metrics: []\nwindows:", 'line 10: the key "metrics" is there twice'),
        ("windows:", "Metrics: []\nwindows:", "twice"),
        (POLICY, '{"metrics": [], "metrics": []}', 'the key "metrics" is there twice'),
        (POLICY, "metrics: {name: success_rate}", "expected a list"),
        (POLICY, "", "it is empty"),
        (POLICY, "- advisory", "expected keys"),
        ("  default", "\tdefault", "line 11: this is not YAML"),
        ("windows:", "format_version: 2\nwindows:", "Upgrade"),
    ],
    ids=lambda text: text[:20],
)
def test_mistake_names_its_place_and_its_mending(tmp_path, right, wrong, told):
    with pytest.raises(InputError, match=rf"kpi-policy\.yaml.*{told}"):
        alerts(tmp_path, beside(POLICY.replace(right, wrong)))


@pytest.mark.parametrize(
    ("manifest", "told"),
    [
        (WRAPPED.replace("kpi_policy", "kpi-policy"), 'Did you mean "kpi_policy"'),
        (POINTER.replace("kpi_policy", "kpi_polcy"), 'Did you mean "kpi_policy"'),
        (POINTER, "no such file"),
    ],
    ids=range(3),
)
def test_policy_that_would_go_unread_is_an_error(tmp_path, manifest, told):
    with pytest.raises(InputError, match=told):
        alerts(tmp_path, {"agent.yaml": manifest})


def test_min_samples_counts_scores_and_not_calls(tmp_path):
    entries = record("reviewer", 19, 19, accuracy_score=0.1) + record("reviewer", 50, 50)
    assert alerts(tmp_path, beside(POLICY), entries) == []


def test_value_on_the_threshold_is_no_alert(tmp_path):
    scores = [entry(accuracy_score=score) for score in [0.7, 0.9] * 10]
    scores[0]["policy_violations"] = 1
    assert alerts(tmp_path, beside(POLICY), scores) == []


def test_rule_has_its_own_window_unless_one_is_given(tmp_path):
    files = beside("metrics: [{name: success_rate, alert_below: 0.5, window: 2d}]")
    entries = record("reviewer", 0, 2) + record("reviewer", 9, 9, days=5)
    assert [alert.window for alert in alerts(tmp_path, files, entries)] == ["2d"]
    assert alerts(tmp_path, files, entries, window="30d") == []


@pytest.mark.parametrize("callee", ["quick", "Speedy", "https://example.com/a/speedy.git"])
def test_callee_adds_rules_for_itself_alone(tmp_path, callee):
    own = "name: speedy\nkpi_policy: {metrics: [{name: latency_ms, alert_above: 100}]}"
    slow = {"latency_ms": 500, "policy_violations": 1}
    files = beside(POLICY) | {"agents/quick/agent.yaml": own}
    found = alerts(tmp_path, files, [entry(callee, **slow), entry("other", **slow)])
    assert {(alert.agent, alert.metric, alert.actions) for alert in found} == {
        (callee, "violation_rate", BOTH),
        (callee, "avg_latency_ms", BOTH),
        ("other", "violation_rate", BOTH),
    }


def test_callee_cannot_soften_a_rule_by_stating_it_again(tmp_path):
    own = WRAPPED.replace("require_human_review", "advisory")
    (alert,) = alerts(tmp_path, beside(POLICY) | {"agents/reviewer/agent.yaml": own})
    assert alert.needs_review


def test_edited_policy_takes_effect_at_once(tmp_path):
    alerts(tmp_path, beside(POLICY))
    peers = Peers(tmp_path)
    assert peers.alerts(now=NOW)
    (tmp_path / "kpi-policy.yaml").write_text(POLICY.replace("0.8", "0.65"))
    assert not peers.alerts(now=NOW)


def test_mistake_in_the_policy_costs_no_feedback(tmp_path):
    (tmp_path / "agent.yaml").write_text(POINTER)
    with pytest.warns(InputWarning, match="the feedback is kept"):
        give(Peers(tmp_path))
    assert logged(tmp_path)[0]["caller_agent"] == "planner"
