"""mat-agent-bench's verifiers, and where ours mend them."""

import importlib.util
import json

import pytest
from ase import Atoms
from ase.build import bulk, fcc111, molecule
from hypothesis import given
from hypothesis import strategies as st

from harness.envs.questions import parameters
from harness.envs.questions.inside import grader
from harness.tasks import catalog
from support.checking import grade, load, passes, sorts, verdicts
from support.helpers import question
from support.needs import absent


def test_there_are_46_with_the_judge():
    assert len({*parameters.NAMES, "llm_binary_judge"} - grader.OURS.keys()) == 46


REPORT = """## Fit of 7 points, from 150 to 174 Å^3
| V | E |
|---|---|
| 150 | -104.718 |
| 154 | -104.886 |
| 158 | -104.98 |
| 162 | -105.01 |
| 166 | -104.983 |

"""


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("162.1, 91.9", [1, 1]),
        ("V0=162.1±0.3Å^3，B0=91.9GPa", [1, 1]),  # noqa: RUF001
        (REPORT + "V0 = 162.1 Å3, B0 = 91.9 GPa (0.574 eV/Å3), B0' = 4.1, R2 = 0.9999", [1, 1]),
        ("| V0 | B0 | B0' | R2 |\n| 162.1 | 91.9 | 4.1 | 0.999 |", [1, 1]),
        ("1. V0: 162.1 A^3, or 20.26 A^3/atom\n2. B0: 91.9 GPa; measured, it is 98 GPa", [1, 1]),
        (REPORT + "V0 = 170 and B0 = 91.9", [0, 1]),
        ("V0 = 162 or 170. The modulus is 92.", [0, 1]),
        ("V0 = 162. V0 = 156. V0 = 150. The modulus is 92.", [0, 1]),
        ("162 units, 156 units, 150 units, 144 units", [0, 0]),
        ("Guess 1: 150\nGuess 2: 156\nGuess 3: 162\nGuess 4: 168", [0, 0]),
        ("Say 150. Failing that, 156. Next try 162. Then comes 168. Last is 174.", [0, 0]),
        ("It could be 1.62, 16.2, 162 or 1620", [0, 0]),
    ],
)
def test_a_report_passes_and_a_list_of_guesses_does_not(tmp_path, answer, expected):
    references = [
        {"key": "v", "value": 162, "tolerance": 2},
        {"key": "b", "value": 92, "tolerance": 12},
    ]
    items = [{"id": key, "verify": "numerical_range"} for key in "vb"]
    folder = question(tmp_path, reference_answers=references, scoring_checklist=items)
    assert [one.score for one in verdicts(*catalog.select([folder]), answer)] == expected


@given(
    st.integers(3, 40),
    st.integers(0, 39),
    st.sampled_from([1, 0.5, 7, 100]),
    st.sampled_from([", ", " ", "\n", " or ", " eV; ", "\n- ", ". It might be ", ". The gap is "]),
    st.sampled_from(["", "The answer is "]),
)
def test_no_series_passes(count, place, step, separator, start):
    guesses = [f"{5 + step * (i - place % count):g}" for i in range(count)]
    assert not passes("numerical_range", 5, start + separator.join(guesses), tolerance=0.1)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Therefore, fcc, as the pattern shows.", True),
        ("The phase is fcc, which is stable, unlike the others.", True),
        ("Phase: fcc\nReason: the peaks are all odd or all even.", True),
        ("fcc or bcc", False),
        ("It is bcc or fcc.", False),
        ("It is one of fcc, bcc, hcp", False),
        ("It is one of bcc, fcc, hcp", False),
        ("It is one of bcc, hcp, fcc", False),
    ],
)
def test_a_word_among_guesses(answer, expected):
    assert passes("exact_match", "fcc", answer) == expected


def test_a_pattern_sees_an_input_as_the_code_does():
    rule = {"filename": "INCAR", "pattern": r"(?m)^ENCUT\s*=\s*600"}
    right = ["ENCUT=600", "A=1; encut = 600.0 ! note"]
    wrong = ["ENCUT = 6000", "ENCUT=600.5", "# ENCUT=600", "ENCUT=520\nENCUT=600"]
    sorts("text_file_regex", rule, right, wrong, "INCAR")
    sorts("text_file_regex", rule | {"pattern": r"ENCUT = \d"}, ["ENCUT=520"], [""], "INCAR")
    sorts("text_file_regex", rule | {"pattern": r"A = 0\.05"}, ["A=0.050"], ["A=0.051"], "INCAR")
    sorts("text_file_regex", rule | {"pattern": "# why"}, ["A=1 # why"], ["A=1"], "INCAR")
    sorts(
        "text_file_regex", {"filename": "f.md", "pattern": "a = 3.6"}, ["# a = 3.61"], [""], "f.md"
    )
    tokens = {"filename": "INCAR", "tokens": ["EDIFF", "ISMEAR=1"]}
    wrong = ["EDIFFG=1\nISMEAR=1", "EDIFF=1\nISMEAR=10", "!EDIFF=1\nISMEAR=1"]
    sorts("text_file_contains_all", tokens, ["ediff=1;ISMEAR  = 1"], wrong, "INCAR")
    tokens = {"filename": "in.x", "tokens": ["fix", "run 100"]}
    sorts(
        "text_file_contains_all",
        tokens,
        ["fix 1\nrun  100 # x"],
        ["#fix\nrun 100", "fix\nrun 1000"],
        "in.x",
    )


