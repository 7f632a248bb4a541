"""The guest's operations, one for each message that the host can send."""

from __future__ import annotations

import os
import resource
import sys
import time

from harness.guest import copies, files, forking, frames, kernel, processes, worker
from harness.guest.carryover import Carryover, last_pid
from harness.guest.file_operations import FileOperations
from harness.guest.launches import Launches, which
from harness.guest.light import signal
from harness.guest.loop import Loop
from harness.guest.meter import Meter, cgroup_file
from harness.guest.processes import AGENT_ID, Processes, User
from harness.guest.program import Program
from harness.guest.recorder import Recorder
from harness.guest.services import Watch
from harness.guest.shell import Shell
from harness.guest.task_processes import TaskProcesses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest import tamper
    from harness.guest.frames import Message

    Reply = tuple[Message, bytes]

_COARSE_CLOCK = 5  # the one that stamps files
FOR_A_ROOT_AGENT = ("hashlib", "json", "signal", "harness.guest.tamper")


def _next_tick() -> int:
    """Wait for a time later than the stamps of the mount points, which were made a moment ago."""
    before = time.clock_gettime_ns(_COARSE_CLOCK)
    while (now := time.clock_gettime_ns(_COARSE_CLOCK)) == before:
        time.sleep(0.001)
    return now


