"""Claude Code, Codex and mini-swe-agent: which packages hold them, and how each is started."""

import hashlib
import json
import re
import shlex
from importlib import resources
from pathlib import Path
from typing import Any

from harness.episodes.relay.dialects import MODEL
from harness.episodes.relay.tools import SERVER
from harness.sandbox.stopwatch import waiting
from harness.sandbox.withholding import Mounts

from ..settings import count
from . import install
from .command import Launch, ProgramAgent

INSIDE = "/opt/harness-agent"
_A_DAY_MS = 86_400_000  # the harness has its own deadline for a model and for a tool
# For the program's own state, which is thus in neither the workspace nor the home folder.
_SCRATCH = "scratch=$(mktemp -d /var/tmp/.agent-XXXXXX) || exit"


class Preset(ProgramAgent):
    """`pins` are its packages, its maker's own first."""

    needs_model = is_preset = True
    pins: tuple[str, ...]

    def folder(self) -> Path:
        """On the host. Other pins have another folder."""
        digest = hashlib.sha256(" ".join(self.pins).encode()).hexdigest()[:8]
        return install.folder(f"{self.name}-{self.version}-{digest}")

    @waiting()
    def sandbox_mounts(self) -> Mounts:
        """Its packages, which are installed now if they were not."""
        install.install(self.pins, self.folder() / "3.11")
        return ((INSIDE, self.folder()),)


class _Assistant(Preset):
    """It ends with the model's last message, and shortens its history near `context_window`."""

    prints_last_reply = True

    def __init__(self, *, context_window: int | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.context_window = count("context_window", context_window)


class ClaudeCode(_Assistant):
    """Anthropic's Claude Code, whose binary comes in the wheel of its SDK."""

    name, version = "claude-code", "2.1.358"
    pins = ("claude-agent-sdk==0.2.205",)
    exit_code = re.compile(r"\AExit code (\d{1,3})\b")
    notices = re.compile(
        r"^.*(Claude Code doesn't recognize the model|\[claude-code:unrecognized_model\]).*$", re.M
    )

    def given(self, text: str) -> str:
        """It would take a prompt that starts with a path for one of its own commands."""
        return f"Task: {text}" if text.lstrip().startswith("/") else text

    def command(self, launch: Launch) -> str:
        """One non-interactive run, which asks for no permission and reports to nobody."""
        milliseconds = round(1000 * launch.limits.command_seconds)
        variables = {
            "IS_SANDBOX": 1,  # or it refuses to skip permissions as root
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
            "DISABLE_TELEMETRY": 1,
            "DISABLE_ERROR_REPORTING": 1,
            "DISABLE_AUTOUPDATER": 1,
            "CLAUDE_CODE_ATTRIBUTION_HEADER": 0,  # a line of the prompt that differs in each call
            "ENABLE_TOOL_SEARCH": "false",  # only Anthropic's API can load a tool on demand
            "API_TIMEOUT_MS": _A_DAY_MS,
            "API_FORCE_IDLE_TIMEOUT": 0,
            "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": _A_DAY_MS,
            "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH": 100_000,  # a task's tools are shown whole
            "MCP_TIMEOUT": _A_DAY_MS,
            "MCP_TOOL_TIMEOUT": _A_DAY_MS,
            "BASH_DEFAULT_TIMEOUT_MS": milliseconds,
            "BASH_MAX_TIMEOUT_MS": milliseconds,
        }
        if self.context_window:
            variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = self.context_window
        server = {"type": "http", "url": f"{launch.address}/mcp"}
        words = [f"{INSIDE}/3.11/claude_agent_sdk/_bundled/claude", "--print"]
        words += ["--permission-mode=bypassPermissions", "--no-session-persistence"]
        words += [f"--model={launch.model}", "--disallowed-tools=WebSearch", "--strict-mcp-config"]
        words.append(f"--mcp-config={json.dumps({'mcpServers': {SERVER: server}})}")
        state = "export CLAUDE_CONFIG_DIR=$scratch CLAUDE_CODE_TMPDIR=$scratch"
        return _script(variables, state, words)


class Codex(_Assistant):
    """OpenAI's Codex CLI."""

    name, version = "codex", "0.173.0"
    pins = ("openai-codex-cli-bin==0.173.0",)
    exit_code = re.compile(r"^(?:Process exited with code|Exit code:) (\d{1,3})$", re.MULTILINE)

    def command(self, launch: Launch) -> str:
        """One non-interactive run, which asks for no approval and reports to nobody."""
        settings: dict[str, Any] = {
            "model_provider": "relay",
            "model_providers.relay.name": "relay",
            "model_providers.relay.base_url": f"{launch.address}/v1",
            "model_providers.relay.wire_api": "responses",
            "model_providers.relay.stream_idle_timeout_ms": _A_DAY_MS,
            f"mcp_servers.{SERVER}.url": f"{launch.address}/mcp",
            f"mcp_servers.{SERVER}.required": True,
            f"mcp_servers.{SERVER}.startup_timeout_sec": _A_DAY_MS // 1000,
            f"mcp_servers.{SERVER}.tool_timeout_sec": _A_DAY_MS // 1000,
            "analytics.enabled": False,
            "feedback.enabled": False,
            "otel.metrics_exporter": "none",
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "features.plugins": False,  # these two would be fetched from its maker
            "features.apps": False,
            "allow_login_shell": False,  # /etc/profile would take the image's programs off PATH
        }
        if self.context_window:
            settings["model_context_window"] = self.context_window
        words = [f"{INSIDE}/3.11/codex_cli_bin/bin/codex", "exec", "--skip-git-repo-check"]
        words += ["--dangerously-bypass-approvals-and-sandbox", "--ephemeral", "--strict-config"]
        words += [f"--config={name}={json.dumps(value)}" for name, value in settings.items()]
        # For a name that it knows, it moves its tools into a form that only OpenAI's API has.
        words += [f"--model={MODEL}", "-"]
        # A thread for each core of a large host would use up the limit on processes.
        return _script({"TOKIO_WORKER_THREADS": 2}, "export CODEX_HOME=$scratch", words)


class MiniSweAgent(Preset):
    """mini-swe-agent with its `mini.yaml`, on the sandbox's own Python."""

    name, version = "mini-swe-agent", "2.4.6"
    exit_code = re.compile(r'\A\{\s*"returncode": (-?\d{1,3})\b')

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.pins = tuple(_own_file("mini.txt").split())

    def command(self, launch: Launch) -> str:
        """It has compiled parts, so each version of Python gets an install of its own."""
        with waiting():
            install.install(self.pins, self.folder() / launch.python, launch.python)
        variables = {"MSWEA_SILENT_STARTUP": 1}
        state = (
            "export MSWEA_GLOBAL_CONFIG_DIR=$scratch PATH=$PATH:$scratch\n"
            + _written("harness-tool", _own_file("harness-tool.txt"))
            + _written("start", _own_file("inside/mini.py"))
            + "chmod +x $scratch/harness-tool"
        )
        start = _script(variables, state, ["python3", "-I", "-S", "-X", "utf8"])
        return f"{start} $scratch/start {INSIDE}/{launch.python} {launch.limits.command_seconds}"


def _script(variables: dict[str, Any], state: str, words: list[str]) -> str:
    exports = " ".join(f"{name}={value}" for name, value in variables.items())
    return f"{_SCRATCH}\nexport {exports}\n{state}\nexec {shlex.join(words)}"


def _written(name: str, text: str) -> str:
    return f"printf %s {shlex.quote(text)} >$scratch/{name}\n"


def _own_file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
