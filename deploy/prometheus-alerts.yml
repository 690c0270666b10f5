# Add this file to `rule_files` in prometheus.yml, and tune the thresholds to your agents.
#
# Every rate needs 20 events in the hour, so a quiet agent raises nothing. The rules sum over
# prompt_version on purpose: a new version has no past of its own. A rule that compares with the
# day before resolves once the new behaviour has become that day.
groups:
  - name: gaitwatch
    interval: 1m
    rules:
      - record: agent_role:gaitwatch_runs:increase1h
        expr: sum by (agent_role) (increase(gaitwatch_task_iterations_count[1h]))

      - record: agent_role_tool_name:gaitwatch_requests:increase1h
        expr: sum by (agent_role, tool_name) (increase(gaitwatch_llm_tool_selection_total[1h]))

      # The requests that this hour's runs would have made at the rate of the day before.
      - record: agent_role_tool_name:gaitwatch_requests:expected1h
        expr: |
          sum by (agent_role, tool_name) (increase(gaitwatch_llm_tool_selection_total[1d] offset 1h))
          / on (agent_role) group_left ()
          (sum by (agent_role) (increase(gaitwatch_task_iterations_count[1d] offset 1h)) >= 20)
          * on (agent_role) group_left ()
          agent_role:gaitwatch_runs:increase1h

      # After a restart, a tool that is never requested has no series at all: hence the `or`.
      - alert: GaitwatchToolUseCollapsed
        expr: |
          (
            agent_role_tool_name:gaitwatch_requests:increase1h
            or 0 * agent_role_tool_name:gaitwatch_requests:expected1h
          )
          / (agent_role_tool_name:gaitwatch_requests:expected1h >= 20) < 1 / 3
          and on (agent_role) agent_role:gaitwatch_runs:increase1h >= 20
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.agent_role }} asks for {{ $labels.tool_name }} at
            {{ $value | humanizePercentage }} of the rate per run of the day before.

      - alert: GaitwatchIterationTail
        expr: |
          histogram_quantile(0.95,
            sum by (agent_role, le) (increase(gaitwatch_task_iterations_bucket[1h])))
          > 2 * histogram_quantile(0.95,
            sum by (agent_role, le) (increase(gaitwatch_task_iterations_bucket[1d] offset 1h)))
          and agent_role:gaitwatch_runs:increase1h >= 20
          and sum by (agent_role) (increase(gaitwatch_task_iterations_count[1d] offset 1h)) >= 20
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The 95th percentile of {{ $labels.agent_role }}'s iterations is
            {{ $value | printf "%.0f" }}, over twice that of the day before.

      - alert: GaitwatchLowNovelty
        expr: |
          sum by (agent_role) (increase(gaitwatch_task_novelty_ratio_bucket{le="0.4"}[1h]))
          / (sum by (agent_role) (increase(gaitwatch_task_novelty_ratio_count[1h])) >= 20) > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.agent_role }} mostly repeats its calls in {{ $value | humanizePercentage }}
            of the runs that make two or more.

      - alert: GaitwatchToolRequestedButNotRun
        expr: |
          1 - (
            sum by (agent_role, tool_name) (increase(gaitwatch_tool_executions_total[1h]))
            or 0 * agent_role_tool_name:gaitwatch_requests:increase1h
          )
          / (agent_role_tool_name:gaitwatch_requests:increase1h >= 20) > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of {{ $labels.agent_role }}'s requests for
            {{ $labels.tool_name }} did not run.

      - alert: GaitwatchGateFailures
        expr: |
          sum by (agent_role, gate) (
            increase(gaitwatch_validation_outcome_total{outcome=~"fail|rejected"}[1h]))
          / (sum by (agent_role, gate) (increase(gaitwatch_validation_outcome_total[1h])) >= 20)
          > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.agent_role }} fails {{ $labels.gate }} in
            {{ $value | humanizePercentage }} of its decisions.

      # Without runs, all of the rules above are silent too.
      - alert: GaitwatchAgentSilent
        expr: |
          sum by (agent_role) (increase(gaitwatch_task_iterations_count[1h] offset 1d)) >= 20
          unless agent_role:gaitwatch_runs:increase1h > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.agent_role }} has reported no run for an hour, but was busy at this time
            yesterday.

      # Not a rate: a label that is full stays so until the process restarts.
      - alert: GaitwatchLabelOverflow
        expr: |
          group by (label) (
            label_replace(gaitwatch_llm_response_type_total{agent_role="__other__"}, "label", "agent_role", "", "")
            or label_replace(gaitwatch_task_iterations_count{task_name="__other__"}, "label", "task_name", "", "")
            or label_replace(gaitwatch_llm_tool_selection_total{tool_name="__other__"}, "label", "tool_name", "", "")
            or label_replace(gaitwatch_tool_executions_total{tool_name="__other__"}, "label", "tool_name", "", "")
            or label_replace(gaitwatch_validation_outcome_total{gate="__other__"}, "label", "gate", "", "")
          )
        for: 15m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.label }} has too many values, and new ones count as __other__. Look for
            invented names, or raise max_values.
