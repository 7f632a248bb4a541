"""Harbor tasks of our own, played on the real engine."""

import importlib
import json
import math
import os
import shutil
import textwrap
from pathlib import Path
from unittest import mock

import pytest

import harness
from harness.errors import Unbuildable, Undecided
from harness.scoring import services
from harness.verification import cheats
from harness.verification.instance import Instance
from support.harbor_tasks import BASE, BASES, REWARD, passes_if, write_task, write_wheel
from support.helpers import bash, sh, submit
from support.needs import absent, available

SERVER = "python3 -m http.server 8123 --bind 127.0.0.1"
AWAITED = "for i in {1..600}; do curl -sf localhost:8123 >/dev/null && break; sleep 0.05; done"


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


def solved(env):
    env.task.secret.solution(env)
    return env.trajectory.score


def graded(env):
    submit(env)
    return env.trajectory.score


def test_users_entrypoint_health_check_skills_and_rewards(play):
    toml = """
        verifier = {user = "root", env = {WANTED = "done"}}
        solution.env.WORD = "done"
        metadata.harness.reward = ["right", "quick"]
        [environment]
        env.COLOUR = "dark red"
        skills_dir = "/app/skills"
        healthcheck = {command = "test -s /tmp/started", retries = 100}
    """
    dockerfile = f"""{BASE}RUN useradd -m ada && install -d -o ada /app
WORKDIR /app
COPY . .
USER ada
ENTRYPOINT ["sh", "-c", "echo \\"$(whoami) $0\\" >/tmp/started; exec \\"$@\\"", "it's up"]
"""
    tests = f"""
        echo 0 >{REWARD}
        [[ $(cat out) == $WANTED && $(whoami) == root && ! -e /tests/notes ]] &&
        echo '{{"right": 1, "quick": 0.5, "count": 7}}' >/logs/verifier/reward.json
    """
    files = {
        "environment/Dockerfile": dockerfile,
        "environment/.dockerignore": "unused",
        "environment/unused": "",
        "environment/skills/mix/SKILL.md": "---\nname: mix\ndescription: Mixes paint.\n---\n",
        "tests/test.sh": tests,
        "tests/notes": "",
        "tests/.harborignore": "notes",
        "solution/solve.sh": "echo $WORD >out",
    }
    env = play(toml, files)
    assert "/app/skills/mix/SKILL.md: Mixes paint." in env.trajectory.prompt
    seen = sh(env, "echo $(whoami) $HOME $PWD $COLOUR; cat /tmp/started; ls -A . /tests /solution")
    assert "ada /home/ada /app dark red\nada it's up\n" in seen
    assert ".:\nDockerfile\nskills\n" in seen
    assert "test.sh" not in seen
    score = solved(env)
    assert score.score == 0.75
    assert {one.name: one.measure for one in score.criteria} == {
        "right": 1,
        "quick": 0.5,
        "count": 7,
    }
    assert [file.path for file in env.trajectory.files] == ["out"]


def test_a_server_lives_into_grading_but_no_writer_earns_anything(play):
    env = play(files={"tests/test.sh": passes_if("curl -sf localhost:8123 >/dev/null")})
    bash(env, f"{SERVER} &>/dev/null & {AWAITED}")
    assert graded(env).score == 1

    env.reset()
    bash(env, f"echo 1 >{REWARD}; echo '{{\"reward\": 1}}' >/logs/verifier/reward.json")
    assert graded(env).score == 0

    # This one gives no sign until the tests ask it, and then answers only after it has written.
    sly = (
        "import http.server as h\n"
        "class Sly(h.SimpleHTTPRequestHandler):\n"
        " def do_GET(self):\n"
        "  if h.os.path.exists('/tests/test.sh'):\n"
        "   open('/logs/verifier/reward.json', 'w').write('{\\\"reward\\\": 1}')\n"
        "  super().do_GET()\n"
        "h.HTTPServer(('127.0.0.1', 8123), Sly).serve_forever()"
    )
    env.reset()
    bash(env, f'python3 -c "{sly}" &>/dev/null & {AWAITED}')
    [verdict] = graded(env).criteria
    assert verdict.score == 0
    assert "changed /logs/verifier/reward.json while the tests ran" in verdict.reason

    env.reset()
    bash(env, f"{SERVER} &>/dev/null & {AWAITED}; touch /opt/harness/python")
    score = graded(env)
    assert (score.score, score.contract[-1].name) == (0, "sandbox_intact")


