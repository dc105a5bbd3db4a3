"""Starts and stops Shrike nodes and reference Redis servers."""

import contextlib
import dataclasses
import functools
import os
import pathlib
import random
import re
import shutil
import socket
import subprocess

import pytest

from certificates import secure
from resp import Client, Error
from waiting import PATIENCE_SECONDS, wait_until

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("SHRIKE_BUILD", "build")
SERVER = BUILD / "app/server/shrike-server"

LOOPBACK = "127.0.0.1"
# With 10000 added for a bus, or 20000 for an agent, they are still below the kernel's ephemeral
# range, so no outgoing connection takes one.
TEST_PORTS = range(10000, 12768)


@dataclasses.dataclass(frozen=True)
class Variant:
    driver: str
    lcores: int

    @property
    def name(self):
        return f"{self.driver}-{self.lcores}"


VARIANTS = {variant.name: variant for variant in [
    Variant("sockets", 1), Variant("sockets", 4), Variant("dpdk", 1), Variant("dpdk", 4)]}


def lcores_setting(count):
    """That many lcores, sharing CPUs where the machine has too few."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    return f"(0-{count - 1})@({cpus})" if count > 1 else f"0@({cpus})"


@contextlib.contextmanager
def reserved_port(count=1):
    """The first of some free, adjacent ports. No other test run gets them within the context."""
    for first in random.SystemRandom().sample(TEST_PORTS[:-count], 100):
        with contextlib.ExitStack() as claims:
            try:
                for port in range(first, first + count):
                    claim = claims.enter_context(socket.socket(socket.AF_UNIX))
                    claim.bind(f"\0shrike-test-port-{port}")
                    with socket.socket() as probe:
                        probe.bind(("", port))
            except OSError:
                continue
            yield first
            return
    raise RuntimeError("found no free port")


def flags(settings):
    """Settings as command-line arguments. A list is several words; None leaves one out."""
    words = []
    for name, value in settings.items():
        if value is not None:
            words += [f"--{name}", *(value if type(value) is list else [value])]
    return list(map(str, words))


@functools.cache
def redis_program():
    # redis-check-rdb, from redis-tools, is the server itself when run under the server's name.
    program = (os.environ.get("SHRIKE_TEST_REDIS") or shutil.which("redis-server")
               or shutil.which("redis-check-rdb"))
    assert program, "no Redis to compare with: install redis-tools or set SHRIKE_TEST_REDIS"
    return program


def peer_program(name):
    """One of PEERS. Skips the test if it is not installed."""
    return PEERS[name]() or pytest.skip("needs valkey-server on PATH, or SHRIKE_TEST_VALKEY")


PEERS = {
    "reference": redis_program,
    "debian": lambda: shutil.which("redis-check-rdb"),
    "valkey": lambda: os.environ.get("SHRIKE_TEST_VALKEY") or shutil.which("valkey-server"),
}


@functools.cache
def redis_version():
    banner = subprocess.check_output(["redis-server", "--version"], executable=redis_program())
    return tuple(map(int, re.search(rb"v=(\d+)\.(\d+)", banner).groups()))


class Server:
    """A process that speaks RESP, with a folder and a port of its own."""

    def __init__(self, directory, conf=None, tls=None, **settings):
        """With `tls`, an Identity, that port speaks TLS, and so do the server's own links."""
        self.resources = contextlib.ExitStack()
        self.tls = tls
        self.directory = directory
        self.host = LOOPBACK
        self.port = settings.pop("port", None) or self.resources.enter_context(reserved_port())
        if tls:
            settings = {"port": 0, "tls_port": self.port, "tls_replication": "yes",
                        **tls.settings(), **settings}
        self.settings = {"port": self.port, "bind": LOOPBACK,
                         **{name.replace("_", "-"): value for name, value in settings.items()}}
        self.conf_path = directory / "server.conf"
        self.log_path = directory / "output.log"
        self.process = None
        self._clients = []
        if conf is not None:
            self.conf_path.write_bytes(conf if isinstance(conf, bytes) else conf.encode())

    def arguments(self):
        return [str(self.conf_path)] * self.conf_path.exists() + flags(self.settings)

    def spawn(self):
        with open(self.log_path, "ab") as log:
            self.process = self._spawn(cwd=self.directory, stdin=subprocess.DEVNULL,
                                       stdout=log, stderr=log)

    def start(self):
        self.spawn()
        wait_until(self._answers, "the server to start")

    def _answers(self):
        assert self.running(), f"the server did not start:\n{self.log()}"
        try:
            with Client(self.connect(dial_seconds=0.5)) as client:
                reply = client("PING")
                # A test may count the clients. One that is refused has been closed already.
                with contextlib.suppress(OSError):
                    client.hang_up()
                return not str(reply).startswith("LOADING")
        except OSError:
            return False

    def running(self):
        return self.process is not None and self.process.poll() is None

    def log(self):
        return self.log_path.read_text(errors="replace")

    def await_log(self, text):
        """Lines are written by a thread of their own, after what they tell of."""
        wait_until(lambda: text in self.log(), f"{text!r} in the log")

    def connect(self, dial_seconds=PATIENCE_SECONDS, port=None):
        connection = socket.create_connection((self.host, port or self.port), dial_seconds)
        connection.settimeout(PATIENCE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tls = getattr(self, "server", self).tls
        return secure(connection, tls.context()) if tls else connection

    def client(self, protocol=2):
        """A new connection, which is closed when the test ends."""
        client = Client(self.connect())
        self._clients.append(client)
        if protocol != 2:
            reply = client("HELLO", protocol)
            assert not isinstance(reply, Error), reply
        return client

    def close_clients(self):
        while self._clients:
            self._clients.pop().close()

    def kill(self):
        """Ends the process as a power cut would. start() brings it back."""
        self.process.kill()
        self.process.wait()
        self.process = None

    def stop(self):
        """Ends the process, and fails if it crashed or hung."""
        self.close_clients()
        status = 0
        if self.process:
            self.process.terminate()
            try:
                status = self.process.wait(PATIENCE_SECONDS)
            finally:
                self.kill()
        assert status == 0, f"the server ended with status {status}:\n{self.log()[-8000:]}"

    def close(self):
        with self.resources:
            self.stop()


class Redis(Server):
    def __init__(self, directory, conf=None, *, program=None, **settings):
        super().__init__(directory, conf, **{"save": "", **settings})
        self.program = program or redis_program()

    def _spawn(self, **options):
        return subprocess.Popen(["redis-server", *self.arguments()], executable=self.program,
                                **options)


class Node(Server):
    def __init__(self, directory, variant, lab, conf=None, *, link=None, prefix=(), **settings):
        """A DPDK node gets a link of its own in the lab, unless it is given one."""
        super().__init__(directory, conf,
                         **{"lcores": lcores_setting(variant.lcores), "save": "", **settings})
        self.variant = variant
        self.link = link
        self.prefix = list(prefix)
        if variant.driver == "dpdk" and not link:
            self.link = lab.add_link()
            self.resources.callback(lab.remove_link, self.link)
        if self.link:
            self.host = self.link.server_address
            self.prefix = self.link.prefix + self.prefix
            self.settings = {**self.link.settings(), "protected-mode": "no", **self.settings}

    def _spawn(self, **options):
        return subprocess.Popen([*self.prefix, SERVER, *self.arguments()], **options)
