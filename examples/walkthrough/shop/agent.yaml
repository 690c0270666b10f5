name: front-desk
kpi_policy:
  metrics:
    - name: accuracy_score
      min_samples: 20
      alert_below: 0.9
