"""`gaitwatch serve`."""

import logging
from typing import Annotated

import typer

from gaitwatch._cli import options
from gaitwatch._cli.options import DEFAULT_STORE
from gaitwatch._core.extras import needs


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 4318,
    folder: options.OneStore = DEFAULT_STORE,
    token: Annotated[
        str | None,
        typer.Option(envvar="GAITWATCH_TOKEN", help="Require Authorization: Bearer TOKEN."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Accept this Host header too. Repeatable."),
    ] = None,
    trace_timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="How long a quiet trace waits for its root."),
    ] = 30,
    late_window: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="How long a late span can still join its run."),
    ] = 3600,
    max_pending: Annotated[
        int, typer.Option(metavar="SPANS", min=1, help="How many spans to hold for that.")
    ] = 500_000,
    tag: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A tag for every behavioural meter. Repeatable."),
    ] = None,
    polling: options.Polling = None,
    field: options.Fields = None,
    keep: options.Keep = None,
) -> None:
    """Collect OpenTelemetry traces and runs into the store, and serve their metrics."""
    from prometheus_client import CollectorRegistry

    from gaitwatch._pipeline.collecting import Collector, Limits

    with needs("gaitwatch serve", "'gaitwatch[server]'"):
        from gaitwatch._server import app, guards, listening

    access = guards.Access(host, token, options.listed(allow_host))
    reading = options.reading_options(field, False, labels=options.listed(keep))
    tags = options.pairs("--tag", tag, "prompt_version=7")
    limits = Limits(trace_timeout, late_window, max_pending)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("gaitwatch").setLevel(logging.INFO)
    with listening.listen(host, port) as listener:
        registry = CollectorRegistry()
        collector = Collector(folder, registry, limits, tags=tags, polling=options.listed(polling))
        listening.run(app.create_app(collector, registry, access, reading, jobs=[]), listener)
