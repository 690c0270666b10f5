"""Did behaviour change, and how? docs/method.md explains the statistics."""