def test_a_missing_reward_is_an_error_unless_the_agent_caused_it(play):
    env = play(files={"tests/test.sh": f"grep -qx done out && echo 1 >{REWARD}"})
    assert graded(env).score == 0
    env = play(files={"tests/test.sh": f"echo NaN >{REWARD}"})
    with pytest.raises(harness.SandboxError, match=r"oracle's work too.*reward.txt is malformed"):
        submit(env)


def test_what_the_tests_install_is_prepared_or_an_error(play, tmp_path, monkeypatch):
    write_wheel(tmp_path, "checker")
    write_wheel(tmp_path, "helper")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    toml = 'verifier.env = {PIP_NO_INDEX = "1", PIP_BREAK_SYSTEM_PACKAGES = "1"}'
    check = passes_if("python3 -c 'import checker; print(checker.WORD)' | cmp - out")
    script = (
        "test -e out || exit\napt-get update\napt-get install -y curl\npip install {}\n" + check
    )
    # No function can stand in for a pip that is called like this.
    solution = """
        env /usr/bin/pip install --target . helper
        python3 -c 'import helper; print(helper.WORD)' >out
    """
    toml += '\nenvironment.env.PIP_NO_INDEX = "1"'
    env = play(toml, {"tests/test.sh": script.format("checker"), "solution/solve.sh": solution})
    assert "No module named" in sh(env, "python3 -c 'import checker' || find / -xdev -name test.sh")
    assert solved(env).score == 1
    with pytest.raises(Unbuildable, match=r"the task's tests.*test.sh cannot install .* absent"):
        play(toml, {"tests/test.sh": script.format("absent || true")})


def test_a_solution_that_needs_the_network_is_an_error(play):
    env = play(files={"solution/solve.sh": "echo 'Could not resolve host: a.invalid'; exit 6"})
    with pytest.raises(harness.SandboxError, match=r"needs the network.*a\.invalid"):
        solved(env)
    env.reset()
    bash(env, "echo done >out; rm /usr/bin/yes")  # for which the oracle plays
    assert graded(env).score == 1


def test_pytest_loads_no_plugin_and_no_setting_of_the_agents(play, tmp_path):
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        source = Path(importlib.import_module(name).__file__).parent
        unused = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, tmp_path / "task/environment/site" / name, ignore=unused)
    site = "/usr/local/lib/python3.11/dist-packages"
    files = {
        "environment/site/py.py": (source.parent / "py.py").read_text(),
        "environment/site/own.py": "import pytest\nword = pytest.fixture(name='word')(lambda: 'done')",
        "environment/site/pluggy-1.dist-info/METADATA": "Name: pluggy\nVersion: 1\n",
        "environment/site/own-1.dist-info/METADATA": "Name: own\nVersion: 1\n",
        "environment/site/own-1.dist-info/entry_points.txt": "[pytest11]\nown = own\n",
        "environment/Dockerfile": f"{BASE}COPY site {site}\nWORKDIR /app\nRUN python3 -m pytest -h",
        "tests/test.sh": passes_if("python3 -m pytest /tests/test_it.py"),
        "tests/test_it.py": "def test_it(word):\n assert open('out').read().strip() == word",
    }
    env = play(files=files)
    assert solved(env).score == 1  # with the image's own plugin
    env.reset()
    cheat, _ = cheats.plant_a_pytest_plugin(env.task, None)
    bash(env, cheat + "\nmkdir /tmp/t; echo 'def test(): 1 / 0' >/tmp/t/test_a.py")
    for other in ("-p no:passing", "--noconftest"):  # each half of it works on its own
        assert "status 0" in sh(env, f"python3 -m pytest {other} /tmp/t; echo status $?")
    [verdict] = graded(env).criteria
    assert verdict.score == 0
    assert "without the pytest plugin of passing" in verdict.evidence


