import pytest

import harness
from support.harbor_tasks import BASES, write_task
from support.needs import available


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Writes a task, and gives an env in which it has been reset."""
    available("docker")
    monkeypatch.setenv("HARNESS_BASE_IMAGES", BASES)
    monkeypatch.setenv("HARNESS_POOL", "0")
    envs = []

    def make(toml="", files=None):
        envs.append(env := harness.make(write_task(tmp_path / "task", toml, files), "docker"))
        env.reset()
        return env

    yield make
    for env in envs:
        env.close()
