"""MIGRATE: a key leaves only once the other server has confirmed it."""

import socket

import pytest

from resp import Client, Error, encode
from waiting import STALL_MS, wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4")


def to(server, rest):
    return f"MIGRATE {server.host} {server.port} {rest}"


def to_keys(server, rest):
    return ["MIGRATE", server.host, server.port, "", 0, 5000, *rest.split()]


def test_values_and_lifetimes_move_to_redis(client, redis):
    large = bytes(range(256)) * 40_000
    client.pipeline([["SET", "a", large, "EX", 100], "RPUSH b x y", "HSET c f v"])
    assert client(*to_keys(redis, "KEYS a absent b")) == "OK"
    assert client(to(redis, "c 1 0 COPY")) == "OK"
    assert client(to(redis, "a 0 0")) == "NOKEY"
    assert client("KEYS *") == [b"c"]
    there = redis.client()
    assert there.pipeline(["GET a", "LRANGE b 0 -1", "TTL b", "SELECT 1", "HGET c f"]) == [
        large, [b"x", b"y"], -1, "OK", b"v"]
    assert 0 < redis.client()("TTL a") <= 100


def test_a_refused_key_stays(client, start_node):
    other = start_node(requirepass="secret")
    there = other.client()
    there.pipeline(["AUTH secret", "SET a old"])
    client("MSET a 1 b 2")
    for rest, cause in [("b 0 5000", "NOAUTH"), ("b 0 5000 AUTH x", "WRONGPASS"),
                        ("b 99 5000 AUTH secret", "ERR DB index")]:
        assert f"Target instance replied with error: {cause}" in client(to(other, rest))
    assert there("DBSIZE") == 1
    assert "BUSYKEY" in client(*to_keys(other, "AUTH2 default secret KEYS a b"))
    assert (client("MGET a b"), there("MGET a b")) == ([b"1", None], [b"old", b"2"])
    assert client(*to_keys(other, "AUTH secret REPLACE KEYS a a")) == "OK"
    assert (client("DBSIZE"), there("GET a")) == (0, b"1")


def test_a_silent_or_absent_server_loses_nothing(client):
    client.pipeline(["SET a 1", "CONFIG SET slowlog-log-slower-than 0"])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        command = f"MIGRATE 127.0.0.1 {silent.getsockname()[1]} a 0 {STALL_MS} AUTH secret"
        assert client(command) == Error("IOERR error or timeout reading to target instance")
    assert client(command) == Error("IOERR error or timeout writing to target instance")
    assert client("SLOWLOG GET 1")[0][3][-3:] == [b"%d" % STALL_MS, b"AUTH", b"(redacted)"]
    assert client("GET a") == b"1"


@pytest.fixture
def scripted_target(cleanup):
    """A listener whose connections the test answers by hand."""
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(10)

    def accept():
        connection = cleanup.enter_context(listener.accept()[0])
        connection.settimeout(10)
        peer = Client(connection)
        assert peer.read() == [b"SELECT", b"0"]
        connection.sendall(b"+OK\r\n")
        return peer, connection
    return listener.getsockname()[1], accept


def test_only_requests_that_could_touch_the_keys_wait(node, client, scripted_target):
    port, accept = scripted_target
    client.pipeline(["SET a 1", "SET b 2"])
    client.send_raw(encode(f"MIGRATE localhost {port} a 0 10000") + encode("EXISTS a"))
    peer, connection = accept()
    assert peer.read()[:2] == [b"RESTORE", b"a"]
    reader, queued, script, other = (node.client() for _ in range(4))
    queued.pipeline(["MULTI", "EXISTS b a"])
    reader.send("GET a")
    queued.send("EXEC")
    script.send("EVAL", "return redis.call('del', 'a')", 0)
    for _ in range(20):
        assert other.pipeline(["SET b 3", "DBSIZE"]) == ["OK", 2]
    connection.sendall(b"+OK\r\n")
    assert [client.read(), client.read()] == ["OK", 0]
    assert [reader.read(), queued.read(), script.read()] == [None, [1], 0]


def test_a_connection_is_used_again_and_replaced_if_it_has_closed(client, scripted_target):
    port, accept = scripted_target
    client("MSET a 1 b 2")
    client.send_raw(b"".join(encode(f"MIGRATE 127.0.0.1 {port} {key} 0 10000") for key in "ab"))
    peer, connection = accept()
    assert peer.read()[:2] == [b"RESTORE", b"a"]
    connection.sendall(b"+OK\r\n")
    assert peer.read()[:2] == [b"RESTORE", b"b"]
    connection.shutdown(socket.SHUT_RDWR)
    peer, connection = accept()
    assert peer.read()[:2] == [b"RESTORE", b"b"]
    connection.sendall(b"+OK\r\n")
    assert [client.read(), client.read(), client("DBSIZE")] == ["OK", "OK", 0]
    assert client.info("stats")["migrate_cached_sockets"] != "0"


def test_a_key_that_changes_on_its_way_stays(node, client, scripted_target):
    port, accept = scripted_target
    mover, other = node.client(), node.client()
    client("RPUSH a x")
    mover.send("BLMOVE b a LEFT RIGHT 0")
    wait_until(lambda: other.info("clients")["blocked_clients"] == "1", "BLMOVE to block")
    client.send(f"MIGRATE 127.0.0.1 {port} a 0 10000")
    peer, connection = accept()
    peer.read()
    other("RPUSH b y")
    connection.sendall(b"+OK\r\n")
    assert "changed during MIGRATE" in client.read()
    assert client("LRANGE a 0 -1") == [b"x", b"y"]


def test_a_transaction_or_script_migrates_in_place(client, start_node):
    other = start_node()
    client("MSET a 1 b 2")
    assert client.pipeline(["MULTI", to(other, "a 0 5000"), "EXISTS a", "EXEC"])[-1] == ["OK", 0]
    assert client("EVAL", "return redis.call(unpack(ARGV))", 0, *to_keys(other, "KEYS b")) == "OK"
    assert (client("DBSIZE"), other.client()("MGET a b")) == (0, [b"1", b"2"])


def test_a_login_does_not_outlast_its_command(client, start_node):
    other = start_node(requirepass="secret")
    client("MSET a 1 b 2")
    assert client(to(other, "a 0 5000 AUTH secret")) == "OK"
    assert "NOAUTH" in client(to(other, "b 0 5000"))


@pytest.mark.variants("sockets-4", "dpdk-1")
def test_many_keys_move_and_replicas_lose_them(variant, start_node):
    source, target = start_node(variant), start_node(bind="0.0.0.0", protected_mode="no")
    client, replica = source.client(), start_node(replicaof=[source.host, source.port]).client()
    keys = [f"key:{i}" for i in range(3000)]
    client.pipeline([["SET", key, key * 100] for key in keys])
    wait_until(lambda: replica("DBSIZE") == len(keys), "the replica's copy")
    host = client.socket.getsockname()[0]
    assert client("MIGRATE", host, target.port, "", 0, 5000, "KEYS", *keys) == "OK"
    assert client("WAIT 1 5000") == 1
    assert (replica("DBSIZE"), target.client()("DBSIZE")) == (0, len(keys))


def test_errors_equal_redis(compare):
    compare("SET a 1", *(f"MIGRATE 127.0.0.1 x {rest}" for rest in [
        "a 0 1", "absent 0 1", "a x 1", "a 0 x", "a 0 1 x", "a 0 1 AUTH", "a 0 1 AUTH2 u",
        "a 0 1 KEYS b", "a 0 1 KEYS"]))