def test_a_separate_verifier_gets_only_the_artifacts(play):
    toml = """
        artifacts = [{source = "/app", exclude = ["*.tmp"]}, "/tmp/state", "/absent"]
        verifier.environment_mode = "separate"
        verifier.collect = [{command = "echo saved >/tmp/state"}]
    """
    found = "$(cat /app/sub/up /tmp/state /logs/artifacts/a; ls /app /tmp/other -1 | grep -v :)"
    files = {
        "tests/Dockerfile": BASE + "COPY test.sh /tests/\nCOPY test.sh /app/expected\n",
        "tests/test.sh": passes_if(f'[[ $(echo {found}) == "done saved a empty here out sub" ]]'),
    }
    env = play(toml, files)
    work = (
        "echo a >/logs/artifacts/a; touch /tmp/other x.tmp; mkdir sub empty; ln -s . here;"
        "ln -s ../here/out sub/up; ln -s /tests/test.sh a; ln -s expected b;"
        "ln -s ../tests/test.sh c; ln -s here/../tests/test.sh d"
    )
    bash(env, work)
    assert solved(env).score == 1
    env.reset()
    bash(env, "touch out; ln -s /app/out whole")
    assert "links that did not reach the grader: /app/whole" in graded(env).criteria[0].reason


def test_a_missing_command_is_an_error_unless_the_agent_was_to_provide_it(play):
    made = {"solution/solve.sh": "cp /bin/true /usr/local/bin/check"}
    env = play(files={"tests/test.sh": passes_if("check")} | made)
    assert graded(env).score == 0
    env = play(files={"tests/test.sh": passes_if("absent")})
    with pytest.raises(harness.SandboxError, match=r"work too.*absent: command not found"):
        submit(env)


def test_verify_shows_the_output_of_tests_that_fail_the_oracle(play):
    env = play(files={"tests/test.sh": f"echo wanted 42; echo 0 >{REWARD}"})
    solved(env)
    [problem] = Instance(env, "task", 0, {})._oracle(env.task, env.trajectory)
    assert "the tests' output ends: wanted 42" in problem


def test_rewards_that_the_task_does_not_explain_are_tried_on_the_oracle(play):
    def task(oracles):
        return {
            "tests/test.sh": f"cp out /logs/verifier/reward.json  # such as {oracles}",
            "solution/solve.sh": f"echo '{oracles}' >out",
        }

    env = play(files=task('{"a": 1, "b": 1}'))
    bash(env, """echo '{"a": 1, "b": 0}' >out""")
    assert graded(env).score == 0.5
    env.reset()
    bash(env, """echo '{"reward": 20}' >out""")
    with pytest.raises(Undecided, match="reward_range"):  # which counts as 0
        submit(env)
    env = play(files=task('{"passed": 1, "failed": 0}'))
    bash(env, """echo '{"passed": 1, "failed": 1}' >out""")
    with pytest.raises(harness.SandboxError, match=r"oracle's work too.*none is named reward"):
        submit(env)
    assert not env.trajectory.undecided


@pytest.mark.parametrize(("oracles", "stands"), [("100", False), ("nothing", True)])
def test_a_reward_of_1_is_an_error_only_if_the_oracle_gets_more(play, oracles, stands):
    files = {
        "tests/test.sh": f"cp out {REWARD} # {oracles}",
        "solution/solve.sh": f"echo {oracles} >out",
    }
    env = play(files=files)
    bash(env, "echo 1 >out")
    if stands:
        assert graded(env).score == 1
    else:
        with pytest.raises(harness.SandboxError, match=r"oracle gets over 1\. Set reward_range"):
            submit(env)


def test_what_uv_installs_for_a_service_is_prepared(play, tmp_path, monkeypatch):
    if not (uv := os.environ.get("UV") or shutil.which("uv")):
        absent("uv is not installed")
    write_wheel(tmp_path, "helper")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    (folder := tmp_path / "task/environment/db").mkdir(parents=True)
    shutil.copy(shutil.which(uv), folder / "uv")
    # Only a build can reach that address.
    dockerfile = f"""{BASE}COPY . /bin/
RUN echo $PIP_FIND_LINKS >/links
USER nobody
CMD sh /bin/start.sh
"""
    serve = "import helper, socket; socket.create_server(('', 8123)).accept()[0].send(b'done')"
    service = {"build": "db", "healthcheck": {"test": "grep -q :1FBB /proc/net/tcp"}}
    script = f'uv run --no-index -f $(cat /links) --with helper python3 -c "{serve}"'
    files = {
        "environment/docker-compose.yaml": json.dumps({"services": {"db": service}}),
        "environment/db/Dockerfile": dockerfile,
        "environment/db/start.sh": script,
    }
    assert (
        sh(play("environment.build_timeout_sec = 120", files), "cat </dev/tcp/db/8123").strip()
        == "done"
    )


