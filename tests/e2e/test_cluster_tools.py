"""redis-cli --cluster and scripts/run, as the manual uses them."""

import subprocess

import pytest

from clusters import SLOT_COUNT, do, listing, slot_of
from run_script import run_script
from waiting import wait_until

# Some are in the lowest slots, which move first.
KEYS = [key for number in range(50000)
        if slot_of(key := f"key:{number}") < 3 or number < 600]
# Slots move one at a time, so the test gives a node only this many.
FEW_SLOTS = 9


def assert_keys_are_home(cluster):
    cluster.check(cluster.running()[0])
    assert cluster.each_key(KEYS, lambda key: ["GET", key]) == {key: key.encode() for key in KEYS}


def slot_count(node):
    return sum(last + 1 - first for first, last in listing(node)[node.id].ranges)


def leave_a_slot_half_moved(cluster):
    source = cluster.owner(KEYS[0])
    target = next(node for node in cluster.running() if node is not source and slot_count(node))
    do(target, "CLUSTER", "SETSLOT", slot_of(KEYS[0]), "IMPORTING", source.id)
    do(source, "CLUSTER", "SETSLOT", slot_of(KEYS[0]), "MIGRATING", target.id)
    do(source, "MIGRATE", target.host, target.port, KEYS[0], 0, 5000, "AUTH", cluster.password)


@pytest.mark.variants("sockets-4", "dpdk-1")
def test_redis_cli_manages_a_cluster_with_a_password(cluster, variant):
    cluster.password = "a long random string"
    options = {"variant": variant, "cluster_node_timeout": 5000}
    nodes = [cluster.add_node(**options) for _ in range(6)]
    cluster.cli("create", *nodes, "--cluster-replicas", 1)
    cluster.settle()
    assert sorted(slot_count(node) for node in nodes) == [0, 0, 0, 5461, 5461, 5462]
    assert set(cluster.each_key(KEYS, lambda key: ["SET", key, key]).values()) == {"OK"}

    added = cluster.add_node(**options)
    cluster.cli("add-node", added, nodes[0])
    cluster.settle()
    cluster.cli("reshard", nodes[0], "--cluster-from", "all", "--cluster-to", added.id,
                "--cluster-slots", FEW_SLOTS)
    assert FEW_SLOTS - 2 <= slot_count(added) <= FEW_SLOTS and do(added, "DBSIZE") > 0
    assert_keys_are_home(cluster)

    leave_a_slot_half_moved(cluster)
    assert "The following slots are open" in cluster.cli("check", nodes[0], check=False)
    cluster.cli("fix", nodes[0])
    assert_keys_are_home(cluster)

    cluster.cli("rebalance", nodes[0], "--cluster-weight", f"{added.id}=0")
    cluster.settle()
    assert sum(map(slot_count, nodes)) == SLOT_COUNT
    cluster.cli("del-node", nodes[0], added.id)
    assert list(listing(added)) == [added.id] and do(added, "DBSIZE") == 0
    added.stop()
    assert_keys_are_home(cluster)
    assert all(len(listing(node)) == 6 for node in nodes)


def test_fix_covers_slots_that_have_no_owner(cluster):
    cluster.form(3)
    for node in cluster.nodes:
        do(node, "CLUSTER", "DELSLOTS", 5)
    assert "Not all 16384 slots are covered" in cluster.cli("check", cluster.nodes[0], check=False)
    cluster.cli("fix", cluster.nodes[0])
    assert cluster.settle().owner(5)


def test_the_run_script_starts_a_cluster(cleanup, free_port):
    cleanup.enter_context(run_script("--cluster", port := free_port(6)))
    last = str(port + 5)
    replies = subprocess.check_output(["redis-cli", "-c", "-p", last], text=True,
                                      input="SET a 1\nSET b 2\nGET a\n")
    assert replies.count("OK\n") == 2 and "\n1\n" in replies
    wait_until(lambda: b"known_nodes:6" in subprocess.check_output(
        ["redis-cli", "-p", last, "CLUSTER", "INFO"]), "gossip to name every node")
