"""maxmemory and its policies."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from waiting import wait_until

MIB = 1 << 20
VALUE = "v" * 1000

pytestmark = pytest.mark.variants("sockets-4")


def used(client):
    return int(client.info("memory")["used_memory"])


def write(client, prefix, count, *options, first=0):
    replies = client.pipeline(["SET", f"{prefix}{i}", VALUE, *options]
                              for i in range(first, first + count))
    assert set(replies) == {"OK"}


def surviving(client, prefix, count):
    return client("EXISTS", *(f"{prefix}{i}" for i in range(count))) / count


def squeeze(client, policy, by):
    """Lowers the limit, and waits for the eviction that this alone starts."""
    limit = used(client) - by
    assert client("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", limit) == "OK"
    wait_until(lambda: used(client) < limit + MIB // 8, "eviction")


@pytest.fixture
def own(start_node, variant):
    """A fresh node, whose memory no other test has used."""
    return start_node(variant).client()


def test_noeviction_refuses_writes_and_loses_nothing(own):
    write(own, "k", 2000)
    own("CONFIG", "SET", "maxmemory", used(own) - MIB)
    assert own("SET new 1") == own("APPEND k0 x")
    assert own("SET new 1").startswith("OOM command not allowed")
    assert own("GET k0") == VALUE.encode()
    assert own("DEL", *(f"k{i}" for i in range(2000))) == 2000
    wait_until(lambda: own("SET new 1") == "OK")


@pytest.mark.parametrize("policy", ["lru", "lfu", "lrm", "random", "ttl"])
def test_volatile_policies_spare_keys_without_expiry(own, policy):
    write(own, "lasting", 2000)
    write(own, "volatile", 2000, "EX", 1000)
    squeeze(own, f"volatile-{policy}", MIB)
    assert 0.2 < surviving(own, "volatile", 2000) < 0.7
    own("CONFIG SET maxmemory 1")
    wait_until(lambda: own("SET new 1").startswith("OOM") and own("DEL new") is not None)
    assert surviving(own, "lasting", 2000) == 1


def test_volatile_ttl_takes_what_expires_first(own):
    write(own, "soon", 2000, "EX", 1000)
    write(own, "late", 2000, "EX", 100000)
    squeeze(own, "volatile-ttl", MIB)
    assert surviving(own, "late", 2000) > 0.95


@pytest.mark.parametrize("policy, spared", [("allkeys-lru", "read"), ("allkeys-lfu", "read"),
                                            ("allkeys-lrm", "written")])
def test_the_least_used_keys_go_first(own, policy, spared):
    own("CONFIG", "SET", "maxmemory-policy", policy, "lfu-decay-time", 0)
    # The cold keys come first, so that no tick of the clock leaves others older than they are.
    for prefix in ("cold", "read", "written"):
        write(own, prefix, 2000)
    time.sleep(1.01)  # Recency has a resolution of one second.
    write(own, "written", 2000)
    own.pipeline(["STRLEN", f"read{i}"] for i in range(2000))
    squeeze(own, policy, MIB)
    assert surviving(own, spared, 2000) > 0.95
    assert surviving(own, "cold", 2000) < 0.85


def test_one_hash_tag_and_other_databases_give_up_their_share(own):
    write(own, "{tag}", 6000)
    write(own, "spread", 1000)
    own("SELECT 3")
    write(own, "other", 1000)
    squeeze(own, "allkeys-random", 4 * MIB)
    assert 0.3 < surviving(own, "other", 1000) < 0.7
    own("SELECT 0")
    assert 0.3 < surviving(own, "spread", 1000) < 0.7
    assert 0.3 < surviving(own, "{tag}", 6000) < 0.7


@pytest.mark.variants("sockets-1", "sockets-4", "dpdk-4")
def test_many_writers_of_mixed_sizes_stay_near_the_limit(start_node, variant):
    node = start_node(variant, maxmemory_policy="allkeys-lru")
    client = node.client()
    limit = used(client) + 32 * MIB
    client("CONFIG", "SET", "maxmemory", limit)

    def overfill(seed):
        chance, writer, peak = random.Random(seed), node.client(), 0
        for _ in range(20):
            sizes = [int(2 ** chance.uniform(3, 16)) for _ in range(100)]
            replies = writer.pipeline(["SET", chance.random(), b"x" * size] for size in sizes)
            assert set(replies) == {"OK"}
            peak = max(peak, used(writer))
        return peak

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(overfill, range(8))) < limit + 4 * MIB
    assert int(client.info("stats")["evicted_keys"]) > 1000
    assert used(client) > limit - 8 * MIB
