"""A server under test."""

import contextlib
import dataclasses
import os
import pathlib
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from . import links, remote
from .links import Link
from .processes import last_line, running
from .settings import BenchError, Program, Settings, cpu_list

PATIENCE_SECONDS = 30
WORK_PATIENCE_SECONDS = 600


def _exchange(client: socket.socket, replies: BinaryIO, command: str, *kinds: str) -> str:
    """The reply's first line, without the byte that gives its kind."""
    client.sendall(command.encode() + b"\r\n")
    reply = replies.readline().decode(errors="replace").strip()
    if not reply.startswith(kinds):
        raise BenchError(f"{command.split()[0]} got the reply {reply!r}")
    return reply[1:]


@dataclasses.dataclass(frozen=True)
class Server:
    program: Program
    link: Link
    # Also ensures that nothing is ever sent to a server that this run did not start.
    password: str
    process: subprocess.Popen[str]
    log: pathlib.Path
    local: bool = True  # or else `process` is the shell that started it on another host

    def send_signal(self, number: int) -> None:
        if self.local:
            self.process.send_signal(number)
        else:
            remote.send_signal(self.process, number)

    def check_alive(self) -> None:
        self.send_signal(0)
        if self.process.poll() is not None:
            raise BenchError(f"the server ended with status {self.process.returncode}: "
                             + last_line(self.log.read_text(errors="replace")))

    def wait_until_ready(self, probe: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                probe()
                return
            except (BenchError, OSError) as error:
                self.check_alive()
                if time.monotonic() > deadline:
                    raise BenchError(f"the server did not start: {error}") from error
            time.sleep(0.001)

    def pause(self) -> None:
        self.send_signal(signal.SIGSTOP)

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        """Servers share one CPU, and are paused except here, so that none spins on it."""
        self.send_signal(signal.SIGCONT)
        try:
            yield
        except BenchError:
            self.check_alive()
            raise
        finally:
            self.pause()

    @contextlib.contextmanager
    def connection(self) -> Iterator[tuple[socket.socket, BinaryIO]]:
        """A socket that has logged in, and its replies."""
        link = self.link
        with links.inside(link.client_namespace):
            client = socket.create_connection((link.control_host or link.host, link.port),
                                              PATIENCE_SECONDS)
        with client, client.makefile("rb") as replies:
            _exchange(client, replies, f"AUTH {self.password}", "+")
            yield client, replies

    def ask(self, command: str) -> str:
        """For a command with a one-line reply."""
        with self.connection() as (client, replies):
            return _exchange(client, replies, command, "+", ":")

    def info(self, field: str, command: str = "INFO") -> str:
        """Empty if INFO has no such field."""
        with self.connection() as (client, replies):
            text = "\n" + replies.read(int(_exchange(client, replies, command, "$"))).decode()
        return text.partition(f"\n{field}:")[2].partition("\r")[0]

    def _proc(self, name: str) -> str:
        self.check_alive()
        return pathlib.Path(f"/proc/{self.process.pid}/{name}").read_text()

    def resident_bytes(self) -> int:
        return int(self._proc("statm").split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def peak_resident_bytes(self) -> int:
        return int(self._proc("status").split("VmHWM:")[1].split()[0]) * 1024

    def cpu_seconds(self) -> float:
        self.check_alive()
        # The kernel's number for a process's CPU clock, as clock_getcpuclockid(3) gives it.
        return time.clock_gettime(~self.process.pid << 3 | 2)


@contextlib.contextmanager
def started(program: Program, link: Link, settings: Settings,
            password: str = "", runner: Sequence[object] = ()) -> Iterator[Server]:
    """With default settings, except that nothing is saved. It may not be listening yet."""
    password = password or secrets.token_hex(16)
    command = [*(runner or [program.path]), "--port", link.port, "--save", "",
               "--requirepass", password, *link.server_flags]
    cpus = link.server_cpus or cpu_list(settings.server_cpus)
    if program.is_shrike:
        command += ["--lcores", cpus]
    with tempfile.TemporaryDirectory(prefix="shrike-bench-") as folder:
        log = pathlib.Path(folder, "output.log")
        with log.open("w") as output, (
                remote.running(settings.remote, command, output) if settings.remote
                else running(command, cpus, link.server_namespace, output, folder)) as process:
            yield Server(program, link, password, process, log, not settings.remote)


@contextlib.contextmanager
def new_server(program: Program, settings: Settings, *flags: object,
               transport: str = "loopback") -> Iterator[Server]:
    """One that answers, on a link of its own."""
    with (links.network(transport, settings) as network,
          started(program, network.add_link(program).with_flags(*flags), settings) as server):
        server.wait_until_ready(lambda: server.ask("PING"))
        yield server


def wait_until(condition: Callable[[], object], what: str, poll_seconds: float = 0.01) -> None:
    deadline = time.monotonic() + WORK_PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"{what} took over {WORK_PATIENCE_SECONDS} s")
        time.sleep(poll_seconds)
