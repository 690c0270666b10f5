"""The file that holds a named baseline."""

import re

from gaitwatch._core.names import digest

SUFFIX = ".yaml"
_LONGEST = 100
_RESERVED = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)")


def file_name(name: str) -> str:
    """Valid on every system, and distinct for distinct names even where case is ignored."""
    safe = re.sub(r"[^A-Za-z0-9_.\[\]-]+|^\.+", "_", name)[:_LONGEST]
    if safe != name.lower() or name != name.lower() or not name or _RESERVED.match(name):
        safe = f"{safe}-{digest(name, length=8)}"
    return safe + SUFFIX
