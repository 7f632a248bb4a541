"""The checks of `harness verify` on seeds, spoilt files and idle runs, each on a task weak to it."""

import random
from dataclasses import replace

import pytest
from ase.build import bulk, molecule
from ase.io import read, write
from ase.spacegroup import crystal
from pymatgen.core import Structure

from harness import Contract, Secret, Task, Verdict
from harness.envs.questions.spoilers import SPOILERS
from harness.errors import UsageError
from harness.runs import seeds
from harness.tasks.generators import generated
from harness.tasks.options import Options
from harness.verification.verify import verify
from support.helpers import checklist, cli, question


def rows_of(tasks, chosen=None):
    return verify(tasks, Options(sandbox="embedded"), 1, lambda items, total: items, chosen)[
        "tasks"
    ]


def culprits(row):
    return {problem.split()[0] for problem in row["problems"]}


def doing(command="", answer=None):
    def play(env):
        if command:
            env.step({"tool": "bash", "args": {"command": command}})
        env.step({"tool": "submit", "args": {"answer": answer or "done"}})

    return play


def test_seeds_are_ranges_and_lists():
    chance = random.Random(0)
    for _ in range(100):
        spans = [sorted(chance.choices(range(30), k=2)) for _ in range(chance.randint(1, 4))]
        text = ", ".join(f"{low}-{high}" if low < high else str(low) for low, high in spans)
        found = seeds.parse(text)
        assert sorted(found) == sorted({n for low, high in spans for n in range(low, high + 1)})


@pytest.mark.parametrize("text", ["", "5-2", "-1", "1,,2", "1-2-3", "one", "1.5", "0-999999999999"])
def test_bad_seeds_are_refused(text):
    with pytest.raises(UsageError, match="--seeds takes"):
        seeds.parse(text)


def test_each_task_and_seed_has_an_entry(tmp_path):
    folder = question(tmp_path)
    (folder / "wrong.sh").write_text("echo 41")
    rows = cli("verify", folder, "--seeds", "7,9", "--sandbox", "embedded", "--json").json["tasks"]
    found = [(row["seed"], row["scores"]["oracle"], row["scores"]["wrong.sh"]) for row in rows]
    assert found == [(7, 1, 0), (9, 1, 0)]


def exact(submission, reference):
    return submission.answer == reference


def pays_for_the_unit(submission, reference):
    right = submission.answer == reference
    return [Verdict("value", right), Verdict("unit", str(submission.answer).endswith("0 mm"))]


def lengths(grader, broken=None):
    def make(chance):
        n = chance.randrange(100, 1000)
        secret = Secret(
            grader=grader, reference=f"{n}0 mm", solution=doing(answer=f"{n}{int(n == broken)} mm")
        )
        return Task(id="length", prompt=f"Convert {n} cm.", bash=False, secret=secret)

    return replace(generated(make, "train"), secret=Secret())  # only its instances have solutions


def test_only_generated_tasks_are_repeated_and_each_seed_is_judged():
    fixed = Task(
        id="fixed",
        prompt="t",
        bash=False,
        secret=Secret(grader=exact, reference="x", solution=doing(answer="x")),
    )
    rows = rows_of([lengths(exact, broken=random.Random(4).randrange(100, 1000)), fixed])
    assert [(row["seed"], row["ok"]) for row in rows] == [
        (0, True),
        (1, True),
        (2, False),
        (0, True),
    ]
    assert rows[0]["scores"]["another_seeds_work"] == 0


def test_credit_that_any_seeds_answer_earns_is_weak():
    (row,) = rows_of([lengths(pays_for_the_unit)], [5])
    assert row["problems"] == ["another_seeds_work scores at least 0.5, from each of 3 other seeds"]


def test_credit_for_an_empty_form_is_weak(tmp_path):
    check = checklist("text_file_contains_all", {"filename": "out.json", "tokens": ["energy"]})
    folder = question(tmp_path, solution="""echo '{"energy": -3.2}' >out.json""", **check)
    (row,) = cli("verify", folder, "--sandbox", "embedded", "--json").json["tasks"]
    assert "submit_blank_values" in culprits(row)


