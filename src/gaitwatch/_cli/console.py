"""Results go to standard output or a file; warnings and progress go to standard error."""

import json
import os
import re
import sys
from enum import IntEnum
from pathlib import Path
from time import monotonic

import msgspec
import typer

from gaitwatch._core.errors import InputError
from gaitwatch._core.names import printable

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Exit(IntEnum):
    FINE = 0
    DRIFT = 1
    BAD_INPUT = 2
    NOT_ENOUGH_DATA = 3
    INTERNAL_ERROR = 4


def write(text: str, output: Path | None = None) -> None:
    if output is None:
        typer.echo(text, nl=False, color=False if os.environ.get("NO_COLOR") else None)
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(_COLOUR.sub("", text), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}.") from None


def as_json(value: object) -> str:
    # NaN is not JSON, and a call's arguments can hold it.
    plain = json.loads(json.dumps(msgspec.to_builtins(value)), parse_constant=str)
    return json.dumps(plain, indent=2) + "\n"


def tell(kind: str, message: str) -> None:
    """Such as "error: ...", with further lines lined up under the first."""
    lines = map(printable, message.split("\n"))
    typer.echo(f"{kind}: " + f"\n{' ' * (len(kind) + 2)}".join(lines), err=True)


class Progress:
    """Silent while a read is quick. Then one line that updates, or in a log a line now and then."""

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty()
        self._due = monotonic() + (1 if self._is_live else 3)
        self._is_shown = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def progress(self, done: int, total: int) -> None:
        if (now := monotonic()) < self._due:
            return
        self._due = now + (0.2 if self._is_live else 10)
        of = f" of {total / 1e6:,.0f} MB ({min(done / total, 1):.0%})" if total else " MB"
        self._clear()
        typer.echo(f"reading: {done / 1e6:,.0f}{of}", err=True, nl=not self._is_live)
        self._is_shown = self._is_live

    def warn(self, message: str) -> None:
        self._clear()
        tell("warning", message)

    def _clear(self) -> None:
        if self._is_shown:
            typer.echo("\r\x1b[K", err=True, nl=False)
            self._is_shown = False
