"""Keyspace notifications."""

import pytest

from differential.engine import EventComparison
from differential.family import all_families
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


@pytest.mark.variants("sockets-4")
@pytest.mark.parametrize("family", [name for name, family in all_families().items()
                                    if family.type or name == "key"])
def test_random_commands_give_the_events_of_redis(node, redis8, family, pytestconfig):
    EventComparison(node, redis8, 2).check_random(
        [family], pytestconfig.getoption("seed") or 1, pytestconfig.getoption("rounds") or 2)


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
