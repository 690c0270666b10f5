"""A user's file, read so that it can be written back with the same bytes."""

import codecs
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gaitwatch._core.errors import InputError

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Saved(NamedTuple):
    path: Path
    text: str = ""
    mark: bytes = b""
    encoding: str = "utf-8"

    @property
    def is_wide(self) -> bool:
        return self.encoding.startswith("utf-16")


def read(path: Path) -> Saved:
    """A file that is not there is empty."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return Saved(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    mark = next(filter(data.startswith, _MARKS), b"")
    for encoding in (_MARKS[mark],) if mark else ("utf-8", "cp1252", "latin-1"):
        try:
            return Saved(path, data[len(mark) :].decode(encoding), mark, encoding)
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path}: it is not the {encoding} that it starts as. Save it as UTF-8.")


def with_lines(text: str, at: int, lines: Iterable[str]) -> str:
    """`at` is the start of a line or the end of the text, whose line ends are copied."""
    newline = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
    opening = newline if at and text[at - 1] not in "\r\n" else ""
    return text[:at] + opening + "".join(line + newline for line in lines) + text[at:]


def write_together(files: Iterable[Saved]) -> None:
    """No file is replaced until every one is drafted. Links and modes are kept."""
    drafts: dict[Path, Path] = {}
    try:
        for file in files:
            path = Path(os.path.realpath(file.path))
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.with_name(f".{os.urandom(8).hex()}.tmp").open("xb") as draft:
                drafts[path] = Path(draft.name)
                if path.exists():
                    shutil.copymode(path, draft.name)
                draft.write(file.mark + file.text.encode(file.encoding))
                draft.flush()
                os.fsync(draft.fileno())
        for path, drafted in drafts.items():
            drafted.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
    finally:
        for drafted in drafts.values():
            drafted.unlink(missing_ok=True)
