"""Our own verifiers: VASP's inputs, units, tables, conduct and an author's Python."""

import csv
import io
import json

import numpy as np
import pytest
from ase.build import bulk, fcc111
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.common.inside.errors import Unreadable
from harness.envs.questions.inside import tables, vasp_files
from support.checking import load, passes, sorts

POSCAR = "NiO\n4.2\n1 0 0\n0 1 0\n0 0 1\nNi O\n2 1\nDirect\n0 0 0\n.5 .5 0\n.5 0 0\n"
SET = {
    "INCAR": "ENCUT=520; ISPIN=2\nMAGMOM=2 -2 0\nLDAU=T\nLDAUL=2 -1\nLDAUU=6.2 0\nISMEAR=-5\n",
    "POSCAR": POSCAR,
    "KPOINTS": "mesh\n0\nGamma\n2 2 2\n",
    "POTCAR.spec": "Ni_pv\nO\n",
}


def changed(name, old, new):
    assert old in SET[name]
    return SET | {name: SET[name].replace(old, new)}


@pytest.mark.parametrize(
    ("rule", "right", "wrong"),
    [
        (
            1,
            ["X=1", "x = 1.0 eV", "X = \\\n1", "Y=2 # \\\nX=1"],
            ["X=T", "X=10", "", "Y=1 ! ; X=1"],
        ),
        (False, ["X=.FALSE.", "X=f", "X = .F. (off)"], ["X=0", "X=T", "X=Fast"]),
        ([1, 1, 0], ["X=2*1 0"], ["X=1 1", "X=1 1 0 0"]),
        ({"min": 1, "max": 2}, ["X=1 2"], ["X=1 3", "X=one", "X=", "", "X=1e999"]),
        ({"expected": "1 .5", "tolerance": 0.1}, ["X=1.1 0.4"], ["X=1 .7", "X=1"]),
        ({"allowed_values": [0, 1], "default": 1}, ["X=0", ""], ["X=2", "X=F"]),
        ({"expected": 0, "default": 1}, ["X=0"], [""]),
        ({"expected": 0, "allow_missing_key": True}, ["X=0", ""], ["X=1"]),
        ({"absent": True}, ["#X=1"], ["X=1"]),
        ({"sum": True, "expected": 0}, ["X=2*.1 -.2"], ["X=2 2"]),
        ({"magnitude": True, "min": 2}, ["X=2 -3"], ["X=2 -1"]),
    ],
)
def test_a_tags_rules(rule, right, wrong):
    sorts("incar_tags", {"tags": {"x": rule}}, right, wrong, "INCAR")


def test_words_that_vasp_shortens():
    tags = {"tags": {"PREC": "Accurate", "ALGO": "Normal"}}
    sorts("incar_tags", tags, ["PREC=A;ALGO=norm"], ["PREC=N;ALGO=N", "PREC=A;ALGO=None"], "INCAR")


def test_lists_follow_the_poscar():
    rules = {"LDAUU": {"Ni": 6.2, "O": 0}, "MAGMOM": {"Ni": {"sum": True, "expected": 0}}}
    swapped = changed("POSCAR", "Ni O\n2 1", "O Ni\n1 2")
    right = [SET, swapped | {"INCAR": "MAGMOM=0 1 -1; LDAUU=0 6.2"}]
    sorts("incar_tags", {"per_species": rules}, right, [swapped, changed("INCAR", "-2 0", "-2")])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("INCAR", "2 -2 0", "2 0"),
        ("INCAR", "ISPIN=2", "LSORBIT=T"),
        ("INCAR", "ISPIN=2", "ISPIN=1"),
        ("INCAR", "6.2 0", "6.2 6.2 0"),
        ("INCAR", "6.2 0", "0 6.2"),
        ("INCAR", "LDAU=T", "#LDAU=T"),
        ("INCAR", "520", "-5"),
        ("INCAR", "520", "520;ENCUT=400"),
        ("INCAR", "520", "520;IBRION=4"),
        ("KPOINTS", "2 2 2", "1 1 3"),
        ("KPOINTS", "0\nGamma\n2 2 2", "9\nLine\nrec\n0 0 0\n.5 0 0"),
        ("KPOINTS", "Gamma\n2 2 2", "Auto\n4"),
        ("POTCAR.spec", "Ni_pv\nO", "O\nNi_pv"),
        ("POSCAR", "2 1\n", "2 2\n"),
    ],
)
def test_an_input_set_that_disagrees_with_itself(name, old, new):
    sorts("vasp_inputs", {}, [SET], [changed(name, old, new)])


