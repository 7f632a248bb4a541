"""The guest's operations that only read and write files."""

from __future__ import annotations

import os

from harness.guest import copies, files, forking
from harness.guest.carryover import skip_pids

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest.frames import Message
    from harness.guest.processes import User

    Reply = tuple[Message, bytes]


class FileOperations:
    """A part of `Guest`, which sets these attributes."""

    workdir: str
    agent: User
    born_ns: int  # when the sandbox started, by the clock that stamps files
    turn_ns: int  # when the agent's turn began

    def write(self, request: Message, blob: bytes) -> Reply:
        """Writes a piece of a file for the agent. A relative path is in the workspace."""
        path = os.path.join(self.workdir, request["path"])
        files.write(path, blob, request["offset"], request["mode"], self.agent.uid)
        return {}, b""

    def read(self, request: Message, blob: bytes) -> Reply:
        """Reads a piece of a regular file. A relative path is in the workspace."""
        path = os.path.join(self.workdir, request["path"])
        return {}, files.read(path, request["offset"], request["size"])

    def describe(self, request: Message, blob: bytes) -> Reply:
        """The entry at each path, for a copy into another sandbox."""
        return {path: copies.describe(path) for path in request["paths"]}, b""

    def pack(self, request: Message, blob: bytes) -> Reply:
        """The contents of these pieces of files, for another sandbox's `unpack`."""
        return {}, copies.pack(request["pieces"])

    def unpack(self, request: Message, blob: bytes) -> Reply:
        """Writes what another sandbox's `pack` gave."""
        copies.unpack(request["pieces"], blob)
        return {}, b""

    def touched(self, request: Message, blob: bytes) -> Reply:
        """A path in this folder that has changed since the agent's turn began, if any has."""
        return {"path": files.touched(request["path"], self.turn_ns)}, b""

    def tree(self, request: Message, blob: bytes) -> Reply:
        """The files, folders and links at or under a path."""
        return {"files": files.tree(os.path.join(self.workdir, request["path"]))}, b""

    def folders(self, request: Message, blob: bytes) -> Reply:
        """Make room for another sandbox's files."""
        files.make_folders(request["emptied"], request["made"], self.workdir)
        return {}, b""

    def links(self, request: Message, blob: bytes) -> Reply:
        """Make another sandbox's links."""
        return {"made": files.make_links(request["links"])}, b""

    def changes(self, request: Message, blob: bytes) -> Reply:
        """The digest of every file that has changed since the sandbox started."""
        return {path: files.digest(path) for path, _ in files.changed_since(self.born_ns)}, b""

    def recreate(self, request: Message, blob: bytes) -> Reply:
        """In a fork, makes the entries that its snapshot lacks, and skips used pids."""
        forking.recreate(request["entries"])
        skip_pids(request["last_pid"])
        return {}, b""

    def relink(self, request: Message, blob: bytes) -> Reply:
        """In a fork, restores the hard links among each group of paths."""
        forking.relink(request["groups"])
        return {}, b""
