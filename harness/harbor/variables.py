"""`${NAME}` in a task's settings. A stranger's task reads the host's variables only by consent."""

import os
import re
import shlex
from collections.abc import Mapping

from harness.harbor.config import Unsupported

CONSENT = "HARNESS_PASS_ENV"

_WHOLE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}", re.DOTALL)
_COMPOSE = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:(:?[-+?])([^{}]*))?\})")


def _is_allowed(name: str) -> bool:
    return name in os.environ.get(CONSENT, "").replace(",", " ").split()


def from_host(name: str, default: str | None) -> str:
    """Without consent the variable counts as unset. Raises Unsupported if it has no default."""
    if _is_allowed(name) and name in os.environ:
        return os.environ[name]
    if default is not None:
        return default
    if _is_allowed(name):
        raise Unsupported(f"It needs the host's variable {name}, which is not set.")
    raise Unsupported(f"It asks for the host's variable {name}. To allow that: {CONSENT}={name}.")


def resolved(table: Mapping[str, str]) -> dict[str, str]:
    """An `env` table of task.toml. Only a value that is one whole template is replaced."""
    for name in table:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise Unsupported(f"It sets {name!r}, which is not the name of a variable.")
    found = {name: _WHOLE.fullmatch(value) for name, value in table.items()}
    return {name: from_host(*one.groups()) if one else table[name] for name, one in found.items()}


def public(values: Mapping[str, str]) -> dict[str, str]:
    """Those that hold nothing of the host's, and so may go into an image or a trajectory."""
    private = [value for name, value in os.environ.items() if value and _is_allowed(name)]
    return {name: one for name, one in values.items() if not any(part in one for part in private)}


def interpolated(text: str, known: Mapping[str, str]) -> str:
    """A value of a Compose file, or a header. `known` comes before the host's variables."""

    def value(found: re.Match[str]) -> str:
        name, operator, word = found[1] or found[2], found[3] or "", found[4]
        if not name:
            return "$"
        if operator[-1:] not in ("-", "+"):
            return known[name] if name in known else from_host(name, None)
        own = known.get(name, os.environ.get(name) if _is_allowed(name) else None)
        is_set = bool(own) if operator[0] == ":" else own is not None
        if operator[-1] == "+":
            return word if is_set else ""
        return own or "" if is_set else word

    if "${" in _COMPOSE.sub("", text):
        raise Unsupported(f"Its template {text!r} is nested or malformed.")
    return _COMPOSE.sub(value, text)


def exported(values: Mapping[str, str]) -> str:
    """Lines for bash that set them."""
    return "".join(f"export {shlex.quote(f'{name}={one}')}\n" for name, one in values.items())
