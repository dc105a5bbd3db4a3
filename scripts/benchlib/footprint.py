"""Memory per key, idle CPU, start-up time and mass expiry, each on a new server on loopback."""

import signal
import statistics
import time
from collections.abc import Iterator

from . import clients
from .measures import Figure, Measure, Suite
from .results import Target
from .servers import Server, new_server
from .settings import BenchError, Program, Settings

# Evenly spread from 8 to 128, and across the steps between an allocator's sizes.
VALUE_SIZES = [round(8 + 120 * step / 11) for step in range(12)]
# Key counts across one doubling find a growing table at every degree of fill.
FILL_STEPS = 4
EXPIRING_PER_KEY = 2.5
EXPIRY_PATIENCE_SECONDS = 600
PROBE_FLAGS = ("--command", "GET probe", "--rate", 2000, "--connections", 1, "--depth", 1000,
               "--duration", 2 * EXPIRY_PATIENCE_SECONDS)
PROBE_LEAD_SECONDS = 0.2


def _overheads(server: Server, settings: Settings, value_bytes: int) -> Iterator[float]:
    empty_bytes, loaded = server.resident_bytes(), 0
    for step in range(FILL_STEPS):
        keys = round(settings.keys / 4 * 2 ** (step / FILL_STEPS))
        clients.fill(server, settings, keys - loaded, "--value-size", value_bytes,
                     "--first-key", clients.FIRST_KEY + loaded)
        loaded = keys
        if int(server.ask("DBSIZE")) != keys:
            raise BenchError(f"the server does not hold the {keys} keys that it was given")
        yield (server.resident_bytes() - empty_bytes) / keys - clients.KEY_BYTES - value_bytes


def _memory(program: Program, settings: Settings) -> list[float]:
    overheads: list[float] = []
    for value_bytes in VALUE_SIZES:
        with new_server(program, settings) as server:
            overheads += _overheads(server, settings, value_bytes)
    return [statistics.mean(overheads)]


def _idle_cpu(program: Program, settings: Settings) -> list[float]:
    seconds = max(4 * settings.seconds, 1)
    with new_server(program, settings) as server:
        before = server.cpu_seconds()
        time.sleep(seconds)
        return [100 * (server.cpu_seconds() - before) / seconds]


def _start_up(program: Program, settings: Settings) -> list[float]:
    times_ms = []
    for _ in range(settings.rounds):
        began = time.monotonic()
        with new_server(program, settings):
            times_ms.append(1000 * (time.monotonic() - began))
    return [statistics.median(times_ms)]


def _load_expiring(server: Server, settings: Settings) -> float:
    """Returns when the keys expire. A first pass shows how far off that moment has to be."""
    keys = round(settings.keys * EXPIRING_PER_KEY)
    for slack in (1, 3, 9):
        began = time.time()
        clients.fill(server, settings, keys, "--command", "SET __key__ __value__ EX 86400")
        deadline = time.time() + slack * (1.5 * (time.time() - began) + 3 * PROBE_LEAD_SECONDS)
        clients.fill(server, settings, keys, "--command",
                     f"PEXPIREAT __key__ {int(deadline * 1000)}")
        if time.time() < deadline - PROBE_LEAD_SECONDS:
            return deadline
    raise BenchError("the keys were due before all had been given their expiry")


def _expiry(program: Program, settings: Settings) -> list[float]:
    with new_server(program, settings) as server:
        deadline = _load_expiring(server, settings)
        time.sleep(max(deadline - PROBE_LEAD_SECONDS - time.time(), 0))
        with clients.start_bench(server, settings, PROBE_FLAGS) as probe:
            time.sleep(PROBE_LEAD_SECONDS)
            while left := int(server.ask("DBSIZE")):
                if time.time() > deadline + EXPIRY_PATIENCE_SECONDS:
                    raise BenchError(f"{left} keys remain after {EXPIRY_PATIENCE_SECONDS} s")
                time.sleep(0.05)
            seconds = time.time() - deadline
            probe.send_signal(signal.SIGINT)
            latency_us = clients.finish_bench(probe).latency_us
    return [seconds, latency_us["p99.9"] / 1000, latency_us["max"] / 1000]


FOOTPRINT = Suite("Footprint, where less is better", [
    Measure(_memory, [Figure("footprint/memory-per-key", "bytes", Target(0.5))]),
    Measure(_idle_cpu, [Figure("footprint/idle-cpu", "%", Target(2, of_ratio=False))]),
    Measure(_start_up, [Figure("footprint/start-up", "ms", Target(1000, of_ratio=False))]),
    Measure(_expiry, [Figure("footprint/expiry/until-freed", "s"),
                      Figure("footprint/expiry/probe-p99.9", "ms"),
                      Figure("footprint/expiry/probe-max", "ms")]),
])
