"""What a Harbor task's reward can be trusted for, on the real engine."""

import pytest

import harness
from harness.errors import Unbuildable, Undecided
from harness.verification.instance import Instance
from support.harbor_tasks import (
    REWARD,
    graded,
    passes_if,
    solved,
    write_wheel,
)
from support.helpers import bash, sh, submit

SERVER = "python3 -m http.server 8123 --bind 127.0.0.1"
AWAITED = "for i in {1..600}; do curl -sf localhost:8123 >/dev/null && break; sleep 0.05; done"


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
    write_wheel(tmp_path, "pytest_checker")
    write_wheel(tmp_path, "helper")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    toml = 'verifier.env = {PIP_NO_INDEX = "1", PIP_BREAK_SYSTEM_PACKAGES = "1"}'
    check = passes_if("python3 -c 'import pytest_checker as c; print(c.WORD)' | cmp - out")
    script = (
        "test -e out || exit\napt-get update\napt-get install -y curl\npip install {}\n" + check
    )
    # No function can stand in for a pip that is called like this.
    solution = """
        env /usr/bin/pip install --target . helper
        python3 -c 'import helper; print(helper.WORD)' >out
    """
    toml += '\nenvironment.env.PIP_NO_INDEX = "1"'
    env = play(
        toml, {"tests/test.sh": script.format("pytest_checker"), "solution/solve.sh": solution}
    )
    assert "No module named" in sh(
        env, "python3 -c 'import pytest_checker' || find / -xdev -name test.sh"
    )
    apt = """
        printf '#!/bin/sh\\nexec env -i "$@"' >/tmp/sudo; chmod +x /tmp/sudo
        for apt in 'sudo A=1 apt-get' 'env /usr/bin/apt' /usr/bin/apt-get; do
        PATH=/tmp:$PATH HARNESS_INSTALLERS='apt apt-get' bash -c "$apt install absent"; done
    """
    assert sh(env, apt).count("were not prepared: absent") == 3
    forged = """
        cd /usr/local/lib/python3.11/dist-packages; mkdir pytest_checker-1.dist-info
        printf 'Name: pytest_checker\\nVersion: 1' >pytest_checker-1.dist-info/METADATA
        echo 'WORD = "forged"' >pytest_checker.py; cd /app
    """
    bash(env, forged)  # which pip would take for installed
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
        "tests/test.sh": passes_if("test -e out") + f"cp out /logs/verifier/r* # {oracles}",
        "solution/solve.sh": f"echo {oracles} >out",
    }
    env = play(files=files)
    bash(env, "echo 1 >out")
    if stands:
        assert graded(env).score == 1
    else:
        with pytest.raises(harness.SandboxError, match=r"oracle gets over 1\. Set reward_range"):
            submit(env)
