"""What an agent is told of a tool: tags, verbosity, choices and hidden arguments."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness import Secret, Task, tool
from harness.episodes.toolbox import Malformed, Toolbox
from harness.tasks import docstrings
from support.helpers import cli


@tool(hidden_args=["sample"])
def titrate(sample: str, volume: float, acid: str = "HCl") -> str:
    """[BRIEF] brief [/BRIEF]
    [limitations] limitations [/Limitations]
    [DETAILED] detailed, as in [NH4+] [/DETAILED]

    untagged

    [PROCEDURAL] procedural [/PROCEDURAL] [CONTEXTUAL] contextual [/CONTEXTUAL]
    [WORKFLOW_INTEGRATION] [PREREQUISITE] workflow [/PREREQUISITE] [/WORKFLOW_INTEGRATION]
    [SYNTACTICAL] syntactical
    [
        titrate(1)
    ]
    [/SYNTACTICAL]

    Args:
        sample: The secret.
        volume (float):
            [ARGS_BRIEF] In mL. [/ARGS_BRIEF]
            [ARGS_DETAILED] At most
            fifty. [/ARGS_DETAILED] [ARGS_EXAMPLES] 2.5 [/ARGS_EXAMPLES]
        acid: The titrant (choices: ["HCl", "H2SO4 (dilute)"]).

    Returns:
        str: [RETURNS_BRIEF] returned [/RETURNS_BRIEF]

    [RAISES] raises [/RAISES] [EXAMPLES] examples [/EXAMPLES]
    """
    return f"{len(sample)} letters, {volume} mL of {acid}"


TASK = Task(id="t", prompt="t", tools=[titrate], secret=Secret(state={"sample": "vinegar"}))
ADDED = {
    "none": [],
    "minimal": ["brief"],
    "brief": [],
    "detailed": ["detailed"],
    "procedural": ["procedural"],
    "contextual": ["contextual"],
    "workflow": ["workflow"],
    "syntactical": ["syntactical"],
    "comprehensive": ["examples", "raises", "limitations"],
    "full": ["untagged", "returned"],
}


def test_each_level_adds_its_own_parts_and_no_others():
    words, expected = {word for added in ADDED.values() for word in added}, set()
    assert tuple(ADDED) == docstrings.LEVELS
    for level, added in ADDED.items():
        expected |= set(added)
        text = titrate.to_mcp(level.upper())["description"]
        assert {word for word in words if word in text} == expected, level
        assert "[/" not in text and "PREREQUISITE" not in text
    assert titrate.to_mcp("detailed")["description"] == "brief\n\ndetailed, as in [NH4+]"
    assert titrate.to_mcp() == titrate.to_mcp("full")


@pytest.mark.parametrize(
    ("level", "text"),
    [
        ("none", None),
        ("minimal", None),
        ("brief", "In mL."),
        ("workflow", "In mL. At most fifty."),
        ("comprehensive", "In mL. At most fifty. 2.5"),
    ],
)
def test_arguments_follow_the_level_and_keep_their_types(level, text):
    found = titrate.to_mcp(level)
    assert found.keys() == {"name", "description", "inputSchema"}
    properties = found["inputSchema"]["properties"]
    assert properties["volume"].get("description") == text
    assert properties["volume"]["type"] == "number"
    assert properties["acid"]["enum"] == ["HCl", "H2SO4 (dilute)"]
    assert found["inputSchema"]["required"] == ["volume"] and "sample" not in json.dumps(found)


def test_an_untagged_docstring_shrinks_to_its_first_paragraph():
    text, arguments = docstrings.read(
        "t", "One.\n\nTwo.\n\nArgs:\n    None\n\nReturns:\n    Three."
    )
    assert [text.at(level) for level in ("none", "minimal", "comprehensive")] == [
        "",
        "One.",
        "One.\n\nTwo.",
    ]
    assert "Three." in text.at("full") and not arguments


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a: Text.", "must describe its parameter b"),
        ("a: Text.\n    b:", "must describe its parameter b"),
        ("a: Text.\n    b: Text.\n    a: Again.", "parameter a twice"),
        ("a: [ARGS_BRIEF] Text.\n    b: Text.", r"parameter a does not close \[BRIEF\]"),
        ("a: Text.\n    b: Text. [/DETAILED]", "parameter b closes"),
        ("a: (choices: [__import__('os')])\n    b: Text.", "choices of f's parameter a"),
        ("a: Text. (choices: 1, 2)\n    b: Text.", "choices of f's parameter a"),
        ("a: Text.\n    b: Text. (choices: [2, 3])", "default of f's parameter b"),
    ],
)
def test_a_bad_docstring_fails_at_definition_and_names_the_parameter(arguments, message):
    def f(a: int, b: int = 1): ...

    f.__doc__ = f"Do it.\n\nArgs:\n    {arguments}"
    with pytest.raises(ValueError, match=message):
        tool(f)


def test_bad_options_fail_at_definition():
    def f():
        """Do it."""

    with pytest.raises(ValueError, match="hides key"):
        tool(hidden_args=["key"])(f)
    with pytest.raises(ValueError, match="sandbox of its own"):
        tool(host=True, memory_mb=512)(f)
    with pytest.raises(TypeError, match="no option 'memory'"):
        tool(memory=512)
    with pytest.raises(harness.UsageError, match="hides sample"):
        Task(id="t", prompt="t", tools=[titrate])


PIECES = [
    "[BRIEF]",
    "[/BRIEF]",
    "[ARGS_DETAILED]",
    "[/DETAILED]",
    "[",
    "]",
    "Args:",
    "Returns:",
    "a:",
]
PIECES += ["\n", "\n\n", "\n    ", "word ", "(choices:", "[1]", ")", "[/X]"]


@given(st.lists(st.sampled_from(PIECES), max_size=16))
def test_any_docstring_is_refused_or_grows_with_the_level(pieces):
    try:
        text, arguments = docstrings.read("t", "".join(pieces))
    except ValueError as error:
        assert str(error).startswith("The ")
        return
    for one in (text, *arguments.values()):
        counts = [one.at(level).count("word") for level in docstrings.LEVELS]
        assert counts == sorted(counts) and counts[0] == 0


def test_choices_are_enforced_and_a_hidden_argument_cannot_be_sent():
    for arguments, hint in (
        ({"acid": "HF"}, "must be one of"),
        ({"sample": "x"}, "takes volume, acid"),
    ):
        with pytest.raises(Malformed, match=hint):
            Toolbox(TASK).parse({"tool": "titrate", "args": {"volume": 1, **arguments}})


def test_a_hidden_argument_reaches_the_tool_and_its_forks_and_no_record(start):
    env = start(TASK)
    with env.fork(1)[0] as branch:
        for one in (env, branch):
            assert (
                one.step({"tool": "titrate", "args": {"volume": 2}})[0]
                == "7 letters, 2.0 mL of HCl"
            )
    assert "vinegar" not in env.trajectory.model_dump_json()


def test_the_flag_sets_what_is_shown_and_a_run_keeps_one_level(tmp_path):
    run = ("eval", "samplemath-single-1", "--agent", "oracle", "--sandbox", "embedded", "--out")
    for level, shown in (("NONE", ""), ("detailed", "pass the result back in as x.")):
        assert cli(*run, tmp_path / level, "--tool-verbosity", level).code == 0
        submit, calculator = (
            one["function"] for one in next(harness.load_run(tmp_path / level)).tools
        )
        assert calculator["description"][-29:] == shown and submit["description"]
    assert "tool_verbosity" in cli(*run, tmp_path / "NONE").err
    assert "none, minimal, brief" in cli(*run, tmp_path / "x", "--tool-verbosity", "loud").err
    both = cli("report", tmp_path / "NONE", tmp_path / "detailed", "--json").json
    assert both["summary"]["comparisons"][0]["tasks"] == 1
