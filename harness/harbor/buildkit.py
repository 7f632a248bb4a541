"""A Dockerfile that was written for BuildKit, in the words of the engine's classic builder."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.harbor.config import Unsupported
from harness.sandbox.images.foreign import Source

_FLAG = r"(?i)\s*(?:RUN|COPY|ADD)\s+(?:--\S+\s+)*?(--(?:mount|chmod|link|network|parents|exclude))"
_CHMOD = r"(?i)\s*COPY\s+(?:--chown=\S+\s+)?(--chmod=([0-7]{3,4}))\s+(?:--chown=\S+\s+)?[^-\s]"
# The first three alternatives pass over what is quoted.
_OPENER = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)\d*<<(-?)\s*(['"]?)([\w.-]+)\2(?!\S)"""
)
# BuildKit takes its destination for a folder. The classic builder wants a slash at the end.
_COPY_OF_SEVERAL = re.compile(
    r"(?i)^([ \t]*(?:COPY|ADD)(?:[ \t]+--\S+)*+(?:[ \t]+[^\s\"\\]+){3,})(?<!/)[ \t]*$"
)


class _Heredoc(NamedTuple):
    opener: str
    name: str
    quoted: bool
    contents: str
    written: str  # with its tabs and its last line


def classic(text: str, name: str) -> tuple[str, tuple[Source, ...]]:
    """The text, and what its `--source` flags refer to. Raises Unsupported if there is no way."""
    lines: list[str] = []
    sources: list[Source] = []
    for written, line, heredocs in _instructions(text):
        new, mode = line, None
        if found := re.match(_CHMOD, line):
            new, mode = line.replace(found[1], "", 1), int(found[2], 8)
        if found := re.match(_FLAG, new):
            raise Unsupported(f"Its {name} uses {found[1]}, which only BuildKit can build.")
        if heredocs and line.split()[0].upper() == "RUN":
            new = _run(line.split(maxsplit=1)[1].strip(), heredocs)
        elif heredocs or mode is not None:
            new, files = _copy(new, heredocs, name)
            new = f"COPY --source={len(sources)} {new}"
            sources.append(Source(0o644 if mode is None else mode, files))
        new = _COPY_OF_SEVERAL.sub(r"\1/", new)
        lines.append(written if new == line else new)
    return "\n".join(lines), tuple(sources)


def _instructions(text: str) -> Iterator[tuple[str, str, list[_Heredoc]]]:
    """Each as it is written, and as one line, with its heredocs."""
    lines, at = text.split("\n"), 0
    while at < len(lines):
        start, line = at, ""
        while at < len(lines):
            part, at = lines[at], at + 1
            if part.strip()[:1] not in ("", "#"):
                line += re.sub(r"\\[ \t]*$", "", part)
                if not part.rstrip(" \t").endswith("\\"):
                    break
            elif not line:
                break
        written, heredocs = "\n".join(lines[start:at]), []
        can_have = re.match(r"(?i)\s*(RUN|COPY|ADD)\s", line)
        for found in (one for one in _OPENER.finditer(line if can_have else "") if one[3]):
            rest = [one.lstrip("\t") if found[1] else one for one in lines[at:]]
            if found[3] in rest:  # or it is a shift, as in $((1 << 2 ))
                size = rest.index(found[3])
                contents = "".join(f"{one}\n" for one in rest[:size])
                whole = "".join(f"{one}\n" for one in lines[at : at + size + 1])
                heredocs.append(_Heredoc(found[0], found[3], bool(found[2]), contents, whole))
                at += size + 1
        yield written, line, heredocs


def _run(command: str, heredocs: list[_Heredoc]) -> str:
    """One line in the shell form, so that the stage's SHELL still applies."""
    first = heredocs[0]
    if command != first.opener:
        script = command + "\n" + "".join(one.written for one in heredocs)
    elif (script := first.contents).startswith("#!"):
        run = 'chmod +x "$f" && "$f" && rm "$f"'
        return f'RUN f=$(mktemp) && {_printed(script)} >"$f" && {run}'
    return f'RUN eval "$({_printed(script)})"'


def _printed(text: str) -> str:
    escaped = re.sub(r"[\x00-\x1f\\']", lambda one: f"\\0{ord(one[0]):03o}", text)
    # The builder joins these lines again, and refuses any that is over 64 KiB.
    parts = re.findall(r"(?s)(?:\\0\d{3}|.){1,2000}", escaped)
    return "printf %b '" + "'\\\n'".join(parts) + "'"


def _copy(
    line: str, heredocs: list[_Heredoc], name: str
) -> tuple[str, tuple[tuple[str, str], ...] | None]:
    """Its arguments, and the files that its heredocs make."""
    arguments = line.split(maxsplit=1)[1].strip()
    for one in heredocs:
        if not one.quoted and re.search(r"[$\\]", one.contents):
            raise Unsupported(f"Its {name} has a heredoc to expand, which only BuildKit can do.")
        arguments = arguments.replace(one.opener, one.name, 1)
    paths = [word for word in arguments.split() if not word.startswith("--chown=")]
    if heredocs and len(paths) != len(heredocs) + 1:
        raise Unsupported(f"Its {name} copies a heredoc among files, which only BuildKit can do.")
    return arguments, tuple((one.name, one.contents) for one in heredocs) or None
