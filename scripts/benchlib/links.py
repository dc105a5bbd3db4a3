"""The paths between the client and a server: loopback, a veth, memif, or a real network."""

import contextlib
import ctypes
import dataclasses
import itertools
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence

from .settings import ROOT, BenchError, Program, Remote, Settings

LOOPBACK = "127.0.0.1"
# The peers have no offloads on it either, so their packets are the size of Shrike's.
BARE_VETH = "bare-veth"
CLONE_NEWNET = 0x40000000
MEMIF_SERVER, MEMIF_CLIENT = "198.19.0.2", "198.19.0.1"


@dataclasses.dataclass(frozen=True)
class Link:
    port: int
    host: str = LOOPBACK
    server_namespace: str = ""
    client_namespace: str = ""
    server_flags: tuple[str, ...] = ("--bind", LOOPBACK)
    client_flags: tuple[str, ...] = ()  # for shrike-bench
    server_cpus: str = ""  # if not those of the settings
    control_host: str = ""  # if kernel sockets cannot reach `host`

    def with_flags(self, *server: object, client: Sequence[object] = ()) -> "Link":
        return dataclasses.replace(self, server_flags=(*self.server_flags, *map(str, server)),
                                   client_flags=(*self.client_flags, *map(str, client)))


@contextlib.contextmanager
def inside(namespace: str) -> Iterator[None]:
    """A socket that is made meanwhile stays in that namespace. An empty name means our own."""
    def join(descriptor: int) -> None:
        if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "setns")

    if not namespace:
        yield
        return
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{namespace}") as away:
        join(away.fileno())
        try:
            yield
        finally:
            join(home.fileno())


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


def give_to_kernel(ends: dict[str, str], offloads: bool = True) -> None:
    """A kernel peer gets back the offloads that the lab turns off for the sake of DPDK."""
    run("ip", "-n", ends["server_namespace"], "address", "add", ends["server_address"] + "/24",
        "dev", ends["server_interface"])
    for end in ("server", "client") if offloads else ():
        run("ip", "netns", "exec", ends[f"{end}_namespace"], "ethtool", "--offload",
            ends[f"{end}_interface"], "tx", "on", "tso", "on", "gso", "on")


class Network:
    """Makes each server's link, for one transport."""

    def __init__(self, transport: str, settings: Settings, lab: str) -> None:
        self._transport, self._settings, self._lab = transport, settings, lab
        self._numbers = itertools.count(1)

    def add_link(self, program: Program) -> Link:
        if self._settings.remote:
            return self._add_remote(program, self._settings.remote)
        if self._transport in ("veth", BARE_VETH):
            return self._add_veth(program)
        if self._transport == "memif" and program.is_shrike:
            return self._add_memif()
        return loopback(self._settings)

    def _add_remote(self, program: Program, remote: Remote) -> Link:
        link = Link(self._settings.first_port + next(self._numbers) - 1, remote.address,
                    server_flags=("--bind", remote.address), control_host=remote.address)
        if not program.is_shrike:
            return link.with_flags("--io-threads", len(remote.cpus), client=remote.client_flags)
        return dataclasses.replace(link, host=remote.shrike_address).with_flags(
            *remote.shrike_flags, client=remote.client_flags)

    def _add_veth(self, program: Program) -> Link:
        lines = run(ROOT / "scripts/lab", "up", self._lab, next(self._numbers)).split()
        ends = dict(line.split("=") for line in lines)
        host = ends["server_address"]
        if program.is_shrike:
            flags = ("--bind", LOOPBACK,
                     *_dpdk_flags(f"net_af_xdp0,iface={ends['server_interface']}", host))
        else:
            give_to_kernel(ends, offloads=self._transport != BARE_VETH)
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
                    _dpdk_flags(device + "client", MEMIF_CLIENT), control_host=LOOPBACK)


def _has_lab(transport: str, settings: Settings) -> bool:
    return transport != "loopback" and not settings.remote


def obstacle(transport: str, settings: Settings) -> str:
    """Why this user cannot have that transport, if so."""
    lacks_root = _has_lab(transport, settings) and os.geteuid() != 0
    return "making network namespaces needs root" if lacks_root else ""


@contextlib.contextmanager
def network(transport: str, settings: Settings) -> Iterator[Network]:
    lab = f"shrike-bench-{os.getpid()}"
    try:
        yield Network(transport, settings, lab)
    finally:
        if _has_lab(transport, settings):
            run(ROOT / "scripts/lab", "down", lab)