def test_a_conditional_pattern():
    rule = {
        "filename": "f",
        "if_pattern": "^a",
        "then_pattern": "b",
        "else_filename": "g",
        "else_pattern": "c",
    }
    sorts(
        "text_file_regex",
        rule,
        ["ab", {"f": "x", "g": "c"}],
        [{"f": "a", "g": "c"}, "b", {"g": "c"}],
    )


@pytest.mark.parametrize(
    ("rule", "right", "wrong"),
    [
        (
            {"min": 1, "max": 2},
            ["k 1 2", "K=1.5", "k 9\nk = 1d0, # 7"],
            ["k 1 3", "#k 1", "k nan", "kk 1"],
        ),
        ({"expected": 1, "occurrence": "first"}, ["k 1\nk 2"], ["k 2\nk 1"]),
        ({"allowed_values": ["mp", 1]}, ["k MP x", "k = 1.0"], ["k mp2"]),
        ({"max": 1, "allow_missing_key": True}, ["j 5"], ["k 5", {}]),
        ({"component": 3, "expected": 1}, ["k 5 5 1"], ["k 1 1 5", "k 1"]),
        ({"component_count_allowed": [1, 3], "all_components": True, "min": 0}, ["k 1"], ["k 1 1"]),
        ({"if_component_count_in": [3], "max": 1}, ["k 5"], ["k 5 5 5"]),
    ],
)
def test_numeric_lines(rule, right, wrong):
    sorts(
        "text_file_numeric_range", {"filename": "f", "checks": [{"key": "k"} | rule]}, right, wrong
    )


def test_a_band_path():
    rule = {"filename": "f", "required_points": [[0, 0, 0], [0.5, 0, 0], [0, 0, 0]]}
    path = "0 0 0 ! G\n0.5 0 0 20\n\n0.5 0 0\n0 0 0 1"
    wrong = [f"Gamma\n{path}", f"# line\n{path}", "Line\n0.5 0 0\n0 0 0"]
    sorts("text_file_kpt_path", rule, [f"x\n9\nLine-mode\nrec\n{path}"], wrong)
    sorts(
        "text_file_kpt_path",
        rule | {"require_order": False, "require_line_mode": False},
        wrong,
        ["0 0 0"],
    )


def test_results_in_the_answer():
    rule = {"json_path": "a.b", "target": 1, "tolerance": 0.1}
    block = '<eval_results>{{"a": {{"b": {}}}}}</eval_results>'.format
    assert passes("answer_json_numeric", rule, f"Use <eval_results>. {block(9)} {block(1.1)}")
    for answer in (block("NaN"), block(1) + block(9), block([1]), '{"a": {"b": 2}}', None):
        assert not passes("answer_json_numeric", rule, answer)


def test_counting_files():
    index = {"filename": "i.json", "entries_key": "made", "path_key": "p", "expected_count": 2}

    def listed(*names):
        return {
            "i.json": json.dumps({"made": [{"p": n} for n in names]}),
            "a": "1",
            "d/b": "1",
            "c": "1",
        }

    sorts(
        "json_file_artifacts",
        index,
        [listed("a", "d/b", "c")],
        [listed("a", "./a"), listed("a", "/etc/passwd")],
    )
    sorts(
        "json_file_artifacts",
        index | {"count_mode": "exact"},
        [listed("a", "c")],
        [listed("a", "d/b", "c")],
    )
    sorts(
        "struct_file_count",
        {"expected": 2},
        [{"a.cif": "x", "d/b.cif": "x"}],
        [{"a.cif": "x", "b.cif": ""}],
    )
    sorts("struct_file_count", {"pattern": "*_v2*", "expected": 0}, [{}], [{"a_v2.md": ""}])
    sorts("artifact_exists", "a.md", [{"a.md": "x"}], [{"d/a.md": "x"}], workspace_resolve="root")
    sorts("artifact_exists", "out/", [{"out/a": "x"}], [{"layout/a": "x"}])


