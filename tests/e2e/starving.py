"""Caps on a running node's resources."""

import os
import pathlib
import re
import resource

from sanitizers import not_sanitized

MIB = 1 << 20

caps_memory = not_sanitized("a sanitizer maps its heap at start, so no cap holds it")


def cap_memory(node, more_bytes):
    """The kernel refuses the node more than this much further address space."""
    status = pathlib.Path(f"/proc/{node.process.pid}/status").read_text()
    limit = int(re.search(r"VmSize:\s+(\d+) kB", status)[1]) * 1024 + more_bytes
    resource.prlimit(node.process.pid, resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))


def lift_cap(node):
    resource.prlimit(node.process.pid, resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)


def cpu_seconds(node):
    fields = pathlib.Path(f"/proc/{node.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
