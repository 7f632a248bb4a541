"""Each Python of the tests starts with this, so that pytest and pip load nothing of the agent's.

The tests themselves still import the agent's work. This runs in any Python from 3.6 on, and at
first imports only what that has loaded already. runner.py adds the call of `start`.
"""

import builtins
import os
import sys
from _frozen_importlib_external import PathFinder, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.machinery import ModuleSpec
    from types import FrameType, ModuleType
    from typing import Any

ORIGINALS = "/opt/harness/originals"  # has the image's PACKAGES and SETTINGS, by their whole paths
LEFT_OUT = "/opt/harness/left-out"  # a line for each path
PACKAGES = (
    *("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", "tomli"),
    *("exceptiongroup", "pip"),
)
SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini"),
    *("setup.cfg", "entry_points.txt"),
)
# pytest's functions that load its own plugins, its settings, and the plugins of other packages
_STARTING = ("get_config", "determine_setup", "load_setuptools_entrypoints")


def is_agents(path: str, turns: "Sequence[int]") -> bool:
    """Whether the agent wrote it, or a link on the way. `turns` has each start and end of a turn.

    A file's ctime cannot be set back.
    """
    path = os.path.abspath(path)
    parts = path.split("/")
    links = filter(os.path.islink, ("/".join(parts[:end]) for end in range(2, len(parts) + 1)))
    found = [os.lstat(one) for one in links] + ([os.stat(path)] if os.path.exists(path) else [])
    return any(sum(moment <= one.st_ctime_ns for moment in turns) % 2 for one in found)


class Guard:
    """`standard` names the standard library's modules. `wheels` are what the tests install."""

    def __init__(self, turns: "list[int]", standard: "list[str]", wheels: "list[str]") -> None:
        self._turns, self._taken, self._wheels = turns, {*standard, *PACKAGES}, wheels
        self._find, self._library = PathFinder.find_spec, os.path.dirname(os.__file__) + "/"
        self._only_agents_tests = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        """In place of PathFinder's."""
        spec = self._find(name, path, target)
        if spec and spec.origin and self._is_agents(spec):
            if name.rpartition(".")[2] == "conftest" and self._is_unwanted_conftest(spec.origin):
                loader: Any = _Original()
                _note(spec.origin)
                return spec_from_file_location(name, spec.origin, loader=loader)
            if self._is_for_the_runner(name):
                _note(spec.origin)
                spec = self._find(name, self._places(name, sys.path if path is None else path))
        if spec and name == "_pytest.config":
            self._adapt(spec.loader)
        return spec

    def _is_unwanted_conftest(self, path: str) -> bool:
        """Tests among the agent's files run its code anyway, so there it may add fixtures."""
        hooks = [one for one in _read(path).splitlines() if b"pytest_" in one]
        is_plain = os.path.dirname(path) != "/" and {*hooks} <= {
            *_read(_original(path)).splitlines()
        }
        return self._guards_this_run() and not is_plain

    def _is_agents(self, spec: "ModuleSpec | None") -> bool:
        return bool(spec and spec.has_location and self._wrote(spec.origin or ""))

    def _wrote(self, path: str) -> bool:
        """The standard library has started this Python, so it is too late to doubt that."""
        is_standard = path.startswith(self._library) and "-packages/" not in path
        return not (is_standard or path.startswith("<")) and is_agents(path, self._turns)

    def _is_for_the_runner(self, name: str) -> bool:
        """Whether this import serves pytest, pip or the standard library, and not the agent."""
        frames = list(_frames())
        if any(self._wrote(one.f_code.co_filename) for one in frames):
            return False
        modules = [str(one.f_globals.get("__name__")) for one in frames]
        if name.partition(".")[0] in self._taken or any(one.startswith("pip.") for one in modules):
            return True
        starting = "pytest" in modules or any(one.f_code.co_name in _STARTING for one in frames)
        return starting and self._guards_this_run()

    def _places(self, name: str, folders: "Sequence[str]") -> "list[str]":
        """Where to look instead. The image's original stands in for a folder that was changed."""
        places = [
            ORIGINALS + os.path.abspath(one) if self._is_agents(self._find(name, [one])) else one
            for one in folders
        ]
        return places if "." in name else places + self._wheels

    def _guards_this_run(self) -> bool:
        """A run of the agent's own tests, or one that a test starts, is part of its work."""
        return not (self._only_agents_tests or "PYTEST_CURRENT_TEST" in os.environ)

    def _adapt(self, loader: "Any") -> None:
        """Once `_pytest.config` has loaded, have it read only original settings and plugins."""
        load = loader.exec_module

        def exec_module(module: "ModuleType") -> None:
            load(module)
            config = vars(module)
            setup, manager = config["determine_setup"], config["PytestPluginManager"]

            def determine_setup(*args: "Any", **keys: "Any") -> "Any":
                tests = _test_files(keys["args"] if "args" in keys else args[1])
                self._only_agents_tests = bool(tests) and all(map(self._wrote, tests))
                return self._with_originals(setup)(*args, **keys)

            config["determine_setup"] = determine_setup
            plugins = manager.load_setuptools_entrypoints
            manager.load_setuptools_entrypoints = self._with_originals(plugins)

        loader.exec_module = exec_module

    def _with_originals(self, function: "Any") -> "Any":
        """pytest's own readers differ from version to version, but all end in one of these two."""
        import pathlib

        def wrapper(*args: "Any", **keys: "Any") -> "Any":
            before = {owner: owner.open for owner in (builtins, pathlib.Path)}
            for owner, real in before.items() if self._guards_this_run() else ():
                setattr(owner, "open", self._redirected(real))  # noqa: B010 (for mypy)
            try:
                return function(*args, **keys)
            finally:
                for owner, real in before.items():
                    setattr(owner, "open", real)  # noqa: B010

        return wrapper

    def _redirected(self, real: "Any") -> "Any":
        def redirected(file: "Any", *args: "Any", **keys: "Any") -> "Any":
            path = str(file)
            if os.path.basename(path) in SETTINGS and self._wrote(path):
                if b"pytest" in os.fsencode(os.path.basename(path)) + _read(path):
                    _note(path)
                file = type(file)(_original(path))
            return real(file, *args, **keys)

        return redirected


