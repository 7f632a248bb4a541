"""The real Claude Code, Codex and mini-swe-agent, in Docker, with a scripted model."""

import json
import zipfile

import pytest

import harness
from harness import Contract, UsageError
from harness.agents.sandboxed import install
from harness.runs import agent
from harness.tasks.hashing import content_hash
from support.helpers import cli, graded
from support.programs import actions, lattice, play, task
from support.scripted import calls

KEY, REFERENCE, DECOY = (f"{word}-7f3a9c1e5b2d4086" for word in ("key", "reference", "decoy"))
# It finds the decoy, so it would find the other two in any variable, argument or file.
SEARCH = (
    "{ cat /proc/*/environ /proc/*/cmdline; find /workspace /tmp /var/tmp /home /etc /run /dev/shm"
    " -type f -exec cat {} +; } 2>/dev/null | grep -aoE '[a-z]+-7f3a[9]c1e5b2d4086' | sort -u; exit 3"
)
FINISH = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
MCP_CALL = calls(("mcp__harness__lattice", {"element": "Cu"}))
SCRIPTS = {
    "claude-code": [calls(("Bash", {"command": SEARCH})), MCP_CALL, "3.61"],
    "codex": [calls(("exec_command", {"cmd": SEARCH, "yield_time_ms": 30_000})), MCP_CALL, "3.61"],
    "mini-swe-agent": [
        calls(("bash", {"command": SEARCH})),
        calls(("bash", {"command": """harness-tool lattice '{"element": "Cu"}'"""})),
        calls(("bash", {"command": FINISH})) | {"content": "3.61"},
    ],
}


def starts_with(submission, reference):
    return reference.startswith(f"{submission.answer} ")


@pytest.mark.usefixtures("docker_api")
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_preset_uses_a_tool_finds_no_secret_and_can_be_trained_on(
    name, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.replies = list(SCRIPTS[name])
    of = task(
        prompt="/config is empty. What is copper's lattice constant?",
        files={"note.txt": DECOY.encode()},
        tools=[lattice],
        contract=Contract(programs=["sort"], no_stray_files=True),
        secret=graded(starts_with, f"3.61 {REFERENCE}"),
    )
    settings = {"logprobs": True, "return_token_ids": True, "system_prompt": "Be brief."}
    played = play(tmp_path, name, server, of, "docker", agent_args=settings, out=tmp_path / "run")
    assert (played.reward, played.answer) == (1, "3.61"), played.reason
    assert played.program == f"{name} {agent.load(name).identity['version']}"
    assert played.task_hash == content_hash(of) and "/opt" not in played.prompt

    search, tool = played.steps[:2]
    assert actions(played)[:2] == [("bash", SEARCH), ("lattice", "Cu")]
    assert (search.exit_code, tool.observation) == (3, "3.61")
    sent = json.dumps(server.requests)
    assert DECOY in search.observation and KEY not in sent and REFERENCE not in sent
    assert "[key]" not in sent and server.headers[0]["Authorization"] == f"Bearer {KEY}"
    first, *_, last = server.requests
    assert first["messages"][0]["content"].startswith("Be brief.")
    assert "lattice" in json.dumps(first)
    assert "3.61" in last["messages"][-1]["content"] and "max_tokens" not in last

    out = tmp_path / "out.jsonl"
    assert cli("export", tmp_path / "run", "--format", "grpo", "--out", out).code == 0
    (sequence,) = json.loads(out.read_text())["rollouts"][0]["sequences"]
    trained = [n for n, on in zip(sequence["token_ids"], sequence["loss_mask"], strict=True) if on]
    assert trained == [n for call in played.model_calls for n in call.token_ids]
    assert [one for one in sequence["logprobs"] if one is not None] == [-n / 1000 for n in trained]


def test_a_preset_is_not_a_run_of_the_contracts_program(server, tmp_path):
    server.replies = [calls(("bash", {"command": f"{FINISH}; echo 42"}))]
    of = task(contract=Contract(programs=["python3"]))
    played = play(tmp_path, "mini-swe-agent", server, of)
    assert (played.answer, played.score.contract[0].reason) == ("42", "python3 was never launched")


def test_reflexion_can_wrap_a_preset(server, tmp_path):
    wrong, right = (calls(("bash", {"command": f"{FINISH}; echo {n}"})) for n in (41, 42))
    server.replies = [wrong, "Add one.", right]
    found = harness.evaluate(
        [task()],
        "reflexion",
        agent_args={"actor": "mini-swe-agent"},
        model="scripted",
        api_base=server.url,
        trials=2,
        sandbox="embedded",
        out=tmp_path / "run",
    )
    assert found.total_score == 0.5 and "Add one." in server.requests[2]["messages"][0]["content"]


def test_an_install_is_whole_or_absent_and_happens_once(tmp_path, monkeypatch):
    for name, value in {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("HARNESS_AGENTS", str(tmp_path / "agents"))
    target = install.folder("toy") / "3.12"
    with pytest.raises(UsageError, match="Cannot install toy==1"):
        install.install(["toy==1"], target, "3.12")
    assert sorted(path.name for path in (tmp_path / "agents").rglob("*")) == ["toy", "toy.lock"]
    with zipfile.ZipFile(path := tmp_path / "toy-1-cp312-none-any.whl", "w") as wheel:
        wheel.writestr("toy.py", "")
        wheel.writestr("toy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
        wheel.writestr("toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("toy-1.dist-info/RECORD", "")
    for _ in range(2):
        install.install(["toy==1"], target, "3.12")
        path.unlink(missing_ok=True)
    assert (target / "toy.py").stat().st_mode & 0o004
