"""Whatever runs out, a well-behaved client is served, no key is lost, and the node recovers."""

import contextlib

import pytest

from dpdk_ports import counters, expect_no_mbuf_leak
from forging import send_syns
from groups import pause, resume
from resp import encode
from starving import MIB, cap_memory, caps_memory
from waiting import wait_until

LIST = ["RPUSH", "list", *["x" * 1000] * 1000]


def evicted(client):
    return int(client.info("stats")["evicted_clients"])


def wait_for_memory(client):
    wait_until(lambda: client("SET again 1") == "OK", "writes to be taken again")
    assert client.info("memory")["out_of_memory"] == "0"


def fill(client, prefix, size):
    """Writes until it is refused, and returns the keys that were acknowledged."""
    stored, value = [], b"v" * size
    for batch in range(2000):
        keys = [f"{prefix}{batch}:{i}" for i in range(max(1, MIB // 2 // size))]
        replies = client.pipeline(["SET", key, value] for key in keys)
        stored += [key for key, reply in zip(keys, replies) if reply == "OK"]
        if replies[-1] != "OK":
            assert replies[-1].startswith("OOM")
            return stored
    raise AssertionError("memory never ran out")


@pytest.mark.variants("sockets-1", "sockets-4", "dpdk-4")
@caps_memory
def test_memory_runs_out_and_returns_for_each_size_of_value(start_node, variant):
    node = start_node(variant)
    client = node.client()
    client("SET first 1")
    cap_memory(node, 32 * MIB)
    for size in (4000, 100_000, 4000):
        keys = fill(client, "k", size)
        assert len(keys) * size > 8 * MIB
        reader = node.client()
        assert reader("EXISTS", *keys) == len(keys) == reader("DBSIZE") - 1
        assert reader("GET", keys[-1]) == b"v" * size
        assert client("DEL", *keys) == len(keys)
        wait_for_memory(client)
        client("DEL again")
    node.await_log("no more memory to give")


@pytest.mark.variants("sockets-1", "sockets-4", "dpdk-4")
@caps_memory
def test_clients_that_never_read_are_closed_when_memory_runs_out(start_node, variant):
    node = start_node(variant)
    client = node.client()
    client(*LIST)
    cap_memory(node, 32 * MIB)
    for _ in range(3):
        node.client().send_raw(encode("LRANGE list 0 -1") * 500)
    wait_until(lambda: evicted(client) == 3, "all three to be closed")
    wait_for_memory(client)
    assert len(client("LRANGE list 0 -1")) == 1000


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_the_greediest_clients_go_first(start_node, variant):
    node = start_node(variant, maxmemory="200mb", maxmemory_clients="10%")
    client, modest, exempt = node.client(), node.client(), node.client()
    client(*LIST)
    exempt("CLIENT NO-EVICT ON")
    exempt.send_raw(encode("LRANGE list 0 -1") * 30)
    assert modest.pipeline(["MULTI", ["SET", "k", "x" * MIB]]) == ["OK", "QUEUED"]
    for _ in range(4):
        node.client().send_raw(encode("LRANGE list 0 -1") * 50)
    with contextlib.suppress(ConnectionError):
        node.client().send_raw(b"*2\r\n$4\r\nECHO\r\n$100000000\r\n" + bytes(30 * MIB))
    wait_until(lambda: evicted(client) == 5, "the five to be closed")
    assert modest("EXEC") == ["OK"]
    assert all(len(exempt.reply()) == 1000 for _ in range(30))
    assert evicted(client) == 5


def test_the_default_budget_keeps_within_a_cgroups_limit(start_node, lab):
    """In a mount namespace of its own, the node sees a limit of 32 MiB."""
    confine = ("mount -t tmpfs none /sys/fs/cgroup && "
               f'echo {32 * MIB} >/sys/fs/cgroup/memory.max && exec "$@"')
    node = start_node(prefix=["unshare", "--mount", "sh", "-c", confine, "sh"])
    client = node.client()
    client(*LIST)
    assert len(client.pipeline(["LRANGE list 0 -1"] * 8)) == 8
    node.client().send_raw(encode("LRANGE list 0 -1") * 50)
    wait_until(lambda: evicted(client) == 1, "the client to be closed")


@pytest.mark.variants("sockets-1", "dpdk-1")
def test_clients_that_trickle_hold_nobody_up(node, client):
    tricklers = [node.client() for _ in range(200)]
    for count, byte in enumerate(encode("INCR slow"), 1):
        assert client("GET slow") is None
        for trickler in tricklers:
            trickler.send_raw(bytes([byte]))
        assert client("INCR quick") == count
    assert sorted(trickler.reply() for trickler in tricklers) == list(range(1, 201))


def flood(node, source_ports):
    """The SYNs come from an address on the link that nobody has, so none is ever completed."""
    absent = node.link.client_address.rpartition(".")[0] + ".77"
    send_syns(node, absent, source_ports)


@pytest.mark.parametrize("port", ["af_xdp-1", "af_packet-4-on-2-queues"])
def test_clients_connect_and_are_served_during_a_syn_flood(start_on, port):
    node = start_on(port, tcp_backlog=64)
    client = node.client()
    for turn in range(20):
        flood(node, range(1024 + 500 * turn, 1524 + 500 * turn))
        assert [client("INCR n"), node.client()("INCR n")] == [2 * turn + 1, 2 * turn + 2]
    seen = counters(client)
    assert seen["tcp_cookies_sent"] > 1000 and seen["tcp_half_open"] <= 64 * node.variant.lcores
    expect_no_mbuf_leak(node, client)


def test_a_request_that_finds_no_mbuf_free_is_served_later(start_on):
    node = start_on("af_xdp-1")
    client = node.client()
    client("SET n 1")
    pause(node)
    try:
        flood(node, range(1024, 11024))
        client.send("INCR n")
    finally:
        resume(node)
    assert [client.reply(), node.client()("INCR n")] == [2, 3]
    assert counters(client)["dpdk_rx_missed"] > 1000
    expect_no_mbuf_leak(node, client)
