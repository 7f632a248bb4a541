import importlib
import sys

import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files and imports pkg/main.py, afresh each time."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [one for one in sys.modules if one.split(".")[0] in ("pkg", "checks")]:
            del sys.modules[name]

    def load(files):
        forget()
        for name, text in ({"pkg/main.py": files} if isinstance(files, str) else files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        importlib.invalidate_caches()
        return importlib.import_module("pkg.main")

    yield load
    forget()
