"""`gaitwatch vitals evaluate`: how well the detectors agree with the user's own labels."""

from pathlib import Path
from typing import Annotated

import typer

from gaitwatch._cli import console, options
from gaitwatch._cli.vitals.group import vitals


@vitals.command()
def evaluate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE",
            help="JSON Lines, CSV or TSV, with text and a 1 or 0 for gratitude, frustration, "
            "revision, giving_up, closing or recurrence.",
        ),
    ],
    misses: Annotated[
        bool, typer.Option("--misses", help="List each disagreement, with its line and rules.")
    ] = False,
    form: options.PlainFormat = options.TextOrJson.text,
) -> None:
    """Score the detectors on messages that you have labelled."""
    from gaitwatch._report.vitals.evaluation import render
    from gaitwatch.vitals._detectors import evaluation
    from gaitwatch.vitals._detectors.labelled import read_labelled

    result = evaluation.evaluate(message for path in files for message in read_labelled(path))
    if form == options.TextOrJson.json:
        shown = {"detector": result.detector, "messages": result.messages, "vitals": result.vitals}
        console.write(console.as_json(shown | {"misses": result.misses} if misses else shown))
    else:
        console.write(render(result, misses=misses))
