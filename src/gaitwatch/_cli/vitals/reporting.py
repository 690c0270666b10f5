"""`gaitwatch vitals report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gaitwatch._cli import console, options
from gaitwatch._cli.vitals import group
from gaitwatch._core.errors import InputError, TooFewRunsError
from gaitwatch._core.selectors import parse_selector


class Form(StrEnum):
    text = "text"
    json = "json"
    html = "html"


_SUFFIXES = {".json": Form.json, ".html": Form.html, ".htm": Form.html}


@group.vitals.command()
def report(
    sources: group.Conversations = None,
    window: Annotated[
        str,
        typer.Option(
            metavar="30d|all", help="The sessions to report. Earlier ones are the baseline."
        ),
    ] = "all",
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your own weights for the composite, in YAML or JSON."),
    ] = None,
    form: Annotated[
        Form | None,
        typer.Option(
            "--format", case_sensitive=False, help="Default: by the name of FILE, or text."
        ),
    ] = None,
    output: options.Output = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every finding.")] = False,
    store: options.OneStore = options.DEFAULT_STORE,
    agent: group.Agent = None,
    user: group.User = None,
    now: options.Now = None,
    field: options.Fields = None,
    strict: options.Strict = False,
) -> None:
    """Say how well people are served, where that is weak, and how it has moved."""
    from gaitwatch._report.vitals import text as vitals_text
    from gaitwatch.vitals import diagnose
    from gaitwatch.vitals._diagnosis.composite import read_weights

    span = parse_selector(window.lower(), options.clock(now))
    if span.values:
        raise InputError(f'--window "{window}" is no span of time. Write 30d, 60d..30d or all.')
    chosen_weights = read_weights(weights) if weights else None
    observations = group.observations(
        sources, store, agent=agent, user=user, now=now, field=field, strict=strict
    )
    diagnoses = diagnose(observations, weights=chosen_weights, since=span.since, until=span.until)
    if not diagnoses:
        raise TooFewRunsError(
            f"no session is known to have ended within --window {window}. "
            f"--window all reports the {len(observations):,} that there are."
        )
    page = text = vitals_text.render(diagnoses, everything=everything)
    chosen = form or _SUFFIXES.get(output.suffix.lower() if output else "", Form.text)
    if chosen == Form.json:
        page = console.as_json({"agents": diagnoses})
    elif chosen == Form.html:
        from gaitwatch._report.vitals import html as vitals_html

        page = vitals_html.render(diagnoses)
    console.write(page, output)
    if output:
        if form != Form.json:
            console.write(text)
        console.tell("wrote", str(output))
