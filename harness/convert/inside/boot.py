"""`python3 -I -S boot.py MODULE` runs `main(folder)` of a module in the folder `code` beside it.

All of that folder is read first, as a sandbox's guest holds it, so that it can then be deleted.
"""

import marshal
import os
import site
import sys
from pathlib import Path
from typing import Any


def _boot(folder: Path, module: str) -> None:
    modules = {}
    for path in (folder / "code").rglob("*.py"):
        name = ".".join(path.relative_to(folder / "code").with_suffix("").parts)
        source = path.read_text("utf-8")
        modules[name.removesuffix(".__init__")] = path.stem == "__init__", source, b"", b""
    importer: dict[str, Any] = {}
    exec(modules["harness.guest.importer"][1], importer)
    importer["install"](marshal.dumps(modules))
    # The image's own folders count, unless they are ones that an agent may write.
    folders = os.environ.get("PYTHONPATH", "").split(":")
    sys.path[:0] = [path for path in folders if path.startswith(("/opt/", "/usr/"))]
    site.main()
    os.chdir("/")  # some libraries read settings from the current folder
    importer["resolve"](f"{module}:main")(folder)


if __name__ == "__main__":
    _boot(Path(__file__).resolve().parent, sys.argv[1])
