"""What a second lcore gains, and the cost of cluster mode and of ten times the size."""

import dataclasses
import functools
import re
import secrets
import signal
import statistics
import subprocess
from collections.abc import Callable, Sequence

from . import clients, links, servers
from .clients import Sample, command_flags
from .elements import large_load_flags
from .interfaces import CROWD_FLAGS, prepared
from .measures import Figure, Measure, Suite
from .results import Target
from .rows import SET_AND_GET, SMALL_SCRIPT
from .servers import Server, new_server, wait_until
from .settings import BenchError, Program, Settings, cpu_list

# Name: the load, whether the log is on, and the least gain.
FED_LOADS = {
    "uniform/get": (("--get",), False, 1.8),
    "uniform/set": (("--set",), False, 1.8),
    "uniform/set-logged": (("--set",), True, 1.8),
    "hot-key/get": (("--get", "--keys=1"), False, 1),
    "hot-key/set": (("--set", "--keys=1"), False, 1),
    "hot-key/set-logged": (("--set", "--keys=1"), True, 1),
}
# The commands that work on one large collection.
ELEMENT_LOADS = {
    "hash": ["HGET large __key__"],
    "list": ["RPUSH large __value__", "LPOP large"],
    "set": ["SISMEMBER large __key__"],
    "zset": ["ZADD large __random:1000__ __key__"],
    "stream": ["XREVRANGE large + - COUNT 1"],
}
CLUSTER_LOADS = {
    "get": ("--get",),
    "set": ("--set",),
    "multi": command_flags("MULTI", *SET_AND_GET, "EXEC"),
    "eval": command_flags(f'EVAL "{SMALL_SCRIPT}" 1 __key__'),
}


def _turn_log_on(primary: Server, settings: Settings) -> None:
    """A primary keeps logging for a replica that has left, and no third thread needs a CPU."""
    primary.ask("CONFIG SET repl-diskless-sync-delay 0")
    with new_server(primary.program, settings, "--masterauth", primary.password,
                    "--replicaof", primary.link.host, primary.link.port) as replica:
        wait_until(lambda: replica.info("master_link_status") == "up", "the full sync")
    wait_until(lambda: primary.info("connected_slaves") == "0", "the replica's leaving")
    offset = primary.info("master_repl_offset")
    primary.ask("SET logged yes")
    if primary.info("master_repl_offset") == offset:
        raise BenchError("the log is off")


def _fed_rate(flags: Sequence[str], logged: bool, cpus: Sequence[int], program: Program,
              settings: Settings) -> Sample:
    password, keys = secrets.token_hex(16), settings.keys // 4
    link = dataclasses.replace(links.loopback(settings), server_cpus=cpu_list(cpus))
    runner = [settings.client.with_name("shrike-feed"), "--json", "--password", password,
              "--lcores", link.server_cpus, "--depth", 64, "--connections", 8 * len(cpus),
              "--keys", keys, "--require-hits", *clients.key_flags(),
              *clients.timing_flags(settings), *flags, "--"]
    with servers.started(program, link, settings, password, runner) as server:
        server.wait_until_ready(lambda: server.ask("DBSIZE"))
        if logged:
            _turn_log_on(server, settings)
        clients.fill(server, settings, keys)
        server.send_signal(signal.SIGUSR1)
        try:
            server.process.wait(2 * settings.seconds + servers.PATIENCE_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise BenchError("the load did not end") from error
        if not (result := re.search(r'\{"operations".*\}\}', server.log.read_text(), re.DOTALL)):
            server.check_alive()
        return clients.read_sample(result[0] if result else "")


def _two_lcores(flags: Sequence[str], logged: bool, program: Program,
                settings: Settings) -> list[float | Sample]:
    cpus = [settings.server_cpu, settings.client_cpu]
    one, two = (_fed_rate(flags, logged, cpus[:count], program, settings) for count in (1, 2))
    return [one, two, two.value / one.value]


def _cluster_shares(program: Program, settings: Settings) -> list[float]:
    """The cluster's one node has every slot, so both get the same client, which does not route."""
    def rate(server: Server, flags: Sequence[str]) -> float:
        plain = dataclasses.replace(server, link=dataclasses.replace(server.link, client_flags=()))
        return clients.run_bench(plain, settings, ["--keys", settings.keys, "--depth", 64, *flags,
                                                   *clients.timing_flags(settings)]).value

    with (prepared("plain", program, links.loopback(settings), settings) as alone,
          prepared("cluster", program, links.loopback(settings), settings) as clustered):
        for server in alone, clustered:
            clients.fill(server, settings, settings.keys)
        return [statistics.median(rate(clustered, flags) / rate(alone, flags)
                                  for _ in range(settings.rounds))
                for flags in CLUSTER_LOADS.values()]


# Loads a server up to a size, and returns the flags of the load that is timed at that size.
Grow = Callable[[Server, Settings, int], Sequence[object]]


def _grow_data(fill_flags: Sequence[str], load_flags: Sequence[str], divisor: int) -> Grow:
    def grow(server: Server, settings: Settings, times: int) -> Sequence[object]:
        count = settings.keys // divisor * times
        server.ask("FLUSHALL SYNC")
        clients.fill(server, settings, count, *fill_flags)
        return ["--keys", count, "--depth", 64, *load_flags]
    return grow


def _grow_connections(server: Server, settings: Settings, times: int) -> Sequence[object]:
    clients.fill(server, settings, 1000)
    return ["--keys", 1000, "--depth", 16, "--connections", 1000 * times]


def _growth(grow: Grow, program: Program, settings: Settings) -> list[float | Sample]:
    settings = dataclasses.replace(settings, seconds=settings.seconds / 2)
    with new_server(program, settings, *CROWD_FLAGS) as server:
        small, large = (clients.run_bench(server, settings, [
            *grow(server, settings, times), "--require-hits", *clients.timing_flags(settings)])
            for times in (1, 10))
    if not small.server_cpu_ns:
        raise BenchError("the turn was too short to read the CPU time; raise --duration")
    return [dataclasses.replace(large, value=large.server_cpu_ns),
            large.server_cpu_ns / small.server_cpu_ns]


LCORES = Suite("Two lcores against one, with requests made and checked on the lcores themselves", [
    Measure(functools.partial(_two_lcores, flags, logged),
            [Figure(f"lcores/{name}/one", "ops/s", None, True),
             Figure(f"lcores/{name}/two", "ops/s", None, True),
             Figure(f"lcores/{name}/gain", "times", Target(gain, of_ratio=False), True)],
            shrike_only=True, each_round=True)
    for name, (flags, logged, gain) in FED_LOADS.items()])

CLUSTER_COST = Suite("Cluster mode's rate over standalone's, on loopback at depth 64", [
    Measure(_cluster_shares,
            [Figure(f"cluster-mode/{name}", "times", Target(0.95, of_ratio=False), True)
             for name in CLUSTER_LOADS], shrike_only=True)])

GROWS = {"keys/get": _grow_data((), ("--get",), 10), "keys/set": _grow_data((), ("--set",), 10),
         "connections": _grow_connections,
         **{f"elements/{kind}": _grow_data(large_load_flags(kind), command_flags(*commands), 40)
            for kind, commands in ELEMENT_LOADS.items()}}

GROWTH = Suite("The server's CPU time for an operation at ten times the size, and how much it grew",
               [Measure(functools.partial(_growth, grow), [Figure(f"growth/{name}/cost", "ns"),
                                                           Figure(f"growth/{name}/rise", "times")])
                for name, grow in GROWS.items()])
