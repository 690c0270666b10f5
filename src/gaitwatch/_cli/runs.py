"""`gaitwatch runs`."""

import sys

import msgspec

from gaitwatch._cli import console, options
from gaitwatch._cli.options import TextOrJson


def runs(
    sources: options.Sources,
    form: options.PlainFormat = TextOrJson.text,
    field: options.Fields = None,
    keep: options.Keep = None,
    strict: options.Strict = False,
) -> None:
    """Show what a source holds, or write its runs as JSON, one a line."""
    found = options.read_runs(
        sources, options.reading_options(field, strict, labels=options.listed(keep))
    )
    if form == TextOrJson.json:
        encode = msgspec.json.Encoder().encode
        sys.stdout.buffer.writelines(encode(run) + b"\n" for run in found)
        return
    from gaitwatch._report.overview import Overview

    overview = Overview()
    for run in found:
        overview.add(run)
    console.write(overview.render())
