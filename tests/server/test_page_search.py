"""What a search finds and for whom, and what Markdown may become."""

import re
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.reports.run_cache import current
from harness.runs.store import Store
from harness.server.app import create_app
from harness.server.settings import Settings
from harness.server.ui import causes, instances, prose, search, viewer
from support import browsed
from support.page_helpers import MARKUP

LOCAL, PASSWORD = viewer._Local([]), "long enough"
TEXTS = st.text("aAb %_\\'\"\n.(é", max_size=6)


def found(folder, *query):
    return search.index(folder, current(folder), LOCAL).counts(search.Query(*query))


@settings(max_examples=20)
@given(
    outputs=st.lists(TEXTS, min_size=1, max_size=4), wanted=st.lists(TEXTS.filter(len), max_size=4)
)
def test_any_text_is_taken_literally_as_the_run_grows(tmp_path_factory, outputs, wanted):
    folder = tmp_path_factory.mktemp("run")
    with Store(folder, write=True) as store:
        store.plan(browsed.FIXED, [], {"a": "h"}, len(outputs))
        for trial, output in enumerate(outputs):
            browsed.add(store, browsed.episode("a", trial, events=[browsed.step("", output)]))
            for text in filter(None, [*wanted, outputs[-1]]):
                so_far = enumerate(outputs[: trial + 1], 1)
                expected = {n: 1 for n, one in so_far if text.lower() in one.lower()}
                assert found(folder, text, "observations") == expected


def test_each_kind_of_passage_is_searched(tmp_path):
    thought = {"choices": [{"message": {"reasoning_content": "pondering \ud800"}}]}
    events = [browsed.call("spoken").model_copy(update={"response": thought})]
    events += [browsed.call("odd").model_copy(update={"request": {"in chat": float("nan")}})]
    events += [browsed.step('grep "x y"', "\0 \x1b[1mbold\x1b[0m face")]
    with Store(tmp_path, write=True) as store:
        store.plan(browsed.FIXED, [], {"a": "h"}, 1)
        browsed.add(store, browsed.episode("a", score=0, events=events, answer="4.21"))
    kinds = ("actions", "observations", "replies", "reasons")
    places = dict.fromkeys(("spoken", "pondering", "odd"), "replies") | {"off by": "reasons"}
    places |= {'"x y"': "actions", "4.21": "actions", "bold face": "observations", "in chat": ""}
    assert {t: "".join(k for k in kinds if found(tmp_path, t, k)) for t in places} == places


def test_a_participant_finds_no_reference_and_no_one_elses_episode(tmp_path):
    app = create_app(Settings(store=tmp_path))
    server, runs = app.state.server, {}
    with TestClient(app, "http://127.0.0.1") as client:

        def log_in(name):
            client.cookies.clear()
            client.post("/login", data={"name": name, "password": PASSWORD})

        for name in ("alice", "bob"):
            server.accounts.register(name, PASSWORD)
            log_in(name)
            run = server.runs.create(server.accounts.by_login(*client.cookies.values()), "episodes")
            runs[name] = browsed.write(run.folder).name
        server.accounts.make_operator("root", PASSWORD)
        own, other = f"/runs/{runs['bob']}", f"/runs/{runs['alice']}"

        def count(text):
            return re.search(r"<b>(\d+) of 23 ep", client.get(own, params={"text": text}).text)[1]

        log_in("root")  # first, so that whatever is kept in memory is the operator's
        assert count(browsed.SECRET) == "5"  # four errors, and a judge
        hidden = re.search(r'cause=(\w+)#list" title="The provider', client.get(own).text)[1]
        log_in("bob")
        assert (count(browsed.SECRET), count("answered"), count("jq")) == ("0", "0", "3")
        assert "<b>0 of 23" in client.get(own, params={"cause": hidden}).text
        pair = "/beside?whole=1&episode={}.19&episode={}.4"
        pages = [f"{own}?view={view}" for view in ("episodes", "tasks", "failures")]
        pages += [f"{own}/episodes/{n}?view=episodes&text=ry" for n in (4, 19)]
        for path in [*pages, pair.format(runs["bob"], runs["bob"])]:
            reply = client.get(path)
            assert reply.status_code == 200 and browsed.SECRET not in reply.text, path
        closed = [f"{own}/episodes/19/events/2/text", pair.format(runs["bob"], runs["alice"])]
        closed += [other + end for end in ("?text=jq", "/index", "/episodes/19/files/0/text")]
        assert [client.get(path).status_code for path in closed] == [404] * 5


