"""Memory that deleted keys and members leave between the others is won back."""

import pytest

from sanitizers import not_sanitized
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4")

needs_slabs = not_sanitized("a sanitizer's heap has no slabs to leave half empty")

COUNT = 12000
KINDS = {
    "string": (lambda name: ["SET", name, name], lambda name: ["DEL", name]),
    "expiring": (lambda name: ["SET", name, "v", "EX", 1000], lambda name: ["DEL", name]),
    "set": (lambda name: ["SADD", "k", name], lambda name: ["SREM", "k", name]),
    "timed-hash": (lambda name: ["HSETEX", "k", "EX", 1000, "FIELDS", 1, name, "v"],
                   lambda name: ["HDEL", "k", name]),
    "list": (lambda name: ["RPUSH", name[-8:], name, name[:100]],
             lambda name: ["DEL", name[-8:]]),
    "zset": (lambda name: ["ZADD", "k", 0, name], lambda name: ["ZREM", "k", name]),
}


def spare_bytes(client):
    memory = client.info("memory")
    return int(memory["allocator_active"]) - int(memory["allocator_allocated"])


@needs_slabs
@pytest.mark.parametrize("kind", KINDS)
def test_survivors_are_moved_together_and_stay_whole(start_node, variant, kind):
    add, remove = KINDS[kind]
    client = start_node(variant, activedefrag="no").client()
    names = [f"{i:01000}" for i in range(COUNT)]
    client.pipeline(map(add, names))
    client.pipeline(remove(name) for i, name in enumerate(names) if i % 4)
    digest, spare = client("DEBUG DIGEST"), spare_bytes(client)
    assert client.info("stats")["active_defrag_hits"] == "0"

    client("CONFIG SET activedefrag yes")
    wait_until(lambda: spare_bytes(client) < spare - COUNT * 1000 // 2)
    assert client("DEBUG DIGEST") == digest
    assert client.pipeline(map(remove, names[::4])) == [1] * (COUNT // 4)
    assert client("DBSIZE") == 0


@needs_slabs
def test_nothing_moves_under_a_snapshot(start_node, variant):
    node = start_node(variant, activedefrag="no", rdbcompression="no")
    client, stalled = node.client(), node.client()
    names = [f"{i:01000}" for i in range(COUNT)]
    client.pipeline(["SADD", "k", name] for name in names)
    client.pipeline(["SREM", "k", name] for i, name in enumerate(names) if i % 4)
    client.pipeline(["SETRANGE", i, 1 << 20, "x"] for i in range(48))
    stalled("REPLCONF capa eof")
    stalled.send("SYNC")
    wait_until(lambda: client.info("persistence")["current_save_keys_total"] != "0", "the cut")
    client("CONFIG SET activedefrag yes")
    wait_until(lambda: client.info("memory")["active_defrag_running"] != "0", "a pass to be due")
    assert client.info("stats")["active_defrag_hits"] == "0"
    stalled.close()
    wait_until(lambda: client.info("stats")["active_defrag_hits"] != "0", "the pass")
