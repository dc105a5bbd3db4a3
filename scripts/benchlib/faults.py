"""scripts/failover-faults: the faults, the two writers, and the count."""

import argparse
import contextlib
import itertools
import os
import pathlib
import sys
import threading
import time
from collections.abc import Callable

from .group import PORT, Connection, Group, Setup, ask, started_group, wait_for
from .processes import exit_on_signals
from .settings import ROOT, SHRIKE, BenchError, Program, find_peers

KEY = "written"
REPLY_SECONDS = 0.1
PAUSE_SECONDS = 0.002


class Writer(threading.Thread):
    """Adds new members to a set, at the address that `locate` gives after each error."""

    def __init__(self, label: str, locate: Callable[[], str]) -> None:
        super().__init__(daemon=True)
        self._label, self._locate = label, locate
        self._stopping = threading.Event()
        self.acknowledged: dict[str, float] = {}
        self.last_address = ""

    def run(self) -> None:
        numbers = itertools.count()
        while not self._stopping.wait(5 * PAUSE_SECONDS):
            with contextlib.suppress(OSError):
                address = self._locate()
                with contextlib.closing(Connection(address, PORT, REPLY_SECONDS)) as connection:
                    while not self._stopping.wait(PAUSE_SECONDS) and self._locate() == address:
                        member = f"{self._label}{next(numbers)}"
                        connection.ask(f"SADD {KEY} {member}")
                        self.acknowledged[member] = time.monotonic()
                        self.last_address = address

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def write_more(self, count: int = 100) -> None:
        wanted = len(self.acknowledged) + count
        wait_for(lambda: len(self.acknowledged) >= wanted, "writes to be acknowledged")

    def longest_gap(self) -> float:
        return max(b - a for a, b in itertools.pairwise(self.acknowledged.values()))


def _wait_for_new_primary(group: Group, writer: Writer) -> None:
    wait_for(lambda: writer.last_address != group.hosts[0].address, "a new primary")
    writer.write_more()


def _wait_for_one_primary(group: Group) -> None:
    def is_whole() -> bool:
        primary = group.primary()
        return all(ask(host.address, PORT, "ROLE")[1:4:2] == [primary, "connected"]
                   for host in group.hosts if host.address != primary)

    wait_for(is_whole, "every replica to follow the primary")


def crash(group: Group, writer: Writer) -> None:
    group.hosts[0].kill()
    _wait_for_new_primary(group, writer)


def restart(group: Group, writer: Writer) -> None:
    group.hosts[0].kill()
    group.hosts[0].start()
    writer.write_more()
    _wait_for_one_primary(group)


def partition(group: Group, writer: Writer) -> None:
    with group.isolating(group.hosts[0]):
        _wait_for_new_primary(group, writer)
    _wait_for_one_primary(group)


FAULTS = {fault.__name__: fault for fault in (crash, restart, partition)}


def measure(setup: Setup, fault: str, down_after_ms: int) -> tuple[int, int, float]:
    """Writes lost, writes acknowledged, and the seconds for which none was."""
    with started_group(setup, down_after_ms) as group:
        writers = [Writer("following", group.primary),
                   Writer("staying", lambda: group.hosts[0].address)]
        with contextlib.ExitStack() as writing:
            for writer in writers:
                writer.start()
                writing.callback(writer.stop)
            writers[0].write_more(300)
            FAULTS[fault](group, writers[0])
        acknowledged = {member for writer in writers for member in writer.acknowledged}
        kept = ask(group.primary(), PORT, f"SMEMBERS {KEY}")
    return len(acknowledged.difference(kept)), len(acknowledged), writers[0].longest_gap()


def _setups(arguments: argparse.Namespace) -> list[Setup]:
    shrike = Program(SHRIKE, arguments.build.absolute() / "app/server/shrike-server")
    setups = [Setup("Shrike, sockets", shrike), Setup("Shrike, DPDK", shrike, dpdk=True)]
    for peer in find_peers(arguments.peer):
        setups += [Setup(f"{peer.name}, defaults", peer),
                   Setup(f"{peer.name}, min-replicas-to-write", peer,
                         ("min-replicas-to-write 1", "min-replicas-max-lag 1"))]
    return [setup for setup in setups if arguments.only in setup.name]


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/failover-faults",
        description="Breaks the primary of three test hosts while two clients write, one of which "
                    "stays with it. Fails if Shrike loses an acknowledged write. Needs root.")
    add = parser.add_argument
    add("--fault", action="append", choices=list(FAULTS), help="may be repeated (all)")
    add("--only", default="", metavar="TEXT", help="only the servers whose row has this text")
    add("--peer", action="append", default=[], metavar="PATH",
        help="a Valkey or Redis server to use instead of those on PATH; may be repeated")
    add("--down-after", type=int, default=1000, metavar="MS", help="down-after-milliseconds (1000)")
    add("--build", type=pathlib.Path, metavar="FOLDER", help="a finished build (build/)",
        default=ROOT / os.environ.get("SHRIKE_BUILD", "build"))
    arguments = parser.parse_args()
    exit_on_signals()
    failed = False
    try:
        if not (setups := _setups(arguments)):
            raise BenchError(f"no server's row has {arguments.only!r}")
        print("| Server | Fault | Lost | Acknowledged | No writes for |\n|---|---|---|---|---|")
        for setup, fault in itertools.product(setups, arguments.fault or FAULTS):
            lost, acknowledged, gap = measure(setup, fault, arguments.down_after)
            print(f"| {setup.name} | {fault} | {lost} | {acknowledged} | {gap:.2f} s |", flush=True)
            failed |= lost > 0 and setup.program.is_shrike
    except (BenchError, OSError) as error:
        print(f"scripts/failover-faults: {error}", file=sys.stderr)
        return 1
    return int(failed)
