"""The verifiers, through the loader's own validation, on real files."""

import json

import pytest
from ase.build import bulk, fcc100, fcc111
from hypothesis import given
from hypothesis import strategies as st

from harness.images.mattools.inside import incar
from harness.tasks import catalog
from support.checking import grade, passes


@pytest.mark.parametrize(
    ("verify", "value", "right", "wrong"),
    [
        ("answer_equals", "Fm-3m", ["fm-3m", ' "Fm-3m". '], ["Fm-3m or Pm-3m", "", None]),
        (
            "answer_number",
            -1234.5,
            ["-1234.5 g mol-1", "\u22121,234.46 eV/A^3", "Al2O3: -1.2345e3"],
            ["1234.5", "NaN", "-1234.5 or 7", None],
        ),
        (
            "numerical_range",
            162,
            ["V0 = 162.05 and B0 = 92, from 7 points", "162, 92"],
            ["163", "150, 156, 162, 170", "maybe 140 or 150, 162, 170 or 180"],
        ),
        (
            "exact_match",
            "fcc",
            ["It is FCC.", "fcc, not bcc", "结构是fcc的"],
            ["fccx", "bcc, fcc, hcp", "bcc", "fcc bcc hcp sc", "maybe fcc\nmaybe bcc\nmaybe sc"],
        ),
        ("exact_match", 5, ["There are 5 files"], ["15", "1 2 3 4 5 6 7 8 9"]),
        ("contains_all", ["a  b", "C"], ["c, A b"], ["a b"]),
    ],
)
def test_answers(verify, value, right, wrong):
    verdicts = [passes(verify, value, answer, tolerance=0.05) for answer in right + wrong]
    assert verdicts == [True] * len(right) + [False] * len(wrong)


RULES = [{"key": "a.1", "expected": 2, "tolerance": 0.1}, {"key": "s", "allowed_values": ["ok"]}]


@pytest.mark.parametrize(
    ("verify", "value", "right", "wrong"),
    [
        ("artifact_exists", "f", [{"d/f": "x"}], [{"f": ""}, {"f.bak": "x"}, {}]),
        (
            "text_file_equals",
            {"filename": "f", "target": "a\nb\n"},
            ["\ufeffa \r\nb"],
            ["a\n", "a\nb\nc", "b\na"],
        ),
        (
            "text_file_regex",
            {"filename": "f", "pattern": "^b$", "flags": "im"},
            ["a\r\nB\r\n"],
            ["ab"],
        ),
        ("text_file_contains_all", {"filename": "*", "tokens": ["a b", "c"]}, ["A\n b c"], ["a b"]),
        (
            "answer_json_numeric",
            {"filename": "f", "checks": RULES},
            ['{"a": [0, 2.1], "s": "OK"}'],
            [
                '{"a": [0, NaN], "s": "ok"}',
                '{"a": [0, 2], "s": "no"}',
                '{"a": 2}',
                "[" * 99_999,
                "",
            ],
        ),
        (
            "incar_tags",
            {
                "filename": "f",
                "tags": {"ENCUT": 520, "LDAU": True, "MAGMOM": "2*0.6", "EDIFF": 1e-6},
            },
            ["encut = 520.0 ! note\r\nLDAU=.TRUE.; MAGMOM = .6 0.60\nEDIFF=1D-6"],
            [
                f"{line}\nLDAU=T;MAGMOM=2*0.6;EDIFF=1E-6"
                for line in (
                    "#ENCUT=520",
                    "ENCUT=5200",
                    "ENCUT=400\nENCUT=520",
                    "ENCUT=NaN",
                    "ENCUT=520 600",
                )
            ],
        ),
        (
            "kpoints_mesh",
            {"filename": "f", "mesh": [4, 4, 2]},
            ["c\n0\nGamma\n4 4 2\n0 0 0\n", "\n0\ng\n 4 4 2 ! note"],
            ["c\n0\nMonkhorst\n4 4 2", "c\n0\nG\n4 4 2\n.5 0 0", "c\n0\nG\n4 2 4", "4 4 2"],
        ),
    ],
)
def test_files(verify, value, right, wrong):
    cases = [one if isinstance(one, dict) else {"f": one} for one in right + wrong]
    assert [passes(verify, value, files=files) for files in cases] == [True] * len(right) + [
        False
    ] * len(wrong)


def test_structures():
    salt = {"s.cif": bulk("NaCl", "rocksalt", 5.64, cubic=True)}
    for verify, right, wrong in (
        ("atom_count", {"expected": 4, "element": "Na"}, {"expected": 4}),
        ("formula", {"formula": "Cl2Na2"}, {"formula": "NaCl2"}),
        ("cell_param", {"param": "a", "expected": 5.64}, {"expected": 60, "tolerance": 1}),
    ):
        assert passes(f"struct_file_{verify}", right, files=salt)
        assert not passes(f"struct_file_{verify}", wrong, files=salt)
        assert not passes(
            f"struct_file_{verify}", right, files={"s.cif": "data_x\n_cell_length_a NaN"}
        )


def test_the_slab_question_takes_any_right_slab_and_no_wrong_one():
    (task,) = catalog.select(["smoke_copper_slab"])

    def slab(build=fcc111, size=(2, 2, 4), a=3.615, vacuum=7.5, **options):
        atoms = build("Cu", size, a=a, vacuum=vacuum, periodic=True, **options)
        atoms.translate((0.3, 0.1, 4))
        return grade(task, None, {"slab.cif": atoms[::-1]})

    assert slab()
    assert not any(
        [slab(fcc100), slab(size=(2, 2, 3)), slab(vacuum=15), slab(a=3.7), slab(size=(4, 1, 4))]
    )


def test_budgets():
    assert passes("turn_budget", {"max": 3}, turns=3) and not passes("turn_budget", 3, turns=4)
    assert passes("token_budget", 10, peak_tokens=10, tokens=99)
    assert not passes("token_budget", {"budget": 10}, peak_tokens=11)
    assert not passes("total_token_budget", 10, peak_tokens=5, tokens=11)
    assert passes("duration_budget", 2000, seconds=2) and not passes(
        "duration_budget", 2000, seconds=3
    )
    assert passes("no_retries", None, actions=[1, 2, 1]) and not passes(
        "no_retries", None, actions=[1, 1]
    )


@given(
    st.dictionaries(
        st.from_regex(r"[A-Z]{1,8}", fullmatch=True), st.lists(st.integers(-9, 999), min_size=1)
    ),
    st.sampled_from(["\n", "; ", " # X = 1\n", " ! Y = 2; Z = 3\n\n"]),
)
def test_any_incar_is_read_back(tags, separator):
    text = separator.join(
        f"{tag.lower()} ={' '.join(map(str, numbers))}" for tag, numbers in tags.items()
    )
    assert {tag: incar.values(given) for tag, (given,) in incar.parse(text).items()} == tags


@given(st.text() | st.text("0123456789*.eEdD-+, T=;\n\u0663\u00b2"))
def test_no_text_breaks_a_parser(text):
    found = [incar.values(one[0]) for one in incar.parse(text).values()]
    assert json.dumps(found)
