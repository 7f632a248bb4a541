"""Crystals in the archives, folders and records in which generators hand them over."""

import bz2
import gzip
import io
import json
import tarfile
import zipfile

import ase.io
import pyarrow.parquet
import pytest

import harness
from harness.genbench import containers, evaluate, inputs
from harness.genbench.inside import texts
from harness.genbench.inside.parsing import parse
from support.crystal_helpers import cesium_chloride, cif, column, rock_salt, tables  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore")
CRYSTALS = [rock_salt(), cesium_chloride("Cs", "Cl", 4.1)]
CIFS = {f"tmp/gen_{n}.cif": cif(one).encode() for n, one in enumerate(CRYSTALS)}
ATOMS = [one.to_ase_atoms() for one in CRYSTALS]
XYZ = "".join(map(containers.text_of, ATOMS)).encode()
TABLE = ("id,cif\n" + "".join(f'1,"{cif(one)}"\n' for one in CRYSTALS)).encode()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def lines(record):
    return "".join(json.dumps(record(one)) + "\n" for one in CRYSTALS).encode()


def optimade(one):
    return {
        "lattice_vectors": one.lattice.matrix.tolist(),
        "cartesian_site_positions": one.cart_coords.tolist(),
        "species_at_sites": [site.species_string for site in one],
    }


def cdvae(one):
    cell = {"lengths": one.lattice.abc, "angles": one.lattice.angles}
    return cell | {"atom_types": one.atomic_numbers, "frac_coords": one.frac_coords.tolist()}


MATTERGEN = {
    "generated_crystals.extxyz": XYZ,
    "generated_crystals_cif.zip": zipped(CIFS),
    "generated_trajectories.zip": zipped({"gen_0.extxyz": XYZ}),
}
FORMS = {
    "a.zip": zipped(CIFS | {"__MACOSX/tmp/._gen_0.cif": b"\0"}),
    "a.tar.gz": tarred(CIFS),
    "a.tar.xz": tarred({"./a.extxyz.bz2": bz2.compress(XYZ)}, "w:xz"),
    "mattergen": MATTERGEN,
    "mattergen, unpacked": MATTERGEN | CIFS,
    "mattergen, only its archives": {k: v for k, v in MATTERGEN.items() if k.endswith("zip")},
    "mattergen.zip": zipped({f"results/{k}": v for k, v in MATTERGEN.items()}),
    "a.csv.gz": gzip.compress(TABLE),
    "a.csv.zip": zipped({"a.csv": TABLE}),
    "cifs.jsonl": lines(lambda one: {"id": 1, "structure": "rocksalt", "CIF": cif(one)}),
    "entries.jsonl.gz": gzip.compress(lines(lambda one: {"energy": 1, "structure": one.as_dict()})),
    "optimade.jsonl": lines(optimade),
    "cdvae.jsonl": lines(cdvae),
    "named.json": json.dumps({one.formula: one.as_dict() for one in CRYSTALS}, indent=1).encode(),
    "wrapped.json": json.dumps({"structures": [one.to(fmt="poscar") for one in CRYSTALS]}).encode(),
    "records": {f"{n}.json": json.dumps({"cif": cif(one)}).encode() for n, one in enumerate(CRYSTALS)},
}  # fmt: skip


def read(path, reader=inputs.from_cifs):
    with containers.Scratch() as scratch:
        found = reader(path, scratch)
        return [parse(one.text()) for one in found.inputs], found


def saved(path, content):
    for file, data in content.items() if isinstance(content, dict) else [("", content)]:
        (path / file).parent.mkdir(parents=True, exist_ok=True)
        (path / file).write_bytes(data)
    return path


def assert_is_both(structures):
    assert [one.formula for one in structures] == [one.formula for one in CRYSTALS]
    assert all(a.matches(b, scale=False) for a, b in zip(structures, CRYSTALS, strict=True))


@pytest.mark.parametrize("name", FORMS)
def test_each_crystal_is_read_once(tmp_path, name):
    assert_is_both(read(saved(tmp_path / name, FORMS[name]))[0])


def test_databases_and_ases_atoms(tmp_path, tables):  # noqa: F811
    table = pyarrow.Table.from_pylist(list(map(optimade, CRYSTALS)))
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    for name in ("a.traj", "a.db"):
        ase.io.write(tmp_path / name, ATOMS)
    for name in ("a.parquet", "a.traj", "a.db"):
        assert_is_both(read(tmp_path / name, inputs.from_csv)[0])
    for given in (ATOMS, saved(tmp_path / "a.zip", FORMS["a.zip"])):
        assert column(evaluate(given, families=["validity"], workers=1), "valid") == [True, True]


def test_a_damaged_line_costs_only_its_own_row(tmp_path):
    path = saved(tmp_path / "a.jsonl", lines(cdvae) + b"oops\n" + lines(cdvae))
    with containers.Scratch() as scratch:
        assert [one.text()[0] for one in inputs.from_cifs(path, scratch).inputs] == list("{{o{{")


def test_a_line_is_one_input_whatever_else_it_holds(tmp_path):
    text = cif(rock_salt())
    records = [
        {"prompt": "make one", "completion": text},
        {"prompt": text, "completion": "no"},
        {"id": 3, "mine": text},
    ]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    first, *others = texts.split(path.read_text())
    assert parse(first).reduced_formula == "NaCl"
    assert len(others) == 2
    for one in others:
        with pytest.raises(ValueError, match=r"no structure under .*cif.*completion"):
            parse(one)


def test_ases_json_is_read_as_its_database(tmp_path):
    ase.io.write(path := tmp_path / "a.json", [rock_salt().to_ase_atoms()] * 2)
    with containers.Scratch() as scratch:
        assert len(inputs.from_cifs(path, scratch).inputs) == 2


def test_an_archive_cannot_reach_outside_its_folder(tmp_path):
    salt, outside = cif(CRYSTALS[0]).encode(), tmp_path / "outside.cif"
    members = {f"../../..{outside}": salt, "link.cif": "/etc/passwd"}
    structures, found = read(saved(tmp_path / "a.tgz", tarred(members)))
    assert len(structures) == 1 and "a link" in found.passed_over["link.cif"]
    assert not outside.exists() and not found.inputs[0].content.exists()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.zip", zipped({"a.cif": bytes(20_000)}), "unpacks to over"),
        ("a.csv.gz", gzip.compress(bytes(20_000)), "unpacks to over"),
        ("a.zip", FORMS["a.zip"][:-30], "Cannot unpack a.zip"),
        ("a.tar.gz", FORMS["a.tar.gz"][:200], "Cannot unpack a.tar.gz"),
        ("a.zip", zipped({"notes.txt": b"None."}), "no .cif file"),
        ("a.traj", b"junk", "Cannot read"),
        ("a.pkl", b"junk", "not read"),
    ],
    ids=range(7),
)
def test_a_bad_container_is_refused(tmp_path, monkeypatch, name, data, message):
    monkeypatch.setattr(containers, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(harness.UsageError, match=message):
        read(saved(tmp_path / name, data))
