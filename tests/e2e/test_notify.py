"""Keyspace notifications."""

import pytest

from resp import Error


def listen(server, flags, pattern="__*"):
    listener = server.client()
    assert listener("CONFIG", "SET", "notify-keyspace-events", flags) == "OK"
    listener("PSUBSCRIBE", pattern)
    return listener


def events(server, flags, commands):
    listener = listen(server, flags)
    server.client().pipeline(commands)
    listener.send("PING")
    return [frame[2:] for frame in iter(listener.read, [b"pong", b""])]


@pytest.mark.parametrize("flags", ["KEA", "Kg", "E$", "KEnoc", "Em", "Elsh", "A", "KE"])
def test_classes_equal_redis(node, redis8, flags):
    commands = ["SET a 1 EX 100", "GET b", "RPUSH l x", "SET l 1", "SELECT 3", "SADD s x",
                "RENAME s t", "MULTI", "HSET h f 1", "DEL h t", "EXEC",
                "EVAL return(redis.call('incr','n')) 0"]
    assert events(node, flags, commands) == events(redis8, flags, commands)


def test_expiry_and_eviction_are_announced(node, client):
    listener = listen(node, "Exe")
    client.pipeline(["SET kept 1", "SET brief 1 PX 1"])
    assert listener.push()[2:] == [b"__keyevent@0__:expired", b"brief"]
    client("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1")
    client("GET kept")
    assert listener.push()[2:] == [b"__keyevent@0__:evicted", b"kept"]


@pytest.mark.variants("sockets-1")
def test_setting_reads_back_without_losing_a_class(client):
    for given, shown in [("EKg$lshzxetda", b"AKE"), ("VITSmcon", b"nocmSTIV"), ("nA", b"An"),
                         ("", b""), ("Ex", b"xE")]:
        assert client("CONFIG", "SET", "notify-keyspace-events", given) == "OK"
        assert client("CONFIG GET notify-keyspace-events")[1] == shown
    assert isinstance(client("CONFIG SET notify-keyspace-events Kq"), Error)
    assert client("CONFIG GET notify-keyspace-events")[1] == b"xE"


def test_setting_applies_from_the_start(start_node):
    node = start_node(conf="notify-keyspace-events K$")
    listener = node.client()
    listener("SUBSCRIBE __keyspace@0__:k")
    node.client()("SET k v")
    assert listener.push() == [b"message", b"__keyspace@0__:k", b"set"]


@pytest.mark.parametrize("flags", ["ASTIV", "hKS", "gS"])
def test_subkey_channels_equal_redis(node, redis8, flags):
    commands = ["HSET h f 1 gg 2 f 3", ["HSET", "a|b\nc", "f\n,1:", 1, "", 2], "HSETNX h n 1",
                "HSETNX h n 2", "HMSET h a 1 b 2 c 3 d 4", "HINCRBY h a 1", "HINCRBYFLOAT h a 1",
                "HDEL h none a a", "HEXPIRE h 100 FIELDS 3 b none c", "HPERSIST h FIELDS 2 b d",
                "HEXPIRE h 0 FIELDS 2 b none", "HGETDEL h FIELDS 2 c none",
                "HGETEX h EX 100 FIELDS 2 d none", "HSETEX h EX 100 FIELDS 2 x 1 y 2",
                "HSETEX h PXAT 1 FIELDS 2 x 1 d 2", "MULTI", "SADD s a b", "SREM s a",
                "HSET h z 1", "EXEC"]
    assert events(node, flags, commands) == events(redis8, flags, commands)


def test_expired_field_is_named(node, client):
    listener = listen(node, "hS", "__subkeyspace*")
    client("HSETEX h PX 1 FIELDS 1 f v")
    assert [listener.push()[-1] for _ in range(3)] == [b"hset|1:f", b"hexpire|1:f", b"hexpired|1:f"]
