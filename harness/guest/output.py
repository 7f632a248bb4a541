"""A program's output, in bounded memory."""

from __future__ import annotations


class Output:
    """Keeps the first and last `limit / 2` bytes and counts the rest."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._kept = bytearray()
        self._dropped = 0

    def resize(self, limit: int) -> None:
        """Changes the limit for what is added from now on."""
        self._half = limit // 2

    def add(self, data: bytes) -> None:
        """Appends, dropping bytes from the middle if it is over the limit."""
        self._kept += data
        extra = len(self._kept) - 2 * self._half
        if extra > 0:
            del self._kept[self._half : self._half + extra]
            self._dropped += extra

    def take(self) -> str:
        """The text so far, which is then forgotten. Bytes that are not UTF-8 become U+FFFD."""
        if self._dropped:
            self._kept[self._half : self._half] = b"\n[%d bytes left out]\n" % self._dropped
        text = self._kept.decode("utf-8", "replace")
        self._kept, self._dropped = bytearray(), 0
        return text
