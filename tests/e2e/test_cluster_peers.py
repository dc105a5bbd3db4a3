"""Clusters that mix Shrike with Redis or Valkey."""

import pytest

from clusters import do, listing
from groups import ask
from servers import peer_program
from waiting import wait_until

KEYS = [f"key:{number}" for number in range(900)]


def replace_primaries(cluster, expected, **options):
    """The steps of the manual's live migration, with a write to every key after each."""
    def write():
        counts = cluster.each_key(KEYS, lambda key: ["INCR", key])
        assert counts == dict.fromkeys(KEYS, next(expected))

    pairs = [(old, cluster.add_node(**options)) for old in cluster.running()]
    for old, new in pairs:
        cluster.meet(new)
        cluster.replicate(new, old)
    cluster.settle()
    write()
    for old, new in pairs:
        do(new, "CLUSTER", "FAILOVER")
        wait_until(lambda: "slave" in listing(old)[old.id].flags, "the failover")
        cluster.settle()
        write()
    for old, new in pairs:
        cluster.cli("del-node", new, old.id)
        old.stop()
    cluster.settle()
    write()
    assert all(set(listing(new)) == {node.id for _, node in pairs} for _, new in pairs)


@pytest.mark.parametrize("peer", ["reference", "valkey"])
def test_a_live_migration_to_shrike_and_back(cluster, peer):
    stock = {"stock": True, "program": peer_program(peer)}
    expected = iter(range(1, 100))
    cluster.form(3, **stock)
    replace_primaries(cluster, expected)
    replace_primaries(cluster, expected, **stock)


@pytest.fixture
def mixed(cluster, redis8):
    """Primaries: Redis, Shrike, Shrike. The first two have a replica of the other kind."""
    for index, stock in enumerate([True, False, False, False, True]):
        node = cluster.add_node(stock=stock, cluster_announce_hostname=f"node{index}.example")
        cluster.meet(node)
    for node, slots in zip(cluster.nodes, ["0 99", "100 199", "200 16383"]):
        do(node, f"CLUSTER ADDSLOTSRANGE {slots}")
    cluster.replicate(cluster.nodes[3], cluster.nodes[0])
    cluster.replicate(cluster.nodes[4], cluster.nodes[1])
    return cluster.settle()


def test_names_shards_and_messages_cross_between_the_two(mixed):
    def described(node):
        shards = node.client(3)("CLUSTER SHARDS")
        return sorted((shard[b"slots"], sorted((each[b"id"], each.get(b"hostname"), each[b"port"])
                                               for each in shard[b"nodes"])) for shard in shards)

    redis, shrike, *_ = nodes = mixed.nodes
    wait_until(lambda: all(member[1] for _, members in described(shrike) for member in members),
               "every node's name")
    wait_until(lambda: described(redis) == described(shrike), "both to list the same shards")
    channels = {node: mixed.key_on(node, "channel").encode() for node in (redis, shrike)}
    listeners = [node.client() for node in nodes]
    for listener in listeners:
        listener("SUBSCRIBE news")
    for publisher, replica in [(redis, 3), (shrike, 4)]:
        payload = bytes(range(256)) * 1000
        do(publisher, "PUBLISH", "news", payload)
        assert [each.push() for each in listeners] == [[b"message", b"news", payload]] * 5
        follower = nodes[replica].client()
        follower("SSUBSCRIBE", channels[publisher])
        do(publisher, "SPUBLISH", channels[publisher], "sharded")
        assert follower.push() == [b"smessage", channels[publisher], b"sharded"]


def test_each_replaces_a_failed_primary_of_the_other_kind(mixed):
    for slot, dead, heir in [(0, 0, 3), (100, 1, 4)]:
        key = mixed.key_on(mixed.nodes[dead])
        assert mixed.nodes[dead].client().pipeline([["SET", key, 1], "WAIT 1 0"]) == ["OK", 1]
        mixed.nodes[dead].kill()
        wait_until(lambda: mixed.owner(slot, mixed.nodes[2]) is mixed.nodes[heir], "the failover")
        wait_until(lambda: ask(mixed.nodes[heir], "GET", key) == b"1", "the heir to serve")


@pytest.mark.parametrize("stock_first", [True, False])
def test_each_starts_on_the_nodes_file_of_the_other(cluster, redis8, stock_first):
    first, second = (cluster.add_node(stock=stock_first, cluster_announce_hostname="a.example",
                                      cluster_announce_human_nodename="a") for _ in range(2))
    do(first, "CLUSTER ADDSLOTSRANGE 0 9 20 20")
    cluster.meet(second)
    wait_until(lambda: second.id in listing(first))
    do(first, "CLUSTER", "SETSLOT", 3, "MIGRATING", second.id)
    do(first, "CLUSTER SAVECONFIG")
    first.stop()
    heir = cluster.add_node(stock=not stock_first,
                            cluster_config_file=first.directory / "nodes.conf")
    listed = listing(heir)
    assert heir.id == first.id and listed[heir.id].ranges == [(0, 9), (20, 20)]
    assert listed[heir.id].marks == [f"[3->-{second.id}]"]
    assert listed[second.id].address.startswith(f"127.0.0.1:{second.port}@{second.port + 10000}")