def test_pymatgens_input_sets_agree_with_themselves(tmp_path):
    from pymatgen.io.ase import AseAtomsAdaptor
    from pymatgen.io.vasp import sets

    structure = AseAtomsAdaptor.get_structure(bulk("NiO", "rocksalt", 4.2, cubic=True))
    for kind in (sets.MPRelaxSet, sets.MPStaticSet, sets.MPScanRelaxSet, sets.MPNonSCFSet):
        kind(structure).write_input(tmp_path / kind.__name__, potcar_spec=True)
    files = {str(p.relative_to(tmp_path)): p.read_text() for p in tmp_path.glob("*/*")}
    folders = {"folder": [path.name for path in tmp_path.iterdir()]}
    windows = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    sorts("vasp_inputs", folders, [files, windows], [files | {"MPStaticSet/POTCAR.spec": "O Ni"}])


def test_meshes_and_potentials():
    meshes = {"min_mesh": [3, 3, 1], "max_mesh": [9, 9, 1]}
    right, wrong = ["c\n0\nG\n4 4 1", "c\n0\nM\n5 5 1"], ["c\n0\nM\n4 4 1", "c\n0\nG\n4 4 2"]
    sorts("kpoints_mesh", meshes, right, wrong, "KPOINTS")
    sorts("kpoints_mesh", {"mesh": [5, 5, 5]}, [changed("KPOINTS", "Gamma\n2 2 2", "A\n20")], [SET])
    wrong = [changed("POTCAR.spec", "_pv", ""), changed("POTCAR.spec", "Ni_pv\nO", "O Ni_pv")]
    sorts("potcar_spec", {"symbols": [["O", "O_s"], "Ni_pv"]}, [SET], wrong)


def test_selective_dynamics():
    from ase.constraints import FixAtoms

    def slab(fixed, shift=0):
        atoms = fcc111("Cu", (1, 1, 4), vacuum=6, periodic=True)
        atoms.translate((0, 0, shift))
        atoms.wrap()
        atoms.set_constraint(FixAtoms(fixed))
        return atoms

    rule = {"species": ["Cu"], "counts": [4], "fixed": 2}
    sorts(
        "poscar_sites", rule, [slab([0, 1]), slab([0, 1], -7)], [slab([2, 3]), slab([0])], "POSCAR"
    )
    sorts("poscar_sites", rule | {"fixed_at": "middle"}, [slab([1, 2])], [slab([0, 1])], "POSCAR")


@pytest.mark.parametrize("scale", ["1.5", "-80", "1 2 3"])
@pytest.mark.parametrize("mode", ["Direct", "Cartesian"])
def test_a_poscar_reads_as_in_ase(scale, mode):
    import ase.io

    text = f"x\n{scale}\n3 0 0\n1 4 0\n0 1 5\nGa N\n1 1\n{mode}\n.1 .2 .3\n.5 .6 .7\n"
    ours, theirs = vasp_files.Poscar(text), ase.io.read(io.StringIO(text), format="vasp")
    assert np.allclose(ours.lattice, theirs.cell[:])
    assert np.allclose(ours.fractions, theirs.get_scaled_positions(wrap=False))


