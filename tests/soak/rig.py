"""What the soak programs share: accounts, an sbshd of their own, and the checks of the log.

`load` and `kills` also run in a host that was started with WAY=docker or WAY=sandbox.
"""
import argparse
import contextlib
import glob
import json
import os
import pwd
import random
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time

DOCKER = os.environ.get("BACKEND") == "docker"
SANDBOX = os.environ.get("WAY") == "sandbox"
SOURCE = "/run/test/source"
WORKSPACE = "/srv/project"
JOB_ENDED = ("sbsh: a background job was ended with its command; "
             "with background = keep in the policy, jobs go on\n")
PROBES = "/usr/local/libexec/probes"
LOG = "/var/log/agent-sandbox/audit.log"
STATE = "/var/log/agent-sandbox/.audit.log.state"
SHELL = "/usr/local/bin/sbsh"
SESSION = ("sbsh-session", "sbsh-overlays")
PARKED = ("sbsh-parking", "sbsh-parked")
COMMAND_ID = "[0-9a-f]" * 16
REMAINS = ["/sys/fs/cgroup/*/sbsh-*", f"{STATE}/{COMMAND_ID}",
           f"/home/*/.local/state/agent-sandbox/.audit.log.state/{COMMAND_ID}",
           "/sys/fs/cgroup/*/docker/sbsh-*", "/run/sbsh/sbsh-docker-*",
           "/run/test/docker/containers/*", "/run/test/docker/[0-9]*/containers/*"]
# Seconds. Only a failure ever waits this long.
PATIENCE = 2 * int(os.environ.get("PATIENCE") or 30)


class Broken(Exception):
    """A promise was not kept."""


def expect(holds, message):
    if not holds:
        raise Broken(message)


def main(program, about, **sizes):
    """Parses the sizes and a seed, and calls the program with sbshd stopped and the log empty."""
    if not os.path.isdir(SOURCE):
        sys.exit(f"this needs a throwaway host: tests/harness/host {sys.argv[0]} ...")
    parser = argparse.ArgumentParser(description=about)
    for name, options in sizes.items():
        parser.add_argument(name, **{"type": int, **options})
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    random.seed(args.seed)
    sys.stdout.reconfigure(line_buffering=True)
    harness("[[ ! -f /run/test/sbshd.pid ]] || stop sbshd")
    wait_for("left by an earlier program", after_sessions)
    shutil.rmtree(os.path.dirname(LOG), ignore_errors=True)
    try:
        program(args)
    except Broken as broken:
        sys.exit(f"FAILED with seed {args.seed}: {broken}")


def harness(script):
    """Runs shell text that uses the functions of tests/harness."""
    prelude = f". {SOURCE}/tests/harness/lib.bash; . {SOURCE}/tests/harness/network.bash"
    subprocess.run(["bash", "-ec", f"{prelude}; {script}"], check=True)


def start_service():
    harness("[[ -f /run/test/service.py.pid ]] || start_service")


def write_policy(*lines):
    harness(shlex.join(["write_policy", *lines]))


def read(path):
    """The file's text, or none if it has gone, as those of /proc do."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def link(path):
    try:
        return os.readlink(path)
    except OSError:
        return ""


def wait_for(what, look):
    """Waits until look() finds nothing amiss."""
    deadline = time.monotonic() + PATIENCE
    while amiss := look():
        expect(time.monotonic() < deadline, f"{what}: {amiss}")
        time.sleep(0.002)


class Account:
    def __init__(self, name):
        if not os.path.isdir(f"/home/{name}"):
            subprocess.run(["useradd", "-m", "-s", SHELL, "-G", "sbsh", name], check=True)
        entry = pwd.getpwnam(name)
        self.name, self.uid, self.gid = name, entry.pw_uid, entry.pw_gid
        self.groups = os.getgrouplist(name, self.gid)
        self.log = f"/home/{name}/.local/state/agent-sandbox/audit.log" if SANDBOX else LOG

    def become(self):
        os.setgroups(self.groups)
        os.setgid(self.gid)
        os.setuid(self.uid)

    def start(self, line, **options):
        """Starts the account's login shell, as su would, or else agent-sandbox."""
        streams = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if os.getuid() != self.uid:
            options.update(user=self.uid, group=self.gid, extra_groups=self.groups)
        program, cwd, env = SHELL, "/", {"WITHHELD": "yes"}
        if SANDBOX:
            program, cwd, env["HOME"] = "/usr/local/bin/agent-sandbox", WORKSPACE, f"/home/{self.name}"
        return subprocess.Popen([program, "-c", line], env=env, cwd=cwd,
                                text=True, errors="replace", **{**streams, **options})

    def run(self, line, feed=""):
        return finish(self.start(line), feed)


