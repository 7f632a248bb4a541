"""A task's images, and the layer that prepares what its scripts would install."""

import importlib.resources
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import UsageError
from harness.harbor import buildkit, variables
from harness.harbor.config import Environment, Unsupported, text_of
from harness.harbor.files import Files, within
from harness.harbor.inside import grader, runner, sitecustomize
from harness.sandbox.images import foreign
from harness.sandbox.images.foreign import HOME, Build

FOR_TESTS = f"{HOME}/packages"
FOR_AGENT = "/opt/harness-packages"  # outside HOME, because using it changes it
INSTALLERS = f"{HOME}/installers.sh"

# {the commands that installers.sh is to stand in for: the sign that a script needs that}
_INSTALLS = {
    "apt apt-get": r"\bapt(-get)?\s[^\n]*\b(install|update)\b",
    "pip pip3": r"(?<!uv )\b(pip[\d.]*|PIP)[\"'}]*\s+(-\S+\s+)*(install|wheel|download)\b",
    "python python3": r"\s-m\s*(pip\s+install|build)\b",
    "uv uvx": r"\buvx\s|\buv\s+(add|init|pip|run|sync|tool|venv)\b|astral\.sh/uv",
    "curl wget": r"astral\.sh/uv",
}


@dataclass(frozen=True)
class Script:
    """A test.sh or a solve.sh, with the files that it comes with."""

    files: Files
    variables: Mapping[str, str]
    in_image: bool = False  # the image has its own copy of the files

    def installers(self) -> str:
        """The commands with which its shell scripts install things."""
        text = self._shell()
        return " ".join(names for names, sign in _INSTALLS.items() if re.search(sign, text))

    def uses_pytest(self) -> bool:
        """Whether any of its files names pytest."""
        return any(b"pytest" in data for data, _ in self.files.values())

    def _shell(self) -> str:
        scripts = b"\n".join(data for name, (data, _) in self.files.items() if name.endswith(".sh"))
        return re.sub(r"(?m)^\s*#.*", "", scripts.decode(errors="replace"))

    def last_install(self, main: str) -> int:
        """The number of the last line of that script which installs, or 0 if that is unknown."""
        others = replace(self, files={k: v for k, v in self.files.items() if k != main})
        if self.in_image or others.installers():
            return 0
        lines = self.files[main][0].decode(errors="replace").split("\n")
        sign = re.compile("|".join(_INSTALLS.values()))
        return max((n for n, line in enumerate(lines, 1) if sign.search(line)), default=0)


def of_main(folder: Path, task: Path, config: Environment) -> Build:
    """`docker_image` comes first, unless bases are replaced: then no registry is likely to answer,
    and a Dockerfile serves better than a stand-in that lacks the task's files."""
    dockerfile, image = within(folder / "Dockerfile", task), config.docker_image
    replaced = foreign.replacements()
    if image and not (dockerfile.exists() and replaced and image not in replaced):
        return of_image(image, config)
    if not dockerfile.exists():
        raise Unsupported(f"It has no {folder.name}/Dockerfile, and names no docker_image.")
    return of_dockerfile(dockerfile, within(folder, task), config, {}, None)


def of_image(name: str, config: Environment) -> Build:
    """An image that is pulled, or is here already."""
    if not re.fullmatch(r"[\w./:@-]+", name):
        raise Unsupported(f"{name!r} is not the name of an image.")
    return Build(dockerfile=f"FROM {name}\n", origin=name, seconds=config.build_timeout_sec)


def of_dockerfile(
    path: Path, context: Path, config: Environment, arguments: Mapping[str, str], target: str | None
) -> Build:
    """Raises Unsupported for what the engine's classic builder cannot build."""
    text, sources = buildkit.classic(text_of(path), path.name)
    build = Build(
        dockerfile=text,
        sources=sources,
        origin=str(path),
        context=context,
        arguments=tuple(sorted(arguments.items())),
        target=target,
        seconds=config.build_timeout_sec,
    )
    try:
        foreign.context(build)
    except UsageError as error:
        raise Unsupported(str(error)) from None
    return build


