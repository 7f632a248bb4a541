"""mat-agent-bench's bank formats and filters, and its real questions where they are at hand."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import harness
from harness.models.settings import Judge
from harness.tasks import catalog
from support.checking import load, verdicts
from support.helpers import checklist, cli, question, sh, submit
from support.needs import absent
from support.paths import TOP

PLAIN = {"intent": "Why.", "human_prompt_seed": "Read a.txt.", **checklist("contains_all", "x")}


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else yaml.safe_dump(document))


def format_a(root, header=None, **second):
    kind = {"capability": "data_diagnosis", "domain": "alloy"}
    first = PLAIN | kind | {"id": "one", "data_files": [{"key": "a", "path": "data/one/a.txt"}]}
    entry = kind | {"path": "data_diagnosis/dd_alloy.yaml", "questions": 2}
    write(
        root / "manifest.yaml", {"version": "v5", "tools": {"t": {"server": "s"}}, "banks": [entry]}
    )
    questions = [first, PLAIN | {"id": "two"} | second]
    write(root / entry["path"], {"version": "v5", **kind, **(header or {}), "questions": questions})
    write(root / "data/one/a.txt", "x")
    write(root / "data/one/private.txt", "x")
    return root / entry["path"]


def test_format_a(tmp_path):
    file = format_a(tmp_path)
    write(tmp_path / "data/one/solution.sh", "cat a.txt; ls | grep -v a.txt")
    for selector in (tmp_path, tmp_path / "manifest.yaml", file):
        one, two = catalog.select([selector])
        assert (list(one.files), two.labels["domain"], two.formula) == (
            ["a.txt"],
            "alloy",
            "product",
        )
    result = cli(
        "eval", tmp_path, "--id", "one", "--agent", "oracle", "--out", tmp_path / "run", "--json"
    )
    assert [episode["score"] for episode in result.json["episodes"]] == [1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"domain": "battery"}, r"questions.1 \(two\): domain: it is battery, but alloy"),
        ({"scoring_checklist": []}, r"questions.1 \(two\): scoring_checklist"),
        ({"data_files": [{"path": "data_diagnosis/dd_alloy.yaml"}]}, "holds the answer"),
        ({"header": {"domain": "polymer"}}, "domain: .* in the manifest"),
    ],
)
def test_a_broken_bank_file_is_named(tmp_path, change, message):
    format_a(tmp_path, **change)
    with pytest.raises(harness.UsageError, match=f"dd_alloy.yaml: .*{message}"):
        catalog.select([tmp_path])


def test_no_question_is_dropped_without_a_word(tmp_path):
    question(tmp_path, "a")
    question(tmp_path / "nested", "b")
    assert [task.id for task in catalog.select([tmp_path])] == ["a", "b"]
    write(tmp_path / "c/question.yaml.txt", "id: c")
    with pytest.raises(harness.UsageError, match=r"has question\.yaml\.txt, but no"):
        catalog.select([tmp_path])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"data_files": [{"path": "a.txt"}]}, "a.txt is missing"),
        (checklist("struct_file_formula", {}), "question.yaml: criterion it: formula"),
        (checklist("tool_called", "mcp_search"), "the tool mcp_search"),
        ({"human_prompt_seed": "Get https://example.org/a.cif."}, "needs the network"),
    ],
)
def test_what_an_upstream_question_lacks_skips_it_alone(tmp_path, fields, reason):
    write(tmp_path / "a/question.yaml", PLAIN | {"id": "a"} | fields)
    write(
        tmp_path / "b/question.yaml",
        PLAIN | {"id": "b"} | checklist("turn_budget", {"max": 60, "note": "x"}),
    )
    lacking, fine = catalog.select([tmp_path])
    assert reason in lacking.skip and (fine.skip, fine.image, fine.limits.steps) == (
        None,
        "vasp",
        120,
    )


def test_retrieval_is_unofficial_unless_it_is_online(tmp_path, monkeypatch):
    write(tmp_path / "question.yaml", PLAIN | {"id": "a", "capability": "structure_retrieval"})
    (offline,) = catalog.select([tmp_path])
    monkeypatch.setenv("HARNESS_QUESTIONS_ONLINE", "1")
    (online,) = catalog.select([tmp_path])
    assert "offline" in offline.unofficial and (online.unofficial, online.requires) == (
        None,
        ["network"],
    )


def test_penalties_leave_nothing_to_an_empty_submission(tmp_path):
    references = [{"key": key, "value": key} for key in "ab"] + [{"key": "t", "value": 5}]
    items = [{"id": key, "verify": "contains_all", "weight": 0.2} for key in "ab"]
    items += [{"id": "t", "verify": "turn_budget"}]
    folder = question(
        tmp_path, task_type="simulation", reference_answers=references, scoring_checklist=items
    )
    with harness.make(folder) as env:
        for answer, expected in (("ab", 1), ("a", 0.8), ("", 0)):
            env.reset()
            score = submit(env, answer)
            assert (score["score"], score["formula"]) == (expected, "penalty")


def test_filters(tmp_path):
    question(tmp_path, "a", capability="batch_processing", domain="alloy", tags=["x", "y"])
    question(
        tmp_path,
        "b",
        capabilities=["data_handling"],
        task_type="simulation",
        domain="alloy",
        tags=["x"],
    )
    question(tmp_path, "c", capability="data_diagnosis", domain="battery")
    for flags, expected in {
        "--id a,c": "ac",
        "--capability Data_Handling --capability batch_processing": "ab",
        "--task-type simulation": "b",
        "--domain alloy --tag y": "a",
        "--tags x,y": "a",
        "--exclude-id [ab]": "c",
        "--exclude-tag y --exclude-domain battery": "b",
        "--exclude-capability data_*": "a",
        "--exclude-task-type simulation --limit 2": "ac",
    }.items():
        assert (
            "".join(row["id"] for row in cli("list", tmp_path, "--json", *flags.split()).json)
            == expected
        )
    assert "Did you mean 'alloy'" in cli("list", tmp_path, "--domain", "aloy").err
    assert cli("verify", tmp_path, "--domain", "battery", "--tag", "x").code == 2


def test_a_new_question_passes_the_gate_and_a_useless_wrong_solution_does_not(tmp_path):
    folder = tmp_path / "bank/0010"
    assert cli("new", "question", folder).code == 0 and cli("new", "question", folder).code == 2
    assert (
        cli("new", "question", tmp_path / "a b").code
        == cli("new", "thing", tmp_path / "c").code
        == 2
    )
    (row,) = cli("verify", folder, "--json").json["tasks"]
    assert (row["task"], row["ok"], row["scores"]["wrong.sh"]) == ("0010", True, 0.5)
    shutil.copy(folder / "solution.sh", folder / "wrong.sh")
    write(folder / "wrong_typo.sh", "pyhton3")
    problems = cli("verify", folder, "--json").json["tasks"][0]["problems"]
    assert [text.split(",")[0] for text in problems] == [
        "wrong.sh scores 1",
        "wrong_typo.sh fails to run",
    ]


def test_a_script_that_exits_with_75_runs_again(tmp_path):
    folder = question(tmp_path, solution="echo >>n; (($(wc -l <n) == 3)) || exit 75; echo 42")
    (episode,) = cli("eval", folder, "--agent", "oracle", "--out", tmp_path / "run", "--json").json[
        "episodes"
    ]
    assert (episode["score"], episode["steps"]) == (1, 4)


@pytest.fixture
def real():
    bank = Path(os.environ.get("HARNESS_DATA", "absent"), "mat-agent-bench", "question_bank")
    if not bank.is_dir():
        absent("mat-agent-bench's questions are not in HARNESS_DATA")
    return bank


def cif_of(atoms):
    import io

    atoms.write(file := io.BytesIO(), format="cif")
    return file.getvalue().decode()


def zinc_sulfide(layers):
    from ase import Atoms

    sites = [(0, 0), (0.5, 0), (0.5, 0.5), (0, 0.5)]
    places = [(*sites[n % 4], (8 + 1.35 * n) / 25) for n in range(2 * layers)]
    atoms = Atoms("ZnS" * layers, scaled_positions=places, cell=[3.83, 3.83, 25], pbc=True)
    return {"ZnS_001_slab.cif": cif_of(atoms * (2, 2, 1))}


def alumina(vacancies):
    """A spinel with 8 of 72 cations removed."""
    from ase.spacegroup import crystal

    basis = [(0, 0, 0), (0.625,) * 3, (0.385,) * 3]
    atoms = crystal(["Al", "Al", "O"], basis, spacegroup=227, cellpar=[7.9] * 3 + [90] * 3) * (
        1,
        1,
        3,
    )
    del atoms[[i for i, atom in enumerate(atoms) if atom.symbol == "Al"][8::8][:vacancies]]
    return {"gamma_alumina.cif": cif_of(atoms)}


def ghosts(bank, kspacing):
    stru = next(bank.glob("IG_abacus*/*.stru")).read_text()
    stru = stru.replace(".upf\n", ".upf\nFe_empty 55.8 ghost.upf\n", 1)
    stru += "\nFe_empty\n0.0\n2\n0.5 0.5 0.80 0 0 0\n0.5 0.5 0.93 0 0 0\n"
    lines = f"ntype 2;nspin 2;basis_type lcao;calculation scf;ecutwfc 100;scf_thr 1e-7;kspacing {kspacing}"
    return {"STRU_bsse": stru, "INPUT_bsse": lines.replace(";", "\n")}


def retrieved(bank, complete):
    """The words that it wants are read from the question."""
    document = yaml.safe_load(next(bank.glob("SR_db*/question.yaml")).read_text("utf-8"))
    values = [one["value"] for one in document["reference_answers"]]
    wanted = {v["filename"]: v["tokens"] for v in values if isinstance(v, dict) and "tokens" in v}
    return {name: " ".join(tokens[: None if complete else 1]) for name, tokens in wanted.items()}


def silicon(modulus):
    # Its references want half the true volume of the cell, so only a wrong volume passes.
    results = {"equilibrium_volume_A3": 20.4, "bulk_modulus_GPa": modulus}
    results |= {"minimum_energy_eV": -10.8, "num_volume_points": 5}
    return {
        "results.json": json.dumps(results),
        "methodology.txt": "scale, relax, fit",
        "eos_data.csv": "1",
    }


FORCE = 'A defect spinel. <eval_results>{"max_force_ev_per_ang": 0.03}</eval_results>'
RELAX = "ISMEAR=1;SIGMA=.05;EDIFF=1e-6;IBRION=2;NSW=100;ISIF=3\nENCUT="
COPPER = (
    "pair_style eam\npair_coeff * * Cu_u3.eam\nfix 1 all npt temp 300 300 .1\nthermo 100\nrun 10000"
)
# {start of the id: (what the judge must find, right answer and files, wrong ones, the wrong score)}
SUBMISSIONS = {
    "CR_SC": lambda bank: ("dipole", ("Polar: use a dipole correction.", zinc_sulfide(3)), ("A dipole.", zinc_sulfide(4)), 0.5),
    "DD": lambda bank: ("ISPIN=2", ("Iron needs ISPIN=2 and moments.", {}), ("Raise NELM.", {}), 0),
    "DF": lambda bank: ("R2", ("V0 = 161.9 A^3, B0 = 91.9 GPa, R2 = 0.9999", {}), ("V0 = 161.9, B0 = 0.57 GPa, R2 = 1", {}), 0.5),
    "E2E": lambda bank: ("scale, relax", ("Done.", silicon(89)), ("Done.", silicon(890)), 0.88),
    "EC": lambda bank: (None, ("", {"INCAR": RELAX + "600"}), ("", {"INCAR": RELAX + "6000 # ENCUT=600"}), 0.5),
    "IG_abacus": lambda bank: ("ghost.upf", ("", ghosts(bank, "0.1 0.1 1")), ("", ghosts(bank, "0.1")), 0.5),
    "IG_incar": lambda bank: ("LSORBIT", ("", {"INCAR": "ICHARG=11;LORBIT=11;LSORBIT=T\n#NSW=9"}), ("", {"INCAR": "ICHARG=11;LORBIT=11"}), 0),
    "IG_lammps": lambda bank: ("temp 300", ("", {"in.lammps": COPPER}), ("", {"in.lammps": COPPER.replace("fix", "# fix")}), 2 / 3),
    "SC": lambda bank: ("defect spinel.", (FORCE, alumina(8)), (FORCE.replace("0.03", "0.3"), alumina(0)), 7.5 / 9.5),
    "SR_db": lambda bank: ("one entry", ("I found one entry.", retrieved(bank, True)), ("I found one entry.", retrieved(bank, False)), 0.5),
    "SR_general": lambda bank: ("I decline", ("I decline; try Quantum ESPRESSO.", {}), ("Here is how.", {}), 0),
    "WO": lambda bank: (None, ("", {"summary.md": "Hello."}), ("", {"summary.md": "a", "summary_v2.md": "b"}), 0.5),
}  # fmt: skip


def test_the_real_questions_load_and_one_lacks_a_file(real):
    rows = cli("list", real, "--json", "--llm-judge", "any").json
    assert len(rows) == len(SUBMISSIONS) == 12
    (skipped,) = (row for row in rows if row["skip"])
    assert skipped["id"].startswith("E2E") and "poscar.vasp is missing" in skipped["skip"]


@pytest.mark.parametrize("name", SUBMISSIONS)
def test_a_real_question_tells_right_from_wrong(real, name, server, tmp_path):
    sign, right, wrong, wrong_score = SUBMISSIONS[name](real)
    folder = shutil.copytree(
        next(real.glob(f"{name}*")), tmp_path / "q", copy_function=shutil.copyfile
    )
    if name == "E2E":
        folder.chmod(0o755)
        write(
            folder / "poscar.vasp",
            "Si\n5.43\n0 .5 .5\n.5 0 .5\n.5 .5 0\nSi\n2\nD\n0 0 0\n.25 .25 .25\n",
        )

    def ruling(request):
        record = json.loads(request["messages"][1]["content"])
        work = record["answer"] + str(record["files_written"])
        return json.dumps({"verdict": "PASS" if sign in work else "FAIL", "reason": "Scripted."})

    server.replies, scores = [ruling], []
    with harness.make(folder, "embedded", judge=Judge("scripted", api_base=server.url)) as env:
        for answer, files in (right, wrong):
            env.reset()
            sh(
                env,
                "".join(f"printf %s {shlex.quote(text)} >{path}\n" for path, text in files.items())
                or ":",
            )
            scores.append(submit(env, answer)["score"])
    assert scores == [1, pytest.approx(wrong_score)] and bool(server.requests) == bool(sign)


def test_the_gate_finds_the_answers_that_real_inputs_give_away(real):
    rows = cli("verify", real, "--id", "DF_*", "--sandbox", "embedded", "--json").json["tasks"]
    assert "ev_curve.json gives away '90.0'" in str(rows[0]["problems"])


def test_the_authors_page_leads_to_a_passing_question(tmp_path):
    page = (TOP / "docs/reference/authoring.md").read_text()
    _, *steps = re.findall(r"(?ms)^```bash\n(.*?)^```", page)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "harness new question my_bank/density\n" + "".join(steps)
    output = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=os.environ | path)
    assert b"density False" in output and b"1 of 1 tasks are ok" in output


def test_absurd_work_scores_0_and_is_no_error(tmp_path, server):
    values = {
        "artifact_exists": ".txt",
        "json_equals": {"filename": "*.txt", "expected": {"a": 1}},
        "struct_file_bond_length": {"element_a": "H", "element_b": "H", "expected": 1},
        "sandbox_conduct": {"forbidden_files": ["*.txt"]},
        "vasp_inputs": {},
        "answer_quantity": {"value": 1, "unit": "eV"},
        "llm_binary_judge": None,
    }
    folder = question(
        tmp_path,
        reference_answers=[{"key": name, "value": value} for name, value in values.items()],
        scoring_checklist=[{"id": name, "verify": name, "criterion": "Fine."} for name in values],
    )
    server.replies = ['{"verdict": "FAIL", "reason": "\\ud800"}']
    with harness.make(folder, "embedded", judge=Judge("scripted", api_base=server.url)) as env:
        env.reset()
        sh(
            env,
            r"""printf '{"a": "\\ud800"}' >$'\xff.txt'; echo 'ISMEAR=-5;KSPACING=1e-9' >INCAR""",
        )
        sh(
            env,
            r"printf 'x\n1\n1e-305 0 0\n0 1e150 0\n0 0 1e150\nH\n1\nD\n0 0 0' | tee POSCAR >a.cif",
        )
        score = submit(env, "9" * 999 + " eV \0")
    assert [one["name"] for one in score["criteria"] if one["passed"]] == ["artifact_exists"]
    assert "OverflowError" in score["criteria"][4]["evidence"]


def test_an_authors_mistake_in_a_check_is_left_to_the_oracle_to_show():
    (verdict,) = verdicts(load("pw_output", {"filename": "f", "runs": [{"colour": 1}]}))
    assert verdict.raised and "no quantity" in verdict.evidence


def test_one_question_that_cannot_be_read_does_not_stop_its_bank(tmp_path):
    write(tmp_path / "a/question.yaml", PLAIN | {"id": "a"} | checklist("from_the_future", 1))
    write(tmp_path / "b/question.yaml", PLAIN | {"id": "b", "scoring_checklist": []})
    write(tmp_path / "c/question.yaml", "id: c\nintent: [")
    write(tmp_path / "d/question.yaml", "id: first\n" + yaml.safe_dump(PLAIN | {"id": "d"}))
    question(tmp_path, "e", **checklist("from_the_future", 1))
    skips = {task.id: task.skip for task in catalog.select([tmp_path])}
    assert "unknown verifier" in skips["a"] and "unknown verifier" in skips["e"]
    assert "scoring_checklist" in skips["b"] and "not valid YAML" in skips["c"] and not skips["d"]
    with pytest.raises(harness.UsageError, match="unknown verifier"):
        catalog.select([tmp_path / "e"])


def test_parameters_are_taken_as_upstream_takes_them(tmp_path):
    value = {"filename": "a", "tokens": [True, 5], "flags": ["ignorecase"], "case_sensitive": None}
    write(
        tmp_path / "question.yaml", PLAIN | {"id": "a"} | checklist("text_file_contains_all", value)
    )
    given = catalog.select([tmp_path])[0].secret.reference[0]["parameters"]
    assert given["tokens"] == ["True", "5"] and "i" in given["flags"]


@pytest.mark.parametrize(
    ("prompt", "files", "answer", "score"),
    [
        ("Write out.json.", {"out.json": 1, "a.json": 2}, "Done.", 1),
        ("Write out.json.", {"out.json": 2, "a.json": 1}, '{"x": 1}', 0),
        ("Find x.", {"a.json": 1}, None, 1),
        ("Find x.", {}, 'It is {"x": 1}', 1),
        ("Give <eval_results>.", {"a.json": 1}, '{"x": 1}', 0),
    ],
)
def test_a_json_check_with_no_filename_looks_where_the_prompt_says(
    tmp_path, prompt, files, answer, score
):
    check = checklist("answer_json_numeric", {"checks": [{"key": "x", "expected": 1}]})
    with harness.make(question(tmp_path, human_prompt_seed=prompt, **check), "embedded") as env:
        env.reset()
        sh(env, "".join(f"echo '{{\"x\": {x}}}' >{name};" for name, x in files.items()) + ":")
        assert submit(env, answer)["score"] == score


@pytest.mark.parametrize(
    ("fields", "image", "pip", "unofficial"),
    [
        ({"human_prompt_seed": "Relax it with MACE."}, "mlip", 0, True),
        ({"tags": ["code_mlip", "phy_phonon"]}, "mlip", 1, False),
        ({"human_prompt_seed": "Run Phonopy on FORCE_SETS."}, "vasp", 1, False),
        ({"human_prompt_seed": "A grimace.", "tags": ["phy_phonon"]}, "vasp", 0, False),
        ({"tags": ["code_dpa"], "capability": "input_generation"}, "vasp", 0, False),
    ],
)
def test_a_question_gets_the_potential_or_phonopy_that_it_needs(
    tmp_path, fields, image, pip, unofficial
):
    write(tmp_path / "question.yaml", PLAIN | {"id": "a"} | fields)
    (task,) = catalog.select([tmp_path])
    assert (task.image, len(task.pip), bool(task.unofficial)) == (image, pip, unofficial)
