"""The trajectory: a list of model calls and steps, with everything needed to trust its score."""

import contextlib
import json
from collections.abc import Generator, Iterator
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    computed_field,
    field_serializer,
    field_validator,
)

from harness import pieces
from harness.pieces import Packed

Status = Literal["scored", "error", "skipped"]
# A control repeats a request, to show why the provider refused another.
Role = Literal["policy", "host", "judge", "control"]
Axis = Literal["correctness", "grounding", "efficiency"]
Clause = Literal["file", "unchanged", "ran", "no_stray_files"]
# The fields of a message in which providers give a model's reasoning, and want it back.
REASONING = ("reasoning_content", "reasoning_details", "reasoning_items", "thinking_blocks")
BULKY = ("request", "response", "prompt_token_ids")  # a call's fields that repeat the whole chat


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class ModelCall(_Record):
    """One request to a model, and its reply.

    In a trajectory it is packed: its BULKY fields share what they repeat with other calls. Reading
    one as an attribute unpacks it for good, into plain data that is this call's own. Code that goes
    through many calls should `peek`.
    """

    kind: Literal["model"] = "model"
    role: Role  # only the policy's calls are trainable
    request: dict[str, Any]  # exactly as sent, less the key
    response: dict[str, Any]
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_token_ids: list[int] | None = None
    token_ids: list[int] | None = None
    logprobs: list[float] | None = None
    started: float  # Unix time
    seconds: float
    waited: float = 0.0  # seconds lost before that to rate limits and outages
    cost: float | None = None  # US dollars, if known

    @property
    def message(self) -> dict[str, Any]:
        """The reply, as the next request would repeat it. Some providers demand its reasoning."""
        reply = self.choice.get("message") or {}
        extras = reply.get("provider_specific_fields") or {}
        given = extras | {key: value for key, value in reply.items() if value}
        kept = {key: given[key] for key in ("tool_calls", *REASONING) if given.get(key)}
        return {"role": "assistant", "content": self.text, **kept}

    @property
    def cut(self) -> str | None:
        """What cut the reply short, if anything did: "length" or "content_filter"."""
        reason = self.choice.get("finish_reason")
        return reason if reason in ("length", "content_filter") else None

    @property
    def choice(self) -> dict[str, Any]:
        """The response's first choice, or {}. It may lack the prompt's token ids."""
        return (self._outline("response").get("choices") or [{}])[0]  # type: ignore[no-any-return]

    @property
    def model(self) -> Any:
        """The model's name in the request, or None."""
        return self._outline("request").get("model")

    def peek(self, field: str) -> Any:
        """A field's value, for reading only. The call stays packed."""
        return pieces.opened(self.held(field))

    def held(self, field: str) -> Any:
        """A field as it is held, which may be packed: for `pieces.streamed`."""
        return vars(self)[field]

    def _outline(self, field: str) -> Any:
        value = self.held(field)
        return json.loads(value.outline) if isinstance(value, Packed) else value

    def packed(self) -> Self:
        """An equal call, which no later change to this one's data can reach."""
        own = {name: vars(self)[name] and [*vars(self)[name]] for name in ("token_ids", "logprobs")}
        request, response, ids = map(self.held, BULKY)
        with contextlib.suppress(TypeError, ValueError, RecursionError):  # not JSON: it stays
            piece = pieces.bulk(ids) if isinstance(ids, list) else None
            if isinstance(ids, list):
                own["prompt_token_ids"] = Packed.of(ids, [((), piece)]) if piece else [*ids]
            if not isinstance(request, Packed):
                nested = (key for key in request if _is_nested(key, request[key]))
                holes = (((key,), pieces.bulk(request[key])) for key in nested)
                own["request"] = Packed.of(request, holes)
            if not isinstance(response, Packed):
                own["response"] = Packed.of(response, _echoes(response, ids, piece))
        twin = self.__copy__()
        vars(twin).update(own)
        return twin

    def dump_packed(self) -> dict[str, Any]:
        """As `model_dump`, but a packed field stays packed."""
        kept = {name: one for name in BULKY if isinstance(one := self.held(name), Packed)}
        fields = self.model_dump(exclude=set(kept)) | kept
        return {name: fields[name] for name in type(self).model_fields}

    @field_serializer(*BULKY, mode="wrap")
    def _unpacked(self, value: Any, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return dump(pieces.opened(value))

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        return ((name, getattr(self, name)) for name in type(self).model_fields)


class _Unpacking:
    """The attribute of a field that may be packed."""

    def __init__(self, field: str) -> None:
        self._field = field

    def __get__(self, call: ModelCall | None, owner: type) -> Any:
        if call is None:  # or pydantic would take this for the field's default
            raise AttributeError(self._field)
        value = vars(call)[self._field] = call.peek(self._field)
        return value

    def __set__(self, call: ModelCall, value: Any) -> None:
        vars(call)[self._field] = value


for _field in BULKY:
    setattr(ModelCall, _field, _Unpacking(_field))


def _is_nested(key: object, value: object) -> bool:
    return isinstance(key, str) and isinstance(value, list | dict)


def _echoes(
    part: Any, ids: Any, piece: pieces.Piece | None, path: pieces.Path = ()
) -> Iterator[tuple[pieces.Path, pieces.Piece | None]]:
    """Where a response has the prompt's token ids, with their bulk. `piece` is that of `ids`."""
    if not isinstance(part, dict):
        return
    if isinstance(own := part.get("prompt_token_ids"), list):
        same = own == ids and set(map(type, own)) == {int}
        yield (*path, "prompt_token_ids"), piece if same else pieces.bulk(own)
    extras = "provider_specific_fields"
    yield from _echoes(part.get(extras), ids, piece, (*path, extras))
    for number, choice in enumerate(part["choices"] if type(part.get("choices")) is list else ()):
        yield from _echoes(choice, ids, piece, (*path, "choices", number))


class Step(_Record):
    """One action of the agent, and what it was told."""

    kind: Literal["step"] = "step"
    action: dict[str, Any] | str  # {"tool", "args"}, or the text of a malformed action
    observation: str
    reward: float = 0.0  # from the tool; the score is the trajectory's
    exit_code: int | None = None
    failed: bool = False  # malformed, or the tool raised or timed out
    images: list[str] = []
    started: float
    seconds: float
    elapsed: float | None = None  # the agent's time before this step, where it was measured


class Criterion(_Record):
    """A grader's verdict, or a contract clause's."""

    name: str
    axis: Axis = "correctness"
    weight: float = Field(default=1.0, ge=0)
    score: float = Field(ge=0, le=1)
    reason: str = ""
    evidence: Any = None
    measure: float | None = Field(default=None, exclude_if=lambda value: value is None)
    unit: str = Field(default="", exclude_if=lambda value: not value)  # of that raw quantity
    # Which kind of the task's contract it is. The harness's own clauses have none.
    clause: Clause | None = Field(default=None, exclude_if=lambda value: value is None)
    observed: bool = Field(default=True, exclude_if=lambda value: value)  # else nobody could watch

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """Only full marks pass."""
        return self.score == 1


class Score(_Record):
    """An episode's grade: the total, its three axes, and the verdicts behind them."""

    score: float
    correctness: float
    grounding: float
    efficiency: float
    formula: Literal["product", "penalty"]
    criteria: list[Criterion]
    contract: list[Criterion]
    unofficial: str | None = None  # why it cannot be compared with published scores

    @field_validator("contract", mode="before")
    @classmethod
    def _from_older_records(cls, clauses: Any) -> Any:
        """They have a clause's kind only in its name, and `observed` only in its reason."""

        def filled(one: Any) -> Any:
            if not isinstance(one, dict) or "clause" in one:
                return one
            kind = str(one.get("name")).partition(":")[0]
            if kind not in get_args(Clause):
                return one
            unseen = str(one.get("reason")).startswith("not observed")
            return {"clause": kind, "observed": not unseen, **one}

        return [filled(one) for one in clauses] if isinstance(clauses, list) else clauses


class ProducedFile(_Record):
    """A file that the agent left in its workspace."""

    path: str
    size: int
    content: bytes | None  # None past the limits on what is kept


class Reported(_Record):
    """What an agent that ran elsewhere says that it used."""

    turns: int
    prompt_tokens: int
    completion_tokens: int


class ForkPoint(_Record):
    """A state from which several episodes went on. Each has the same first `events` events."""

    id: str
    events: int


Event = Annotated[ModelCall | Step, Field(discriminator="kind")]


class Trajectory(BaseModel):
    """One episode's whole record. `events` has its model calls and steps, in order."""

    task: str
    env: str
    task_hash: str
    seed: int
    trial: int = 0
    dependent: bool = False  # the agent asked for the task's earlier trials
    forks: list[ForkPoint] = []  # those that it passed, as parent or as fork, earliest first
    invocation: int = 1  # 2 if it was played when the run was first resumed, and so on
    agent_inputs: dict[str, str] = {}  # digests of the files and values that the agent read
    protocol: str | None = None
    inputs: dict[str, str | None] = {}  # in a chain, the earlier tasks' answers
    prompt: str = ""
    tools: list[dict[str, Any]] = []
    limits: dict[str, Any] = {}
    node: str | None = None  # the Ray node that ran it
    sandbox: dict[str, Any] = {}  # its root, image and the limits that were really in force
    versions: dict[str, str] = {}
    labels: dict[str, Any] = {}
    events: list[Event] = []
    reported: Reported | None = None  # of an upload, whose steps are its own word too
    unseen_usage: bool = False  # some of the policy's tokens were not counted: the sum is unknown
    overflows: int = 0  # requests of a run's agent that were too long for the model
    caveats: list[str] = []  # why the way that it was played makes its score unofficial
    program: str | None = None  # an agent that ran in the sandbox, and took its own steps there
    answer: str | None = None
    ending: str | None = None
    status: Status | None = None  # None until the episode ends
    reason: str | None = None  # why it is an error, or skipped
    undecided: bool = False  # an error that the agent may have caused, and which counts as 0
    score: Score | None = None
    files: list[ProducedFile] = []
    files_left_out: int = 0  # new or changed ones that `files` has no room for
    started: float = 0.0
    timings: dict[str, float] = {}  # seconds for reset, agent, waiting and grading

    @property
    def reward(self) -> float | None:
        """What it counts as in means and advantages: its score, 0 if undecided, or nothing."""
        return 0.0 if self.undecided else self.score.score if self.score else None

    @property
    def steps(self) -> list[Step]:
        """The agent's actions, in order."""
        return [event for event in self.events if isinstance(event, Step)]

    @property
    def model_calls(self) -> list[ModelCall]:
        """The calls of every role, in order."""
        return [event for event in self.events if isinstance(event, ModelCall)]

    @property
    def cost(self) -> float:
        """In US dollars, of the calls whose cost is known, in any role."""
        return sum(call.cost or 0.0 for call in self.model_calls)

    @property
    def tokens(self) -> int:
        """The policy's prompt and completion tokens."""
        if self.reported:
            return self.reported.prompt_tokens + self.reported.completion_tokens
        calls = (call for call in self.model_calls if call.role == "policy")
        return sum(call.prompt_tokens + call.completion_tokens for call in calls)
