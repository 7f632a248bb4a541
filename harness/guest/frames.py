"""The wire format on both ends of every channel: two lengths, a JSON object, then raw bytes."""

from __future__ import annotations

import os

from harness.guest import light

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = dict[str, Any]

MAX_BYTES = 64 << 20


def pack(message: Message, blob: bytes = b"") -> bytes:
    """One frame. Raises ValueError if it is over MAX_BYTES."""
    text = light.dumps(message).encode()
    if len(text) + len(blob) > MAX_BYTES:
        raise ValueError(f"a message of {len(text) + len(blob)} bytes is over {MAX_BYTES}")
    return len(text).to_bytes(4, "big") + len(blob).to_bytes(4, "big") + text + blob


def write(fd: int, data: bytes) -> None:
    """Writes all of `data` to a blocking descriptor."""
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]


class Inbox:
    """Collects bytes as they come and hands out whole frames."""

    def __init__(self) -> None:
        self.data = bytearray()

    def _ends(self) -> tuple[int, int]:
        text = 8 + int.from_bytes(self.data[:4], "big")
        return text, text + int.from_bytes(self.data[4:8], "big")

    def ready(self) -> bool:
        """Whether a whole frame has come. Raises ValueError if the bytes are no frame."""
        if len(self.data) < 8:
            return False
        end = self._ends()[1]
        if end > MAX_BYTES + 8:
            raise ValueError(f"not a frame: {bytes(self.data[:200])!r}")
        return len(self.data) >= end

    def pop(self) -> tuple[Message, bytes]:
        """Takes out the oldest frame, which must be `ready`."""
        text, end = self._ends()
        frame = light.loads(self.data[8:text].decode()), bytes(self.data[text:end])
        del self.data[:end]
        return frame
