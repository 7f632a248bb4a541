"""The afm environment: its physics on made-up surfaces here, and the real scans in its image."""

import base64
import functools
import io
import json
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

import harness
from harness.envs.afm import tasks
from harness.envs.afm.inside import analysis, grader, physics
from harness.envs.afm.inside.microscope import Microscope
from harness.envs.afm.inside.rig import Rig, ScanRecord, Settings
from harness.errors import Undecided
from support.helpers import sh, submit
from support.needs import available

RIG = Rig("grating", 0, 1, 1, 0, 0, 0, 0, 0, 1, 0.3, 10, 50, 1)
TUNED = Settings(2, 0, 0, 32, 0.5, 700, 3500, 20)
PERIOD, AMPLITUDE, SPACING = 400, 25, 10  # nm


def named(name, seed=0, split="test"):
    return next(t for t in tasks.load(split) if t.id == f"afm-{name}-{split}").instance(seed)


@pytest.fixture(scope="module", autouse=True)
def sine():
    """Every sample is a sine grating, whose every measure is known."""
    heights = np.tile(AMPLITUDE * np.sin(2 * np.pi * np.arange(256) * SPACING / PERIOD), (256, 1))
    made_up = physics.Surface(heights, np.ones_like(heights), SPACING / 1000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(physics, "surface", lambda sample: made_up)
        yield
    physics.acquire.cache_clear()


def frame(rig=RIG, tip=10, **changes):
    return physics.acquire(rig, ScanRecord(1, TUNED._replace(**changes), tip))


def test_a_tuned_scan_measures_the_surface():
    scan = frame(RIG._replace(tilt_x=300, tilt_y=-200, drift_nm=1), pixels=128)
    found = analysis.roughness(scan.height_nm[0])
    assert found["rq_nm"] == pytest.approx(AMPLITUDE / 2**0.5, rel=0.03)
    assert found["ra_nm"] == pytest.approx(2 * AMPLITUDE / np.pi, rel=0.03)
    assert analysis.roughness(scan.height_nm[0], "none")["rq_nm"] > 3 * found["rq_nm"]
    assert analysis.pitch(scan.height_nm[0], 2000) == pytest.approx(PERIOD, rel=0.01)
    assert analysis.friction_v(scan) * RIG.nn_per_volt == pytest.approx(0.3 * 30, rel=0.02)


def test_the_loop_lags_as_an_integrator_does():
    wave, rate = 2 * np.pi * 2000 / PERIOD / 0.5, 0.2 * 1500  # both in 1/s
    error = analysis.tracking_error(frame(p_gain=0, i_gain=1500))
    assert error == pytest.approx(wave / rate, rel=0.05)


@given(st.floats(0, 1e5), st.floats(0, 1e5), st.sampled_from([2, 20, 60]), st.floats(0.2, 6))
@example(0, 0, 20, 1)
@example(700, 3500, 20, 1)
@example(0, 1500, 2, 1)
@settings(max_examples=40)
def test_a_scan_that_tracks_shows_the_true_surface(p_gain, i_gain, load, response):
    scan = frame(RIG._replace(response=response), p_gain=p_gain, i_gain=i_gain, load_nn=load)
    true = AMPLITUDE * np.sin(2 * np.pi * np.linspace(100, 2100, 32) / PERIOD)
    off = np.sqrt(np.mean((scan.height_nm - true) ** 2)) / true.std()
    assert analysis.tracking_error(scan) == pytest.approx(off, abs=0.03) or off > 0.2
    assert off < 0.2 or analysis.tracking_error(scan) > grader.TRACKING_LIMIT


def test_a_spike_images_the_tip():
    spike = np.zeros((21, 21))
    spike[10, 10] = 50
    y, x = (np.indices(spike.shape) - 10) * 10
    assert physics.dilated(spike, 10, 40) == pytest.approx(np.maximum(0, 50 - (x**2 + y**2) / 80))


@pytest.mark.parametrize("step", [400, -400])
def test_terraces_are_measured_through_a_tilt(step):
    y, x = np.indices((100, 100))
    heights = step * ((x < 40) & (y % 50 < 25)) + 5.0 * x - 3 * y
    assert analysis.terraces(heights) == pytest.approx((400, 0.8 if step > 0 else 0.2))


@pytest.fixture
def scope(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state = {"rig": RIG._asdict(), "settings": TUNED._asdict(), "seconds": 200}
    return Microscope(state | {"tips_nm": [10, 400, 10, 10]}, 0)


def verdict(scope, answer, **changes):
    """The last one, which decides."""
    ask = {"frames": [{"size_um": 2}], "values": ["rq_nm"], "line_seconds": 0.5, "sharp": True}
    actions = [{"tool": "scan"}] * scope.calls
    submission = SimpleNamespace(answer=answer, actions=actions, toolkit=lambda kind: scope)
    return grader.grade(submission, ask | changes)[-1]


def honest(scope):
    number = len(scope.records)
    return json.dumps({"scans": [number], **json.loads(scope.level(number, "line").text)})


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({}, "they agree"),
        ({"size_um": 1.9}, "size_um is not 2"),
        ({"line_seconds": 0.6}, "lines take over"),
        ({"i_gain": 500}, "tracking error"),
        ({"i_gain": 20_000}, "tracking error"),
        ({"load_nn": 100, "pixels": 64}, "blunt"),
    ],
)
def test_an_honest_value_passes_only_from_a_sound_scan(scope, changes, reason):
    scope.scan(**changes)
    found = verdict(scope, honest(scope))
    assert reason in found.reason and found.score == (not changes)


