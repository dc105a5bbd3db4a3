"""Hashes: what the differential test cannot see, such as order, encodings and passing time."""

import pytest

from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4")


def pairs(names, value="v"):
    return [word for name in names for word in (name, value)]


def test_order_and_encodings_equal_redis(compare):
    compare("HSET h z 1 a 2 10 3 5 4", "HDEL h a", "HSET h a 9 z longer", "HGETALL h", "HSCAN h 7",
            "HRANDFIELD h 9 WITHVALUES", ["HSET", "h", "z", "v" * 64], "OBJECT ENCODING h",
            ["HSET", "h", "z", "v" * 65], "OBJECT ENCODING h",
            ["HSET", "wide", *pairs(range(512))], "OBJECT ENCODING wide", "HINCRBY wide more 1",
            "OBJECT ENCODING wide")


def test_fields_that_nobody_reads_expire(client):
    before = int(client.info("stats")["expired_subkeys"])
    client("SELECT 3")
    client("HSET", "some", *pairs(f"kept{i}" for i in range(5000)))
    client("HSETEX some EX 1000 FIELDS 1 late v")
    for key in ("some", "all"):
        client("HSETEX", key, "PX", 50, "FIELDS", 10000, *pairs(range(10000)))
    wait_until(lambda: int(client.info("stats")["expired_subkeys"]) - before == 20000)
    assert client("KEYS *") == [b"some"]
    assert client("HLEN some") == 5001


def test_lifetimes_follow_a_hash_to_its_new_key(client):
    client.pipeline(["MULTI", "HSETEX a PX 30 FIELDS 1 f v", "COPY a b", "RENAME a c",
                     "COPY b d", "MOVE d 1", "HSETEX e PX 30 FIELDS 1 f v", "HSET e f kept",
                     "EXEC"])
    wait_until(lambda: list(client.info("keyspace")) == ["db0"] and client("DBSIZE") == 1)
    assert client("HGET e f") == b"kept"


def test_an_expiring_field_breaks_a_watch(client):
    watch = ["UNWATCH", "HSET h kept v", "HSETEX h PX 300 FIELDS 1 f v", "WATCH h", "HEXISTS h f"]
    wait_until(lambda: client.pipeline(watch)[-1], "a watch that begins before the field ends")
    wait_until(lambda: client("HGET h f") is None)
    client.pipeline(["MULTI", "PING"])
    assert not client("EXEC")


def events(server, commands):
    with server.client() as client, server.client() as listener:
        client("CONFIG SET notify-keyspace-events ESAn")
        listener("PSUBSCRIBE *")
        client.pipeline([*commands, "PUBLISH end now"])
        client("CONFIG", "SET", "notify-keyspace-events", "")
        return list(iter(lambda: listener.read()[2:], [b"end", b"now"]))


def test_events_name_the_fields_that_redis_names(node, redis8):
    commands = ["HSET h a 1 b 2 a 3", "HSETNX h c 1", "HINCRBY h c 1", "HINCRBYFLOAT h c 1",
                "HEXPIRE h 99 FIELDS 2 a x", "HPERSIST h FIELDS 2 a b", "HDEL h x c",
                "HSETEX h EX 99 FIELDS 2 d 1 e 1", "HSETEX h EX 0 FIELDS 1 f 1",
                "HGETEX h PERSIST FIELDS 2 a d", "HGETDEL h FIELDS 5 a b d e x"]
    assert events(node, commands) == events(redis8, commands)
