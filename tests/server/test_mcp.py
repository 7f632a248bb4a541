"""`harness mcp` and `cmd:` agents, with the SDK's own client."""

import asyncio
import base64
import importlib.resources
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from mcp import Client, StdioServerParameters

import harness
from harness.runs import agent
from harness.server import mcp
from support import remote_tasks
from support.helpers import checklist, cli, host_processes, question, spawn
from support.manual import blocks
from support.needs import available, eventually

# A command-line agent with no SDK to import. It keeps what it was handed, and submits its argument.
PLAYER = """
import json, os, sys, urllib.request
url = os.environ["HARNESS_MCP_URL"]
def call(name, **arguments):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))["result"]
seen = {"url": url, "argv": sys.argv[1:], "stdin": sys.stdin.read(), "config": json.load(open(os.environ["HARNESS_MCP_CONFIG"]))}
json.dump(seen, open(f"seen-{os.getpid()}.json", "w"))
call("bash", command="echo 42 > answer")
if sys.argv[1] == "crash":
    sys.exit(3)
call("submit", answer=sys.argv[1])
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    available("embedded")
    monkeypatch.chdir(tmp_path)
    Path("player.py").write_text(PLAYER)


def play(command, *flags):
    command = command.replace("PLAYER", f"{shlex.quote(sys.executable)} -S player.py")
    fixed = ["--sandbox", "embedded", "--out", "run", "--json"]
    return cli("eval", "./q", "--agent", f"cmd:{command}", *fixed, *flags)


def stdio(*flags):
    arguments = ["-m", "harness", "mcp", "./bank", "--sandbox", "embedded", "--out", "run", *flags]
    return Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    )


def scored(count):
    episodes = list(harness.load_run("run"))
    return len(episodes) == count and [(t.task, t.ending, t.score.score) for t in episodes]


def test_each_launch_on_stdio_plays_the_next_episode():
    question("bank", "a")
    question("bank", "b", **checklist("answer_number", 5))

    async def first():
        async with stdio() as client:
            assert "six times seven" in client.instructions
            assert [one.name for one in (await client.list_tools()).tools] == ["bash", "submit"]
            result = await client.call_tool("bash", {"command": "echo $((6 * 7))"})
            await client.call_tool("submit", {"answer": result.content[0].text.strip()})

    async def second():
        async with stdio() as client:
            await client.call_tool("bash", {"command": "true"})

    asyncio.run(first())
    assert scored(1) == [("a", "submitted", 1)]
    asyncio.run(second())
    assert eventually(lambda: scored(2)) == [("a", "submitted", 1), ("b", "stopped", 0)]
    assert cli("replay", "run", "--json").json["summary"]["same"] == 2


def test_a_server_whose_client_kills_it_still_grades():
    question(".")
    with spawn(
        "mcp", "./q", "--sandbox", "embedded", "--out", "run", stdin=-1, start_new_session=True
    ) as server:
        assert "Serving q" in server.stderr.readline()
        client = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        for number, call in enumerate(
            ({"method": "initialize", "params": client}, {"method": "tools/list"})
        ):
            print(
                json.dumps({"jsonrpc": "2.0", "id": number, **call}), file=server.stdin, flush=True
            )
            assert "result" in json.loads(server.stdout.readline())
        os.killpg(server.pid, signal.SIGKILL)
        server.stdin.close()
        assert eventually(lambda: scored(1)) == [("q", "stopped", 0)]


def test_an_episode_that_no_client_asked_for_has_no_score():
    question(".")
    with spawn("mcp", "./q", "--sandbox", "embedded", "--out", "run", stdin=-1) as server:
        assert "No client asked" in server.communicate(timeout=120)[1]
    assert server.returncode == 1
    assert [one.status for one in harness.load_run("run")] == ["error"]


def test_http_prints_its_address_and_ends_with_the_episode():
    question(".")

    async def solve(address):
        async with Client(address) as client:
            await client.call_tool("submit", {"answer": "42"})
            await asyncio.sleep(0.5)
            assert (await client.list_tools()).tools

    with spawn(
        "mcp", "./q", "--http", "--name", "mine", "--sandbox", "embedded", "--out", "run"
    ) as server:
        asyncio.run(solve(server.stdout.readline().strip()))
        assert server.wait(60) == 0
    summary = cli("report", "run", "--json").json["summary"]
    assert summary["passed"] == 1 and summary["runs"][0]["agent"]["name"] == "mine"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_session(mode):
    async def talk(address):
        async with Client(address, mode=mode) as client:
            prompt = await client.get_prompt("task")
            assert prompt.messages[0].content.text == "Name the mineral."
            tools = {one.name: one for one in (await client.list_tools()).tools}
            assert tools["combine"].input_schema["properties"]["how"]["enum"] == ["sum", "max"]
            text, image = (await client.call_tool("photograph")).content
            assert text.text == "click" and image.mime_type == "image/png"
            assert base64.b64decode(image.data) == remote_tasks.PICTURE
            calls = (client.call_tool("bash", {"command": f"echo {n}"}) for n in range(4))
            assert [r.content[0].text for r in await asyncio.gather(*calls)] == [
                "0\n",
                "1\n",
                "2\n",
                "3\n",
            ]
            assert (await client.call_tool("nothing")).is_error
            assert (await client.call_tool("combine", {"numbers": []})).is_error
            last = await client.call_tool("submit", {"answer": "quartz"})
            assert [part.text for part in last.content] == ["Submitted.", "The episode is over."]
            assert not last.is_error and not last.structured_content
            assert (await client.call_tool("submit", {"answer": remote_tasks.REFERENCE})).is_error

    with harness.make(remote_tasks.task("mineral"), "embedded") as env:
        env.reset()
        with mcp.on_http(mcp.Session(env)) as address:
            assert requests.post(address.rsplit("/", 2)[0] + "/mcp", json={}).status_code == 404
            asyncio.run(talk(address))
        assert len(env.trajectory.steps) == 8 and env.trajectory.score.score == 0


def test_a_graders_crash_is_an_error_and_is_not_quoted():
    async def talk(session):
        async with Client(session.server) as client:
            return await client.call_tool("submit", {"answer": "quartz"})

    with harness.make(remote_tasks.task("broken", remote_tasks.crash), "embedded") as env:
        env.reset()
        result = asyncio.run(talk(session := mcp.Session(env)))
        assert result.is_error and remote_tasks.REFERENCE not in result.model_dump_json()
        with pytest.raises(harness.SandboxError, match=remote_tasks.REFERENCE):
            session.finish()


def test_the_docs_agent():
    Path("mcp_agent.py").write_text(blocks("docs/server/mcp.md", "python")[0])
    line = blocks("docs/server/mcp.md", "bash")[0].replace("python", sys.executable)
    assert "Passed 1 of 1" in cli(*shlex.split(line)[1:], "--sandbox", "embedded").out


def test_a_command_gets_the_prompt_as_text_and_an_address_of_its_own():
    prompt = "--help $(touch spliced) `touch spliced` '; touch spliced; ' \" {url} é"
    question(".", human_prompt_seed=prompt)
    result = play("PLAYER 42 {prompt} --mcp={url}", "--trials", 3, "--workers", 3)
    assert result.json["summary"]["passed"] == 3
    seen = [json.loads(path.read_text()) for path in Path().glob("seen-*")]
    assert len({one["url"] for one in seen}) == 3 and not Path("spliced").exists()
    for one in seen:
        assert one["stdin"].startswith(prompt)
        assert one["argv"] == ["42", " " + one["stdin"], f"--mcp={one['url']}"]
        assert one["config"]["mcpServers"]["harness"]["url"] == one["url"]


def test_the_time_limit_ends_a_command_and_its_children():
    question(".", limits={"seconds": 2})
    result = play("sh -c 'setsid sleep 7301 & sleep 7302 & touch started; wait'")
    assert [(e["status"], e["ending"]) for e in result.json["episodes"]] == [("scored", "seconds")]
    assert Path("started").exists()
    eventually(lambda: not host_processes(7301) + host_processes(7302))


def test_ctrl_c_ends_the_commands():
    question(".")
    with spawn("eval", "./q", "--agent", "cmd:sleep 7303", "--sandbox", "embedded") as run:
        eventually(lambda: host_processes(7303))
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    eventually(lambda: not host_processes(7303))


def test_a_command_that_fails_is_an_error_which_a_resume_plays_again():
    question(".")
    result = play("sh -c 'echo not logged in >&2; exit 1'")
    (episode,) = result.json["episodes"]
    assert (result.code, episode["status"], episode["score"]) == (1, "error", None)
    assert "not logged in" in result.err
    for played in (1, 2):
        (episode,) = play("PLAYER crash").json["episodes"]
        assert (episode["status"], episode["undecided"], episode["steps"]) == ("error", False, 1)
        assert len(list(Path().glob("seen-*"))) == played


# It looks for the reference wherever a copy is, and submits what it finds.
LOOK = """
umount q; for f in q/question.yaml /proc/$PPID/root$PWD/q/question.yaml /proc/$PPID/cwd/q/* \\
    run/run.db* old/run.db* "$1"/*/question.yaml; do grep -a -l -e 98765 -e reference_answers "$f"; done > found
