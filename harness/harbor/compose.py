"""docker-compose.yaml: settings for the agent's container, `main`, and the services beside it."""

import graphlib
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from harness.harbor import builds, variables
from harness.harbor.config import Environment, Unsupported, text_of
from harness.harbor.files import within
from harness.sandbox.base import Container
from harness.sandbox.images import foreign
from harness.tasks import yaml_limits

NAME = "docker-compose.yaml"
MAX_SERVICES = 16

_USED = {"build", "image", "command", "entrypoint", "environment", "user", "working_dir"}
_USED |= {"healthcheck", "depends_on", "hostname", "container_name", "volumes", "network_mode"}
# These make no difference on one loopback, within the task's own limits.
_HARMLESS = {"expose", "ports", "deploy", "restart", "pull_policy", "labels", "logging", "tty"}
_HARMLESS |= {"stdin_open", "init", "platform", "stop_grace_period", "stop_signal", "mem_limit"}
_HARMLESS |= {"cpus", "shm_size"}
_LOGS = {f"ENV_{name.upper()}_LOGS_PATH": f"/logs/{name}" for name in ("verifier", "agent")}
_LOGS |= {"ENV_ARTIFACTS_PATH": "/logs/artifacts"}
_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Compose:
    """`main` is the agent's container, and `others` are in the order in which they start."""

    main: Container
    others: list[Container] = field(default_factory=list)


def read(folder: Path, task: Path, config: Environment) -> Compose:
    """The containers that a folder defines, with or without a Compose file."""
    if not (path := within(folder / NAME, task)).exists():
        return Compose(Container(name="main", build=builds.of_main(folder, task, config)))
    own = variables.resolved(config.env)
    known = own | _LOGS | {name.replace("ENV", "HOST"): "logs" for name in _LOGS}
    known |= {"CONTEXT_DIR": str(folder), "MAIN_IMAGE_NAME": "", "TEST_DIR": "/tests"}
    known |= {"PREBUILT_IMAGE_NAME": config.docker_image or "", "NETWORK_MODE": "bridge"}
    try:
        document = yaml_limits.load(text_of(path).encode())
        services: dict[str, Any] = {"main": {}}
        services |= {str(name): one or {} for name, one in document["services"].items()}
        if len(services) > MAX_SERVICES:
            raise Unsupported(f"Its {NAME} has over {MAX_SERVICES} services.")
        services = {name: _checked(name, one, known) for name, one in services.items()}
        _check_ports(services)
        needs = {name: _dependencies(one) for name, one in services.items()}
        jobs = {k for one in needs.values() for k, v in one.items() if v.endswith("successfully")}
        found = {
            name: _container(name, services[name], folder, task, config, known, name in jobs)
            for name in graphlib.TopologicalSorter(needs).static_order()
        }
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unsupported(f"Its {NAME} is not valid: {type(error).__name__}: {error}.") from None
    if waiting := [name for name, one in needs.items() if "main" in one]:
        raise Unsupported(f"Its service {waiting[0]} depends on main, which is not supported.")
    return Compose(found.pop("main"), list(found.values()))


