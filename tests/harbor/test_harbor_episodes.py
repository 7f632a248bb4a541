"""Harbor tasks of our own, played on the real engine."""

import textwrap

import harness
from support.harbor_tasks import BASE, BASES, REWARD, graded, passes_if, solved, write_task
from support.helpers import bash, sh
from support.needs import available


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
