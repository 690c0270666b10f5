"""Claude Code: its logs on disk and its stream-json output, which hold the same messages."""