def _checked(name: str, service: Mapping[str, Any], known: Mapping[str, str]) -> dict[str, Any]:
    """The keys that matter, with their variables filled in."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f"{name!r} is not a host name")
    for key in service:
        if key not in _USED | _HARMLESS and not key.startswith("x-"):
            raise Unsupported(f"Its service {name} uses Compose's `{key}`, which is not supported.")
    for volume in service.get("volumes") or ():  # older tasks spell out the logs' own mounts
        if not (name == "main" and re.fullmatch(r"\$\{HOST_\w+\}:\$\{ENV_\w+\}", str(volume))):
            raise Unsupported(f"Its service {name} has the volume {volume}: none is supported.")
    found = {k: _filled(v, known) for k, v in service.items() if k in _USED - {"volumes"}}
    if (mode := found.get("network_mode", "bridge")) not in ("bridge", "service:main") and not (
        mode == "none" and name == "main"
    ):
        raise Unsupported(f"Its service {name} has the network_mode {mode}: none is supported.")
    return found | {"ports": [*(service.get("expose") or ()), *(service.get("ports") or ())]}


def _filled(value: Any, known: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(one, known) for key, one in value.items()}
    if isinstance(value, list):
        return [_filled(one, known) for one in value]
    return variables.interpolated(value, known) if isinstance(value, str) else value


def _check_ports(services: Mapping[str, Any]) -> None:
    owners: dict[str, str] = {}
    for name, service in services.items():
        for one in service["ports"]:
            text = str(one["target"] if isinstance(one, dict) else one)
            port = text.rpartition(":")[2].removesuffix("/tcp")
            if (other := owners.setdefault(port, name)) != name:
                raise Unsupported(
                    f"Its services {other} and {name} both use the port {port}, and they would "
                    "share one loopback."
                )


def _dependencies(service: Mapping[str, Any]) -> dict[str, str]:
    """{the service that it waits for: on what condition}."""
    given = service.get("depends_on") or {}
    if isinstance(given, list):
        return dict.fromkeys(given, "")
    return {name: (one or {}).get("condition", "") for name, one in given.items()}


def _container(
    name: str,
    service: Mapping[str, Any],
    folder: Path,
    task: Path,
    config: Environment,
    known: Mapping[str, str],
    finishes: bool,
) -> Container:
    health = service.get("healthcheck") or {}
    test = ["NONE"] if health.get("disable") else health.get("test")
    once = _seconds(health.get("interval", "30s")) + _seconds(health.get("timeout", "30s"))
    seconds = _seconds(health.get("start_period", "0s")) + int(health.get("retries", 3)) * once
    test = ["CMD-SHELL", test] if isinstance(test, str) else test
    return Container(
        name=name,
        build=_build(name, service, folder, task, config, known),
        aliases=tuple(str(service[k]) for k in ("hostname", "container_name") if k in service),
        entrypoint=_words(service.get("entrypoint")),
        command=_words(service.get("command")),
        variables=tuple(_pairs(service.get("environment"), known).items()),
        user=None if service.get("user") is None else str(service["user"]),
        workdir=service.get("working_dir"),
        ready=foreign.health_command(test) if test else None,
        finishes=finishes,
        seconds=max(60, seconds),
    )


def _build(
    name: str,
    service: Mapping[str, Any],
    folder: Path,
    task: Path,
    config: Environment,
    known: Mapping[str, str],
) -> foreign.Build:
    given = service.get("build") or {}
    given = {"context": given} if isinstance(given, str) else given
    for key in given.keys() - {"context", "dockerfile", "args", "target", "network"}:
        raise Unsupported(f"Its service {name} uses Compose's `build.{key}`: it is not supported.")
    if not given and name == "main" and not service.get("image"):
        return builds.of_main(folder, task, config)
    if not given and name == "main" and (folder / "Dockerfile").exists():
        given = {"context": "."}  # its `image` only names the result
    if not given:
        return builds.of_image(service["image"], config)
    context = within(folder / given.get("context", "."), folder)  # not the tests or the solution
    arguments = _pairs(given.get("args"), known)
    if arguments != variables.public(arguments):
        raise Unsupported(f"Its service {name} would build a variable of the host's into an image.")
    dockerfile = within(context / given.get("dockerfile", "Dockerfile"), task)
    return builds.of_dockerfile(dockerfile, context, config, arguments, given.get("target"))


def _words(given: Any) -> tuple[str, ...] | None:
    if given is None:
        return None
    return tuple(shlex.split(given) if isinstance(given, str) else map(str, given))


def _pairs(given: Any, known: Mapping[str, str]) -> dict[str, str]:
    """From a mapping or a list of NAME=VALUE. A name without a value asks for the host's."""
    if not isinstance(given, dict):
        parts = (str(one).partition("=") for one in given or ())
        given = {name: value if equals else None for name, equals, value in parts}

    def text(name: str, value: Any) -> str:
        if value is None:
            return variables.interpolated(f"${{{name}}}", known)
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {str(name): text(name, value) for name, value in given.items()}


def _seconds(duration: str) -> float:
    parts = re.findall(r"([\d.]+)(us|ms|s|m|h)", str(duration))
    return sum(float(number) * _UNITS[unit] for number, unit in parts)
