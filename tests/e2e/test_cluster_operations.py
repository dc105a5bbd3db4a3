"""A cluster in an operator's hands: old files, lost files, other transports and stalled nodes."""

import select
import shutil

import pytest

import servers
from clusters import do, listing, slot_of
from groups import ask, pause, replication, resume
from test_cluster_lossless import await_primary, await_sets
from waiting import wait_until

SLOT = slot_of("{b}")  # the first primary's, of up to four


def await_value(node, key, value):
    wait_until(lambda: ask(node, "GET", key) == value, f"{key} to be served")


def take_slot(taker, owner):
    do(taker, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", owner.id)
    do(taker, "CLUSTER", "SETSLOT", SLOT, "NODE", taker.id)


def test_a_slot_that_is_lost_during_a_load_keeps_no_old_keys(cluster):
    former, taker = cluster.form(2, appendonly="yes").nodes
    do(former, "SET", "{b}", "old")
    former.stop()
    [increment] = former.directory.glob("appendonlydir/*.incr.aof")
    with open(increment, "ab") as file:
        file.write(b"*3\r\n$3\r\nSET\r\n$3\r\n{b}\r\n$3\r\nold\r\n" * 500_000)
    take_slot(taker, former)
    former.start()
    cluster.settle()
    wait_until(lambda: ask(former, "DBSIZE") == 0, "the old key to go")
    assert listing(former)[former.id].marks == []


def test_loaded_keys_of_another_nodes_slot_wait_for_a_fix(cluster, start_node):
    owner, other = cluster.form(2).nodes
    lone = start_node()
    lone.client().pipeline(["SET {b} stray", "SAVE"])
    other.stop()
    shutil.copy(lone.directory / "dump.rdb", other.directory)
    other.start()
    marks = wait_until(lambda: listing(other)[other.id].marks, "a mark")
    assert marks == [f"[{SLOT}-<-{owner.id}]"]
    cluster.settle().cli("fix", owner)
    await_value(cluster.settle().owner(SLOT), "{b}", b"stray")
    cluster.check(owner)


def wipe(node):
    node.kill()
    for path in node.directory.iterdir():
        path.unlink()
    node.start()


def test_a_blank_node_at_a_primarys_address_takes_no_data(cluster):
    primary, seed, _, heir, *_ = await_sets(cluster.form(3, 1))
    do(primary, "SET", "{b}", "kept")
    wipe(primary)
    await_value(heir, "{b}", b"kept")
    wait_until(lambda: {"fail", "noaddr"} <= listing(seed)[primary.id].flags, "its failure")


def test_a_replica_that_may_not_fail_over_waits_for_an_order(cluster):
    primary, replica = await_sets(cluster.form(1, 1, cluster_replica_no_failover="yes"))
    do(primary, "SET", "{b}", "kept")
    primary.stop()
    primary.start()
    wait_until(lambda: "CLUSTER FAILOVER FORCE on it" in primary.log(), "the voter's advice")
    assert replication(replica)["role"] == "slave"
    do(replica, "CLUSTER", "FAILOVER", "FORCE")
    await_value(replica, "{b}", b"kept")
    await_sets(cluster)
    do(primary, "CLUSTER", "FAILOVER")
    await_value(primary, "{b}", b"kept")


@pytest.mark.parametrize("kind", ["ipv6", "tls"])
def test_a_key_migrates_and_its_new_primary_hands_over(cluster, identity, monkeypatch, kind):
    if kind == "ipv6":
        monkeypatch.setattr(servers, "LOOPBACK", "::1")
    options = {"tls": identity, "tls_cluster": "yes"} if kind == "tls" else {}
    source, target, _, heir = await_sets(cluster.form(2, 1, **options))
    do(source, "SET", "{b}", "kept")
    do(target, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", source.id)
    do(source, "CLUSTER", "SETSLOT", SLOT, "MIGRATING", target.id)
    do(source, "MIGRATE", target.host, target.port, "{b}", 0, 5000)
    for node in (target, source):
        do(node, "CLUSTER", "SETSLOT", SLOT, "NODE", target.id)
    do(heir, "CLUSTER", "FAILOVER")
    await_primary(heir)
    await_value(heir, "{b}", b"kept")


def test_an_ask_waits_for_the_set_and_a_moved_does_not(cluster):
    """Only ASK lets another node take a write, so only it rests on what a successor must know."""
    source, target, heir, _ = await_sets(cluster.form(2, 1, replica_ack_timeout=8000))
    do(target, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", source.id)
    operator, asked = source.client(), source.client()
    pause(heir)
    operator.send("CLUSTER", "SETSLOT", SLOT, "MIGRATING", target.id)
    wait_until(lambda: listing(source)[source.id].marks, "the mark")
    asked.send("GET {b}")
    assert str(ask(source, "GET", "{a}")).startswith("MOVED")
    assert select.select([operator.socket, asked.socket], [], [], 0.2)[0] == []
    resume(heir)
    assert operator.read() == "OK" and str(asked.read()).startswith("ASK")
