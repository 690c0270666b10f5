"""The `gaitwatch peers` group, and what its commands share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaitwatch._cli import console
from gaitwatch._core.errors import InputWarning

if TYPE_CHECKING:
    from gaitwatch.peers import Peers
    from gaitwatch.peers._repository import Repository

peers = typer.Typer(
    no_args_is_help=True, help="Keep agents' feedback on each other in git, and act on it."
)

Repo = Annotated[Path, typer.Option(metavar="DIR", help="The agent's repository.")]
Caller = Annotated[
    str | None,
    typer.Option(
        "--caller",
        "--caller-agent",
        metavar="AGENT",
        help="Who gives the feedback. Default: the name in agent.yaml.",
    ),
]


@contextmanager
def opened(repo: Path, caller: str | None) -> Iterator["Peers"]:
    """Its warnings go to standard error, as the command's own."""
    from gaitwatch.peers import Peers

    with warnings.catch_warnings():
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = lambda message, *_, **__: console.tell("warning", str(message))
        yield Peers(repo, caller=caller)


def consulted(repo: Path) -> "Repository":
    """For the commands that only ask."""
    from gaitwatch.peers._repository import Repository

    return Repository(repo, lambda broken: console.tell("warning", str(broken)))
