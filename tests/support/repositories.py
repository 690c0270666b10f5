"""Real git repositories that hold a feedback log, apart from the machine's git settings."""

import json
import os
import subprocess

import pytest

LOG = ".gitagent/feedback.log"


def line(interaction, **fields):
    entry = {
        "timestamp": "2026-01-05T10:00:00Z",
        "caller_agent": "planner",
        "callee_agent": "reviewer",
        "interaction_id": interaction,
        "completion_status": "success",
    }
    return json.dumps(entry | fields) + "\n"


class Repository:
    def __init__(self, path):
        self.path = path

    def git(self, *arguments, check=True, given=None):
        command = ["git", "-C", self.path, *arguments]
        done = subprocess.run(command, capture_output=True, check=check, input=given, text=True)
        return done.stdout.strip()

    def write(self, name, content):
        (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, log=None):
        if log is not None:
            self.write(LOG, log)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", os.urandom(4).hex())
        return self.git("rev-parse", "HEAD")


@pytest.fixture(name="repo")
def repository(tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text("[user]\nname = test\nemail = test@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "planner").mkdir()
    made = Repository(tmp_path / "planner")
    made.git("init", "--initial-branch=main")
    return made
