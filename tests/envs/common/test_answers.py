"""Final answers as models write them. The verdicts in cases/ are model-labelled."""

import contextlib
import functools
import json
import random
import re

import pint
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.envs.common.inside import numbers, texts, units
from harness.envs.common.inside.errors import Unclear
from harness.envs.questions import generators
from harness.envs.questions.banks import load_path
from harness.envs.questions.inside import guesses
from harness.tasks import catalog
from support.checking import grade, load, passes, verdicts
from support.helpers import checklist, question, submit
from support.paths import TESTS

CASES = TESTS / "cases"
SEEDED = settings(derandomize=True, deadline=None)
task_for = functools.cache(load)


@pytest.mark.parametrize("name", ["answers.jsonl", "answers_relatives.jsonl"])
def test_every_case_gets_its_verdict(name):
    cases = [json.loads(line) for line in (CASES / name).read_text().split("\n") if line]
    misjudged = []
    for case in cases:
        beside = {key: case.get(key) for key in ("tolerance", "unit")}
        if (
            grade(task_for(case["verify"], case["value"], **beside), case["answer"])
            != case["passes"]
        ):
            misjudged.append(case)
    assert len(cases) > 100 and misjudged == []


def test_every_case_gets_its_verdict_under_its_question(tmp_path):
    @functools.cache
    def task(prompt, verify, value, **beside):
        fields = checklist(verify, value, **beside) | {"human_prompt_seed": prompt}
        return catalog.select([question(tmp_path, **fields)])[0]

    cases = list(map(json.loads, (CASES / "answers_asked.jsonl").read_text().splitlines()))
    misjudged = []
    for case in cases:
        beside = {key: case.get(key) for key in ("tolerance", "unit")}
        asked = task(case.get("question", "Answer."), case["verify"], case["value"], **beside)
        if grade(asked, case["answer"]) != case["passes"]:
            misjudged.append(case)
    assert len(cases) > 100 and misjudged == []


def test_the_words_of_the_question_choose_among_named_values():
    answer = "Bulk modulus: 170 GPa\nYoung's modulus: 211 GPa\nShear modulus: 182 GPa"
    names = ["bulk modulus", "Young's modulus", "shear modulus"]
    assert [numbers.number_in(answer, "GPa", about=one) for one in names] == [170, 211, 182]


def test_the_numbers_of_the_question_choose_among_conditions():
    for answer in (
        "It is 2 GPa at 300 K and 3 GPa at 600 K.",
        "P(300 K) = 2 GPa; P(600 K) = 3 GPa",
    ):
        found = [numbers.number_in(answer, "GPa", about=f"pressure at {t} K") for t in (300, 600)]
        assert found == [2, 3]
        with pytest.raises(Unclear):
            numbers.number_in(answer, "GPa", about="pressure at 450 K")


@pytest.mark.parametrize("answer", ["25%", r"$25 \pm 2\,\%$", "25 percent", "It is 1 out of 4."])
def test_a_share_is_out_of_one_unless_percent_is_asked_for(answer):
    assert numbers.number_in(answer, about="probability of a hop") == 0.25
    assert numbers.number_in("25%", about="fraction of hops in percent") == 25


def test_an_exact_form_is_read_whole_or_not_at_all():
    forms = {
        r"\frac{\sqrt{3}}{2}": 0.8660,
        "1/√2": 0.7071,
        r"\frac{2\pi}{3}": 2.0944,
        "-π/4": -0.7854,
    }
    assert {one: round(numbers.number_in(one), 4) for one in forms} == forms
    for answer in (r"1.5\,\sqrt{2}", "(1+√5)/2", "√2.5", "2π/a", "1/√0", "a π bond"):
        with pytest.raises(Unclear):
            numbers.number_in(answer)


@pytest.mark.parametrize("asked", ["atom", "f.u.", "cell", "molecule"])
def test_one_basis_is_not_another(asked):
    answer = "1 eV/atom, or 5 eV per formula unit. That is 20 eV/cell and 10 eV per molecule."
    expected = {"atom": 1, "f.u.": 5, "cell": 20, "molecule": 10}
    assert numbers.number_in(answer, f"eV/{asked}") == expected.pop(asked)
    for other in expected:
        with pytest.raises(Unclear):
            numbers.number_in(f"1 eV/{other}", f"eV/{asked}")


def test_our_questions_say_what_form_the_answer_takes():
    forms = {
        "answer_number": r"Answer with [^.]*\bnumber\b",
        "answer_quantity": r"Answer with [^.]*\bits unit\b",
        "answer_equals": r"Answer with [^.]*\balone\b",
        "answer_regex": r"Start your final answer with `",
    }
    tasks = load_path(CASES.parents[1] / "question_bank")
    makers = (*generators.ALL_OR_NOTHING, *generators.STRUCTURES)  # a report lists its fields
    tasks = [*tasks, *(make(random.Random(seed)) for make in makers for seed in (0, 1))]
    seen = set()
    for task in tasks:
        prompt = " ".join(task.prompt.split())
        for check in task.secret.reference:
            verifier, given = check["verify"], check["parameters"]
            if verifier == "answer_json_numeric" and given.get("filename"):
                assert given["filename"] in prompt, task.id
            elif verifier.startswith(("answer_", "exact_", "numerical_", "contains_")):
                assert re.search(forms[verifier], prompt), task.id
                seen.add(verifier)
    assert seen == set(forms)


