"""The Gymnasium face."""

import asyncio
import json
import math
import os
import signal
import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness import Limits, Secret, Task
from harness.episodes.toolbox import Malformed, Toolbox
from support.helpers import always, bash, equals, graded, guest_pid, sh, submit
from support.needs import one_sandbox

TASKS = [
    Task(id=name, prompt=f"Say {name}: Å\n材料", secret=graded(reference=name)) for name in "ab"
]


@one_sandbox
def test_it_passes_gymnasiums_checker(kind):
    with harness.make(TASKS, kind) as env, warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env, skip_render_check=True)


def test_a_random_reset_passes_over_what_cannot_run_here():
    tasks = [harness.Task(id=f"t{n}", prompt="?", requires=["absent"] * bool(n)) for n in range(4)]
    with harness.make(tasks, "embedded") as env:
        assert {env.reset(seed=seed)[1]["task"] for seed in range(4)} == {"t0"}
    with harness.make(tasks[1:], "embedded") as env, pytest.raises(harness.Skipped):
        env.reset()


def test_a_registered_env_passes_the_checker_too():
    with gymnasium.make("harness/questions-v0", sandbox="embedded") as env:
        check_env(env.unwrapped)
        env.reset(options={"task": "smoke_disk_hog"})
        assert env.step({"tool": "submit", "args": {"answer": "spinel"}})[1] == 1


@pytest.mark.parametrize("order", ["gymnasium, harness", "harness, gymnasium"])
def test_registration_in_either_import_order(order):
    code = f"import {order}; print(gymnasium.spec('harness/os-v0').kwargs)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True) == "{'selector': 'os'}\n"
    )


def test_importing_the_command_line_loads_nothing_heavy():
    heavy = "gymnasium numpy pydantic docker litellm pymatgen rich"
    code = f"import sys, harness.cli.commands; print([m for m in {heavy!r}.split() if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_every_public_name_exists():
    assert [name for name in harness.__all__ if getattr(harness, name).__name__ != name] == []


def sync_vector(kind):
    return gymnasium.vector.SyncVectorEnv([lambda: harness.make(TASKS, kind)] * 2)


@pytest.mark.parametrize("build", [sync_vector, lambda kind: harness.make_vec(TASKS, 2, kind)])
def test_vector_envs_keep_text_and_reset_themselves(kind, build):
    envs = build(kind)
    observations, info = envs.reset(seed=0, options={"task": "a"})
    assert observations == (TASKS[0].prompt,) * 2 and list(info["task"]) == ["a", "a"]
    echo = {"tool": "bash", "args": {"command": r"printf 'Å \e[0m\n\xff'"}}
    observations, rewards, terminated, _, info = envs.step(
        [echo, '{"tool": "submit", "args": {"answer": "a"}}']
    )
    assert observations[0] == "Å \x1b[0m\n\ufffd" and observations in envs.observation_space
    assert (list(rewards), list(terminated)) == ([0, 1], [False, True])
    assert list(info["_score"]) == [False, True]
    assert envs.step(envs.action_space.sample())[0][1].startswith("Say ")
    envs.close()


def test_the_vector_helper_steps_side_by_side_and_contains_a_fault(kind):
    envs = harness.make_vec(TASKS, 3, kind)
    envs.reset(options=[{"task": "a"}, {"task": "b"}, {"task": "a"}])
    os.kill(guest_pid(envs.envs[2]), signal.SIGKILL)
    span = {"tool": "bash", "args": {"command": "date +%s.%N; sleep 2; date +%s.%N"}}
    observations, rewards, _, truncated, info = envs.step([span] * 3)
    spans = np.array([text.split() for text in observations[:2]], dtype=float)
    assert spans[:, 0].max() < spans[:, 1].min()
    assert math.isnan(rewards[2]) and list(truncated) == list(info["_error"]) == [
        False,
        False,
        True,
    ]
    assert envs.step([{"tool": "submit"}] * 3)[0][2] == TASKS[0].prompt
    envs.close()


@one_sandbox
def test_async_twins(kind):
    async def play(name):
        with harness.make(TASKS, kind) as env:
            await env.areset(options={"task": name})
            return (await env.astep({"tool": "submit", "args": {"answer": "a"}}))[1]

    async def both():
        return await asyncio.gather(play("a"), play("b"))

    assert asyncio.run(both()) == [1, 0]


def _instance(seed):
    return Task(
        id="seeded", prompt=f"Say {seed}", secret=Secret(grader=equals, reference=str(seed))
    )


def test_an_id_and_a_seed_fix_the_instance():
    with harness.make(Task(id="seeded", prompt="", instance=_instance), "embedded") as env:
        assert env.reset(seed=7)[0] == "Say 7" and submit(env, 7)["score"] == 1
        drawn = [env.reset()[0], env.reset()[0]]
        env.reset(seed=7)
        assert [env.reset()[0], env.reset()[0]] == drawn and drawn[0] != drawn[1]


@pytest.mark.parametrize(
    ("action", "hint"),
    [
        ("ls -l", "not valid JSON"),
        (None, "The tools are: bash, submit"),
        ({"tool": "Bash"}, "Did you mean 'bash'"),
        ({"tool": "bash", "args": {"cmd": "ls"}}, "bash takes command, timeout"),
        ({"tool": "bash", "arguments": {}}, "Unexpected key 'arguments'"),
        ({"tool": "bash", "args": {"command": "a\0b"}}, "NUL"),
        ('{"tool": "bash", "args": {"command": "\\ud800"}}', "not valid JSON"),
        ({"tool": "bash", "args": {"command": "ls", "timeout": math.nan}}, "finite"),
        ({"tool": "bash", "args": {"command": "x" * 2_000_000}}, "at most"),
        ("[" * 100_000, "not valid JSON"),
        ("[" * 40 + "]" * 40, "nest"),
    ],
    ids=range(11),
)
def test_a_malformed_action_costs_a_step_and_gets_a_hint(action, hint):
    with harness.make(
        Task(id="t", prompt="t", limits=Limits(steps=2), secret=graded(always)), "embedded"
    ) as env:
        env.reset()
        observation, reward, terminated, truncated, _ = env.step(action)
        assert hint in observation and (reward, terminated, truncated) == (0, False, False)
        assert bash(env, "true")[1:4] == (1, False, True)  # the limit truncates, and never vetoes
        assert [step.failed for step in env.trajectory.steps] == [True, False]


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["command", "answer", "timeout"]), inner)
    ),
    max_leaves=5,
)


@given(JSON | st.fixed_dictionaries({"tool": st.sampled_from(["bash", "submit"]), "args": JSON}))
def test_any_action_is_either_clean_json_or_malformed(action):
    try:
        _, arguments = Toolbox(TASKS[0]).parse(action)
    except Malformed as hint:
        assert str(hint)
    else:
        assert (
            json.loads(json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode())
            == arguments
        )


def test_misuse_gets_a_clear_error():
    for fields in ({"files": {"a": "text"}}, {"limits": {"steps": 9}}, {"setup": "true"}):
        with pytest.raises(harness.UsageError, match="must be"):
            Task(id="t", prompt="t", **fields)
    env = harness.make(TASKS, "embedded")
    env.close()
    with pytest.raises(gymnasium.error.ResetNeeded):
        sh(env, "true")
    with pytest.raises(harness.UsageError, match="no task 'c'"):
        env.reset(options={"task": "c"})
    env.reset()
    submit(env)
    with pytest.raises(harness.UsageError, match="episode is over"):
        sh(env, "true")
    env.close()
    env.close()
