"""The sandbox's MCP client, against the protocol's own server library."""

import socket
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer

from harness.harbor.inside import toolkits


@pytest.mark.parametrize(("transport", "path"), [("sse", "sse"), ("streamable-http", "mcp")])
def test_tools_are_listed_and_called(transport, path, monkeypatch):
    source = MCPServer("sums")

    @source.tool()
    def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    app = source.sse_app() if transport == "sse" else source.streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0))
    monkeypatch.setattr(toolkits, "_clients", {})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{path}"
        kit = toolkits.Servers({"servers": {"sums": {"transport": transport, "url": url}}}, 0)
        try:
            assert '"name": "add", "description": "Adds."' in kit.opening()
            assert kit.call_mcp("sums", "add", {"a": 2, "b": 3}).text == "5"
            with pytest.raises(ValueError, match="subtract"):
                kit.call_mcp("sums", "subtract")
        finally:
            server.should_exit = server.force_exit = True
            thread.join(30)
