"""Pack Python code for the guest: the guest itself, and modules that go as their source."""

import ast
import functools
import hashlib
import importlib.util
import marshal
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

# The whole command line of a sandbox. It reads exactly one program, and leaves the rest of its
# input to that.
_BOOT = """import os,marshal
def r(n):
 b=v=memoryview(bytearray(n))
 while v:v=v[os.readv(0,[v]) or os._exit(0):]
 return b
exec(marshal.loads(r(int(r(10)))))"""
PYTHON_ARGUMENTS = ["-I", "-S", "-B", "-X", "utf8", "-c", _BOOT]

_STARTER = """import gc, sys
gc.disable()  # an import makes many objects and no garbage
modules = marshal.loads(r(int(r(10))))
_, source, magic, bytecode = modules["harness.guest.importer"]
same = magic == sys.modules["_frozen_importlib_external"].MAGIC_NUMBER
exec(marshal.loads(bytecode) if same else source)
sys.meta_path.insert(0, Importer(modules))
main = resolve("{module}:main")
gc.freeze()  # or each fork's first collection would copy all of its memory
gc.enable()
main()
"""
# What `import harness` gives inside a sandbox.
_HARNESS = """
__all__ = ["SandboxError", "Submission", "Verdict", "Toolkit", "ToolResult", "tool"]
def __getattr__(name):
    if name == "SandboxError":
        return __import__("harness.errors").errors.SandboxError
    if name in ("Submission", "Verdict"):
        return getattr(__import__("harness.tasks.grading").tasks.grading, name)
    if name in ("Toolkit", "ToolResult", "tool"):
        return getattr(__import__("harness.tasks.tools").tasks.tools, name)
    raise AttributeError(f"harness.{name} is not available inside a sandbox")
"""
_OURS = tuple(
    f"harness.{name}"
    for name in ("tasks.grading", "tasks.tools", "tasks.docstrings", "errors", "guest.classes")
)
_LAUNCHER = "harness.guest.jail"  # the one program that starts no worker
_readings: dict[str, tuple[object, Any, str, tuple[str, ...]]] = {}
# Python 3.11's ast.parse can raise a SystemError when two threads are in it at once.
PARSING = threading.RLock()
PORTABLE = 2  # this marshal format is the same in every Python 3


@functools.lru_cache(maxsize=16)
def program(module: str, compiled: bytes = b"") -> bytes:
    """What to send a fresh interpreter so that it runs `module.main()`.

    `compiled` is the bundle as such an interpreter has given it back.
    """
    found = sources([module, "harness.guest.importer", *(() if module == _LAUNCHER else _OURS)])
    starter = marshal.dumps(_STARTER.format(module=module), PORTABLE)
    parts = starter, compiled or _pack(tuple(found.items()))
    return b"".join(b"%10d" % len(part) + part for part in parts)


def goes_whole(module: str) -> bool:
    """Whether the module is written to run in a sandbox, and so is sent as its source."""
    return module in _OURS or module.startswith("harness.guest.") or "inside" in module.split(".")


def exists(module: str) -> bool:
    """Whether the module is loaded, or could be imported here."""
    return module in sys.modules or _spec(module) is not None


def modules(names: Iterable[str]) -> bytes:
    """A bundle of these modules, and of the harness's own side of tools and graders."""
    return _pack(tuple(sources([*_OURS, *names]).items()))


@functools.lru_cache(maxsize=64)
def for_guest(packed: bytes) -> bytes:
    """A bundle without the modules that every guest has already."""
    has = sources(["harness.guest.main", *_OURS])
    return marshal.dumps({k: v for k, v in marshal.loads(packed).items() if k not in has}, PORTABLE)


def digest(names: Iterable[str]) -> str:
    """Of the sources of these modules, less the harness's own side."""
    theirs = [name for name in names if "inside" in name.split(".")]
    return _digest(tuple(sources(theirs).values()))


def sources(names: Iterable[str]) -> dict[str, str]:
    """{module: source}, of these and of every module that they import and that goes whole."""
    found: dict[str, str] = {}
    todo = sorted(names)
    for name in todo:
        if name not in found and goes_whole(name):
            found[name], imports = _read(name)
            todo += imports
    return found


@functools.lru_cache(maxsize=256)
def _digest(texts: tuple[str, ...]) -> str:
    return hashlib.sha256(marshal.dumps(sorted(texts), PORTABLE)).hexdigest()


@functools.lru_cache(maxsize=256)
def _pack(texts: tuple[tuple[str, str], ...]) -> bytes:
    modules = dict(texts)
    packages = {name.rsplit(".", n)[0] for name in modules for n in range(1, name.count(".") + 1)}
    everything = dict.fromkeys(packages, "") | modules | {"harness": _HARNESS}
    entries = {
        name: (name in packages, source, importlib.util.MAGIC_NUMBER, _compile(name, source))
        for name, source in sorted(everything.items())
    }
    return marshal.dumps(entries, PORTABLE)


@functools.cache
def _compile(name: str, source: str) -> bytes:
    return marshal.dumps(compile(source, name, "exec", dont_inherit=True))


def _read(name: str) -> tuple[str, tuple[str, ...]]:
    """A module's source and what it imports. A reload makes a new spec, and so a new reading."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec:
        edition: object = spec
    else:
        spec = _readings[name][1] if name in _readings else _spec(name)
        edition = spec.origin and os.stat(spec.origin).st_mtime_ns
    known = _readings.get(name)
    if not known or not (known[0] is edition or (type(edition) is int and known[0] == edition)):
        data = Path(spec.origin).read_bytes() if spec.origin else b""
        text = importlib.util.decode_source(data)
        with PARSING:
            wanted = dict.fromkeys(_imports(ast.parse(text), spec.parent or ""))
        imports = tuple(one for one in wanted if goes_whole(one) and exists(one))
        known = _readings[name] = edition, spec, text, imports
    return known[2:]


def _spec(name: str) -> Any:
    try:
        return importlib.util.find_spec(name)
    except ModuleNotFoundError:  # `from module import function`
        return None


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
