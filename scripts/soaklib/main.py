"""scripts/soak: the rounds, and what is checked after each."""

import argparse
import contextlib
import os
import pathlib
import shutil
import sys
import time

from benchlib.group import PORT, Connection, Group, Host, Setup, ask, started_group
from benchlib.processes import exit_on_signals
from benchlib.settings import ROOT, SHRIKE, BenchError, Program

from . import faults, growth
from .clients import LEDGER_DB, REPLY_SECONDS, Load
from .nodes import Nodes, info

DOWN_AFTER_MS = 1000
LEAST_LOAD_SECONDS = 0.5
WRITES_AFTER_FAULT = 5
SHORTEST_KEEPALIVE_SECONDS = 3
SETTINGS = ("enable-debug-command yes", "save 10 1", "maxmemory-policy volatile-lru")
COLUMNS = ("seconds", "fault", "whole after", "commands", "checked writes", *growth.ALLOWED)


def _print_row(*cells: object) -> None:
    print("  ".join(str(cell).rjust(max(len(name), 9)) for name, cell in zip(COLUMNS, cells)),
          flush=True)


def _ask_ledgers(host: Host, commands: list[list[str]]) -> list[list[str]]:
    with contextlib.closing(Connection(host.address, PORT, REPLY_SECONDS)) as connection:
        return connection.pipeline([["SELECT", LEDGER_DB], *commands])[1:]


class Soak:
    def __init__(self, nodes: Nodes, load: Load) -> None:
        self._nodes, self._load = nodes, load
        self._began = time.monotonic()
        self.samples: list[growth.Sample] = []
        self._latest_by_run_id: dict[str, dict[str, str]] = {}

    def run_round(self, number: int, due_seconds: float) -> None:
        faults.prepare(self._nodes, number)
        self._let_load_run(max(self._began + due_seconds, time.monotonic() + LEAST_LOAD_SECONDS))
        self._note_counters()
        broken = time.monotonic()
        fault = faults.inflict(self._nodes, number)
        self._nodes.primary()
        mended = time.monotonic()
        self._await_writes()
        with self._load.paused():
            self._load.check_clients()
            self._check_ledgers()
            self._nodes.until(self._have_equal_digests, "the digests to be equal")
            self.samples.append(self._sample_without_data())
        _print_row(round(broken - self._began), fault, f"{mended - broken:.1f} s",
                   self._load.commands(), sum(self._load.acknowledged()),
                   *self.samples[-1].values())

    def _let_load_run(self, deadline: float) -> None:
        while time.monotonic() < deadline:
            self._nodes.check_alive()
            self._load.check_clients()
            time.sleep(0.1)

    def _note_counters(self) -> None:
        for host in self._nodes.hosts:
            fields = self._nodes.until(lambda: info(host, "server stats persistence replication"),
                                       "INFO")
            if fields["rdb_last_bgsave_status"] != "ok":
                raise BenchError(f"the node at {host.address} could not save a snapshot")
            self._latest_by_run_id[fields["run_id"]] = fields

    def _counts(self, name: str) -> list[int]:
        return [int(fields[name]) for fields in self._latest_by_run_id.values()]

    def _await_writes(self) -> None:
        def have_written() -> bool:
            self._load.check_clients()
            return all(now >= then + WRITES_AFTER_FAULT
                       for now, then in zip(self._load.acknowledged(), before))

        before = self._load.acknowledged()
        self._nodes.until(have_written, "writes to be acknowledged")

    def _check_ledgers(self) -> None:
        reads = [["MGET", *ledger.keys] for ledger in self._load.ledgers]
        replies = self._nodes.until(lambda: _ask_ledgers(self._nodes.primary(), reads),
                                    "the checked writes")
        for ledger, values in zip(self._load.ledgers, replies):
            ledger.check(values)

    def _have_equal_digests(self) -> bool:
        """They differ for a moment whenever a key expires."""
        return len({ask(host.address, PORT, "DEBUG DIGEST")[0] for host in self._nodes.hosts}) == 1

    def _sample_without_data(self) -> growth.Sample:
        """A full cache would hide a leak, by evicting more."""
        nodes, survivor = self._nodes, self._nodes.survivor
        sizes = [["MEMORY", "USAGE", key] for ledger in self._load.ledgers for key in ledger.keys]
        nodes.until(lambda: ask(nodes.primary().address, PORT, "FLUSHDB SYNC"), "FLUSHDB")
        nodes.until(lambda: info(survivor, "persistence")["rdb_bgsave_in_progress"] == "0",
                    "the snapshot to end")
        return nodes.until(lambda: growth.sample(
            survivor, sum(int(size) for size, in _ask_ledgers(survivor, sizes))), "INFO")

    def conclude(self) -> None:
        self._note_counters()
        counts = {"packets dropped": faults.packets_lost(),
                  "elections": max(self._counts("in_sync_epoch")),
                  "keys evicted": sum(self._counts("evicted_keys")),
                  "snapshots saved": sum(self._counts("rdb_saves"))}
        print("\n" + ", ".join(f"{count} {name}" for name, count in counts.items()))
        print("Growth: " + ", ".join(f"{name} {amount:+}"
                                     for name, amount in growth.growth(self.samples).items()))
        if problems := growth.excess(self.samples):
            raise BenchError("; ".join(problems))
        print("No crash, no acknowledged write lost, and equal digests after each of "
              f"{len(self.samples)} faults.")


