"""Agents that run inside the sandbox: any command, and presets for three coding agents."""

from .command import SandboxAgent
from .presets import ClaudeCode, Codex, MiniSweAgent

__all__ = ["ClaudeCode", "Codex", "MiniSweAgent", "SandboxAgent"]
