"""`harness eval` and `report`."""

import contextlib
import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from harness.cli.app import InFlight, Json, Sandbox, SomeSelectors, Workers, app, grouped_options
from harness.cli.task_options import TaskOptions
from harness.errors import UsageError
from harness.messages import counted, say

if TYPE_CHECKING:
    from harness.models.model import Model
    from harness.runs.agent import AgentSource
    from harness.runs.run import Run

_AGENTS = (
    "oracle, null, react, toolcalling, planner, reflexion, claude-code, codex, mini-swe-agent, "
    "file.py:Class, module:Class, sandbox:COMMAND or cmd:COMMAND."
)


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    """The options that choose an agent and its model."""

    agent: Annotated[str, Option(help=_AGENTS)]
    model: Annotated[str | None, Option(help="A litellm model name.")] = None
    api_base: Annotated[str | None, Option(help="An OpenAI-style server's address.")] = None
    agent_arg: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="For the agent's constructor.")
    ] = None

    def load(self) -> "tuple[AgentSource, Model]":
        """Finds the agent, and checks the model's settings if it needs or names one."""
        from harness.models.model import Model
        from harness.runs import agent

        arguments = dict(map(_key_and_value, self.agent_arg or []))
        source = agent.load(self.agent, arguments)
        policy = Model(self.model, self.api_base, api_key=arguments.get("api_key"))
        if source.needs_model or self.model:
            policy.check()
        return source, policy


@dataclass(frozen=True)
class ReportOptions:
    """The options that say how results are shown."""

    k: Annotated[
        list[str] | None,
        Option(metavar="K[,K...]", help="For pass@k and pass^k; 1 and the trials if unset."),
    ] = None
    csv: Annotated[Path | None, Option(help="Also write a row for each episode here.")] = None
    wandb: Annotated[
        str | None, Option(metavar="PROJECT", help="Also log to Weights & Biases.")
    ] = None
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 on a skipped or unfinished episode too.")
    ] = False
    detail: Annotated[
        bool, Option("--detail", help="Show every episode, task and capability too.")
    ] = False
    as_json: Json = False

    def ks(self) -> list[int]:
        """The values of --k. Raises UsageError unless each is a whole number above 0."""
        words = [word.strip() for text in self.k or () for word in text.split(",")]
        if wrong := [w for w in words if not w.isdecimal() or len(w) > 6 or int(w) < 1]:
            raise UsageError(f"--k takes whole numbers above 0, not {wrong[0]!r}.")
        return [int(word) for word in words]

    def check(self, trials: float = math.inf) -> None:
        """Before a run, so that nothing is paid for in vain."""
        from harness import files
        from harness.reports import publish

        if (most := max(self.ks(), default=0)) > trials:
            raise UsageError(f"--k {most} needs at least --trials {most}.")
        if self.csv:
            files.check_target(self.csv)
        if self.wandb:
            publish.import_wandb()

    def show(self, folders: list[Path]) -> None:
        """Prints and publishes the report of runs or of a sweep, then exits with its code."""
        from harness.cli import display, results
        from harness.reports import publish, sweeps
        from harness.reports.report import exit_code

        document = sweeps.report_on(folders, self.ks())
        display.show(document, self.as_json, lambda one: results.draw(one, self.detail))
        if self.csv:
            publish.write_csv(document["episodes"] + document["unfinished"], self.csv)
        if self.wandb:
            with contextlib.redirect_stdout(sys.stderr):
                publish.log_to_wandb(document, self.wandb)
        raise typer.Exit(exit_code(document["summary"], self.strict))