class Tags(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.names = set()
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *(name for name, _ in attributes)}


PIECES = [MARKUP, "$", "$$", r"\(", r"\)", r"\[", r"\]", "{", "}", "\n", "\n\n", "```", "x", " "]
PIECES += [r"\text{", r"\href{//x}", r"\style{a:b}", r"\color{red}", "&#x3C;", "![a](//x)", "|-:|"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=10), st.sampled_from(["", "$", "$$"]))
def test_markdown_never_gives_a_link_a_style_or_the_agents_own_markup(pieces, around):
    names = Tags(prose.markdown(around + "".join(pieces) + around)).names
    assert not names & {"a", "b", "img", "href", "src", "style", "id", "onerror"}


@pytest.mark.parametrize(
    "source",
    ["$5 and $10", "awk '{print $1,$2}'", "$HOME/$USER", "[a](http://x) <x> &amp;", "[a]: /b"],
)
def test_what_is_no_formula_stays_as_it_was_typed(source):
    assert prose.markdown(source).striptags() == source


@pytest.mark.parametrize(
    "formula", [r"\newcommand{\a}{\a\a}\a", "{" * 999 + "}" * 999, r"\left( x", "x" * 2001]
)
def test_a_formula_past_the_limits_is_shown_as_its_source(formula):
    assert f"<code>{formula}</code>" in prose.markdown(f"${formula}$")


@pytest.mark.parametrize(
    "source",
    [
        *("2*3*4", "2**3**4", "*.txt and *.log", "__init__.py", "*OH to O*", "**/a and b/**"),
        *(r"\\host\_x \* y", "> 5 eV", "~~5 or 6~~", "$5-$10", "|a| |-| |1|2|"),
    ],
)
def test_signs_in_prose_stay(source):
    assert prose.markdown(source.replace("| |", "|\n|")).striptags() == source


def test_lists_keep_their_numbers_and_bold_is_bold():
    shown = prose.markdown("3. **a**: b\n7. c")
    assert '<li value="7">' in shown and "<strong>a</strong>" in shown


@pytest.mark.parametrize(
    "formula",
    [
        *(r"\ce{H2O}", r"\cancel{3}x", r"1\phantom{2}", r"a \\ b", "50% x", r"\mathbf{ab}"),
        r"\begin{foo}a\end{foo}",
    ],
)
def test_a_formula_that_would_change_is_shown_as_its_source(formula):
    assert f"<code>{formula}</code>" in prose.markdown(f"${formula}$")


def test_common_formulas_are_set():
    rows = prose.markdown(r"$$\begin{aligned} a &= b \\ c &= d \end{aligned}$$")
    assert rows.count("<mtr>") == 2 and rows.striptags() == "a=bc=d"
    assert prose.markdown(r"$3.6\,\text{\AA}$").striptags() == "3.6Å"
    assert 'class="boxed"' in prose.markdown(r"$\boxed{42}$")
    for formula in (r"\left(\frac{a}{\sqrt{2}}\right)^2", r"\sum_{i=1}^N \bar{x}_i \times 5\%"):
        assert "<math" in prose.markdown(f"${formula}$")


def test_a_cause_leads_with_its_error_and_a_criterion_has_its_message():
    row = {"status": "error", "undecided": True, "reason": "Raised 7", "ending": None, "score": 0}
    failed = row | {"status": "scored", "undecided": False, "reason": "project: no file"}
    rows = [one | {"attempt": 1, "task": "t"} for one in (row, failed)]
    visitor = SimpleNamespace(trusted=True, reason=lambda status, reason: reason)
    found = causes._grouped(SimpleNamespace(episodes=rows), visitor)
    assert [one.summary for one in found] == [
        "Raised … (undecided: counts as 0)",
        "project: no file",
    ]


def test_unfinished_trials_leave_a_task_equal_so_far():
    assert instances.Instance("t", None, [{}] * 3, [0, 0]).equal_so_far
    assert not instances.Instance("t", None, [{}] * 3, [0, 1]).equal_so_far