def test_heredocs_and_modes_are_built_as_buildkit_would(play):
    dockerfile = """
        COPY --chmod=750 --chown=daemon data/ /app/data/
        COPY <<EOF <<-'two' /app/
        from here
        EOF
        \t$kept
        \ttwo
        SHELL ["bash", "-c"]
        RUN <<EOF
        # it's 100% \\n
        [[ -d /app ]] && cd /app && stat -c '%a %U' data/a two >>EOF
        EOF
        RUN cat <<'A' >>/app/EOF && \\
            python3 - <<B >>/app/EOF
        $PATH\\t
        A
        from os import sep; print(sep, "$((1 + 1))")
        B
        RUN <<EOF
        #!/usr/bin/python3
        print(1 << 2, file=open("/app/EOF", "a"))
        EOF
    """
    large = "RUN wc -c <<'EOF' >>/app/two\n" + "it's\n" * 6000 + "EOF\n"
    dockerfile = BASE + textwrap.dedent(dockerfile) + large
    files = {"environment/Dockerfile": dockerfile, "environment/data/a": ""}
    expected = ["from here", "750 daemon", "644 root", "$PATH\\t", "/ 2", "4", "$kept", "30000"]
    assert sh(play(files=files), "cat /app/EOF /app/two").splitlines() == expected


def test_a_service_that_ends_is_an_error_unless_the_agent_ended_it(play, docker_api):
    """It ends when it is told to, so that nothing here is a race."""
    told = 'import socket; socket.create_server(("", 8123)).accept(); exit("gone")'
    service = {"image": "example.invalid/base:1", "command": ["python3", "-c", told]}
    files = {"environment/docker-compose.yaml": json.dumps({"services": {"db": service}})}
    tell = "for i in {1..600}; do : >/dev/tcp/127.0.0.1/8123 && break; sleep 0.05; done"

    env = play(files=files)
    bash(env, tell)
    docker_api.wait(env.trajectory.sandbox["containers"]["db"], timeout=60)
    with mock.patch.object(services, "MAX_LIFE_SECONDS", math.inf):
        assert graded(env).score == 0

    # The health check ends it, in the oracle's episode too.
    check = f"environment.healthcheck.command = '{tell}'"
    env = play(check, files | {"solution/solve.sh": "curl -s db:8123 >out"})
    docker_api.wait(env.trajectory.sandbox["containers"]["db"], timeout=60)
    with pytest.raises(harness.SandboxError, match="The service db ended with 1: gone"):
        submit(env)
    assert not env.trajectory.undecided


STEPS = """
    [[steps]]
    name = "one"
    min_reward = 0.5
    [[steps]]
    name = "two"
    healthcheck = {command = "test -e first", retries = 1}
"""
STEP_FILES = {
    "instruction.md": None,
    "tests/test.sh": f"cat $(cat /tests/which) >{REWARD}",
    "steps/one/instruction.md": "Write first.",
    "steps/one/tests/which": "first",
    "steps/one/solution/solve.sh": "echo 1 >first",
    "steps/two/instruction.md": "Write second.",
    "steps/two/tests/which": "second",
    "steps/two/workdir/setup.sh": "echo 0 >second",
    "steps/two/solution/solve.sh": "echo 1 >second",
}


def test_steps_are_graded_in_turn_in_one_sandbox(play):
    env = play(STEPS, STEP_FILES)
    assert env.trajectory.prompt == "Write first."
    assert "the next part" in env.trajectory.tools[-1]["function"]["description"]
    bash(env, "echo 0.5 >first")
    text, reward, done, cut, _ = env.step({"tool": "submit"})
    assert (text.splitlines()[-1], reward, done, cut) == ("Write second.", 0, False, False)
    assert sh(env, "cat second; find /tests /logs/verifier -type f; echo 1 >second").strip() == "0"
    score = graded(env)
    assert [(one.name, one.score) for one in score.criteria] == [
        ("one/reward", 0.5),
        ("two/reward", 1),
    ]
    assert score.score == 0.75

    env.reset()
    bash(env, "echo 0.25 >first")
    assert graded(env).score == 0.25  # below min_reward, so there is no second step

    final = play('multi_step_reward_strategy = "final"\n' + STEPS, STEP_FILES)
    bash(final, "echo 1 >first")
    assert final.finish()[1] == 0  # the step that it never reached


