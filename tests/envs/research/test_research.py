"""What holds for every family of `research`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.research import salt, solving, tasks
from harness.envs.research.inside import scale
from harness.tasks import catalog
from support.needs import available

FAMILIES = pytest.mark.parametrize("family", tasks.FAMILIES)
SHARES = st.floats(1e-9, 2)
ANCHORS = st.tuples(st.floats(0.01, 0.95), st.floats(0.02, 0.9)).map(
    lambda pair: scale.Anchors(pair[0], pair[0] * pair[1])
)


@given(SHARES, SHARES, ANCHORS)
def test_every_gain_pays_and_none_reaches_the_top(one, other, anchors):
    less, more = sorted((one, other))
    high, low = scale.score(less, anchors), scale.score(more, anchors)
    assert 0 <= low <= high <= 1
    if less < min(more, 1) * 0.99 and less > anchors.oracle / 10:
        assert low < high < 1


@given(ANCHORS)
def test_the_anchors_score_what_the_prompt_says(anchors):
    points = 1, anchors.recipe, anchors.oracle, scale.share_for(0.8, anchors), 0, float("nan")
    assert [scale.score(one, anchors) for one in points] == pytest.approx([0, 0.1, 0.5, 0.8, 1, 0])


def worlds(split):
    (task,) = catalog.select([f"research-alloys-1-{split}"])
    return {task.instance(seed).secret.state["entropy"] for seed in range(20)}


def test_the_splits_are_disjoint_and_only_the_test_split_depends_on_the_salt(monkeypatch):
    train, test = worlds("train"), worlds("test")
    monkeypatch.setenv(salt.VARIABLE, "another")
    assert len(train | test | worlds("test")) == 60 and worlds("train") == train


def test_a_user_keeps_one_private_salt(monkeypatch, tmp_path):
    monkeypatch.delenv(salt.VARIABLE)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert salt.read() == salt.read() and len(salt.read()) == 32
    assert not (salt.folder() / "salt").stat().st_mode & 0o077


def test_every_family_has_three_levels_and_a_recipe():
    found = catalog.select(["research"])
    assert {(t.labels["family"], t.labels["level"]) for t in found} == {
        (family, level) for family in tasks.FAMILIES for level in (1, 2, 3)
    }
    assert all("recipe" in task.secret.wrong for task in found)


@FAMILIES
@pytest.mark.parametrize("solver", ["recipe", "oracle"])
def test_a_solver_takes_neither_the_world_nor_the_lab_into_the_sandbox(family, solver):
    paths = solving.sources(solving.module_of(family, solver))
    assert not [path for path in paths if path.endswith(("/world.py", "/lab.py"))]


@FAMILIES
def test_the_oracle_beats_the_recipe_and_idling_earns_nothing(family):
    available("docker")
    scores = []
    with harness.make(f"research-{family}-1-train", "docker") as env:
        for player in ("idle", "recipe", "oracle"):
            env.reset(seed=0)
            if player != "idle":
                solving.play(family, player, env)
            if not env.trajectory.status:
                env.finish()
            assert not any(step.failed or step.exit_code for step in env.trajectory.steps)
            scores.append(env.trajectory.score.score)
    assert 0 == scores[0] < scores[1] < scores[2] < 1
