"""What a client says of its own episode. None of it can be checked."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from harness.server import spelling
from harness.server.errors import Rejected
from harness.trajectory import Reported, Step

MAX_CALLS, MAX_DEPTH, MAX_ANSWER = 10_000, 32, 1 << 20
PLACEHOLDER = "YOUR ANSWER"  # in the commands that the pages show
_IGNORED = ("model_name",)  # which upstream's clients send, and its server ignores too
Count = Annotated[int, Field(ge=0, le=10**12)]


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return (
            {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given
        )


class _Usage(_Part):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    total_tokens: Count = 0
    # Anthropic's names. Its input_tokens leave out the cached ones.
    input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    output_tokens: Count = 0


class _Call(_Part):
    tool_name: str = ""
    args: dict[str, Any] = {}
    observation_excerpt: str = ""
    succeeded: bool = True


class Meta(_Part):
    """The `meta` field of a submission."""

    answer: str = Field(default="", max_length=MAX_ANSWER)
    num_turns: Count = 0
    is_error: bool = False
    run_status: str = ""
    usage: _Usage = _Usage()
    tool_calls: list[_Call] = Field(default=[], max_length=MAX_CALLS)

    @field_validator("answer", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> str:
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)

    @property
    def status(self) -> str:
        """How the client says that it ended: timeout, error or completed."""
        if self.run_status.lower() == "timeout":
            return "timeout"
        return "error" if self.is_error else "completed"

    def reported(self) -> Reported:
        """The turns and tokens, whichever provider's names the client used."""
        used = self.usage
        cached = used.cache_creation_input_tokens + used.cache_read_input_tokens
        completion = used.completion_tokens or used.output_tokens
        prompt = max(
            used.prompt_tokens or used.input_tokens + cached, used.total_tokens - completion
        )
        return Reported(turns=self.num_turns, prompt_tokens=prompt, completion_tokens=completion)

    def steps(self, moment: float) -> list[Step]:
        """The reported tool calls, as steps that took no time at `moment`."""
        return [
            Step(
                action={"tool": call.tool_name, "args": call.args},
                observation=call.observation_excerpt,
                failed=not call.succeeded,
                started=moment,
                seconds=0,
            )
            for call in self.tool_calls
        ]


def parse(text: bytes) -> Meta:
    """Reads a `meta` field. Raises Rejected, naming what is wrong or would be lost."""
    try:
        # NaN and the like stay text, since no reply or page could hold them as numbers.
        document = json.loads(text, parse_constant=str, parse_float=_finite)
        _check_depth(document)
        # An excerpt that was cut inside an emoji ends in half of a surrogate pair.
        mended = json.dumps(document, ensure_ascii=False).encode(errors="replace")
        said = Meta.model_validate(document := json.loads(mended))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, ("meta", *problem["loc"])))
        raise Rejected(400, f"{where}: {problem['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise Rejected(400, f"meta is not valid JSON: {error}.") from None
    _check_keys(document)
    return said


def _check_keys(document: dict[str, Any]) -> None:
    """Providers add keys of their own to a usage or a call, so there only a slip is refused."""
    spelling.only(document, [*Meta.model_fields, *_IGNORED], "meta")
    calls = document.get("tool_calls") or ()
    for place, known, like, parts in (
        ("meta.usage", _Usage.model_fields, 0.92, [document.get("usage") or {}]),
        ("A call in meta.tool_calls", _Call.model_fields, 0.6, calls),
    ):
        for keys in list(dict.fromkeys(map(tuple, parts)))[:20]:  # comparing is slow
            if known.keys().isdisjoint(keys):
                spelling.only(keys, known, place)
            spelling.not_misspelt(keys, known, place, like)


def _finite(text: str) -> float | str:
    return float(text) if abs(float(text)) < float("inf") else text


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(MAX_DEPTH):
        maps = [one.values() for one in level if isinstance(one, dict)]
        level = [x for one in (*maps, *(y for y in level if isinstance(y, list))) for x in one]
    if level:
        raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