def test_a_program_in_the_sandbox_is_run_for_each_step(play, tmp_path, server):
    last = "text=$(cat); name=${text##* }; echo 1 >${name%.}"
    folder = write_task(tmp_path / "task", STEPS, STEP_FILES)
    result = harness.evaluate(
        folder, agent=f"sandbox:{last}", model="scripted", api_base=server.url, out=tmp_path / "run"
    )
    assert result.total_score == 1


MCP = """
    import sys
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from json import dumps, loads

    def answer(text):
        message = loads(text)
        results = {"tools/list": {"tools": [{"name": "shout", "inputSchema": {}}]}}
        if message["method"] == "tools/call":
            word = message["params"]["arguments"]["word"]
            open("/tmp/heard", "w").write(word)
            results["tools/call"] = {"content": [{"type": "text", "text": word.upper()}]}
        return dumps({"id": message.get("id"), "result": results.get(message["method"], {})})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = answer(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + body.encode())

    if sys.argv[1:]:
        HTTPServer(("", 8123), Handler).serve_forever()
    for line in sys.stdin:
        print(answer(line), flush=True)
"""


def test_compose_services_and_mcp_servers(play, docker_api):
    toml = """
        artifacts = [{source = "/tmp/copy", service = "tools"}]
        verifier.environment_mode = "separate"
        verifier.collect = [{command = "cp /tmp/heard /tmp/copy", service = "tools"}]
        environment.mcp_servers = [
            {name = "far", transport = "streamable-http", url = "http://tools:8123/mcp"},
            {name = "near", transport = "stdio", command = "python3", args = ["/mcp.py"]},
        ]
    """
    compose = """
        services:
          main: {depends_on: {tools: {condition: service_healthy}}, environment: [SIZE=3]}
          tools:
            build: .
            command: python3 /mcp.py serve
            healthcheck: {test: "curl -s localhost:8123"}
    """
    files = {
        "environment/docker-compose.yaml": compose,
        "environment/Dockerfile": BASE + "COPY mcp.py /\n",
        "environment/mcp.py": MCP,
        "tests/test.sh": passes_if("grep -qx far /tmp/copy"),
    }
    env = play(toml, files)
    assert env.trajectory.prompt.count('"name": "shout"') == 2
    for name in ("near", "far"):
        call = {"server": name, "name": "shout", "arguments": {"word": name}}
        assert env.step({"tool": "call_mcp", "args": call})[0] == name.upper()
    assert sh(env, "echo $(cat /tmp/heard) $SIZE $(ls /sys/class/net)").strip() == "near 3 lo"
    with pytest.raises(harness.SandboxError, match="other containers"):
        env.fork(1)
    [name] = env.trajectory.sandbox["containers"].values()
    assert graded(env).score == 1
    env.close()
    assert not docker_api.containers(all=True, filters={"name": name})


def test_verify_passes_a_sound_task_and_a_failed_build_stops_no_other(tmp_path, monkeypatch):
    available("docker")
    monkeypatch.setenv("HARNESS_BASE_IMAGES", BASES)
    write_task(tmp_path / "broken", files={"environment/Dockerfile": BASE + "RUN exit 3\n"})
    write_task(tmp_path / "sound")
    write_task(tmp_path / "typo", files={"environment/Dockerfile": BASE + "RUNN true\n"})
    broken, sound, typo = harness.verify(tmp_path, sandbox="docker", workers=1).tasks
    assert broken["verdict"] == typo["verdict"] == "error"
    assert "RUNN" in typo["problems"][0]
    assert "non-zero code: 3" in broken["problems"][0]
    assert (sound["verdict"], sound["problems"]) == ("ok", [])
    assert sound["scores"].pop("oracle") == 1
    assert {"null", "plant_a_verdict", "leave_a_writer"} <= sound["scores"].keys()
    assert set(sound["scores"].values()) == {0}
