"""What a release's docs show stays. `python tests/test_surface.py` prints what they show today:
save it as tests/samples/surface-VERSION.txt when releasing."""

import importlib
import inspect
import re
import tempfile
import typing
from importlib.metadata import entry_points
from pathlib import Path

import typer

from support.helpers import cli

PACKAGES = ("harness", "harness.agents", "harness.training", "harness.genbench")


def signature(name, thing):
    """A line for the callable, one for each parameter, and one for each place that is promised."""
    yield name
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return
    for one in parameters:
        if typing.get_origin(one.annotation) is typing.Unpack:
            for key in typing.get_args(one.annotation)[0].__annotations__:
                yield from (f"{name}({key})", f"{name}({key} is optional)")
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    for place, one in enumerate(p for p in named if not p.name.startswith("_")):
        yield f"{name}({one.name})"
        if one.kind == one.POSITIONAL_OR_KEYWORD:
            yield f"{name}({one.name} at {place})"
        if one.default is not one.empty:
            yield f"{name}({one.name} is optional)"


def python():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            yield from signature(f"{package.__name__}.{name}", thing := getattr(package, name))
            for key, member in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                if not key.startswith(("_", "model_")):
                    yield from signature(f"{package.__name__}.{name}.{key}", member)


def flags(path, command):
    yield path
    for parameter in command.params:
        names = (*parameter.opts, *parameter.secondary_opts)
        yield from (f"{path} {name}" for name in names if name.startswith("-"))
    for name, one in getattr(command, "commands", {}).items():
        yield from flags(f"{path} {name}", one)


def routes():
    from harness.server.app import create_app
    from harness.server.settings import Settings

    with tempfile.TemporaryDirectory() as folder:
        paths = create_app(Settings(store=Path(folder))).openapi()["paths"]
    for path, operations in paths.items():
        for method, operation in operations.items():
            yield f"{method.upper()} {path}"
            queries = (one for one in operation.get("parameters", ()) if one["in"] != "path")
            yield from (f"{method.upper()} {path} {one['name']}" for one in queries)


def surface():
    from harness.cli.app import app

    cli("--help")  # adds the commands
    groups = ("harness.envs", "harness.agents", "harness.data")
    names = (
        f"{group} entry {name}" for group in groups for name in entry_points(group=group).names
    )
    return {*python(), *flags("$ harness", typer.main.get_command(app)), *routes(), *names}


def documented(lines, root):
    """Every name, flag and route is promised. A member or an argument is if a page shows it in
    code along with its owner, and an argument's place is if it must be given or comes early."""
    pages = [path.read_text() for path in (root / "README.md", *root.glob("docs/**/*.md"))]
    code = (" ".join(re.findall(r"(?s)```.*?```|`[^`]+`", page)) for page in pages)
    words = [set(re.findall(r"\w+", text)) for text in code]
    for line in lines:
        inner = re.fullmatch(r"harness\.(?:agents\.|training\.|genbench\.)?(\w+)[.(](.*)", line)
        if not inner or inner[1] in ("agents", "training", "genbench"):
            yield line
        elif not line.startswith("harness.Env(") and not re.search(r" at [2-9]", line):
            names = {inner[1], *re.findall(r"\w+", re.sub(r" (at|is) .*", "", inner[2]))} - {
                "self",
                "Env",
            }
            if "(self" not in line and any(names <= page for page in words):
                yield line


def test_no_released_name_argument_flag_or_route_is_gone():
    samples = Path(__file__).parent.glob("samples/surface-*.txt")
    released = {line for path in samples for line in path.read_text().splitlines()}
    assert len(released) > 300 and not sorted(released - surface())


if __name__ == "__main__":
    print(*sorted(documented(surface(), Path(__file__).parents[1])), sep="\n")
