"""`gaitwatch vitals evaluate`: how well the detectors agree with the user's own labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaitwatch._cli import console, options
from gaitwatch._cli.vitals.group import vitals
from gaitwatch._core.names import printable
from gaitwatch._core.wording import count

if TYPE_CHECKING:
    from gaitwatch.vitals._detectors.evaluation import Evaluation, Miss

_ANSWERS = {True: "yes", False: "no", None: "unknown"}
_LONGEST_TEXT = 94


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
    from gaitwatch.vitals._detectors import evaluation
    from gaitwatch.vitals._detectors.labelled import read_labelled

    result = evaluation.evaluate(message for path in files for message in read_labelled(path))
    if form is options.TextOrJson.json:
        shown = {"detector": result.detector, "messages": result.messages, "vitals": result.vitals}
        console.write(console.as_json(shown | {"misses": result.misses} if misses else shown))
    else:
        console.write("\n".join(_lines(result, misses)) + "\n")


def _lines(result: "Evaluation", misses: bool) -> Iterator[str]:
    labels = sum(score.labelled for score in result.vitals.values())
    yield (
        f"The detectors ({result.detector}) agree with {labels - len(result.misses):,} of "
        f"{count(labels, 'label')} on {count(result.messages, 'message')}.\n"
    )
    yield f"{'vital':<12}{'precision':>10}{'recall':>8}{'F1':>6}{'support':>9}{'unknown':>9}"
    for vital, score in result.vitals.items():
        precision, recall, f1 = (
            "-" if share is None else f"{share:.2f}"
            for share in (score.precision, score.recall, score.f1)
        )
        yield (
            f"{vital:<12}{precision:>10}{recall:>8}{f1:>6}{score.support:>9,}"
            f"{score.unknown_share:>9.0%}"
        )
    yield "\nSupport is the number labelled yes. Unknown, a language without a pack, counts as no."
    if misses:
        yield from map(_miss, result.misses)
    elif result.misses:
        yield f"--misses lists the {count(len(result.misses), 'disagreement')}."


def _miss(miss: "Miss") -> str:
    text = printable(" ".join(miss.text[: 10 * _LONGEST_TEXT].split()))
    return (
        f"\n{printable(miss.file)}, line {miss.line}: {miss.vital} is labelled "
        f"{_ANSWERS[miss.expected]}, found {_ANSWERS[miss.found]} "
        f"({', '.join(miss.rules) or 'no rule fired'})\n"
        f"  {text[:_LONGEST_TEXT]}{'...' * (len(text) > _LONGEST_TEXT)}"
    )
