import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from harness.envs.research.diffraction import family
from harness.envs.research.diffraction.inside import lab, powder, section
from harness.envs.research.inside.lab import Unusable

POINTS = section.GRID / 100
SCAN = {"library": "L1", "at": [20, 30, 50], "seconds": 10}


def opened(folder, entropy=7):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return lab.Beamline({"entropy": entropy, "settings": family.levels[0].settings}, 0)


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    beamline = opened(tmp_path_factory.mktemp("beamline"))
    beamline.measure([SCAN])
    return beamline


def regret(beamline, maps):
    text = maps if isinstance(maps, bytes) else json.dumps(maps).encode()
    return lab.regret(beamline, SimpleNamespace(read=lambda path: text))


def written(library, fractions):
    return [
        {"at": at, "phases": dict(zip(library.cards, row, strict=True))}
        for at, row in zip(section.GRID.tolist(), fractions.tolist(), strict=True)
    ]


def test_copper_has_its_known_lines_and_none_that_its_centring_forbids():
    sites = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2
    peaks = powder.reflections(3.615 * np.eye(3), sites, np.full(4, 29), 3.4)  # 3.4 Å² suits Cu
    assert peaks[:, 0] == pytest.approx([43.32, 50.45], abs=0.01)
    assert peaks[1, 1] / peaks[0, 1] == pytest.approx(0.46, abs=0.02)


def test_a_peak_keeps_its_area_and_moves_by_braggs_law():
    plain, stretched = powder.pattern(np.array([[45.0, 8.0]]), 0.6, np.array([0, 0.01]))
    assert [plain.sum(), stretched.sum()] == pytest.approx([8, 8], rel=0.01)
    moved = powder.ANGLES @ (stretched**2 / (stretched**2).sum() - plain**2 / (plain**2).sum())
    assert moved == pytest.approx(-np.degrees(2 * 0.01 * np.tan(np.radians(22.5))), rel=0.02)


def surface(sites, energy, weights):
    """Compositions and free energies of one phase, from the entropy of its site fractions."""
    tilts = np.array([(a, b, 0) for a, b in itertools.product(np.arange(-14, 14, 0.2), repeat=2)])
    occupied = weights * np.exp(tilts)[:, None]
    occupied /= occupied.sum(axis=2, keepdims=True)
    mixing = (occupied * np.log(occupied / weights)).sum(axis=2) @ sites
    x = (1 - section.OPEN) * sites + section.OPEN * sites @ occupied
    return np.c_[x[:, :2], energy + section.OPEN * mixing]


def test_the_fractions_are_the_lever_rule_on_qhulls_convex_hull(used):
    library = max(used.libraries().values(), key=lambda one: len(one.present))
    clouds = [surface(*one) for one in zip(*(part[0] for part in library.phases), strict=True)]
    cloud = np.concatenate(clouds)
    hull = ConvexHull(cloud, qhull_options="QJ")
    lower = hull.equations[:, 2] < -0.01
    planes, expected = hull.equations[lower], np.zeros((len(POINTS), len(clouds)))
    for row, point in zip(expected, POINTS, strict=True):
        facet = ((planes[:, :2] @ point[:2] + planes[:, 3]) / -planes[:, 2]).argmax()
        corners = hull.simplices[lower][facet]
        levers = np.linalg.solve(np.c_[cloud[corners, :2], np.ones(3)].T, [*point[:2], 1])
        np.add.at(row, corners // len(clouds[0]), levers)
    found = library.fractions(POINTS)[:, library.present]
    assert abs(found - expected).sum(axis=1).mean() < 0.02
    assert {2, 3} <= set((found > 1e-4).sum(axis=1)) <= {1, 2, 3}


def test_every_library_conserves_its_atoms(used):
    for library in used.libraries().values():
        state = library.state(POINTS)
        held = np.einsum("kn,kin->ni", state.fractions[0], state.compositions[0])
        assert held == pytest.approx(POINTS, abs=1e-6)


def test_the_ledger_charges_moves_and_changes_and_a_refusal_costs_nothing(tmp_path):
    beamline = opened(tmp_path)
    wrong = [{"seconds": 900}, {"seconds": -5}, {"seconds": 1.5}, {"seconds": float("nan")}]
    wrong += [{"at": [100, 0, 0]}, {"at": [0, 0, 0]}, {"at": "A"}, {"library": ["L1"]}]
    wrong += [{"angles": [30, 35]}, {"angles": [10, 50]}, {"angles": None}, {"counts": []}]
    for change in wrong:
        with pytest.raises(ValueError):
            beamline.measure([SCAN, SCAN | change])
    reply = beamline.measure([SCAN, SCAN, SCAN | {"library": "L2"}])
    assert json.loads(reply.files["scans.json"])["seconds_left"] == 900 - 3 * 13 - 2 * 10
    beamline.measure(json.dumps([SCAN | {"library": "L2", "seconds": 100}]))
    assert beamline.seconds_left == 841 - 103
    with pytest.raises(ValueError, match="no round"):
        beamline.measure([SCAN])


def test_counts_are_poisson_and_repeat_only_in_a_replay(tmp_path):
    request = [SCAN | {"seconds": 200, "angles": [30, 55]}] * 2
    beamline, replay = opened(tmp_path), opened(tmp_path)
    assert beamline.measure(request).files == replay.measure(request).files
    beamline.measure(request)
    counts = np.array([scan["counts"] for scan in beamline.scans])
    assert len(np.unique(counts, axis=0)) == 4 and counts.sum() == counts[:, 40:140].sum()
    mean = 400 * beamline.libraries()["L1"].rates(np.array([[0.2, 0.3, 0.5]]))[0, 40:140]
    assert ((counts[:, 40:140] - mean) ** 2 / mean).mean() == pytest.approx(1, abs=0.25)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.floats(0, 1))
def test_the_regret_falls_in_step_from_idling_to_the_truth(used, doubt):
    maps = {
        name: written(one, (1 - doubt) * one.fractions(POINTS) + doubt / len(one.cards))
        for name, one in used.libraries().items()
    }
    found = regret(used, maps)
    assert found.value == pytest.approx(doubt * found.idle, abs=1e-9)


def test_a_junk_map_counts_as_idling_for_its_library_alone(used):
    library = used.libraries()["L1"]
    junk = [{"P1": float("nan")}, {"P1": 10**400}, {"P1": -1, "P2": 2}, {"P99": 1}, {}, [], [3], 3]
    junk += [[{"phases": {"P1": 1}}], [{"at": [1, 1, 1], "phases": {"P1": 1}}] * 2001]
    for batch in junk[:5], junk[5:]:
        maps = {f"L{n + 2}": one for n, one in enumerate(batch)}
        found = regret(used, maps | {"L1": written(library, library.fractions(POINTS))})
        assert found.detail == regret(used, {}).detail | {"L1": 0}
        assert found.note.count("no usable map") == 5
    for text in b"", b"[]", b"\xff\xfe\xfd", b"[" * 100_000:
        with pytest.raises(Unusable):
            regret(used, text)


def test_naming_the_best_match_of_one_scan_beats_idling_but_no_scan_earns_nothing(tmp_path):
    beamline = opened(tmp_path)
    with pytest.raises(Unusable, match="nothing was measured"):
        regret(beamline, {"L1": {"P1": 1}})
    scans = [{"library": name, "at": [1, 1, 1], "seconds": 30} for name in beamline.libraries()]
    lines = beamline.measure(scans).text.splitlines()[1:]
    found = regret(beamline, {one[:2]: {one.split("with ")[1].split()[0]: 1} for one in lines})
    assert found.value < 0.9 * found.idle