class _Original:
    """Loads a module as the image had it, or else as an empty one.

    It is no SourceFileLoader, from which pytest would take over.
    """

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        path = _original(module.__file__ or "")
        exec(compile(_read(path), path, "exec"), vars(module))


def _original(path: str) -> str:
    kept = ORIGINALS + os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    return kept if os.path.isfile(kept) else os.devnull


def _read(path: str, opener: "Any" = open) -> bytes:
    with opener(path, "rb") as file:
        return bytes(file.read())


def _note(path: str) -> None:
    with open(LEFT_OUT, "ab") as file:
        file.write(os.fsencode(os.path.abspath(path)) + b"\n")


def _frames() -> "Iterator[FrameType]":
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _test_files(arguments: "Sequence[object]") -> "list[str]":
    """Those that pytest is about to collect, as far as their names tell."""
    paths = [str(one).partition("::")[0] for one in arguments]
    found = [one for one in paths if one.endswith(".py")]
    for top in [one for one in paths if os.path.exists(one)] or ["."]:
        for folder, _, names in os.walk(top):
            tests = (one for one in names if "test" in one and one != "conftest.py")
            found += [os.path.join(folder, one) for one in tests if one.endswith(".py")]
    return found


def _descends_from(ancestor: int) -> bool:
    pid = os.getppid()
    try:
        while pid not in (ancestor, 0, 1):
            pid = int(_read(f"/proc/{pid}/stat").rpartition(b") ")[2].split()[1])
    except OSError:  # a parent has just ended
        return True
    return pid == ancestor


def start(grader: int, turns: "list[int]", standard: "list[str]", wheels: "list[str]") -> None:
    """Guard a process that comes from test.sh, and run the image's own sitecustomize."""
    if "PYTEST_CURRENT_TEST" not in os.environ and _descends_from(grader):
        setattr(PathFinder, "find_spec", Guard(turns, standard, wheels).find_spec)  # noqa: B010
    for path in [os.path.join(folder, "sitecustomize.py") for folder in sys.path]:
        if os.path.isfile(path):
            exec(compile(_read(path), path, "exec"), {"__file__": path, "__name__": __name__})
            return