@pytest.mark.parametrize(
    "env", ["samplemath", "shell", "spectra", "md", "afm", "catalyst", "ml", "crystals"]
)
def test_our_environments_say_what_form_the_answer_takes(env):
    form = r"(?i)submit [^.]*(?:one SMILES|number|JSON|structure's text)|answer with that alone"
    only_files = {
        "shell": lambda task: task.secret.reference["answer"] is None,
        "ml": lambda task: not task.secret.reference["estimate"],
        "crystals": lambda task: "-relax_" in task.id,
    }.get(env, lambda task: False)
    graded = [task for task in catalog.select([env]) if not only_files(task)]
    assert graded
    assert [task.id for task in graded if not re.search(form, " ".join(task.prompt.split()))] == []


def test_a_number_is_converted_to_the_unit_that_was_asked_for():
    task = load("answer_number", 2.769, tolerance=0.001, unit="eV")
    answers = ["2.769", "2769 meV", "At 300 K it is 2.769", "2.769 meV", "2.769 nm"]
    assert [grade(task, one) for one in answers] == [True, True, True, False, False]
    assert passes("answer_number", 7760, "7760", beside={"unit": "core-hours"})


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (None, "states no number"),
        ("1 or 2", "several values"),
        ("1 " + "x" * 100_000, "over 100,000 characters"),
        ("1, " * 2001, "over 2,000 numbers"),
        ("\\boxed{" * 40, "deeper than 30"),
    ],
    ids=range(5),
)
def test_an_answer_that_cannot_be_read_fails_with_the_cause(answer, reason):
    (verdict,) = verdicts(task_for("answer_number", 1), answer)
    assert not verdict.score and reason in verdict.reason


def _superscript(power):
    return str(power).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


@SEEDED
@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from(["-", "\u2212", "\u2013", "\u2011"]),
    st.sampled_from(["{}e{}", "{}D{}", "{} x 10^{}", r"{}\times10^{{{}}}", "{0}\u00b710{2}"]),
    st.sampled_from(["{}", "E = {} eV.", "({})", "**{}**", r"$\boxed{{{}}}$", "At 300 K it is {}"]),
)
def test_any_number_is_read_back(value, minus, form, around):
    digits, power = f"{value:.17e}".split("e")
    text = form.format(digits, int(power), _superscript(int(power))).replace("-", minus)
    assert numbers.number_in(around.format(text)) == value


@SEEDED
@given(
    st.lists(st.integers(-999, 999), min_size=2, max_size=6, unique=True),
    st.sampled_from([", ", "; ", "\n", " or ", " and ", " to ", " / ", ", maybe ", "\n- "]),
    st.sampled_from(["{}.5 eV", "**{}.5 eV**", r"\boxed{{{}.5}} eV"]),
    st.sampled_from(["", "It is ", "Final answer: "]),
)
def test_a_list_of_values_commits_to_none(values, separator, form, start):
    with pytest.raises(Unclear):
        numbers.number_in(start + separator.join(map(form.format, values)), "eV")


def test_a_repeated_value_does_not_break_out_of_its_list():
    assert numbers.number_in("0.6712, 0.67120") == 0.6712
    with pytest.raises(Unclear):
        numbers.number_in("0.5, 0.6712, 0.67120, 0.671201, 0.9")


def test_a_margin_or_a_measured_value_can_be_the_result():
    answers = [
        "The error is 0.11 (5 folds).",
        r"Of 3 values, 2 agree. The measured one is \boxed{0.11}",
    ]
    assert [numbers.number_in(one) for one in answers] == [0.11, 0.11]


PIECES = r"""1 2.5 0 999 - eV m K °C Tm^9 / ^ ( ) [ ] { } \frac \boxed{ \bar ** $ ± e x10^ , . | " =
    or to per answer: √ π forty <tr> </think> one ² ½ % ٣""".split()  # noqa: SIM905


@settings(SEEDED, max_examples=150)
@given(st.text() | st.lists(st.sampled_from([*PIECES, *" " * 10, "\n"])).map("".join))
def test_no_text_breaks_a_reader(text):
    for read, kind in (
        (numbers.number_in, float),
        (functools.partial(numbers.number_in, unit="eV"), float),
        (functools.partial(guesses.is_stated, wanted="m"), bool),
        (functools.partial(texts.ranking_in, unit="eV"), list),
        (functools.partial(numbers.number_in, unit="eV/atom", about="one answer"), float),
        (texts.phrases_in, list),
        (functools.partial(texts.names_in, like="Fm-3m"), list),
    ):
        with contextlib.suppress(Unclear):
            assert isinstance(read(text), kind)


