"""Guests and graders that are forked from templates: what they share, and how templates end."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness.sandbox.images import recipes
from support.helpers import children, graded, sh, submit
from support.needs import available, eventually

# Each says when it was imported. Those after the second would leave its forks something to share.
LIBRARIES = {
    "clean": """
import random, numpy as np
own, fixed = random.Random(), random.Random(1)
own_np, fixed_np = np.random.default_rng(), np.random.default_rng(1)
seen = []
""",
    "slow": "time.sleep(0.7)",
    "opens": "file = open(__file__)",
    "maps": "import mmap; page = mmap.mmap(-1, 8)",
    "threads": "import threading; threading.Thread(target=time.sleep, args=[99]).start()",
    "writes": "open('/tmp/written', 'w').close()",
}


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """Starts an episode on a root that has LIBRARIES."""
    folder, backend = tmp_path_factory.mktemp("libraries"), available("embedded")
    for name, text in LIBRARIES.items():
        (folder / f"{name}.py").write_text(f"import time; born = time.time()\n{text}")

    @contextlib.contextmanager
    def episode(grader, library, **fields):
        secret = graded(grader, library, imports=[library])
        with harness.make(
            harness.Task(id="t", prompt="t", secret=secret, **fields), "embedded"
        ) as env:
            env.reset()
            yield env

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_ROOT", "host")
        patch.setenv("HARNESS_POOL", "0")
        patch.setattr(backend, "_roots", {})
        patch.setattr(recipes, "startup", lambda image: {p.name: p for p in folder.iterdir()})
        yield episode


def evidence(env):
    return submit(env)["criteria"][0]["evidence"]


def birth(submission, library):
    return harness.Verdict("born", 1, evidence=sys.modules[library].born)


def born(play, library="clean", **fields):
    with play(birth, library, **fields) as env:
        return evidence(env)


def inspect(submission, library):
    import random
    import resource
    import time

    import numpy as np

    clean = sys.modules[library]
    clean.seen.append(submission.answer)
    os.environ["SEEN"] = os.environ.get("SEEN", "") + "x"
    with open("/proc/self/status") as file:
        rights = ("Uid", "Gid", "Groups", "Cap", "NoNew", "Seccomp", "Umask", "SigIgn", "PPid")
        status = [line for line in file if line.startswith(rights)]
    shell = subprocess.run(["sh", "-c", "readlink /proc/self/ns/*"], capture_output=True, text=True)
    same = {
        "status": status,
        "environment": dict(os.environ),
        "descriptors": os.listdir("/proc/self/fd"),
        "limits": [resource.getrlimit(number) for number in range(10)],
        "cgroups": Path("/proc/self/cgroup").read_text(),
        "place": [os.getcwd(), sys.path, Path("/proc/self/oom_score_adj").read_text()],
        "in the agent's namespaces": shell.stdout.encode() == submission.read("namespaces"),
        "on the sandbox's clock": type(time.monotonic.__self__._shared).__name__,
        "state": [clean.seen, clean.fixed.random(), clean.fixed_np.random()],
    }
    draws = [one.random() for one in (random, np.random, clean.own, clean.own_np)]
    return harness.Verdict("all", 1, evidence={"same": same, "draws": draws, "born": clean.born})


def test_a_forked_grader_is_like_a_fresh_one_and_shares_nothing(play, monkeypatch):
    def look():
        with play(inspect, "clean") as env:
            sh(env, "readlink /proc/self/ns/* >namespaces")
            return evidence(env)

    monkeypatch.setenv("OPENAI_API_KEY", "sk-must-stay-outside")
    first, second = look(), look()
    monkeypatch.setenv("HARNESS_TEMPLATES", "0")
    fresh = look()
    assert first["born"] == second["born"] != fresh["born"]
    assert first["same"] == second["same"] == fresh["same"]
    assert first["same"]["in the agent's namespaces"] and "must-stay" not in str(first)
    assert not set(first["draws"]) & set(second["draws"])


@pytest.mark.parametrize("library", ["opens", "maps", "threads", "writes"])
def test_a_library_that_forks_would_share_is_imported_anew(play, library):
    assert born(play, library) != born(play, library)


def test_a_task_that_may_have_changed_its_libraries_imports_them_itself(play):
    shared = born(play)
    assert born(play, files={"input": b""}) == shared
    assert born(play, workdir="/opt/work") != shared
    assert born(play, services=[harness.Service(start="true", ready="true")]) != shared


def test_a_slow_import_takes_none_of_the_graders_time(play):
    limits = harness.Limits(grading_seconds=0.5)
    assert born(play, "slow", limits=limits) == born(play, "slow", limits=limits)


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def ended(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    eventually(lambda: all(map(ended, pids)))


def test_killed_templates_cost_no_episode_and_start_again(play):
    births = [born(play)]
    for root_too in (False, True):
        with play(birth, "clean") as env:
            template = parent(jail := env.episode.sandbox._jail.pid)
            kill([pid for pid in children(template) if pid != jail] + [template] * root_too)
            births.append(evidence(env))
    births.append(born(play))
    assert len(set(births)) == 4 and born(play) == births[-1]


@harness.tool
def probe() -> str:
    """Says what a fork of the guest has of its template."""
    import random

    sealed = bool(os.statvfs("/proc/self/exe").f_flag & os.ST_RDONLY)
    return f"{sealed} {','.join(os.listdir('/proc/self/fd'))} {random.random()}"


def test_a_forked_guest_leads_nowhere_and_keeps_a_root_agents_rights(play):
    bind = "python3 -Sc 'import _socket; _socket.socket().bind((\"127.0.0.1\", 80))'; echo $?"
    said = []
    for _ in range(2):
        with play(birth, "clean", tools=[probe], root=not said) as env:
            assert env.episode.sandbox._template
            said.append(env.step({"tool": "probe"})[0].split())
            assert sh(env, bind).endswith("0" if len(said) == 1 else "1")
    assert said[0][:2] == said[1][:2] == ["True", "0,1,2,3,4,5"] and said[0][2] != said[1][2]


def test_one_sandboxs_processes_do_not_count_against_anothers(play):
    crowd = "for n in {1..12}; do sleep 99 & done; jobs | wc -l"
    limits = harness.Limits(processes=20)
    with play(birth, "clean", limits=limits) as one, play(birth, "clean", limits=limits) as other:
        assert (sh(one, crowd), sh(other, crowd)) == ("12", "12")


HARNESS = """
import os, sys
from pathlib import Path
from harness import sandbox
from harness.sandbox.base import Spec
from harness.sandbox.images import recipes

recipes.startup = lambda image: {"hangs.py": Path(sys.argv[1])}
backend = sandbox.backend("embedded")
box = backend.start(Spec())
box.call("warm", imports=["hangs"])
if not os.fork():
    (own := backend.start(Spec())).close()
    print(own.facts["sandbox"], flush=True)
    sys.stdin.read()
    os._exit(0)
print(box._jail.pid, file=sys.stderr, flush=True)
sys.stdin.read()
"""


def test_templates_end_with_their_harness_though_its_fork_lives_and_an_import_hangs(tmp_path):
    available("embedded")
    (tmp_path / "hangs.py").write_text("import time; time.sleep(999)")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", HARNESS, tmp_path / "hangs.py"]
    with subprocess.Popen(command, env=os.environ | {"HARNESS_ROOT": "host"}, **pipes) as process:
        template = parent(jail := int(process.stderr.readline()))
        assert process.stdout.readline() == b"embedded\n"
        importing = eventually(lambda: set(children(template)) - {jail})
        process.kill()
        eventually(lambda: all(map(ended, [template, *importing])))
