"""Langfuse exports, whose observations are mapped to neutral spans."""
