"""scripts/lab for tests: one client namespace, and a namespace and a veth for each DPDK node."""

import contextlib
import dataclasses
import itertools
import os
import pathlib
import secrets
import subprocess

from benchlib.links import inside

SCRIPT = pathlib.Path(__file__).resolve().parents[2] / "scripts" / "lab"


def _script(*arguments: str) -> str:
    return subprocess.run([SCRIPT, *arguments], check=True, stdout=subprocess.PIPE,
                          text=True).stdout


@dataclasses.dataclass(frozen=True)
class Link:
    """A veth from the client namespace to a namespace for one node."""

    number: int
    client_namespace: str
    client_interface: str
    client_address: str
    server_namespace: str
    server_interface: str
    server_address: str
    client_address6: str
    server_address6: str

    @property
    def prefix(self) -> list[str]:
        """Runs a command in the node's namespace, as the same process."""
        return ["ip", "netns", "exec", self.server_namespace]

    def settings(self, driver: str = "af_xdp") -> dict[str, str]:
        """What a node needs to serve on this link, through af_xdp or af_packet."""
        return {"dpdk-device": f"net_{driver}0,iface={self.server_interface}",
                "dpdk-address": f"{self.server_address}/24"}


class Lab:
    """Within `with Lab() as lab`, the calling thread is in the client namespace. Needs root."""

    def __init__(self) -> None:
        self.name = f"shrike-{os.getpid()}-{secrets.token_hex(2)}"
        self._numbers = itertools.cycle(range(1, 256))
        self._in_use: set[int] = set()
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> "Lab":
        _script("client", self.name)
        self._cleanup.callback(_script, "down", self.name)
        self._cleanup.enter_context(inside(f"{self.name}-client"))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add_link(self) -> Link:
        number = next(n for n in itertools.islice(self._numbers, 255) if n not in self._in_use)
        self._in_use.add(number)
        lines = _script("up", self.name, str(number)).split()
        return Link(number, **dict(line.split("=") for line in lines))

    def remove_link(self, link: Link) -> None:
        _script("down", self.name, str(link.number))
        self._in_use.remove(link.number)
