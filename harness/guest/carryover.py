"""Carry the shell into a fork, with what its usual snapshot leaves out."""

from __future__ import annotations

import os
from _ctypes import byref

from harness.guest import copies, files, kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest.frames import Message
    from harness.guest.shell import Shell

MAX_PID = 100_000  # up to which a fork knows its parent's process ids
# Prints the commands that bring back traps, aliases, limits, folders, arguments and options.
_SETTINGS = r"""builtin trap -p; builtin alias -p; ( builtin unset -f printf ulimit
for side in S H S; do for one in c d f l m n s t u v; do
printf 'builtin ulimit -%s -%s ' $side $one; ulimit -$side -$one; done; done
for (( n = ${#DIRSTACK[@]} - 1; n > 0; n-- )); do
printf 'builtin pushd -n -- %q\n' "${DIRSTACK[n]}"; done
printf 'builtin unset OLDPWD\n'; builtin declare -p OLDPWD 2>/dev/null || :
printf 'SECONDS=%q\n' "${SECONDS-}"
printf 'builtin set --'; (( $# == 0 )) || printf ' %q' "$@"; printf '\n' )
builtin shopt -p; builtin set +o"""
# Prints random numbers, the last job's id, and the exit code of each job that bash remembers.
_HISTORY = r"""builtin echo "${RANDOM-} ${RANDOM-} ${RANDOM-} ${RANDOM-}"; builtin echo "${!-}"
for (( __harness_pid = ${!:-0} < MAX_PID ? ${!:-0} : MAX_PID; __harness_pid > 1; __harness_pid-- ))
do builtin wait $__harness_pid 2>/dev/null && builtin echo $__harness_pid 0 ||
{ __harness_exit=$?; (( __harness_exit == 127 )) || builtin echo $__harness_pid $__harness_exit; }
done; builtin unset __harness_pid __harness_exit"""
# The parent's jobs are no children of this shell, so their exit codes are looked up.
_WAIT = r"""function wait { if (( $# == 0 )) || [[ $1 == -* ]]; then builtin wait "$@"; return; fi
builtin local job code; for job; do case $job in CASES
*) builtin wait "$job" && code=0 || code=$?;; esac; done; return $code; }
"""
_FILE, _MAX_BYTES = "/dev/shm/.shell-settings", 1 << 20
_MULTIPLIER, _MODULUS = 16807, (1 << 31) - 1  # of the generator behind bash's RANDOM


class Carryover:
    """Saves and restores a shell's options and its jobs' exit codes, beside its snapshot."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._jobs: dict[str, str] = {}  # {id: exit code} of the jobs of earlier shells

    def save(self) -> Message:
        """No job may be running, or this would wait for it."""
        status = f"builtin return {self._shell.last_code}\n"
        draws, last, *rows = self._ask(_HISTORY.replace("MAX_PID", str(MAX_PID))).splitlines()
        jobs = self._jobs | dict(row.split() for row in rows)
        settings = ""
        if [one.isdecimal() for one in draws.split(" ")] == [True] * 4:  # unless RANDOM is unset
            settings = f"RANDOM={_seed(list(map(int, draws.split())))}\n"
            self._shell.run(settings, 30)  # as it was before these draws
        if last:  # so that $! is a finished job with the same exit code
            settings += f"( builtin exit {jobs.get(last, 127)} ) & builtin wait $! || :\n"
        if jobs:
            cases = " ".join(f"{job}) code={code};;" for job, code in jobs.items())
            settings += _WAIT.replace("CASES", cases)
        settings += self._ask(_SETTINGS) + status
        self._shell.run(status, 30)
        return self._shell.snapshot() | {"settings": settings, "jobs": jobs}

    def restore(self, saved: Message) -> None:
        """Starts the shell anew in the parent's state."""
        self._shell.restore(saved)
        self._shell.run(saved["settings"], 30)
        self._jobs = saved["jobs"]

    def _ask(self, script: str) -> str:
        self._shell.run(f"{{ {script}; builtin echo end; }} >|{_FILE}", 30)
        try:
            text = os.fsdecode(files.read(_FILE, 0, _MAX_BYTES))
        except OSError:
            text = ""
        copies.remove(_FILE)
        if not text.endswith("\nend\n"):
            raise RuntimeError("the shell could not write its settings to /dev/shm")
        return text.removesuffix("end\n")


def last_pid() -> int:
    """The process id that the kernel gave out last."""
    with open("/proc/loadavg", "rb") as file:
        return int(file.read().split()[-1])


def skip_pids(last: int) -> None:
    """Use up the parent's process ids, so that `kill $old` cannot hit a process of the fork."""
    thread = kernel.Long()
    for _ in range(min(last, MAX_PID) - last_pid()):  # a thread is the cheapest user of an id
        if not kernel.libc.pthread_create(byref(thread), None, kernel.libc.getpid, None):
            kernel.libc.pthread_join(thread, None)


def _seed(draws: list[int]) -> int:
    """The seed from which bash draws these numbers. If there is none, any will do for both."""
    first = draws[0]
    for high in range(1 << 15):
        # Since bash 5.1, a draw is the state's two halves, folded. Before, it was its low bits.
        for fold in (0x7FFF, 0):
            for bit in (0, 1 << 15):
                start = state = high << 16 | bit | first ^ (high & fold)
                for draw in draws[1:]:
                    state = state * _MULTIPLIER % _MODULUS
                    if (state ^ (state >> 16 & fold)) & 0x7FFF != draw:
                        break
                else:
                    return start * pow(_MULTIPLIER, -1, _MODULUS) % _MODULUS
    return first