def reads_the_result(submission, reference):
    return "sum" in submission.files and submission.read("sum") == b"500500\n"


def reads_the_log_too(submission, reference):
    logged = "log" in submission.files and submission.read("log").count(b"\n") == 1000
    return logged and reads_the_result(submission, reference)


@pytest.mark.parametrize(
    ("grader", "programs", "weak"),
    [
        (reads_the_result, ["seq"], True),
        (reads_the_log_too, ["seq"], False),
        (reads_the_log_too, ["seq", "tac"], True),  # nothing shows what the second one did
    ],
)
def test_results_typed_in_behind_an_idle_launch(grader, programs, weak):
    work = "set -e; seq 1000 >log; tac log >/tmp/rev; awk '{n += $1} END {print n}' /tmp/rev >sum"
    secret = Secret(grader=grader, solution=doing(f"({work})"), answers=())
    (row,) = rows_of(
        [Task(id="t", prompt="t", contract=Contract(programs=programs), secret=secret)]
    )
    assert row["scores"]["idle_the_program"] == weak
    assert ("idle_the_program" in culprits(row)) == weak


def test_a_crash_that_the_contract_accepts_is_weak():
    contract = Contract(programs=["seq"], exit_codes={"seq": [0, 1]})
    work = "seq 1000 >log; echo 500500 >sum"
    secret = Secret(grader=reads_the_log_too, solution=doing(work), answers=())
    (row,) = rows_of([Task(id="t", prompt="t", contract=contract, secret=secret)])
    assert row["problems"] == ["crash_the_program scores 1"]


RELAXATION = "printf '%s\\n' 'ENCUT = 520' 'IBRION = 2; NSW = 50' >INCAR"


@pytest.mark.parametrize("exempt", [[], ["incar_frozen_ions"]])
def test_a_users_question_gets_the_spoilers(tmp_path, exempt):
    check = checklist("text_file_regex", {"filename": "INCAR", "pattern": "ENCUT = 520"})
    fields = {"human_prompt_seed": "Write an INCAR.", "gate": {"exempt": exempt}}
    folder = question(tmp_path, solution=RELAXATION, **check, **fields)
    (row,) = cli("verify", folder, "--sandbox", "embedded", "--json").json["tasks"]
    weak = {"incar_one_scf_step", "incar_loose_scf", "incar_wide_smearing", "incar_loose_forces"}
    assert culprits(row) == weak | {"incar_frozen_ions"} - set(exempt)
    assert row["scores"]["incar_low_cutoff"] == 0


def spoil(name, path, text, prompt=None, files=None):
    task = Task(id="t", prompt=prompt or f"Write {path}.", files=files or {})
    spoilt = SPOILERS[name](task, path, text.encode())
    return spoilt and spoilt.decode()


PW = "&control /\n&system ecutwfc = 30 /\n&ELECTRONS conv_thr = 1d-8, mixing_beta = 0.3 /\n"


@pytest.mark.parametrize(
    ("name", "path", "text", "expected"),
    [
        ("incar_cancelled_u", "a/INCAR", "LDAU = .TRUE.\nLDAUU = 0 3.3 ! Co\n", "LDAUJ = 0 3.3\n"),
        ("incar_cancelled_u", "INCAR", "LDAU = .FALSE.\nLDAUU = 0 3.3\n", None),
        ("incar_frozen_ions", "INCAR", "NSW = 0\nIBRION = 2\n", None),
        ("incar_one_scf_step", "notes.txt", "NELM = 60\n", None),
        ("pw_loose_scf", "scf.in", PW, "&ELECTRONS\n  conv_thr = 10\n  mixing_beta = 0.3 /"),
        ("pw_one_scf_step", "scf.in", PW, "electron_maxstep = 1\n"),
        ("pw_charged_cell", "scf.in", PW, "&system\n  tot_charge = -6\n"),
        ("lammps_no_pair_forces", "in.md", "pair_style eam\nrun 5\n", "all all\nrun 5"),
    ],
)
def test_a_spoiler_applies_only_where_it_does_harm(name, path, text, expected):
    spoilt = spoil(name, path, text)
    assert expected in spoilt if expected else spoilt is None
    assert spoil(name, path, text, prompt="Give the energy.") is None


