"""`harness genbench`: its inputs, options and files, and what befalls bad ones."""

import csv
import gzip
import io
import json
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Lattice, Structure

from harness import UsageError
from harness.genbench import evaluate
from harness.genbench.inside import parsing
from harness.genbench.pool import Failure, Pool
from support.crystal_helpers import cesium_chloride, cif, column, rock_salt, tables  # noqa: F401
from support.helpers import cli
from support.paths import TESTS, TOP

pytestmark = [pytest.mark.usefixtures("tables"), pytest.mark.filterwarnings("ignore")]
SALT, OTHER = cif(rock_salt()), cif(rock_salt("K", "Br", 6.6))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_bad_files_are_reported_and_counted():
    disordered = Structure(Lattice.cubic(3), [{"Fe": 0.5, "Ni": 0.5}], [[0, 0, 0]])
    files = {
        "a/good.CIF": (b"\xef\xbb\xbf" + SALT.replace("\n", "\r\n").encode(), None),
        "a/wide.cif": (SALT.encode("utf-16"), None),
        "zipped.cif.gz": (gzip.compress(SALT.encode()), None),
        "binary.cif": (bytes(range(256)), "cannot be read"),
        "bomb.cif.gz": (gzip.compress(bytes(50 << 20), 1), "over 4 MiB"),
        "cut.cif": (SALT[:300].encode(), "cannot be read as CIF"),
        "disordered.cif": (cif(disordered).encode(), "disordered"),
        "dummy.cif": (b'{"lattice": [[3,0,0],[0,3,0],[0,0,3]], "species": ["X"], "frac_coords": [0,0,0]}', "not an element"),
        "empty.cif": (b"", "empty"),
        "nested.cif": (b'{"lattice":' + b"[" * 100_000, "cannot be read as JSON"),
        "overlap.cif": (cif(rock_salt(a=3)).encode(), "distance: Na and Cl are 1.50 Å apart"),
    }  # fmt: skip
    Path("a").mkdir()
    for name, (content, _) in files.items():
        Path(name).write_bytes(content)
    os.mkfifo("pipe.cif")
    files["pipe.cif"] = b"", "no such file"
    document = evaluate(".", families=["hhi"])
    assert sorted(column(document, "source")) == sorted(files)
    for row in document["structures"]:
        reason = files[row["source"]][1]
        assert reason in row["reason"] if reason else row["valid"], row
    assert document["results"]["validity"]["valid_ratio_of_inputs"] == 3 / 12


@given(
    st.integers(0, len(SALT)),
    st.integers(0, 40),
    st.sampled_from(["", "nan", "1e999", "-1", "'", "\n;", "loop_\n"]),
)
def test_a_damaged_cif_gives_a_finite_structure_or_a_reason(start, length, junk):
    try:
        structure = parsing.parse(SALT[:start] + junk + SALT[start + length :])
    except ValueError as error:
        assert str(error).startswith(("it ", "its "))
    else:
        assert np.isfinite(structure.cart_coords).all() and structure.volume > 0


def test_json_properties_are_neither_trusted_nor_decoded():
    record = rock_salt().as_dict() | {"properties": {"fingerprint": "new", "e_above_hull": -1}}
    record["sites"][0]["properties"] = {
        "x": {"@module": "pymatgen.core", "@class": "Lattice", "matrix": "no"}
    }
    structure = parsing.parse(json.dumps(record))
    assert structure == rock_salt() and not structure.properties and not structure.site_properties


