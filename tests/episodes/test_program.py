"""`--agent 'sandbox:COMMAND'`: the program's life, its steps, its limits and whose fault it is."""

import json
import time

import pytest

import harness
from harness import Contract, Limits, UsageError
from harness.runs import agent
from support.helpers import host_processes
from support.needs import eventually
from support.potcars import made_up_potcar
from support.programs import LOOP, actions, lattice, play, python, task
from support.scripted import calls

pytestmark = pytest.mark.usefixtures("no_waits")


def bash(*commands):
    return calls(*(("bash", {"command": command}) for command in commands))


def test_a_program_plays_in_the_tasks_shell_and_its_commands_are_steps(tmp_path, server, kind):
    server.replies = [bash("echo $MODE | sort >out.txt; pwd", "id -un"), "Final Answer: 42"]
    contract = Contract(files=["out.txt"], programs=["sort"], no_stray_files=True)
    of = task(contract=contract, shell_setup="export MODE=fast")
    played = play(tmp_path, python(LOOP), server, of, kind, agent_args={"system_prompt": "Hurry."})
    assert (played.reward, played.ending, played.program) == (1, "submitted", "python3")
    assert actions(played)[1:] == [("bash", "id -un"), ("submit", "42")]
    assert [step.observation for step in played.steps[:2]] == ["/workspace", "agent"]
    assert [event.kind for event in played.events] == ["model", "step", "step", "model", "step"]
    assert played.files[0].content == b"fast\n" and played.tokens == 220
    opening = [{"role": "system", "content": "Hurry."}, {"role": "user", "content": played.prompt}]
    assert server.requests[0]["messages"] == opening


def test_saying_that_a_program_ran_keeps_no_contract(tmp_path, server):
    server.replies = [bash("echo sort"), "42"]
    played = play(tmp_path, python(LOOP), server, task(contract=Contract(programs=["sort"])))
    assert played.reward == 0 and played.score.contract[0].reason == "sort was never launched"


def test_a_programs_own_tool_cannot_pass_for_the_tasks(tmp_path, server):
    server.replies = [calls(("lattice", {"element": "Cu"})), "42"]
    played = play(tmp_path, python(LOOP), server, task(tools=[lattice]))
    assert actions(played)[0] == ("program:lattice", "Cu")


def test_without_output_the_last_reply_is_the_answer_unless_it_was_cut(tmp_path, server):
    server.replies = ["<think>41?</think>42"]
    assert play(tmp_path, python("chat()"), server).answer == "42"
    server.choices = lambda choice: [choice | {"finish_reason": "length"}]
    played = play(tmp_path, python("chat()"), server)
    assert (played.answer, played.ending) == (None, "max_tokens")


def test_a_task_without_a_shell_lends_its_tools_and_not_its_sandbox(tmp_path, server):
    code = """
assert not os.path.exists("private.txt")
assert send("/tools/lattice", {"element": "Xx"})[0] == 422
print(send("/tools/lattice", {"element": "Cu"})[1], send("/tools/bash", {"command": "ls"})[0])
"""
    of = task(bash=False, tools=[lattice], files={"private.txt": b"42"})
    assert play(tmp_path, python(code), server, of).answer == "3.61 422"


@pytest.mark.parametrize(
    ("limits", "code", "ending", "asked", "steps"),
    [
        (Limits(steps=3), LOOP, "steps", 2, 3),
        (Limits(steps=3), "while True: chat()", "steps", 2, 3),
        (Limits(tokens=150), LOOP, "tokens", 2, 2),
        (Limits(steps=1), "while True: send('/other', {})", "steps", 0, 0),
        (Limits(seconds=0.3), "import time; time.sleep(600)", "seconds", 0, 0),
        (Limits(cpu_seconds=0.2), "while True: pass", "cpu_seconds", 0, 0),
    ],
    ids=["steps", "unreported", "tokens", "requests", "seconds", "cpu"],
)
def test_limits_end_the_episode(tmp_path, server, limits, code, ending, asked, steps):
    server.replies = [bash("echo >>ran", "echo >>ran")]
    played = play(tmp_path, python(code), server, task(limits=limits))
    assert (played.status, played.ending) == ("scored", ending)
    assert (len(server.requests), len(played.steps)) == (asked, steps)
    if code == LOOP:  # no command past the limit has run
        assert played.files[0].size == steps


def test_model_calls_without_tools_are_bounded_too(tmp_path, server):
    played = play(tmp_path, python("while True: chat()"), server, task(limits=Limits(steps=3)))
    assert (played.ending, len(server.requests)) == ("steps", 3)


