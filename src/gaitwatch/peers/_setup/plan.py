"""Working out all that a repository lacks, and only then writing it."""

import re
from pathlib import Path
from typing import Literal

import yaml
from msgspec import Struct

from gaitwatch._core.documents import read_document
from gaitwatch._core.errors import InputError
from gaitwatch._core.values import as_object
from gaitwatch.peers import _layout, _policy, _tool
from gaitwatch.peers._setup import git_rules, saved, yaml_edits
from gaitwatch.peers._setup.saved import Saved
from gaitwatch.peers._setup.yaml_edits import spelling

_POLICY_FILE = "kpi-policy.yaml"
_TOOL = "agent-feedback"
_POLICY = """\
# When the agents that this one delegates to need attention. `gaitwatch peers check` applies it.
metrics:
  - name: accuracy_score # The mean of the scores that were given, from 0 to 1.
    min_samples: 20 # With fewer, the rule waits.
    alert_below: 0.8
  - name: escalation_rate
    min_samples: 20
    alert_above: 0.15
  - name: violation_rate # The share of interactions that broke at least one rule.
    alert_above: 0.05
windows:
  default: 30d # Older feedback stays in the log, but does not count.
actions:
  on_alert:
    - type: advisory # Warn.
    - type: require_human_review # Hold the delegation until a reviewer decides.
"""


class Outcome(Struct):
    path: str
    action: Literal["created", "updated", "unchanged"]
    purpose: str


class Setup(Struct):
    changed: bool
    files: list[Outcome]
    # What keeps the set-up from working, and what is only worth knowing.
    problems: list[str]
    notes: list[str]


def set_up(repo: Path) -> Setup:
    manifest = saved.read(repo / _layout.MANIFEST)
    if manifest.text:
        read_document(manifest.path)
    try:
        edited, policy, notes = _edit_manifest(manifest.text, repo)
    except InputError as error:
        raise InputError(f"{manifest.path}: {error} Nothing was changed.") from None
    ignore, attributes = saved.read(repo / ".gitignore"), saved.read(repo / ".gitattributes")
    # No text means that the file is the user's, and stays as it is.
    wanted: list[tuple[Saved, str | None, str]] = [
        (ignore, git_rules.with_ignore_rules(ignore.text), "keeps the log in git"),
        (attributes, git_rules.with_union_merge(attributes.text), "merges the log by union"),
        _if_absent(repo / _layout.LOG, "", "the feedback log"),
        _if_absent(repo / f"tools/{_TOOL}.yaml", _tool_file(), "the tool that gives feedback"),
        *([_if_absent(repo / policy, _POLICY, "when to alert")] if policy else []),
        (manifest, edited, "has the policy and enables the tool"),
    ]
    outcomes, drafts = [], []
    for file, text, purpose in wanted:
        outcome = Outcome(file.path.relative_to(repo).as_posix(), "unchanged", purpose)
        if text is not None and (text != file.text or not file.path.exists()):
            outcome.action = "updated" if file.path.exists() else "created"
            drafts.append(file._replace(text=text))
        outcomes.append(outcome)
    saved.write_together(drafts)
    problems = [
        f"git cannot read {file.path.name}, which is UTF-16. Save it as UTF-8."
        for file in (ignore, attributes)
        if file.is_wide
    ]
    try:
        _policy.load(repo)
    except InputError as error:
        problems.append(f"the policy cannot be used: {error}")
    return Setup(bool(drafts), outcomes, problems, notes)


def _edit_manifest(text: str, repo: Path) -> tuple[str, str | None, list[str]]:
    """The new text, the policy's file if that is the usual one, and notes."""
    if not (document := yaml_edits.parse(text)):
        text = yaml_edits.with_first_keys(text, _least_manifest(repo))
    tools, metadata = spelling(document, "tools"), spelling(document, "metadata")
    if not (isinstance(enabled := document.get(tools), list) and _TOOL in enabled):
        text = yaml_edits.with_added(text, tools, [_TOOL])
    if document.get(spelling(document, _policy.KEY)):
        note = (
            f"gitagent's own schema rejects {_policy.KEY} at the top of {_layout.MANIFEST}. To pass"
            f" it, move the rules to {_POLICY_FILE} and name that in metadata.{_policy.KEY}."
        )
        return text, None, [note]
    key = spelling(document.get(metadata), _policy.KEY)
    if not (named := as_object(document.get(metadata)).get(key)):
        text = yaml_edits.with_added(text, metadata, {key: (named := _POLICY_FILE)})
    return text, _POLICY_FILE if named == _POLICY_FILE else None, []


def _least_manifest(repo: Path) -> dict[str, str]:
    name = "-".join(re.findall(r"[a-z0-9]+", repo.resolve().name.lower()))
    return {
        "spec_version": "0.1.0",
        "name": name if name[:1].isalpha() else f"agent-{name}".rstrip("-"),
        "version": "0.1.0",
        "description": "An agent that keeps feedback on the agents it delegates to",
    }


def _tool_file() -> str:
    tool = {
        # The standard allows no underscore in a tool's name.
        "name": _tool.NAME.replace("_", "-"),
        "description": _tool.DESCRIPTION,
        "input_schema": _tool.INPUT_SCHEMA,
    }
    about = "# `gaitwatch peers mcp` serves this tool, as does Peers.handle_tool_call in Python.\n"
    return about + yaml.safe_dump(tool, sort_keys=False, width=96)


def _if_absent(path: Path, text: str, purpose: str) -> tuple[Saved, str | None, str]:
    if path.is_dir():
        raise InputError(f"{path} is a folder, expected a file. Nothing was changed.")
    return Saved(path), None if path.exists() else text, purpose
