"""What the pages are made from: the cached run, the explanation, the ranking and the pictures."""

import io
import itertools
import json
import math
import re
import threading
import time
from xml.etree import ElementTree

import ase.build
import ase.io
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.reports import report
from harness.reports.run_cache import current
from harness.runs import paging
from harness.runs.store import Store
from harness.scoring.formula import combine
from harness.server.ui import atoms, drawing, formats, geometry, ranking, structures
from harness.server.ui.explain import explain
from harness.server.ui.viewer import create_app
from harness.trajectory import Criterion, Step, Trajectory
from support import browsed

SCORES = st.sampled_from([0, 0.5, 1])


def episode(task="a", trial=0, score=1, **fields):
    if isinstance(score, int | float):
        score = combine([Criterion(name="it", score=score)], [])
    fields |= {"score": score, "status": "scored" if score else "error"}
    return Trajectory(task=task, env="e", task_hash="h", seed=0, trial=trial, **fields)


@settings(max_examples=25)
@given(
    moves=st.lists(
        st.tuples(st.sampled_from("ba"), st.integers(0, 1), st.none() | SCORES) | st.integers(0, 9)
    )
)
def test_the_cache_keeps_up_with_attempts_that_finish_in_any_order(tmp_path_factory, moves):
    folder, begun = tmp_path_factory.mktemp("run"), []
    with Store(folder, write=True) as store:
        store.plan({}, [], {"b": "h", "a": "h"}, 2)
        for move in moves:
            if isinstance(move, tuple):
                begun.append((store.begin(episode(*move)), episode(*move)))
            elif begun:
                store.finish(*begun.pop(move % len(begun)))
            now, whole = current(folder), store.episodes()
            assert [[row[key] for key in ("task", "trial", "score")] for row in whole] == [
                [row[key] for key in ("task", "trial", "score")] for row in now.episodes
            ]
            assert [row["attempt"] for row in now.waiting] == [number for number, _ in begun]
            assert current(folder) is now
    totals, summary = current(folder).totals, report.report([folder], [2])["summary"]
    for name in totals.keys() - {"k"}:
        if not isinstance(summary[name], dict):
            assert totals[name] == summary[name]
        elif totals["k"] == 2:
            assert totals[name] == summary[name]["2"]


def test_a_run_at_rest_is_not_opened_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.reports.run_cache._SETTLED_SECONDS", 0.05)
    for trials in (1, 2):
        with Store(tmp_path, write=True) as store:
            store.plan({}, [], {"a": "h"}, trials)
        time.sleep(0.1)
        assert current(tmp_path).planned == trials
    monkeypatch.delattr("harness.reports.run_cache.Reader")
    assert current(tmp_path).planned == 2


def test_a_run_can_be_read_while_its_writer_comes_and_goes(tmp_path):
    def write(trials):
        for trial in trials:
            with Store(tmp_path, write=True) as store:
                store.plan({}, [], {"a": "h"}, trial + 1)
                store.finish(store.begin(episode(trial=trial)), episode(trial=trial))

    write([0])
    (writer := threading.Thread(target=write, args=[range(1, 30)])).start()
    seen = []
    while writer.is_alive() and len(seen) < 2000:
        seen.append(len(current(tmp_path).episodes))
    writer.join()
    assert seen == sorted(seen) and len(current(tmp_path).episodes) == 30


def test_a_long_run_with_trials_a_benchmarks_table_and_a_damaged_neighbour(tmp_path):
    for name in ("long", "damaged"):
        with Store(tmp_path / name, write=True) as store:
            store.plan({}, [], {f"dev-{n}": "h" for n in range(60)}, 2)
            for n in range(121 * (name == "long")):  # the last replaces the first
                one = episode(f"dev-{n // 2 % 60}", n % 2, n % 2).model_copy(update={"env": "os"})
                store.finish(store.begin(one), one)
    client = TestClient(create_app([tmp_path / "long", tmp_path / "damaged"]), "http://127.0.0.1")
    (tmp_path / "damaged/run.db").write_bytes(b"junk" * 100)
    listing = client.get("/runs").text
    long, damaged = re.findall(r'href="(/runs/\w+)"', listing)
    assert "cannot be read" in listing and client.get(damaged).status_code == 422
    assert f'value="{damaged.removeprefix("/runs/")}"' not in listing  # no tick box
    page = client.get(long, params={"page": 2, "q": "dev"}).text
    assert "pass@2</dt><dd>1.00" in page and "pass^2 0.00" in page and "AgentBench" in page
    assert page.count('<tr id="attempt-') == 20 and 'href="?q=dev&amp;page=1#list"' in page
    assert "does not count" in client.get(f"{long}/episodes/1").text
    assert "does not count" not in client.get(f"{long}/episodes/121").text


