"""Everything that crosses lcores, all at once. Under a sanitizer this looks for races too."""

import contextlib
import time

import pytest

from resp import Client, Error
from test_concurrency import run_together
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4", "dpdk-4")

ROUNDS = 250
ACCOUNTS = [f"account:{n}" for n in range(8)]
TRANSFER = "redis.call('decr', ARGV[1]) return redis.call('incr', ARGV[2])"
# Long enough to keep the network alive, and to be reported as busy.
LONG_SCRIPT = """redis.call('get', KEYS[1])
    local start = os.clock() while os.clock() - start < 0.004 do end"""

EXCLUSIVE = [
    "KEYS account:*", "CLIENT LIST", "LATENCY RESET", "CONFIG SET maxmemory-samples 6",
    "CONFIG SET notify-keyspace-events KEA", "CONFIG SET maxmemory-policy volatile-lfu",
    "CONFIG SET maxmemory-policy volatile-ttl", "ACL SETUSER guest on nopass ~* &* +@all",
    "CLIENT KILL USER guest", "ACL DELUSER guest", "SWAPDB 1 2", "FLUSHDB", "FLUSHDB ASYNC",
    "SCRIPT FLUSH", "CLIENT PAUSE 1 WRITE", "PUBSUB CHANNELS", "DEBUG SLEEP 0.002",
    "INFO everything"]
VISITS = [
    "AUTH guest any", "HELLO 3", "SELECT 1", "WATCH cache:1 account:1", "MULTI", "EXEC", "DISCARD",
    "RESET", "SUBSCRIBE news", "PSUBSCRIBE __key*", "PUBLISH news x", "CLIENT TRACKING ON",
    "CLIENT TRACKING ON BCAST", "GET cache:1", "GET account:2", "BLPOP queue other 0", "MONITOR",
    "BLMOVE queue other LEFT LEFT 0.001", "LPUSH queue x", "RANDOMKEY", "SCAN 0", "QUIT"]


def is_busy(reply):
    return isinstance(reply, Error) and "BUSY" in reply


def transfer(client, rng):
    for _ in range(ROUNDS):
        payer, payee = rng.sample(ACCOUNTS, 2)
        client.pipeline([["EVAL", TRANSFER, 0, payer, payee],
                         ["EVAL", TRANSFER, 2, payer, payee, payee, payer]])
        balances = client("MGET", *ACCOUNTS)
        assert is_busy(balances) or sum(map(int, balances)) == 0


def fill(client, rng):
    """Writes keys that expire or are evicted, in the databases that others flush and swap."""
    for _ in range(ROUNDS):
        key = f"cache:{rng.randrange(2000)}"
        client.pipeline([f"SELECT {rng.randrange(4)}", ["SET", key, "x" * 60000, "EX", 1000],
                         f"SET brief:{key} x PX 1", f"HSETEX hash:{key} PX 2 FIELDS 1 f v",
                         f"GET {key}"])


def administer(client, rng):
    if client("SELECT 1") == "OK":
        client.pipeline(rng.choices(EXCLUSIVE, k=2))


def run_long_script(client, rng):
    client(rng.choice(["EVAL", "EVAL_RO"]), LONG_SCRIPT, 1, rng.choice(ACCOUNTS))
    time.sleep(0.01)


def test_everything_at_once(start_node, variant):
    node = start_node(variant, enable_debug_command="yes", maxmemory_policy="volatile-lru")
    client = node.client()

    def visit(pacer, rng):
        # A visitor does not wait for its replies, so this keeps their requests from piling up.
        for _ in range(3):
            pacer("PUBSUB CHANNELS")
        with contextlib.suppress(ConnectionError), Client(node.connect()) as visitor:
            visitor.send_raw("\r\n".join([*rng.choices(VISITS, k=6), ""]).encode())
            visitor.socket.settimeout(0.005)
            with contextlib.suppress(TimeoutError):
                for _ in range(rng.randrange(8)):
                    visitor.socket.recv(65536)

    client("MSET", *(word for account in ACCOUNTS for word in (account, 0)))
    client("CONFIG", "SET", "maxmemory", int(client.info("memory")["used_memory"]) + (8 << 20),
           "busy-reply-threshold", 2)
    run_together(node, [transfer, fill] * 3, [administer, run_long_script, visit, visit])

    assert sum(map(int, client("MGET", *ACCOUNTS))) == 0
    stats = client.info("stats")
    assert int(stats["evicted_keys"]) and int(stats["expired_keys"])
    node.close_clients()
    client = node.client()
    idle = {"connected_clients": "1", "blocked_clients": "0", "total_blocking_keys": "0",
            "pubsub_clients": "0", "tracking_clients": "0", "total_watched_keys": "0"}
    wait_until(lambda: idle.items() <= client.info("clients").items(), "every client to be gone")
