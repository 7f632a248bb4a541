"""What an agent can do with the env that it is handed."""

import dataclasses

import pytest

import harness
from support.helpers import always

TASK = harness.Task(id="t", prompt="Do nothing.", secret=harness.Secret(grader=always))


class Echo(harness.TextProtocol):
    name = "echo"

    def parse(self, reply):
        return reply


@pytest.fixture
def play(tmp_path):
    """Runs `act(env)` as an agent, and gives what it returned and the stored trajectory."""

    def call(act, task=TASK, **options):
        returned = []

        class Agent:
            def run(self, env, model, context):
                returned.append(act(env))

        harness.evaluate(task, Agent, sandbox="embedded", out=tmp_path / "run", **options)
        [trajectory] = harness.load_run(tmp_path / "run")
        [result] = returned
        return result, trajectory

    return call


@pytest.mark.parametrize(("ending", "score"), [("stopped", 1), ("surrendered", 0)])
def test_finish_grades_the_episode_even_before_a_reset(play, ending, score):
    (_, reward, terminated, truncated, info), stored = play(lambda env: env.finish(ending))
    assert (reward, terminated, truncated, info["ending"]) == (score, False, True, ending)
    assert (stored.reward, stored.ending, stored.steps) == (score, ending, [])


def test_finish_goes_through_the_text_protocol(play):
    task = dataclasses.replace(TASK, protocols={"echo": Echo})
    outcome, _ = play(lambda env: env.finish(), task, protocol="echo")
    assert outcome[4]["messages"] == [{"role": "user", "content": TASK.prompt}]


def test_finish_gives_no_second_try(play):
    def act(env):
        env.finish("surrendered")
        for again in (env.reset, env.finish, lambda: env.step({"tool": "submit"})):
            with pytest.raises(harness.UsageError, match=r"cannot reset again|is over"):
                again()

    assert play(act)[1].reward == 0


def test_an_agent_cannot_claim_an_ending_that_graders_trust(play):
    def act(env):
        env.reset()
        with pytest.raises(harness.UsageError, match="not 'submitted'"):
            env.finish("submitted")

    assert play(act)[1].ending == "stopped"


def test_an_agent_is_not_handed_what_drivers_use(play):
    names = "tasks", "episode", "running", "abort", "release", "listener", "connection", "hashes"
    found, _ = play(lambda env: [(hasattr(env, n), hasattr(env.unwrapped, n)) for n in names])
    assert set(found) == {(False, True)}
