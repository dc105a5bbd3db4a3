"""Nodes on DPDK ports in the lab, and the means to exercise them."""

import contextlib
import json
import random
import subprocess

import pytest

from servers import BUILD, VARIANTS, Node, lcores_setting
from waiting import wait_until

BENCH = BUILD / "app/bench/shrike-bench"
MEGABYTE = 1 << 20

# A device, its extra arguments, and the number of lcores.
PORTS = {
    "af_xdp-1": ("af_xdp", "", 1),
    "af_xdp-4": ("af_xdp", "", 4),
    "af_packet-1": ("af_packet", "", 1),
    "af_packet-4-on-2-queues": ("af_packet", ",qpairs=2", 4),
}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60,
                          **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def counters(client):
    return {name: int(value) for name, value in client.info("network").items()
            if name.startswith(("dpdk_", "tcp_"))}


@pytest.fixture
def link(lab, cleanup):
    added = lab.add_link()
    cleanup.callback(lab.remove_link, added)
    return added


@pytest.fixture
def start_on(lab, link, cleanup, tmp_path_factory):
    """Starts a node on one of PORTS. `ipv6` is "only" or "too"; clients then use that address."""
    def start(port="af_xdp-1", /, ipv6=None, **settings):
        driver, extra, lcores = PORTS[port]
        addresses = ([f"{link.server_address}/24"] * (ipv6 != "only")
                     + [f"{link.server_address6}/64"] * bool(ipv6))
        node = Node(tmp_path_factory.mktemp("node"), VARIANTS[f"dpdk-{lcores}"], lab, link=link,
                    dpdk_device=link.settings(driver)["dpdk-device"] + extra,
                    dpdk_address=addresses, **settings)
        if ipv6:
            node.host = link.server_address6
        cleanup.callback(node.close)
        node.start()
        return node
    return start


@contextlib.contextmanager
def packet_loss(link, percent):
    """Loses packets in both directions, at the client's end of the link.

    Linux tells its own TCP of a drop on the way out, so those go to the discard port instead.
    """
    table = f"inet {link.client_interface}"
    some = f'"{link.client_interface}" numgen random mod 100 < {percent}'
    run("nft", "-f", "-", input=f"""table {table} {{
        chain arriving {{ type filter hook prerouting priority 0; iifname {some} drop; }}
        chain leaving {{ type filter hook postrouting priority 0; oifname {some} tcp dport set 9; }}
    }}""")
    try:
        yield
    finally:
        run("nft", f"delete table {table}")


def add_remote_host(lab, link, cleanup, mtu=1500):
    """A host that reaches the node only through the client namespace, which routes."""
    far = lab.add_link()
    cleanup.callback(lab.remove_link, far)
    run(*far.prefix, "ip", "address", "add", f"{far.server_address}/24", "dev", "s0")
    run(*far.prefix, "ip", "route", "add", "default", "via", far.client_address)
    run("ip", "route", "add", far.server_address, "dev", far.client_interface, "mtu", "lock", mtu)
    run(*far.prefix, "ip", "address", "add", f"{far.server_address6}/64", "dev", "s0", "nodad")
    run(*far.prefix, "ip", "route", "add", "default", "via", far.client_address6)
    run("ip", "route", "add", far.server_address6, "dev", far.client_interface,
        "mtu", "lock", max(mtu, 1280))
    with open("/proc/sys/net/ipv6/conf/all/forwarding", "w") as setting:
        setting.write("1")
    for interface in (link.client_interface, far.client_interface):
        with open(f"/proc/sys/net/ipv4/conf/{interface}/forwarding", "w") as setting:
            setting.write("1")
    return far


def round_trip(client, size):
    value = random.Random(size).randbytes(size)
    assert client("SET", "value", value) == "OK"
    same = client("GET", "value") == value
    assert same, f"a value of {size} bytes came back changed"


def expect_no_mbuf_leak(node, client):
    """At rest, only af_xdp's fill ring and a few packets in flight hold mbufs."""
    resting = 2048 if "af_xdp" in node.settings["dpdk-device"] else 0
    wait_until(lambda: counters(client)["dpdk_mbufs_in_use"] <= resting + 8, "mbufs to return")


def bench(*arguments, prefix=()):
    return json.loads(run(*prefix, BENCH, "--json", "--lcores", lcores_setting(1), *arguments))
