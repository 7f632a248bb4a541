"""The part of a program's request that may reach the model.

A request is built anew from the fields below, and all others are dropped. litellm takes a model,
an address, a key, headers and prices from a request's fields. It fetches images and files by their
addresses, and providers run tools of their own, such as a web search. None of that is here.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from harness.episodes.relay.wire import BadRequest

Json = dict[str, Any]

_INLINE_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_LEFT_OUT = "[left out: only text and inline images reach the model]"


def _self_contained(schema: Any) -> Any:
    """A server that enforces a schema may fetch what it refers to."""
    if isinstance(schema, dict):
        for key in ("$ref", "$dynamicRef"):
            if isinstance(target := schema.get(key), str) and not target.startswith("#"):
                raise ValueError("a schema can refer only to its own parts")
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            _self_contained(part)
    return schema


def _parts(content: Any) -> list[Json]:
    if content is None or isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    if not isinstance(content, list):
        raise ValueError("it must be text or a list of parts")
    return [_part(one) for one in content]


def _part(given: Any) -> Json:
    part = given if isinstance(given, dict) else {"text": given}
    image = part.get("image_url")
    address = image.get("url") if isinstance(image, dict) else image
    if isinstance(address, str) and _INLINE_IMAGE.fullmatch(address):
        return {"type": "image_url", "image_url": {"url": address}}
    return {
        "type": "text",
        "text": text if isinstance(text := part.get("text"), str) else _LEFT_OUT,
    }


def _functions_only(tools: Any) -> Any:
    if not isinstance(tools, list):
        return tools
    return [one for one in tools if not isinstance(one, dict) or one.get("type") == "function"]


_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")]
_Schema = Annotated[Json, AfterValidator(_self_contained)]


class _Called(BaseModel):
    name: str
    arguments: str = "{}"


class _Call(BaseModel):
    id: str
    type: Literal["function"] = "function"
    function: _Called


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[Json], BeforeValidator(_parts)] = []
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


class _Named(BaseModel):
    name: _Name


class _Function(_Named):
    description: str | None = None
    parameters: _Schema = {"type": "object", "properties": {}}


class _Tool(BaseModel):
    type: Literal["function"]
    function: _Function


class _Choice(BaseModel):
    type: Literal["function"]
    function: _Named


class _NamedSchema(_Named):
    given: _Schema = Field(alias="schema")
    strict: bool | None = None


class _Format(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _NamedSchema | None = None


class _Request(BaseModel):
    messages: list[_Message] = Field(min_length=1)
    tools: Annotated[list[_Tool] | None, BeforeValidator(_functions_only)] = None
    tool_choice: Literal["auto", "none", "required"] | _Choice | None = None
    response_format: _Format | None = None
    stop: str | list[str] | None = None
    n: Literal[1] | None = Field(None, exclude=True)  # a call has one reply
    # The rest are TUNING.
    parallel_tool_calls: bool | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = Field(None, ge=0, lt=1 << 63)
    max_tokens: int | None = Field(None, gt=0, lt=1 << 31)
    reasoning_effort: str | None = Field(None, pattern=r"^[a-z]{1,16}$")


# The settings that suit one model and not another.
TUNING = ("parallel_tool_calls", "temperature", "top_p", "seed", "max_tokens", "reasoning_effort")


def of(request: Json) -> Json:
    """A chat completion's request, with each content as a list of parts. Raises BadRequest."""
    length = {"max_tokens": request.get("max_completion_tokens") or request.get("max_tokens")}
    try:
        kept = _Request.model_validate(request | length)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadRequest(f"{'.'.join(map(str, first['loc']))[:100]}: {first['msg']}.") from None
    if not kept.tools:
        kept.tools = kept.tool_choice = kept.parallel_tool_calls = None
    if kept.tool_choice == "auto":  # the default
        kept.tool_choice = None
    return kept.model_dump(exclude_none=True, by_alias=True)
