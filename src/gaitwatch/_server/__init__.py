"""`gaitwatch serve`: HTTP routes over the collector. See docs/server.md."""
