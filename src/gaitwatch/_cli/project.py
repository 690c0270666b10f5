"""A project's settings: defaults for the flags, from gaitwatch.toml or pyproject.toml."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gaitwatch._core.errors import InputError
from gaitwatch._core.files import read_text
from gaitwatch._core.severity import SEVERITIES
from gaitwatch._core.values import as_number, as_object, keyword
from gaitwatch._core.wording import suggestion

FILE, VARIABLE = "gaitwatch.toml", "GAITWATCH_SETTINGS"

# Each is named after its flag.
KINDS = {
    **dict.fromkeys(("store", "repo", "dir", "weights", "vitals-tags"), "path"),
    **dict.fromkeys(("baseline", "match-on", "host", "namespace"), "text"),
    "fail-on": "severity",
    **dict.fromkeys(("ignore", "polling", "keep", "allow-host"), "list"),
    **dict.fromkeys(("alias", "field", "tag"), "table"),
    **dict.fromkeys(("alpha", "min-rate", "min-ratio", "min-relative"), "number"),
    **dict.fromkeys(("trace-timeout", "late-window"), "number"),
    **dict.fromkeys(("false-alarm-runs", "max-pending", "port"), "whole number"),
}
# Commands in which a flag of that name means something else.
_EXCEPT = {"ignore": ("diff", "record", "check"), "tag": ("observe",)}
_SECRETS = {"token": "GAITWATCH_TOKEN", "webhook": "GAITWATCH_WEBHOOK"}
_OURS = re.compile(r"tool\W+gaitwatch|^\s*gaitwatch\s*[.=]", re.MULTILINE | re.IGNORECASE)


class Project(NamedTuple):
    path: Path | None
    values: dict[str, Any]


def find() -> Project:
    """The nearest file with settings, from the current folder up to the repository's top."""
    if named := os.environ.get(VARIABLE):
        return Project(Path(named), _checked(Path(named), _section(Path(named)) or {}))
    for folder in _folders():
        for path in (folder / FILE, folder / "pyproject.toml"):
            if path.is_file() and (section := _section(path)) is not None:
                return Project(path, _checked(path, section))
    return Project(None, {})


def defaults(command: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` by the parameters of `command`, and of each command below it."""
    if below := getattr(command, "commands", None):
        return {name: defaults(own, values) for name, own in below.items()}
    found = {}
    for parameter in command.params:
        name = parameter.opts[0].removeprefix("--")
        is_meant = parameter.opts[0] != name and command.name not in _EXCEPT.get(name, ())
        if is_meant and (value := values.get(name)) is not None:
            is_one_of_many = parameter.multiple and not isinstance(value, list)
            found[parameter.name] = [value] if is_one_of_many else value
    return found


def _folders() -> Iterator[Path]:
    try:
        start = Path.cwd()
    except OSError:
        return
    for folder in (start, *start.parents):
        if not os.access(folder, os.X_OK):
            return
        yield folder
        if (folder / ".git").exists():
            return


def _section(path: Path) -> object:
    is_shared, text = path.name == "pyproject.toml", read_text(path)
    # A project's own file is not ours to find fault with, unless it has a part for us.
    if is_shared and not _OURS.search(text):
        return None
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not TOML: {error}.") from None
    section = _part(_part(document, "tool"), "gaitwatch")
    if is_shared:
        return section
    rest = {
        key: value for key, value in document.items() if keyword(key) not in ("tool", "gaitwatch")
    }
    headed = _part(document, "gaitwatch", section)
    return rest | headed if isinstance(headed, dict) else document


def _part(table: object, name: str, default: object = None) -> object:
    return next((part for key, part in as_object(table).items() if keyword(key) == name), default)


def _checked(path: Path, section: object) -> dict[str, Any]:
    if not isinstance(section, dict):
        raise InputError(f"{path}: the settings must be a table, as in [tool.gaitwatch].")
    values: dict[str, Any] = {}
    for key, value in section.items():
        name = key.strip().lower().replace("_", "-")
        if name in _SECRETS:
            raise InputError(f"{path}: {key} is a secret. Set ${_SECRETS[name]} instead.")
        if name not in KINDS:
            raise InputError(f'{path}: "{key:.40}" is no setting. {suggestion(name, KINDS)}')
        if name in values:
            raise InputError(f"{path}: {name} is set twice. Keep one.")
        if value != "":
            try:
                values[name] = _value(KINDS[name], value, path.parent)
            except ValueError as expected:
                raise InputError(f"{path}: {key} is {value!r:.60}, expected {expected}.") from None
    if (baseline := values.get("baseline")) and os.path.exists(path.parent / baseline):  # noqa: PTH110
        values["baseline"] = str(path.parent / baseline)
    return values


def _value(kind: str, value: object, folder: Path) -> object:
    """As it would be typed after the flag. Raises `ValueError` with what was expected."""
    if kind == "table":
        if isinstance(value, dict) and all(map(_is_word, value.values())):
            return [f"{key}={item}" for key, item in value.items()]
        if not (isinstance(value, list) and all("=" in str(item) for item in value)):
            raise ValueError('a table such as {name = "value"}')
    if kind in ("list", "table"):
        items = value if isinstance(value, list) else [value]
        if not all(map(_is_word, items)):
            raise ValueError('a list such as ["search"]')
        return list(map(str, items))
    if kind.endswith("number"):
        number = as_number(value)
        if number is None or number < 0 or (kind != "number" and number % 1):
            raise ValueError(f"a {kind} from 0")
        return number if kind == "number" else int(number)
    if not isinstance(value, str):
        raise ValueError("text in quotes")
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError("no control character; in a path, write / for a backslash")
    if kind == "severity" and (value := keyword(value)) not in SEVERITIES:
        raise ValueError(f"one of {', '.join(SEVERITIES)}")
    # Unlike Path's, this leaves the name of an unknown user as it is.
    return str(folder / os.path.expanduser(value)) if kind == "path" else value.strip()  # noqa: PTH111


def _is_word(value: object) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)
