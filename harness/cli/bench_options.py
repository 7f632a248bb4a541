"""mat-agent-bench's ways of saying what `harness serve` serves, and where its keys are."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option
from typer.core import TyperCommand

from harness.cli.task_options import TaskOptions, Values
from harness.errors import UsageError
from harness.messages import one_line

if TYPE_CHECKING:
    from harness.tasks.task import Task

_LISTS = ("--questions", "--exclude-questions", "--tags", "--exclude-tags")
_FILTERS = {"capability": "capability", "task_type": "task_type", "domain": "domain", "tags": "tag"}
_JUDGE = ("JUDGE", "MODEL", "API_KEY", "BASE_URL", "TEMPERATURE", "MAX_TOKENS", "TIMEOUT")


class TakesLists(TyperCommand):
    """`--tags a b`, as argparse reads it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Repeats a list's flag before each of its values, as click wants."""
        spelled: list[str] = []
        flag = None
        for word in args:
            if word.startswith("-"):
                flag = word if word in _LISTS else None
            elif flag and spelled[-1] != flag:
                spelled.append(flag)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


@dataclass(frozen=True)
class BenchOptions:
    """Options of `harness serve` that mat-agent-bench's command has too."""

    question_bank_dir: Annotated[Path | None, Option(help="As a selector that is a path.")] = None
    question_config: Annotated[Path | None, Option(help="A YAML file of filters.")] = None
    questions: Annotated[Values, Option(metavar="ID...", help="As --id.")] = None
    exclude_questions: Annotated[Values, Option(metavar="ID...", help="As --exclude-id.")] = None
    env_file: Annotated[
        Path | None, Option(help="Variables, such as keys. Those already set stay.")
    ] = None
    parallel_checklist_workers: Annotated[int, Option(min=1, help="Accepted, and ignored.")] = 1

    def selectors(self, given: list[str] | None) -> list[str]:
        """The given selectors and the bank's folder, or `questions` if there is neither."""
        bank = self.question_bank_dir and self.question_bank_dir.expanduser().absolute()
        if bank and not bank.is_dir():
            raise UsageError(f"--question-bank-dir: {bank} is not a folder.")
        return [*(given or ()), *([str(bank)] if bank else ())] or ["questions"]

    def select(self, selectors: list[str], choice: TaskOptions) -> "list[Task]":
        """The tasks that pass all filters and --question-config, cut to the limit last."""
        from harness.tasks import filters

        choice = dataclasses.replace(
            choice,
            id=[*(choice.id or ()), *(self.questions or ())],
            exclude_id=[*(choice.exclude_id or ()), *(self.exclude_questions or ())],
        )
        tasks = dataclasses.replace(choice, limit=None).select(selectors)
        if self.question_config:
            everything = TaskOptions().select(selectors)
            allowed = _configured(everything, self.question_config.expanduser())
            tasks = [task for task in tasks if task.id in allowed]
        if not tasks:
            raise UsageError(f"The filters and {self.question_config} leave no task.")
        return filters.first(tasks, choice.limit)

    def load_variables(self) -> None:
        """Reads --env-file into the environment. Variables that are set stay."""
        import dotenv

        if not self.env_file:
            return
        try:
            with open(self.env_file.expanduser(), encoding="utf-8-sig") as file:
                found = dotenv.dotenv_values(stream=file, interpolate=False)
            # Set empty, so that ./.env cannot add its address to this file's key.
            for name, value in ({f"MAT_BENCH_LLM_{one}": "" for one in _JUDGE} | found).items():
                os.environ.setdefault(name, value or "")
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
            raise UsageError(f"Cannot read {self.env_file}: {cause}.") from None


def _configured(tasks: "list[Task]", file: Path) -> set[str]:
    """The ids that a selection file leaves."""
    import yaml

    from harness.tasks import filters, yaml_limits

    try:
        config = _mapping(yaml_limits.load(file.read_bytes(), yaml.BaseLoader))
        include = {"id": _words(config.pop("enabled_questions", ""))}
        exclude = {"id": _words(config.pop("disabled_questions", ""))}
        for chosen, key in ((include, "include"), (exclude, "exclude")):
            part = _mapping(config.pop(key, ""))
            chosen |= {ours: _words(part.pop(theirs, "")) for theirs, ours in _FILTERS.items()}
            config |= {f"{key}.{name}": None for name in part}
        limit = _words(config.pop("limit", ""))
        if config:
            raise ValueError(f"unknown key {min(config)!r}")
        if limit and not limit[0].isdecimal():
            raise ValueError("limit must be a whole number")
        ids = sorted(task.id for task in filters.apply(tasks, include, exclude))
    except (OSError, ValueError, RecursionError, yaml.YAMLError, UsageError) as error:
        raise UsageError(one_line(f"{file}: {error}")) from None
    return set(ids[: int(limit[0]) if limit else None])


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict) and _words(value):
        raise ValueError("it needs keys and values where it has text or a list")
    return dict(value) if isinstance(value, dict) else {}


def _words(value: Any) -> list[str]:
    words = value if isinstance(value, list) else [value or ""]
    if not all(isinstance(word, str) for word in words):
        raise ValueError("a filter must be a text or a list of texts")
    return [word for word in words if word not in ("", "~", "null")]
