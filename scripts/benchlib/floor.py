"""The latency that the machine itself adds, found by threads that only read the clock."""

import concurrent.futures
import os
import time
from collections.abc import Sequence

from .measures import Figure, Measure, Suite
from .settings import Program, Settings

PAUSE_MIN_NS = 20_000
LEAD_NS = 200_000_000
PERCENTS = (99, 99.9)

Pause = tuple[int, int]  # its start and end


def _find_pauses(cpu: int, start_ns: int, end_ns: int) -> list[Pause]:
    os.sched_setaffinity(0, {cpu})
    pauses, before = [], time.monotonic_ns()
    while before < end_ns:
        now = time.monotonic_ns()
        if now - before > PAUSE_MIN_NS and before > start_ns:
            pauses.append((before, now))
        before = now
    return pauses


def joined_lengths(pauses: Sequence[Pause]) -> list[int]:
    """A request needs both CPUs, so pauses that overlap are one."""
    lengths: list[int] = []
    reached = 0
    for start, end in sorted(pauses):
        if start >= reached:
            lengths.append(0)
        lengths[-1] += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return lengths


def wait_at(percent: float, lengths: Sequence[int], total: int) -> float:
    """Requests fall due evenly, and one that does so in a pause waits for its end."""
    beyond, paused, wait = total * (100 - percent) / 100, 0, 0.0
    for count, length in enumerate(sorted(lengths, reverse=True), 1):
        paused += length
        wait = max(wait, (paused - beyond) / count)
    return wait


def _floor(_: Program, settings: Settings) -> list[float]:
    cpus, total_ns = (settings.server_cpu, settings.client_cpu), int(4e9 * settings.seconds)
    start_ns = time.monotonic_ns() + LEAD_NS
    with concurrent.futures.ProcessPoolExecutor(len(cpus)) as pool:
        found = [pool.submit(_find_pauses, cpu, start_ns, start_ns + total_ns) for cpu in cpus]
        lengths = joined_lengths([pause for each in found for pause in each.result()])
    return [100 * sum(lengths) / total_ns,
            *(wait_at(percent, lengths, total_ns) / 1000 for percent in PERCENTS)]


FLOOR = Suite("With no server: how often either CPU is taken away, and the wait that causes", [
    Measure(_floor, [Figure("floor/paused", "%"),
                     *(Figure(f"floor/p{percent}", "µs") for percent in PERCENTS)],
            shrike_only=True, each_round=True)])
