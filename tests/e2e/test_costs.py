"""Short requests that name one large value many times, and the shortcuts that keep costs low."""

import pytest

from resp import Error
from starving import MIB, cap_memory, caps_memory

LARGE = "x" * MIB
REPEATS = 2000


@pytest.fixture
def capped(start_node):
    node = start_node(maxmemory_clients="16mb")
    node.client().pipeline([
        ["SET", "large", LARGE], ["HSET", "hash", "f", LARGE],
        ["RPUSH", "empties", *[""] * REPEATS],
        ["SADD", "set", *range(50_000)], ["SADD", "other", *range(40_000, 90_000)],
        ["SADD", "few", *range(10_000)], ["XADD", "stream", "1", "f", LARGE],
        "XGROUP CREATE stream group 0", "XREADGROUP GROUP group me STREAMS stream >"])
    cap_memory(node, 64 * MIB)
    yield node
    assert node.client().info("memory")["out_of_memory"] == "0"


@caps_memory
def test_sort_does_not_copy_its_weights(capped):
    client = capped.client()
    for pattern in ("large*", "hash*->f"):
        assert client(f"SORT empties BY {pattern} ALPHA LIMIT 0 1") == [b""]
        assert client(f"SORT empties BY {pattern}").startswith("ERR One or more scores")


@caps_memory
def test_a_repeated_set_is_merged_once(capped):
    client = capped.client()
    assert client("SUNIONSTORE", "out", *["set", "other"] * REPEATS) == 90_000
    assert client("SDIFFSTORE", "out", "set", *["few"] * 10 * REPEATS) == 40_000


@caps_memory
def test_bitop_asks_for_room(start_node):
    node = start_node()
    node.client()("SETBIT bits 800000000 1")
    cap_memory(node, 64 * MIB)
    assert node.client()("BITOP NOT out bits").startswith("OOM")


@pytest.mark.parametrize("command", [
    ["XREAD", "STREAMS", *["stream"] * REPEATS, *[0] * REPEATS],
    ["XREADGROUP", "GROUP", "group", "me", "STREAMS", *["stream"] * REPEATS, *[0] * REPEATS],
    ["XCLAIM", "stream", "group", "me", 0, *[1] * REPEATS],
    ["SORT", "empties", "ALPHA", *["GET", "large*"] * REPEATS],
    ["COMMAND", "INFO", *["cluster"] * 30 * REPEATS],
    ["COMMAND", "DOCS", *["cluster"] * 30 * REPEATS]], ids=lambda command: str(command[:2]))
@caps_memory
def test_a_reply_stops_growing_at_the_limit(capped, command):
    client = capped.client()
    client.send(*command)
    assert client.read_until_closed() == b""


def test_xadd_gives_one_error(start_node):
    client = start_node().client()
    for option in ("MAXLEN", "MINID", "LIMIT"):
        assert isinstance(client("XADD", "s", option, "IDMPAUTO", "", "*", "f", "v"), Error)
        assert client("PING") == "PONG"


def test_watchers_that_came_between_changes(start_node):
    node = start_node()
    writer, *watchers = (node.client() for _ in range(6))
    for watcher in watchers:
        writer("INCR k")
        assert watcher("WATCH k") == "OK"
    assert [bool(each.pipeline(["MULTI", "PING", "EXEC"])[-1]) for each in watchers] == \
        [False] * 4 + [True]


def test_patterns_with_fixed_ends(start_node):
    client = start_node().client()
    names = [b"", b"a", b"aa", b"aba", b"ab", b"ba", b"a*"]
    client.pipeline([["SET", name, 1] for name in names])
    for pattern, wanted in [("a*a", "aa aba"), ("*a", "a aa aba ba"), ("ab*", "ab aba"), ("a", "a"),
                            ("a\\*", "a*"), ("a*\\*", "a*"), ("a[*b]", "a* ab"),
                            ("a*b*", "ab aba")]:
        assert sorted(client("KEYS", pattern)) == wanted.encode().split()
        assert sorted(client("SCAN", 0, "MATCH", pattern)[1]) == wanted.encode().split()
    assert client("KEYS", "") == [b""]


@pytest.mark.variants("sockets-4")
def test_a_pattern_hears_whole_transactions(node):
    publishers, listener = [node.client() for _ in range(3)], node.client()
    pair = ["MULTI", "PUBLISH a 1", *["PING"] * 50, "PUBLISH b 1", "EXEC"]
    for _ in range(20):
        for publisher in publishers:
            publisher.send_raw("".join(f"{line}\r\n" for line in pair * 5).encode())
        listener("PSUBSCRIBE ?")
        listener.send("PUNSUBSCRIBE")
        heard = []
        while (frame := listener.read())[0] == b"pmessage":
            heard.append(frame[2])
        replies = [each.reply() for each in publishers for _ in pair * 5]
        counts = [(reply[0], reply[-1]) for reply in replies if isinstance(reply, list)]
        assert all(first == last for first, last in counts)
        assert heard == [b"a", b"b"] * sum(first for first, _ in counts)
