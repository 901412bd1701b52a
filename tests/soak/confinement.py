"""A running command's confinement as the kernel shows it to the host, in facts that can be compared."""
import glob
import os
import re

import rig

CREDENTIALS = ("Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb",
               "NoNewPrivs", "Seccomp", "Seccomp_filters")
NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")
CGROUP_LIMITS = ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.swappiness",
                 "memory.max", "memory.swap.max", "pids.max", "cpu.shares", "cpu.weight")


def status_of(pid):
    return dict(re.findall(r"(\w+):\t(.*)", rig.read(f"/proc/{pid}/status")))


def of_process(role, pid):
    status = status_of(pid)
    yield from (f"{role}: {key} {status[key]}" for key in CREDENTIALS)
    # A process that is not dumpable has root for the owner of these.
    yield f"{role}: its /proc belongs to {os.stat(f'/proc/{pid}/environ').st_uid}"
    for target in map(rig.link, glob.glob(f"/proc/{pid}/fd/*")):
        if target.startswith(("/var/log", "/etc/sbsh")):
            yield f"{role}: holds {target}"


def of_mounts(pid):
    for line in rig.read(f"/proc/{pid}/mountinfo").splitlines():
        own, _, system = line.partition(" - ")
        kind, _, options = system.split(" ", 2)
        yield " ".join(["mount", *own.split()[4:6], kind, *re.findall(r"\bsize=\w+|^r[ow]", options)])


def of_cgroups(pid):
    for line in rig.read(f"/proc/{pid}/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        for name in CGROUP_LIMITS if "/sbsh-" in path else ():
            if value := rig.read(f"/sys/fs/cgroup/{controllers}{path}/{name}"):
                yield f"{name} {value.strip()}"


def of_shell(pid):
    yield from of_process("bash", pid)
    yield from of_mounts(pid)
    yield from of_cgroups(pid)
    yield f"traced: {status_of(pid)['TracerPid'] != '0'}"
    yield f"descriptors: {sorted(os.listdir(f'/proc/{pid}/fd'))}"
    for name in NAMESPACES:
        yield f"own {name}: {rig.link(f'/proc/{pid}/ns/{name}') != rig.link(f'/proc/self/ns/{name}')}"
    for name in ("limits", "uid_map", "gid_map", "setgroups", "coredump_filter", "attr/current"):
        yield from (f"{name}: {line}" for line in rig.read(f"/proc/{pid}/{name}").splitlines())


def has_begun(shell):
    """Until the command is on record, init holds a bash that has the line but has run none of it."""
    return "tracing stop" not in status_of(shell)["State"]


def of_command(word):
    """The facts about the bash whose line has this word and about its helpers, if all still live."""
    named = [(pid, name) for pid, name, _ in rig.processes()]
    try:
        shell = next(pid for pid, name in named
                     if name == "bash" and word in rig.read(f"/proc/{pid}/cmdline") and has_begun(pid))
        init = status_of(shell)["PPid"]
        runner = status_of(init)["PPid"]
        monitor = status_of(runner)["PPid"]
        facts = {*of_shell(shell), *of_process("init", init), *of_process("runner", runner)}
        for pid, name in named:
            if name == "sbsh-proxy" and status_of(pid).get("PPid") == monitor:
                facts.update(of_process("proxy", pid))
        # A dying init lets go of its namespaces, and only then of the bash that it kills.
        return facts if all(rig.link(f"/proc/{pid}/ns/mnt") for pid in (shell, init)) else None
    except (StopIteration, KeyError, OSError):
        return None