def test_max_cost_stops_the_program(tmp_path, server):
    server.usage = {"cost": 0.4}
    model = {"model": "scripted", "api_base": server.url, "max_cost": 1, "out": tmp_path / "run"}
    found = harness.evaluate([task()], python("while True: chat()"), sandbox="embedded", **model)
    assert len(server.requests) == 3 and not found.summary["scored"]


def test_a_slow_model_is_not_the_agents_time_and_is_asked_once(tmp_path, server):
    """The program tires of its first try. The model answers only after the whole time limit."""
    code = """
body = {"messages": [{"role": "user", "content": "Hello"}]}
connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
connection.request("POST", "/v1/chat/completions", json.dumps(body))
connection.close()
os.system("sleep 7741 >/dev/null 2>&1 &")
print(chat()["content"])
"""

    def slow(request):
        eventually(lambda: host_processes(7741))  # so it has hung up
        time.sleep(2.5)
        return "42"

    server.replies = [slow]
    played = play(tmp_path, python(code), server, task(limits=Limits(seconds=2)))
    assert (played.reward, len(server.requests)) == (1, 1) and played.timings["waiting"] >= 2.5


def test_a_providers_failure_is_an_error_whatever_the_program_would_make_of_it(tmp_path, server):
    server.replies = [bash("true"), (503, "down")]
    played = play(tmp_path, f"{python(LOOP)}; echo 41", server)
    assert (played.status, played.reward) == ("error", None) and "down" in played.reason


def test_a_request_that_the_provider_refuses_gains_nothing(tmp_path, server):
    server.replies = [lambda request: (500, "no") if "stop" in request else "Hello"]
    played = play(tmp_path, python("chat(); chat(stop='x')"), server)
    assert (played.status, played.reward) == ("error", 0)


def test_a_crash_is_an_error_which_counts_as_0_once_the_model_has_replied(tmp_path, server):
    played = play(tmp_path, "sandbox:no-such-program")
    assert (played.status, played.reward) == ("error", None)
    assert "exited with 127" in played.reason and "command not found" in played.reason
    played = play(tmp_path, python("chat(); print(42); sys.exit(3)"), server)
    assert (played.status, played.reward) == ("error", 0)


def test_an_overflow_is_told_to_the_program_and_graded_if_it_gives_up(tmp_path, server):
    full = (400, "This model's maximum context length is 8 tokens")
    server.replies = [lambda request: full if len(request["messages"][0]["content"]) > 8 else "42"]
    code = """
status, text = send("/v1/chat/completions", {"messages": [{"role": "user", "content": "x" * 9}]})
assert status == 400 and json.loads(text)["error"]["code"] == "context_length_exceeded"
print(chat()["content"])
"""
    assert play(tmp_path, python(code), server).reward == 1
    played = play(tmp_path, python("chat(); chat('x' * 9)"), server)
    assert (played.status, played.ending) == ("scored", "context")


def test_licensed_text_does_not_reach_the_model(tmp_path, server):
    text, digits = made_up_potcar()
    code = (
        "text = open('POTCAR').read(); chat(text); chat(json.dumps({'output': text})); print(text)"
    )
    played = play(tmp_path, python(code), server, task(files={"POTCAR": text.encode()}))
    seen = json.dumps(server.requests) + played.model_dump_json()
    assert len(server.requests) == 2 and not [one for one in digits if one in seen]
    (folder := tmp_path / "licensed").mkdir()
    (folder / "POTCAR").write_text(text)
    played = play(tmp_path, "sandbox:echo 42", of=task(mounts={"/mnt/vasp": folder}))
    assert played.status == "skipped" and "licensed POTCAR" in played.reason


def test_wrong_calls_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", key := "sk-0123456789abcdefghij")
    for name, arguments, message in (
        ("sandbox: ", {}, "needs a command"),
        (f"sandbox:run --key {key}", {}, "holds an API key"),
        ("sandbox:run", {"temprature": 1}, "Did you mean 'temperature'"),
        ("codex", {"system_prompt": 5}, "must be text"),
    ):
        with pytest.raises(UsageError, match=message):
            agent.load(name, arguments)
    with pytest.raises(UsageError, match="needs a model"):
        harness.evaluate([task()], python("chat()"), sandbox="embedded", out=tmp_path / "run")
    assert agent.load("sandbox:A=1 ./run a").identity["name"] == "sandbox:run"
    assert agent.load("sandbox:run a").identity != agent.load("sandbox:run b").identity