@pytest.mark.parametrize("name", ["structure", "LeMatStructs", "cif_string", " CIF String"])
@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")]
)
def test_tables_as_people_save_them(name, separator, encoding):
    rows = [
        ["My run"],
        [],
        [name, "id"],
        [SALT, 1],
        ["", ""],
        [rock_salt("K").to(fmt="json"), 2],
        ["", 3],
    ]
    with open("in.csv", "w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    document = evaluate(csv="in.csv", families=["validity"])
    assert column(document, "source") == ["in.csv:1", "in.csv:2", "in.csv:3"]
    assert column(document, "formula") == ["Na1 Cl1", "K1 Cl1", None]


def test_a_file_list_keeps_its_order_and_reports_what_is_missing():
    for path, text in (("d/x/a.cif", SALT), ("d/y/a.cif", OTHER), ("d/b.cif", SALT)):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    Path("d/list.txt").write_bytes(
        b'\xef\xbb\xbf# note\r\nd/b.cif \r\n\r\n"y\\a.cif"\r\nx/a.cif\r\ngone.cif'
    )
    document = evaluate("d/list.txt", families=["validity"])
    assert column(document, "source") == ["b.cif", "d/y/a.cif", "d/x/a.cif", "gone.cif"]
    assert column(document, "status") == ["valid"] * 3 + ["unreadable"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either --cifs or --csv"),
        ("--cifs a.cif --csv t.csv", "either --cifs or --csv"),
        ("--cifs nowhere", "Cannot read nowhere"),
        ("--cifs empty", "no .cif file"),
        ("--cifs t.csv", "Row 1 of t.csv is broken"),
        ("--csv a.cif", "no column named structure"),
        ("--csv t.csv", "Row 1 of t.csv is broken"),
        ("--cifs a.cif --families hhi divrsity", "Did you mean 'diversity'"),
        ("--cifs a.cif --fingerprint-method wl", "Unknown fingerprint"),
        ("--cifs a.cif --config comprehensiv", "Did you mean 'comprehensive'"),
        ("--cifs a.cif --config bad.yaml", "validity_settings.distance_scaling must be a number"),
        ("--cifs a.cif --model mace=gone", "no checkpoint at gone"),
        ("--cifs a.cif --timeout nan", "timeout must be"),
        ("--cifs a.cif --out a.cif/x", "Cannot make the folder"),
        ("--summary a.cif", "holds no result"),
        ("a.cif", "Unexpected 'a.cif'"),
    ],
)
def test_a_wrong_call_says_why(arguments, message):
    Path("empty").mkdir()
    Path("a.cif").write_text(SALT)
    Path("t.csv").write_text('structure\n"never closed')
    Path("bad.yaml").write_text("validity_settings: {distance_scaling: wide}")
    result = cli("genbench", *arguments.split())
    assert result.code == 2 and message in result.err


def test_a_config_is_applied_and_what_it_cannot_change_is_named():
    Path("mine.yaml").write_text(
        "fingerprint_method: bawl\ncache_dir: x\nvalidity_settings: {max_mass_density: 2.5, min_atomic_density: 1e-5}\n"
        "hhi_settings: {production_weight: 1, reserve_weight: 0}"
    )
    structures = [rock_salt(), rock_salt("K", "Br", 6.6)]
    document = evaluate(structures, config="mine.yaml", families=["hhi", "uniqueness"])
    hhi = document["results"]["hhi"]
    assert (
        column(document, "valid") == [True, False]
        and hhi["hhi_combined_mean"] == hhi["hhi_production_mean"]
    )
    assert document["structures"][0]["fingerprint"].endswith("_225_Na1Cl1")
    assert document["run_info"]["ignored_settings"] == ["cache_dir"]
    info = evaluate(
        structures, config="comprehensive_bawl", fingerprint_method="pdd", families=["hhi"]
    )["run_info"]
    assert (info["config_name"], info["fingerprint_method"]) == ("comprehensive_bawl", "pdd")
    with pytest.raises(UsageError, match="empty"):
        evaluate([])


def test_the_files_of_two_runs_hold_hostile_names_as_text():
    Path("in").mkdir()
    Path("in/<img src=x>.cif").write_text(SALT)
    for name in ("=1+1", "../<script>"):
        result = cli("genbench", "--cifs", "in", "--name", name, "--families", "hhi,diversity")
        assert result.code == 0 and "1 of 1 inputs are valid" in result.out
    saved = sorted(Path("results_final").glob("*_comprehensive_multi_mlip_hull_*.json"))
    documents = [json.loads(path.read_text(), parse_constant=pytest.fail) for path in saved]
    assert documents[0]["results"]["diversity"]["physical_size_diversity"] is None
    page = saved[1].with_suffix(".html").read_text()
    assert (
        "<svg" in page
        and "&lt;img src=x&gt;" in page
        and not re.search("<script|<img|https?:", page)
    )
    table = Path("results_final/summary.csv").read_text()
    assert table == cli("genbench", "--summary", *saved).out
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [row["run_name"] for row in rows] == ["'=1+1", "../<script>"]
    assert (
        float(rows[0]["hhi.hhi_combined_mean"])
        == documents[0]["results"]["hhi"]["hhi_combined_mean"]
    )


def test_results_in_format_1_stay_readable():
    sample = TESTS / "samples" / "genbench-format-1.json"
    (row,) = csv.DictReader(io.StringIO(cli("genbench", "--summary", sample).out))
    assert row["validity.overall_validity_ratio"] == "1.0"


