"""HTTP on the connections that the guest carries. Each has one request and one reply."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

import h11
import pydantic_core

MAX_BYTES = 32 << 20  # of all the requests that have not been answered


class BadRequest(Exception):
    """The program's own mistake, which it is told."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Request:
    """`problem` is set if it could not be read. `path` has no query."""

    connection: int
    method: str = ""
    path: str = ""
    body: bytearray = field(default_factory=bytearray)
    problem: BadRequest | None = None

    def json(self) -> dict[str, Any]:
        """The body as an object that can be stored and sent on. Raises BadRequest."""
        try:
            # JavaScript cuts text between the halves of a surrogate pair, which UTF-8 cannot hold.
            text = json.dumps(json.loads(self.body or "{}"), ensure_ascii=False)
            # This parser bounds the depth.
            value = pydantic_core.from_json(text.encode(errors="replace"), allow_inf_nan=False)
        except (ValueError, RecursionError) as error:
            raise BadRequest(f"The body is not valid JSON: {str(error)[:200]}.") from None
        if not isinstance(value, dict):
            raise BadRequest("The body must be a JSON object.")
        return value


class Inbox:
    """Collects each connection's bytes. `whole` has the requests to answer, oldest first."""

    def __init__(self) -> None:
        self.whole: list[Request] = []
        self._partial: dict[int, tuple[h11.Connection, Request]] = {}
        self._complete: set[int] = set()

    def add(self, connection: int, data: bytes) -> None:
        """More bytes of a connection, or none at its end."""
        if connection in self._complete:
            return
        if connection not in self._partial:
            self._partial[connection] = h11.Connection(h11.SERVER), Request(connection)
        parser, request = self._partial[connection]
        try:
            parser.receive_data(data)
            if not self._read(parser, request):
                return
        except h11.ProtocolError as error:
            request.problem = BadRequest(f"This is not HTTP: {str(error)[:200]}.")
        except BadRequest as error:
            request.problem, request.body = error, bytearray()
        del self._partial[connection]
        self._complete.add(connection)
        self.whole.append(request)

    def _read(self, parser: h11.Connection, request: Request) -> bool:
        while (event := parser.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.Request):
                request.method = event.method.decode()
                request.path = event.target.decode().partition("?")[0]
            elif isinstance(event, h11.Data):
                request.body += event.data
                held = [*self.whole, *(one for _, one in self._partial.values())]
                if sum(len(one.body) for one in held) > MAX_BYTES:
                    raise BadRequest(f"Requests can hold {MAX_BYTES >> 20} MiB at once.", 413)
            else:
                return True
        return False


def reply(body: bytes, kind: str = "application/json", status: int = 200) -> bytes:
    """A whole HTTP reply, after which the connection closes."""
    head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body


def as_json(value: Any, status: int = 200) -> bytes:
    """A reply that holds `value`."""
    return reply(json.dumps(value).encode(), status=status)


def as_stream(events: Iterable[bytes]) -> bytes:
    """A reply of server-sent events, all at once."""
    return reply(b"".join(events), "text/event-stream")


def event(data: dict[str, Any]) -> bytes:
    """One server-sent event, which is named for the `type` of its data, if that has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def refusal(message: str, status: int = 400, code: str | None = None) -> bytes:
    """An error in a form that both OpenAI's and Anthropic's clients read."""
    error = {"type": "invalid_request_error", "message": message, "code": code}
    return as_json({"type": "error", "error": error}, status)
