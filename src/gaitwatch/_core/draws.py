"""The hashes that choose a sample. They are stored with runs, so they must never change."""

from hashlib import blake2b

NO_CASE = 0


def _draw(*parts: str | None) -> int:
    text = "\x1f".join([part or "" for part in parts]).encode(errors="backslashreplace")
    return int.from_bytes(blake2b(text, digest_size=4).digest())


def case_draw(case: str | None) -> int:
    return NO_CASE if case is None else _draw(case) or 1


def run_draw(run_id: str, agent: str | None, session: str | None) -> int:
    """64 bits: the upper half orders sessions, and the lower half the runs within one.

    A run without a session is one by itself. A parent's children count as a session.
    """
    if session is None:
        return _draw(agent, run_id) << 32
    # What follows "@" in a derived id depends on the file's path, which must not sway a verdict.
    return _draw(agent, session) << 32 | _draw(session, run_id.partition("@")[0])