def test_a_step_with_any_json_is_read(tmp_path):
    action = {"tool": "t", "args": {"x": float("nan"), "half": "\ud800"}}
    with Store(tmp_path, write=True) as store:
        store.append(1, Step(action=action, observation="\0", started=0, seconds=0))
    with paging.Reader(tmp_path) as reader:
        (step,) = reader.events(1, 0, 10)
    assert formats.text(step.action["args"]) == '{"x": NaN, "half": "\ud800"}'
    assert formats.text("\x1b[31m\0\u202e") == "\N{SYMBOL FOR NULL}\\u202e"


CRITERIA = st.builds(
    Criterion,
    name=st.uuids().map(str),
    axis=st.sampled_from(["correctness", "grounding", "efficiency"]),
    weight=st.sampled_from([0, 0.25, 1]),
    score=SCORES,
)


@given(st.lists(CRITERIA, max_size=4), st.lists(st.booleans(), max_size=2), st.booleans())
def test_mending_the_named_causes_is_all_that_can_be_gained(criteria, kept, penalty):
    formula = "penalty" if penalty else "product"
    clauses = [Criterion(name=str(n), axis="grounding", score=one) for n, one in enumerate(kept)]

    def after_mending(chosen):
        mended = (
            [one.model_copy(update={"score": 1}) if one in chosen else one for one in some]
            for some in (criteria, clauses)
        )
        return combine(*mended, formula).score

    why = explain(episode(score=combine(criteria, clauses, formula)))
    assert why.headline.startswith("Every") == (after_mending([]) == 1)
    assert not any(one.passed for one in why.causes)
    if after_mending(why.causes):
        assert after_mending(why.causes) == after_mending(criteria + clauses) == 1
        for cause in why.causes:
            assert after_mending([one for one in why.causes if one != cause]) < 1


@given(st.floats(0, 1))
def test_only_a_full_score_reads_as_one(value):
    assert (formats.score(value) == "1.00") == (value == 1)
    assert (formats.score(value) == "0.00") == (value == 0)


def entrant(agent, party="alice", **fields):
    return ranking.Entrant("owner", agent, None, False, party, **fields)


def board(tries):
    made = [
        ranking.Try(who, {"task": task, "score": score, "finished": n, "unofficial": None}, *more)
        for n, (who, task, score, *more) in enumerate(tries)
    ]
    table = ranking.table(ranking.standings(reversed(made)), "abcd", {"hard": "cd"})
    return {row["standing"].entrant.agent: row for row in table}


TRIES = st.tuples(
    st.sampled_from([entrant("one"), entrant("two")]),
    st.sampled_from("abcd"),
    SCORES,
    st.booleans(),
)


@given(st.lists(TRIES, max_size=12))
def test_no_retry_or_new_name_beats_an_accounts_first_tries(tries):
    firsts = {task: score for _, task, score, _ in reversed(tries)}
    assert all(row["mean_score"] <= sum(firsts.values()) / 4 for row in board(tries).values())


def test_easy_tasks_alone_do_not_win():
    rows = board(
        [(entrant("picky", 1), "a", 1)] * 50
        + [(entrant(name, name), task, 0.5) for name in ("broad", "twin") for task in "abcd"]
        + [(entrant("guest", 2, anonymous=True), task, 1) for task in "abcd"]
    )
    assert [(name, row["rank"], row["mean_score"]) for name, row in rows.items()] == [
        *[("broad", 1, 0.5), ("twin", 1, 0.5), ("picky", 3, 0.25), ("guest", None, 1)]
    ]
    assert rows["picky"]["groups"]["hard"]["mean_score"] == 0


