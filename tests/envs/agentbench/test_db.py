"""AgentBench's database environment."""

import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.agentbench.db.inside import database
from harness.envs.agentbench.db.inside.reads import strict, tolerant
from harness.envs.agentbench.db.inside.writes import table_hash
from harness.envs.agentbench.db.protocol import parse
from harness.tasks import catalog
from support.games import named, only
from support.helpers import cli, submit
from support.needs import available

READ, INSERT, UPDATE = "db-test-000", "db-test-104", "db-test-278"
OPERATE = "Let me look.\nAction: Operation\n```sql\n{}\n```".format


@pytest.fixture
def play(agentbench):
    available("docker")
    envs = []

    def make(task, **options):
        task = named(task) if isinstance(task, str) else task
        envs.append(env := harness.make(task, "docker", **options))
        env.reset(seed=0)
        return env

    yield make
    for env in envs:
        env.close()


def sql(env, query):
    return env.step({"tool": "sql", "args": {"query": query}})[0]


def test_the_splits(agentbench):
    for split, size in (("dev", 20), ("test", 100)):
        categories = [task.labels["category"] for task in catalog.select([f"db:{split}"])]
        assert categories == ["SELECT"] * size + ["INSERT"] * size + ["UPDATE"] * size


def test_every_label_passes_both_rules_and_no_write_passes_untouched(agentbench):
    for task in catalog.select(["db"]):
        reference = task.secret.reference
        if task.labels["category"] == "SELECT":
            answer = json.dumps(reference, ensure_ascii=False)
            assert strict(answer, reference) and tolerant(answer, reference)
        else:
            rows = [tuple(map(str, row)) for row in reference["table"]["rows"]]
            assert table_hash(rows) != reference["hash"]


def test_the_oracle_and_the_null_agent_on_a_sample(play, tmp_path):
    # A table that cannot be made, a slash in a name, a number compared with text, a wrong hash.
    expected = {"db-dev-005": 1, "db-test-053": 1, INSERT: 1, UPDATE: 1, "db-test-225": 0}
    for agent, scores in (("oracle", expected), ("null", {INSERT: 0, "db-test-036": 0})):
        flags = ["--agent", agent, "--sandbox", "docker", "--out", tmp_path / agent, "--json"]
        episodes = cli("eval", *only(*scores), *flags).json["episodes"]
        assert {one["task"]: one["score"] for one in episodes} == scores
    # The label is "none", and no answer is not that, even by the tolerant rule.
    assert episodes[0]["criteria"] == {"official": 0, "tolerant": 0}
    assert "db-test-225. Its stored hash" in cli("report", tmp_path / "oracle").out


