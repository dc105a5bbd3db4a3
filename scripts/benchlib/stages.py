"""Where Shrike's cycles go, by perf, and the lcores that a physical link would then take."""

import collections
import dataclasses
import functools
import math
import pathlib
import re
import shutil
import signal
import subprocess
import time

from . import clients, links
from .clients import Sample
from .measures import Figure, Measure, Suite
from .processes import running
from .servers import Server, new_server
from .settings import BenchError, Program, Settings

# A sample belongs to the first stage that matches its library and its source file.
STAGE_PATTERNS = {
    "kernel": r"^\[kernel",
    "driver": r"librte_|/drivers/|/dpdk/|/lib/stream/poller",
    "tcp": r"/lib/tcp/",
    "parse": r"/lib/resp/",
    "lookup": r"/lib/store/|xxhash|/lib/dispatch/prefetch",
    "reply": r"/lib/stream/|/lib/session/encode|/lib/dispatch/reply",
    "command": r"/lib/(commands|types)/",
    "dispatch": r"/lib/(dispatch|session|stats)/",
    "base-and-libc": r"",
}
# Name: the transport, the command, the depth and the connections.
LOADS = {
    "memif/get-depth-1": ("memif", "get", 1, 512),
    "memif/get-depth-16": ("memif", "get", 16, 512),
    "memif/set-depth-16": ("memif", "set", 16, 512),
    "loopback/get-depth-64": ("loopback", "get", 64, 50),
}
LINKS_GBE = (10, 25)
# The larger of a request and its reply, in RESP, for a key of 16 bytes and a value of 32.
PAYLOAD_BYTES = {"get": 39, "set": 75}
# Preamble and gap, Ethernet and its checksum, IPv4, and TCP with timestamps.
PACKET_BYTES, SEGMENT_BYTES_MAX = 20 + 18 + 20 + 32, 1448
SAMPLES_PER_SECOND = 5000


def requests_to_fill(gbe: int, command: str, depth: int) -> float:
    """A second, in the busier direction, if each pipeline travels together."""
    payload = depth * PAYLOAD_BYTES[command]
    return gbe * 1e9 / 8 * depth / (payload + PACKET_BYTES * math.ceil(payload / SEGMENT_BYTES_MAX))


def _cycles_per_ns() -> float:
    if not (speed := re.search(r"cpu MHz\s*: (\S+)", pathlib.Path("/proc/cpuinfo").read_text())):
        raise BenchError("/proc/cpuinfo gives no clock speed")
    return float(speed[1]) / 1000


def _shares(recording: pathlib.Path) -> list[float]:
    text = links.run("perf", "report", "--input", recording, "--stdio", "--quiet", "--no-inline",
                     "--full-source-path", "--fields", "sample,dso,srcfile",
                     "--sort", "dso,srcfile", "--field-separator", "|")
    counts: collections.Counter[str] = collections.Counter()
    for count, place in re.findall(r"^\s*(\d+)\s*\|\s*(.*)", text, re.MULTILINE):
        stage = next(name for name, mark in STAGE_PATTERNS.items() if re.search(mark, place))
        counts[stage] += int(count)
    if not counts["dispatch"]:
        raise BenchError("perf found no source lines; the build needs debug information")
    return [counts[stage] / counts.total() for stage in STAGE_PATTERNS]


def _record(server: Server, settings: Settings, flags: list[object]) -> pathlib.Path:
    recording = server.log.with_name("perf.data")
    with clients.start_bench(server, settings, [*flags, "--duration", 1000]) as load:
        time.sleep(0.5)
        with running(["perf", "record", "--quiet", "--event", "cpu-clock", "--no-buildid",
                      "--freq", SAMPLES_PER_SECOND, "--pid", server.process.pid,
                      "--output", recording, "sleep", max(settings.seconds, 0.2)],
                     settings.client_cpu, "", subprocess.PIPE) as perf:
            complaint = perf.communicate()[1]
        load.send_signal(signal.SIGINT)
        clients.finish_bench(load)
    if perf.returncode:
        raise BenchError(f"perf failed: {' '.join(complaint.split())}")
    return recording


def _profile(load: str, program: Program, settings: Settings) -> list[float | Sample]:
    """The total comes from a run without perf, which only divides it."""
    transport, command, depth, connections = LOADS[load]
    flags: list[object] = [f"--{command}", "--depth", depth, "--connections", connections,
                           "--keys", settings.keys, "--require-hits"]
    with new_server(program, settings, transport=transport) as server:
        clients.fill(server, settings, settings.keys)
        sample = clients.run_bench(server, settings, [*flags, *clients.timing_flags(settings)])
        shares = _shares(_record(server, settings, flags))
    cycles = sample.server_cpu_ns * _cycles_per_ns()
    return [*(share * cycles for share in shares), dataclasses.replace(sample, value=cycles),
            *(requests_to_fill(gbe, command, depth) * sample.server_cpu_ns / 1e9
              for gbe in _projected_links(load))]


def _projected_links(load: str) -> tuple[int, ...]:
    return LINKS_GBE if LOADS[load][0] == "memif" else ()


def _obstacle(load: str, settings: Settings) -> str:
    lacks_perf = "" if shutil.which("perf") else "perf is not installed"
    return lacks_perf or links.obstacle(LOADS[load][0], settings)


STAGES = Suite("Cycles for a request at the nominal clock speed, and a projection from them", [
    Measure(functools.partial(_profile, load),
            [*(Figure(f"stages/{load}/{stage}", "cycles") for stage in (*STAGE_PATTERNS, "total")),
             *(Figure(f"stages/{load}/projected-for-{gbe}GbE", "lcores")
               for gbe in _projected_links(load))],
            functools.partial(_obstacle, load), shrike_only=True) for load in LOADS])
