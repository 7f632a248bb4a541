"""What works on this machine, found by trying it, and the command that mends what does not."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from harness import sandbox
from harness.errors import HarnessError
from harness.sandbox.base import Spec
from harness.sandbox.docker.backend import DockerBackend
from harness.sandbox.embedded.backend import EmbeddedBackend
from harness.sandbox.images import builder, recipes
from harness.tasks import data

_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")


@dataclass(frozen=True)
class Check:
    """One finding. `fix` is what to do if it is not ok."""

    name: str
    ok: bool
    detail: str
    fix: str | None = None


def checks() -> list[Check]:
    """Tries both sandboxes, and looks for the data sets and for keys."""
    found = [*_docker(), *_embedded()]
    for name in data.names():
        absent = data.missing(name)
        detail = f"{len(absent)} files are not in" if absent else "in"
        fix = f"harness data fetch {name}" if absent else None
        found.append(Check(f"data {name}", not absent, f"{detail} {data.folder(name)}", fix))
    keys = [key for key in _KEYS if os.environ.get(key)]
    detail = ", ".join(keys) or "none is set; oracle, null and --api-base need none"
    found.append(
        Check("model keys", bool(keys), detail, None if keys else "export OPENAI_API_KEY=...")
    )
    return found


def _docker() -> Iterator[Check]:
    try:
        backend = sandbox.backend("docker")
    except HarnessError as error:
        fix = "sudo systemctl start docker"
        if "group" in str(error):
            fix = "sudo usermod -aG docker $USER"
        elif not shutil.which("dockerd", path=os.environ.get("PATH", "") + ":/usr/sbin"):
            fix = "sudo apt-get install docker.io"
        yield Check("docker", False, str(error), fix)
        return
    assert isinstance(backend, DockerBackend)
    yield Check("docker", True, f"engine {backend.info['ServerVersion']}")
    for name in recipes.names():
        tag = recipes.recipe(name).tag
        if builder.built(backend.api, tag):
            yield Check(f"image {name}", True, tag)
        else:
            yield Check(
                f"image {name}", False, "built on first use", f"harness images build {name}"
            )


def _embedded() -> Iterator[Check]:
    try:
        backend = sandbox.backend("embedded")
        assert isinstance(backend, EmbeddedBackend)
        with contextlib.closing(backend.start_on_host(Spec())) as trial:
            facts = trial.facts
            lacking = {
                fix: trial.call("missing", needs=recipes.host_needs(name))[0]["missing"]
                for name in recipes.names()
                if (fix := recipes.settings(name).install)
            }
    except HarnessError as error:
        cause, _, command = str(error).partition(": sudo ")
        yield Check("embedded", False, cause, f"sudo {command or 'apt-get install docker.io'}")
        return
    yield Check("embedded", True, f"a sandbox starts, with its files in {backend.scratch.parent}")
    for fix, absent in lacking.items():
        if absent:
            yield Check("embedded libraries", False, f"it lacks {', '.join(absent)}", fix)
    if facts["many_ids"]:
        yield Check("embedded ids", True, "su and chown work")
    else:
        fix = "sudo apt-get install uidmap"
        if shutil.which("newuidmap"):
            fix = "sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER"
        yield Check("embedded ids", False, "one id: tasks that need su or chown are skipped", fix)
    if facts["limits"]["memory_mb"]:
        yield Check("embedded limits", True, "a cgroup limits each sandbox")
    else:
        fix = "systemd-run --user --scope harness eval ..."
        yield Check("embedded limits", False, "no cgroup: memory is limited by process", fix)
