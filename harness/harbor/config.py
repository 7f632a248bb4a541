"""task.toml, as of Harbor's schema 1.4. Every key is optional, and unknown ones are ignored."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

MAX_BYTES = 1 << 20
# Harbor's keys that are no field here, and could be taken for a misspelling of one.
_OTHER_KEYS = {"memory", "storage", "allow_internet", "gpu_types", "start_interval_sec"}

Seconds = Annotated[float, Field(gt=0, lt=1e7)]
Pause = Annotated[float, Field(ge=0, lt=1e7)]
Network = Literal["public", "no-network", "allowlist"]


class Unsupported(Exception):
    """The task cannot be played here. The message says why, and becomes its reason for a skip."""


class _Table(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, frozen=True)


class Healthcheck(_Table):
    """A command that must succeed before the agent starts."""

    command: str
    interval_sec: Pause = 5
    timeout_sec: Seconds = 30
    start_period_sec: Pause = 0
    retries: int = Field(default=3, ge=0, le=10_000)

    @property
    def seconds(self) -> float:
        """The longest that it may be waited for."""
        return self.start_period_sec + max(1, self.retries) * (self.interval_sec + self.timeout_sec)


class Server(_Table):
    """An MCP server whose tools the agent gets."""

    name: str
    transport: Literal["stdio", "sse", "streamable-http", "http"] = "sse"
    url: str = ""
    command: str = ""
    args: list[str] = []
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_an_address(self) -> "Server":
        if not getattr(self, key := "command" if self.transport == "stdio" else "url"):
            raise ValueError(f"the transport {self.transport} needs a {key}")
        return self


class _Phase(_Table):
    network_mode: Network | None = None
    allowed_hosts: list[str] = []


class Environment(_Phase):
    """A container: the agent's, or a separate verifier's."""

    docker_image: str | None = Field(default=None, pattern=r"^[\w./:@-]*$")
    build_timeout_sec: Seconds = 600
    os: Annotated[str, BeforeValidator(lambda text: str(text).lower())] = "linux"
    cpus: float = Field(default=1, gt=0, lt=1e4)
    memory_mb: int = Field(default=4096, ge=64, lt=1e9)
    storage_mb: int = Field(default=10240, gt=0, lt=1e9)
    gpus: int = Field(default=0, ge=0)
    tpu: Any = None
    workdir: str | None = Field(default=None, pattern=r"^[^\n]*$")
    env: dict[str, str] = {}
    skills_dir: str | None = None
    healthcheck: Healthcheck | None = None
    mcp_servers: list[Server] = []

    @model_validator(mode="before")
    @classmethod
    def _from_older_spellings(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        sizes = [key for key in ("memory", "storage") if isinstance(table.get(key), str)]
        older: dict[str, Any] = {f"{key}_mb": _megabytes(key, table[key]) for key in sizes}
        if "allow_internet" in table:
            if not isinstance(table["allow_internet"], bool):
                raise ValueError("allow_internet must be true or false")
            older["network_mode"] = "public" if table["allow_internet"] else "no-network"
        return older | table


class Agent(_Phase):
    """The agent's turn."""

    timeout_sec: Seconds | None = None
    user: str | None = None


class Collect(_Table):
    """A command that saves a service's state before the grading."""

    command: str
    service: str = "main"
    timeout_sec: Seconds = 60
    user: str | None = None


class Verifier(_Phase):
    """The grading."""

    timeout_sec: Seconds = 600
    user: str | None = None
    env: dict[str, str] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Collect] = []

    @property
    def separate(self) -> bool | None:
        """Whether it has a container of its own. None if this table does not say."""
        if self.environment_mode:
            return self.environment_mode == "separate"
        return True if self.environment else None

    @model_validator(mode="after")
    def _is_consistent(self) -> "Verifier":
        if self.environment and self.environment_mode == "shared":
            raise ValueError("a shared verifier cannot have an environment of its own")
        return self


