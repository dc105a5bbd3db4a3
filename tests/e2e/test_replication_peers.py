"""Replication with Redis, Valkey, redis-cli, and a primary that the test plays itself."""

import socket
import subprocess

import pytest

from disks import SAMPLE, contents, redis_check, run_all
from replication import (NO_PINGS, assert_same_data, catch_up, field, follow, offset, sync_counts,
                         wait_link)
from resp import Client, encode
from servers import LOOPBACK, PEERS, peer_program
from waiting import wait_until

# contents() uses commands that count as writes.
WRITABLE = {"replica_read_only": "no"}
FIELD_EXPIRY = "HPEXPIREAT hash 4102444800000 FIELDS 1 f"


@pytest.fixture(params=PEERS)
def peer(request, start_redis):
    return start_redis(program=peer_program(request.param), repl_diskless_sync_delay=0, **WRITABLE,
                       **NO_PINGS)


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_moving_in_from_a_peer_and_back_out(peer, start_node, diskless):
    nodes = [start_node(enable_debug_command="yes", **WRITABLE) for _ in range(2)]
    theirs, ours, chained = peer.client(), *(node.client() for node in nodes)
    run_all(theirs, [["CONFIG", "SET", "repl-diskless-sync", diskless], *SAMPLE])
    follow(ours, peer)
    follow(chained, nodes[0])
    run_all(theirs, ["FUNCTION FLUSH", "DEL stream", *SAMPLE, "sEt MiXed case"])
    assert theirs("WAIT 1 0") == 1
    catch_up(theirs, ours)
    assert_same_data(ours, chained)
    assert contents(nodes[0]) == contents(peer)

    assert ours("REPLICAOF NO ONE") == "OK"
    run_all(ours, ["FUNCTION FLUSH", "DEL stream", *SAMPLE])
    follow(theirs, nodes[0])
    assert ours.pipeline(["INCR counter", "WAIT 2 0"])[1] == 2
    assert contents(nodes[0]) == contents(peer)
    assert sync_counts(ours) == (1, 2)


def test_peer_takes_a_copy_and_then_takes_over(peer, start_node):
    node = start_node(**WRITABLE)
    ours, theirs = node.client(), peer.client()
    run_all(ours, SAMPLE)
    follow(theirs, node)
    assert ours.pipeline(["INCR counter", "WAIT 1 0", "FAILOVER"])[1:] == [1, "OK"]
    wait_link(ours)
    assert theirs.pipeline(["INCR counter", "WAIT 1 0"])[1] == 1
    assert contents(node) == contents(peer)
    assert sync_counts(theirs) == (0, 1)


def test_fields_that_expire_reach_a_peer_or_are_refused_by_name(peer, start_node):
    node = start_node()
    ours, theirs = node.client(), peer.client()
    ours("HSET hash f v g w")
    follow(theirs, node)
    run_all(ours, [FIELD_EXPIRY, "SET after 1"])
    if theirs("COMMAND INFO hpexpireat") == [None]:
        wait_until(lambda: "No full copy can be sent" in peer.log())
        node.await_log("does not have hash fields that expire")
        assert theirs("GET after") is None
        ours("HSET hash f v")
        catch_up(ours, theirs)
        assert theirs("GET after") == b"1"
        return
    read = "HPEXPIRETIME hash FIELDS 2 f g"
    assert (ours("WAIT 1 0"), theirs(read)) == (1, [4102444800000, -1])
    theirs.pipeline(["REPLICAOF NO ONE", "FLUSHALL"])
    follow(theirs, node)
    assert (sync_counts(ours), theirs(read)) == ((2, 0), [4102444800000, -1])
    theirs("REPLICAOF NO ONE")
    ours("FLUSHALL")
    follow(ours, peer)
    assert ours(read) == [4102444800000, -1]


@pytest.mark.parametrize("flag, keys", [("--rdb", True), ("--functions-rdb", False)])
def test_redis_cli_fetches_an_rdb(start_node, flag, keys):
    source, target = start_node(), start_node()
    run_all(source.client(), SAMPLE)
    target.stop()
    subprocess.run(["redis-cli", "-p", str(source.port), flag, target.directory / "dump.rdb"],
                   check=True, capture_output=True, timeout=20)
    redis_check("rdb", target.directory / "dump.rdb")
    target.start()
    assert contents(target) == (contents(source) if keys else {"function": 7})
    assert field(source.client(), "repl_backlog_active") == "0"


