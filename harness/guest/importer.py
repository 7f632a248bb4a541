"""Import modules that arrived over the channel, without their ever touching a file."""

from __future__ import annotations

import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec, PathFinder
    from types import ModuleType
else:  # importlib has all three too, but costs every sandbox time to import
    from _frozen_importlib import ModuleSpec
    from _frozen_importlib_external import PathFinder

__all__ = ["Importer", "PathFinder", "install", "nowhere", "resolve"]

MAGIC: bytes = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER


class Importer:
    """Serves one bundle: {name: (is a package, source, bytecode's magic number, bytecode)}."""

    def __init__(self, modules: dict[str, tuple[bool, str, bytes, bytes]]) -> None:
        self.modules = modules

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """A spec for a module of the bundle, or None for any other."""
        if name not in self.modules:
            return None
        return ModuleSpec(name, self, is_package=self.modules[name][0])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """None, so that Python makes an ordinary module."""
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Runs the bytecode if it is for this Python, or else the source."""
        module.__file__ = nowhere(module.__name__)
        exec(marshal.loads(self._bytecode(module.__name__)), module.__dict__)

    def _bytecode(self, name: str) -> bytes:
        is_package, source, magic, bytecode = self.modules[name]
        if magic != MAGIC:
            bytecode = marshal.dumps(compile(source, name, "exec", dont_inherit=True))
            self.modules[name] = is_package, source, MAGIC, bytecode
        return bytecode

    def compiled(self) -> bytes:
        """The bundle for this Python alone, without its sources."""
        return marshal.dumps(
            {name: (one[0], "", MAGIC, self._bytecode(name)) for name, one in self.modules.items()}
        )


def nowhere(module: str) -> str:
    """A `__file__`, for `Path(__file__)` in a decorator. Nothing can exist at this path."""
    return f"/dev/null/{module.replace('.', '/')}.py"


def install(bundle: bytes) -> None:
    """Has the bundle's modules found before any on the disk."""
    sys.meta_path.insert(0, Importer(marshal.loads(bundle)))


def resolve(target: str) -> object:
    """The object that `module:name` names."""
    module, name = target.split(":")
    __import__(module)
    return getattr(sys.modules[module], name)