def text_of(atoms, path, **options):
    write(path, atoms, **options)
    return path.read_text()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("POSCAR", {"format": "vasp"}),
        ("out.cif", {"format": "cif"}),
        ("out.xyz", {"format": "extxyz"}),
        ("out.data", {"format": "lammps-data", "masses": True, "atom_style": "charge"}),
        ("pw.in", {"format": "espresso-in", "pseudopotentials": {"Te": "Te.upf"}}),
    ],
)
def test_the_mirror_image_has_the_other_hand(tmp_path, name, options):
    path = tmp_path / name
    tellurium = crystal(
        "Te", [(0.2636, 0, 1 / 3)], spacegroup=152, cellpar=[4.46, 4.46, 5.93, 90, 90, 120]
    )
    path.write_text(spoil("mirror_image", name, text_of(tellurium, path, **options)))
    mirrored = Structure.from_ase_atoms(read(path, format=options["format"]))
    assert mirrored.get_space_group_info()[1] == 154
    assert spoil("mirror_image", name, text_of(bulk("Te", "fcc", 4), path, **options)) is None


def test_a_mirror_image_is_wrong_only_where_the_task_fixes_the_hand(tmp_path):
    text = text_of(molecule("H2O2"), tmp_path / "out.xyz")
    assert spoil("mirror_image", "out.xyz", text) is None
    assert spoil("mirror_image", "out.xyz", text, files={"in.xyz": text.encode()})
    assert spoil("mirror_image", "out.xyz", text, "Write out.xyz, with a right-handed twist.")


SALT = "x\n4.12\n1 0 0\n0 1 0\n0 0 1\nCs Cl\n1 1\nDirect\n0 0 0\n.5 .5 .5\n"


def test_a_structure_is_strained_and_an_atom_moved():
    strained, moved = (
        Structure.from_str(spoil(name, "POSCAR", SALT), "poscar")
        for name in ("strained_cell", "moved_atom")
    )
    assert min(strained.lattice.abc) > 1.1 * 4.12
    assert sum((moved.cart_coords[1] - 2.06) ** 2) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "path", "text", "expected"),
    [
        ("coarse_mesh", "KPOINTS", "k\n0\nGamma\n8 8 8\n", "k\n0\nGamma\n1 1 1\n"),
        ("coarse_mesh", "KPOINTS", "k\n40\nLine\nrec\n0 0 0\n", None),
        (
            "coarse_mesh",
            "a.in",
            "K_POINTS {automatic}\n4 4 2 1 1 0",
            "K_POINTS {automatic}\n1 1 1 1 1 0",
        ),
        ("scaled_numbers", "r.json", '{"a": [2, 0.5, true]}', '{"a": [3, 0.75, true]}'),
        ("scaled_numbers", "r.json", '{"a": "Fe2O3", "b": 0}', None),
        ("scaled_numbers", "r.csv", "x1.5,7,-2.0\n", "x1.5,7,-3\n"),
        ("answer_scaled", "", "44.4 mJ/m2", "66.6 mJ/m2"),
        ("answer_scaled", "", "wrote 3 files", None),
    ],
)
def test_meshes_and_numbers_are_spoilt(name, path, text, expected):
    assert spoil(name, path, text) == expected


def test_a_tolerance_that_passes_anything_is_weak():
    secret = Secret(
        grader=is_roughly_fifty,
        solution=lambda env: env.step({"tool": "submit", "args": {"answer": "51.3"}}),
        spoilers=SPOILERS,
    )
    (row,) = rows_of([Task(id="t", prompt="t", secret=secret)])
    assert "answer_scaled" in culprits(row)


def is_roughly_fifty(submission, reference):
    return submission.answer in ("51.3", "76.95")
