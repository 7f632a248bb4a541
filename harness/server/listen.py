"""Serve an application on a port until Ctrl-C."""

import contextlib
import socket

import uvicorn
from starlette.types import ASGIApp

from harness.errors import UsageError


def bind(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket, and its address. Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError, TypeError) as error:
        raise UsageError(f"Cannot listen on {host}:{port}: {error}.") from None
    # Connections inherit it. Without it, each reply's body waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    shown = f"[{host}]" if ":" in host else host
    return listener, f"http://{shown}:{listener.getsockname()[1]}"


def serve(app: ASGIApp, listener: socket.socket, log_level: str = "warning") -> None:
    """Blocks until Ctrl-C, gives open requests five seconds, and closes the socket."""
    config = uvicorn.Config(
        app,
        log_level=log_level,
        lifespan="on",
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
