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
from collections.abc import Callable, Iterator
from typing import BinaryIO

from .links import Link
from .processes import last_line, running
from .settings import BenchError, Program, Settings

PATIENCE_SECONDS = 30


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

    def check_alive(self) -> None:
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
        self.process.send_signal(signal.SIGSTOP)

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        """Servers share one CPU, and are paused except here, so that none spins on it."""
        self.process.send_signal(signal.SIGCONT)
        try:
            yield
        except BenchError:
            self.check_alive()
            raise
        finally:
            self.pause()

    @contextlib.contextmanager
    def connection(self) -> Iterator[tuple[socket.socket, BinaryIO]]:
        """A socket that has logged in, on loopback, and its replies."""
        with socket.create_connection((self.link.host, self.link.port), PATIENCE_SECONDS) as client:
            with client.makefile("rb") as replies:
                _exchange(client, replies, f"AUTH {self.password}", "+")
                yield client, replies

    def ask(self, command: str) -> str:
        """For a command with a one-line reply."""
        with self.connection() as (client, replies):
            return _exchange(client, replies, command, "+", ":")

    def info(self, field: str) -> str:
        """Empty if INFO has no such field."""
        with self.connection() as (client, replies):
            text = replies.read(int(_exchange(client, replies, "INFO", "$"))).decode()
        return text.partition(f"\n{field}:")[2].partition("\r")[0]

    def _proc(self, name: str) -> str:
        self.check_alive()
        return pathlib.Path(f"/proc/{self.process.pid}/{name}").read_text()

    def resident_bytes(self) -> int:
        return int(self._proc("statm").split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def cpu_seconds(self) -> float:
        user_ticks, system_ticks = self._proc("stat").rpartition(")")[2].split()[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def started(program: Program, link: Link, settings: Settings,
            password: str = "") -> Iterator[Server]:
    """With default settings, except that nothing is saved. It may not be listening yet."""
    password = password or secrets.token_hex(16)
    command = [program.path, "--port", link.port, "--save", "", "--requirepass", password,
               *link.server_flags]
    if program.is_shrike:
        command += ["--lcores", settings.server_cpu]
    with tempfile.TemporaryDirectory(prefix="shrike-bench-") as folder:
        log = pathlib.Path(folder, "output.log")
        with log.open("w") as output, running(command, settings.server_cpu, link.server_namespace,
                                              output, folder) as process:
            yield Server(program, link, password, process, log)
