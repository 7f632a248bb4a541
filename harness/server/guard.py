"""What every request must pass before a route sees it."""

import ipaddress
from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 8 << 20  # held in memory
MAX_FORM_BYTES = 32 << 20  # multipart, whose files go to the disk


class Guard:
    """Caps each body, and refuses a Host that a web page may have pointed at this machine.

    `hosts` are the names allowed besides loopback's, or None for any. A route that counts its own
    body as it streams calls `uncap` first.
    """

    def __init__(self, app: ASGIApp, hosts: Sequence[str] | None = ()) -> None:
        self._app = app
        self._hosts = None if hosts is None else {name.lower() for name in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answers 421 to a foreign Host, and 413 to a body over the cap."""
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        name = _host_name(headers.get("host", "localhost"))
        if not (self._hosts is None or name in self._hosts or is_loopback(name)):
            detail = "This server does not answer to that host name: see --allow-host."
            return await JSONResponse({"detail": detail}, 421)(scope, receive, send)
        multipart = headers.get("content-type", "").lower().startswith("multipart/")
        limit = MAX_FORM_BYTES if multipart else MAX_BODY_BYTES
        cap = scope["harness.cap"] = {"bytes": limit}
        declared, seen = int(headers.get("content-length", 0)), 0

        async def counted() -> Message:
            nonlocal seen
            if declared <= cap["bytes"]:
                message = await receive()
                seen += len(message.get("body", b""))
                if seen <= cap["bytes"]:
                    return message
            raise HTTPException(413, f"The body is over the limit of {cap['bytes'] >> 20} MiB.")

        await self._app(scope, counted, send)


def uncap(scope: Scope, limit: int) -> None:
    """Lets this request's body have `limit` bytes. Call it before reading any."""
    scope["harness.cap"]["bytes"] = limit


def is_loopback(host: str) -> bool:
    """True for a loopback address and for `localhost`. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_name(header: str) -> str:
    name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
    return name.lower().removesuffix(".")