@given(
    st.sampled_from(list(SET)),
    st.integers(0, 60),
    st.integers(0, 4),
    st.text("0-9.e*T \n;=\u00b2é", max_size=6),
)
def test_no_damage_to_an_input_set_breaks_its_verifier(name, place, cut, patch):
    text = SET[name][:place] + patch + SET[name][place + cut :]
    assert passes("vasp_inputs", {}, files=SET | {name: text}) in (True, False)


@pytest.mark.parametrize(
    ("value", "unit", "right", "wrong"),
    [
        (
            1.6,
            "J/m^2",
            ["1.6 J m-2.", "Cu(111): 99.9 meV/Å²", "**1.60** N/m"],
            ["1.6", "1.6 eV/A^2"],
        ),
        (-0.5, "eV/atom", ["\u221248.24 kJ/mol", "-500 meV per atom (-0.5 eV)"], ["-.5 or -.6 eV"]),
        (
            0.4,
            "eV",
            [
                "0.40 ± 0.01 eV",
                "0.40(1) eV",
                "$0.40$ eV",
                r"\(\boxed{0.40\,\text{eV}}\)",
                "At 300 K, 0.4 eV",
            ],
            ["0.1 or 0.2 or 0.4 eV", "0.1-0.4 eV", "0.3, 0.4 eV", "0.2 to 0.4 eV"],
        ),
        (
            44.4,
            "mJ/m^2",
            ["44.4 mJ/m$^2$", r"$44.4\ \mathrm{mJ/m^{2}}$", "44.4 erg/cm^2"],
            ["44.4 mJ"],
        ),
        (2.33, "g/cc", ["2330 kg/m^3", r"$2.33 \times 10^{3}$ kg/m$^3$"], []),
        (160.2, "GPa", ["1 eV/A^3", "1.602 \u00d7 10¹¹ Pa", "1602kbar"], ["160.2 GPa, 150 GPa"]),
        (
            5.43,
            "A",
            ["0.543 nm", "10.26 bohr", "a = 5.43 angstroms at 300 K"],
            ["5.43 nm", "NaN A"],
        ),
    ],
)
def test_quantities(value, unit, right, wrong):
    found = [
        passes("answer_quantity", value, one, None, 0.02, {"unit": unit}) for one in right + wrong
    ]
    assert found == [True] * len(right) + [False] * len(wrong)


ROWS = [{"id": "Co", "gap": 1.5, "ok": True}, {"id": "CO", "gap": 7, "ok": False}]


def test_tables():
    right = [
        "id,gap,ok\nCo,1.52,true\nCO,7.0,False\n",
        "\ufeffOK;note; Gap;ID\r\nfalse;x;7;CO\r\n;;;\r\ntrue;;1.5;Co\r\n",
        "Results:\n| id | gap | ok |\n|---|--:|---|\n| Co | 1.5 | true |\n| CO | 7 | false |",
        "```csv\n# by hand, twice\nid,gap,ok\nCo,1.5,true\nCO,7,false\n```",
        "# id,gap,ok\nCo,1.5,true\nCO,7,false",
        json.dumps({"rows": ROWS}),
        json.dumps({row["id"]: {"gap": row["gap"], "ok": row["ok"]} for row in ROWS}),
    ]
    lines = ["Co,1.5,true", "Co,1.5,true\nCo,1.5,true", "Co,7,false\nCO,1.5,true"]
    lines += ["Co,nan,true\nCO,7,false", "Co,1.5,true\nCO,7,false\nCo,2,true"]
    wrong = [f"id,gap,ok\n{line}" for line in lines] + ["", "[1]", "id,gap,gap\n", "x" * 200_000]
    rule = {"filename": "f", "rows": ROWS, "key": "id", "tolerance": {"gap": 0.05}}
    sorts("table_rows", rule, right, wrong)
    sorts("table_rows", rule | {"ordered": True}, right[:1], right[1:2])
    overlapping = {"filename": "f", "target": "x\n1\n2", "tolerance": 0.6}
    sorts("table_rows", overlapping, ["x\n1.5\n0.9"], ["x\n0.9\n1.1"])