def read_copy(client):
    """One that begins with its length."""
    head = next(line for line in iter(client._input.readline, b"") if line != b"\n")
    return client._input.read(int(head[1:]))


def test_sync_gives_a_length_and_then_resp(start_node):
    node = start_node(enable_debug_command="yes", **NO_PINGS)
    writer, watchers = node.client(), [node.client() for _ in range(2)]
    writer("DEBUG POPULATE 1000")
    for watcher in watchers:
        watcher.send_raw(b"SYNC\r\n")
    assert all(read_copy(watcher).startswith(b"REDIS") for watcher in watchers)
    writer.pipeline(["SELECT 2", "SADD s a", "SPOP s", "MULTI", "INCR a", "INCR b", "EXEC"])
    stream = [b" ".join(watchers[0].read()) for _ in range(7)]
    assert stream == [b"SELECT 2", b"SADD s a", b"SREM s a",
                      b"MULTI", b"INCR a", b"INCR b", b"EXEC"]
    watchers[1].send("GET a")
    assert b"\r\n1\r\n" not in watchers[1].read_until_closed()


@pytest.fixture
def played_primary(start_node, cleanup):
    """A replica, and a function that accepts its connection and reads up to its PSYNC."""
    listener = cleanup.enter_context(socket.create_server((LOOPBACK, 0)))
    listener.settimeout(20)
    node = start_node(enable_debug_command="yes")
    node.client()("SET old 1")
    node.client()("REPLICAOF", *listener.getsockname())

    def accept():
        link = cleanup.enter_context(Client(listener.accept()[0]))
        while (request := link.read())[0] != b"PSYNC":
            link.send_raw(b"-ERR unknown\r\n")
        return link, request[1:]
    return node, accept


EMPTY_RDB = b"REDIS0009\xff" + bytes(8)
FULLRESYNC = b"\n+FULLRESYNC " + b"a" * 40 + b" 100\r\n\n"


def test_odd_bytes_are_applied_and_relayed_unchanged(played_primary, start_node):
    node, accept = played_primary
    link, _ = accept()
    replica, chained, watcher = node.client(), start_node(enable_debug_command="yes").client(), \
        node.client()
    for byte in FULLRESYNC + b"$%d\r\n" % len(EMPTY_RDB) + EMPTY_RDB:
        link.send_raw(bytes([byte]))
    wait_link(replica)
    follow(chained, node)
    assert watcher("PSYNC", "a" * 40, 101) == "CONTINUE"

    whole = b"\nSET inline 1\r\n*0\r\n" + encode("sEt mixed 2") + encode("set lower 3")
    link.send_raw(whole + encode("MULTI") + encode("SET half 1"))
    assert watcher._input.read(len(whole)) == whole
    assert_same_data(replica, chained)
    assert chained("MGET old inline mixed lower half") == [None, b"1", b"2", b"3", None]
    link.close()
    assert accept()[1] == [b"a" * 40, b"%d" % (101 + len(whole))]
    assert offset(replica) == 100 + len(whole)


@pytest.mark.parametrize("answer, cause", [
    (b"HTTP/1.1 400\r\n", "it answers PSYNC with HTTP"),
    (b"+CONTINUE\r\n", "it answers PSYNC with +CONTINUE"),
    (b"x" * 5000, "does not speak the Redis protocol"),
    (FULLRESYNC + b"-ERR no\r\n", "in place of a copy it sent -ERR no"),
    (FULLRESYNC + b"$18\r\n" + EMPTY_RDB[:-1] + b"\1", "checksum"),
    (FULLRESYNC + b"$19\r\n" + EMPTY_RDB + b"x", "does not end where the image does"),
    (FULLRESYNC + b"$EOF:" + b"m" * 40 + b"\r\n" + EMPTY_RDB + b"n" * 40, "does not end where"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_answer_is_named_and_loses_nothing(played_primary, answer, cause):
    node, accept = played_primary
    accept()[0].send_raw(answer)
    wait_until(lambda: cause in node.log())
    assert node.client().pipeline(["GET old", "REPLICAOF NO ONE", "INCR old"]) == [b"1", "OK", 2]
