import os
from pathlib import Path

import pytest
from hypothesis import settings

import harness
from harness.tasks import data
from support.helpers import cli, question
from support.needs import absent, available
from support.scripted import ScriptedModel

# Tests talk only to loopback and the package registries, so they pull no base image.
os.environ.setdefault("HARNESS_BASE_IMAGE", "bootstrap")
os.environ.setdefault("HARNESS_ROOT", "host")
os.environ["HARNESS_RESEARCH_SALT"] = "tests"
os.environ.update(MAT_BENCH_LLM_JUDGE="", MAT_BENCH_LLM_MODEL="")  # whatever a .env says
# The tests already fill the cores, and a library's spare threads would spin while they wait.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
if SHARED_DATA.is_dir():
    os.environ.setdefault("HARNESS_DATA", str(SHARED_DATA))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """The tests of a file that share a fixture go to one worker, so that it is made only once."""
    if not config.pluginmanager.hasplugin("xdist"):
        return
    for item in items:
        scopes = {found[-1].scope for found in item._fixtureinfo.name2fixturedefs.values()}
        if "module" in scopes and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


@pytest.fixture(params=["docker", "embedded"])
def kind(request):
    """The name of each sandbox in turn."""
    available(request.param)
    return request.param


@pytest.fixture
def docker_api():
    return available("docker").api


@pytest.fixture
def start(kind):
    """Makes an env of one task, resets it, and closes it after the test."""
    envs = []

    def make(task=None, **fields):
        task = task or harness.Task(**{"id": "test", "prompt": "Test.", **fields})
        envs.append(env := harness.make(task, kind))
        try:
            env.reset(seed=0)
        except harness.Skipped as reason:
            if "users" in task.requires and os.geteuid():
                pytest.skip(str(reason))
            raise
        return env

    yield make
    for env in envs:
        env.close()


@pytest.fixture
def agentbench():
    if not data.is_present("agentbench"):
        absent("AgentBench's data is not here: harness data fetch agentbench")
    return data.folder("agentbench")


@pytest.fixture
def server():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr("harness.runs.run.RETRY_SECONDS", (0, 0))
    monkeypatch.setattr("harness.models.client.RETRY_SECONDS", (0, 0))


@pytest.fixture
def run(tmp_path):
    """`harness eval` on one question, always into the same folder."""
    question(tmp_path, files={"in.txt": "6"})

    def evaluate(agent, *flags):
        fixed = ["--sandbox", "embedded", "--out", tmp_path / "run", "--json"]
        return cli("eval", tmp_path / "q", "--agent", agent, *fixed, *flags)

    return evaluate