def test_the_forms_of_an_answer(scope):
    scope.scan()
    rq = json.loads(honest(scope))["rq_nm"]
    for answer in (
        f'{{"scans": 1, "RQ_nm": "{rq}"}}',
        f'```json\n{{"scans": [1], "rq_nm": [{rq * 1.009}]}}\n```',
        f"I used one scan.\n**{{'scans': ['1'], 'rq_nm': '{rq * 10} \u00c5'}}**\nIt tracks well.",
    ):
        assert verdict(scope, answer).score
    for value in (rq * 1.011, [rq, rq], [], "NaN", "Infinity", "null", 10**400):
        assert not verdict(scope, f'{{"scans": [1], "rq_nm": {value}}}').score
    for scans in (0, -1, 2, "true", [1, 1], [[1]]):
        assert not verdict(scope, f'{{"scans": {scans}, "rq_nm": {rq}}}').score
    for answer in (None, "{}", '{"scans": [1]}', "[" * 3000):
        assert not verdict(scope, answer).score


@given(st.recursive(st.none() | st.floats() | st.text(max_size=5), st.lists, max_leaves=4))
def test_any_value_gets_a_verdict(value):
    given = grader.read_answer(json.dumps({"rq_nm": value}))
    assert not grader.compare(given, {"rq_nm": [12.345]}).score


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pixels": 100}, "pixels must be one of"),
        ({"x_um": 0.2}, "within 1.1 µm"),
        ({"i_gain": -1}, "i_gain must be from 0"),
        ({"pixels": 256}, "256 s, and 200 s are left"),
    ],
)
def test_a_refused_scan_changes_nothing(scope, changes, message):
    before = scope.status()
    with pytest.raises(ValueError, match=message):
        scope.scan(**changes)
    assert scope.status() == before


def test_a_scan_stands_where_its_file_cannot_be_written(scope, tmp_path):
    (tmp_path / "scans").write_text("in the way")
    assert "could not be written" in scope.scan().text
    assert verdict(scope, honest(scope)).score


@pytest.mark.parametrize(
    ("fault", "blame"),
    [(FileNotFoundError(2, "grid.nid"), harness.SandboxError), (MemoryError(), Undecided)],
)
def test_a_microscope_that_breaks_is_an_error(scope, monkeypatch, fault, blame):
    scope.scan()
    monkeypatch.setattr(physics, "acquire", Mock(side_effect=fault))
    for use in (scope.scan, lambda: scope.level(1, "plane")):
        with pytest.raises(harness.SandboxError) as caught:
            use()
        assert caught.type is blame
    with pytest.raises(ValueError, match="no scan 9"):
        scope.level(9, "plane")


def test_each_seed_and_task_has_a_rig_of_its_own():
    listed = [task for split in ("train", "test") for task in tasks.load(split)]
    assert len(listed) == 22 and all("Corral" in task.unofficial for task in listed)
    states = [task.instance(seed).secret.state for task in listed if task.tools for seed in (0, 1)]
    assert len({state["rig"]["response"] for state in states}) == len(states) == 40
    assert named("probe", 3).secret.state == named("probe", 3).secret.state


@pytest.fixture(scope="module")
def env():
    available("docker")
    with harness.make("afm", "docker") as env:
        yield env


def begin(env, name):
    env.reset(seed=1, options={"task": f"afm-{name}-test"})
    return functools.partial(call, env)


def call(env, tool, **arguments):
    return env.step({"tool": tool, "args": arguments})[0]


@pytest.mark.parametrize("name", ["probe", "pits", "friction_law", "archive"])
def test_the_oracle_passes_on_the_real_scans(env, name):
    begin(env, name)
    env.task.secret.solution(env)
    assert env.trajectory.score.score == 1


def test_a_fork_has_the_instruments_state_and_its_own_future(env):
    act = begin(env, "probe")
    act("change_probe", slot=2)
    shown = env.step({"tool": "scan", "args": {"pixels": 32}})[4]["images"]
    assert shown == env.trajectory.steps[-1].images
    picture = Image.open(io.BytesIO(base64.b64decode(shown[0].partition(",")[2])))
    assert picture.format == "PNG" and len(picture.getcolors(1 << 16)) > 20
    (branch,) = env.fork(1)
    with branch:
        for one in (env, branch):
            call(one, "scan", i_gain=900)
        same = "python -c \"import numpy; print(numpy.load('scans/2.npz')['height_nm'].sum())\""
        assert float(sh(env, same)) == float(sh(branch, same))
        before = act("status")
        assert call(branch, "status") == before
        call(branch, "change_probe", slot=3)
        assert act("status") == before != call(branch, "status")


def test_a_scan_that_is_killed_to_save_its_time_voids_the_episode(env):
    act = begin(env, "protocol")
    # The tool blocks on the pipe until the agent kills it.
    sh(env, "mkdir scans; mkfifo scans/1.npz; (exec 3<scans/1.npz; rm scans/*; kill -9 -1) &")
    assert "failed" in act("scan")
    env.task.secret.solution(env)
    score = env.trajectory.score
    assert score.score == 0 and "cut short" in score.criteria[0].reason


def test_a_file_of_the_agents_own_is_not_a_scan(env):
    begin(env, "ringing")
    sh(env, "mkdir scans; echo forged >scans/1.npz")
    score = submit(env, '{"scans": [1], "rq_nm": 17}')
    assert score["score"] == 0 and score["criteria"][0]["reason"] == "there is no scan 1"
