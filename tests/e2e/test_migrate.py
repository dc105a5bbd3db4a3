"""MIGRATE: a key leaves only once the other server has confirmed it."""

import socket

import pytest

from resp import Error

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
    for rest, cause in [("b 0 0", "NOAUTH"), ("b 0 0 AUTH x", "WRONGPASS"),
                        ("b 99 0 AUTH secret", "ERR DB index")]:
        assert f"Target instance replied with error: {cause}" in client(to(other, rest))
    assert there("DBSIZE") == 1
    assert "BUSYKEY" in client(*to_keys(other, "AUTH2 default secret KEYS a b"))
    assert (client("MGET a b"), there("MGET a b")) == ([b"1", None], [b"old", b"2"])
    assert client(*to_keys(other, "AUTH secret REPLACE KEYS a a")) == "OK"
    assert (client("DBSIZE"), there("GET a")) == (0, b"1")


def test_a_silent_or_absent_server_loses_nothing(client):
    client.pipeline(["SET a 1", "CONFIG SET slowlog-log-slower-than 0"])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        command = f"MIGRATE 127.0.0.1 {silent.getsockname()[1]} a 0 20 AUTH secret"
        assert client(command) == Error("IOERR error or timeout reading to target instance")
    assert client(command) == Error("IOERR error or timeout writing to target instance")
    assert client("SLOWLOG GET 1")[0][3][-3:] == [b"20", b"AUTH", b"(redacted)"]
    assert client("GET a") == b"1"


def test_errors_equal_redis(compare):
    compare("SET a 1", *(f"MIGRATE 127.0.0.1 x {rest}" for rest in [
        "a 0 1", "absent 0 1", "a x 1", "a 0 x", "a 0 1 x", "a 0 1 AUTH", "a 0 1 AUTH2 u",
        "a 0 1 KEYS b", "a 0 1 KEYS"]))
