"""A Harbor environment as the sandbox of a task: its image, services, limits and network."""

import math
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.harbor import builds, compose, startup, variables
from harness.harbor.config import Agent, Environment, Healthcheck, Unsupported, Verifier
from harness.sandbox.images import foreign
from harness.tasks.task import Limits, Service, Task

NETWORK = "HARNESS_HARBOR_NETWORK"
STEPS = 500  # for each stage; Harbor has no such limit
_PROCESSES = 4096
_SPARE_SECONDS = 60.0


@dataclass(frozen=True)
class Machine:
    """One of a task's environments, with what its folder defines."""

    config: Environment
    containers: compose.Compose
    variables: dict[str, str]  # for every command in it

    @classmethod
    def read(cls, folder: Path, task: Path, config: Environment) -> "Machine":
        """Raises Unsupported for what cannot run here."""
        if config.os != "linux":
            raise Unsupported(f"It needs a {config.os} container, and only Linux is supported.")
        if config.tpu:
            raise Unsupported("It needs a TPU, which is not supported.")
        found = compose.read(folder, task, config)
        return cls(config, found, dict(found.main.variables) | variables.resolved(config.env))

    def user(self, named: str | None) -> str | None:
        """The user that task.toml names, or else the Compose file. None is the image's."""
        return named or self.containers.main.user

    def names(self) -> set[str]:
        """The host names that lead to its loopback."""
        others = (name for one in self.containers.others for name in (one.name, *one.aliases))
        return {"localhost", "127.0.0.1", "0.0.0.0", "::1", "main", *others}

    def stand_ins(self) -> dict[str, str]:
        """{a base image that this machine replaces: by what}."""
        every = (self.containers.main, *self.containers.others)
        return {k: v for one in every for k, v in foreign.bases(one.build).items() if v}

    def task(
        self,
        name: str,
        *,
        user: str | None,
        online: bool,
        tests: Sequence[builds.Script],
        solutions: Sequence[builds.Script] = (),
        **limits: Any,
    ) -> Task:
        """A task with no prompt and no grader, whose sandbox this is."""
        config, main = self.config, self.containers.main
        workdir = config.workdir or main.workdir
        if workdir and not workdir.startswith("/"):
            raise Unsupported(f"Its workdir {workdir} is not an absolute path.")
        installers = " ".join(dict.fromkeys(" ".join(s.installers() for s in solutions).split()))
        waits = [main.seconds, config.healthcheck.seconds if config.healthcheck else 0]
        limits["setup_seconds"] = max(limits.get("setup_seconds", 0), *waits) + _SPARE_SECONDS
        return Task(
            id=name,
            prompt="",
            build=builds.layered(main.build, workdir, tests, solutions),
            containers=[one if online else startup.prepared(one) for one in self.containers.others],
            services=[self._entrypoint()],
            setup=[self.awaited(config.healthcheck, None)] if config.healthcheck else [],
            shell_setup=self._shell(user, installers),
            root=True,
            requires=["users"] + ["network"] * online + ["gpu"] * bool(config.gpus),
            limits=Limits(
                memory_mb=config.memory_mb,
                disk_mb=config.storage_mb,
                cpus=math.ceil(config.cpus),
                processes=_PROCESSES,
                **limits,
            ),
        )

    def script(self, command: str, user: str | None) -> str:
        """A script for root's bash that runs a command as Harbor would."""
        become = builds.as_user(self.user(user))
        return f"{variables.exported(self.variables)}{become} bash -c {shlex.quote(command)}"

    def awaited(self, check: Healthcheck, user: str | None) -> str:
        """A script that succeeds as soon as the check does, and fails when Harbor would give up."""
        once = f"timeout {check.timeout_sec:g} bash -c {shlex.quote(check.command)}"
        patience = check.start_period_sec + max(0, check.retries - 1) * check.interval_sec
        loop = (
            f"left={math.ceil(patience / 0.2)}; until {once}; do ((left-- > 0)) || "
            "{ echo The health check has failed.; exit 1; }; sleep 0.2; done"
        )
        return self.script(loop, user)

    def servers(self, user: str | None, online: bool) -> dict[str, dict[str, Any]]:
        """The MCP servers by name, as the client in the sandbox takes them."""
        found: dict[str, dict[str, Any]] = {}
        for one in self.config.mcp_servers:
            found[one.name] = {"transport": one.transport}
            if one.transport == "stdio":
                become = f'exec {builds.as_user(self.user(user))} "$@"'
                command = ["bash", "-c", become, one.name, one.command, *one.args]
                found[one.name] |= {"command": command, "env": self.variables}
                continue
            if urlsplit(one.url).hostname not in self.names() and not online:
                raise Unsupported(f"Its MCP server {one.name} is on the network: set {NETWORK}=1.")
            headers = {k: variables.interpolated(v, {}) for k, v in one.headers.items()}
            found[one.name] |= {"url": one.url, "headers": headers}
        return found

    def _entrypoint(self) -> Service:
        """The image's entrypoint, with a command that only keeps it alive."""
        main = self.containers.main
        command = main.command or ("sh", "-c", "sleep infinity")
        own = 'eval "set -- $HARNESS_ENTRYPOINT"'
        own = own if main.entrypoint is None else shlex.join(["set", "--", *main.entrypoint])
        is_idle = shlex.join(command).rstrip("'").endswith(("sleep infinity", "tail -f /dev/null"))
        start = f"{variables.exported(self.variables)}{own}\n"
        start += "(($#)) || exit 0\n" if is_idle else ""
        start += f'exec {builds.as_user(main.user)} "$@" {shlex.join(command)}'
        check = '"$HARNESS_HEALTHCHECK"' if main.ready is None else shlex.quote(main.ready)
        ready = f"{variables.exported(self.variables)}[[ ! {check} ]] || sh -c {check}"
        return Service(start=start, ready=ready)

    def _shell(self, user: str | None, installers: str) -> str:
        """What is typed into the agent's shell, which then hands over to one of the right user."""
        text = variables.exported(self.variables)
        text += variables.exported(builds.for_installers(installers, builds.FOR_AGENT))
        who = shlex.quote(own) if (own := self.user(user)) else "$HARNESS_USER"
        become = f"exec {builds.as_user(self.user(user))} bash --norc --noprofile"
        text += f"[[ {who} == @(root|0) ]] || {become}\n"
        return text + (f"source {builds.INSTALLERS}\n" if installers else "")


def wants_network(environment: Environment, phases: Sequence[Agent | Verifier]) -> list[bool]:
    """For each phase, whether Harbor would give it the network. Raises for a list of hosts."""
    found = []
    for phase in phases:
        table = phase if phase.network_mode else environment
        if table.network_mode == "allowlist" and table.allowed_hosts:
            raise Unsupported("It has an allowlist of hosts, which is not supported.")
        found.append(table.network_mode in (None, "public"))
    return found


def is_online(wanted: Sequence[bool]) -> bool:
    """A sandbox is offline unless the user says otherwise, and cannot change while it runs."""
    if os.environ.get(NETWORK, "") in ("", "0") or not any(wanted):
        return False
    if not all(wanted):
        raise Unsupported(f"Only some of its phases may use the network: unset {NETWORK}.")
    return True
