"""Where a report goes, and in which format: `--format`, or else the name given to `-o`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

import typer

from gaitwatch._cli import console

FORMAT = typer.Option(
    "--format", case_sensitive=False, help="Default: by the name of FILE, or text."
)

_SUFFIXES = {".json": "json", ".md": "markdown", ".html": "html", ".htm": "html"}


def deliver(
    text: str, form: StrEnum | None, output: Path | None, **others: Callable[[], str]
) -> None:
    """`others` make the report in each format but text. Beside a file, `text` is shown too."""
    chosen = form or _SUFFIXES.get(output.suffix.lower() if output else "", "text")
    console.write(others[chosen]() if chosen in others else text, output)
    if output:
        if form != "json":
            console.write(text)
        console.tell("wrote", str(output))
