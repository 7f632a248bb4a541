"""Make `gymnasium.make("harness/os-v0")` work, whichever of the two is imported first.

Importing gymnasium here would double the start-up time of the command line, so if it is not loaded
yet we wait until it is.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


def register_with_gymnasium() -> None:
    """Register `harness/NAME-v0` for each environment, now or when gymnasium is imported."""
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _AfterImport())


def _register(gymnasium: ModuleType) -> None:
    from importlib.metadata import entry_points

    for name in {"smoke", *entry_points(group="harness.envs").names}:
        if f"harness/{name}-v0" not in gymnasium.registry:
            gymnasium.register(
                f"harness/{name}-v0", "harness.episodes.factory:make", kwargs={"selector": name}
            )


class _AfterImport:
    def __init__(self) -> None:
        self._asking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "gymnasium" or self._asking:
            return None
        self._asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_then_register  # type: ignore[method-assign]
        return spec
