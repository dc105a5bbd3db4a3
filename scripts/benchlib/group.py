"""Three test hosts, each with a data node and a sentinel, routed through the client's namespace."""

import contextlib
import dataclasses
import os
import pathlib
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

from .links import give_to_kernel, inside, run
from .processes import running
from .settings import ROOT, BenchError, Program

PORT, SENTINEL_PORT = 6379, 26379
NAME = "group"
PATIENCE_SECONDS = 40
BYTES = "latin-1"  # One character for each byte.


class Connection:
    """Errors, of the network or in a reply, raise OSError."""

    def __init__(self, address: str, port: int, timeout: float) -> None:
        self._socket = socket.create_connection((address, port), timeout)
        self._input = self._socket.makefile("rb")

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def ask(self, command: str) -> list[str]:
        """The reply's strings and numbers, flattened."""
        self._socket.sendall(command.encode() + b"\r\n")
        return self._read()

    def pipeline(self, commands: Sequence[Sequence[str]]) -> list[list[str]]:
        """Each command is a list of words."""
        self._socket.sendall("".join(
            f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
            for words in commands).encode(BYTES))
        return [self._read() for _ in commands]

    def _read(self) -> list[str]:
        line = self._input.readline().decode(BYTES).strip()
        if not line or line[0] == "-":
            raise ConnectionError(line)
        if line[0] == "*":
            return [text for _ in range(int(line[1:])) for text in self._read()]
        if line[0] == "$" and line != "$-1":
            return [self._input.read(int(line[1:]) + 2).decode(BYTES)[:-2]]
        return [line[1:]]


def ask(address: str, port: int, command: str, timeout: float = 2) -> list[str]:
    with contextlib.closing(Connection(address, port, timeout)) as connection:
        return connection.ask(command)


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(0.02)
    raise BenchError(f"waited {PATIENCE_SECONDS} s for {what}")


@dataclasses.dataclass(frozen=True)
class Setup:
    name: str
    program: Program
    settings: tuple[str, ...] = ()
    dpdk: bool = False
    lcores: int = 1


class Host:
    def __init__(self, setup: Setup, ends: dict[str, str], folder: pathlib.Path, cpu: int) -> None:
        self.address, self.ends, self.folder = ends["server_address"], ends, folder
        self._setup, self._cpu = setup, cpu
        self._processes = contextlib.ExitStack()
        self._commands: list[list[object]] = []
        self.processes: list[subprocess.Popen[str]] = []

    def configure(self, primary: str, down_after_ms: int) -> None:
        common = ["protected-mode no", f"dir {self.folder}"]
        node = [*common, f"port {PORT}", 'save ""', "repl-diskless-sync-delay 0",
                *self._setup.settings]
        sentinel = [f"sentinel monitor {NAME} {primary} {PORT} 2",
                    f"sentinel down-after-milliseconds {NAME} {down_after_ms}",
                    f"sentinel failover-timeout {NAME} 5000"]
        if self.address != primary:
            node.append(f"replicaof {primary} {PORT}")
        if self._setup.lcores > 1:
            node.append(f"lcores (0-{self._setup.lcores - 1})@({self._cpu})")
        if self._setup.dpdk:
            node += [f"dpdk-device net_af_xdp0,iface={self.ends['server_interface']}",
                     f"dpdk-address {self.address}/24",
                     f"dpdk-gateway {self.ends['client_address']}"]
        else:
            give_to_kernel(self.ends)
            run("ip", "-n", self.ends["server_namespace"], "route", "add", "default", "via",
                self.ends["client_address"])
        if self._setup.program.is_shrike:
            self._add_process("node", [*node, *sentinel])
        else:
            self._add_process("node", node)
            self._add_process("sentinel", [*common, *sentinel], "--sentinel")

    def _add_process(self, name: str, lines: list[str], *flags: str) -> None:
        path = self.folder / f"{name}.conf"
        path.write_text("\n".join(lines) + "\n")
        self._commands.append([self._setup.program.path, path, *flags])

    def start(self) -> None:
        log = self._processes.enter_context((self.folder / "output.log").open("a"))
        self.processes = [
            self._processes.enter_context(
                running(command, self._cpu, self.ends["server_namespace"], log))
            for command in self._commands]

    def kill(self) -> None:
        self._processes.close()

    def knows_the_group(self) -> bool:
        words = ask(self.address, SENTINEL_PORT, f"SENTINEL MASTER {NAME}")
        fields = dict(zip(words[::2], words[1::2]))
        replicas = ask(self.address, SENTINEL_PORT, f"SENTINEL REPLICAS {NAME}")
        links = [after for word, after in zip(replicas, replicas[1:])
                 if word == "master-link-status"]
        return fields["num-other-sentinels"] == "2" and links == ["ok", "ok"]


@dataclasses.dataclass
class Group:
    hosts: list[Host]

    def primary(self) -> str:
        """As told by the last host, which no fault touches."""
        return ask(self.hosts[-1].address, SENTINEL_PORT,
                   f"SENTINEL GET-MASTER-ADDR-BY-NAME {NAME}")[0]

    @contextlib.contextmanager
    def isolating(self, lone: Host) -> Iterator[None]:
        """Drops what is routed to or from it. Clients still reach every host."""
        rules = [("iif", source.ends["client_interface"], "to", target.address, "blackhole")
                 for other in self.hosts if other is not lone
                 for source, target in ((lone, other), (other, lone))]
        for rule in rules:
            run("ip", "-n", lone.ends["client_namespace"], "rule", "add", *rule)
        yield
        for rule in rules:
            run("ip", "-n", lone.ends["client_namespace"], "rule", "delete", *rule)


@contextlib.contextmanager
def started_group(setup: Setup, down_after_ms: int) -> Iterator[Group]:
    """The first host has the primary. Meanwhile the caller is in the client's namespace."""
    lab, cpus = f"shrike-faults-{os.getpid()}", sorted(os.sched_getaffinity(0))
    with contextlib.ExitStack() as cleanup:
        folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix=lab)))
        cleanup.callback(run, ROOT / "scripts/lab", "down", lab)
        hosts = []
        for number in (1, 2, 3):
            ends = dict(line.split("=")
                        for line in run(ROOT / "scripts/lab", "up", lab, number).split())
            (folder / str(number)).mkdir()
            hosts.append(Host(setup, ends, folder / str(number), cpus[number % len(cpus)]))
        cleanup.enter_context(inside(f"{lab}-client"))
        pathlib.Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        for host in hosts:
            host.configure(hosts[0].address, down_after_ms)
            cleanup.callback(host.kill)
            host.start()
        try:
            wait_for(lambda: all(host.knows_the_group() for host in hosts), "the group to form")
            yield Group(hosts)
        except BenchError as error:
            logs = [(host.folder / "output.log").read_text(errors="replace") for host in hosts]
            raise BenchError("\n\n".join([str(error), *(log[-4000:] for log in logs)])) from error
