"""A primary and its replica, of the same program, on loopback."""

import contextlib
import dataclasses
import os
import signal
import statistics
import time
from collections.abc import Iterator

from . import clients, links, servers
from .measures import Figure, Measure, Suite
from .results import Target
from .servers import Server, new_server, wait_until
from .settings import BenchError, Program, Settings

COPIED_PER_KEY = 2.5
SETS_PER_KEY = 2
# What makes a peer's full sync quickest, and lets any replica fall far behind.
PRIMARY_SETTINGS = 'repl-diskless-sync-delay 0 client-output-buffer-limit "replica 0 0 0"'
REPLICA_FLAGS = ("--repl-diskless-load", "on-empty-db")


def _replica_cpu(settings: Settings) -> int:
    """The client's, on a machine that has no third."""
    return max(os.sched_getaffinity(0) - {settings.client_cpu}, default=settings.client_cpu)


@contextlib.contextmanager
def _pair(program: Program, settings: Settings, keys: int) -> Iterator[tuple[Server, Server]]:
    """The primary has the keys, and the replica does not follow it yet."""
    with new_server(program, settings) as primary:
        primary.ask(f"CONFIG SET {PRIMARY_SETTINGS}")
        clients.fill(primary, settings, keys)
        link = links.loopback(settings).with_flags(*REPLICA_FLAGS, "--masterauth", primary.password)
        elsewhere = dataclasses.replace(settings, server_cpu=_replica_cpu(settings))
        with servers.started(program, link, elsewhere) as replica:
            replica.wait_until_ready(lambda: replica.ask("PING"))
            yield primary, replica


def _follow(primary: Server, replica: Server) -> float:
    """Returns how long the full sync took. A peer's stream may start only a second later."""
    began = time.monotonic()
    replica.ask(f"REPLICAOF {primary.link.host} {primary.link.port}")
    wait_until(lambda: replica.info("master_link_status") == "up", "the full sync")
    seconds = time.monotonic() - began
    primary.ask("PUBLISH channel start")
    _catch_up(primary, replica)
    return seconds


def _catch_up(primary: Server, replica: Server) -> None:
    offset = int(primary.info("master_repl_offset"))
    wait_until(lambda: int(replica.info("master_repl_offset")) >= offset, "catching up")


def _stream(program: Program, settings: Settings) -> list[float]:
    sets = SETS_PER_KEY * settings.keys
    flags = ("--set", "--keys", settings.keys, "--depth", 64, "--requests", sets)
    with _pair(program, settings, settings.keys) as (primary, replica):
        _follow(primary, replica)
        sent, before = int(primary.info("total_net_repl_output_bytes")), primary.cpu_seconds()
        clients.run_bench(primary, settings, flags)
        _catch_up(primary, replica)
        primary_seconds = primary.cpu_seconds() - before
        sent = int(primary.info("total_net_repl_output_bytes")) - sent

        # It works off a backlog, so that its time has no waiting in it.
        replica.pause()
        try:
            clients.run_bench(primary, settings, flags)
            before = replica.cpu_seconds()
        finally:
            replica.process.send_signal(signal.SIGCONT)
        _catch_up(primary, replica)
        if primary.info("sync_full") != "1":
            raise BenchError("the replica lost its link")
        return [sent / sets, 1e9 * primary_seconds / sets,
                1e9 * (replica.cpu_seconds() - before) / sets]


def _full_sync(program: Program, settings: Settings) -> list[float]:
    keys = round(settings.keys * COPIED_PER_KEY)
    with _pair(program, settings, keys) as (primary, replica):
        seconds = _follow(primary, replica)
        if int(replica.ask("DBSIZE")) != keys:
            raise BenchError(f"the replica does not hold the primary's {keys} keys")
    return [seconds]


def _yield_to_client(replica: Server) -> None:
    """A replica that polls for its next request would keep the client off the CPU they share."""
    for thread in os.listdir(f"/proc/{replica.process.pid}/task"):
        os.sched_setscheduler(int(thread), os.SCHED_IDLE, os.sched_param(0))


def _set_and_wait(program: Program, settings: Settings) -> list[float]:
    request = b"SET %b %b\r\nWAIT 1 0\r\n" % (b"k" * clients.KEY_BYTES, b"v" * 32)
    times_us = []
    with _pair(program, settings, 1000) as (primary, replica):
        _follow(primary, replica)
        if _replica_cpu(settings) == settings.client_cpu:
            _yield_to_client(replica)
        with primary.connection() as (client, replies):
            deadline = time.monotonic() + settings.seconds
            while (began := time.monotonic()) < deadline:
                client.sendall(request)
                if (answer := replies.readline() + replies.readline()) != b"+OK\r\n:1\r\n":
                    raise BenchError(f"SET and WAIT got the replies {answer!r}")
                times_us.append(1e6 * (time.monotonic() - began))
    return [statistics.median(times_us)]


REPLICATION = Suite("Replication, where less is better", [
    Measure(_stream, [Figure("replication/stream/bytes-per-set", "bytes", Target(0.75)),
                      Figure("replication/stream/primary-cpu-per-set", "ns", Target(0.5)),
                      Figure("replication/stream/replica-cpu-per-set", "ns", Target(0.5))]),
    Measure(_full_sync, [Figure("replication/full-sync", "s", Target(0.5))]),
    Measure(_set_and_wait, [Figure("replication/set-and-wait", "µs", Target(0.5))]),
])
