# When the agents that this one delegates to need attention. `gaitwatch peers check` applies it.
metrics:
  - name: accuracy_score # The mean of the scores that were given, from 0 to 1.
    min_samples: 20 # With fewer, the rule waits.
    alert_below: 0.8
  - name: escalation_rate
    min_samples: 20
    alert_above: 0.15
  - name: violation_rate # The share of interactions that broke at least one rule.
    alert_above: 0.05
windows:
  default: 30d # Older feedback stays in the log, but does not count.
actions:
  on_alert:
    - type: advisory # Warn.
    - type: require_human_review # Hold the delegation until a reviewer decides.
