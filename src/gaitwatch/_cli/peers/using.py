"""`gaitwatch peers feedback`, `kpi`, `check` and `route`."""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from gaitwatch._cli import console, options
from gaitwatch._cli.console import Exit
from gaitwatch._cli.options import TextOrJson, described
from gaitwatch._cli.peers.group import Caller, Repo, consulted, opened, peers

Window = Annotated[
    str | None,
    typer.Option(metavar="AGE", help="Such as 7d, all, or a name. Default: the policy's, or 30d."),
]


def _clock(now: str | None) -> datetime | None:
    """Without --now it is read later, so that feedback which arrives meanwhile is counted."""
    return options.clock(now) if now else None


@peers.command()
def feedback(
    callee: Annotated[str, described("AGENT", "Who did the work.", "--callee", "--callee-agent")],
    status: Annotated[
        str,
        described(
            "STATUS", "success, partial, failed or escalated.", "--status", "--completion-status"
        ),
    ],
    interaction_id: Annotated[
        str | None, described("ID", "A repeat counts once.", "--interaction-id")
    ] = None,
    task_type: Annotated[
        str | None, described("NAME", "Such as code_review.", "--task-type")
    ] = None,
    accuracy: Annotated[
        str | None,
        described("0..1", "Only if it was checked.", "--accuracy", "--accuracy-score"),
    ] = None,
    latency_ms: Annotated[str | None, described("N", "How long it took.", "--latency-ms")] = None,
    violations: Annotated[
        str | None,
        described("N", "Rules that it broke.", "--violations", "--policy-violations"),
    ] = None,
    timestamp: Annotated[str | None, described("TIME", "Default: now.", "--timestamp")] = None,
    caller: Caller = None,
    repo: Repo = Path(),
    form: options.PlainFormat = TextOrJson.text,
) -> None:
    """Append one interaction to the log, and bring kpi.json up to date."""
    interaction_id = interaction_id or os.urandom(8).hex()
    with opened(repo, caller) as own:
        is_new = own.submit(
            callee_agent=callee,
            completion_status=status,
            interaction_id=interaction_id,
            task_type=task_type,
            accuracy_score=accuracy,
            latency_ms=latency_ms,
            policy_violations=violations,
            timestamp=timestamp,
        )
    facts = {"ok": True, "duplicate": not is_new, "interaction_id": interaction_id}
    text = "Recorded" if is_new else "Nothing added: the log already has"
    text += f" the interaction {interaction_id.strip()} with {callee.strip()}.\n"
    console.write(console.as_json(facts) if form == TextOrJson.json else text)


@peers.command()
def kpi(
    window: Window = None,
    now: options.Now = None,
    repo: Repo = Path(),
    form: options.PlainFormat = TextOrJson.json,
) -> None:
    """Write .gitagent/kpi.json and print it, or with --format text a table."""
    from gaitwatch._report.peers import text as peers_text

    kpis = consulted(repo).kpis(window, _clock(now), write=True)
    if not kpis:
        console.tell("warning", peers_text.NO_FEEDBACK)
    console.write(console.as_json(kpis) if form == TextOrJson.json else peers_text.kpis(kpis))


@peers.command()
def check(
    window: Window = None,
    now: options.Now = None,
    repo: Repo = Path(),
    form: options.PlainFormat = TextOrJson.text,
) -> None:
    """Hold the KPIs against the policy. Exits 1 on an alert."""
    from gaitwatch._report.peers import text as peers_text

    found = consulted(repo).check(window, _clock(now))
    console.write(console.as_json(found) if form == TextOrJson.json else peers_text.check(found))
    if found.alerts:
        raise typer.Exit(Exit.DRIFT)


@peers.command()
def route(
    task_type: Annotated[str, typer.Argument(metavar="TASK_TYPE", help="The kind of work.")],
    candidate: Annotated[
        list[str] | None,
        typer.Option(
            "--candidate",
            "--candidates",
            metavar="AGENT",
            help="Repeatable. Default: all with feedback on this task.",
        ),
    ] = None,
    explore: Annotated[
        bool, typer.Option("--explore", help="Draw by recent work, and try newcomers.")
    ] = False,
    seed: Annotated[int | None, typer.Option(help="Makes --explore repeatable.")] = None,
    window: Window = None,
    now: options.Now = None,
    repo: Repo = Path(),
    form: options.PlainFormat = TextOrJson.text,
) -> None:
    """Choose the agent for a kind of task, and say why."""
    from gaitwatch._report.peers import text as peers_text

    names, clock = options.listed(candidate), _clock(now)
    found = consulted(repo).route(
        task_type, names, explore=explore, seed=seed, window=window, now=clock
    )
    console.write(console.as_json(found) if form == TextOrJson.json else peers_text.route(found))
