import dataclasses
import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.envs.agentbench import data as pinned


@pytest.fixture
def mirror(agentbench, tmp_path, monkeypatch):
    """The real files at upstream's addresses, on loopback. Script files are served if they are here."""
    folders = ("os_interaction/", "dbbench/", "knowledgegraph/", "lateralthinkingpuzzle/")
    files = [file for file in pinned.dataset.files if file.path.startswith(folders)]
    files = [file for file in files if (agentbench / file.path).exists()]
    for file in files:
        (target := tmp_path / "www" / file.url.split("/", 3)[3]).parent.mkdir(
            parents=True, exist_ok=True
        )
        shutil.copyfile(agentbench / file.path, target)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        monkeypatch.setattr(pinned, "dataset", dataclasses.replace(pinned.dataset, files=files))
        monkeypatch.setenv("HARNESS_DATA_MIRROR", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("HARNESS_DATA", str(tmp_path / "data"))
        yield tmp_path / "www"
        http.shutdown()
