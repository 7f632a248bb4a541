"""What the runner, the server and the wrappers use of an env, beyond Gymnasium's calls."""

import gymnasium
import pytest

import harness
from support.helpers import always

TASK = harness.Task(id="t", prompt="Do nothing.", secret=harness.Secret(grader=always))
ECHO = {"tool": "bash", "args": {"command": "echo up"}}


@pytest.fixture
def driven():
    with harness.make(TASK, "embedded") as env:
        yield env


def test_the_listener_hears_of_the_start_and_of_each_step_but_not_of_a_forks(driven):
    heard = []
    driven.listener = lambda trajectory, event: heard.append(event)
    driven.reset()
    driven.step(ECHO)
    with driven.fork(1)[0] as fork:
        fork.step(ECHO)
    assert heard == [None, *driven.trajectory.steps] and len(heard) == 2


@pytest.mark.parametrize(
    ("error", "status", "undecided"),
    [
        (harness.SandboxError, "error", False),
        (harness.Undecided, "error", True),
        (harness.Skipped, "skipped", False),
    ],
)
def test_abort_records_the_cause_and_no_score(driven, error, status, undecided):
    driven.reset()
    driven.abort(error("It broke."))
    played = driven.trajectory
    assert (played.status, played.undecided) == (status, undecided)
    assert (played.reason, played.score) == ("It broke.", None)
    with pytest.raises(gymnasium.error.ResetNeeded):
        driven.step(ECHO)


def test_release_leaves_the_episode_unfinished_and_the_env_usable(driven):
    assert driven.episode is None
    driven.reset()
    episode = driven.running()
    driven.release()
    assert driven.episode is episode and episode.trajectory.status is None
    with pytest.raises(gymnasium.error.ResetNeeded):
        driven.running()
    driven.reset()
    assert driven.step(ECHO)[0] == "up\n"
