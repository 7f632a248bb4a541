"""What an agent is told of arguments that do not fit."""

from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import harness
from harness.episodes.toolbox import Malformed, Toolbox


class Site(BaseModel):
    x: float


@harness.tool
def melt(
    grams: Annotated[float, Field(gt=0)],
    times: int | list[int] | None = None,
    gas: Literal["Ar", "N2"] = "Ar",
    sites: dict[str, list[Site]] | None = None,
):
    """Melts it.

    Args:
        grams: How much.
        times: How often.
        gas: Under what.
        sites: Where.
    """


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ({"grams": "a\nlot"}, 'grams must be a number, not "a\\nlot".'),
        ({"grams": 0}, "grams must be greater than 0, not 0."),
        ({"grams": 1, "times": 1.5}, "times must be a whole number or a list, not 1.5."),
        ({"grams": 1, "times": [1, None]}, "times[1] must be a whole number, not null."),
        ({"grams": 1, "gas": 3}, "gas must be 'Ar' or 'N2', not 3."),
        ({"grams": 1, "sites": []}, "sites must be an object, not []."),
        ({"grams": 1, "sites": {"a": [{}]}}, "sites.a[0].x is missing."),
        (
            {"kg": 1},
            "grams is missing. There is no argument kg. melt takes grams, times, gas, sites.",
        ),
        ({"grams": "x" * 999}, f'grams must be a number, not "{"x" * 29} ... {"x" * 29}".'),
    ],
)
def test_one_line_names_the_argument_and_what_was_wanted_and_given(arguments, line):
    toolbox = Toolbox(harness.Task(id="t", prompt="?", tools=[melt]))
    with pytest.raises(Malformed) as raised:
        toolbox.parse({"tool": "melt", "args": arguments})
    assert str(raised.value) == line
