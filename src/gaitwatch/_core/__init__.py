"""The record and what is computed from a single run. Loads nothing heavier than msgspec."""
