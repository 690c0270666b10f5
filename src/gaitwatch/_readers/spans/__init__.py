"""Traces, in three steps: `containers` decode, `dialects` map to `Span`, `assembly` makes runs."""
