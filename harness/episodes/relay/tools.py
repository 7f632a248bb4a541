"""A task's tools over MCP: its streamable HTTP transport, with no session and no stream.

The SDK's server needs an event loop and a socket of its own, and here there is neither.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness.episodes.relay import wire
from harness.messages import VERSION

Json = dict[str, Any]

SERVER = "harness"  # the name that the presets give it
_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_NO_SUCH_METHOD = -32601


@dataclass(frozen=True)
class Result:
    """Of one call of a task's tool. `images` are data addresses."""

    text: str
    failed: bool = False
    images: list[str] = field(default_factory=list)


def answer(message: Json, schemas: list[Json], call: Callable[[Any, Any], Result]) -> bytes:
    """The HTTP reply to one JSON-RPC message. `call` takes a tool's name and its arguments."""
    if "id" not in message or "method" not in message:  # a notification, or a response
        return wire.reply(b"", status=202)
    method, given = message["method"], message.get("params")
    given = given if isinstance(given, dict) else {}
    head, result = {"jsonrpc": "2.0", "id": message["id"]}, dict[str, Any]()
    if method == "initialize":
        wanted = given.get("protocolVersion")
        result["protocolVersion"] = wanted if wanted in _VERSIONS else _VERSIONS[0]
        result["capabilities"] = {"tools": {}}
        result["serverInfo"] = {"name": "mat-harness", "version": VERSION}
    elif method == "tools/list":
        result["tools"] = [_described(schema["function"]) for schema in schemas]
    elif method == "tools/call":
        found = call(given.get("name"), given.get("arguments"))
        result["content"] = [{"type": "text", "text": found.text}, *map(_image, found.images)]
        result["isError"] = found.failed
    elif method != "ping":
        error = {"code": _NO_SUCH_METHOD, "message": "Method not found"}
        return wire.as_json(head | {"error": error})
    return wire.as_json(head | {"result": result})


def _described(function: Json) -> Json:
    about = function.get("description") or ""
    return {"name": function["name"], "description": about, "inputSchema": function["parameters"]}


def _image(address: str) -> Json:
    kind, _, data = address.removeprefix("data:").partition(";base64,")
    return {"type": "image", "data": data, "mimeType": kind}
