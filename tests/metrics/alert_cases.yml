# For `promtool test rules`. A sample every 5 minutes: three usual hours, then two changed ones.
rule_files: [../../deploy/prometheus-alerts.yml]
evaluation_interval: 5m

tests:
  - name: a tool's use collapses, or its series vanishes, while runs go on
    interval: 5m
    input_series:
      - {series: 'gaitwatch_task_iterations_count{agent_role="a", prompt_version="7"}', values: 0+10x36 stale}
      - {series: 'gaitwatch_task_iterations_count{agent_role="a", prompt_version="8"}', values: _x36 0+10x24}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="gone"}', values: 0+10x36 stale}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="idle"}', values: 0+10x36 360x23}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="steady"}', values: 0+10x60}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="rare"}', values: 0+1x36 36x23}
    alert_rule_test:
      - {alertname: GaitwatchToolUseCollapsed, eval_time: 3h, exp_alerts: []}
      - alertname: GaitwatchToolUseCollapsed
        eval_time: 5h
        exp_alerts:
          - exp_labels: {agent_role: a, tool_name: gone, severity: warning}
            exp_annotations: {summary: a asks for gone at 0% of the rate per run of the day before.}
          - exp_labels: {agent_role: a, tool_name: idle, severity: warning}
            exp_annotations: {summary: a asks for idle at 0% of the rate per run of the day before.}

  - name: less traffic is no collapse, and neither is a handful of runs without the tool
    interval: 5m
    input_series:
      - {series: 'gaitwatch_task_iterations_count{agent_role="a"}', values: 0+100x36 3605+5x23}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="t"}', values: 0+100x36 3605+5x23}
      - {series: 'gaitwatch_task_iterations_count{agent_role="quiet"}', values: 0+1x60}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="quiet", tool_name="t"}', values: 0+9x36 324x23}
    alert_rule_test:
      - {alertname: GaitwatchToolUseCollapsed, eval_time: 5h, exp_alerts: []}

  - name: the iteration tail grows against the agent's own past
    interval: 5m
    input_series:
      - {series: 'gaitwatch_task_iterations_count{agent_role="a"}', values: 0+10x60}
      - {series: 'gaitwatch_task_iterations_bucket{agent_role="a", le="5.0"}', values: 0+10x36 369+9x23}
      - {series: 'gaitwatch_task_iterations_bucket{agent_role="a", le="25.0"}', values: 0+10x60}
      - {series: 'gaitwatch_task_iterations_bucket{agent_role="a", le="+Inf"}', values: 0+10x60}
      - {series: 'gaitwatch_task_iterations_count{agent_role="quiet"}', values: 0+1x60}
      - {series: 'gaitwatch_task_iterations_bucket{agent_role="quiet", le="5.0"}', values: 0+1x48 48x11}
      - {series: 'gaitwatch_task_iterations_bucket{agent_role="quiet", le="25.0"}', values: 0+1x60}
      - {series: 'gaitwatch_task_iterations_bucket{agent_role="quiet", le="+Inf"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: GaitwatchIterationTail, eval_time: 3h, exp_alerts: []}
      - alertname: GaitwatchIterationTail
        eval_time: 5h
        exp_alerts:
          - exp_labels: {agent_role: a, severity: warning}
            exp_annotations:
              summary: The 95th percentile of a's iterations is 15, over twice that of the day before.

  - name: many runs repeat their calls
    interval: 5m
    input_series:
      - {series: 'gaitwatch_task_novelty_ratio_count{agent_role="a"}', values: 0+10x60}
      - {series: 'gaitwatch_task_novelty_ratio_bucket{agent_role="a", le="0.4"}', values: 0+1x36 41+5x23}
      - {series: 'gaitwatch_task_novelty_ratio_count{agent_role="quiet"}', values: 0+1x60}
      - {series: 'gaitwatch_task_novelty_ratio_bucket{agent_role="quiet", le="0.4"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: GaitwatchLowNovelty, eval_time: 3h, exp_alerts: []}
      - alertname: GaitwatchLowNovelty
        eval_time: 5h
        exp_alerts:
          - exp_labels: {agent_role: a, severity: warning}
            exp_annotations: {summary: a mostly repeats its calls in 50% of the runs that make two or more.}

  - name: requests do not run, even of a tool that has no executions at all
    interval: 5m
    input_series:
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="invented"}', values: 0+10x24}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="rare"}', values: 0+1x24}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="denied"}', values: 0+10x24}
      - {series: 'gaitwatch_tool_executions_total{agent_role="a", tool_name="denied", outcome="ok"}', values: 0+5x24}
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="failing"}', values: 0+10x24}
      - {series: 'gaitwatch_tool_executions_total{agent_role="a", tool_name="failing", outcome="error"}', values: 0+10x24}
    alert_rule_test:
      - alertname: GaitwatchToolRequestedButNotRun
        eval_time: 2h
        exp_alerts:
          - exp_labels: {agent_role: a, tool_name: invented, severity: warning}
            exp_annotations: {summary: 100% of a's requests for invented did not run.}
          - exp_labels: {agent_role: a, tool_name: denied, severity: warning}
            exp_annotations: {summary: 50% of a's requests for denied did not run.}

  - name: a busy gate fails or rejects often
    interval: 5m
    input_series:
      - {series: 'gaitwatch_validation_outcome_total{agent_role="a", gate="review", outcome="rejected"}', values: 0+5x24}
      - {series: 'gaitwatch_validation_outcome_total{agent_role="a", gate="review", outcome="approved"}', values: 0+5x24}
      - {series: 'gaitwatch_validation_outcome_total{agent_role="a", gate="pii", outcome="fail"}', values: 0+1x24}
      - {series: 'gaitwatch_validation_outcome_total{agent_role="a", gate="pii", outcome="pass"}', values: 0+9x24}
      - {series: 'gaitwatch_validation_outcome_total{agent_role="a", gate="rare", outcome="fail"}', values: 0+1x24}
    alert_rule_test:
      - alertname: GaitwatchGateFailures
        eval_time: 2h
        exp_alerts:
          - exp_labels: {agent_role: a, gate: review, severity: warning}
            exp_annotations: {summary: a fails review in 50% of its decisions.}

  - name: an agent that was busy yesterday vanishes
    interval: 5m
    input_series:
      - {series: 'gaitwatch_task_iterations_count{agent_role="gone"}', values: 0+10x288 stale}
      - {series: 'gaitwatch_task_iterations_count{agent_role="steady"}', values: 0+10x312}
      - {series: 'gaitwatch_task_iterations_count{agent_role="quiet"}', values: 0+1x288 stale}
    alert_rule_test:
      - alertname: GaitwatchAgentSilent
        eval_time: 26h
        exp_alerts:
          - exp_labels: {agent_role: gone, severity: info}
            exp_annotations:
              summary: gone has reported no run for an hour, but was busy at this time yesterday.

  - name: a label overflows, if only once
    interval: 5m
    input_series:
      - {series: 'gaitwatch_llm_tool_selection_total{agent_role="a", tool_name="__other__"}', values: _x12 1x12}
      - {series: 'gaitwatch_task_iterations_count{agent_role="a", task_name="answer"}', values: 0+10x24}
    alert_rule_test:
      - {alertname: GaitwatchLabelOverflow, eval_time: 55m, exp_alerts: []}
      - alertname: GaitwatchLabelOverflow
        eval_time: 2h
        exp_alerts:
          - exp_labels: {label: tool_name, severity: info}
            exp_annotations:
              summary: >-
                tool_name has too many values, and new ones count as __other__. Look for invented
                names, or raise max_values.
