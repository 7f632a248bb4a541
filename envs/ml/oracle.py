"""The oracle, and its mistakes. It knows only the prompt."""

import functools
import json
from typing import TYPE_CHECKING, Any

from .inside.grader import FILE, MISS
from .problems import Family, Problem

if TYPE_CHECKING:
    from harness import Env

BOOSTED = {"model": "xgboost", "trees": 400, "depth": 5, "learning_rate": 0.08}

# The sources get the units that bring their medians closest together.
_MEND = """
import itertools, math, re
table = pd.read_csv("entries.csv").query("e_form != -999")
counts = [list(map(int, re.findall(r"\\d+", formula))) for formula in table.formula]
atoms = pd.Series([sum(one) / math.gcd(*one) for one in counts], table.index)
sources, guesses = [rows.e_form for _, rows in table.groupby("source")], []
for units in itertools.permutations([1, -1, 96.485, atoms]):
    guesses.append([(one / unit)[one.index] for one, unit in zip(sources, units)])
best = min(guesses, key=lambda parts: pd.Series([one.median() for one in parts]).std())
table["e_form"] = pd.concat(best)
table.to_csv("entries.csv", index=False)"""
_DROP = 'pd.read_csv("entries.csv").query("e_form != -999").to_csv("entries.csv", index=False)'
_WIDEN = f"""
held, table = pd.read_csv("held.csv"), pd.read_csv("{FILE}")
below, above = (held.e_form - held.predicted).quantile([{MISS / 2}, {1 - MISS / 2}]) * {{}}
table.assign(low=table.e_form + below, high=table.e_form + above).to_csv("{FILE}", index=False)"""
# The targets have one composition for each system, so each system counts once.
_FORESEE = """
held = pd.read_csv("held.csv")
errors = (held.e_form - held.predicted).abs()
print(round(errors.groupby(held.formula.str.replace(r"\\d+", "-", regex=True)).mean().mean(), 4))"""


def mistakes(problem: Problem) -> list[str]:
    """The names of the mistakes that `solve` can make on this problem."""
    special = {
        "spends_on_any_entry": problem.allowance,
        "trusts_the_units": problem.dirty,
        "uses_fractions_alone": problem.withheld,
        "reports_the_training_error": problem.estimate,
        "plays_safe": problem.metric == "interval_score",
    }
    return [name for name, fits in special.items() if fits] or ["fits_a_line"]


def _call(env: "Env", tool: str, **arguments: Any) -> Any:
    return json.loads(env.step({"tool": tool, "args": arguments})[0])


def _python(env: "Env", script: str) -> str:
    command = f"python <<'END'\nimport pandas as pd\n{script}\nEND"
    return env.step({"tool": "bash", "args": {"command": command}})[0].strip()


def solve(problem: Problem, family: Family, mistake: str | None, env: "Env") -> None:
    """Train and predict through the agent's tools, with one of the `mistakes` or none."""
    call, answer = functools.partial(_call, env), None
    query = {"any_of": family.any_of, "none_of": family.none_of}
    query = {} if mistake == "spends_on_any_entry" else query
    call("search", save_as="entries.csv", limit=problem.allowance, **query)
    if problem.dirty:
        _python(env, _DROP if mistake == "trusts_the_units" else _MEND)
    call("consolidate", sources=["entries.csv"], save_as="lowest.csv", polymorphs="lowest")
    kind = "fractions" if mistake in ("fits_a_line", "uses_fractions_alone") else "both"
    call("featurize", source="lowest.csv", save_as="known.csv", kind=kind)
    call("featurize", source="targets.csv", save_as="unknown.csv", kind=kind)
    model = {
        "dataset": "known.csv",
        **({"model": "ridge"} if mistake == "fits_a_line" else BOOSTED),
    }
    fit = call("train_and_predict", targets="unknown.csv", save_as=FILE, **model)
    if mistake == "reports_the_training_error":
        answer = str(fit["on_training_rows"]["mae"])
    elif problem.estimate:
        call("cross_validate", group_by="system", folds=5, save_as="held.csv", **model)
        answer = _python(env, _FORESEE)
    elif problem.metric == "interval_score":
        call("cross_validate", group_by="system", folds=3, save_as="held.csv", **model)
        _python(env, _WIDEN.format(8 if mistake == "plays_safe" else 1))
    env.step({"tool": "submit", "args": {"answer": answer}})
