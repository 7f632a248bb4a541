"""The fields of question.yaml."""

import difflib
import unicodedata
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from .reading import Broken


def _word(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return unicodedata.normalize("NFKC", value).strip().rstrip(".").lower()


def _posix(path: str) -> str:
    return str(PurePosixPath(path.strip().replace("\\", "/")))


ID = r"\w[\w.-]*"
Word = Annotated[str, BeforeValidator(_word)]
Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, extra="forbid")
    # Upstream ignores unknown keys, so its parts must too; but a near miss is a mistake.
    lenient: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        found = {}
        for raw, value in given.items():
            key = str(raw).strip().lower().replace("-", "_").replace(" ", "_")
            if isinstance(raw, int | float) or key.isdigit():  # {value: 1,5} is two keys
                raise ValueError(f"stray key {raw}: write a number with a point and no commas")
            if key in found:
                raise ValueError(f"{key} is given twice")
            if key not in cls.model_fields and cls.lenient:
                close = [name for name in cls.model_fields if key[2:] and name.startswith(key)]
                if close := close or difflib.get_close_matches(key, cls.model_fields, 1, 0.85):
                    raise ValueError(f"unknown key {raw!r}: did you mean {close[0]!r}?")
            elif value is not None:
                found[key] = value
        return found


class _UpstreamPart(_Part):
    lenient = True


class DataFile(_UpstreamPart):
    """A file that the agent is given."""

    key: str | None = None  # another name by which a client of the server may ask for it
    path: Annotated[str, AfterValidator(_posix)] = Field(min_length=1)


class Header(_UpstreamPart):
    """The labels that a manifest, a bank's file and a question may each state."""

    capability: Word | None = None
    domain: Word | None = None

    def agree_with(self, outer: "Header", where: str) -> None:
        """Take the labels that `outer` states. Raises Broken if one contradicts ours."""
        for name in ("capability", "domain"):
            ours, theirs = getattr(self, name), getattr(outer, name)
            if ours and theirs and ours != theirs:
                raise Broken(f"{name}: it is {ours}, but {theirs} in {where}")
            setattr(self, name, ours or theirs)


class BankEntry(Header):
    """A manifest's entry for one file of questions."""

    path: str = Field(min_length=1)


class Manifest(_UpstreamPart):
    """The list of a bank's files."""

    banks: list[BankEntry] = Field(min_length=1)


class BankFile(Header):
    """A file that holds several questions."""

    questions: list[Any]


class Reference(_UpstreamPart):
    """An entry of `reference_answers`, which a checklist item finds by its key."""

    key: str
    value: Any = None
    tolerance: float | None = Field(default=None, ge=0)
    unit: str | None = None
    tool_name: str | None = None
    tool_arg: str | None = None
    given: bool = False  # the prompt or the inputs hold it on purpose
    workspace_resolve: Annotated[Literal["recursive", "root"], BeforeValidator(_word)] = "recursive"


class Item(_UpstreamPart):
    """An entry of `scoring_checklist`: one criterion and its verifier."""

    id: str
    criterion: str = ""
    verify: Word
    capability: Word | None = None
    weight: float | None = Field(default=None, ge=0)
    axis: Annotated[Literal["correctness", "grounding", "efficiency"], BeforeValidator(_word)] = (
        "correctness"
    )


class LimitsPart(_Part):
    """A question's `limits`, as in `harness.Limits`."""

    steps: int | None = None
    seconds: float | None = None
    tokens: int | None = None
    command_seconds: float | None = None
    grading_seconds: float | None = None
    setup_seconds: float | None = None
    output_bytes: int | None = None
    memory_mb: int | None = None
    disk_mb: int | None = None
    processes: int | None = None
    cpus: int | None = None


class ContractPart(_Part):
    """A question's `contract`, as in `harness.Contract`."""

    files: Texts = []
    unchanged: Texts = []
    no_stray_files: bool = False
    allow: Texts = []
    programs: Texts = []
    exit_codes: dict[str, list[int]] | None = None


class GatePart(_Part):
    """The scores that `harness verify` demands, and the cheats that it leaves out."""

    floor: float = Field(default=1, gt=0, le=1)
    ceiling: float = Field(default=0, ge=0, lt=1)
    exempt: Texts = []


class Question(Header):
    """One question: upstream's fields, and ours."""

    id: str = Field(pattern=f"^{ID}$", max_length=200)
    capabilities: Texts = []
    task_type: Word | None = None
    difficulty: Word | None = None
    tags: Texts = []
    intent: str = ""  # it can be the answer, so only the judge sees it
    human_prompt_seed: str = Field(min_length=1)
    data_files: list[
        Annotated[DataFile, BeforeValidator(lambda v: {"path": v} if isinstance(v, str) else v)]
    ] = []
    reference_answers: list[Reference] = []
    scoring_checklist: list[Item] = Field(min_length=1)
    image: str | None = None
    pip: Texts = []
    apt: Texts = []
    setup: Texts = []
    limits: LimitsPart = LimitsPart()
    requires: Texts = []
    contract: ContractPart = ContractPart()
    gate: GatePart = GatePart()
    _in_a_bank_file: bool = False  # format A

    def mark_as_format_a(self) -> None:
        """Note that it came from a file of many questions, which share one data folder."""
        self._in_a_bank_file = True

    def folder(self, root: Path) -> Path:
        """Where its solution and data lie, given the folder that its paths start from."""
        return root / "data" / self.id if self._in_a_bank_file else root

    def place(self, entry: DataFile) -> str:
        """Its path in the workspace. Format A keeps it under data/ID/, which prompts omit."""
        parts = entry.path.split("/")
        shared = self._in_a_bank_file and parts[0] == "data"
        return "/".join(parts[2:] or parts[1:]) if shared and parts[1:] else entry.path


Part = TypeVar("Part", bound=_Part)


def parse(document: Any) -> Question:
    """A document as a question. Raises Broken, naming the fields that are wrong."""
    return parse_part(Question, document)


def parse_part(kind: type[Part], document: Any) -> Part:
    """A document as this kind of part. Raises Broken, naming the fields that are wrong."""
    if not isinstance(document, dict):
        needed = [name for name, field in kind.model_fields.items() if field.is_required()]
        raise Broken(f"it must be a mapping with {', '.join(needed)}")
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        raise Broken(describe(error)) from None


def describe(error: ValidationError) -> str:
    """The first three problems on one line, each with its field."""
    problems = []
    for problem in error.errors()[:3]:
        where = ".".join(map(str, problem["loc"]))
        problems.append(f"{where}{where and ': '}{problem['msg'].removeprefix('Value error, ')}")
    return "; ".join(problems)
