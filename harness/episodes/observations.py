"""What a step shows: a command's result, and text that is cut to a limit."""

import reprlib

from harness.guest.output import Output
from harness.sandbox.base import Message


def of_command(reply: Message, seconds: float) -> Message:
    """A tool's result, from the guest's reply to `bash`. `seconds` was the command's limit."""
    notes = []
    if reply["timed_out"]:
        notes.append(f"[stopped after {seconds:.3g} s]")
    elif reply["exit_code"]:
        notes.append(f"[exit code {reply['exit_code']}]")
    if reply["shell_ended"]:
        notes.append("[the shell ended; the next command gets a new one, as of the last command]")
    output = reply["output"]
    gap = "\n" if notes and output and not output.endswith("\n") else ""
    text, code = output + gap + "\n".join(notes), reply["exit_code"]
    return {"text": text, "output": output, "exit_code": code, "failed": reply["timed_out"]}


def clip(text: str, limit: int) -> str:
    """The text, less its middle if it is over `limit` bytes."""
    output = Output(limit)
    output.add(text.encode(errors="replace"))
    return output.take()


def text_of(action: object) -> str:
    """A malformed action, as it is stored."""
    return clip(action if isinstance(action, str) else reprlib.repr(action), 100_000)
