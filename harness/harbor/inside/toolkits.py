"""A task's skills and MCP servers, as any agent can use them. Both are known only in the image."""

from __future__ import annotations

import base64
import glob
import json
import os
import re
import time
from typing import Any

from harness.harbor.inside.mcp import Client
from harness.tasks.tools import Toolkit, ToolResult, tool

_START_SECONDS = 30  # for a server without a health check
_clients: dict[str, Client] = {}  # not a toolkit's state, since no connection can be saved


class Skills(Toolkit):
    """Lists the skills after the prompt. The agent reads one as it would any file."""

    def __init__(self, secret: Any, seed: int) -> None:
        self.folder = secret["skills"]

    def opening(self) -> str:
        """Each skill's file and description."""
        lines = []
        for path in sorted(glob.glob(os.path.join(glob.escape(self.folder), "*/SKILL.md"))):
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                header = re.match(r"---\n(.*?)\n---", file.read(1 << 16), re.DOTALL)
            found = header and re.search(r"(?m)^description: *[>|]?-?(.*(?:\n +.*)*)", header[1])
            about = " ".join(found[1].split()).strip("\"'") if found else "no description"
            lines.append(f"- {path}: {about}")
        heading = "You have these skills. Read a skill's file to use it."
        return "\n".join([heading, *lines]) if lines else ""


class Servers(Toolkit):
    """Lists the MCP servers' tools after the prompt, and calls them."""

    def __init__(self, secret: Any, seed: int) -> None:
        self.servers = secret["servers"]

    def opening(self) -> str:
        """Each server's tools, with their schemas."""
        lines = []
        for name in self.servers:
            lines.append(f"The MCP server `{name}` has these tools. Call them with `call_mcp`.")
            lines += [json.dumps(one, ensure_ascii=False) for one in self._awaited(name).tools()]
        return "\n".join(lines)

    @tool
    def call_mcp(self, server: str, name: str, arguments: dict[str, Any] | None = None) -> Any:
        """Call a tool of one of the task's MCP servers.

        Args:
            server: The server's name.
            name: The tool's name.
            arguments: The tool's arguments, as its schema describes them.
        """
        if server not in self.servers:
            raise ValueError(f"the servers are {', '.join(self.servers)}")
        try:
            call = {"name": name, "arguments": arguments or {}}
            result = self._client(server).request("tools/call", call)
        except OSError:
            _clients.pop(server, None)  # the next call connects again
            raise
        parts = result.get("content") or []
        pictures = [one for one in parts if one.get("mimeType") == "image/png" and "data" in one]
        texts = [one.get("text", json.dumps(one)) for one in parts if one not in pictures]
        text = "\n".join(texts) if parts else json.dumps(result.get("structuredContent"))
        if result.get("isError"):
            raise ValueError(text)
        return ToolResult(text, images=[base64.b64decode(one["data"]) for one in pictures])

    def _client(self, name: str) -> Client:
        if name not in _clients:
            _clients[name] = Client(self.servers[name])
        return _clients[name]

    def _awaited(self, name: str) -> Client:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                return self._client(name)
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
