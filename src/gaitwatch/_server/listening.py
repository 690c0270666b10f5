"""The socket, and serving on it until a signal comes."""

import errno
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from gaitwatch._core.containment import log
from gaitwatch._core.errors import InputError

_LAST_REQUESTS_S = 10


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} is in use on {host}. Free it, or choose another with --port."
            ) from None
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Otherwise a reply's body waits some 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="on",
        # Longer than exporters pause, so that none writes to a connection as it closes.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=_LAST_REQUESTS_S,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, which by default would kill the process.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    host, port = listener.getsockname()[:2]
    log.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    server.run([listener])
