"""A service that has uv install its packages when it starts, which it could not do offline."""

import contextlib
import importlib.resources
import json
import re
import shlex
from dataclasses import replace

from harness.harbor import builds, variables
from harness.sandbox.base import Container
from harness.sandbox.images import foreign

_UV = re.compile(r"\buvx\b|\buv\W+(add|pip|run|sync|tool)\b")
_FROM = re.compile(r"(?im)^[ \t]*FROM[ \t].*?(?:[ \t]AS[ \t]+(\S+))?[ \t]*$")


def prepared(service: Container) -> Container:
    """With those packages in its image. Its start is rehearsed in a stage that is thrown away."""
    build = service.build
    stages = list(_FROM.finditer(text := build.dockerfile))
    last = next((one for one in stages if build.target and one[1] == build.target), None)
    if not (last := last or (stages[-1] if stages else None)):
        return service
    end = next((one.start() for one in stages if one.start() > last.start()), len(text))
    if not _runs_uv(command := _command(service, text[:end]), build):
        return service
    name = last[1] or "harness-service"
    text = text if last[1] else f"{text[: last.end()]} AS {name}{text[last.end() :]}"
    store = builds.FOR_AGENT
    settings = f"UV_CACHE_DIR={store}/uv UV_LINK_MODE=copy"
    if not re.search(r"uv python install|UV_PYTHON_INSTALL_DIR", text):  # or it has its own
        settings += f" UV_PYTHON_INSTALL_DIR={store}/pythons"
    if any(foreign.bases(build).values()):  # a stand-in's Python serves, whatever is asked for
        settings += " UV_PYTHON=3"
    script = (importlib.resources.files("harness.harbor") / "rehearse-service.sh").read_text()
    given = [f"{key}={one}" for key, one in variables.public(dict(service.variables)).items()]
    words = ["env", *given, *settings.split(), "sh", "-c", script, "sh", store]
    steps = [
        f"FROM {name} AS harness-rehearsal",
        "USER root",
        f"RUN {json.dumps([*words, f'{build.seconds / 2:g}', service.workdir or '.', *command])}",
        f"FROM {name}",
        f"COPY --from=harness-rehearsal {store} {store}",
        f"ENV {settings} UV_OFFLINE=1",
    ]
    text = "\n".join([text, *steps, ""])
    build = replace(build, dockerfile=text, target=None, seconds=1.5 * build.seconds)
    return replace(service, build=build)


def _command(service: Container, dockerfile: str) -> list[str]:
    """What it starts with, as far as its own files say. A value of the host's is left out."""
    own: dict[str, list[str]] = {"ENTRYPOINT": [], "CMD": []}
    joined = re.sub(r"\\[ \t]*\n", "", dockerfile)
    for word, rest in re.findall(r"(?im)^[ \t]*(ENTRYPOINT|CMD)[ \t]+(.*)", joined):
        words = ["sh", "-c", rest]
        with contextlib.suppress(ValueError):
            words = list(map(str, json.loads(rest))) if rest[:1] == "[" else words
        own[word.upper()] = words
    if service.entrypoint is not None:
        own = {"ENTRYPOINT": list(service.entrypoint), "CMD": []}
    words = [*own["ENTRYPOINT"], *(own["CMD"] if service.command is None else service.command)]
    return [word if variables.public({"": word}) else "" for word in words]


def _runs_uv(command: list[str], build: foreign.Build) -> bool:
    """Itself, or in a shell script that it names."""
    texts = [line := shlex.join(command)]
    for path in foreign.context(build).values() if command else ():
        if path.suffix == ".sh" and path.name in line and path.is_file() and not path.is_symlink():
            texts.append(path.read_text(errors="replace"))
    return any(map(_UV.search, texts))
