"""The messages and replies of model providers, as decoded JSON."""
