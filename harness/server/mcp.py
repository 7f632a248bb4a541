"""One running episode as an MCP server, on stdio or on loopback HTTP."""

import asyncio
import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import uvicorn
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from harness.episodes.env import Env
from harness.messages import VERSION
from harness.server import listen

if TYPE_CHECKING:
    from harness.server.recorded import Recorded

_OVER = "The episode is over."
_PARTING_SECONDS = 5
_POLL_SECONDS = 0.05
_PROMPT = types.Prompt(name="task", description="What to do with this server's tools.")


class Session:
    """Serves `env`, which has been reset. The client learns neither the score nor its reasons."""

    def __init__(self, env: "Env | Recorded") -> None:
        self._env, self._trajectory = env, env.trajectory
        self._patience, self._heard = env.task.limits.seconds, time.monotonic()
        if isinstance(env, Env):
            env.running().time_steps_only()
        self._turn = threading.Lock()  # a client may call tools side by side
        self._fault: Exception | None = None
        self.met = False  # whether a client has asked for anything
        self.server: Server[Any] = Server(
            "mat-harness",
            version=VERSION,
            instructions=self._trajectory.prompt,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
        )
        self.server.middleware.clear()  # the SDK's tracing

    def wait(self, left: Callable[[], bool]) -> None:
        """Until the episode is over, its time is up or the client has `left()`."""
        while not (self._trajectory.status or self._fault or left()):
            if not self._turn.locked() and self._late():
                return
            time.sleep(_POLL_SECONDS)

    def finish(self, ending: str = "stopped") -> None:
        """Grade the episode as it stands, if it still runs. Raises any fault that a call met."""
        with self._turn:
            if self._fault:
                raise self._fault
            if not self._trajectory.status:
                self._env.finish("seconds" if self._late() else ending)

    def _late(self) -> bool:
        """Whether the client has been silent for the whole limit. The episode times the steps."""
        return time.monotonic() - self._heard >= self._patience

    async def _list_tools(self, context: object, params: object) -> types.ListToolsResult:
        self.met = True
        functions = (schema["function"] for schema in self._trajectory.tools)
        tools = [
            types.Tool(
                name=one["name"], description=one.get("description"), input_schema=one["parameters"]
            )
            for one in functions
        ]
        return types.ListToolsResult(tools=tools)

    async def _list_prompts(self, context: object, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_PROMPT])

    async def _get_prompt(
        self, context: object, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        self.met = True
        if params.name != _PROMPT.name:
            raise MCPError(types.INVALID_PARAMS, f"The only prompt is {_PROMPT.name!r}.")
        message = types.PromptMessage(role="user", content=_text(self._trajectory.prompt))
        return types.GetPromptResult(messages=[message])

    async def _call_tool(
        self, context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        self.met = True
        action = {"tool": params.name, "args": params.arguments}
        return await asyncio.to_thread(self._step, action)

    def _step(self, action: dict[str, Any]) -> types.CallToolResult:
        with self._turn:
            if self._trajectory.status or self._fault:
                return types.CallToolResult(content=[_text(_OVER)], is_error=True)
            before = len(self._trajectory.steps)
            try:
                text, _, terminated, truncated, info = self._env.step(action)
            except Exception as error:  # its message may quote a grader, so it is not passed on
                self._fault = error
                failure = _text(f"The harness failed, through no fault of yours. {_OVER}")
                return types.CallToolResult(content=[failure], is_error=True)
            self._heard = time.monotonic()
            ran = [not step.failed for step in self._trajectory.steps[before:]]
        content: list[types.ContentBlock] = [_text(text), *map(_image, info["images"])]
        if terminated or truncated:
            content.append(_text(_OVER))
        return types.CallToolResult(content=content, is_error=not any(ran))


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text.encode(errors="replace").decode())


def _image(address: str) -> types.ImageContent:
    kind, _, data = address.removeprefix("data:").partition(";base64,")
    return types.ImageContent(type="image", data=data, mime_type=kind)


def on_stdio(session: Session) -> threading.Thread:
    """Serve in a thread, which ends when the client closes our standard input."""

    async def serve() -> None:
        async with stdio_server() as (read, write):
            await session.server.run(read, write, session.server.create_initialization_options())

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    return thread


@contextlib.contextmanager
def on_http(session: Session, port: int = 0) -> Iterator[str]:
    """Serve on loopback, and give the address. Its random path is all that admits a client."""
    listener, address = listen.bind("127.0.0.1", port)
    path = f"/{secrets.token_hex(16)}/mcp"
    app = session.server.streamable_http_app(
        streamable_http_path=path, json_response=True, stateless_http=True
    )
    config = uvicorn.Config(
        app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=5
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            yield address + path
            # After its last call, a client may still ask for the tools, to check the result.
            deadline = time.monotonic() + _PARTING_SECONDS
            while server.server_state.connections and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        finally:
            server.should_exit = True
            thread.join(10)
