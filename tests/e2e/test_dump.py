"""DUMP, RESTORE and their FUNCTION forms, to and from real Redis."""

import random

import pytest

import samples
from resp import Error

pytestmark = pytest.mark.variants("sockets-4")

VALUE = b"\x00\x01v\x09\x00" + bytes(8)


def library(name, function):
    return f"#!lua name={name}\nredis.register_function('{function}', function() return 1 end)"


def copy_all(source, target):
    for key in source("KEYS *"):
        expiry = max(source("PEXPIRETIME", key), 0)
        assert target("RESTORE", key, expiry, source("DUMP", key), "ABSTTL") == "OK", key


def there_and_back(ours, theirs, kinds, exact):
    theirs("FLUSHALL")
    samples.fill(theirs, *kinds)
    copy_all(theirs, ours)
    samples.assert_same_data(theirs, ours, exact)
    theirs("FLUSHALL")
    copy_all(ours, theirs)
    samples.assert_same_data(ours, theirs, exact)


def version_of(payload):
    return int.from_bytes(payload[-10:-8], "little")


def test_values_travel_both_ways(client, redis):
    there_and_back(client, redis.client(), [samples.plain], exact=False)


def test_the_newest_values_travel_both_ways(client, redis8):
    kinds = [samples.plain, samples.consumers, samples.field_expiry, samples.newest,
             samples.disputed]
    there_and_back(client, redis8.client(), kinds, exact=True)
    for server in (client, redis8.client()):
        first = server("XRANGE idempotent - +")[0][0]
        assert server("XADD idempotent IDMP producer first * a b") == first


def test_a_payload_has_the_oldest_version_that_holds_it(client):
    samples.fill(client, samples.plain, samples.consumers, samples.field_expiry)
    wanted = {"hash:many": 9, "stream": 10, "read": 11, "timed:short": 12}
    assert {key: version_of(client("DUMP", key)) for key in wanted} == wanted
    samples.fill(client, samples.newest)
    client("COPY read copy")
    client("HPERSIST", "timed:many", "FIELDS", 3, *samples.MANY[:2], samples.MANY[599])
    wanted = {"idempotent": 13, "window": 13, "read": 14, "copy": 14, "timed:many": 9}
    assert {key: version_of(client("DUMP", key)) for key in wanted} == wanted


def test_restore_options_and_errors(compare):
    options = ["FOO", "IDLETIME", "IDLETIME -1", "IDLETIME x", "FREQ 256", "FREQ 1 IDLETIME 1",
               "IDLETIME 1 FREQ 1", "", "REPLACE", "REPLACE FREQ 3", "REPLACE IDLETIME 5000"]
    compare("DUMP missing", "SET k old",
            *(["RESTORE", "k", 0, VALUE, *words.split()] for words in options),
            "OBJECT IDLETIME k", "GET k",
            *(["RESTORE", "n", ttl, VALUE] for ttl in (-1, "x")),
            *(["RESTORE", "n", 0, payload] for payload in (
                b"", b"short", VALUE[:-1] + b"x", b"\x00\x01v\x63\x00" + bytes(8),
                b"\x02\x00\x09\x00" + bytes(8), b"\x02\x02\x01a\x01a\x09\x00" + bytes(8))),
            ["RESTORE", "k", 1, VALUE, "REPLACE", "ABSTTL"], "EXISTS k",
            ["RESTORE", "timed", 100000, VALUE])


def test_restore_sets_the_frequency(client):
    client("CONFIG SET maxmemory-policy allkeys-lfu")
    client("CONFIG SET lfu-decay-time 0")
    client("RESTORE", "k", 0, VALUE, "FREQ", 100)
    assert client("OBJECT FREQ k") == 100


def test_compression_follows_its_setting(client):
    client("SET", "k", "x" * 1000)
    assert len(client("DUMP k")) < 100
    client("CONFIG SET rdbcompression no")
    assert len(client("DUMP k")) > 1000


def test_text_and_tables_are_compressed_and_noise_is_kept_whole(client):
    text = b"".join(b'{"id": %d, "name": "User %x"}' % (i, i * 7919) for i in range(300))
    table = b"".join(i.to_bytes(8, "little") for i in range(0, 70_000, 7))
    for value, share in (text, 0.6), (table, 0.8), (random.Random(1).randbytes(5000), 1.01):
        client("SET", "k", value)
        payload = client("DUMP k")
        assert len(payload) < share * len(value)
        client("RESTORE", "k", 0, payload, "REPLACE")
        assert client("GET k") == value


def test_functions_travel_both_ways(client, redis):
    theirs = redis.client()
    client("FUNCTION", "LOAD", library("first", "f"))
    assert theirs("FUNCTION", "RESTORE", client("FUNCTION DUMP"), "FLUSH") == "OK"
    theirs("FUNCTION", "LOAD", library("second", "g"))
    payload = theirs("FUNCTION DUMP")
    theirs("FUNCTION FLUSH")
    assert client("FUNCTION", "RESTORE", payload, "REPLACE") == "OK"
    assert [client("FCALL f 0"), client("FCALL g 0")] == [1, 1]


def test_a_failed_function_restore_changes_nothing(client):
    client("FUNCTION", "LOAD", library("first", "f"))
    client("FUNCTION", "LOAD", library("second", "g"))
    payload = client("FUNCTION DUMP")
    client("FUNCTION DELETE first")
    before = client("FUNCTION LIST WITHCODE")
    assert client("FUNCTION", "RESTORE", payload) == Error("ERR Library second already exists")
    assert isinstance(client("FUNCTION", "RESTORE", VALUE, "FLUSH"), Error)
    assert client("FUNCTION LIST WITHCODE") == before