class Guest(FileOperations):
    """The host calls hello; write, run and serve; begin; bash and tool; then finish and grade."""

    def __init__(self, inner: int | None) -> None:
        self.loop = Loop()
        self.procs = Processes(self.loop, inner)
        self.born_ns = _next_tick()
        self.guard: tamper.Guard | None = None
        self.tools: worker.Worker | None = None
        self.grader: worker.Worker | None = None
        self.expected: worker.Worker | None = None
        self.tool_state = b""
        self.meter: Meter | None = None
        self.program: Program | None = None
        self.turn: list[int] = []

    def hello(self, request: Message, blob: bytes) -> Reply:
        """Fix who the agent is and what it may use, and start its shell."""
        self.root, self.procs.rlimits = request["root"], request["rlimits"]
        self.disk_limit = request["disk_bytes"]
        self.can_allocate = self.root and not request["filtered"]
        clock = self.loop.clock
        clock.cpus = min(clock.cpus, request["cpus"] or clock.cpus)
        for name in FOR_A_ROOT_AGENT if self.root else ():
            __import__(name)  # now, before the agent can change them
        kernel.harden(self.root, request["many_ids"], request["filtered"])
        bash = which("bash", "/")
        if not bash:
            raise RuntimeError("the image has no bash")
        self.bash_path = bash
        env = {**request["env"], **os.environ, "TERM": "dumb", "SHELL": bash}
        self.admin = User(0, 0, kernel.AGENT_CAPS, env | {"HOME": "/root", "USER": "root"})
        self.agent = self.admin
        if not self.root:
            uid = AGENT_ID if request["many_ids"] else 0
            self.agent = User(uid, uid, frozenset(), env | {"HOME": "/home/agent", "USER": "agent"})
            _add_user(uid)
        if os.path.isfile("/etc/hosts") and not os.path.getsize("/etc/hosts"):
            with open("/etc/hosts", "w") as file:  # Docker leaves it empty without a network
                file.write("127.0.0.1 localhost sandbox\n")
        self.workdir = request["workdir"] or os.environ["HARNESS_WORKDIR"]
        if request["workdir"] not in ("/", ""):  # the image's own is left as it is
            os.makedirs(self.workdir, exist_ok=True)
            os.chown(self.workdir, self.agent.uid, self.agent.gid)
        self.shell = Shell(self.procs, bash, self.agent, self.workdir)
        self.carryover = Carryover(self.shell)
        self.obstacles = forking.Obstacles(self.procs, self.shell)
        facts = {"python": sys.version.split()[0]}
        return facts | ({} if request["workdir"] else {"workdir": self.workdir}), b""

    def compiled(self, request: Message, blob: bytes) -> Reply:
        """The guest's own code, as later sandboxes of this image can load it quickest."""
        return {}, __spec__.loader.compiled()  # type: ignore[union-attr]

    def missing(self, request: Message, blob: bytes) -> Reply:
        """Which of `needs` the sandbox lacks."""
        return {"missing": [need for need in request["needs"] if not _present(need)]}, b""

    def run(self, request: Message, blob: bytes) -> Reply:
        """Run a script in a process of its own."""
        user = self.admin if request["admin"] else self.agent
        argv = [self.bash_path, "-c", request["script"]]
        code, output = self.procs.run(argv, user, self.workdir, request["seconds"])
        return {"exit_code": code, "output": output}, b""

    def serve(self, request: Message, blob: bytes) -> Reply:
        """Start a service and wait until it is ready."""
        start, ready = ([self.bash_path, "-c", request[key]] for key in ("start", "ready"))
        earlier = processes.pids()
        pid, output = self.procs.start(start, self.admin, self.workdir)
        deadline = self.loop.clock.now() + request["seconds"]
        while self.procs.run(ready, self.admin, self.workdir, request["seconds"])[0] != 0:
            if self.loop.exits[pid] or self.loop.clock.now() > deadline:
                raise RuntimeError(f"it did not become ready: {output.take()}")
            self.loop.wait(lambda: False, 0.02)
        self.obstacles.services |= processes.pids() - self.shell.own_pids()
        if request["forgetful"]:
            watch = Watch(self.procs, request["start"], processes.pids() - earlier)
            self.obstacles.forgetful.append(watch)
        return {}, b""

    def begin(self, request: Message, blob: bytes) -> Reply:
        """Take every baseline. `resume` is a parent's snapshot."""
        resume = request["resume"] or {}
        self.tool_state = blob
        if resume:
            forking.keep_owner(self.workdir, resume["workdir"])
            self.carryover.restore(resume["shell"])
            self.born_ns = resume["born_ns"]  # what the parent wrote counts against the disk too
        self.shell.begin("" if resume else request["typed"], request["output"], request["seconds"])
        self.task_processes = TaskProcesses(self.procs, self.shell.pid)
        self.recorder = Recorder(resume.get("recorded"))
        self.launches = Launches(
            request["programs"], self.workdir, resume.get("launches"), self.recorder
        )
        self.loop.on_status, self.shell.on_start = self.launches.on_status, self.launches.follow
        self.launches.follow(self.shell.pid)
        self.before = resume["before"] if resume else self._listing(None)
        for path in set(request["unchanged"]) - self.before.keys():
            raise RuntimeError(f"the contract keeps {path} unchanged, but there is no such input")
        if self.root:
            from harness.guest.tamper import Guard

            worker.enable_packages()
            self.guard = Guard(
                request["deliverables"], resume.get("guard"), self.born_ns, self.workdir
            )
            now = time.clock_gettime_ns(_COARSE_CLOCK)
            while time.clock_gettime_ns(_COARSE_CLOCK) == now:  # so a first edit gets a new ctime
                time.sleep(0.001)
        self.turn_ns = self.born_ns if resume else time.clock_gettime_ns(_COARSE_CLOCK)
        self.disk = forking.SharedDisk(self.procs, self.disk_limit, self.born_ns, self.workdir)
        self.disk.inherit(resume.get("disk", 0))
        self.disk.host_full &= not resume  # a fork's own files may be what fills it
        self.loop.on_tick = self._tick
        return {}, b""

    def _tick(self) -> None:
        self.disk.check()
        if self.meter:
            self.meter.check()

    def cpu_left(self, request: Message, blob: bytes) -> Reply:
        """What is left of the processor budget. The first request sets that."""
        grader = self.grader.pid if self.grader else 0
        self.meter = self.meter or Meter(self.procs, request["budget"], grader)
        self.loop.clock.look()
        return {"seconds": self.meter.check()}, b""

    def warm(self, request: Message, blob: bytes) -> Reply:
        """Let the grader's process import its libraries while the agent works."""
        if self.root:  # the agent could change them halfway
            return {}, b""
        self.grader = worker.Worker(self.procs).start(self.admin, request["imports"])
        self.procs.protect([self.grader.pid])
        return {}, b""

    def expect_grader(self, request: Message, blob: bytes) -> Reply:
        """In place of `warm`: what a process from outside needs in order to become the grader."""
        self.expected = self.expected or worker.Worker(self.procs)
        return self.expected.opening() | {"env": self.admin.env}, b""

    def adopt_grader(self, request: Message, blob: bytes) -> Reply:
        """That process has come, and has the id `pid`."""
        assert self.expected
        self.grader = self.expected.adopt(request["pid"])
        return {}, b""

    def bash(self, request: Message, blob: bytes) -> Reply:
        """One step: runs a command in the agent's shell."""
        reply = self.shell.run(request["command"], request["seconds"])
        if self.can_allocate:
            self.disk.hear_command(request["command"])
        return self._stepped(reply), b""

    def open_port(self, request: Message, blob: bytes) -> Reply:
        """For an agent that runs here: listen on loopback."""
        self.program = Program(self.loop)
        return {"port": self.program.port}, b""

    def launch(self, request: Message, blob: bytes) -> Reply:
        """Start that agent, with the blob on its standard input."""
        assert self.program
        self.program.start(self.shell, request["command"], blob)
        self.launches.exempt = self.program.pid if request["exempt"] else 0
        return {}, b""

    def relay(self, request: Message, blob: bytes) -> Reply:
        """Send the blob to the connection `to`, if any. Then wait for what that agent does next."""
        assert self.program
        unheard = request["to"] and not self.program.answer(request["to"], blob)
        reply, received = self.program.listen(request["seconds"])
        return self._stepped(reply | {"unheard": unheard}), received

    def load(self, request: Message, blob: bytes) -> Reply:
        """Start the tool worker. The request and its code are kept for starting it again."""
        self.tool_setup = request, blob
        return self._start_tools(), b""

    def _start_tools(self) -> Message:
        request, code = self.tool_setup
        if self.tools:
            self.tools.close()
        user = self.guard.tool_user(self.agent) if self.guard else self.agent
        self.tools = worker.Worker(self.procs).start(user, [])
        self.launches.follow(self.tools.pid)
        return self._ask_tools(self.tools, request, code + self.tool_state)

    def _ask_tools(self, tools: worker.Worker, request: Message, blob: bytes) -> Message:
        reply, state = tools.ask(request, blob, request["seconds"])
        if "failure" not in reply:
            self.tool_state = state
        return reply

    def tool(self, request: Message, blob: bytes) -> Reply:
        """One step: calls a tool, and first starts the tools' worker if it is not alive."""
        try:
            reply = {} if self.tools and self.tools.alive() else self._start_tools()
        except BlockingIOError:
            self.tools, reply = None, {"failure": "died", "detail": "no process can be started"}
        if self.tools and "failure" not in reply:
            reply = self._ask_tools(self.tools, request, b"")
            # Only now that its state is safe, or killing the worker would make a paid result free.
            if reply.pop("has_files", False):
                second = request | {"handler": "harness.tasks.tools:_write_files"}
                written = self.tools.ask(second, b"", request["seconds"])[0]
                reply = written if "failure" in written else reply
        return self._stepped(reply), b""

    def freeze(self, request: Message, blob: bytes) -> Reply:
        """Stop every process, so that the files can be copied, and say what else a fork needs."""
        tools = self.tools.pid if self.tools and self.tools.alive() else None
        grader = self.grader.pid if self.grader else None
        self.obstacles.check(tools, request["tools_restore"], grader)
        shell = self.carryover.save()
        try:
            self.procs.freeze()
            resume: Message = {
                "guard": self.guard and self.guard.for_fork(),
                "born_ns": self.born_ns,
            }
            resume["workdir"] = copies.describe(self.workdir)
            resume["loose"] = forking.loose_files(self.born_ns)
            resume |= {"links": forking.hard_links(self.born_ns), "last_pid": last_pid()}
        except BaseException:
            self.obstacles.thaw()
            raise
        resume |= {"shell": shell, "launches": self.launches.seen, "before": self.before}
        resume |= {"recorded": self.recorder.launches, "disk": self.disk.estimate()}
        return resume, self.tool_state

    def thaw(self, request: Message, blob: bytes) -> Reply:
        """Resumes the processes that were stopped for a fork. Harmless if none were."""
        self.obstacles.thaw()
        if request.get("everything"):  # also those that a grader has left paused
            processes.send(-1, signal.SIGCONT)
        return {}, b""

    def finish(self, request: Message, blob: bytes) -> Reply:
        """End the agent's processes and report what it left behind."""
        self.meter = None
        if self.program and not request.get("more"):  # in another stage it is started again
            self.program.close()
        self.launches.close()
        if not request.get("keep"):
            self.task_processes.end_strangers()
            self.procs.end_agent()
        elif self.program and self.loop.exits.get(self.program.pid, 0) is None:
            processes.send(self.program.pid, signal.SIGKILL)
        self.shell.close()
        if request.get("keep"):  # the grader decides when they run
            self.procs.freeze()
        self.turn = [self.turn_ns, time.time_ns()]
        after = self._listing(self.before)
        produced, contents = files.produced(self.workdir, self.before, after)
        reply = {"before": self.before, "after": after, "produced": produced}
        reply["files_left_out"] = len(files.changed(self.before, after)) - len(produced)
        reply |= {"launches": self.launches.seen, **self._health()}
        return reply, contents

    def findings(self, request: Message, blob: bytes) -> Reply:
        """What a root agent has changed that `rule` does not let stay."""
        assert self.guard
        return self.guard.findings(request["rule"], request.get("checkers", [])), b""

    def would_undo(self, request: Message, blob: bytes) -> Reply:
        """Whether `put_back` would change anything."""
        assert self.guard
        return {"any": self.guard.would_undo(request["originals"])}, b""

    def rule_like(self, request: Message, blob: bytes) -> Reply:
        """A rule that lets changes like those to `paths` stay."""
        assert self.guard
        return self.guard.rules.like(request["paths"]), b""

    def put_back(self, request: Message, blob: bytes) -> Reply:
        """Undoes a root agent's changes from `originals`, or replies with `failure`."""
        assert self.guard
        try:
            return self.guard.put_back(request["originals"]), b""
        except OSError as error:  # such as a tree too deep to remove
            return {"failure": str(error)}, b""

    def grade(self, request: Message, blob: bytes) -> Reply:
        """Runs the grader. If the host's disk was full, replies with that instead."""
        reply, rest = self._grade(request, blob)
        self.disk.hear(reply.get("detail", ""))
        return self._health()["no_room"] or reply, rest

    def _grade(self, request: Message, blob: bytes) -> Reply:
        if "submission" in request:  # these stay in the sandbox: they can be long, or licensed
            request["submission"]["launches"] = self.recorder.by_program(self.launches.seen)
            request["submission"]["turn_ns"] = self.turn
        if self.guard:
            self.admin.env["PATH"] = self.guard.admit_grader()
        arguments = request, blob + self.tool_state, request["seconds"]
        if self.grader and self.grader.alive():
            reply, _ = self.grader.ask(*arguments)
            # An agent with the grader's uid could have lamed the warm process; a new one is safe.
            if "failure" not in reply or self.agent.uid:
                return reply, b""
        return worker.Worker(self.procs).start(self.admin, []).ask(*arguments)

    def _listing(self, before: Message | None) -> Message:
        return {} if self.workdir == "/" else files.listing(self.workdir, before)

    def _stepped(self, reply: Message) -> Message:
        spent = self.loop.clock.spent()
        self.disk.hear(reply.get("output") or reply.get("text") or reply.get("detail") or "")
        return reply | self._health() | {"spent": spent}

    def _health(self) -> Message:
        self.disk.check()
        return {"over_disk": self.disk.exceeded, "no_room": self.disk.failure()}


