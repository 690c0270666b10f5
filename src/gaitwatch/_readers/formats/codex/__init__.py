"""The rollout files that Codex keeps under `~/.codex/sessions`."""