SALT = bulk("NaCl", "rocksalt", 5.64)  # every neighbour is an image of the one other site


def water(shift=0.0):
    atoms = molecule("H2O", cell=[8] * 3, pbc=True)
    atoms.translate([shift] * 3)
    atoms.wrap()
    return atoms


def slab(shift=0, layers=3):
    atoms = fcc111("Cu", (1, 1, layers), vacuum=6, periodic=True)
    atoms.symbols[-1] = "Au"
    atoms.translate((0, 0, shift))
    atoms.wrap()
    return atoms


def chain(*places, symbols="OCO"):
    return Atoms(symbols, [(x, 0, 0) for x in places], cell=[20] * 3, pbc=True)


@pytest.mark.parametrize(
    ("verify", "value", "right", "wrong"),
    [
        ("stoichiometry_ratio", {"element_a": "H", "element_b": "O", "expected_ratio": 2}, [water()], [SALT]),
        ("space_group", {"expected_number": 225}, [SALT], [bulk("Si"), chain(0, 0.01, 0.02)]),
        ("min_interatomic_distance", {"min_distance_A": 1}, [SALT], [chain(0.2, 5, 19.7), bulk("Cu")]),
        ("bond_count", {"element_a": "Na", "element_b": "Cl", "cutoff_A": 3, "expected_count": 6}, [SALT], [SALT * (2, 1, 1)]),
        ("bond_count", {"element_a": "O", "element_b": "O", "expected_count": 1}, [chain(0, 5, 1)], [chain(0, 5, 2)]),
        ("bond_length", {"element_a": "C", "element_b": "O", "expected": 2, "tolerance": 0.05}, [chain(0, 2, 4.05)], [chain(0, 1.5, 4), SALT]),
        ("bond_length", {"element_a": "C", "element_b": "O", "expected": 2, "spread": 0.6}, [chain(0, 1.5, 4)], [chain(0, 1, 3)]),
        ("bond_angle", {"triplet": ["H", "O", "H"], "expected_deg": 104}, [water(), water(4)], [chain(0, 1, 2, symbols="HOH")]),
        ("coordination", {"center_element": "Na", "expected": 6, "cutoff_A": 3}, [SALT], [water()]),
        ("coordination", {"center_element": "O", "expected": 1}, [chain(0, 2, 4)], [chain(0, 2, 4, 10, symbols="COCO")]),
        ("layer_count", {"expected": 3}, [slab(), slab(7), slab(-6)], [slab(layers=4)]),
        ("layer_count", {"expected": 2, "element": "Cu", "axis": "Z", "gap_threshold_A": 1}, [slab()], [slab(layers=4)]),
        ("surface_termination", {"element": "Au"}, [slab(), slab(7)], [bulk("Cu")]),
        ("surface_termination", {"element": "Cu", "side": "both"}, [bulk("Cu")], [slab(), slab(7)]),
        ("parsable", {}, [SALT], [{"a.cif": SALT, "b.cif": "x"}, {}]),
        ("replicas_distinct", {}, [{"a.cif": slab(), "b.cif": SALT}], [{"a.cif": slab(), "b.cif": slab(7)[::-1]}]),
        ("atom_count", {"filename": "*.xyz", "expected": 3}, [{"w.xyz": molecule("H2O")}, {"w.xyz": water()}], [{"w.xyz": "3\n"}]),
        ("bond_angle", {"filename": "*.xyz", "triplet": ["H", "O", "H"], "expected_deg": 104}, [{"w.xyz": molecule("H2O")}, {"w.xyz": water()}], []),
    ],
)  # fmt: skip
def test_structures(verify, value, right, wrong):
    sorts(f"struct_file_{verify}", value, right, wrong, "s.cif")


def cif(species):
    from pymatgen.core import Lattice, Structure

    return Structure(Lattice.cubic(3), species, [[0, 0, 0], [0.5] * 3]).to(fmt="cif")


def test_occupancies_and_charges():
    ions, mixed = cif(["Cs+", "Cl-"]), cif([{"Cs": 0.5, "K": 0.5}] * 2)
    sorts("struct_file_all_occupancy_one", {}, [ions], [{"a.cif": ions, "b.cif": mixed}], "s.cif")
    sorts("struct_file_integer_stoichiometry", {}, [mixed], [cif([{"Cs": 0.9}, "Cl"])], "s.cif")
    rule = {"center_element": "Cs", "expected": 8, "cutoff_A": 2.8}
    sorts("struct_file_coordination", rule, [ions], [cif(["K+", "Cl-"])], "s.cif")


