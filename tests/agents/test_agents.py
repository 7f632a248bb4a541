"""The built-in agents: what is sent, and not only the score."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.agents import LLMPlanner, ReActAgent, ReflexionAgent, ToolCallingAgent, react
from support.helpers import agent_file, checklist, cli, question
from support.scripted import calls

AGENTS = ("react", "toolcalling", "planner", "reflexion")


def said(request):
    return [message.get("content") for message in request["messages"]]


def answer(text):
    return {"tool": "submit", "args": {"answer": text}}


def command(text):
    return {"tool": "bash", "args": {"command": text}}


def stored(tmp_path):
    return list(harness.load_run(tmp_path / "run"))


def play(agent, task, server, **options):
    """Outside a run, as from a notebook."""
    with harness.make(task, "embedded", **options) as env:
        model = harness.Model("scripted", server.url, record=env.unwrapped.record)
        agent.run(env, model, harness.Context(task.id, 0))
        return env.unwrapped.trajectory


def test_react_stores_a_whole_trajectory(run, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret-key")
    server.replies = [
        "Hello!",
        "Thought: go\n```bash\necho $(($(cat in.txt) * 7)) | tee out\n```",
        "Final Answer: 42",
    ]
    result = run("react", *server.flags, "--agent-arg", "temperature=0.5")
    assert (
        result.code,
        result.json["summary"]["mean_score"],
        result.json["summary"]["tokens"],
    ) == (0, 1, 330)
    assert server.headers[0]["Authorization"] == "Bearer sk-very-secret-key"
    assert "tools" not in server.requests[0] and server.requests[0]["temperature"] == 0.5
    seen = [message["content"] for message in server.requests[-1]["messages"]]
    assert (
        "six times seven" in seen[1]
        and "held no action" in seen[3]
        and seen[5] == "Observation:\n42\n"
    )
    (stored,) = harness.load_run(tmp_path / "run")
    assert [event.kind for event in stored.events] == ["model", "step"] * 3
    assert [call.request["messages"] for call in stored.model_calls] == [
        r["messages"] for r in server.requests
    ]
    assert (stored.answer, stored.files[0].content) == ("42", b"42\n")
    assert stored.score.criteria[0].evidence == {"expected": 42, "found": 42}
    assert stored.timings.keys() == {"reset", "agent", "waiting", "grading"}
    assert stored.limits["steps"] == 30
    assert b"very-secret" not in (tmp_path / "run/run.db").read_bytes()


def test_limits_on_context_and_tokens_truncate(run, server, tmp_path):
    server.replies = [(400, "This model's maximum context length is 8192 tokens")]
    (episode,) = run("react", *server.flags).json["episodes"]
    assert (episode["status"], episode["ending"]) == ("scored", "context")
    shutil.rmtree(tmp_path / "run")
    question(tmp_path, limits={"tokens": 250})
    server.replies = ["```bash\ntrue\n```"]
    (episode,) = run("react", *server.flags).json["episodes"]
    assert (episode["ending"], episode["steps"], episode["tokens"]) == ("tokens", 2, 330)


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("```sh\r\nls\r\n```\r\nFinal Answer: 1", {"tool": "bash", "args": {"command": "ls"}}),
        ("**Final Answer:** a\nb", {"tool": "submit", "args": {"answer": "a\nb"}}),
        ('```json\n{"tool": "x"}\n```', '{"tool": "x"}'),
        ("```python\nFinal Answer: 1\n```", None),
        ("```bash\nrm -rf half", None),
        ("<think>\n```bash\nrm x\n```", None),
        ("```bash\nrm x\n```\nNo.</think>\nFinal Answer: 1", answer("1")),
        ("```bash\necho '</think>'\n```", command("echo '</think>'")),
        ("```\nls\n```", command("ls")),
        ("It said:\n```\n876\n```\nFinal Answer: 876", answer("876")),
        ("```bash\ncat <<E\n```python\n1\n```\nE\n```", command("cat <<E\n```python\n1\n```\nE")),
        ("Thought: I counted. Final Answer: **8**", answer("8")),
        ("**Final Answer: `a*b`**", answer("a*b")),
        ("Final Answer: `a` or `b`", answer("`a` or `b`")),
        ("I will give the Final Answer: later", None),
    ],
)
def test_react_reads_the_first_action(reply, action):
    assert react.parse(reply) == action


@given(st.text().filter(lambda text: "`" not in text and "\r" not in text))
def test_react_passes_any_command_through(command):
    assert react.parse(f"Thought: x\n```bash\n{command}\n```") == {
        "tool": "bash",
        "args": {"command": command},
    }


def test_toolcalling_runs_parallel_calls_in_order_and_answers_each(run, server, tmp_path):
    server.replies = [
        calls(("bash", {"command": "x=$(cat in.txt)"}), ("bash", {"command": "echo $((x * 7))"})),
        calls(("submit", {"answer": "42"}), ("bash", {"command": "echo too late"})),
    ]
    result = run("toolcalling", *server.flags, "--agent-arg", "parallel_tool_calls=true")
    first, second = server.requests
    assert result.json["summary"]["mean_score"] == 1 and first["parallel_tool_calls"] is True
    assert [tool["function"]["name"] for tool in first["tools"]] == ["bash", "submit"]
    assert [call["id"] for call in second["messages"][2]["tool_calls"]] == ["c0", "c1"]
    assert second["messages"][3:] == [
        {"role": "tool", "tool_call_id": "c0", "content": "(no output)"},
        {"role": "tool", "tool_call_id": "c1", "content": "42\n"},
    ]
    assert [e.kind for e in stored(tmp_path)[0].events] == [
        "model",
        "step",
        "step",
        "model",
        "step",
    ]


def test_toolcalling_recovers_from_malformed_calls_and_empty_replies(run, server):
    broken = calls(
        ("bash", '{"command": "ls'), ("no such", {}), ("bash", "[1]"), ("bash", {"x": 1})
    )
    broken["tool_calls"][1]["id"] = "c0"
    server.replies = [broken, {"content": None}, "I wonder.", "Final Answer: 42"]
    (episode,) = run("toolcalling", *server.flags).json["episodes"]
    assert (episode["score"], episode["steps"], episode["tool_errors"]) == (1, 7, 6)
    history = server.requests[-1]["messages"]
    repeated = history[2]["tool_calls"]
    assert [json.loads(call["function"]["arguments"]) for call in repeated] == [
        {},
        {},
        {},
        {"x": 1},
    ]
    assert (
        len({call["id"] for call in repeated}) == 4 and repeated[1]["function"]["name"] == "no_such"
    )
    assert [one["tool_call_id"] for one in history[3:7]] == [call["id"] for call in repeated]
    for message, hint in zip(
        history[3:7], ["not valid JSON", "No tool", "an object", "takes command"], strict=True
    ):
        assert hint in message["content"]
    assert history[7]["content"] == "(empty)" and "called no tool" in history[8]["content"]


@pytest.mark.parametrize("executor", ["react", "toolcalling"])
def test_the_planner_delegates_and_only_it_submits(run, server, tmp_path, executor):
    command = "echo $(($(cat in.txt) * 7))"
    acts = {
        "react": [f"```bash\n{command}\n```", "Final Answer: it is 42"],
        "toolcalling": [
            calls(("bash", {"command": command})),
            calls(("submit", {"answer": "it is 42"})),
        ],
    }
    server.replies = ["Multiply in.txt by 7.", *acts[executor], "Final Answer: 42"]
    flags = [f"executor={executor}", "executor_model=small", "temperature=0.3"]
    result = run("planner", *server.flags, *(f"--agent-arg={flag}" for flag in flags))
    plan, act, _, finish = server.requests
    assert [one["model"] for one in server.requests] == ["scripted", "small", "small", "scripted"]
    assert {one["temperature"] for one in server.requests} == {0.3}
    assert "tools" not in plan and '"name": "bash"' in said(plan)[0]
    assert "six times seven" in said(act)[1] and said(act)[1].endswith("Multiply in.txt by 7.")
    assert "42\n" in said(finish)[-1] and "reports: it is 42" in said(finish)[-1]
    assert [step.action["tool"] for step in stored(tmp_path)[0].steps] == ["bash", "submit"]
    assert result.json["summary"]["mean_score"] == 1


def test_the_planners_loops_are_bounded(run, server):
    server.replies = ["Plan.", "```bash\ntrue\n```", "```bash\ntrue\n```", "", "Another plan."]
    limits = ["--agent-arg=max_iterations=2", "--agent-arg=executor_iterations=2"]
    (episode,) = run("planner", *server.flags, *limits).json["episodes"]
    assert (episode["ending"], episode["steps"], len(server.requests)) == ("stopped", 2, 5)
    assert "held no plan" in said(server.requests[-1])[-1]
    assert "Final Answer now" in said(server.requests[-1])[-1]


def test_reflexion_remembers_across_trials_and_a_resume(run, server, tmp_path):
    question(tmp_path, **checklist("answer_number", 98765))

    def reply(request):
        if request["model"] == "critic":
            return f"note {sum(one['model'] == 'critic' for one in server.requests)}"
        return calls(("submit", {"answer": "98765" if "note 3" in said(request)[0] else "1"}))

    server.replies = [reply]
    settings = ["actor=toolcalling", "reflection_model=critic", "memory=2", "temperature=0.9"]
    flags = [*server.flags, *(f"--agent-arg={one}" for one in settings), "--workers", 4]
    run("reflexion", *flags, "--trials", 2)
    summary = run("reflexion", *flags, "--trials", 4, "--k", "1,3,4").json["summary"]
    critic = [one for one in server.requests if one["model"] == "critic"]
    actor = [one for one in server.requests if one["model"] == "scripted"]
    assert ({one["temperature"] for one in critic}, {one["temperature"] for one in actor}) == (
        {0},
        {0.9},
    )
    assert [said(one)[0].count("- note") for one in actor] == [0, 1, 2, 2]
    assert said(actor[3])[0].endswith("- note 2\n- note 3")
    assert '"answer": "1"' in said(critic[0])[1] and "Score: 0 of 1" in said(critic[0])[1]
    assert "98765" not in json.dumps(server.requests)
    assert summary["pass_at_k"] == {"1": 0, "3": 0, "4": 1} and not summary["independent_trials"]
    assert "not independent" in cli("report", tmp_path / "run").out


def test_reflexion_wraps_a_users_actor(run, server, tmp_path):
    body = """
    env.step({"tool": "submit", "args": {"answer": model.complete([{"role": "user", "content": "?"}]).text}})
    """
    server.replies = ["41", "Add one.", "42"]
    actor = f"--agent-arg=actor={agent_file(tmp_path, body)}"
    result = run("reflexion", *server.flags, actor, "--trials", 2)
    assert [one["score"] for one in result.json["episodes"]] == [0, 1]
    assert "- Add one." in said(server.requests[2])[0] and said(server.requests[2])[1] == "?"


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_speaks_a_text_protocol(agent, server, agentbench, docker_api):
    def reply(request):
        return (
            "Answer at once." if "You plan" in said(request)[0] else "Think: so.\n\nAct: answer(7)"
        )

    server.replies = [reply]
    kind = dict(
        zip(AGENTS, (ReActAgent, ToolCallingAgent, LLMPlanner, ReflexionAgent), strict=True)
    )[agent]
    with harness.make("dev-001-dev-00001", "docker", protocol="agentbench") as env:
        kind().run(env, harness.Model("scripted", server.url), harness.Context("", 0))
        assert env.unwrapped.trajectory.answer == "7"
    assert "tools" not in server.requests[-1]
    assert ("Answer at once." in said(server.requests[-1])[0]) == (agent == "planner")


@harness.tool(host=True)
def look(done: bool) -> harness.ToolResult:
    """Look.

    Args:
        done: Whether to end.
    """
    return harness.ToolResult("A picture.", reward=float(done), done=done, images=[b"png"])


GAME = harness.Task(id="game", prompt="Look twice.", tools=[look], bash=False, submit=False)
LOOKS = [
    f'```json\n{{"tool": "look", "args": {{"done": {done}}}}}\n```' for done in ("false", "true")
]


@pytest.mark.parametrize("vision", [True, None])
@pytest.mark.parametrize(
    ("make", "replies"),
    [
        (ReActAgent, LOOKS),
        (ToolCallingAgent, [calls(("look", {"done": False})), calls(("look", {"done": True}))]),
        (LLMPlanner, ["Look.", *LOOKS]),
        (lambda vision: ReflexionAgent(ReActAgent(vision=vision)), LOOKS),
    ],
)
def test_every_agent_plays_without_bash_or_submit_and_gets_images(server, make, replies, vision):
    server.replies = list(replies)
    assert play(make(vision=vision), GAME, server).score.score == 1
    last = said(server.requests[-1])[-1]
    if vision:
        assert last[1] == {"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}}
    else:
        assert "images that you cannot see: 1" in last


@pytest.mark.parametrize("agent", ["react", "toolcalling"])
def test_overflow_forgets_old_exchanges_then_cuts_the_last(run, server, agent, tmp_path):
    commands = ["echo first", "echo second", "seq 2500"]

    def reply(request):
        if len(json.dumps(request["messages"])) > 4000:
            return 400, "This model's maximum context length is 1000 tokens"
        if not commands:
            return "Final Answer: 42"
        command = commands.pop(0)
        return (
            f"```bash\n{command}\n```"
            if agent == "react"
            else calls(("bash", {"command": command}))
        )

    server.replies = [reply]
    assert run(agent, *server.flags).json["summary"]["mean_score"] == 1
    _, task, _, output = said(server.requests[-1])
    assert "six times seven" in task and "cut to fit" in output and output.endswith("2500\n")
    assert "In 1 episode the context overflowed" in cli("report", tmp_path / "run").out


@pytest.mark.parametrize("agent", AGENTS)
def test_no_agent_turns_an_outage_into_a_score(run, server, no_waits, agent):
    server.replies = ["```bash\ntrue\n```", (500, "down")]
    (episode,) = run(agent, *server.flags).json["episodes"]
    assert (episode["status"], episode["score"]) == ("error", None)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_model_that_says_nothing_scores_0_within_the_limits(run, server, tmp_path, agent):
    question(tmp_path, limits={"steps": 3})
    server.replies = [{"content": None}]
    assert [one["score"] for one in run(agent, *server.flags).json["episodes"]] == [0]
    assert len(server.requests) == (11 if agent == "planner" else 3)


def test_the_report_says_when_the_context_ended_an_episode(run, server, tmp_path):
    server.replies = [(400, "The decoder prompt is longer than the maximum model length of 4096.")]
    assert run("react", *server.flags).json["summary"]["endings"] == {"context": 1}
    report = cli("report", tmp_path / "run").out
    assert "[context limit]" in report and "dropped history" not in report


@pytest.mark.parametrize(
    ("agent", "setting", "message"),
    [
        ("react", "temprature=0", "Did you mean 'temperature'"),
        ("react", "temperature=hot", "must be a number"),
        ("toolcalling", "max_iterations=0", "above 0"),
        ("toolcalling", "stream=true", "the harness sets it"),
        ("planner", "executor=reakt", "Did you mean 'react'"),
        ("reflexion", "memory=some", "above 0"),
    ],
)
def test_a_bad_setting_is_refused_before_any_call(run, server, agent, setting, message):
    result = run(agent, *server.flags, "--agent-arg", setting)
    assert (result.code, server.requests) == (2, []) and message in result.err
