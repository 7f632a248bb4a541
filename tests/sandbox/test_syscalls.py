"""The system call filters, as the real kernel and engine apply them."""

import errno
import json
import platform
import subprocess
import sys

import pytest

import harness
from harness.sandbox.docker import syscalls
from support.helpers import sh

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86-64's numbers")

FAMILIES = """
import socket
for family in range(1, 46):
    try:
        socket.socket(family, socket.SOCK_DGRAM)
    except PermissionError:
        continue
    except OSError:
        pass
    print(family)
"""
# Each call that every engine knows is made in a process of its own, with invalid arguments.
REFUSED = """
import ctypes, errno, json, os, signal
libc, found = ctypes.CDLL(None, use_errno=True), []
for number in {*range(335), *range(424, 451)} - {34, 58, 162}:  # pause, vfork and sync
    if not (pid := os.fork()):
        failed = libc.syscall(number, *[ctypes.c_long(-99)] * 6) == -1
        os._exit(77 if failed and ctypes.get_errno() in (errno.EPERM, errno.ENOSYS) else 0)
    if os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 77:
        found.append(number)
print(json.dumps(found))
"""
# push rbx; mov eax, edi; mov ebx, esi; xor ecx, ecx; int 0x80; pop rbx; ret
AS_32_BIT = """
import ctypes, mmap
page = mmap.mmap(-1, 4096, prot=7)
page.write(bytes.fromhex("53 89f8 89f3 31c9 cd80 5b c3"))
call = ctypes.CFUNCTYPE(*[ctypes.c_int] * 3)(ctypes.addressof(ctypes.c_char.from_buffer(page)))
"""


def python(env, code):
    return sh(env, f"python3 - <<'END'\n{code}\nEND")


def on_docker(code, root):
    with harness.make(harness.Task(id="test", prompt="Test.", root=root), "docker") as env:
        env.reset()
        return python(env, code)


@pytest.mark.parametrize("root", [False, True], ids=["agent", "root"])
def test_only_the_ordinary_sockets_can_be_made(start, root):
    assert python(start(root=root), FAMILIES).split() == ["1", "2", "10", "16"]


@x86_only
def test_ours_refuses_all_that_the_engines_own_filter_does(docker_api, monkeypatch):
    ours = set(json.loads(on_docker(REFUSED, root=True)))
    monkeypatch.setattr(harness.sandbox.backend("docker"), "takes_our_filter", False)
    engines = set(json.loads(on_docker(REFUSED, root=True)))
    assert 165 in engines and 0 not in ours  # mount and read
    assert engines <= ours


@x86_only
def test_a_root_agents_32_bit_calls_work_but_give_no_vsock(docker_api):
    calls = "print(call(199, 0), call(102, 1), call(359, 40))"  # getuid32, socketcall and socket
    output = on_docker(AS_32_BIT + calls, root=True)
    if subprocess.run([sys.executable, "-c", AS_32_BIT + "call(199, 0)"]).returncode:
        assert "[exit code 139]" in output  # this kernel takes none
    else:
        assert output == f"0 {-errno.ENOSYS} {-errno.EPERM}"


def test_a_call_that_is_newer_than_the_filter_is_absent_and_not_forbidden(start):
    code = "import ctypes as c; c.CDLL(None, use_errno=True).syscall(900); print(c.get_errno())"
    assert python(start(), code) == str(errno.ENOSYS)


def test_an_engine_with_a_filter_of_its_own_keeps_that(docker_api):
    info = docker_api.info()
    assert syscalls.replaceable(docker_api, info)
    own = {"SecurityOptions": ["name=seccomp,profile=/etc/docker/strict.json"]}
    assert not syscalls.replaceable(docker_api, info | own)
