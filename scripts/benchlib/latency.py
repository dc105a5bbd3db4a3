"""Latency at half the better peer's greatest rate, at rest and while the server has other work."""

import dataclasses
import functools
import math
import signal
import time
from collections.abc import Callable

from . import clients, links
from .clients import Sample
from .measures import Figure, Measure, Suite
from .results import Target
from .servers import Server, new_server, wait_until
from .settings import BenchError, Program, Settings

TRANSPORT = "veth"
TARGETS = {"p50": None, "p90": None, "p99": Target(0.5), "p99.9": Target(0.5)}
LEAD_SECONDS = 0.3


@dataclasses.dataclass(frozen=True)
class _Trial:
    server: Server
    settings: Settings
    rate: int

    @property
    def keys(self) -> int:
        return self.settings.keys // 4

    @property
    def seconds(self) -> float:
        return 2 * self.settings.seconds

    def fill(self, *flags: object) -> None:
        clients.fill(self.server, self.settings, self.keys, *flags)

    def flags(self, *more: object) -> list[object]:
        return ["--rate", self.rate, "--depth", 1000, *_connections(self.settings),
                "--keys", self.keys, "--duration", self.seconds, "--warm-up", 0.05, *more]

    def run(self, *flags: object) -> Sample:
        return clients.run_bench(self.server, self.settings, self.flags(*flags))

    def run_raising(self, counter: str, *flags: object) -> Sample:
        before = int(self.server.info(counter))
        sample = self.run(*flags)
        if int(self.server.info(counter)) == before:
            raise BenchError(f"{counter} did not rise during the load; use more --keys")
        return sample


def _connections(settings: Settings) -> list[object]:
    return ["--connections", clients.CONNECTIONS * len(settings.server_cpus)]


@functools.cache
def _greatest_rate(settings: Settings) -> float:
    """Of GET at depth 1: the better peer's, or with no peer Shrike's own."""
    rates, keys = [], settings.keys // 4
    for program in [each for each in settings.programs if not each.is_shrike] or settings.programs:
        with new_server(program, settings, transport=TRANSPORT) as server:
            clients.fill(server, settings, keys)
            rates.append(clients.run_bench(server, settings, [
                "--keys", keys, *_connections(settings), *clients.timing_flags(settings)]).value)
    return max(rates)


def _steady(trial: _Trial) -> Sample:
    trial.fill()
    return trial.run("--require-hits")


def _growing(trial: _Trial) -> Sample:
    """New keys carry the count past 7/8 of a power of two and then past it, where tables double."""
    added = max(int(trial.rate * trial.seconds), 1000)
    start = int(0.85 * 2 ** int(math.log2(5 * added)))
    trial.fill("--keys", start)
    return trial.run("--set", "--key-order", "sequential", "--keys", 2 * added, "--warm-up", 0,
                     "--first-key", clients.FIRST_KEY + start)


def _expiring(trial: _Trial) -> Sample:
    """The deadlines are spread from now until after the load."""
    span_ms = int(1000 * (2 * trial.seconds + LEAD_SECONDS))
    trial.fill("--command", "SET __key__ __value__ EX 86400")
    trial.fill("--command", f"PEXPIRE __key__ __random:{span_ms}__")
    return trial.run_raising("expired_keys")


def _evicting(trial: _Trial) -> Sample:
    trial.fill()
    trial.server.ask("CONFIG SET maxmemory-policy allkeys-lru maxmemory "
                     + trial.server.info("used_memory"))
    return trial.run_raising("evicted_keys", "--set", "--keys", 10 * trial.keys)


def _snapshot(trial: _Trial) -> Sample:
    """The load lasts for as long as the save."""
    server = trial.server
    trial.fill("--keys", trial.settings.keys)
    flags = trial.flags("--ratio", "1:1", "--keys", trial.settings.keys, "--duration", 1000,
                        "--warm-up", LEAD_SECONDS / 2)
    with clients.start_bench(server, trial.settings, flags) as load:
        wait_until(lambda: int(server.info("connected_clients")) > clients.CONNECTIONS
                   or load.poll() is not None, "connecting")
        time.sleep(LEAD_SECONDS)
        server.ask("BGSAVE")
        wait_until(lambda: server.info("rdb_bgsave_in_progress", "INFO persistence") == "0",
                   "the save", poll_seconds=0.25)
        load.send_signal(signal.SIGINT)
        return clients.finish_bench(load)


def _percentiles(scene: Callable[[_Trial], Sample], program: Program,
                 settings: Settings) -> list[Sample]:
    rate = max(int(_greatest_rate(settings) / 2), 1)
    with new_server(program, settings, transport=TRANSPORT) as server:
        sample = scene(_Trial(server, settings, rate))
    return [dataclasses.replace(sample, value=value)
            for value in (*(sample.latency_us[name] for name in TARGETS), sample.value / 1000)]


def _measure(scene: Callable[[_Trial], Sample]) -> Measure:
    name = f"latency/{scene.__name__.lstrip('_')}"
    return Measure(functools.partial(_percentiles, scene),
                   [*(Figure(f"{name}/{each}", "µs", target) for each, target in TARGETS.items()),
                    Figure(f"{name}/rate", "k/s", higher_is_better=True)],
                   functools.partial(links.obstacle, TRANSPORT), each_round=scene != _snapshot)


LATENCY = Suite("Latency at half the better peer's greatest rate, where less is better",
                list(map(_measure, (_steady, _growing, _expiring, _evicting, _snapshot))))
