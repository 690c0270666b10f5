"""The `gaitwatch` command, and what becomes of its errors."""

import io
import os
import sys
import traceback
from typing import Annotated

import typer

from gaitwatch import __version__
from gaitwatch._cli import (
    compare,
    console,
    demo,
    metrics,
    options,
    project,
    runs,
    serve,
    snapshots,
    store,
    watch,
)
from gaitwatch._cli.console import Exit
from gaitwatch._cli.peers import peers
from gaitwatch._cli.vitals import vitals
from gaitwatch._core.errors import InputError, TooFewRunsError
from gaitwatch._core.extras import MissingPackageError
from gaitwatch._core.names import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 fine, 1 drift or a failed check, 2 bad usage or input, "
    "3 not enough data, 4 an internal error.",
)
for command in (
    demo.demo,
    compare.compare,
    runs.runs,
    runs.show,
    store.ingest,
    metrics.metrics,
    serve.serve,
    snapshots.diff,
    watch.watch,
):
    app.command()(command)
app.add_typer(snapshots.snapshot, name="snapshot")
app.add_typer(store.store, name="store")
app.add_typer(watch.alerts, name="alerts")
app.add_typer(vitals, name="vitals")
app.add_typer(peers, name="peers")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"gaitwatch {__version__}")
        raise typer.Exit


@app.callback()
def _gaitwatch(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tells you when your AI agent's behaviour has changed."""
    context.default_map = project.defaults(context.command, project.find().values)


@app.command()
def settings(form: options.PlainFormat = options.TextOrJson.text) -> None:
    """Show the project's settings, and the file that they come from."""
    path, values = project.find()
    if form == options.TextOrJson.json:
        console.write(console.as_json({"file": path and str(path), "settings": values}))
        return
    head = f"From {path}:" if path else f"There is no {project.FILE} or [tool.gaitwatch] here."
    lines = [f"  {name} = {value}" for name, value in values.items()]
    console.write("".join(f"{printable(line)}\n" for line in (head, *lines)))


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="gaitwatch")
    except (InputError, MissingPackageError) as error:
        console.tell("error", str(error))
        sys.exit(Exit.NOT_ENOUGH_DATA if isinstance(error, TooFewRunsError) else Exit.BAD_INPUT)
    except SystemExit as end:
        # The parser answers a closed pipe, as after `| head`, with 1, which here means drift.
        if isinstance(end.__context__, BrokenPipeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            sys.exit(Exit.FINE)
        raise
    except Exception:
        traceback.print_exc()
        console.tell(
            "error", "this is a fault in gaitwatch. Please report it with the lines above."
        )
        sys.exit(Exit.INTERNAL_ERROR)
