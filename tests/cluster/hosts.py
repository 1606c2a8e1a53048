"""Three machines on one: a laptop, a head and a worker, on a network that leads nowhere else.

Each has its own processes, /tmp and home, so `ray stop` on one touches nothing else. The worker cannot see
our code.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[2]
ADDRESSES = {"laptop": "192.0.2.1", "head": "192.0.2.10", "worker": "192.0.2.11"}
HEAD = f"{ADDRESSES['head']}:6379"
HOME = "/tmp/home"
SSHD = "/usr/sbin/sshd"
NAMESPACES = ["--pid", "--mount", "--net", "--uts", "--ipc"]
SYSTEM_FILES = {
    "hosts": "127.0.0.1 localhost\n" + "".join(f"{address} {name}\n" for name, address in ADDRESSES.items()),
    "nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files\n",
    "passwd": f"root:x:0:0::{HOME}:/bin/bash\nsshd:x:100:65534::/run/sshd:/usr/sbin/nologin\n",
    "shadow": "root:*:20000::::::\n",
}


def why_not():
    """The reason that this machine cannot run the hosts, or None."""
    if sys.platform != "linux" or os.geteuid():
        return "needs to be root on Linux, to make namespaces"
    if missing := [tool for tool in (SSHD, "ssh", "rsync", "ip", "nsenter") if not shutil.which(tool)]:
        return f"needs {', '.join(missing)}"
    if subprocess.call(["unshare", *NAMESPACES, "--fork", "--mount-proc", "true"]):
        return "needs the right to make namespaces"
    return None


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


class Host:
    def __init__(self, name, folder, key):
        self.name, self._tmp = name, folder / name
        self.home = self._tmp / "home"
        self._furnish(key)
        self._outer = subprocess.Popen(
            ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", "bash", "-ec", self._boot()],
            stdout=subprocess.PIPE,
        )
        assert self._outer.stdout.readline() == b"up\n"
        (self.init,) = psutil.Process(self._outer.pid).children()
        self._system = set(self.init.children(recursive=True))

    def start(self, command, **options):
        enter = ["nsenter", f"--target={self.init.pid}", *NAMESPACES]
        script = f"cd {HOME} && . ./.bashrc && {command}"
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
        return subprocess.Popen(
            [shutil.which("env"), "-i", f"HOME={HOME}", f"PATH={os.defpath}", *enter, "bash", "-c", script],
            stdin=subprocess.DEVNULL,
            text=True,
            **options,
        )

    def run(self, command, status=0):
        """The output of a shell command, which must end with this status."""
        process = self.start(command)
        output = process.communicate(timeout=600)[0]
        assert process.returncode == status, output
        return output

    def processes(self, title=""):
        """Those on this host whose command line holds `title`, but for the host's own."""
        found, own = [], Path(f"/proc/{self.init.pid}/ns/pid").readlink()
        for process in set(psutil.Process().children(recursive=True)) - self._system - {self.init}:
            with suppress(psutil.Error, OSError):
                here = Path(f"/proc/{process.pid}/ns/pid").readlink() == own
                if here and process.cmdline() and title in " ".join(process.cmdline()):
                    found.append(process)
        return sorted(found, key=lambda process: process.pid)

    def switch_off(self):
        self._outer.kill()
        self._outer.communicate()

    def _furnish(self, key):
        (self.home / ".ssh").mkdir(parents=True)
        shutil.copy(key, self.home / ".ssh/id_ed25519")
        shutil.copy(f"{key}.pub", self.home / ".ssh/authorized_keys")
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # with it, Ray asks no cloud for its name
        shutil.copytree(Path(__file__).with_name("site"), self._tmp / "site")
        variables = {
            "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
            "TEST_HEAD": HEAD,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        # Ray starts a worker through bash, which reads this again and must keep what Ray has put on the path.
        modules = "/tmp/site" if self.name == "worker" else f"/tmp/site:{ROOT}"
        exports += f"export PYTHONPATH=${{PYTHONPATH:-{shlex.quote(modules)}}}\n"
        (self.home / ".bashrc").write_text(exports)
        for name, text in SYSTEM_FILES.items():
            (self._tmp / name).write_text(text)

    def _boot(self):
        tmp = self._tmp
        steps = [["hostname", self.name], ["ip", "link", "set", "lo", "up"]]
        steps += [["mount", "--bind", tmp / name, f"/etc/{name}"] for name in SYSTEM_FILES]
        for kept in {ROOT, Path(sys.prefix)}:
            if kept.is_relative_to("/tmp"):
                inside = tmp / kept.relative_to("/tmp")
                steps += [["mkdir", "-p", inside], ["mount", "--bind", kept, inside]]
        steps += [["mount", "--rbind", tmp, "/tmp"]]
        hidden = [Path("/dev/shm"), Path("/run")]
        if self.name == "worker":
            installs = [ROOT, Path(sys.prefix).parent]
            hidden += [folder / name for folder in installs for name in ("planner", "cluster", "models")]
        steps += [["mount", "-t", "tmpfs", "none", folder] for folder in hidden if folder.is_dir()]
        options = ["-f", "/dev/null", "-h", f"{HOME}/.ssh/id_ed25519", "-oUsePAM=no", "-oStrictModes=no"]
        steps += [["mkdir", "/run/sshd"], [SSHD, *options]]
        lines = [shlex.join(map(str, step)) for step in steps]
        return "\n".join([*lines, "sleep infinity & echo up; wait"])


class Hosts(NamedTuple):
    laptop: Host
    head: Host
    worker: Host


@contextmanager
def hosts(folder):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    with ExitStack() as stack:
        started = []
        for name in ADDRESSES:
            started.append(Host(name, folder, folder / "key"))
            stack.callback(started[-1].switch_off)
        laptop, *nodes = started
        laptop.run("ip link add eth0 type bridge")
        for node in nodes:
            pair = [
                node.name,
                "netns",
                laptop.init.pid,
                "type",
                "veth",
                "peer",
                "eth0",
                "netns",
                node.init.pid,
            ]
            inside = ["nsenter", f"--target={laptop.init.pid}", "--net"]
            subprocess.run([*inside, "ip", "link", "add", *map(str, pair)], check=True)
            laptop.run(f"ip link set {node.name} master eth0 up")
        for host in started:
            host.run(f"ip address add {ADDRESSES[host.name]}/24 dev eth0 && ip link set eth0 up")
        yield Hosts(*started)
