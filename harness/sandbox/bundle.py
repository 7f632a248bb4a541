"""Pack Python code for the guest: the guest itself, and each task's tools and grader."""

import ast
import functools
import importlib.util
import marshal
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from harness.errors import UsageError
from harness.sandbox import excerpt

# The whole command line of a sandbox. It reads exactly one program, and leaves the rest of its
# input to that.
_BOOT = """import os,marshal
def r(n,b=b''):
 while len(b)<n:b+=os.read(0,n-len(b)) or os._exit(0)
 return b
exec(marshal.loads(r(int(r(10)))))"""
PYTHON_ARGUMENTS = ["-I", "-S", "-B", "-X", "utf8", "-c", _BOOT]

_STARTER = """import sys
bundle = r(int(r(10)))
_, source, magic, bytecode = marshal.loads(bundle)["harness.guest.importer"]
same = magic == sys.modules["_frozen_importlib_external"].MAGIC_NUMBER
exec(marshal.loads(bytecode) if same else source)
install(bundle)
resolve("{module}:main")()
"""
# What `import harness` gives inside a sandbox.
_HARNESS = """
__all__ = ["SandboxError", "Submission", "Verdict", "Toolkit", "ToolResult", "tool"]
def __getattr__(name):
    if name == "SandboxError":
        return __import__("harness.errors").errors.SandboxError
    if name in ("Submission", "Verdict"):
        return getattr(__import__("harness.grading").grading, name)
    if name in ("Toolkit", "ToolResult", "tool"):
        return getattr(__import__("harness.tools").tools, name)
    raise AttributeError(f"harness.{name} is not available inside a sandbox")
"""
_MAIN_ALIAS = "__harness_main__"
# Python 3.11's ast.parse can raise a SystemError when two threads are in it at once.
_parsing = threading.RLock()
_PORTABLE = 2  # this marshal format is the same in every Python 3


def target(item: Any) -> str:
    """The `module:name` under which the guest finds a function or class."""
    if "." in item.__qualname__ or item.__name__ == "<lambda>":
        raise UsageError(f"{item.__qualname__} runs in the sandbox: define it at a module's top.")
    return f"{_MAIN_ALIAS if item.__module__ == '__main__' else item.__module__}:{item.__name__}"


@functools.cache
def program(module: str) -> bytes:
    """What to send a fresh interpreter so that it runs `module.main()`."""
    with _parsing:
        modules = _closure(module) | _closure("harness.guest.importer")
    parts = marshal.dumps(_STARTER.format(module=module), _PORTABLE), _pack(modules)
    return b"".join(b"%10d" % len(part) + part for part in parts)


def code(items: Iterable[object]) -> bytes:
    """A bundle with these functions and classes, and the harness's own side of them."""
    with _parsing:
        return _code(tuple(items))


@functools.lru_cache(maxsize=256)
def _code(items: tuple[object, ...]) -> bytes:
    ours = _closure("harness.grading") | _closure("harness.tools") | _closure("harness.docstrings")
    return _pack(ours | _closure("harness.errors") | sources(items))


def sources(items: Iterable[object]) -> dict[str, str]:
    """{module: source}. A package named `inside` goes whole, as far as it is imported.

    Of any other module only the definitions that the items use are sent, so that a tool or a
    grader may share a file with host code.
    """
    with _parsing:
        return _sources(tuple(items))


@functools.lru_cache(maxsize=256)
def _sources(items: tuple[Any, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in sorted({item.__module__ for item in items}):
        members = [item for item in items if item.__module__ == name]
        if "inside" in name.split("."):
            found |= _closure(name)
        else:
            wanted = {member.__name__ for member in members}
            found[target(members[0]).split(":")[0]] = excerpt.of(sys.modules[name], wanted)
    return found


def _pack(modules: dict[str, str]) -> bytes:
    packages = {name.rsplit(".", n)[0] for name in modules for n in range(1, name.count(".") + 1)}
    everything = dict.fromkeys(packages, "") | modules | {"harness": _HARNESS}
    entries = {
        name: (name in packages, source, importlib.util.MAGIC_NUMBER, _compile(name, source))
        for name, source in sorted(everything.items())
    }
    return marshal.dumps(entries, _PORTABLE)


@functools.cache
def _compile(name: str, source: str) -> bytes:
    return marshal.dumps(compile(source, name, "exec", dont_inherit=True))


@functools.cache
def _closure(name: str) -> dict[str, str]:
    """A module, and what it imports from the guest, its own `inside` package or one of ours."""
    head, inside, _ = name.partition(".inside")
    families = ("harness.guest.", head + inside + "." if inside else "harness.guest.")
    found: dict[str, str] = {}
    todo = [name]
    for module in todo:
        try:
            spec = None if module in found else importlib.util.find_spec(module)
        except ModuleNotFoundError:  # `from module import function`
            continue
        if spec and spec.origin:
            with open(spec.origin, "rb") as file:
                found[module] = importlib.util.decode_source(file.read())
            imports = _imports(ast.parse(found[module]), spec.parent or "")
            todo += [
                other
                for other in imports
                if (other + ".").startswith(families)
                or (other.startswith("harness.") and "inside" in other.split("."))
            ]
    return found


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
