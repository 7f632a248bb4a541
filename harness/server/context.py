"""What the routes share, and the FastAPI dependencies that hand it to them."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.responses import JSONResponse
from fastapi.security import APIKeyHeader, HTTPBearer
from fastapi.security.http import HTTPAuthorizationCredentials
from starlette.requests import HTTPConnection

from harness.server.accounts import Accounts, Caller
from harness.server.banks import Banks
from harness.server.errors import Rejected
from harness.server.settings import Settings
from harness.server.state import State
from harness.server.storage import MeteredRuns, Storage
from harness.tasks.options import Options
from harness.tasks.task import Task

COOKIE = "harness_login"


class Server:
    """One server's settings, and all that it stores."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.state = State(settings.store)
        self.accounts = Accounts(self.state)
        self.storage = Storage(self.state, settings)
        self.runs = MeteredRuns(self.state, settings, self.storage)
        self.banks = Banks(self.state, settings, self.storage)

    @property
    def tasks(self) -> Mapping[str, Task]:
        """By id: the selected tasks, and the uploaded ones."""
        return self.banks.tasks

    def options(self, task: Task) -> Options:
        """What the task is played with. An uploaded question sees none of the server's mounts."""
        options = self.settings.options
        return options if task.id in self.banks.official else replace(options, mounts={})


class Reply(JSONResponse):
    """JSON in ASCII, since an agent's text can hold lone surrogates."""

    def render(self, content: Any) -> bytes:
        """Raises ValueError for NaN or infinity, which are not JSON."""
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


async def _server(request: Request) -> Server:
    server: Server = request.app.state.server
    return server


TheServer = Annotated[Server, Depends(_server)]


def token_in(request: HTTPConnection) -> str:
    """The API token from X-API-Token or a bearer header, or ""."""
    bearer = request.headers.get("authorization", "")
    in_bearer = bearer[len("bearer ") :] if bearer.lower().startswith("bearer ") else ""
    return request.headers.get("x-api-token") or in_bearer


def _by_token(
    server: TheServer,
    header: Annotated[str | None, Security(APIKeyHeader(name="X-API-Token", auto_error=False))],
    bearer: Annotated[HTTPAuthorizationCredentials | None, Security(HTTPBearer(auto_error=False))],
) -> Caller:
    if caller := server.accounts.by_token(header or (bearer.credentials if bearer else None)):
        return caller
    raise Rejected(401, "The X-API-Token header is missing, or its token is unknown or revoked.")


TokenCaller = Annotated[Caller, Depends(_by_token)]  # never a cookie, so never cross-site