def layered(
    build: Build, workdir: str | None, tests: Sequence[Script], solutions: Sequence[Script]
) -> Build:
    """The image with Harbor's folders, and with the packages that these scripts install.

    A script is rehearsed in a stage of its own, of which only those packages are kept.
    """
    steps = ["ARG BASE", "FROM ${BASE} AS start"]
    if workdir:
        steps += [f"WORKDIR {workdir}", f"ENV HARNESS_WORKDIR={json.dumps(workdir)}"]
    steps.append(
        "RUN mkdir -p /logs/agent /logs/verifier /logs/artifacts /solution"
        " && chmod 777 /logs/agent /logs/verifier /logs/artifacts /solution"
        f" && if [ -d /tests ]; then cp -a /tests {HOME}/tests; fi"
    )
    kinds = [("tests", "test.sh", FOR_TESTS, tests), ("solution", "solve.sh", FOR_AGENT, solutions)]
    files: Files = {}
    kept = []
    if needed := " ".join(one.installers() for one in (*tests, *solutions)).split():
        home = importlib.resources.files("harness.harbor")
        files |= {n: ((home / n).read_bytes(), 0o644) for n in ("installers.sh", "rehearse.sh")}
        steps.append(f"COPY installers.sh rehearse.sh {HOME}/")
        if "uv" in needed:
            steps.append(f"COPY --from=mat-harness/standin /uv /uvx {HOME}/bin/")
    for kind, name, store, scripts in kinds:
        if scripts := [one for one in scripts if one.installers()]:
            steps.append(f"FROM start AS {kind}")
            kept.append(f"COPY --from={kind} {store} {store}")
        for number, one in enumerate(scripts):
            settings = variables.public(one.variables) | for_installers(one.installers(), store)
            own = {} if one.in_image else one.files
            own = own | {".variables": (variables.exported(settings).encode(), 0o644)}
            files |= {f"{kind}-{number}/{path}": entry for path, entry in own.items()}
            steps.append(f"COPY {kind}-{number} /{kind}/")
            seconds = max(1, int(build.seconds * 0.8 / len(scripts)))
            words = f"/{kind}/{name} {seconds} {one.last_install(name)}"
            steps.append(f"RUN bash {HOME}/rehearse.sh {words}")
    if any(one.installers() for one in solutions):
        files["pip.conf"] = grader.pip_settings(FOR_AGENT).encode(), 0o644
        kept.append(f"COPY pip.conf {grader.PIP_SETTINGS}")
    steps += ["FROM start", *kept] if kept else []
    if any(one.uses_pytest() for one in tests):
        guard = importlib.resources.files("harness.harbor.inside") / "sitecustomize.py"
        files[guard.name] = guard.read_bytes(), 0o644
        steps += [f"COPY {guard.name} {runner.GUARD}", _keep_originals()]
    return replace(build, layer="\n".join(steps) + "\n", layer_files=tuple(sorted(files.items())))


def _keep_originals() -> str:
    """The step that copies what pytest is to load in place of the agent's versions."""
    tests = [f"-name {name}" for name in (*sitecustomize.SETTINGS, "conftest.py")]
    tests += [f"-path '*-packages/{name}'" for name in (*sitecustomize.PACKAGES, "py.py")]
    kept = sitecustomize.ORIGINALS
    return (
        f"RUN mkdir {kept} && find / -xdev -path {HOME} -prune -o \\( {' -o '.join(tests)} \\)"
        f" -prune -exec cp -RLp --parents -t {kept} {{}} + || true"
        f"; find {kept} -type d -exec chmod 755 {{}} +"  # for a verifier that is not root
    )


def for_installers(commands: str, store: str) -> dict[str, str]:
    """The variables under which bash takes what these commands install from the store."""
    if not commands:
        return {}
    return {"BASH_ENV": INSTALLERS, "HARNESS_INSTALLERS": commands, "HARNESS_STORE": store}


def as_user(user: str | None) -> str:
    """What precedes a command in bash, for it to run as this user or else as the image's."""
    return f"{foreign.AS_USER} " + (shlex.quote(user) if user else '"$HARNESS_USER"')
