"""MULTI and WATCH, where they involve other clients, time or memory."""

import pytest

from resp import NULL_ARRAY, Error
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4")


def commits(client):
    reply = client.pipeline(["MULTI", "PING", "EXEC"])[-1]
    assert reply in (["PONG"], NULL_ARRAY)
    return reply == ["PONG"]


@pytest.mark.parametrize("commands, disturbs", [
    (["SET present 1"], True),
    (["SET absent 1", "DEL absent"], True),
    (["EXPIRE present 1000"], True),
    (["FLUSHALL"], True),
    (["SWAPDB 0 1"], True),
    (["GET present", "DEL absent", "LPOP absent", "SETNX present 2"], False),
    (["SELECT 1", "SET present 1", "FLUSHDB", "SWAPDB 1 2", "SWAPDB 0 0"], False),
])
def test_only_a_change_to_a_watched_key_stops_exec(node, client, commands, disturbs):
    client.pipeline(["SET present 1", "WATCH present absent"])
    node.client().pipeline(commands)
    assert commits(client) != disturbs
    assert commits(client)


def test_a_key_that_expires_unnoticed_stops_exec(client):
    def now_ms():
        seconds, microseconds = map(int, client("TIME"))
        return seconds * 1000 + microseconds // 1000

    *_, deadline = client.pipeline(["SET k 1 PX 200", "WATCH k", "PEXPIRETIME k"])
    wait_until(lambda: now_ms() > deadline)
    assert not commits(client) or deadline == -2  # It was gone before it was watched.


def test_exec_is_refused_whole_when_memory_has_filled_up(node, client):
    reader = node.client()
    client.pipeline(["MULTI", "DEL a", "SET b 1"])
    reader.pipeline(["SET a 1", "MULTI", "GET a"])
    node.client()("CONFIG SET maxmemory 1")
    assert client("EXEC").startswith("EXECABORT Transaction discarded because of: OOM")
    assert client("EXEC") == Error("ERR EXEC without MULTI")
    assert reader("EXEC") == [b"1"]


def test_watches_end_with_their_client(node, client):
    def watched():
        info = client.info("clients")
        return int(info["watching_clients"]), int(info["total_watched_keys"])

    wait_until(lambda: watched() == (0, 0))
    leaving, resetting = node.client(), node.client()
    leaving("WATCH a b a")
    resetting.pipeline(["WATCH b c", "MULTI", "SET a 1"])
    assert watched() == (2, 3)
    leaving.close()
    assert resetting.pipeline(["RESET", "GET a"]) == ["RESET", None]
    wait_until(lambda: watched() == (0, 0))


def test_a_transaction_may_need_the_whole_node(compare):
    compare("SET a 1", "MULTI", "INCR a", "KEYS *", "FLUSHALL", "CONFIG SET timeout 0", "SELECT 2",
            "MSET a 1 b 2", "BLPOP none 0", "BRPOPLPUSH none a 0", "EXEC", "GET b")