def _add_user(uid: int) -> None:
    """It writes only what is missing, since a first write to a file copies that."""
    if not os.path.isdir("/home/agent") or os.stat("/home/agent")[4:6] != (uid, uid):
        os.makedirs("/home/agent", exist_ok=True)
        os.chown("/home/agent", uid, uid)
    entries = {"passwd": f"agent:x:{uid}:{uid}::/home/agent:/bin/bash", "group": f"agent:x:{uid}:"}
    for name, entry in entries.items() if uid else ():
        path = os.path.realpath(f"/etc/{name}")
        if not os.path.exists(path) or b":x:%d:" % uid not in files.read(path, 0, 1 << 20):
            with open(path, "ab") as file:
                file.write(entry.encode() + b"\n")


def _present(need: str) -> bool:
    """Whether the sandbox has something that a task's `requires` names."""
    if need == "cgroup":
        return cgroup_file() is not None
    if need.startswith("open_files:"):
        return resource.getrlimit(resource.RLIMIT_NOFILE)[1] >= int(need[11:])
    if not need.startswith("python:"):
        return which(need, "/") is not None
    worker.enable_packages()
    return any(finder.find_spec(need[7:], None) for finder in sys.meta_path)


def main(inner: int | None = None) -> None:
    """Answers requests one at a time, for ever. An exception becomes a `guest_error`.

    `inner` is an open user namespace, into which all that the guest starts is to go.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 gets only the signals that it handles
    os.umask(0o022)
    guest = Guest(inner)
    while True:
        guest.loop.wait(guest.loop.inbox.ready, float("inf"))
        request, blob = guest.loop.inbox.pop()
        guest.loop.begin(request.pop("patience"))
        try:
            reply = frames.pack(*getattr(guest, request["op"])(request, blob))
        except Exception as error:
            number = getattr(error, "errno", None)
            reply = frames.pack({"guest_error": f"{error}" or repr(error), "errno": number})
        guest.loop.end()
        frames.write(1, reply)
