"""Where things are in a gitagent repository."""

import os
from pathlib import Path

from gaitwatch._core.errors import InputError

LOG = ".gitagent/feedback.log"
KPIS = ".gitagent/kpi.json"
CACHE = ".gitagent/cache"
MANIFEST = "agent.yaml"
SUB_AGENTS = "agents"


def root(repo: str | os.PathLike[str]) -> Path:
    folder = Path(repo).expanduser()
    if not folder.is_dir():
        raise InputError(f"there is no folder {repo}.")
    return folder