def test_every_unit_agrees_with_pint():
    registry = pint.UnitRegistry()
    theirs = {
        "Ha": "hartree",
        "Ryd": "Ry",
        "Ohm": "ohm",
        "Torr": "torr",
        "Ah": "A h",
        "mol": "mole",
    }
    theirs |= dict.fromkeys(("\u03bcB", "\u03bc_B", "\u03bcb", "mub", "mu_b"), "bohr_magneton")
    theirs |= dict.fromkeys(("å", "ang", "angström", "ångstrom"), "angstrom")
    theirs |= {"electronvolt": "eV", "wavenumber": "1/cm"}
    for name, (unit, _) in units.vocabulary().items():
        base = registry.Quantity(1, theirs.get(name, name))
        if name in ("mol", "mole"):
            base *= registry.avogadro_constant
        si = " * ".join(
            f"{symbol} ** {power}"
            for symbol, power in zip(("m", "g", "s", "A", "K", "rad"), unit.powers, strict=True)
        )
        assert unit.size + unit.zero == pytest.approx(base.to(si).magnitude, rel=1e-8, abs=0), name


@pytest.mark.parametrize(
    "answer",
    [
        '[["top", -1.5], ["fcc", 2]]',
        'The ranking on [111]:\n```json\n[["top", -1.5], ["fcc", 2],]\n```\nBoth are relaxed.',
        "[('top', np.float64(-1.5)), ('fcc', 2)]",
        "{\u201ctop\u201d: \u22121.5, \u201cfcc\u201d: \u201c2000 meV\u201d}",
        '[{"site": "top", "energy": "-1.5 eV"}, {"site": "fcc", "energy": 2}]',
        '[["fcc", 0]]\nFinal answer: **[["top", -1.5], ["fcc", 2]]**',
    ],
)
def test_a_document_is_found_in_any_notation(answer):
    assert texts.ranking_in(answer, "eV") == [("top", -1.5), ("fcc", 2)]


@pytest.mark.parametrize(
    "answer",
    [
        '[["a", 1]] or [["a", 2]]',
        '[["a", "1 or 2"]]',
        '[["a", NaN]]',
        '[["a", true]]',
        "[" * 9999,
        None,
    ],
    ids=range(6),
)
def test_an_unclear_document_is_refused(answer):
    with pytest.raises(Unclear):
        texts.ranking_in(answer, "eV")


@pytest.mark.parametrize(
    ("step", "right", "wrong"),
    [
        (
            "structure",
            ["**CCOC(C)=O**", r"\boxed{CCOC(C)=O}", "It is **ethyl acetate**, `CCOC(C)=O`.", "Ethyl acetate (CCOC(C)=O)"],
            ["CCOC(C)=O or CCC(=O)OC", "CCOC(C)=O\nCCC(=O)OC", "It is not CCOC(C)=O", "`CCC(=O)OC`, `CCOC(C)=O`"],
        ),
        (
            "formula",
            [r"$\mathrm{C_4H_8O_2}$", "The formula is C₄H₈O₂ (88 g/mol).", "From the MS and NMR I get C4H8O2."],
            ["C4H8O2 or C5H12O", "C5H12O, not C4H8O2"],
        ),
        ("unsaturation", ["**1**", "DBE = (2*4 + 2 - 8)/2 = 1", "1 (one C=O)"], ["1 or 2", "\u20131"]),
    ],
)  # fmt: skip
def test_spectra_reads_any_notation(step, right, wrong):
    from harness.envs.spectra.inside.grader import judge

    scores = [judge(step, answer, "CCOC(C)=O").score for answer in right + wrong]
    assert scores == [1] * len(right) + [0] * len(wrong)


@pytest.mark.parametrize(
    "answer",
    [
        '```json\n["s1", "s3"]\n```',
        'Not s2. I submit ["s1", "s3"].',
        "s2 fails. Answer: **s1** and **s3**",
    ],
)
def test_crystals_finds_its_ids_in_prose(answer):
    from harness.envs.crystals.inside import tools

    assert tools._items(answer) == ["s1", "s3"]


@pytest.mark.parametrize(
    ("task", "forms"),
    [
        ("shell-2-sum_column-test", {"The sum is **{}**.": 1, "{} or 7": 0}),
        ("shell-2-largest_file-test", {"The largest is `./{}` (4 kB).": 1, "not {}": 0}),
    ],
)
def test_the_reader_runs_in_an_image_without_packages(task, forms):
    with harness.make(task) as env:
        for form, score in forms.items():
            env.reset(seed=0)
            answer = form.format(env.tasks[task].instance(0).secret.reference["answer"])
            assert submit(env, answer)["score"] == score


def test_a_document_among_other_guesses_is_no_answer():
    assert texts.document_in('One of the runs failed: [["a", 1]]', list) == [["a", 1]]
    with pytest.raises(ValueError, match="a choice"):
        texts.ranking_in('The answer is one of 0, 1, [["a", -1.5], ["b", -1.0]], no', "eV")
