"""Clients that wait for a list."""

import time

import pytest

from resp import NULL_ARRAY, Error
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4", "dpdk-4")


def wait_for_clients(client, **wanted):
    def reached():
        info = client.info("clients")
        return all(int(info[name]) == value for name, value in wanted.items())
    wait_until(reached, str(wanted))


@pytest.fixture
def block(node, client):
    """block("BLPOP k 0") returns a new client, once that command has blocked it."""
    def start(command, before="PING", protocol=2):
        count = int(client.info("clients")["blocked_clients"])
        waiter = node.client(protocol)
        waiter.id = waiter.pipeline([before, "CLIENT ID"])[1]
        waiter.send(command)
        wait_for_clients(client, blocked_clients=count + 1)
        return waiter
    wait_for_clients(client, blocked_clients=0)
    return start


def test_waiters_are_served_in_order_of_arrival(client, block):
    waiters = [block(f"BLPOP other{n} k k 0") for n in range(6)]
    assert client.pipeline(["RPUSH k 0 1 2 3", "EXISTS k"]) == [4, 0]
    assert client("RPUSH k 4 5 6") == 3
    assert [waiter.reply() for waiter in waiters] == [[b"k", b"%d" % n] for n in range(6)]
    assert client("LRANGE k 0 -1") == [b"6"]
    wait_for_clients(client, blocked_clients=0, total_blocking_keys=0)


def test_a_pipeline_is_answered_up_to_the_wait_and_goes_on_after_it(node, client):
    waiter = node.client()
    waiter.send_raw(b"SET p 1\r\nBLPOP k 0\r\nINCR p\r\n")
    assert waiter.reply() == "OK"
    wait_for_clients(client, blocked_clients=1)
    assert client.pipeline(["GET p", "LPUSH k x"]) == [b"1", 1]
    assert [waiter.reply(), waiter.reply()] == [[b"k", b"x"], 2]


def test_one_push_runs_along_a_chain_of_moves(client, block):
    last = block("BLMPOP 0 2 none d LEFT COUNT 5")
    movers = [block(f"BRPOPLPUSH {keys} 0") for keys in ("c d", "b c", "a b")]
    assert client.pipeline(["LPUSH a x", "DBSIZE"]) == [1, 0]
    assert [mover.reply() for mover in movers] == [b"x"] * 3
    assert last.reply() == [b"d", [b"x"]]


def test_a_move_to_the_wrong_type_leaves_the_element_for_the_next_waiter(client, block):
    mover, popper = block("BRPOPLPUSH k text 0"), block("BLPOP k 0")
    client.pipeline(["SET text 1", "LPUSH k x"])
    assert mover.reply().startswith("WRONGTYPE")
    assert popper.reply() == [b"k", b"x"]


def test_waiters_see_only_the_end_of_a_transaction(client, block):
    waiter = block("BLPOP k 0")
    client.pipeline(["MULTI", "LPUSH k gone", "DEL k", "SET k text", "EXEC", "DEL k"])
    assert client.pipeline(["MULTI", "LPUSH k a", "LPUSH k b", "EXEC"])[-1] == [1, 2]
    assert waiter.reply() == [b"k", b"b"]


@pytest.mark.parametrize("commands", [
    ["SELECT 1", "RPUSH other x", "RENAME other k"],
    ["RPUSH k x", "MOVE k 1"],
    ["RPUSH k x", "SWAPDB 0 1"],
    ["FLUSHALL", "RPUSH other x", "COPY other k DB 1"],
], ids=["rename", "move", "swapdb", "copy"])
def test_a_list_that_arrives_whole_wakes_its_waiter(client, block, commands):
    waiter = block("BRPOP k 0", before="SELECT 1")
    client.pipeline(commands)
    assert waiter.reply() == [b"k", b"x"]


def test_each_wait_ends_at_its_own_timeout(node, client, block):
    patient = block("BLPOP k 1000")
    started = time.monotonic()
    waiters = [node.client(2), node.client(3), node.client(2)]
    commands = ["BLMOVE k d LEFT LEFT 0.05", "BLPOP k .02", "BLPOP k 1e-9"]
    for waiter, command in zip(waiters, commands):
        waiter.send(command)
    assert [waiter.reply() for waiter in waiters] == [NULL_ARRAY, None, NULL_ARRAY]
    assert time.monotonic() - started >= 0.05
    client("LPUSH k x")
    assert patient.reply() == [b"k", b"x"]
    wait_for_clients(client, clients_in_timeout_table=0, total_blocking_keys=0)


def test_client_unblock_ends_a_wait(client, block):
    first, second = block("BLPOP k 0"), block("BLPOP k 0")
    assert client.pipeline([f"CLIENT UNBLOCK {first.id}", f"CLIENT UNBLOCK {second.id} ERROR",
                            f"CLIENT UNBLOCK {first.id}", "CLIENT UNBLOCK -1", "LPUSH k x",
                            "LLEN k"]) == [1, 1, 0, 0, 1, 1]
    assert first.reply() == NULL_ARRAY
    assert second.reply() == Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")


def test_a_client_that_has_gone_takes_no_element(client, block):
    block("BLPOP k 0").close()
    wait_for_clients(client, blocked_clients=0)
    killed = block("BLPOP k 0")
    assert client.pipeline([f"CLIENT KILL ID {killed.id}", "LPUSH k x", "LLEN k"]) == [1, 1, 1]


def test_a_woken_command_counts_once(client, block):
    client("CONFIG RESETSTAT")
    waiter = block("BLPOP k 0")
    client("LPUSH k x")
    waiter.reply()
    assert client.info("commandstats")["cmdstat_blpop"].startswith("calls=1,")
