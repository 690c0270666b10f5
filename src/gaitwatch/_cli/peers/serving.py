"""`gaitwatch peers mcp`."""

import signal
import sys
from pathlib import Path

from gaitwatch._cli import console
from gaitwatch._cli.peers.group import Caller, Repo, opened, peers
from gaitwatch._core.extras import needs


@peers.command()
def mcp(repo: Repo = Path(), caller: Caller = None) -> None:
    """Serve feedback, KPIs, alerts and routing as MCP tools over stdio."""
    import asyncio

    from gaitwatch.peers._peers import warn_of
    from gaitwatch.peers._repository import Repository

    with opened(repo, caller) as own:
        with needs("gaitwatch peers mcp", "'mcp>=2'"):
            from gaitwatch._remote.mcp_server import serve

        if sys.stdin.isatty():
            console.tell("note", "this command is for an MCP client to start. Ctrl-C ends it.")
        # The SDK reads in a thread that cannot be cancelled, so Ctrl-C would wait for another line.
        # Dying at once is safe: the log's lines and kpi.json are each written whole.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        asyncio.run(serve(own, Repository(repo, warn_of)))
