"""String commands. test_differential.py covers their options and errors far more widely."""

import pytest

from resp import Error

MIB = 1 << 20
LARGEST, SMALLEST = 2**63 - 1, -2**63
DIGEST_OF_A = "e6c632b61e964e1f"


def test_classic_commands_answer_as_any_redis_does(client, redis):
    commands = [
        "GET k", "SET k v XX", "SET k v NX GET", "SET k w NX", "SET k x GET", "APPEND k yz",
        "STRLEN k", "GETRANGE k 1 -1", "SETRANGE k 5 !", "GETDEL k", "SETNX k 1", "GETSET k 5",
        "INCRBY k 10", "DECR k", "INCRBYFLOAT k 0.25", "INCR k", "MSET a 1 b 2", "MSETNX b 3 c 4",
        "MGET a b c", "MSET a 1 b", "SET k v EX 0", "SETEX k x v", "SET k v NX XX",
        "MSET a ohmytext b mynewtext", "LCS a b", "LCS a b IDX MINMATCHLEN 3 WITHMATCHLEN"]
    assert client.pipeline(commands) == redis.client().pipeline(commands)


@pytest.mark.parametrize("command, keeps", [
    ("SET k 2", False), ("GETSET k 2", False), ("MSET k 2", False), ("GETEX k PERSIST", False),
    ("INCREX k PERSIST", False), ("SET k 2 KEEPTTL", True), ("INCRBY k 1000000000000", True),
    ("INCRBYFLOAT k 1.5", True), ("APPEND k 0", True), ("SETRANGE k 100000 x", True),
    ("GETEX k", True), ("INCREX k EX 5 ENX", True), ("MSETEX 1 k 2 KEEPTTL", True)])
@pytest.mark.variants("sockets-1")
def test_which_writes_keep_the_expiry(client, command, keeps):
    client("SET k 1 EXAT 4102444800")
    assert not isinstance(client(command), Error)
    assert client("EXPIRETIME k") == (4102444800 if keeps else -1)


def test_conditions_compare_values_and_digests(client):
    assert client.pipeline(["SET k a IFEQ a", "SET k a IFNE a", "DIGEST k"]) == \
        [None, "OK", DIGEST_OF_A.encode()]
    assert client.pipeline([f"SET k b IFDNE {DIGEST_OF_A}", f"SET k b IFDEQ {DIGEST_OF_A} GET",
                            "DELEX k IFEQ a", "DELEX k IFNE a"]) == [None, b"a", 0, 1]


def test_malformed_digest_with_get_has_one_reply(client):
    assert client.pipeline(["SET k a", "SET k b IFDEQ short GET", "GET k"]) == \
        ["OK", Error("ERR must be exactly 16 hexadecimal characters"), b"a"]


def test_counters_at_their_limits(compare):
    compare(*(command for start in (LARGEST, SMALLEST) for step in (
        "INCR k", "DECR k", f"DECRBY k {SMALLEST}", f"INCRBY k {SMALLEST}", "INCREX k",
        "INCREX k BYINT -1 SATURATE", f"INCREX k BYINT {SMALLEST} SATURATE UBOUND -5",
        f"INCREX k SATURATE LBOUND {LARGEST}", f"INCREX k SATURATE UBOUND {SMALLEST}",
        "INCREX k BYINT -1 SATURATE LBOUND -10 UBOUND -5")
        for command in (f"SET k {start}", step, "GET k")))
    compare(*(command for start in ("1e4932", "-1e4932", "inf", "0.1") for step in (
        "INCRBYFLOAT k 1e4932", "INCREX k BYFLOAT 1e4932", "INCREX k BYFLOAT -1e4932 SATURATE",
        "INCREX k BYFLOAT 1e4932 SATURATE UBOUND 5", "INCREX k BYFLOAT 1 LBOUND -inf UBOUND inf",
        "INCREX k BYFLOAT 1 SATURATE LBOUND 1e4932", "INCREX k BYFLOAT 1 LBOUND inf UBOUND inf")
        for command in (f"SET k {start}", step, "GET k")))


def test_value_grows_through_every_size(client):
    pieces = [bytes([n % 251]) * n for n in range(1, 600)]
    client.pipeline(["APPEND", "k", piece] for piece in pieces)
    assert client("GET k") == b"".join(pieces)


def test_gap_left_by_setrange_is_zeroed(client):
    client.pipeline([["SET", "k", b"x" * 70_000], "SET k a", "SETRANGE k 69999 b"])
    assert client("GET k") == b"a" + bytes(69_998) + b"b"


def test_no_value_grows_past_the_limit(client):
    client("CONFIG SET proto-max-bulk-len 1mb")
    assert client("SETRANGE", "k", MIB - 1, "x") == MIB
    too_long = Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
    assert client.pipeline(["APPEND k x", f"SETRANGE new {MIB} x", f"SETRANGE k {LARGEST} x"]) == \
        [too_long] * 3
    assert "transient memory for LCS exceeds" in client("LCS k k")
    assert client.pipeline(["STRLEN k", "EXISTS new"]) == [MIB, 0]


def test_lcs_of_long_strings(compare):
    compare(["MSET", "a", "abcde" * 90 + "x", "b", "badce" * 70], "LCS a b", "LCS b a LEN",
            "LCS b a IDX WITHMATCHLEN")
