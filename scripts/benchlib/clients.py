"""The two load generators."""

import contextlib
import dataclasses
import json
import math
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence

from .processes import last_line, running
from .servers import Server
from .settings import BenchError, Settings, cpu_list

MEMTIER = "memtier_benchmark"
# memtier does not pad a key's number. With eight digits each, both clients spell keys alike.
FIRST_KEY = 10_000_000
KEYS_MAX = 9 * FIRST_KEY
KEY_PREFIX = "key:0000"
KEY_BYTES = 16
CONNECTIONS = 50
WARM_UP_SHARE = 0.2
# memtier sleeps when it has nothing to do, so its CPU time tells how busy it was.
MEMTIER_LIMITED_SHARE = 0.9


@dataclasses.dataclass(frozen=True)
class Sample:
    value: float
    busy_share: float = 0
    client_limited: bool = False
    latency_us: dict[str, float] = dataclasses.field(default_factory=dict)
    server_cpu_ns: float = 0  # for each operation; 0 if it is not known
    operations: int = 0
    misses: int = 0


def command_flags(*commands: str) -> tuple[str, ...]:
    return tuple(word for command in commands for word in ("--command", command))


def _finish(process: subprocess.Popen[str]) -> tuple[str, str]:
    output, complaints = process.communicate()
    if process.returncode:
        raise BenchError(last_line(complaints) or f"the client's status was {process.returncode}")
    return output, complaints


def key_flags() -> list[object]:
    return ["--first-key", FIRST_KEY, "--key-prefix", KEY_PREFIX, "--key-size", KEY_BYTES]


def timing_flags(settings: Settings) -> list[object]:
    return ["--duration", settings.seconds, "--warm-up", settings.seconds * WARM_UP_SHARE]


def _lcores(settings: Settings, flags: Sequence[object]) -> str:
    """Each needs a connection."""
    counts = re.findall(r"--connections[= ](\d+)", " ".join(map(str, flags)))
    return cpu_list(settings.client_cpus[:int(counts[-1]) if counts else CONNECTIONS])


@contextlib.contextmanager
def start_bench(server: Server, settings: Settings,
                flags: Sequence[object]) -> Iterator[subprocess.Popen[str]]:
    """Of two flags with one name, the later counts."""
    link, cpus = server.link, _lcores(settings, flags)
    command = [settings.client, "--json", "--host", link.host, "--port", link.port,
               "--password", server.password, "--lcores", cpus, "--timeout", 30, *key_flags(),
               *(["--server-pid", server.process.pid] if server.local else []),
               *link.client_flags, *flags]
    with running(command, cpus, link.client_namespace, subprocess.PIPE) as process:
        yield process


def read_sample(text: str) -> Sample:
    result = json.loads(text)
    return Sample(result["operations_per_second"], result["busy_share"], result["client_limited"],
                  result["latency_us"], result.get("server_cpu_ns", 0), result["operations"],
                  result["misses"])


def finish_bench(process: subprocess.Popen[str]) -> Sample:
    return read_sample(_finish(process)[0])


def run_bench(server: Server, settings: Settings, flags: Sequence[object]) -> Sample:
    with start_bench(server, settings, flags) as process:
        return finish_bench(process)


def fill(server: Server, settings: Settings, keys: int, *flags: object) -> None:
    run_bench(server, settings, ["--fill", "--keys", keys, "--connections", 4, "--depth", 128,
                                 *flags])


def memtier_key_flags(keys: int) -> tuple[str, ...]:
    return (f"--key-prefix={KEY_PREFIX}", f"--key-minimum={FIRST_KEY}",
            f"--key-maximum={FIRST_KEY + keys - 1}", "--distinct-client-seed", "--randomize")


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_memtier(server: Server, settings: Settings, flags: Sequence[object], seconds: float,
                require_hits: bool) -> Sample:
    link = server.link
    with tempfile.NamedTemporaryFile("r", prefix="shrike-bench-") as report:
        command = [MEMTIER, f"--server={link.host}", f"--port={link.port}", "--hide-histogram",
                   f"--authenticate={server.password}", f"--test-time={math.ceil(seconds)}",
                   f"--json-out-file={report.name}", *flags]
        cpu_before, began = _children_cpu_seconds(), time.monotonic()
        served_before = server.cpu_seconds() if server.local else 0
        with running(command, cpu_list(settings.client_cpus), link.client_namespace,
                     subprocess.PIPE) as process:
            complaints = _finish(process)[1]
        elapsed = time.monotonic() - began
        # It carries on after an error reply or a lost connection, and still exits with 0.
        for line in complaints.splitlines():
            if "error" in line.lower() or "dropped" in line:
                raise BenchError(f"memtier: {line}")
        stats = json.load(report)["ALL STATS"]
    totals = stats["Totals"]
    if require_hits and totals["Misses/sec"]:
        raise BenchError("memtier did not find keys that were loaded")
    loaded_seconds = min(stats["Runtime"]["Total duration"] / 1000, elapsed)
    busy_seconds = (_children_cpu_seconds() - cpu_before) / len(settings.client_cpus)
    busy_share = min(busy_seconds / loaded_seconds, 1)
    served = server.cpu_seconds() - served_before if server.local else 0
    return Sample(totals["Ops/sec"], busy_share, busy_share >= MEMTIER_LIMITED_SHARE,
                  server_cpu_ns=1e9 * served / totals["Count"], operations=totals["Count"])
