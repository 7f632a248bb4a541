"""A table of questions and answers as a selector."""

import csv
import gzip
import io
import json
import zipfile
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.tasks import catalog
from harness.tasks.hashing import content_hash
from support.helpers import cli

ROWS = [
    {"question": "Gap of Si, in eV?", "answer": "1.12"},
    {"question": 'Name the "blue" gem;\nin one word.', "answer": "sapphire"},
    {"question": "Atoms in an fcc cell?", "answer": "4"},
]
CLEAN = 'question,answer\n"Gap of Si, in eV?",1.12\n"Name the ""blue"" gem;\nin one word.",sapphire\nAtoms in an fcc cell?,4\n'
SAVED = 'sep=;\r\nMy quiz, v2;;\r\n;;\r\n Question ;ANSWER;\r\nGap of Si, in eV?;1,12;\r\n;;\r\n"Name the ""blue"" gem;\r\nin one word.";sapphire;\r\nAtoms in an fcc cell?; 4 ;\r\n;;\r\n'


def passes(task, answer):
    return bool(task.secret.grader(SimpleNamespace(answer=answer), task.secret.reference).score)


def oracles(task):
    steps = []
    task.secret.solution(SimpleNamespace(step=steps.append))
    return steps[0]["args"]["answer"]


def meaning(tasks):
    return [(task.id, task.prompt, task.secret.reference) for task in tasks]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("qa.csv", CLEAN.encode()),
        ("qa.CSV", SAVED.encode("utf-8-sig")),
        (
            "qa.tsv",
            SAVED.replace(";\r\nin", "@").replace(";", "\t").replace("@", ";\nin").encode("utf-16"),
        ),
        ("qa.csv.gz", gzip.compress(CLEAN.encode())),
        (
            "qa.jsonl",
            "\n\n".join(map(json.dumps, ROWS)).replace('"1.12"', "1.12").encode("utf-8-sig"),
        ),
        ("qa.json", json.dumps(ROWS, indent=1).replace("question", "Problem").encode()),
    ],
    ids=range(6),
)
def test_however_it_is_saved_it_loads_alike(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert meaning(catalog.select([tmp_path / name])) == meaning(harness.table(ROWS, name="qa"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_workbook_with_a_title(tmp_path):
    def cell(text):
        return (
            f"<c><v>{text}</v></c>"
            if text[0].isdigit()
            else f'<c t="inlineStr"><is><t>{text}</t></is></c>'
        )

    rows = [["My quiz"], [], ["Question", "Answer"], *(one.values() for one in ROWS)]
    sheet = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    links = '<Relationships><Relationship Id="a" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}" Target="{}"/></Relationships>'.format
    with zipfile.ZipFile(tmp_path / "row.xlsx", "w") as book:
        book.writestr("_rels/.rels", links("officeDocument", "xl/workbook.xml"))
        book.writestr(
            "xl/workbook.xml",
            '<workbook xmlns:r="r"><sheets><sheet name="A" r:id="a"/></sheets></workbook>',
        )
        book.writestr("xl/_rels/workbook.xml.rels", links("worksheet", "worksheets/sheet1.xml"))
        book.writestr(
            "xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{sheet}</sheetData></worksheet>"
        )
    assert meaning(catalog.select([tmp_path / "row.xlsx"])) == meaning(harness.table(ROWS))


def test_any_iterable_of_rows(tmp_path):
    import pandas
    import pyarrow.parquet

    pyarrow.parquet.write_table(arrow := pyarrow.Table.from_pylist(ROWS), tmp_path / "row.parquet")
    for rows in (iter(ROWS), pandas.DataFrame(ROWS), arrow, [tmp_path / "row.parquet"]):
        assert meaning(catalog.select(rows)) == meaning(harness.table(ROWS))


@given(
    st.lists(
        st.text(' ab,;"\n|é', min_size=1).map(lambda text: f"Q{text}?"), min_size=1, max_size=4
    ),
    st.sampled_from(",;\t"),
)
@settings(max_examples=30)
def test_no_text_is_lost_in_a_csv(tmp_path_factory, questions, mark):
    csv.writer(file := io.StringIO(), delimiter=mark).writerows(
        [["input", "target"], *([one, "x"] for one in questions)]
    )
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(file.getvalue())
    assert [task.prompt for task in harness.table(path)] == questions


@pytest.mark.parametrize(
    ("row", "right", "wrong"),
    [
        ({"answer": "3.61"}, ["It is 3.614.", "3.61 Å"], ["3.62", "3.61 or 4.05", ""]),
        ({"answer": 100}, ["100.0", "1e2"], ["100.2", "1000"]),
        ({"answer": "0.1"}, ["0.104"], ["0.14"]),
        ({"answer": "1,234"}, ["1234"], ["1.234"]),
        ({"answer": "1.12 eV"}, ["1120 meV", "1.12"], ["1.12 meV"]),
        ({"answer": 200, "tolerance": "2%", "unit": "GPa"}, ["0.203 TPa"], ["205"]),
        ({"answer": "5 nm", "verify": "answer_quantity"}, ["50 Å"], ["5"]),
        ({"answer": "First 2 and 3.\n#### 6"}, ["6"], ["2"]),
        ({"answer": "$1,200"}, ["1200", "It costs $1,200."], ["12"]),
        ({"answer": "1/3"}, ["0.3333", "\\frac{1}{3}"], ["0.3"]),
        ({"answer": "007"}, ["007"], ["7"]),
        ({"answer": "2H"}, ["2H"], ["2"]),
        ({"answer": "Fm-3m"}, ["It belongs to space group Fm-3m"], ["Fd-3m"]),
        ({"answer": True}, ["Yes."], ["no", "false"]),
        ({"answers": ["Fe", "iron"]}, ["Iron"], ["Ni"]),
        ({"answer": "Fe, Ni", "verifier": "contains_all"}, ["Ni and Fe"], ["Fe"]),
        ({"answer": [1, 1, 0], "verify": "answer_json"}, ["It is [1,1,0]"], ["[1, 0, 1]"]),
        (
            {"answer": 0, "choices": ["fcc", "bcc"]},
            ["A", "(A) fcc", "fcc", "The answer is **A**."],
            ["B", "A. bcc", "A or B"],
        ),
        ({"answer": "bcc", "A": "fcc", "B": "bcc"}, ["b"], ["A"]),
    ],
)
def test_how_an_answer_is_checked(row, right, wrong):
    (task,) = harness.table([{"question": "What is it?"} | row])
    assert [one for one in [oracles(task), *right] if not passes(task, one)] == []
    assert [one for one in [None, *wrong] if passes(task, one)] == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.csv",
            "question,answer\nA?,1\n\nB?,\nC, or D?,2",
            "2 of its 3 .*line 4: its answer is empty.*line 5: .*more cells",
        ),
        ("a.csv", 'question,answer\n"A?,1\nB?,2\n', "line 2: its quotes"),
        (
            "a.csv",
            "Frage;Antwort\nA?;1",
            "none of Frage, Antwort is the question: name it with question=",
        ),
        ("a.csv", "prompt,input,answer\nA,B,1", "'prompt' and 'input' could each be"),
        ("a.csv", "id,question,answer\nx,A?,1\nx,B?,2", "line 3: its id x is also that of line 2"),
        ("a.csv", "question;answer\nA?;1,234", "line 2: 1,234 can be read in two ways"),
        ("a.csv", "question,answer\nA?,#N/A", "missing value"),
        ("a.csv", "question,answer\n", "no row"),
        ("a.csv:verify=answer_number", "question,answer\nA?,blue", "needs a number"),
        ("a.csv:verify=exact", "question,answer\nA?,1", "no verifier 'exact'"),
        ("a.csv:anwser=x", "question,answer\nA?,1", "Did you mean 'answer'"),
        (
            "a.jsonl",
            '{"q": "A?", "a": 1}\n{"q": "B?", "a\n3\n',
            "line 2: it is not JSON.*line 3: it is no object",
        ),
        ("a.jsonl", '{"q": "A?", "answer": ["x", "y"]}', "its answer is a list"),
        ("a.jsonl", '{"q": "A?", "answer": 1, "choices": ["x", "y"]}', "first_choice"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, text, message):
    (tmp_path / name.partition(":")[0]).write_text(text)
    with pytest.raises(harness.UsageError, match=message):
        catalog.select([f"{tmp_path}/{name}"])


def test_a_judge_or_a_grader_of_ones_own():
    (judged,) = harness.table(ROWS[1:2], verify="llm_binary_judge")
    assert judged.secret.judged[0].notes == "Reference: sapphire" and content_hash(judged)
    (own,) = harness.table(ROWS[1:2], verify=lambda submission, answer: answer)
    assert own.secret.grader(None, own.secret.reference) == "sapphire" and content_hash(own)


def test_named_columns_are_remembered_by_the_run(tmp_path, monkeypatch):
    (tmp_path / "qa.csv").write_text("Frage, kurz;Lösung\nLücke von Si?;1,12\nErz?;Hämatit\n")
    monkeypatch.chdir(tmp_path)
    selector = "qa.csv:question=frage, kurz,answer=Lösung"
    for agent, score in (("null", 0), ("oracle", 1)):
        result = cli(
            "eval", selector, "--agent", agent, "--sandbox", "embedded", "--out", agent, "--json"
        )
        assert [one["score"] for one in result.json["episodes"]] == [score, score]
    monkeypatch.chdir("/")
    assert cli("replay", tmp_path / "oracle", "--json").json["summary"]["same"] == 2
