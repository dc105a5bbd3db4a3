"""The paths between the client and a server: loopback, a veth, or memif."""

import contextlib
import dataclasses
import itertools
import os
import socket
import subprocess
from collections.abc import Iterator

from .settings import ROOT, BenchError, Program, Settings

LOOPBACK = "127.0.0.1"
MEMIF_SERVER, MEMIF_CLIENT = "198.19.0.2", "198.19.0.1"


@dataclasses.dataclass(frozen=True)
class Link:
    port: int
    host: str = LOOPBACK
    server_namespace: str = ""
    client_namespace: str = ""
    server_flags: tuple[str, ...] = ("--bind", LOOPBACK)
    client_flags: tuple[str, ...] = ()  # for shrike-bench


def run(*command: object) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, start_new_session=True)
    if done.returncode:
        raise BenchError(f"{' '.join(words)} failed: {done.stderr.strip()}")
    return done.stdout


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def loopback(settings: Settings, after: int = 0) -> Link:
    for port in range(max(settings.first_port, after + 1), 65536):
        if _is_free(port):
            return Link(port)
    raise BenchError(f"no port from {settings.first_port} up is free; lower --first-port")


def _dpdk_flags(device: str, address: str) -> tuple[str, ...]:
    return ("--dpdk-device", device, "--dpdk-address", f"{address}/24")


def give_to_kernel(ends: dict[str, str]) -> None:
    """A kernel peer gets back the offloads that the lab turns off for the sake of DPDK."""
    run("ip", "-n", ends["server_namespace"], "address", "add", ends["server_address"] + "/24",
        "dev", ends["server_interface"])
    for end in ("server", "client"):
        run("ip", "netns", "exec", ends[f"{end}_namespace"], "ethtool", "--offload",
            ends[f"{end}_interface"], "tx", "on", "tso", "on", "gso", "on")


class Network:
    """Makes each server's link, for one transport."""

    def __init__(self, transport: str, settings: Settings, lab: str) -> None:
        self._transport, self._settings, self._lab = transport, settings, lab
        self._numbers = itertools.count(1)

    def add_link(self, program: Program) -> Link:
        if self._transport == "veth":
            return self._add_veth(program)
        if self._transport == "memif" and program.is_shrike:
            return self._add_memif()
        return loopback(self._settings)

    def _add_veth(self, program: Program) -> Link:
        lines = run(ROOT / "scripts/lab", "up", self._lab, next(self._numbers)).split()
        ends = dict(line.split("=") for line in lines)
        host = ends["server_address"]
        if program.is_shrike:
            flags = ("--bind", LOOPBACK,
                     *_dpdk_flags(f"net_af_xdp0,iface={ends['server_interface']}", host))
        else:
            give_to_kernel(ends)
            flags = ("--bind", host)
        return Link(self._settings.first_port, host, ends["server_namespace"],
                    ends["client_namespace"], flags)

    def _add_memif(self) -> Link:
        """The two ends meet at an abstract socket, so they share a namespace."""
        run(ROOT / "scripts/lab", "client", self._lab)
        namespace = f"{self._lab}-client"
        device = f"net_memif0,socket={self._lab},role="
        return Link(self._settings.first_port, MEMIF_SERVER, namespace, namespace,
                    ("--bind", LOOPBACK, *_dpdk_flags(device + "server", MEMIF_SERVER)),
                    _dpdk_flags(device + "client", MEMIF_CLIENT))


def needs_root(transport: str) -> bool:
    return transport != "loopback"


@contextlib.contextmanager
def network(transport: str, settings: Settings) -> Iterator[Network]:
    lab = f"shrike-bench-{os.getpid()}"
    try:
        yield Network(transport, settings, lab)
    finally:
        if needs_root(transport):
            run(ROOT / "scripts/lab", "down", lab)
