"""Arguments and flags that several commands share."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gaitwatch._cli.console import Progress
from gaitwatch._core.errors import InputError
from gaitwatch._core.run import Run
from gaitwatch._readers.format import Options
from gaitwatch._readers.notices import Notices
from gaitwatch._readers.reading import Reading, find_files


class Level(StrEnum):
    low = "low"
    medium = "medium"
    high = "high"


class TextOrJson(StrEnum):
    text = "text"
    json = "json"


Sources = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE...", help="Files, folders or globs; - is standard input."),
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="NAME=PATH",
        help="Where a record keeps a field or label, as in case=meta.ticket. Repeatable.",
    ),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(
        "--keep", metavar="NAME", help="Keep this attribute or field as a label. Repeatable."
    ),
]
Strict = Annotated[bool, typer.Option("--strict", help="Stop at the first broken record.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the report here.")
]
FailOn = Annotated[
    Level, typer.Option(case_sensitive=False, help="Exit 1 only from this severity up.")
]
Polling = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TOOL", help="A tool that repeats on purpose: not a loop, and left out of novelty."
    ),
]
PlainFormat = Annotated[TextOrJson, typer.Option("--format", case_sensitive=False)]


def pairs(flag: str, entries: list[str] | None, example: str) -> dict[str, str]:
    found = {}
    for entry in entries or ():
        name, _, value = (part.strip() for part in entry.partition("="))
        if not (name and value):
            raise InputError(f'{flag} "{entry}" needs two sides, as in {flag} {example}.')
        found[name] = value
    return found


def listed(entries: list[str] | None) -> tuple[str, ...]:
    """The values of a repeatable flag, each of which can be several joined by commas."""
    return tuple(part.strip() for entry in entries or () for part in entry.split(",") if part)


def reading_options(
    fields: list[str] | None, strict: bool, *, labels: tuple[str, ...] = (), content: bool = False
) -> Options:
    return Options(pairs("--field", fields, "case=meta.ticket"), labels, strict, content)


def read_runs(sources: list[str], options: Options) -> Iterator[Run]:
    """The runs of `sources`, with progress and one closing warning on standard error."""
    from gaitwatch._pipeline.loading import progress_of

    files, notices = find_files(sources), Notices()
    with Progress() as progress:
        yield from Reading(options, notices, on_read=progress_of(files, progress)).runs(files)
        notices.require_runs(sources)
        if warning := notices.warning(options.fields):
            progress.warn(warning)