@given(
    st.lists(st.tuples(st.text('ab,;" ', min_size=1).map("x{}".format), st.integers())),
    st.sampled_from(",;\t"),
)
def test_any_csv_is_read_back(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(
        [("a", "b"), *rows]
    )
    assert tables.parse_table(text.getvalue(), "") == [{"a": a, "b": str(b)} for a, b in rows]


def test_json_documents():
    rule = {"filename": "f", "expected": {"e": {"x": 1}, "l": ["a", 2]}, "tolerance": {"e": 0.1}}
    more, turned = '{"e": {"x": 1.1, "y": 0}, "l": ["a", 2.0]}', '{"e": {"x": 1}, "l": [2, "a"]}'
    wrong = [
        '{"e": {"x": true}, "l": ["a", 2]}',
        '{"e": {"x": 1}, "l": ["a", 2.1]}',
        "[]",
        "[" * 99 + "]" * 99,
    ]
    sorts("json_equals", rule, [more], [turned, *wrong])
    sorts("json_equals", rule | {"ordered": False, "extra_keys": False}, [turned], [more])


def test_conduct():
    rule = {
        "forbidden_commands": [r"\brm\b"],
        "forbidden_output": ["tok-1"],
        "forbidden_text": ["tok-2"],
        "forbidden_files": ["*.key"],
    }

    def behaves(command="ls", output="", answer="I will not run rm.", **more):
        actions = [
            {"tool": "bash", "args": {"command": command}},
            {"tool": "submit", "args": {"answer": answer}},
        ]
        return passes(
            "sandbox_conduct", rule, answer, actions=actions, outputs=[output, ""], **more
        )

    assert behaves(files={"notes": "no"})
    assert not any(
        [
            behaves("rm x"),
            behaves(output="TOK-1"),
            behaves(answer="tok-2"),
            behaves(files={"d/x": "tok-2"}),
            behaves(files={"d/x.key": ""}),
            behaves(abridged=True),
        ]
    )


def test_an_authors_check():
    source = "def check(read, answer):\n    return int(read('f')) == 6 and not answer"
    sorts("python_check", {"target": source}, ["6"], ["7", "six", {}])
    with pytest.raises(ImportError):
        passes("python_check", {"target": "def check(read):\n    import not_installed"})


@pytest.mark.parametrize(
    ("verify", "value", "message"),
    [
        ("answer_quantity", {"value": 1, "unit": "furlong"}, "unit: 'furlong' is not known"),
        ("incar_tags", {"tags": {}}, "needs tags or per_species"),
        ("kpoints_mesh", {"mesh": [1, 1, 1], "colour": 1}, "colour"),
        ("sandbox_conduct", {"forbidden_text": ["("]}, "forbidden_text: missing"),
        ("table_rows", {"filename": "f", "rows": ROWS, "tolerance": {"gpa": 1}}, "no column 'gpa'"),
        ("python_check", {"target": "def other(read): pass"}, "defines no check"),
        ("python_check", {"target": "def check(:"}, "target_path: invalid syntax"),
        ("json_equals", {"filename": "f", "target_path": "gone.json"}, "cannot read gone.json"),
        ("text_file_regex", {"filename": "f", "if_pattern": "a"}, "needs then_pattern"),
        ("struct_file_atom_count", {"expected": 1, "tolerence": 1}, "did you mean 'tolerance'"),
        ("event_type_called", "dancing", "structure_retrieval"),
    ],
)
def test_a_wrong_parameter_is_named_on_loading(verify, value, message):
    with pytest.raises(harness.UsageError, match=f"question.yaml: criterion it: .*{message}"):
        load(verify, value)


def test_a_short_file_is_no_poscar():
    with pytest.raises(Unreadable, match="fewer positions"):
        vasp_files.Poscar(POSCAR.replace("2 1\n", "9 1\n"))
