"""The routes that describe the API. The page loads nothing from elsewhere."""

import importlib.resources
from typing import Any

import jinja2
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, PlainTextResponse

from harness.messages import VERSION
from harness.server.context import TheServer

router = APIRouter()
Row = dict[str, Any]


def form(field: str) -> Row:
    """For OpenAPI, of a route that reads its own body."""
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    schema = {"type": "object", "properties": {field: {"type": "string"}, "files": files}}
    return {"requestBody": {"content": {"multipart/form-data": {"schema": schema}}}}


@router.get("", include_in_schema=False)
@router.get("/")
def about(server: TheServer) -> Row:
    """The API's name, and the server's version."""
    registration = {"token_registration": server.settings.allow_token_registration}
    named = {"api": "mat-bench", "version": VERSION, "guide": "/bench/guide"}
    return named | registration


@router.get("/guide", response_class=PlainTextResponse)
def guide() -> str:
    """Instructions to put in an agent's prompt."""
    return _text("guide.txt")


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Row:
    """The application's OpenAPI document, cut to the routes under /bench."""
    whole: Row = request.app.openapi()
    return whole | {"paths": {k: v for k, v in whole["paths"].items() if k.startswith("/bench")}}


@router.get("/docs", response_class=HTMLResponse, include_in_schema=False)
def docs(request: Request) -> str:
    """A page that lists each route under /bench with its inputs."""
    document = openapi(request)

    def inputs(route: Row) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for one in route.get("parameters", ()):
            found.setdefault(one["in"], []).append(one["name"] + "*" * one["required"])
        for kind, body in route.get("requestBody", {}).get("content", {}).items():
            schema = body["schema"].get("anyOf", [body["schema"]])[0]
            name = schema.get("$ref", "").rpartition("/")[2]
            schema = document["components"]["schemas"].get(name, schema)
            required = schema.get("required", ())
            found[kind] = [key + "*" * (key in required) for key in schema["properties"]]
        return {place: names for place, names in found.items() if place != "path"}

    page: jinja2.Template = jinja2.Template(_text("docs.html"), autoescape=True)
    return page.render(paths=document["paths"], inputs=inputs)


def _text(name: str) -> str:
    return (importlib.resources.files(__package__) / name).read_text("utf-8")