git show HEAD:q/question.yaml >> found
env | grep _SALT >> found
shift; exec "$@"
"""


@pytest.mark.parametrize("hide", [True, False])
def test_references_are_hidden_from_a_command_or_else_its_score_is_labelled(monkeypatch, hide):
    question(".", **checklist("answer_number", 98765))
    Path("look.sh").write_text(LOOK if hide else LOOK.replace("umount q;", ""))
    git = "git init -q; git add q; git -c user.name=t -c user.email=t@localhost commit -qm q"
    subprocess.run(git, shell=True, check=True)
    cli("eval", "./q", "--agent", "oracle", "--sandbox", "embedded", "--out", "old")
    monkeypatch.setenv("HARNESS_CMD_HIDE", str(int(hide)))
    bank = importlib.resources.files("harness.question_bank")
    result = play(f"sh look.sh {bank} PLAYER 98765", "--trials", 2, "--workers", 1)
    found, labels = (
        Path("found").read_text(),
        [one["unofficial"] for one in result.json["episodes"]],
    )
    assert result.json["summary"]["passed"] == 2
    if hide:
        assert (found, labels) == ("", [None, None])
    else:
        places = ("root", "cwd", "run/run.db", "old/run.db", "smoke_disk_hog", "98765")
        assert all(one in found for one in places) and "could read the reference" in labels[0]


def test_a_command_that_runs_in_its_questions_folder_is_labelled(monkeypatch):
    question(".")
    monkeypatch.chdir("q")
    agent = f"cmd:{shlex.quote(sys.executable)} -S ../player.py 42"
    flags = ["--agent", agent, "--sandbox", "embedded", "--out", "../run", "--json"]
    (episode,) = cli("eval", ".", *flags).json["episodes"]
    assert episode["score"] == 1 and "runs among the files" in episode["unofficial"]


def test_a_commands_tokens_are_unknown_and_meet_no_budget():
    fields = checklist("answer_number", 42)
    budget = {"id": "t", "criterion": "Thrift.", "axis": "efficiency", "verify": "token_budget"}
    fields["scoring_checklist"].append(budget)
    fields["reference_answers"].append({"key": "t", "value": {"max": 1000}})
    question(".", **fields)
    result = play("PLAYER 42")
    (episode,), summary = result.json["episodes"], result.json["summary"]
    assert (episode["tokens"], episode["cost"], summary["tokens"], summary["cost"]) == (None,) * 4
    assert episode["criteria"]["t"] == 0 and "not observed" in episode["unofficial"]
    assert "0 tokens" not in (text := cli("report", "run").out) and "$0.0000" not in text
    assert cli("replay", "run", "--json").json["summary"]["same"] == 1
    assert "--max-cost cannot be kept" in play("PLAYER 42", "--max-cost", 1).err
    shutil.rmtree("run")
    question(".", limits={"tokens": 1000})
    assert play("PLAYER 42").json["episodes"][0]["status"] == "skipped"


@pytest.mark.parametrize(
    "command, cause",
    [
        ("", "needs a command"),
        ("no-such-program", "no-such-program is no program"),
        ("sh -c 'true", "cannot be read"),
        ("true | true", "needs sh -c"),
        ("sh -c 'echo {prompt}'", "whole argument"),
    ],
)
def test_a_command_that_cannot_start_is_refused(command, cause):
    question(".")
    result = play(command)
    assert result.code == 2 and cause in result.err and not Path("run").exists()


def test_no_key_in_a_command_is_stored():
    question(".")
    keys = ["k3y-in-variable", "k3y-in-flag", "k3y-unnamed"]
    assert (
        play("API_KEY={} sh -c 'echo $API_KEY $@; exit 1' --api-key {} {}".format(*keys)).code == 1
    )
    assert play("API_KEY={} PLAYER 42 --api-key {} {}".format(*keys)).code == 0
    assert not [path for path in Path("run").iterdir() if b"k3y-" in path.read_bytes()]
    one, rotated, other = (
        agent.load(f"cmd:true --token={key} --model {model}").identity
        for key, model in ("ax", "bx", "ay")
    )
    assert one == rotated != other


def test_what_a_task_file_imports_and_reads_is_hidden_too():
    Path("early_answers.py").write_text("A = 'WORD_a'")
    Path("late_answers.py").write_text("B = 'WORD_b'")
    Path("answers.txt").write_text("WORD_c")
    Path("notes.txt").write_text("WORD_mine")
    Path("quiz.py").write_text(
        "import harness, pathlib\nfrom early_answers import A\n"
        "C = pathlib.Path('answers.txt').read_text()\n"
        "def grade(submission, reference):\n    return 1.0\n"
        "def later():\n    import late_answers\n"
        "task = harness.Task(id='quiz', prompt='?', secret=harness.Secret(grader=grade))"
    )
    Path("look.sh").write_text("cat *.py *.txt __pycache__/* | grep -ao 'WORD_[a-z]*' >found")
    cli("eval", "quiz.py", "--agent", "cmd:sh look.sh", "--sandbox", "embedded", "--out", "run")
    assert Path("found").read_text() == "WORD_mine\n"
