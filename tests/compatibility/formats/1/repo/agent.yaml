spec_version: 0.1.0
name: planner
version: 0.1.0
description: An agent that keeps feedback on the agents it delegates to
tools:
  - agent-feedback
metadata:
  kpi_policy: kpi-policy.yaml
