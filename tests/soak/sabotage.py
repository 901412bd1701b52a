"""
Two ways to make one step of sbshd or of its descendants fail, with no help from them.

Each starts an sbshd in which the given point fails, once. With no point nothing fails, and
points() then lists those that were passed.
"""
import array
import collections
import ctypes
import errno
import fcntl
import os
import select
import signal
import struct
import threading

import rig

libc = ctypes.CDLL(None, use_errno=True)
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
seccomp.seccomp_syscall_resolve_num_arch.restype = ctypes.c_char_p

ALLOW, NOTIFY = ctypes.c_uint32(0x7FFF0000), ctypes.c_uint32(0x7FC00000)
ATTRIBUTE_NO_NEW_PRIVS = 3
RECEIVE, SEND, CONTINUE = 0xC0502100, 0xC0182101, 1
SYS_PIDFD_GETFD = 438
LISTENER_FD = 3

# With the right arguments these cannot fail, or take effect even if they do.
INFALLIBLE = """arch_prctl brk clock_gettime clock_nanosleep close exit exit_group futex getegid
    geteuid getgid getpid getppid gettid getuid kill madvise munmap pause pidfd_send_signal rseq
    rt_sigaction rt_sigprocmask rt_sigreturn sched_yield set_robust_list set_tid_address shutdown
    umask uname wait4 waitid alarm""".split()
PTRACE_CONT, PTRACE_GETEVENTMSG, PTRACE_LISTEN = 7, 0x4201, 0x4208
PR_SET_NAME = 15


def is_infallible(pid, call, arguments):
    file = rig.link(f"/proc/{pid}/fd/{arguments[0]}") if call in ("read", "write") else ""
    return (file.startswith("anon_inode:") or call == "read" and file.startswith("pipe:")
            or call == "prctl" and arguments[0] == PR_SET_NAME
            or call == "fcntl" and arguments[1] == fcntl.F_GETFD
            or call == "flock" and arguments[1] == fcntl.LOCK_UN
            or call == "ptrace" and arguments[0] in (PTRACE_CONT, PTRACE_GETEVENTMSG, PTRACE_LISTEN))


class Calls:
    """A seccomp filter around sbshd hands system calls to a thread here. A point is the process's
    name, the call's, and how many of those came before."""
    POINTS_ARE_CODE = False

    def __init__(self, point=None):
        self.point, self.has_failed, self.passed = point, False, collections.Counter()
        self.host = os.readlink("/proc/self/ns/pid")
        self.daemon = rig.Daemon(before_exec=self.load_filter, after_fork=self.take_listener)

    def load_filter(self):
        os.closerange(LISTENER_FD, 1024)
        rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW if self.point else NOTIFY))
        seccomp.seccomp_attr_set(rules, ATTRIBUTE_NO_NEW_PRIVS, 0)
        if self.point:
            number = seccomp.seccomp_syscall_resolve_name(self.point[1].encode())
            seccomp.seccomp_rule_add(rules, NOTIFY, number, 0)
        else:
            for name in INFALLIBLE:
                number = seccomp.seccomp_syscall_resolve_name(name.encode())
                seccomp.seccomp_rule_add(rules, ALLOW, number, 0)
        assert seccomp.seccomp_load(rules) == 0
        os.kill(os.getpid(), signal.SIGSTOP)  # The exec would close the listener.

    def take_listener(self, pid):
        path = f"/proc/{pid}/fd/{LISTENER_FD}"
        rig.wait_for("no filter", lambda: "seccomp" not in rig.link(path))
        pidfd = os.pidfd_open(pid)
        self.listener = libc.syscall(SYS_PIDFD_GETFD, pidfd, LISTENER_FD, 0)
        os.close(pidfd)
        self.thread = threading.Thread(target=self.answer, daemon=True)
        self.thread.start()
        os.waitpid(pid, os.WUNTRACED)
        os.kill(pid, signal.SIGCONT)

    def answer(self):
        poll = select.poll()
        poll.register(self.listener, select.POLLIN)
        while poll.poll()[0][1] & select.POLLIN:
            try:
                call = fcntl.ioctl(self.listener, RECEIVE, bytes(80))
                key, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", call)
                fails = not self.has_failed and self.is_point(pid, number, arguments)
                fcntl.ioctl(self.listener, SEND, struct.pack(
                    "QqiI", key, 0, *((-errno.ENOMEM, 0) if fails else (0, CONTINUE))))
                self.has_failed |= fails
            except (FileNotFoundError, InterruptedError):  # The caller got a signal.
                continue

    def is_point(self, pid, number, arguments):
        name = rig.name_of(pid, rig.read(f"/proc/{pid}/comm").strip())
        call = seccomp.seccomp_syscall_resolve_num_arch(0, number).decode()
        if not name.startswith("sbsh") or is_infallible(pid, call, arguments):
            return False
        if rig.link(f"/proc/{pid}/ns/pid") != self.host:
            name += " inside"
        self.passed[name, call] += 1
        return (name, call, self.passed[name, call]) == self.point

    def points(self):
        return [(*kind, n + 1) for kind, count in sorted(self.passed.items()) for n in range(count)]

    def close(self):
        self.thread.join()
        os.close(self.listener)


class Allocations:
    """scarce.c, preloaded. A point is a digest of the calls that lead to an allocation."""
    POINTS_ARE_CODE = True  # So one means the same under any policy.
    PLAN, PATHS_MAX, PRELOAD = "/run/test/allocations", 32768, "/etc/ld.so.preload"

    def __init__(self, point=None):
        with open(self.PLAN, "wb") as plan:
            plan.write(struct.pack("Q", point or 1))
            plan.truncate(8 * (1 + self.PATHS_MAX))
        os.chmod(self.PLAN, 0o666)  # The helper programs start as other users,
        # and are given no environment.
        with open(self.PRELOAD, "w") as preload:
            print(f"{rig.PROBES}/scarce.so", file=preload)
        self.daemon = rig.Daemon()

    def plan(self, size=-1):
        with open(self.PLAN, "rb") as plan:
            return array.array("Q", plan.read(size))

    @property
    def has_failed(self):
        return self.plan(8)[0] == 0

    def points(self):
        return sorted(filter(None, self.plan()[1:]))

    def close(self):
        os.remove(self.PRELOAD)
