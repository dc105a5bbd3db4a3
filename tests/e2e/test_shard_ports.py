"""Shard ports: each lcore as an endpoint of its own, for cluster clients."""

import re

import pytest
from redis.cluster import RedisCluster

from clusters import SLOT_COUNT, Listed, do, slot_of
from resp import Client, Error, as_dict
from servers import VARIANTS, Node
from waiting import wait_until

KEYS = [f"key:{i}".encode() for i in range(400)]


def shard_clients(node, cleanup):
    first = node.settings["shard-first-port"]
    return [cleanup.enter_context(Client(node.connect(port=first + lcore)))
            for lcore in range(node.variant.lcores)]


def counts(node, name):
    lines = node.client().info("lcores")
    return [int(re.search(rf"\b{name}=(\d+)", lines[f"lcore{lcore}"])[1])
            for lcore in range(node.variant.lcores)]


def scan_all(client):
    cursor, keys = client("SCAN 0 COUNT 7")
    while cursor != b"0":
        cursor, more = client("SCAN", cursor, "COUNT", 7)
        keys += more
    return keys


def endpoints(client):
    """Each listed endpoint by its port."""
    lines = map(Listed.parse, client("CLUSTER NODES").decode().splitlines())
    return {int(re.search(r":(\d+)@", listed.address)[1]): listed for listed in lines}


@pytest.fixture
def sharded(start_node, variant, free_port):
    return start_node(variant, shard_ports="yes", shard_first_port=free_port(4))


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_a_cluster_client_borrows_nothing_and_scans_each_key_once(sharded):
    with RedisCluster(sharded.host, sharded.settings["shard-first-port"]) as app:
        for key in KEYS:
            app.set(key, key)
        assert [app.get(key) for key in KEYS] == KEYS
        assert sorted(app.scan_iter(count=7)) == sorted(KEYS)
    assert counts(sharded, "borrowing_commands") == [0] * 4
    assert all(count > len(KEYS) / 4 for count in counts(sharded, "own_commands"))
    sharded.client().pipeline([["GET", key] for key in KEYS])
    assert len(KEYS) / 2 < sum(counts(sharded, "borrowing_commands")) < len(KEYS)


@pytest.mark.variants("sockets-4")
def test_listings_and_events_cover_one_shard(sharded, cleanup):
    main, shards = sharded.client(), shard_clients(sharded, cleanup)
    listeners = [*shard_clients(sharded, cleanup), sharded.client()]
    assert shards[0]("RANDOMKEY") is None
    main("CONFIG SET notify-keyspace-events E$")
    for listener in listeners:
        listener("SUBSCRIBE __keyevent@0__:set")
    shards[0].pipeline([["SET", key, 1] for key in KEYS] + ["PUBLISH __keyevent@0__:set end"])
    parts = [[key for key in KEYS if slot_of(key) * 4 // SLOT_COUNT == i] for i in range(4)]
    for listener, part in zip(listeners, [*parts, KEYS]):
        assert [listener.read()[2] for _ in range(len(part) + 1)] == [*part, b"end"]
    for client, part in zip([*shards, main], [*parts, KEYS]):
        assert sorted(client("KEYS *")) == sorted(scan_all(client)) == sorted(part)
        assert client("DBSIZE") == len(part)
        assert set(client.pipeline(["RANDOMKEY"] * 20)) <= set(part)
        assert client("KEYS", KEYS[0]) == [KEYS[0]] * (KEYS[0] in part)


@pytest.mark.variants("sockets-4")
def test_only_shard_ports_show_a_cluster(sharded, cleanup):
    main, shards = sharded.client(), shard_clients(sharded, cleanup)
    first = sharded.settings["shard-first-port"]
    ids = [client("CLUSTER MYID") for client in shards]
    assert len(set(ids)) == 4
    for lcore, client in enumerate(shards):
        assert [(start, end, *owner[:3]) for start, end, owner in client("CLUSTER SLOTS")] == [
            (i * 4096, i * 4096 + 4095, b"127.0.0.1", first + i, ids[i]) for i in range(4)]
        assert len(client("CLUSTER SHARDS")) == 4
        assert [port for port, listed in endpoints(client).items()
                if "myself" in listed.flags] == [first + lcore]
        assert b"cluster_state:ok" in client("CLUSTER INFO")
        assert as_dict(client("HELLO"))[b"mode"] == b"cluster"
        assert client.pipeline(["READONLY", "MSET a 1 b 2"]) == ["OK", "OK"]
    assert main.info()["cluster_enabled"] == "0"
    for command in ("CLUSTER SLOTS", "CLUSTER KEYSLOT a", "READONLY"):
        assert main(command) == Error("ERR This instance has cluster support disabled")


def test_redirections_name_the_endpoints_that_are_listed(cluster, free_port, cleanup):
    first, second, replica = (
        cluster.add_node(variant=VARIANTS["sockets-4"], shard_ports="yes",
                         shard_first_port=free_port(4)) for _ in range(3))
    plain = cluster.add_node()
    for node, slots in [(first, [0, 4999]), (second, [5000, 9999, 15000, 16383]),
                        (plain, [10000, 14999])]:
        do(node, "CLUSTER", "ADDSLOTSRANGE", *slots)
        cluster.meet(node)
    cluster.meet(replica)
    cluster.replicate(replica, second)
    cluster.settle()
    client = shard_clients(first, cleanup)[0]
    wait_until(lambda: len(endpoints(client)) == 13, "gossip to bring the shard ports")
    shown = endpoints(client)
    assert plain.port in shown
    for lcore, there in enumerate(shard_clients(second, cleanup)):
        port = second.settings["shard-first-port"] + lcore
        assert there("CLUSTER MYID").decode() == shown[port].id
        assert endpoints(there)[port].ranges == shown[port].ranges
        assert shown[replica.settings["shard-first-port"] + lcore].primary == shown[port].id
    for key in KEYS:
        slot = slot_of(key)
        port = next(port for port, listed in shown.items() if listed.owns(slot))
        moved = Error(f"MOVED {slot} 127.0.0.1:{port}")
        assert client("GET", key) == (moved if slot >= 5000 else None)
    assert first.client()("GET a") == Error(f"MOVED {slot_of('a')} 127.0.0.1:{second.port}")
    assert len(endpoints(first.client())) == 4
    with RedisCluster(first.host, first.settings["shard-first-port"]) as app:
        for node in (first, second):
            do(node, "CONFIG", "RESETSTAT")
        for key in KEYS:
            app.set(key, 1)
        assert sorted(app.scan_iter()) == sorted(KEYS)
    assert counts(first, "borrowing_commands") == counts(second, "borrowing_commands") == [0] * 4


def test_a_range_past_the_last_port_is_refused(tmp_path):
    node = Node(tmp_path, VARIANTS["sockets-4"], None, shard_ports="yes", shard_first_port=65533)
    with node.resources:
        node.spawn()
        assert node.process.wait(30) == 1
    assert "`shard-first-port` leaves no port" in node.log()


def test_a_node_with_tls_has_it_on_its_shard_ports(start_node, identity, free_port, cleanup):
    node = start_node(VARIANTS["sockets-4"], tls=identity, shard_ports="yes",
                      shard_first_port=free_port(4))
    first = node.settings["shard-first-port"]
    assert list(endpoints(shard_clients(node, cleanup)[1])) == [*range(first, first + 4)]


def test_the_default_ports_follow_from_the_last_digit_of_the_port(start_node, lab):
    node = start_node(shard_ports="yes")
    with Client(node.connect(port=31000 + node.port % 10 * 100)) as client:
        assert len(client("CLUSTER SLOTS")) == 1
