"""What a node holds when it has no data and no clients, and whether that creeps up."""

import os
from collections.abc import Sequence

from benchlib.group import Host

from .nodes import info

Sample = dict[str, int]

ALLOWED = {"memory KiB": 512, "resident KiB": 16384, "mbufs": 64, "descriptors": 2}
# The log comes and goes, up to the default backlog and the ends of its segments.
LOG_BYTES = 1536 * 1024
# The node has had every fault around it, and both roles, by the first sample that counts.
WARM_UP_SAMPLES = 3
WINDOW_SAMPLES = 4
FEWEST_SAMPLES = WARM_UP_SAMPLES + 2


def sample(host: Host, data_bytes: int) -> Sample:
    fields = info(host, "memory network")
    explained = data_bytes + min(int(fields["mem_total_replication_buffers"]), LOG_BYTES)
    return {"memory KiB": (int(fields["used_memory"]) - explained) // 1024,
            "resident KiB": int(fields["used_memory_rss"]) // 1024,
            "mbufs": int(fields["dpdk_mbufs_in_use"]),
            "descriptors": len(os.listdir(f"/proc/{host.processes[0].pid}/fd"))}


def growth(samples: Sequence[Sample]) -> Sample:
    """From the lowest of the first few to the lowest of the last few: a leak lifts the floor."""
    warm = samples[WARM_UP_SAMPLES:]
    window = min(WINDOW_SAMPLES, len(warm) // 2)
    return {name: min(late[name] for late in warm[-window:])
            - min(early[name] for early in warm[:window]) for name in ALLOWED}


def excess(samples: Sequence[Sample]) -> list[str]:
    return [f"{name} grew by {amount}, and {ALLOWED[name]} is allowed"
            for name, amount in growth(samples).items() if amount > ALLOWED[name]]
