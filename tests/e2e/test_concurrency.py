"""Many clients at once on four lcores: transactions stay atomic, and queues lose nothing."""

import concurrent.futures
import random
import threading

import pytest

from resp import NULL_ARRAY, encode
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4", "dpdk-4")

ACCOUNTS = [f"account:{n}" for n in range(8)]
BALANCE = 100
ELEMENTS_PER_PRODUCER = 600


def run_together(node, jobs, loops):
    """Runs each job once, and each loop over and over until the jobs are done."""
    done = threading.Event()

    def repeat(loop, *arguments):
        while not done.is_set():
            loop(*arguments)

    with concurrent.futures.ThreadPoolExecutor(len(jobs) + len(loops)) as pool:
        others = [pool.submit(repeat, loop, node.client(), random.Random(seed))
                  for seed, loop in enumerate(loops, len(jobs))]
        try:
            for job in [pool.submit(job, node.client(), random.Random(seed))
                        for seed, job in enumerate(jobs)]:
                job.result()
        finally:
            done.set()
        for other in others:
            other.result()


def test_transfers_keep_the_sum(node, client):
    def blind_transfers(client, rng):
        for _ in range(40):
            pairs = [rng.sample(ACCOUNTS, 2) for _ in range(40)]
            client.pipeline(command for payer, payee in pairs for command in (
                "MULTI", f"DECRBY {payer} 3", "INCR transfers", f"INCRBY {payee} 3", "EXEC"))

    def watched_transfers(client, rng):
        for _ in range(100):
            payer, payee = rng.sample(ACCOUNTS, 2)
            reply = NULL_ARRAY
            while reply == NULL_ARRAY:
                paid, got = client.pipeline([f"WATCH {payer} {payee}", f"MGET {payer} {payee}"])[1]
                reply = client.pipeline(["MULTI", f"SET {payer} {int(paid) - 1}", "INCR transfers",
                                         f"SET {payee} {int(got) + 1}", "EXEC"])[-1]

    def audit(client, _):
        reads = ["MULTI", *(f"GET {account}" for account in ACCOUNTS), "EXEC", ["MGET", *ACCOUNTS]]
        for reply in client.pipeline(reads * 10):
            assert isinstance(reply, str) or sum(map(int, reply)) == BALANCE * len(ACCOUNTS)

    client.pipeline(["SET", account, BALANCE] for account in ACCOUNTS)
    run_together(node, [blind_transfers, watched_transfers] * 4, [audit] * 2)
    audit(client, None)
    assert int(client("GET transfers")) == 4 * (40 * 40 + 100)


def test_queues_lose_and_double_nothing(node, client):
    """Elements enter at `in`, may pass through `a` and `b`, and leave from any of the three."""
    sent, received = [], []

    def produce(client, rng):
        name = rng.getrandbits(32)
        for batch in range(ELEMENTS_PER_PRODUCER // 2):
            elements = [b"%d:%d:%d" % (name, batch, n) for n in range(2)]
            pushes = [["RPUSH", rng.choice(["in", "in", "a"]), element] for element in elements]
            client.pipeline(rng.choice([pushes, ["MULTI", *pushes, "EXEC"]]))
            sent.extend(elements)

    def move_command(rng, timeout):
        return f"BLMOVE {rng.choice(['in a', 'a b', 'in b', 'b in'])} LEFT RIGHT {timeout}"

    def move(client, rng):
        client(move_command(rng, 0.002))

    def move_and_hang_up(_, rng):
        with node.client() as leaving:
            leaving("PING")
            leaving.send(move_command(rng, 0))

    def consume(client, rng):
        reply = client(rng.choice(["BLPOP b a 0.001", "BRPOP b 0.003", "BLPOP none b in 0.002"]))
        received.extend(reply[1:])

    run_together(node, [produce] * 4, [move, consume] * 4 + [move_and_hang_up])
    wait_until(lambda: client.info("clients")["total_blocking_keys"] == "0")
    left = client.pipeline(["MULTI", *(f"LRANGE {key} 0 -1" for key in ("in", "a", "b")), "EXEC"])
    assert received
    assert sorted(received + sum(left[-1], [])) == sorted(sent)


def test_no_push_goes_unnoticed(node):
    """Each waiter has one element coming, on either of its keys, and no timeout to rescue it."""
    def exchange(waiter, rng):
        pusher, name = node.client(), rng.getrandbits(32)
        for turn in range(300):
            key = f"{name}:{turn % 2}"
            waiter.send(f"BLPOP {name}:0 {name}:1 0")
            pusher.send("LPUSH", key, turn)
            assert (waiter.reply(), pusher.reply()) == ([key.encode(), b"%d" % turn], 1)

    run_together(node, [exchange] * 6, [])


@pytest.mark.parametrize("before, second", [
    (["ACL SETUSER reader on nopass ~* +get", "AUTH reader any"], "SET {k} v"),
    (["CLIENT PAUSE 60000 WRITE"], "SET {k} v"),
    ([], "BLPOP {k}list 0")], ids=["refused", "paused", "blocked"])
def test_a_slot_is_given_up_when_the_next_request_for_it_does_not_finish(
        start_node, variant, before, second):
    node = start_node(variant)
    first, *others = (node.client() for _ in range(5))
    first.pipeline(before)
    first.send_raw(encode("GET {k}") + encode(second) + encode("GET {k}"))
    assert first.reply() is None
    assert [other("GET {k}") for other in others] == [None] * 4
    assert others[0]("CLIENT UNPAUSE") == "OK"
