"""The system calls that a container may make. The engine refuses every other.

It allows less than Docker's own filter, and the same on every engine: old ones leave vsock, the
kernel's crypto sockets and io_uring open. It is also quicker to load, since the engine compiles a
filter at each start and for each instruction set.
"""

import functools
import json
from typing import Any

import docker

from harness.guest.kernel import SOCKET_FAMILIES

_FILES = """access chdir chmod chown chroot close close_range copy_file_range creat dup dup2 dup3
faccessat faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchown fchownat fcntl
fdatasync flock fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 ioctl lchown link
linkat lseek lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64
preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv rename renameat
renameat2 rmdir sendfile splice stat statfs statx symlink symlinkat sync sync_file_range syncfs tee
truncate umask unlink unlinkat utime utimensat utimes vmsplice write writev
getxattr fgetxattr lgetxattr listxattr flistxattr llistxattr setxattr fsetxattr lsetxattr
removexattr fremovexattr lremovexattr io_cancel io_destroy io_getevents io_pgetevents io_setup
io_submit"""
_MEMORY = """brk madvise membarrier memfd_create mincore mlock mlock2 mlockall mmap
mprotect mremap msync munlock munlockall munmap remap_file_pages"""
_PROCESSES = """arch_prctl capget capset execve execveat exit exit_group fork vfork wait4 waitid
getcpu getpgid getpgrp getpid getppid getsid gettid setpgid setsid getpriority setpriority getrlimit
setrlimit prlimit64 getrusage ioprio_get ioprio_set get_robust_list set_robust_list set_tid_address
modify_ldt prctl rseq seccomp landlock_add_rule landlock_create_ruleset landlock_restrict_self
kcmp pidfd_getfd pidfd_open process_vm_readv process_vm_writev ptrace
sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam
sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam
sched_setscheduler sched_yield getrandom sysinfo uname"""
_USERS = """getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid setgid
setgroups setregid setresgid setresuid setreuid setuid"""
_SIGNALS = """kill pause pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask
rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd
signalfd4 tgkill tkill"""
_WAITS = """adjtimex alarm clock_adjtime clock_getres clock_gettime clock_nanosleep getitimer
gettimeofday nanosleep setitimer time times timer_create timer_delete timer_getoverrun timer_gettime
timer_settime timerfd_create timerfd_gettime timerfd_settime epoll_create epoll_create1 epoll_ctl
epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex futex_waitv inotify_add_watch
inotify_init inotify_init1 inotify_rm_watch poll ppoll pselect6 select"""
_MESSAGES = """accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom
recvmmsg recvmsg sendmmsg sendmsg sendto setsockopt shutdown socketpair mq_getsetattr mq_notify
mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop
semtimedop shmat shmctl shmdt shmget"""
# For a root agent's 32-bit programs. The guest refuses those of any other agent.
_32_BIT = """_llseek _newselect arm_fadvise64_64 arm_sync_file_range cacheflush chown32 fadvise64_64
fchown32 fcntl64 fstat64 fstatat64 fstatfs64 ftruncate64 get_thread_area ipc lchown32 lstat64 mmap2
recv send sendfile64 set_thread_area set_tls sigprocmask sigreturn stat64 statfs64 truncate64
ugetrlimit clock_gettime64 clock_getres_time64 clock_nanosleep_time64 futex_time64 ppoll_time64
mq_timedreceive_time64 mq_timedsend_time64 pselect6_time64 recvmmsg_time64 rt_sigtimedwait_time64
semtimedop_time64 timer_gettime64 timer_settime64 timerfd_gettime64 timerfd_settime64
utimensat_time64 waitpid"""
_MACHINES = {"SCMP_ARCH_X86_64": "SCMP_ARCH_X86", "SCMP_ARCH_AARCH64": "SCMP_ARCH_ARM"}
# An engine passes over a name that it does not know, and gives ENOSYS for calls newer than all.
_RECENT = """cachestat fchmodat2 futex_requeue futex_wait futex_wake getxattrat listmount
listxattrat map_shadow_stack mseal removexattrat setxattrat statmount"""
_NEW_NAMESPACES = 0x7E020000
_PERSONALITIES = (0, 0x8, 0x20000, 0x20008, 0xFFFFFFFF)  # none turns off a protection
_ENOSYS = 38  # Linux's number, whatever the harness runs on


def replaceable(api: docker.APIClient, info: dict[str, Any]) -> bool:
    """Whether the engine is Docker, and has the filter that it came with."""
    stock = {"name=seccomp,profile=default", "name=seccomp,profile=builtin"}
    parts = {part["Name"] for part in api.version().get("Components") or ()}
    return "Engine" in parts and not stock.isdisjoint(info.get("SecurityOptions") or ())


@functools.cache
def option(root: bool) -> str:
    """The filter, as one of a container's security options."""
    kinds = _FILES, _MEMORY, _PROCESSES, _USERS, _SIGNALS, _WAITS, _MESSAGES, _RECENT
    names = " ".join(kinds).split()
    if root:
        names += [*_32_BIT.split(), *(f"{name}32" for name in _USERS.split())]
    # Neither call's arguments can be read. Libc falls back from clone3 to clone.
    absent = {"names": ["clone3", "socketcall"], "action": "SCMP_ACT_ERRNO", "errnoRet": _ENOSYS}
    rules = [
        {"names": names, "action": "SCMP_ACT_ALLOW"},
        absent,
        _allowed_if("clone", _NEW_NAMESPACES, "SCMP_CMP_MASKED_EQ"),  # none of these bits is set
        *(_allowed_if("socket", family) for family in SOCKET_FAMILIES),
        *(_allowed_if("personality", one) for one in _PERSONALITIES),
    ]
    machines = [
        {"architecture": wide, "subArchitectures": [narrow] if root else []}
        for wide, narrow in _MACHINES.items()
    ]
    profile = {"defaultAction": "SCMP_ACT_ERRNO", "archMap": machines, "syscalls": rules}
    return "seccomp=" + json.dumps(profile, separators=(",", ":"))


def _allowed_if(name: str, first_argument: int, test: str = "SCMP_CMP_EQ") -> dict[str, Any]:
    condition = {"index": 0, "value": first_argument, "op": test}
    return {"names": [name], "action": "SCMP_ACT_ALLOW", "args": [condition]}
