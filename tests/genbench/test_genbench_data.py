"""`harness data fetch` for crystal generation, against a server with upstream's layouts."""

import csv
import dataclasses
import functools
import gzip
import hashlib
import http.server
import os
import pickle
import sqlite3
import threading

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from pymatgen.analysis.phase_diagram import PDEntry, PhaseDiagram

from harness.genbench import bawl, evaluate, sources
from harness.genbench.inside.chemistry import counts_of
from harness.genbench.inside.hull import Hull
from harness.tasks import data
from support.crystal_helpers import cesium_chloride, column, rock_salt, tables  # noqa: F401
from support.helpers import cli
from support.paths import TESTS

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = ("mace", "orb", "uma")


@pytest.fixture
def serve(tables, tmp_path, monkeypatch):  # noqa: F811
    """Gives the path at which the mirror serves a file, and starts with an empty data folder."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

    def place(file):
        path = tmp_path / "served" / file.url.split("/", 3)[3]
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    handler = functools.partial(Quiet, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HARNESS_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HARNESS_DATA", str(tmp_path / "data"))
        yield place
        server.shutdown()


def write_rows(path, rows):
    parquet.write_table(pa.Table.from_pylist(rows), path)


def hull_rows(tables):  # noqa: F811
    with gzip.open(tables / "mp20_mlip_hull.csv.gz", "rt") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def small_set(serve, tables, monkeypatch):  # noqa: F811
    """Upstream's own bytes where we have them. Its pickles and Parquet files are made again."""
    columns = np.loadtxt(tables / "lematbulk_mmd_values_15k.csv", delimiter=",", skiprows=1).T
    made = {
        "lematbulk_mmd_values_15k.pkl": dict(zip(("Volume", "Density(g/cm^3)", "Density(atoms/A^3)"), columns, strict=True)),
        "mp20_bawl_fingerprints.pkl": set(gzip.decompress((tables / "mp20_bawl_fingerprints.txt.gz").read_bytes()).decode().split()),
    }  # fmt: skip
    rows = [
        {
            "material_id": row["material_id"],
            **{f"{m}_energy": float(row[f"{m}_energy"]) for m in MODELS},
        }
        | {
            "species_at_sites": [
                e for e, n in counts_of(row["composition"]).items() for _ in range(n)
            ]
        }
        for row in hull_rows(tables)
        if counts_of(row["composition"]).keys() <= {"Na", "Cl", "K"}
    ]

    def remake(file):
        if (path := serve(file)).suffix == ".pkl":
            path.write_bytes(pickle.dumps(made[path.name], 4))
        else:
            write_rows(path, rows)
        return dataclasses.replace(file, sha256=hashlib.sha256(path.read_bytes()).hexdigest())

    files = []
    for file in sources.tables.files:
        if isinstance(file, data.File):
            serve(file).symlink_to(tables.parent / file.path)
        else:
            file = dataclasses.replace(file, sources=[remake(one) for one in file.sources])
        files.append(file)
    monkeypatch.setattr(sources, "tables", dataclasses.replace(sources.tables, files=files))


def test_first_use_downloads_and_converts_the_small_set(small_set, tables, tmp_path, monkeypatch):  # noqa: F811
    def scores():
        structures = [rock_salt(), cesium_chloride("Pu", "Ac", 4.1)]
        return evaluate(structures, families=["distribution", "novelty", "hhi"])["results"]

    assert "harness data fetch genbench" in cli("genbench", "--cifs", tables.parent, "--json").err
    monkeypatch.delenv("HARNESS_DATA")
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    ours, folder = scores(), data.folder("genbench")
    assert not data.missing("genbench") and os.listdir(folder) == ["reference"]
    hulls = [
        Hull(home / "mp20_mlip_hull.csv.gz", "orb_energy")
        for home in (tables, folder / "reference")
    ]
    assert hulls[0].energy({"Na": 1, "K": 2, "Cl": 2}) == pytest.approx(
        hulls[1].energy({"Na": 1, "K": 2, "Cl": 2})
    )
    monkeypatch.setenv("HARNESS_DATA", str(tables.parents[1]))
    theirs = scores()
    assert ours.pop("distribution")["MMD"] == pytest.approx(
        theirs.pop("distribution")["MMD"], abs=1e-12
    )
    assert ours == theirs and ours["novelty"]["novel_structures_count"] == 1


def test_every_download_from_github_has_a_checksum():
    for file in sources.tables.files:
        assert all(len(one.sha256) == 64 for one in getattr(file, "sources", [file]))


def test_a_pickle_may_hold_only_data(tmp_path):
    from harness.genbench import convert

    (tmp_path / "in").write_bytes(pickle.dumps(os.getpid))
    with pytest.raises(ValueError, match="getpid"):
        convert.mp20_hashes([tmp_path / "in"], tmp_path / "out")


def bulk_row(structure, hashed=True):
    return {
        "immutable_id": "x",
        "elements": sorted(structure.symbol_set),
        "species_at_sites": [str(one) for one in structure.species],
        "lattice_vectors": structure.lattice.matrix.tolist(),
        "cartesian_site_positions": structure.cart_coords.tolist(),
        "entalpic_fingerprint": bawl.bawl(structure, structure.get_space_group_info()[1])
        if hashed
        else None,
    }


