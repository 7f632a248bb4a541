"""What `harness serve` was started with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.tasks.options import Options
from harness.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/server/server.md describes each as its flag."""

    store: Path
    tasks: Sequence[Task] = ()
    selectors: Sequence[str] = ()  # by which `harness replay` finds the tasks again
    host: str = "127.0.0.1"
    options: Options = field(default_factory=Options)
    hosts: Sequence[str] | None = ()  # names in a Host header besides loopback's; None for any
    allow_token_registration: bool = False
    allow_registration: bool = False
    allow_uploads: bool = True  # of questions, by others than operators
    public_data_files: bool = False
    grading_workers: int = 4
    max_attempts: int = 5
    max_daily_attempts: int = 100
    max_episodes: int | None = None
    max_daily_episodes: float = 100
    corral_without_token: bool | None = None
    idle_seconds: float = 600
    max_requests_per_second: float = 200
    max_stored_gib: float = 50