def finish(client, feed=""):
    """The status, standard output and standard error of what Account.start() began."""
    try:
        out, err = client.communicate(feed, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        stuck = [(pid, name, read(f"/proc/{pid}/wchan")) for pid, name, _ in processes()
                 if name.startswith("sbsh")]
        client.kill()
        raise Broken(f"no answer to {client.args[2][:60]!r}: {stuck[:20]}") from None
    return client.returncode, out, err


class Daemon:
    """sbshd, as a child of this program."""
    OUTPUT = "/run/test/sbshd.out"

    def __init__(self, env=None, before_exec=None, after_fork=None):
        self.output_from = len(read(self.OUTPUT))
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as news:
            news.bind("")
            env = {**os.environ, **(env or {}),
                   "NOTIFY_SOCKET": "@" + news.getsockname()[1:].decode()}
            self.pid = os.fork()
            if self.pid == 0:
                self.become(env, before_exec)
            if after_fork:
                after_fork(self.pid)
            news.settimeout(0.005)
            wait_for("sbshd does not start", lambda: self.is_starting(news))

    def become(self, env, before_exec):
        try:
            output = os.open(self.OUTPUT, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            for target, source in enumerate([os.open(os.devnull, os.O_RDONLY), output, output]):
                os.dup2(source, target)
            if os.path.isdir("/sys/fs/cgroup/sbshd"):
                os.write(os.open("/sys/fs/cgroup/sbshd/cgroup.procs", os.O_WRONLY), b"0")
            if before_exec:
                before_exec()
            os.execve("/usr/local/sbin/sbshd", ["sbshd"], env)
        finally:
            os._exit(127)

    def is_starting(self, news):
        with contextlib.suppress(TimeoutError):
            return not news.recv(64)
        return self.is_running() and " /run/sbsh/sbshd.sock" not in "".join(
            line for line in read("/proc/net/unix").splitlines() if " 00010000 " in line)

    def is_running(self):
        if self.pid and os.waitpid(self.pid, os.WNOHANG)[0]:
            self.pid = None
        return self.pid is not None

    def root(self):
        """The pid of its part that stays root."""
        return next((pid for pid, name, _ in processes() if name == "sbsh-root"
                     and f"\nPPid:\t{self.pid}\n" in read(f"/proc/{pid}/status")), None)

    def stop(self):
        if self.pid:
            os.kill(self.pid, signal.SIGTERM)
        try:
            wait_for("sbshd does not stop", self.is_running)
        finally:
            if self.pid:
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)
                self.pid = None

    def settle(self, spare=()):
        """Has the parked containers dropped, and waits until no process of a command is left."""
        def look():
            for pid, name, _ in processes():
                with contextlib.suppress(ProcessLookupError):
                    if name in PARKED:
                        os.kill(pid, signal.SIGTERM)
            # One that ends while they are listed may have had another started.
            own = (self.pid, self.root(), *(pid for pid, name, _ in processes() if name == "sbsh-logger"))
            return strays(own, spare) or strays(own, spare)

        wait_for("left behind", look)

    def said(self):
        return read(self.OUTPUT)[self.output_from:]


class NoDaemon:
    """In Daemon's place for agent-sandbox, whose loggers and sessions must leave by themselves."""

    def settle(self, spare=()):
        wait_for("left behind", lambda: strays() or strays())

    def stop(self):
        self.settle()


def processes():
    """Yields the pid, name and uid of each process of the host."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        status = read(f"/proc/{pid}/status")
        if found := re.search(r"Name:\t(.*)\n(?:.*\n)*?Uid:\t(\d+)", status):
            yield int(pid), name_of(pid, found[1]), int(found[2])


def name_of(pid, comm):
    """Before Linux 6.14, a program that was started from a descriptor has its number for a name."""
    return read(f"/proc/{pid}/cmdline").split("\0")[0] if comm.isdigit() else comm


def strays(daemon_pids=(), spare=()):
    """The processes of commands."""
    return [f"{name} ({pid})" for pid, name, uid in processes()
            if (name.startswith(("sbsh", "containerd-shim")) or uid >= 1000)
            and pid not in daemon_pids and name not in spare]


def after_sessions():
    """With sbshd stopped: tells the sessions, which outlive it, to leave. Returns what still runs."""
    for pid, name, _ in processes():
        with contextlib.suppress(ProcessLookupError):
            if name == "sbsh-session":
                os.kill(pid, signal.SIGTERM)
    return strays()


def remains():
    """The cgroups, cleanup lists, containers and stages of commands."""
    return [path for pattern in REMAINS for path in glob.glob(pattern)]


def clear_up():
    """With sbshd stopped: no process stays, and nothing else stays beyond the next start."""
    wait_for("left behind", after_sessions)
    shutil.rmtree("/var/lib/sbsh/sessions", ignore_errors=True)
    if remains():
        daemon = Daemon()
        try:
            wait_for("left after the next start", remains)
        finally:
            daemon.stop()
        wait_for("left behind", strays)


def records(start=0, path=LOG):
    """Yields the log's records from a place in it, but for torn lines, which verify judges."""
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as log:
        log.seek(start)
        for line in log:
            with contextlib.suppress(ValueError):
                yield json.loads(line)


def log_size(path=LOG):
    return os.path.getsize(path) if os.path.exists(path) else 0


def log_sizes(accounts):
    """The size of each log that these accounts have between them."""
    return {account.log: log_size(account.log) for account in accounts}


def commands(start=0, path=LOG):
    """Yields the records of each command: one `refuse`, or a `start`, others, and one `end`."""
    under_way, done = {}, set()
    for record in records(start, path):
        key, event = record["id"], record["event"]
        if key is None:
            continue
        expect(key not in done, f"a record after its command's last: {record}")
        expect((event in ("start", "refuse")) != (key in under_way), f"out of place: {record}")
        under_way.setdefault(key, []).append(record)
        if event in ("end", "refuse"):
            done.add(key)
            yield under_way.pop(key)
    expect(not under_way, f"{len(under_way)} without an end: {list(under_way.values())[:1]}")


def commands_since(sizes):
    """The same for all that the logs have gained since log_sizes()."""
    for path, start in sizes.items():
        yield from commands(start, path)


def output_of(command, stream):
    return "".join(record["data"] for record in command if record.get("stream") == stream)


def verify_chain(paths=(LOG,)):
    for path in paths:
        result = subprocess.run(["sbshctl", "verify", path], capture_output=True, text=True)
        expect(result.returncode == 0, f"the chain is broken: {result.stdout}{result.stderr}")
