"""One host: confined like a lab host, with a shell script in place of systemd."""

import os
import socket
from pathlib import Path

from tests.bench.hosts.sandbox import fork_init, ip
from tests.bench.memory import children
from tests.lab.containment import cgroups, enter, mounts, privileges, syscalls
from tests.lab.containment.supervisor import SELF_CHECK

BOOT_SCRIPT = "/opt/lab/boot"
SESSION_LOG = "/run/ssh-sessions"
# The host says each word on its standard input, a socket, and waits there for its cable.
_INIT = f"""
({SELF_CHECK}) || exit
echo contained >&0
read cable
sh -e {BOOT_SCRIPT} </dev/null || exit
mkdir /run/sshd
/usr/sbin/sshd
echo ready >&0
while :; do sleep 86400; done
"""


def _pass_on_niceness(cgroup):
    """A process's niceness counts only inside its cgroup, so `nice make bench` would not hold for the hosts."""
    for setting, value in {"cpu.shares": round(1024 / 1.25 ** os.nice(0)), "cpu.weight.nice": os.nice(0)}.items():
        if (cgroup / setting).exists():
            (cgroup / setting).write_text(str(value))


class Host:
    def __init__(self, sandbox, name, files):
        """`files` maps paths to text. Scripts become executable."""
        self.sandbox, self.name = sandbox, name
        self.home = sandbox.folder / "hosts" / name
        self.disk = self.home / "disk/upper"
        for path, text in files.items():
            target = self.disk / path.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text)
            target.chmod(0o755 if text.startswith("#!") else 0o600 if "PRIVATE KEY" in text else 0o644)

    @property
    def root(self):
        return Path(f"/proc/{self.pid}/root")

    def power_on(self, rootfs):
        parents, cgroup = self.sandbox.cgroup_parents, self.sandbox.cgroup_prefix + self.name
        outside = {
            "MACHINE_NAMESPACES": " ".join(os.readlink(f"/proc/self/ns/{name}") for name in syscalls.NAMESPACES),
            "DROPPED_CAPABILITIES": str(privileges.DROPPED_MASK),
        }
        self._line, far_end = socket.socketpair()
        self._line.settimeout(300)

        def become_init():
            os.dup2(far_end.fileno(), 0)
            console = os.open(self.home / "console.log", os.O_WRONLY | os.O_CREAT)
            os.dup2(console, 1)
            os.dup2(console, 2)
            cgroups.join(parent.directory / cgroup for parent in parents)
            syscalls.unshare("cgroup", "uts", "ipc", "net")
            socket.sethostname(self.name)
            mounts.switch_root(self.home, [str(rootfs)], [], parents)
            enter.execute(["/bin/sh", "-c", _INIT], outside)

        cgroups.create(parents, cgroup)
        for parent in parents:
            _pass_on_niceness(parent.directory / cgroup)
        with far_end:
            self.pid = fork_init(become_init)

    def _expect(self, word):
        if self._line.recv(100).decode().strip() != word:
            raise RuntimeError(f"{self.name} was not {word}:\n{(self.home / 'console.log').read_text()}")

    def plug_in(self):
        self._expect("contained")
        ip([f"link add {self.name} type veth peer name eth0 netns {self.pid}", f"link set {self.name} master lan up"])
        self._line.send(b"\n")

    def wait_booted(self):
        self._expect("ready")
        self._line.close()

    def sessions(self):
        """How many commands have been run over SSH so far."""
        return len((self.root / SESSION_LOG.lstrip("/")).read_bytes())

    def pythons(self):
        """The ids of the Python processes that SSH has started."""
        found, pending = [], [self.pid]
        while pending:
            pid = pending.pop()
            if Path(f"/proc/{pid}/comm").read_text().startswith("python"):
                found.append(pid)
            else:
                pending += children(pid)
        return found

    def traces(self):
        """Every process, and every file that the host has written, with its time of change."""
        processes = {
            f"process {path.parent.name}: {path.read_text().strip()}" for path in self.root.glob("proc/[0-9]*/comm")
        }
        folders = {self.disk: self.disk, self.root / "run": self.root, self.root / "dev/shm": self.root}
        files = {
            f"file /{path.relative_to(top)} {'' if path.is_dir() else path.lstat().st_mtime_ns}"
            for folder, top in folders.items()
            for path in folder.rglob("*")
        }
        # The overlay copies /tmp up when Ansible first unpacks a module there.
        return {trace for trace in processes | files if SESSION_LOG not in trace} - {"file /tmp "}