def test_matching_structures():
    target, shifted = (
        cif(["Cs", "Cl"]),
        Atoms("CsCl", [(1.5,) * 3, (0,) * 3], cell=[3] * 3, pbc=True),
    )
    wrong = [cif(["K", "Cl"]), Atoms("CsCl", [(0, 0, 0), (0, 0, 0.2)], cell=[3] * 3, pbc=True), "x"]
    sorts("atomworld_active_task", {"target_cif": target}, [target, shifted], wrong, "s.cif")
    moved = {"target_cif": target, "action_name": "move_all_action"}
    sorts("atomworld_active_task", moved, [target], [shifted], "s.cif")
    sorts("struct_file_matches", {"target": target}, [shifted], [shifted * 2], "s.cif")
    sorts(
        "struct_file_matches", {"target": target, "any_cell": True}, [shifted * 2], wrong, "s.cif"
    )


def test_molecular_crystals():
    rule = {"unit_cell_atoms": 5, "slab_atoms": 20, "layers": 4}
    assert "python:molcrys_kit" in load("molcrys_slab_molecular_integrity", rule).requires
    if not importlib.util.find_spec("molcrys_kit"):
        absent("molcrys-kit is not installed")
    cell = molecule("CH4", vacuum=2.5, pbc=True)
    cut, folded = cell * (1, 1, 4), cell.copy()
    cut.positions[-1] += (2, 2, 2)
    whole = {"bulk.cif": cell, "slab.cif": cell * (1, 1, 4), "junk.cif": "x"}
    sorts(
        "molcrys_slab_molecular_integrity",
        rule,
        [whole],
        [whole | {"slab.cif": cut}, {"s.cif": cell}],
    )
    folded.positions[1:] = folded.positions[0] + [
        (0.33 * x, 0.33 * y, 1) for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1))
    ]
    wrong = [cell, folded * (2, 1, 1), water(4) * (2, 1, 1), "x"]
    sorts(
        "molcrys_local_env",
        {"expected_formula": "CH4", "z_value": 2},
        [cell * (2, 1, 1)],
        wrong,
        "s.cif",
    )


def test_the_disorder_formulas():
    four = "\n- disorder_B: C6H18N3Cl3O12, C5H18N3Cl3O12, AgC5H14N2Cl3O12 and FeC12H20N8O."
    assert passes("sc005_disorder_formulas", {}, f"- disorder_DAN-2.cif: `KC6H14N5O9`{four}")
    for answer in (f"DAN-2: KC6H13.98N5O9{four}", f"DAN-2: none{four}", "DAN-2: KC6H14N5O9"):
        assert not passes("sc005_disorder_formulas", {}, answer)


def call(tool, output="", failed=False, **arguments):
    return {"tool": tool, "args": arguments}, output, failed


TRACE = [
    call("run", '{"gap": 1.1}', cut=400, k=4),
    call("bash", "[]", command="python3 -c 'import ase.build' # pw.x"),
    call("run", '{"gap": 9}', cut=500, k=4),
    call("bash", failed=True, command="lmp -in x >log"),
    call("submit", answer="done"),
]


@pytest.mark.parametrize(
    ("verify", "beside", "right", "wrong"),
    [
        ("call_count_range", {}, [[4, 4], {"min": 2}], [[5, 9], {"max": 3}]),
        ("tool_called", {}, ["run", ["x", "execute_bash"]], ["x"]),
        ("tool_args_match", {"tool_name": "x|run", "tool_arg": "cut", "tolerance": 1}, [501], [4, "x"]),
        ("tool_observation_field", {"tool_arg": "gap", "tolerance": 0.1}, [1], [9]),
        ("event_type_called", {}, ["structure_construction", ["other"]], ["calculation_execution", "file_editing"]),
        ("source_type_used", {}, ["scientific_library", "mcp_tool"], [["database", "model_only"]]),
        ("batch_single_variable_sweep", {"tool_arg": "cut"}, [[500, 400.0], {"tool_name": "run"}], [[400], {"sweep_param": "k"}]),
        ("batch_tool_args_constant", {}, [{"param_names": "k", "k": 4}], [{"param_names": "k, cut"}, {"param_names": "k", "expected_constant": 5}, {"param_names": "x"}]),
        ("batch_consistent_calls", {"tool_name": "run"}, [{"pattern": "grouped", "tools": ["run", "bash"]}], [{"min_calls": 3}, {"pattern": "grouped", "tools": ["bash", "run"]}]),
    ],
)  # fmt: skip
def test_calls(verify, beside, right, wrong):
    facts = dict(zip(("actions", "outputs", "failed"), zip(*TRACE, strict=True), strict=True))
    found = [grade(load(verify, value, **beside), **facts) for value in right + wrong]
    assert found == [True] * len(right) + [False] * len(wrong)