def _keep_logs(group: Group, folder: pathlib.Path) -> None:
    for host in group.hosts:
        shutil.copy(host.folder / "output.log", folder / f"{host.address}.log")


def _soak(arguments: argparse.Namespace) -> None:
    program = Program(SHRIKE, arguments.build.absolute() / "app/server/shrike-server")
    # A partition leaves half-open connections, which only keepalive ends.
    settings = (*SETTINGS, f"maxmemory {arguments.maxmemory}",
                f"tcp-keepalive {max(arguments.interval, SHORTEST_KEEPALIVE_SECONDS)}")
    setup = Setup(SHRIKE, program, settings, dpdk=True, lcores=arguments.lcores)
    rounds = max(growth.FEWEST_SAMPLES, arguments.duration // arguments.interval)
    with contextlib.ExitStack() as cleanup:
        group = cleanup.enter_context(started_group(setup, DOWN_AFTER_MS))
        if arguments.logs:
            arguments.logs.mkdir(parents=True, exist_ok=True)
            cleanup.callback(_keep_logs, group, arguments.logs)
        faults.lose_packets(arguments.loss)
        load = cleanup.enter_context(Load(group, arguments.seed, arguments.rate))
        soak = Soak(Nodes(group), load)
        _print_row(*COLUMNS)
        for number in range(rounds):
            soak.run_round(number, arguments.duration * (number + 1) / rounds)
        soak.conclude()


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/soak",
        description="Runs a sentinel group of three on DPDK ports, in network namespaces, with "
                    "mixed commands, eviction, snapshots and packet loss, and breaks its primary "
                    "again and again. Fails on a crash, a lost acknowledged write, unequal "
                    "digests, or growth in memory, mbufs or descriptors. Needs root.")
    add = parser.add_argument
    add("--duration", type=_positive, default=1800, metavar="SECONDS",
        help=f"how long to run (1800); there are always at least {growth.FEWEST_SAMPLES} faults")
    add("--interval", type=_positive, default=60, metavar="SECONDS", help="between faults (60)")
    add("--rate", type=_positive, default=1000, help="mixed commands a second, at most (1000)")
    add("--loss", type=float, default=1, metavar="PERCENT", help="of packets (1)")
    add("--maxmemory", default="16mb", metavar="SIZE", help="of each node (16mb)")
    add("--lcores", type=_positive, default=2, metavar="COUNT", help="of each node (2)")
    add("--seed", type=int, default=0, help="of the commands (0)")
    add("--logs", type=pathlib.Path, metavar="FOLDER", help="keep the nodes' logs here")
    add("--build", type=pathlib.Path, metavar="FOLDER", help="a finished build (build/)",
        default=ROOT / os.environ.get("SHRIKE_BUILD", "build"))
    arguments = parser.parse_args()
    exit_on_signals()
    try:
        _soak(arguments)
    except (BenchError, OSError) as error:
        print(f"scripts/soak: {error}", file=sys.stderr)
        return 1
    return 0