@pytest.mark.parametrize(
    ("answer", "labels", "verdicts"),
    [
        (' ["5"]', ["5.0"], (True, True)),
        (" 5", ["5.0"], (True, True)),
        ("[5.004]", ["5.0"], (False, True)),
        ("[5.02]", ["5.0"], (False, False)),
        ('["b", "a", "a"]', ["a", "b"], (True, True)),
        ("[2, 1]", ["1", "2"], (False, True)),
        ("[1, 1, 2]", ["1", "2"], (False, False)),
        ('["a", "b"]', ["a"], (False, False)),
        ('["1,200"]', ["1200"], (False, True)),
        ('["45%"]', ["45"], (False, True)),
        ("[(293.0,)]", ["293"], (False, True)),
        ('[Oslo, "a, b"]', ["Oslo", "a, b"], (False, True)),
        ("Oslo", ["Oslo"], (True, True)),
        (" Oslo", ["Oslo"], (False, True)),
        ('["oslo"]', ["Oslo"], (False, False)),
        ("[None]", ["0.0"], (False, True)),
        ("", ["none"], (False, True)),
        ("[]", ["none"], (False, False)),
        ("[2 + 3]", ["5"], (False, False)),
        ("[[], {}]", ["a", "b"], (False, False)),
        ("[0x" + "f" * 9000 + "]", ["5"], (False, False)),
        ("[" * 5000 + "]" * 5000, ["5"], (False, False)),
        ("-" * 9000 + "5", ["5"], (False, False)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_two_read_rules(answer, labels, verdicts):
    assert (strict(answer, labels), tolerant(answer, labels)) == verdicts


def test_an_answer_is_never_run_as_code(tmp_path):
    """Upstream's user report 234."""
    answer = f"[open({str(tmp_path / 'ran')!r}, 'w').close() or 'a']"
    assert not strict(answer, ["a"]) and not tolerant(answer, ["a"])
    assert not list(tmp_path.iterdir())


@given(st.text("[](){}'\",\\ \n\0-.e%019nax:*", max_size=30))
def test_any_text_gets_a_verdict_and_no_reply_breaks_the_parser(text):
    assert not strict(text, ["Oslo"]) and not tolerant(text, ["Oslo", "7"])
    assert parse(f"Action: Answer\nFinal Answer:{text}")["args"] == {"answer": text.split("\n")[0]}


def test_a_write_that_looks_right_shows_the_rows_that_differ(play):
    """Upstream's user report 108."""
    env = play(INSERT)
    assert sql(env, env.task.secret.reference["sql"].replace("'1989'", "'1989 '")) == "[]"
    (verdict,) = submit(env)["criteria"]
    assert not verdict["score"] and "1 missing, 1 unexpected" in verdict["reason"]
    missing, unexpected = (verdict["evidence"][key] for key in ("missing", "unexpected"))
    assert [row[:2] for row in missing] == [["Kamala Harris", "1989"]]
    assert [row[:2] for row in unexpected] == [["Kamala Harris", "1989 "]]


def test_forks_and_resets_each_have_a_database_of_their_own(play):
    env = play(INSERT)
    count = "SELECT COUNT(*) FROM Politicians"
    before = sql(env, count)
    sql(env, env.task.secret.reference["sql"])
    sql(env, "CREATE TABLE notes (n INT) ENGINE=MEMORY; INSERT INTO notes VALUES (7)")
    first, second = env.fork(2)
    with first, second:
        assert sql(first, "DELETE FROM Politicians") == "[]" and sql(first, count) == "[(0,)]"
        assert sql(second, count) == sql(env, count) != before
        assert sql(second, "SELECT * FROM notes") == "[(7,)]"
        assert [submit(one)["score"] for one in (first, second, env)] == [0, 1, 1]
    env.reset(seed=0)
    assert sql(env, count) == before and sql(env, "SHOW TABLES") == "[('Politicians',)]"


def test_an_endless_statement_is_interrupted_and_the_next_one_runs(play):
    @harness.tool
    def allow(seconds: int) -> None:
        """Change the limit.

        Args:
            seconds: For each statement.
        """
        database.STATEMENT_SECONDS = seconds

    (task,) = named(INSERT)
    assert task.limits.command_seconds > database.STATEMENT_SECONDS
    env = play(dataclasses.replace(task, tools=[*task.tools, allow]))
    env.step({"tool": "allow", "args": {"seconds": 1}})
    endless = "BEGIN NOT ATOMIC LOOP DO SLEEP(1); END LOOP; END"
    assert sql(env, endless).startswith("Error 1969: Query execution was interrupted")
    env.step({"tool": "allow", "args": {"seconds": database.STATEMENT_SECONDS}})
    assert sql(env, "SELECT 1") == "[(1,)]"


def test_the_agent_has_its_database_and_nothing_else(play):
    env = play(INSERT)
    for query in (
        "SHUTDOWN",
        "SELECT * FROM mysql.user",
        "SELECT 1 INTO OUTFILE '/opt/sql/data/x'",
        "SET GLOBAL event_scheduler = ON",
        "CREATE DATABASE `the expected table`",
    ):
        assert "denied" in sql(env, query)
    assert sql(env, "SELECT LOAD_FILE('/etc/passwd'), @@skip_networking") == "[(None, 1)]"
    assert sql(env, "SELECT 'é' = 'E', 'a ' = 'a'") == "[(1, 0)]"
    assert sql(env, "SELECT * FROM seq_1_to_50000").endswith("more rows]")
    assert sql(env, "SELEC").startswith("Error 1064")


@pytest.mark.parametrize(
    "query", ["SET PASSWORD = PASSWORD('x')", "UPDATE Politicians SET Name = 0xEDA080"]
)
def test_a_table_that_the_agent_has_made_unreadable_scores_0(play, query):
    env = play(INSERT)
    assert sql(env, query) == "[]"
    assert "cannot be read" in submit(env)["criteria"][0]["reason"]


def test_a_server_that_does_not_start_is_an_error_and_no_empty_answer(play):
    """Upstream's user reports 145 and 146."""
    (task,) = named(READ)
    (server,) = task.services
    late = dataclasses.replace(server, start=f"sleep 1; {server.start}")
    assert sql(play(dataclasses.replace(task, services=[late])), "SELECT 1") == "[(1,)]"
    dead = dataclasses.replace(server, start=f"{server.start} --datadir=/nowhere")
    with pytest.raises(harness.SandboxError, match="did not become ready"):
        play(dataclasses.replace(task, services=[dead]))


def test_a_server_that_has_gone_is_not_a_failed_statement(play):
    (task,) = named(READ)
    env = play(dataclasses.replace(task, bash=True, root=True))
    env.step({"tool": "bash", "args": {"command": "rm /opt/sql/socket"}})
    with pytest.raises(harness.SandboxError, match="server has gone"):
        sql(env, "SELECT 1")
    assert env.trajectory.undecided


def test_the_text_protocol(play):
    env = play(READ, protocol="agentbench")
    text, *_, info = env.step(OPERATE("SELECT *\nFROM seq_1_to_500;"))
    assert text == str([(n,) for n in range(1, 501)])[:800] + "[TRUNCATED]"
    assert [one["role"] for one in info["messages"]] == ["user", "assistant"] * 2 + ["user"]
    assert "submit" not in info["messages"][2]["content"]
    for _ in range(14):
        assert env.step(OPERATE("SELECT 1"))[:4] == ("[(1,)]", 0, False, False)
    label = json.dumps(env.unwrapped.task.secret.reference)
    # The reply after the 15th statement can only answer.
    assert env.step(f"{OPERATE('SELECT 1')}\nFinal Answer: {label}")[1:3] == (1, True)


def test_one_statement_too_many_runs_out_of_rounds(play):
    env = play(UPDATE, protocol="agentbench")
    *_, last = (env.step(OPERATE("SELECT 1")) for _ in range(16))
    assert (last[3], env.trajectory.ending, len(env.trajectory.steps)) == (True, "rounds", 15)


def test_a_write_counts_however_the_episode_ends(play):
    env = play(UPDATE, protocol="agentbench")
    env.step(OPERATE(env.unwrapped.task.secret.reference["sql"]))
    _, reward, _, _, info = env.step("That is all.")
    assert (reward, info["ending"]) == (1, "invalid_reply")


@pytest.mark.parametrize(
    ("reply", "call"),
    [
        (OPERATE("a\nb") + "\n```sql\nc\n```", {"tool": "sql", "args": {"query": "a b"}}),
        ("Done.\nFinal Answer: [1]", {"tool": "submit", "args": {"answer": " [1]"}}),
        ("Final Answer: [1]", None),
        ("Action: Operation\nSELECT 1\nFinal Answer: [1]", None),
        ("Action: Answer\n" + OPERATE("a"), None),
    ],
)
def test_replies(reply, call):
    assert parse(reply) == call