@pytest.fixture
def bulk(serve, tables):  # noqa: F811
    *hulls, index = sources.lemat_bulk.files
    entries = [(["Na"], -1.0), (["Cl", "Cl"], -4.0), (["Cl", "Na"] * 2, -14.0), (["K"], None)]
    for hull in hulls:
        write_rows(
            serve(hull.sources[0]), [{"species_at_sites": s, "energy": e} for s, e in entries]
        )
    shards = [
        [rock_salt()],
        *[[rock_salt("Li", "F", 4 + n / 100)] for n in range(15)],
        [rock_salt("K", "Br", 6.6)],
    ]
    for shard, structures in zip(index.sources, shards, strict=True):
        write_rows(
            serve(shard), [*map(bulk_row, structures), bulk_row(rock_salt("Mg", "O", 4.2), False)]
        )
    data.folder("genbench").mkdir(parents=True)
    (data.folder("genbench") / "reference").symlink_to(tables)
    return [serve(shard) for shard in index.sources]


def test_lemat_bulk_becomes_an_index_that_every_fingerprint_can_search(bulk):
    assert cli("data", "fetch", "lemat-bulk").code == 0
    folder = data.folder("lemat-bulk")
    assert not (folder / "downloads").exists()
    assert Hull(folder / "hull_mace_mp.csv.gz", "energy").above(
        {"Na": 2, "Cl": 1}, -7.7
    ) == pytest.approx(0.1)
    structures = [
        rock_salt("K", "Br", 6.6),
        rock_salt() * (2, 1, 1),
        cesium_chloride(),
        rock_salt("Mg", "O", 4.2),
    ]
    for method, novel in {
        "bawl": [False, True, True, True],
        "short-bawl": [False, True, False, True],
        "structure-matcher": [False, False, True, False],
        "pdd": [False, False, True, False],
    }.items():
        document = evaluate(structures, families=["novelty"], fingerprint_method=method)
        scores = document["results"]["novelty"]
        assert column(document, "novel") == novel, method
        assert scores["fingerprint_method"] == method and scores["reference"].startswith(
            "LeMat-Bulk"
        )
    assert (
        "MP-20"
        in evaluate(structures, families=["novelty"], reference="mp20")["results"]["novelty"][
            "reference"
        ]
    )
    (folder / "index.sqlite").write_bytes(b"damaged" * 100)
    results = evaluate(structures, families=["novelty", "hhi"])["results"]
    assert "delete it" in results["novelty"]["error"] and results["hhi"]["hhi_combined_mean"]


def test_an_interrupted_fetch_resumes_and_leaves_no_partial_index(bulk):
    last, folder = bulk[-1].read_bytes(), data.folder("lemat-bulk")
    bulk[-1].unlink()
    assert "(404)" in cli("data", "fetch", "lemat-bulk").err
    for shard in bulk[:-1]:
        shard.unlink()  # they are not asked for again
    bulk[-1].write_bytes(last[:100])
    assert "If a download is damaged" in cli("data", "fetch", "lemat-bulk").err
    assert not list(folder.glob("index*"))
    (folder / "downloads" / bulk[-1].name).unlink()
    bulk[-1].write_bytes(last)
    assert cli("data", "fetch", "lemat-bulk").code == 0 and data.is_present("lemat-bulk")


def test_an_index_in_format_1_stays_readable(serve, tables):  # noqa: F811
    data.folder("lemat-bulk").mkdir(parents=True)
    data.folder("genbench").symlink_to(tables.parent)
    index = sqlite3.connect(data.folder("lemat-bulk") / "index.sqlite")
    index.executescript((TESTS / "samples" / "lemat-bulk-format-1.sql").read_text())
    index.close()
    for method in ("bawl", "short-bawl", "pdd"):
        document = evaluate(
            [rock_salt(), rock_salt("K")], families=["novelty"], fingerprint_method=method
        )
        assert column(document, "novel") == [False, True]


def test_the_hull_agrees_with_upstreams_column_and_with_pymatgen(tables):  # noqa: F811
    hull = Hull(tables / "mp20_mlip_hull.csv.gz", "mace_energy")
    for row in [row for row in hull_rows(tables) if row.get("mace_e_above_hull")][::700]:
        above = hull.above(counts_of(row["composition"]), float(row["mace_energy"]))
        assert above == pytest.approx(float(row["mace_e_above_hull"]), abs=1e-5)
    counts = {"Li": 3, "Fe": 2, "O": 5}
    diagram = PhaseDiagram(
        [PDEntry(one, energy * sum(one.values())) for one, energy in hull.entries(counts)]
    )
    theirs = diagram.get_decomp_and_e_above_hull(PDEntry(counts, -70), allow_negative=True)[1]
    assert hull.above(counts, -70) == pytest.approx(theirs) and theirs < 0
    with pytest.raises(ValueError, match="no entry for Cf"):
        hull.above({"Cf": 1, "O": 1}, -1)
