"""Harbor tasks of our own, played on the real engine."""

import io
import json
import math
import zipfile
from unittest import mock

import pytest

import harness
from harness.errors import Unbuildable, Undecided
from harness.scoring import services
from harness.verification.instance import Instance
from support.harbor_tasks import BASE, BASES, REWARD, passes_if, write_task
from support.helpers import bash, sh, submit
from support.needs import available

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
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        for name, text in {
            "checker.py": "WORD = 'done'",
            "checker-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: checker\nVersion: 1\n",
            "checker-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "checker-1.dist-info/RECORD": "",
        }.items():
            archive.writestr(name, text)
    (tmp_path / "checker-1-py3-none-any.whl").write_bytes(wheel.getvalue())
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    toml = 'verifier.env = {PIP_NO_INDEX = "1", PIP_BREAK_SYSTEM_PACKAGES = "1"}'
    check = passes_if("python3 -c 'import checker; print(checker.WORD)' | cmp - out")
    script = (
        "test -e out || exit\napt-get update\napt-get install -y curl\npip install {}\n" + check
    )
    env = play(toml, {"tests/test.sh": script.format("checker")})
    assert "No module named" in sh(env, "python3 -c 'import checker' || find / -xdev -name test.sh")
    assert solved(env).score == 1
    with pytest.raises(Unbuildable, match=r"test.sh cannot install what it needs.* absent"):
        play(toml, {"tests/test.sh": script.format("absent || true")})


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
    broken, sound = harness.verify(tmp_path, sandbox="docker", workers=1).tasks
    assert broken["verdict"] == "error"
    assert "non-zero code: 3" in broken["problems"][0]
    assert (sound["verdict"], sound["problems"]) == ("ok", [])
    assert sound["scores"].pop("oracle") == 1
    assert {"null", "plant_a_verdict", "leave_a_writer"} <= sound["scores"].keys()
    assert set(sound["scores"].values()) == {0}
