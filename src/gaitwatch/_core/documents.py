"""Reading the files that an operator writes, in YAML or JSON."""

import json
from contextlib import suppress
from pathlib import Path

import yaml

from gaitwatch._core.errors import InputError
from gaitwatch._core.files import read_text


def read_document(path: Path) -> object:
    """YAML's scalars stay text, so that a person's "no" is not read as false."""
    text = read_text(path)
    # JSON that is indented with tabs is not YAML.
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(
            f"{place}: this is not YAML or JSON. Check the indentation, and put text that holds "
            "a colon in quotes."
        ) from None
