"""One client's long or exclusive commands neither shut the others out nor use unbounded memory."""

import contextlib
import itertools
import select
import statistics

import pytest

from resp import Error
from waiting import wait_until

MIB = 1 << 20
LCORES = 4
ENDLESS = "redis.call('get', KEYS[1]) while true do end"


def start_endless_script(node, client, key):
    """Returns the script's connection, once the node is busy with it."""
    runner = node.client()
    client("CONFIG SET busy-reply-threshold 5")
    runner.send("EVAL_RO", ENDLESS, 1, key)
    wait_until(lambda: client("PING") != "PONG")
    return runner


@pytest.mark.variants("sockets-4")
@pytest.mark.parametrize("command", ["DEBUG SLEEP 0.001", "CLIENT LIST"])
def test_a_stream_of_whole_node_commands_leaves_the_others_their_turns(node, command):
    hog, *others = [node.client() for _ in range(LCORES)]
    hog("SET turns 0")
    # Each turn stops the other lcores for a while, and the next one follows at once.
    turn = ["MULTI", "INCR turns", *[command] * (1 if "SLEEP" in command else 100), "EXEC"]
    stream = "\r\n".join(["CLIENT REPLY OFF", *turn * 300, "CLIENT REPLY ON", ""]).encode()
    seen = set()
    while len(seen) < 20:
        hog.send_raw(stream)
        while not select.select([hog.socket], [], [], 0)[0]:
            seen.add(int(others[len(seen) % len(others)]("GET turns")))
        assert hog.reply() == "OK"
    # The median, since the test's own stalls leave gaps too.
    assert statistics.median(b - a for a, b in itertools.pairwise(sorted(seen))) < 30


@pytest.mark.variants("sockets-1", "dpdk-1")
def test_input_behind_a_long_command_is_held_back_and_then_served(node, client):
    runner = start_endless_script(node, client, "k")
    request = b"ECHO " + b"x" * 1017 + b"\r\n"
    block, sent = request * 64, 0
    runner.socket.settimeout(0.2)
    with contextlib.suppress(TimeoutError):
        while sent < 128 * MIB:
            sent += runner.socket.send(block[sent % len(block):])
    runner.socket.settimeout(30)
    assert client("SCRIPT KILL") == "OK"
    assert sent < 64 * MIB
    assert "killed" in runner.reply()
    assert {runner.reply() for _ in range(sent // len(request))} == {b"x" * 1017}


@pytest.mark.variants("sockets-4")
def test_unlimited_eviction_does_not_wait_for_a_slot_that_another_lcore_holds(start_node, variant):
    node = start_node(variant, maxmemory_policy="allkeys-lru", maxmemory_eviction_tenacity=100)
    client, writer = node.client(), node.client()
    client("SET victim x")
    client("CONFIG", "SET", "maxmemory", int(client.info("memory")["used_memory"]) + 8 * MIB)
    runner = start_endless_script(node, client, "victim")
    # The request itself takes the node past its limit, and the only key is the script's.
    writer.send("HELLO", "x" * 32 * MIB)
    assert isinstance(writer.reply(), Error)
    assert writer("SCRIPT KILL") == "OK"
    assert "killed" in runner.reply()


@pytest.mark.variants("sockets-1")
def test_an_argument_too_long_to_store_is_refused_whatever_the_limit(client):
    assert client("CONFIG SET proto-max-bulk-len 16gb") == "OK"
    client.send_raw(b"*3\r\n$3\r\nSET\r\n$%d\r\n" % (1 << 32))
    assert client.reply() == Error("ERR Protocol error: invalid bulk length")