class Artifact(_Table):
    """A path that a separate verifier receives."""

    source: str = Field(min_length=1)
    exclude: list[str] = []
    service: str = "main"

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, given: Any) -> Any:
        return {"source": given} if isinstance(given, str) else given


class Step(_Table):
    """One part of a task. Its settings come before the task's."""

    name: str = Field(pattern=r"^[^/\\.][^/\\]*$")
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    min_reward: float | dict[str, float] | None = None
    healthcheck: Healthcheck | None = None
    artifacts: list[Artifact] = []


class _Package(_Table):
    name: str = Field(default="", pattern=r"^[\w./-]*$")
    keywords: list[str] = []


class _Solution(_Table):
    env: dict[str, str] = {}


class Scale(_Table):
    """`[metadata.harness]`, which is ours: how the tests are run and their rewards are read."""

    model_config = ConfigDict(extra="forbid")

    reward: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = []
    reward_range: tuple[float, float] | None = None
    guard_pytest: bool = True

    @model_validator(mode="before")
    @classmethod
    def _without_origin(cls, given: Any) -> Any:
        """`harness convert` notes in the same table where a task has come from."""
        origin = ("id", "seed", "version", "hash", "unofficial", "could_score_higher")
        is_table = isinstance(given, dict)
        return {key: one for key, one in given.items() if key not in origin} if is_table else given

    @model_validator(mode="after")
    def _has_a_width(self) -> "Scale":
        if self.reward_range and self.reward_range[0] == self.reward_range[1]:
            raise ValueError("the two ends of reward_range must differ")
        return self


class Config(_Table):
    """The whole file."""

    task: _Package = _Package()
    metadata: dict[str, Any] = {}
    scale: Scale = Field(default=Scale(), validation_alias=AliasPath("metadata", "harness"))
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    environment: Environment = Environment()
    solution: _Solution = _Solution()
    artifacts: list[Artifact] = []
    steps: list[Step] = Field(default=[], max_length=100)
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"


def table_in(path: Path) -> dict[str, Any]:
    """Raises Unsupported unless the file is TOML."""
    try:
        return tomllib.loads(text_of(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Unsupported(f"Its {path.name} is not valid TOML: {error}.") from None


def name_in(table: dict[str, Any]) -> str:
    """The task's name, which may be sound though the rest is not. Else it is empty."""
    try:
        return _Package.model_validate(table.get("task", {})).name
    except ValidationError:
        return ""


def read(table: dict[str, Any]) -> Config:
    """Raises Unsupported, with the place of the fault, if the table is not valid."""
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Unsupported(f"Its task.toml has a wrong {place}: {first['msg']}.") from None


def misspelt(given: Any, parsed: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """Each key that is ignored though it is close to a known one, and that one."""
    if isinstance(given, list) and isinstance(parsed, list):
        for one, other in zip(given, parsed, strict=True):
            yield from misspelt(one, other, place)
    elif isinstance(given, dict) and isinstance(parsed, _Table):
        known = type(parsed).model_fields.keys() - {"scale"}
        for key, value in given.items():
            if key in known:
                yield from misspelt(value, getattr(parsed, key), f"{place}{key}.")
            elif key not in _OTHER_KEYS:
                close = difflib.get_close_matches(key, known, n=1, cutoff=0.75)
                yield from ((place + key, one) for one in close)


def text_of(path: Path) -> str:
    """One of a task's text files, however an editor has saved it."""
    if not path.is_file():
        raise Unsupported(f"It has no {path.name}.")
    if path.stat().st_size > MAX_BYTES:
        raise Unsupported(f"Its {path.name} is over {MAX_BYTES >> 20} MiB.")
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise Unsupported(f"Its {path.name} is not UTF-8 text.") from None
    return re.sub(r"\r\n?", "\n", text)


def _megabytes(key: str, text: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([GMK])I?B?", text.strip().upper())):
        raise ValueError(f"{key} is a size such as 2G or 512M, and not {text!r}")
    return int(float(found[1]) * {"G": 1024, "M": 1, "K": 1 / 1024}[found[2]])
