"""HyperLogLog: the bytes are Redis's, and damaged ones do no harm."""

import random

import pytest

from resp import Error
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")

REGISTERS = 16384
STALE = bytes(7) + b"\x80"


def dense(ranks):
    bits = sum(rank << 6 * index for index, rank in enumerate(ranks))
    return b"HYLL\0\0\0\0" + STALE + bits.to_bytes(REGISTERS * 6 // 8, "little")


def sparse(runs):
    return b"HYLL\1\0\0\0" + STALE + runs


@pytest.fixture(params=["ON", "OFF"])
def either_path(request, client):
    client(f"PFDEBUG SIMD {request.param}")
    yield
    client("PFDEBUG SIMD ON")


@pytest.mark.parametrize("limit", [0, 200, 3000, 20000])
def test_bytes_equal_redis_as_values_grow_and_merge(compare, limit):
    commands = [f"CONFIG SET hll-sparse-max-bytes {limit}"]
    for step in range(12):
        elements = range(2**step * 10, 2**step * 20)
        commands += [["PFADD", "a", *elements], "GET a", ["PFADD", f"part{step}", *elements],
                     f"PFMERGE b part{step}", "GET b", "PFCOUNT b", f"PFMERGE copy{step} a"]
    compare(*commands)


def test_counts_equal_redis_at_every_scale(compare, either_path):
    rng = random.Random(1)
    commands = []
    for floor in (0, 1, 7, 15, 20, 31, 40, 47):
        ranks = [min(floor + int(rng.expovariate(0.7)), 51) for _ in range(REGISTERS)]
        commands += [["SET", floor, dense(ranks)], f"PFCOUNT {floor} 0", f"PFCOUNT {floor}",
                     f"PFMERGE all {floor}", "GET all"]
    compare(*commands, "PFDEBUG GETREG all")


def test_self_test_passes(client, either_path):
    assert client("PFSELFTEST") == "OK"


def test_damage_is_refused_as_in_redis(compare):
    values = [b"", b"HYLL", dense([])[:-1], b"HYLL\2" + dense([])[5:], sparse(b""),
              sparse(b"\x7f\xfe"), sparse(b"\x7f\xff\x80"), sparse(b"\x7f\xff" * 300_000)]
    compare(*(command for value in values for command in (
        ["SET", "bad", value], "PFCOUNT bad", "PFCOUNT none bad", "PFMERGE none bad",
        "PFMERGE bad", "PFDEBUG TODENSE bad", "PFADD bad a", "STRLEN bad", "EXISTS none")))


def test_random_runs_never_break_the_node(client):
    rng = random.Random(2)
    for _ in range(300):
        value = sparse(rng.randbytes(rng.choice([1, 2, 15, 16, 17, 100, 5000])))
        replies = client.pipeline([["SET", "k", value], "PFCOUNT k", "GET k",
                                   ["PFADD", "k", *range(30)], "PFMERGE other k"])
        assert isinstance(replies[1], Error) and replies[2] == value


def test_only_a_fresh_count_is_a_change(node, client):
    other = node.client()
    client("PFADD k a")
    for count, outcome in (("PFCOUNT k k", ["PONG"]), ("PFCOUNT k", None), ("PFCOUNT k", ["PONG"])):
        client("WATCH k")
        assert other(count) == 1
        assert (client.pipeline(["MULTI", "PING", "EXEC"])[-1] or None) == outcome


def test_a_count_leaves_a_blocked_client_waiting(node, client):
    waiter = node.client()
    waiter.send("BLMOVE k elsewhere LEFT LEFT 0")
    wait_until(lambda: client.info("clients")["blocked_clients"] == "1", "the client to block")
    assert client.pipeline(["PFADD k a", "PFCOUNT k", "DEL k", "RPUSH k x"]) == [1, 1, 1, 1]
    assert waiter.reply() == b"x"


def test_a_count_changes_nothing_while_writes_are_paused(node, client):
    client("PFADD k a")
    before = client("GET k")
    client("CLIENT PAUSE 30000 WRITE")
    counter = node.client()
    counter.send("PFCOUNT k")
    wait_until(lambda: client.info("clients")["blocked_clients"] == "1", "the count to wait")
    assert client.pipeline(["GET k", "CLIENT UNPAUSE"]) == [before, "OK"]
    assert counter.reply() == 1


def test_a_count_does_not_alter_a_copy(client):
    client.pipeline([["PFADD", "k", *range(5000)], "COPY k copy"])
    before = client("GET copy")
    client.pipeline(["PFCOUNT k", ["PFADD", "k", *range(5000, 6000)]])
    assert client("GET copy") == before != client("GET k")