def test_a_family_without_its_data_says_so_and_the_others_run(tables, tmp_path, monkeypatch):  # noqa: F811
    (folder := tmp_path / "genbench/reference").mkdir(parents=True)
    for name in ("lemat_icsd_oxi_state_mapping.json", "hhi_element_properties.json"):
        (folder / name).symlink_to(tables / name)
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    results = evaluate([rock_salt()])["results"]
    for family in ("distribution", "novelty", "stability", "sun"):
        assert "harness data fetch genbench" in results.pop(family)["skipped"]
    assert len(results) == 4 and all(one["reference"] for one in results.values())
    novelty = evaluate([rock_salt()], families=["novelty"], reference="lemat-bulk")["results"][
        "novelty"
    ]
    assert "harness data fetch lemat-bulk" in novelty["skipped"]


def test_novelty_against_mp20():
    document = evaluate(
        [rock_salt(), rock_salt("Na", "Au", 5.6), cesium_chloride("Pu", "Ac", 4.1)],
        families=["novelty"],
    )
    scores = document["results"]["novelty"]
    assert column(document, "novel") == [False, True, True]
    assert scores["reference"].startswith("MP-20") and scores["fingerprint_method"] == "short-bawl"


def test_a_larger_cell_of_a_known_crystal_is_not_novel_to_the_matchers_stand_in():
    cells = [rock_salt("Mg", "O", 4.25).to_conventional(), rock_salt() * (2, 1, 1)]
    assert column(evaluate(cells, families=["novelty"]), "novel") == [False, False]
    assert column(evaluate(cells, families=["novelty"], fingerprint_method="bawl"), "novel") == [
        True,
        True,
    ]


def test_tables_as_pandas_and_cdvae_write_them(tmp_path):
    with open(tmp_path / "a.csv", "w", newline="") as file:
        cells = [
            json.loads(rock_salt().to_json()),
            SALT.replace("\n", "\\n"),
            SALT + cif(cesium_chloride("Cs", "Cl", 4.1)),
        ]
        csv.writer(file).writerows([["cif"], *([cell] for cell in cells)])
    rows = cli("genbench", "--csv", tmp_path / "a.csv", "--families", "validity", "--json").json[
        "structures"
    ]
    assert [row["valid"] for row in rows] == [True, True, False] and "2 structures" in rows[2][
        "reason"
    ]
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"cif")[:-9])
    assert "Cannot read" in cli("genbench", "--csv", tmp_path / "a.gz").err


def test_hhi_weights_are_scaled_to_sum_to_1(tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "hhi_settings: {production_weight: 1, reserve_weight: 1}"
    )
    scores = evaluate([rock_salt()], families=["hhi"], config=str(config))["results"]["hhi"]
    assert 2 * scores["hhi_combined_mean"] == pytest.approx(
        scores["hhi_production_mean"] + scores["hhi_reserve_mean"]
    )


def test_with_nothing_valid_only_validity_is_scored():
    results = evaluate([rock_salt(a=3), 42])["results"]
    assert results.pop("validity")["overall_validity_ratio"] == 0
    assert all(one == {"skipped": "No structure is valid."} for one in results.values())


def test_a_pathological_structure_times_out_alone():
    sites = np.random.default_rng(0).random((50_000, 3))  # the parser compares every pair
    Path("huge.cif").write_text(
        SALT + "".join("Na Na 1 {:.5f} {:.5f} {:.5f} 1\n".format(*one) for one in sites)
    )
    rows = evaluate(
        [rock_salt(), "huge.cif", rock_salt("K")], families=["hhi"], timeout=1, workers=1
    )["structures"]
    assert [row["reason"] for row in rows] == [None, "it timed out after 1 s", None]


def test_a_job_that_crashes_or_fills_the_memory_fails_alone():
    def job(number):
        if number == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return len(bytearray(8 << 30 if number == 5 else number))

    expected = [*range(20)]
    expected[3], expected[5] = (
        Failure("it crashed its process (status -9)"),
        Failure("it needs too much memory"),
    )
    assert Pool(2, 30).map("", job, range(20)) == expected


def test_the_manuals_example(capsys):
    manual = (TOP / "docs/environments/genbench.md").read_text()
    exec(re.search(r"(?s)```python\n(.*?)```", manual)[1], {})
    assert capsys.readouterr().out == "0.5\n"
