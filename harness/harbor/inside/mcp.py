"""A client of the task's MCP servers. It runs in the sandbox, which alone can reach them."""

from __future__ import annotations

import http.client
import itertools
import json
import os
import subprocess
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import urljoin, urlsplit

_VERSION = "2025-03-26"
_MAX_LINE_BYTES, _MAX_PAGES = 16 << 20, 50


class Client:
    """One session. `server` has `transport`, and `url` and `headers` or `command` and `env`."""

    def __init__(self, server: dict[str, Any]) -> None:
        self._server, self._numbers = server, itertools.count(1)
        self._url, self._headers = server.get("url", ""), dict(server.get("headers", {}))
        self._incoming: Iterator[str] | None = None  # where replies do not come with the request
        self._input: IO[bytes] | None = None
        if server["transport"] == "stdio":
            pipe, env = subprocess.PIPE, os.environ | server["env"]
            self._process = subprocess.Popen(server["command"], stdin=pipe, stdout=pipe, env=env)
            assert self._process.stdout
            self._input, self._incoming = self._process.stdin, _lines(self._process.stdout)
        elif server["transport"] == "sse":
            self._incoming = _events(self._http("GET", None))
            self._url = urljoin(self._url, next(self._incoming))
        hello = {"protocolVersion": _VERSION, "clientInfo": {"name": "harness", "version": "1"}}
        agreed = self.request("initialize", hello | {"capabilities": {}})
        self._headers["MCP-Protocol-Version"] = agreed.get("protocolVersion", _VERSION)
        self._send({"method": "notifications/initialized"})

    def tools(self) -> list[dict[str, Any]]:
        """Each tool's name, description and schema."""
        found: list[dict[str, Any]] = []
        cursor = None
        for _ in range(_MAX_PAGES):
            page = self.request("tools/list", {"cursor": cursor} if cursor else {})
            found += page["tools"]
            if not (cursor := page.get("nextCursor")):
                break
        return [{k: one.get(k) for k in ("name", "description", "inputSchema")} for one in found]

    def request(self, method: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """The result. Raises ValueError with the server's refusal, and OSError if it is lost."""
        number = next(self._numbers)
        replies = self._send({"id": number, "method": method, "params": parameters})
        for text in self._incoming or replies:
            if not text.lstrip().startswith("{"):  # a server's own chatter
                continue
            message = json.loads(text)
            if "method" in message and "id" in message:  # we offer nothing but an answer to ping
                refusal = {"error": {"code": -32601, "message": "Not supported."}}
                answer = {"result": {}} if message["method"] == "ping" else refusal
                self._send({"id": message["id"], **answer})
            elif message.get("id") == number:
                if "error" in message:
                    raise ValueError(message["error"].get("message"))
                return dict(message["result"])
        raise ConnectionError("the server has closed the connection")

    def _send(self, message: dict[str, Any]) -> Iterator[str]:
        data = json.dumps({"jsonrpc": "2.0", **message}).encode()
        if self._input:
            self._input.write(data + b"\n")
            self._input.flush()
            return iter(())
        response = self._http("POST", data)
        if session := response.getheader("Mcp-Session-Id"):
            self._headers["Mcp-Session-Id"] = session
        if "event-stream" in response.getheader("Content-Type", ""):
            return _events(response)
        return iter([response.read(_MAX_LINE_BYTES).decode()])

    def _http(self, method: str, data: bytes | None) -> http.client.HTTPResponse:
        kinds = {"Content-Type": "application/json"}
        kinds["Accept"] = "application/json, text/event-stream"
        for _ in range(3):  # servers redirect between /mcp and /mcp/
            url = urlsplit(self._url)
            secure = url.scheme == "https"
            kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
            connection = kind(url.netloc)
            path = url._replace(scheme="", netloc="").geturl() or "/"
            connection.request(method, path, data, kinds | self._headers)
            response = connection.getresponse()
            moved = urljoin(self._url, response.getheader("Location", ""))
            if response.status not in (307, 308) or urlsplit(moved).netloc != url.netloc:
                break
            self._url = moved
        if response.status >= 300:
            raise ConnectionError(f"HTTP {response.status}: {response.read(300)!r}")
        response.keeps_open = connection  # type: ignore[attr-defined]
        return response


def _lines(stream: Any) -> Iterator[str]:
    while line := stream.readline(_MAX_LINE_BYTES):
        yield line.decode(errors="replace").rstrip("\r\n")


def _events(stream: Any) -> Iterator[str]:
    """The data of each server-sent event."""
    data: list[str] = []
    for line in _lines(stream):
        if line.startswith("data:"):
            data.append(line[5:].removeprefix(" "))
        elif not line and data:
            yield "\n".join(data)
            data = []