@app.command("eval")
@grouped_options
def evaluate(
    *,
    selectors: SomeSelectors = None,
    player: AgentOptions,
    protocol: Annotated[str | None, Option(help="A text protocol, such as agentbench.")] = None,
    sandbox: Sandbox = "auto",
    trials: Annotated[int, Option(min=1, max=100_000, help="Episodes for each instance.")] = 1,
    seed: Annotated[
        int | None, Option(min=0, help="With a task's id, fixes its instance; 0 if unset.")
    ] = None,
    seeds: Annotated[
        str | None,
        Option(metavar="0-99", help="Play each generated task at a range or a list of seeds."),
    ] = None,
    workers: InFlight = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="Stop once the run has cost this much.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    out: Annotated[
        Path | None, Option(help="The run's folder. An earlier run there resumes.")
    ] = None,
    choice: TaskOptions,
    output: ReportOptions,
) -> None:
    """Run an agent on tasks, and store every trajectory."""
    from harness.runs.plan import Plan
    from harness.runs.seeds import parse

    output.check(trials)
    chosen = None if seeds is None else parse(seeds)
    with contextlib.redirect_stdout(sys.stderr):  # an agent's prints are not results
        source, policy = player.load()
        plan = Plan(
            **choice.for_plan(selectors or [], seed, chosen),
            agent=source,
            model=policy,
            options=choice.options(sandbox, protocol),
            trials=trials,
            max_cost=max_cost,
            out=out,
            ray=ray,
        )
        with plan.open() as run:
            if seeds and not run.seeds:
                say("No selected task is generated, so --seeds changes nothing.")
            follow(run, workers, run.store.folder)
    output.show([run.store.folder])


def follow(run: "Run", workers: int | None, out: Path) -> bool:
    """Plays the run and shows its progress. False if the cost limit stopped it."""
    from harness.cli import display

    done = run.size - len(run.jobs)
    where = f"{run.options.sandbox} sandbox" + (", on Ray" if run.cluster else "")
    resumed = f", after {done} already scored" if done else ""
    size = counted(len(run.jobs), "episode")
    say(f"Running {size} ({where}){resumed}, into {run.store.folder}.")
    try:
        with contextlib.closing(run.episodes(workers)) as episodes:
            ended = sum(1 for _ in display.progress(episodes, len(run.jobs)))
    except KeyboardInterrupt:
        say(f"Stopped. To resume, run the same command with --out {out}.")
        raise typer.Exit(130) from None
    if ended < len(run.jobs):
        say(
            f"Stopped at --max-cost, with ${run.budget.spent:.4g} spent and "
            f"{counted(len(run.jobs) - ended, 'episode')} left. To resume, raise it and pass "
            f"--out {out}."
        )
    return ended == len(run.jobs)


def _key_and_value(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(
            f"--agent-arg takes KEY=VALUE, not {text[:8] + '...' * (len(text) > 8)!r}."
        )
    try:
        return key, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    except (ValueError, RecursionError):
        return key, value


@app.command()
@grouped_options
def rescore(
    *,
    folder: Annotated[Path, Argument(metavar="RUN_DIR")],
    out: Annotated[Path, Option(help="The new run's folder. An earlier rescoring there resumes.")],
    tasks: Annotated[
        list[str] | None,
        Option(metavar="SELECTOR", help="Where the tasks are now, if they have moved."),
    ] = None,
    llm_judge: Annotated[
        str | None, Option(metavar="MODEL", help="A judge, in place of the stored rulings.")
    ] = None,
    skip_judged: Annotated[
        bool, Option("--skip-judged", help="Grade what needs no judge, for a partial score.")
    ] = False,
    allow_drift: Annotated[
        bool, Option("--allow-drift", help="Also score replays whose outputs or tools differ.")
    ] = False,
    sandbox: Annotated[str | None, Option(help="The run's own, if unset.")] = None,
    workers: Workers = None,
    output: ReportOptions,
) -> None:
    """Grade the stored episodes again with today's graders, into a run of their own."""
    from harness.cli import display
    from harness.runs.rescore import Rescoring

    output.check()
    judge = TaskOptions(llm_judge=llm_judge, skip_judged=skip_judged).options().judge
    with contextlib.redirect_stdout(sys.stderr):
        Rescoring(
            source=folder,
            out=out,
            selectors=tasks or (),
            judge=judge,
            sandbox=sandbox,
            allow_drift=allow_drift,
        ).run(workers, display.progress)
    output.show([out])


@app.command("report")
@grouped_options
def show_report(
    folders: Annotated[list[Path], Argument(metavar="RUN_DIR...")], output: ReportOptions
) -> None:
    """Show the results of stored runs or of a sweep, and compare them."""
    output.check()
    output.show(folders)
