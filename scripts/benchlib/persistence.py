"""A background save under writes, and loading its file, on loopback."""

import dataclasses
import pathlib
import signal
import time

from . import clients, links, servers
from .measures import Figure, Measure, Suite
from .results import Target
from .servers import Server, new_server
from .settings import BenchError, Program, Settings

SAVED_PER_KEY = 2.5
PATIENCE_SECONDS = 600
WRITES_PER_SECOND = 50_000
LEAD_SECONDS = 0.2
POLL_SECONDS = 0.05


@dataclasses.dataclass(frozen=True)
class _Save:
    stall_ms: float
    extra_percent: float
    seconds: float


def _copied_bytes(server: Server) -> int:
    """The pages of a forked child that its parent no longer shares."""
    pid, total = server.process.pid, 0
    for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        try:
            lines = pathlib.Path(f"/proc/{child}/smaps_rollup").read_text().splitlines()
        except (FileNotFoundError, ProcessLookupError):
            continue
        total += sum(1024 * int(line.split()[1]) for line in lines
                     if line.startswith("Private_Dirty"))
    return total


def _save_under_writes(server: Server, settings: Settings, keys: int) -> _Save:
    flags = ("--set", "--keys", keys, "--rate", WRITES_PER_SECOND, "--connections", 4,
             "--depth", 10_000, "--warm-up", LEAD_SECONDS / 2, "--duration", 2 * PATIENCE_SECONDS)
    file = server.log.with_name("dump.rdb")
    with clients.start_bench(server, settings, flags) as writer:
        time.sleep(LEAD_SECONDS)
        before = peak = server.resident_bytes()
        began = time.monotonic()
        server.ask("BGSAVE")
        for polls in range(int(PATIENCE_SECONDS / POLL_SECONDS)):
            # Reading a child's pages takes long, and they only grow.
            peak = max(peak, server.resident_bytes() + (0 if polls % 5 else _copied_bytes(server)))
            if file.exists():
                break
            time.sleep(POLL_SECONDS)
        else:
            raise BenchError(f"the save did not end in {PATIENCE_SECONDS} s")
        seconds = time.monotonic() - began
        writer.send_signal(signal.SIGINT)
        stall_us = clients.finish_bench(writer).latency_us["max"]
    return _Save(stall_us / 1000, 100 * (peak - before) / before, seconds)


def _load_seconds(program: Program, settings: Settings, folder: pathlib.Path, keys: int) -> float:
    link = links.loopback(settings).with_flags("--dir", folder)
    began = time.monotonic()
    with servers.started(program, link, settings) as server:
        server.wait_until_ready(lambda: server.ask("DBSIZE"))
        seconds = time.monotonic() - began
        if int(server.ask("DBSIZE")) != keys:
            raise BenchError(f"the server did not load the {keys} keys that it had saved")
    return seconds


def _save_and_load(program: Program, settings: Settings) -> list[float]:
    keys = round(settings.keys * SAVED_PER_KEY)
    with new_server(program, settings) as server:
        clients.fill(server, settings, keys)
        save = _save_under_writes(server, settings, keys)
        server.process.kill()
        server.process.wait()
        load_seconds = _load_seconds(program, settings, server.log.parent, keys)
    return [save.stall_ms, save.extra_percent, save.seconds, load_seconds]


PERSISTENCE = Suite("Persistence, where less is better", [
    Measure(_save_and_load, [
        Figure("persistence/bgsave/longest-stall", "ms", Target(0.1)),
        Figure("persistence/bgsave/extra-memory", "%", Target(10, of_ratio=False)),
        Figure("persistence/bgsave/duration", "s"),
        Figure("persistence/rdb-load", "s", Target(0.5))]),
])
