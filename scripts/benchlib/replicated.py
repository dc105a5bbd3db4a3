"""Writes to a primary with one replica: Shrike's two ways beside the peers' asynchronous one."""

import contextlib
import dataclasses
import itertools
import os
import secrets
from collections.abc import Iterator

from . import clients, links, servers
from .group import Connection, wait_for
from .report import show_progress
from .results import Result, Section, Target, noting_failure
from .servers import Server
from .settings import Program, Settings

MODES = ("sync", "async")
# Name: depth and connections. One request at a time shows latency, as its inverse.
LOADS = {"round-trip": (1, 1), "set-depth-1": (1, 50), "set-depth-64": (64, 50)}
TARGETS = {"replicated/sync/set-depth-64": Target(1)}


def row_names() -> list[str]:
    return [f"replicated/{mode}/{load}" for load in LOADS for mode in MODES]


def _is_ready(primary: Server, mode: str) -> bool:
    with contextlib.closing(Connection(primary.link.host, primary.link.port, 2)) as connection:
        connection.ask(f"AUTH {primary.password}")
        lines = connection.ask("INFO replication")[0]
    return "in_sync_nodes:2" in lines if mode == "sync" else "state=online" in lines


@contextlib.contextmanager
def _pair(program: Program, mode: str, settings: Settings, spare_cpu: int) -> Iterator[Server]:
    password, ports = secrets.token_hex(16), [0]
    for _ in range(4):
        ports.append(links.loopback(settings, ports[-1]).port)
    primary_port, replica_port, *agent_ports = ports[1:]

    def link(port: int, agent_port: int, *more: object) -> links.Link:
        flags = ["--bind", links.LOOPBACK, "--masterauth", password, *more,
                 "--repl-diskless-sync-delay", 0, "--client-output-buffer-limit", "replica 0 0 0"]
        if mode == "sync":
            flags += ["--sentinel-port", agent_port,
                      "--sentinel", "monitor", "pair", links.LOOPBACK, primary_port, 2,
                      "--sentinel", "auth-pass", "pair", password]
        return links.Link(port, server_flags=tuple(map(str, flags)))

    replica = link(replica_port, agent_ports[1], "--replicaof", links.LOOPBACK, primary_port)
    with (servers.started(program, link(primary_port, agent_ports[0]), settings, password) as first,
          servers.started(program, replica, dataclasses.replace(settings, server_cpu=spare_cpu),
                          password)):
        wait_for(lambda: _is_ready(first, mode), "the replica")
        yield first


def _measure(primary: Server, settings: Settings, results: list[Result], seed: int) -> None:
    for load, (depth, connections) in LOADS.items():
        if wanted := [result for result in results if result.name.endswith(load)]:
            sample = clients.run_bench(primary, settings, [
                "--set", "--depth", depth, "--connections", connections, "--seed", seed,
                "--keys", settings.keys // 40, *clients.timing_flags(settings)])
            for result in wanted:
                result.add(primary.program, sample)


def run_replicated(settings: Settings) -> Section:
    spare_cpu = min(os.sched_getaffinity(0), key=lambda cpu: cpu == settings.client_cpu)
    sharing = ", which shares the client's CPU" if spare_cpu == settings.client_cpu else ""
    section = Section(f"Writes with one replica{sharing}, on loopback sockets",
                      [Result(name, "ops/s", TARGETS.get(name))
                       for name in row_names() if settings.selects(name)])
    for number, program in itertools.product(range(settings.rounds), settings.programs):
        for mode in MODES if program.is_shrike else ("",):
            if results := [result for result in section.results if f"/{mode}" in result.name]:
                with (noting_failure(program, *results),
                      _pair(program, mode, settings, spare_cpu) as primary):
                    _measure(primary, settings, results, number + 2)
    for result in section.results:
        show_progress(result)
    return section
