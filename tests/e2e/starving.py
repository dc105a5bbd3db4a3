"""Caps on a running node's resources."""

import os
import pathlib
import re
import resource

import pytest

MIB = 1 << 20


def cap_memory(node, more_bytes):
    """The kernel refuses the node more than this much further address space."""
    if node.client().info("memory")["mem_allocator"] == "libc":
        pytest.skip("a sanitizer's allocator stops the process when it is refused memory")
    status = pathlib.Path(f"/proc/{node.process.pid}/status").read_text()
    limit = int(re.search(r"VmSize:\s+(\d+) kB", status)[1]) * 1024 + more_bytes
    resource.prlimit(node.process.pid, resource.RLIMIT_AS, (limit, limit))


def cpu_seconds(node):
    fields = pathlib.Path(f"/proc/{node.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
