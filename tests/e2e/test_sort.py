"""SORT, where the differential test does not reach: size, ties, odd numbers and permissions."""

import random

import pytest

from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")


def test_large_inputs_equal_redis(compare):
    rng = random.Random(1)
    numbers = [rng.choice([rng.randrange(50), rng.randrange(-10**9, 10**9), rng.gauss(0, 1e-3)])
               for _ in range(3000)]
    words = [f"shared:{rng.choice(['a', 'b' * 12])}{rng.randrange(2000)}" for _ in range(3000)]
    compare(["RPUSH", "numbers", *numbers], ["SADD", "words", *words],
            ["MSET", *(part for word in words[::2] for part in (f"w{word}", rng.randrange(9)))],
            *(f"SORT {source} {order} {limit}"
              for source in ("numbers", "words ALPHA", "words BY w* GET # GET w*")
              for order in ("ASC", "DESC") for limit in ("", "LIMIT 0 7", "LIMIT 1500 40")),
            "SORT words BY none STORE words", "SORT numbers BY none DESC LIMIT 2990 50 STORE out")


def test_numbers_are_read_as_in_redis(compare):
    texts = ["", " ", " 1", "1 ", "+1", "0x10", "1e400", "1e-400", "nan", "-inf", ".5", "5.", "1e"]
    compare(*(command for text in texts
              for command in ("DEL k", ["RPUSH", "k", 3, text, -3], "SORT k")))


def test_text_goes_by_bytes_and_missing_weights_come_first(client):
    client("RPUSH", "k", b"a\0b", b"\xff", b"a\0a", "B", "a")
    assert client("SORT k ALPHA") == [b"B", b"a", b"a\0a", b"a\0b", b"\xff"]
    client("MSET", "wB", "", b"w\xff", "x")
    assert client("SORT k BY w* ALPHA") == [b"a\0b", b"a\0a", b"a", b"B", b"\xff"]


def test_expired_keys_and_fields_are_not_found(compare):
    compare("DEBUG SET-ACTIVE-EXPIRE 0", "RPUSH k 1 2", "SET w1 5 PX 1", "SET w2 3",
            "HSET h1 f x g y", "HPEXPIRE h1 1 FIELDS 1 f", "DEBUG SLEEP 0.01",
            "SORT k BY w* GET w* GET h*->f GET h*->g", "DEBUG SET-ACTIVE-EXPIRE 1")


def test_patterns_work_after_a_write_in_a_transaction_or_script(compare):
    compare("SADD k c a b", "MULTI", "INCR wa", "SORT k BY w* GET w* STORE out", "EXEC",
            ["EVAL", "redis.call('incr', 'wb') return redis.call('sort', 'k', 'by', 'w*')", 0],
            ["EVAL", "return redis.call('sort', KEYS[1], 'by', 'none')", 1, "k"])


def test_store_wakes_a_blocked_client(node, client):
    waiter = node.client()
    waiter.send("BLMOVE out moved LEFT LEFT 0")
    wait_until(lambda: client.info("clients")["blocked_clients"] == "1", "the client to block")
    assert client.pipeline(["RPUSH k 2 1", "SORT k STORE out"]) == [2, 2]
    assert waiter.reply() == b"1"


def test_the_destination_is_the_key_that_acls_see(client):
    assert client("COMMAND GETKEYS SORT k STORE get STORE out") == [b"k", b"out"]


def test_patterns_need_every_key(compare):
    compare("RPUSH k 1", "ACL SETUSER narrow on nopass +@all ~k", "AUTH narrow x", "SORT k BY w*",
            "SORT k BY none", "SORT_RO k GET w*", "SORT k GET #", "SORT k STORE out")
