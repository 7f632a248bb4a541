"""Which interpreters can run a script, and which script an interpreter was told to run."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

SHELL = "shell"
# {language: (its interpreters, option letters that leave the script to run, those with a value)}
_LANGUAGES = {
    SHELL: (("sh", "bash", "dash", "zsh", "ksh"), "abefhlmpuvxBCEHPT", "oO"),
    "python": (("python", "python3"), "bdqsuvBEIOPRS", "WX"),
    "perl": (("perl",), "twTWX", "IMm"),
    "ruby": (("ruby",), "dwW", "Ir"),
    "node": (("node",), "", "r"),
    "R": (("Rscript",), "", ""),
}
_HARMLESS = {"--norc", "--noprofile", "--posix", "--login", "--verbose", "--vanilla"}
_RUNS_NOTHING = {"noexec", "onecmd"}  # as values of a shell's -o
# Python's modules that run the script that follows their own arguments.
_RUNNERS = {"cProfile", "profile", "coverage", "mpi4py"}


def interpreters(first_line: bytes) -> tuple[dict[str, str], list[str]]:
    """{interpreter's real path: its language}, and the options that the script gives it.

    A binary has no interpreter. A script without a `#!` line may be in any language.
    """
    if first_line.startswith(b"\x7fELF"):
        return {}, []
    words = os.fsdecode(first_line[2:]).split() if first_line.startswith(b"#!") else []
    options = [word for word in words if word.startswith("-")]
    names = (w for w in words if os.path.basename(w) != "env" and w not in options and "=" not in w)
    own = next(names, "")
    found = dict.fromkeys(_installed(own), "") if own else {}
    for language, (programs, _, _) in _LANGUAGES.items():
        if not own or os.path.basename(own).rstrip("0123456789.") in programs:
            paths = [path for name in programs for path in _installed(name)]
            found |= dict.fromkeys([*paths, *(found if own else ())], language)
    return found, options


def run_by(pid: int, argv: list[str], language: str, options: list[str]) -> list[str]:
    """The files that this interpreter may be running. None with an option such as `bash -n`."""
    _, flags, valued = _LANGUAGES.get(language, ((), "", ""))
    cwd, stdin, words = f"/proc/{pid}/cwd", f"/proc/{pid}/fd/0", iter(argv[1:])
    for word in words:
        if word in _HARMLESS or word in options or word == "--":
            continue
        if word in ("-", "/dev/stdin") or (language, word) == (SHELL, "-s"):
            break
        if not word.startswith(("-", "+") if language == SHELL else "-"):
            return [_search(word, cwd, environment(pid)["PATH"] if language == SHELL else "")]
        rest = word[1:].lstrip(flags)
        if language == "python" and rest.startswith("m"):
            return _module(rest[1:] or next(words, ""), list(words), pid)
        if rest and (rest[0] not in valued or (rest[1:] or next(words, "")) in _RUNS_NOTHING):
            return []
    return [stdin]


def environment(pid: int) -> dict[str, str]:
    """The variables that a process started with. PATH and PYTHONPATH are always there."""
    with open(f"/proc/{pid}/environ", "rb") as file:
        pairs = (one.partition("=") for one in os.fsdecode(file.read()).split("\0"))
    return {"PATH": "", "PYTHONPATH": ""} | {name: value for name, _, value in pairs}


def _module(name: str, arguments: list[str], pid: int) -> list[str]:
    cwd = f"/proc/{pid}/cwd"
    if name in _RUNNERS and (name != "coverage" or arguments[:1] == ["run"]):
        if "-m" in arguments[:-1]:
            return _module(arguments[arguments.index("-m") + 1], [], pid)
        return [os.path.join(cwd, word) for word in arguments if word.endswith(".py")][:1]
    base, folders = name.replace(".", "/"), environment(pid)["PYTHONPATH"]
    return [_search(base + ending, cwd, folders) for ending in (".py", "/__main__.py")]


def _search(name: str, cwd: str, folders: str) -> str:
    paths = [os.path.join(cwd, folder, name) for folder in ("", *folders.split(":"))]
    return next(filter(os.path.isfile, paths), paths[0])


def _installed(name: str) -> Iterator[str]:
    paths = (os.path.join(folder, name) for folder in os.environ["PATH"].split(":"))
    return (os.path.realpath(path) for path in paths if os.path.isfile(path))
