"""What each type costs in memory, and how well a full cache uses what it has."""

import functools
import time

from . import clients
from .elements import KINDS, large_load_flags, load_flags
from .measures import Figure, Measure, Suite
from .results import Target
from .servers import Server, new_server
from .settings import BenchError, Program, Settings

SIZES = (3, 10, 100, 1000)
VALUE_BYTES = 32
SHIFTING_VALUE_BYTES = (64, 1000, 200)
SETTLING_SECONDS = 4
# Zipf reads at a fixed rate, so that every server's clock sees the same trace.
TRACE_RATE, TRACE_VALUE_BYTES, TRACE_PASSES = 200_000, 128, 5
READ_THROUGH = ("--command", "SET __key__ __value__ NX GET", "--value-size", TRACE_VALUE_BYTES)


def _bytes_each(flags: tuple[str, ...], size: int, less: int, program: Program,
                settings: Settings) -> list[float]:
    keys = max(settings.keys // 4 // size, 1)
    with new_server(program, settings) as server:
        before = server.resident_bytes()
        clients.fill(server, settings, keys, *flags)
        return [(server.resident_bytes() - before) / (keys * size) - less]


def _cost(name: str, target: float, flags: tuple[str, ...], size: int = 1,
          less: int = 0) -> Measure:
    return Measure(functools.partial(_bytes_each, flags, size, less),
                   [Figure(f"memory/{name}", "bytes", Target(target))])


def _require_evictions(server: Server) -> None:
    if not int(server.info("evicted_keys")):
        raise BenchError("the cache never filled")


def _shift(flags: tuple[str, ...], program: Program, settings: Settings) -> list[float]:
    limit, first, ratios = max(64 * settings.keys, 32 << 20), clients.FIRST_KEY, []
    with new_server(program, settings, "--maxmemory", limit, "--maxmemory-policy", "allkeys-lru",
                    *flags) as server:
        for value_bytes in SHIFTING_VALUE_BYTES:
            keys = limit // (value_bytes + clients.KEY_BYTES)
            clients.fill(server, settings, keys, "--first-key", first, "--value-size", value_bytes)
            first += keys
            time.sleep(SETTLING_SECONDS)
            ratios.append(server.resident_bytes() / limit)
        _require_evictions(server)
        return [max(ratios[1:]), server.peak_resident_bytes() / limit]


def _hit_ratio(policy: str, program: Program, settings: Settings) -> list[float]:
    """Each pass is Zipf reads, then a scan of new keys. The first only warms the cache."""
    room = max(4 * settings.keys, 1 << 20)
    held = room // (TRACE_VALUE_BYTES + clients.KEY_BYTES)
    pace = (*READ_THROUGH, "--rate", TRACE_RATE, "--connections", 1, "--depth", 256)
    passes = []
    with new_server(program, settings, "--maxmemory-policy", policy) as server:
        server.ask(f"CONFIG SET maxmemory {int(server.info('used_memory')) + room}")
        for number in range(TRACE_PASSES):
            passes.append(clients.run_bench(server, settings, [
                *pace, "--key-order", "zipf", "--keys", 10 * held, "--requests", 2 * held,
                "--seed", number]))
            clients.fill(server, settings, held // 3, *pace,
                         "--first-key", clients.FIRST_KEY + (10 + number) * held)
        _require_evictions(server)
    return [100 - 100 * sum(each.misses for each in passes[1:])
            / sum(each.operations for each in passes[1:])]


MEMORY = Suite("Resident bytes for an element, or for a string beyond its key and value", [
    _cost("string/plain", 0.5, (), less=clients.KEY_BYTES + VALUE_BYTES),
    _cost("string/expiring", 0.5, clients.command_flags("SET __key__ __value__ EX 86400"),
          less=clients.KEY_BYTES + VALUE_BYTES),
    *(_cost(f"{kind}/{size}", 1, load_flags(kind, size), size) for kind in KINDS for size in SIZES),
    *(_cost(f"{kind}/large", 1, large_load_flags(kind)) for kind in KINDS),
])

CACHING = Suite("A full cache: resident memory over maxmemory, and hit ratios", [
    *(Measure(functools.partial(_shift, flags),
              [Figure(f"cache/size-shift/{name}", "times", Target(1.2, of_ratio=False)),
               Figure(f"cache/size-shift/{name}/peak", "times")])
      for name, flags in (("defaults", ()), ("activedefrag", ("--activedefrag", "yes")))),
    *(Measure(functools.partial(_hit_ratio, f"allkeys-{policy}"),
              [Figure(f"cache/hit-ratio/{policy}", "%", Target(1), higher_is_better=True)])
      for policy in ("lru", "lfu")),
])