def saved(form, **options):
    salt = ase.build.bulk("NaCl", "rocksalt", 5.64, cubic=True)
    ase.io.write(out := io.BytesIO() if form == "cif" else io.StringIO(), salt, form, **options)
    return out.getvalue() if form == "cif" else out.getvalue().encode()


def drawn(content, form, along=""):
    picture = ElementTree.fromstring(drawing.picture(structures.read(content, form), along))
    return " ".join("".join(picture.itertext()).split()), picture


@pytest.fixture
def in_this_process(monkeypatch):
    """Saves a process for each file."""
    monkeypatch.setattr(structures, "_parse", atoms.parse)


@pytest.mark.parametrize(
    ("name", "form", "options"),
    [
        ("SALT.CIF", "cif", {}),
        ("", "cif", {}),
        ("run/CONTCAR-1", "vasp", {}),
        ("", "vasp", {"direct": True}),
        ("salt.xyz", "extxyz", {}),
        ("salt.pdb", "proteindatabank", {}),
        ("salt.xsf", "xsf", {}),
        ("XDATCAR", "vasp-xdatcar", {}),
        ("salt.data", "lammps-data", {"masses": True}),
        ("scf.in", "espresso-in", {"pseudopotentials": {"Na": "x", "Cl": "y"}}),
    ],
)
def test_each_format_is_drawn_however_it_was_saved(in_this_process, name, form, options):
    clean = saved(form, **options)
    for content in (clean, b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n") + b"\r\n\r\n"):
        assert structures.format_of(name, content) == form
        words, picture = drawn(content, form)
        assert "Na4Cl4 · 8 atoms 5.640 \xd7 5.640 \xd7 5.640 Å, 90° 90° 90°" in words
        kinds = [one.get("class") for one in picture if one.tag.endswith(("circle", "path"))]
        assert [kinds.count(kind) for kind in (None, "bond", "edge")] == [27, 54, 12]


def test_other_kinds_of_structure(in_this_process):
    site = {
        "species": [{"element": "Fe", "occu": 0.7}, {"element": "Ni", "occu": 0.3}],
        "abc": [0] * 3,
    }
    alloy = {"lattice": {"matrix": [[3, 0, 0], [0, 3, 0], [0, 0, 3]]}, "sites": [site]}
    assert "Fe0.7Ni0.3 · 1 site, 1 shared" in drawn(*structures.in_text(json.dumps(alloy)))[0]
    assert "H2O · 3 atoms no cell" in drawn(b"3\n\nO 0 0 0\nH 1 0 0\nH 0 1 0", "extxyz")[0]
    dump = "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n1\nITEM: BOX BOUNDS pp pp pp\n" + "0 3\n" * 3
    dump += "ITEM: ATOMS id element x y z\n1 Cu 1 1 1\n"
    assert "Cu · 1 atom" in drawn(*structures.in_text(dump))[0]
    assert not structures.format_of("make.py", saved("cif")) and not structures.in_text("42")


def test_shared_sites_are_named_and_drawn_in_their_shares(in_this_process):
    cif = "data_x\n" + "".join(f"_cell_length_{axis} 4\n" for axis in "abc")
    cif += "".join(f"_cell_angle_{name} 90\n" for name in ("alpha", "beta", "gamma"))
    cif += "_symmetry_space_group_name_H-M 'P m -3 m'\nloop_\n"
    names = ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
    cif += "".join(f"_atom_site_{name}\n" for name in names)
    cif += "A Ba 0 0 0 0.6\nB Sr 0 0 0 0.4\nC Ti .5 .5 .5 1\nD O .5 .5 0 0.9\n"
    words, picture = drawn(cif.encode(), "cif")
    assert words.startswith("Ba Sr Ti O Ba0.6Sr0.4TiO2.7 · 5 sites, 1 shared, 3 partly empty")
    fills = [[part.get("fill") for part in one][1:] for one in picture if one.tag.endswith("}g")]
    assert sorted(fills) == [["url(#Ba)", "url(#Sr)"]] * 8 + [["url(#O)"]] * 6


def test_ten_elements_and_a_slab_without_a_third_vector(in_this_process):
    words, _ = drawn(browsed.STRUCTURES["alloy.json"].encode(), "json")
    formula = " ".join(f"{symbol}0.4" for symbol in browsed.ALLOY)
    assert words.startswith(f"{' '.join(browsed.ALLOY)} {formula} · 4 sites, 4 shared")
    alloy = atoms.parse(browsed.STRUCTURES["alloy.json"].encode(), "json")
    pairs = itertools.combinations(drawing.model(alloy)["colours"].values(), 2)
    assert min(math.dist(*pair) for pair in pairs) >= 0.2
    mixed = {"lattice": [[4, 0, 0], [0, 4, 0], [0, 0, 4]], "frac_coords": [[0, 0, 0]]}
    mixed["species"] = [{"Ba": 0.5, "Sr": 0.5}]
    for found in (alloy, atoms.parse(json.dumps(mixed).encode(), "json")):
        colours = drawing.model(found)["colours"].values()
        assert sum(green > 1.2 * max(red, blue) for red, green, blue in colours) == 1
    words, picture = drawn(browsed.STRUCTURES["slab.xyz"].encode(), "extxyz")
    assert words.endswith("C2 · 2 atoms 2.460 \xd7 2.460 Å, 120°, periodic in 2D")
    assert [one.get("class") for one in picture].count("edge") == 4


@settings(max_examples=15)
@given(shift=st.tuples(*[st.sampled_from([0, 0.3, 0.5, 0.97])] * 3), on_metal=st.booleans())
def test_a_molecule_is_whole_wherever_the_faces_cut_it(shift, on_metal):
    whole = ase.build.molecule("C6H6", cell=[10.2, 10.2, 12], pbc=True)
    if on_metal:
        sheet = ase.build.fcc100("Cu", (4, 4, 1))
        whole.extend(ase.Atoms("Cu16", sheet.positions * (1, 1, 0) + (0, 0, 2.1)))
    whole.translate(shift @ whole.cell)
    whole.wrap()
    ase.io.write(out := io.StringIO(), whole, "extxyz")
    scene = geometry.arrange(atoms.parse(out.getvalue().encode(), "extxyz"))
    assert sorted(site for site in scene.sites if site < 12) == list(range(12))
    assert sum(max(scene.sites[i], scene.sites[j]) < 12 for i, j in scene.bonds) == 12


@settings(max_examples=40)
@given(
    form=st.sampled_from(["vasp", "extxyz"]),
    along=st.sampled_from(["", "a", "c"]),
    edits=st.lists(
        st.tuples(
            st.integers(0, 99), st.sampled_from([b"nan", b"0", b"1e300", b"<x>", b"-1", b""])
        ),
        max_size=3,
    ),
)
def test_a_damaged_file_gives_a_picture_or_a_message(form, along, edits):
    lines = [line.split() for line in saved(form).splitlines()]
    places = [(line, n) for line in lines for n in range(len(line))]
    for place, word in edits:
        line, n = places[place % len(places)]
        line[n] = word
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(structures, "_parse", atoms.parse)
        words, picture = drawn(b"\n".join(map(b" ".join, lines)), form, along)
    assert " atom" in words or "No picture" in words
    assert b"nan" not in ElementTree.tostring(picture)


def test_the_limits_on_a_structure(monkeypatch):
    assert "5,001 atoms" in atoms.parse(b"5001\n\n" + b"H 0 0 0\n" * 5001, "extxyz")["problem"]
    assert "over 1 MiB" in drawn(b" " * (2 << 20), "cif")[0]
    # Nine lines that ask for a list of 10 ** 10 symbols, in a process with 2 GiB.
    greedy = b"x\n1\n1 0 0\n0 1 0\n0 0 1\nH\n10000000000\nDirect\n0 0 0\n"
    assert "too much time or memory" in drawn(greedy, "vasp")[0]
    monkeypatch.setattr(structures, "MAX_SECONDS", 0.001)
    assert "load the page again" in drawn(saved("vasp"), "vasp")[0]
