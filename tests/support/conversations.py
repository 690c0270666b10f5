"""Chat transcripts with people in them."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def conversation(*typed, start=START, gap=20, wait=2, **about):
    """Each turn is answered after `wait` seconds, and the next one comes `gap` seconds later."""
    messages, time = [], start
    for text in typed:
        messages.append({"role": "user", "content": text, "timestamp": time.isoformat()})
        time += timedelta(seconds=wait)
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        messages.append(
            {"role": "assistant", "content": "Done.", "timestamp": time.isoformat(), "usage": usage}
        )
        time += timedelta(seconds=gap)
    return {"messages": messages, "agent": "helper", **about}


def saved(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
