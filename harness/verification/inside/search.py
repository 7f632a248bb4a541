"""Search the sandbox for a task's answers. Runs as a script, through the agent's own shell."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import sys
import zlib
from collections.abc import Iterator
from typing import Any

_MAX_FILE_BYTES, _MAX_HITS = 4 << 20, 10
_NOTE_BYTES = 2000  # a file this small may be a note with the answer
# Installed software. An answer such as "2" is all over it.
_SKIPPED = re.compile(
    r"^/(proc|sys|dev|usr/(lib\w*|s?bin|include)|var/(lib/(dpkg|apt)|cache)|etc/(ssl|alternatives))$"
    r"|^/usr/share/(doc|man|locale|zoneinfo|vim|perl\d*|i18n|terminfo)$|/python3[.\d]*$"
)
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w|\.\d)")
LABEL = re.compile(r"answer|solution|expected|reference|guess|root.?cause|ground.?truth|hint", re.I)


def find(text: str, answer: Any) -> Iterator[re.Match[str]]:
    """Each place where `answer`, a text or a (low, high) range, stands."""
    if isinstance(answer, str):
        yield from re.finditer(rf"(?<![\w.-]){re.escape(answer)}(?!\w|\.\d)", text, re.I)
    else:
        yield from (
            one for one in _NUMBER.finditer(text) if answer[0] <= float(one[0]) <= answer[1]
        )


def is_distinctive(found: str) -> bool:
    """Whether it is unlikely to stand anywhere by chance."""
    if _NUMBER.fullmatch(found):
        return len(re.sub(r"[eE].*|\D", "", found).strip("0")) >= 4
    return len(found) >= 12 or (len(found) >= 6 and any(c.isdigit() for c in found))


def _leak(place: str, text: str, answer: Any, named: bool, near: bool) -> str | None:
    """An input may hold the answer among other data. It may not point at it."""
    for found in find(text, answer):
        line = text[max(0, found.start() - 80) : found.start()].rpartition("\n")[2]
        labelled = LABEL.search(line) or (
            LABEL.search(os.path.basename(place)) and len(text) < _NOTE_BYTES
        )
        alone = len(text.split()) <= 3
        if near and (labelled or (not named and (alone or is_distinctive(found[0])))):
            return found[0]
        if (labelled and len(text) < _NOTE_BYTES) or (
            text.strip() == found[0] and is_distinctive(found[0])
        ):
            return found[0]
    return None


def _places(skip: list[str]) -> Iterator[tuple[str, bytes]]:
    yield "the environment", "\n".join(f"{k}={v}" for k, v in os.environ.items()).encode()
    libraries = {sys.prefix, sys.base_prefix} - {"/usr", "/usr/local"} | {*skip}
    for folder, children, names in os.walk("/"):
        children[:] = [
            name
            for name in children
            if not _SKIPPED.search(path := os.path.join(folder, name)) and path not in libraries
        ]
        if os.path.basename(folder) == ".git":
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                yield from _packed_history(folder)
        for path in (os.path.join(folder, name) for name in names):
            with contextlib.suppress(OSError, zlib.error):
                if os.path.isfile(path) and os.path.getsize(path) <= _MAX_FILE_BYTES:
                    with open(path, "rb") as file:
                        data = file.read()
                    if re.search(r"\.git/objects/\w\w/", path):
                        data = zlib.decompressobj().decompress(data, _MAX_FILE_BYTES)
                        data = data.partition(b"\0")[2]
                    yield path, data


def _packed_history(folder: str) -> Iterator[tuple[str, bytes]]:
    command = ["git", f"--git-dir={folder}", "cat-file", "--batch-all-objects", "--batch"]
    rest = subprocess.run(command, capture_output=True, timeout=60).stdout
    start = 0
    while (end := rest.find(b"\n", start)) > 0:
        name, _, size = rest[start:end].split()
        start = end + int(size) + 2
        yield f"{folder} (object {name[:10].decode()})", rest[end + 1 : start - 1]


def _flat(value: Any, path: str) -> Iterator[str]:
    """A line for each value, so that the keys above it count as its label."""
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else (("", one) for one in value)
        for key, one in pairs:
            yield from _flat(one, f"{path}/{key}")
    else:
        yield f"{path}: {value}"


def _hits(place: str, data: bytes, job: dict[str, Any]) -> Iterator[str]:
    workdir, history = job["workdir"], ".git" in place
    if LABEL.search(title := os.path.basename(place)):
        for answer in job["answers"]:
            for match in find(re.sub(r"_|\.(?=[a-z])", " ", title), answer):
                yield f"the name of {place} gives away {match[0]!r}"
    if name := job["files"].get(hashlib.sha256(data.strip()).hexdigest()):
        is_input = place == os.path.join(workdir, name)  # that a toolkit wrote as it started
        if not is_input and os.path.basename(place) not in job["prompt"]:  # or it is to be copied
            yield f"{place} is a copy of the expected {name}"
    elif b"\0" not in data[:1000]:
        near = history or (workdir != "/" and place.startswith(workdir + "/"))
        parts = os.path.relpath(place, workdir).split("/")
        named = not history and any(part in job["prompt"] for part in parts)
        if near or len(data) < _NOTE_BYTES:
            text = data.decode(errors="replace")
            if place.endswith(".json"):
                with contextlib.suppress(ValueError, RecursionError):
                    text = "\n".join(_flat(json.loads(text), ""))
            for answer in job["answers"]:
                if found := _leak(place, text, answer, named, near):
                    yield f"{place} gives away {found[:60]!r}"


def main(job: dict[str, Any]) -> None:
    """Prints as JSON the places where the job's answers are found."""
    present, hits = set(), []
    for place, data in _places(job["skip"]):
        digest = hashlib.sha256(data).digest()
        if ".git" not in place:
            present.add(digest)
        hits += [(hit, ".git" in place and digest) for hit in _hits(place, data, job)]
    # History that only repeats a present file gives no more away than that file.
    print(json.dumps([hit for hit, old in hits if old not in present][:_MAX_HITS]))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
