"""DEBUG and MEMORY."""

import select
import time

import pytest

from resp import Error
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")

LATER_MS = 4_102_444_800_000
DATA = ["SET string x", "RPUSH list 1 b c", "SADD set 1 2", "ZADD zset 1 a", "HSET hash a x b y",
        "XADD stream 1-1 a b"]


def test_debug_is_off_by_default(start_node):
    client = start_node().client()
    assert client("DEBUG POPULATE 1").startswith("ERR DEBUG command not allowed")
    assert isinstance(client("CONFIG SET enable-debug-command yes"), Error)
    assert client("DBSIZE") == 0


@pytest.mark.variants("sockets-1", "dpdk-1")
def test_local_debug_excludes_the_dpdk_port(start_node, variant):
    reply = start_node(variant, enable_debug_command="local").client()("DEBUG DIGEST")
    assert isinstance(reply, Error) == (variant.driver == "dpdk")


def test_replies_equal_redis(compare):
    types = "string integer double bignum null array set map verbatim true false push other"
    compare(*(f"DEBUG PROTOCOL {name}" for name in types.split()),
            "DEBUG DIGEST", "DEBUG DIGEST-VALUE", "DEBUG DIGEST-VALUE a b", "DEBUG DIGEST x",
            "DEBUG", "DEBUG nothing", "DEBUG SLEEP", "DEBUG SLEEP x", "DEBUG SLEEP -1",
            "DEBUG OBJECT a", "SET key:3 mine", "DEBUG POPULATE 70", "DEBUG POPULATE 3 cut 3",
            "DEBUG POPULATE 3 padded 5000", "DEBUG POPULATE -1", "DEBUG POPULATE 1 a x",
            "MULTI", "SET a 1", "DEBUG POPULATE 2 queued", "EXEC",
            "MEMORY", "MEMORY x", "MEMORY USAGE none", "MEMORY USAGE none SAMPLES 0",
            "MEMORY USAGE a SAMPLES -1", "MEMORY USAGE a SAMPLES x", "MEMORY USAGE a SAMPLES",
            "MEMORY PURGE")


def test_populate_refuses_more_than_the_machine_holds(client):
    assert "would not fit" in client(f"DEBUG POPULATE {2**60}")
    assert "would not fit" in client(f"DEBUG POPULATE 1 key {2**63 - 1}")
    assert client("DBSIZE") == 0


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_sleep_stops_every_lcore(node, client):
    """No reader runs between the log line, which comes just before the sleep, and its end."""
    readers = [node.client() for _ in range(8)]
    started = time.monotonic()
    client.send_raw(b"MULTI\r\nDEBUG SLEEP 0\r\nDEBUG LOG asleep\r\nDEBUG SLEEP 0.3\r\nEXEC\r\n")
    wait_until(lambda: "asleep" in node.log(), "the sleep to begin")
    for reader in readers:
        reader.send("PING")
    select.select([reader.socket for reader in readers], [], [], 10)
    assert time.monotonic() - started >= 0.3
    assert [reader.reply() for reader in readers] == ["PONG"] * 8


def test_active_expiry_can_be_stopped(client):
    client.pipeline(["DEBUG SET-ACTIVE-EXPIRE 0", "SET a 1 PX 1", "DEBUG SLEEP 0.01"])
    time.sleep(0.2)
    kept = client.pipeline(["DBSIZE", "DEBUG OBJECT a", "DEBUG SET-ACTIVE-EXPIRE 1"])
    assert kept[0] == 1 and " encoding:int " in kept[1]
    wait_until(lambda: client("DBSIZE") == 0, "the key to be removed")


def test_digest_ignores_form_order_and_lcores(client, start_node):
    other = start_node(enable_debug_command="yes", hash_max_listpack_entries=0,
                       set_max_intset_entries=0, set_max_listpack_entries=0,
                       zset_max_listpack_entries=0, list_max_listpack_size=1).client()
    for connection, step in ((client, 1), (other, -1)):
        connection.pipeline([*DATA, "DEBUG POPULATE 1000"])
        for n in range(50)[::step]:
            connection.pipeline([f"SADD set {n}", f"HSET hash {n} {n}", f"ZADD zset {n}.5 {n}"])
    assert client("OBJECT ENCODING zset") != other("OBJECT ENCODING zset")
    assert client("DEBUG DIGEST") == other("DEBUG DIGEST") != "0" * 40


def test_digest_sees_every_change(client):
    changes = [
        "PING", "APPEND string x", f"PEXPIREAT string {LATER_MS}",
        f"PEXPIREAT string {LATER_MS + 1}", "RENAME string renamed", "MOVE renamed 1",
        "LMOVE list list LEFT RIGHT", "SADD set 3", "ZINCRBY zset 0.001 a", "HSET hash a y b x",
        f"HPEXPIREAT hash {LATER_MS} FIELDS 1 a", f"HPEXPIREAT hash {LATER_MS + 1} FIELDS 1 a",
        "XADD stream 2-1 a b", "XGROUP CREATE stream group 0", "XSETID stream 9-9",
        "XREADGROUP GROUP group me STREAMS stream >", "XACK stream group 1-1",
    ]
    client.pipeline(DATA)
    seen = set()
    for change in changes:
        reply, digest = client.pipeline([change, "DEBUG DIGEST"])
        assert not isinstance(reply, Error) and digest not in seen, change
        seen.add(digest)


def test_value_digest_ignores_the_name_but_not_the_type(client):
    client.pipeline(["SET a x", "SET b x", "RPUSH c x", "SADD d x"])
    a, b, c, d = client("DEBUG DIGEST-VALUE a b c d")
    assert a == b and len({a, c, d}) == 3


def test_log_keeps_a_message_on_one_line(node, client):
    assert client("DEBUG", "LOG", "first\nsecond") == "OK"
    wait_until(lambda: "second" in node.log(), "the line to be written")
    assert any("DEBUG LOG: first" in line and "second" in line for line in node.log().splitlines())


def test_help_lists_each_action(client):
    assert {"DIGEST", "SLEEP seconds", "HELP"} <= set(client("DEBUG HELP"))


def test_memory_usage_adds_up_to_what_the_node_uses(node):
    client = node.client(3)
    client("SET warm up")
    before = client("MEMORY STATS")
    client("DEBUG POPULATE 2000 key 10000")
    after = client("MEMORY STATS")
    grown = after[b"total.allocated"] - before[b"total.allocated"]
    assert after[b"keys.count"] == 2001
    assert 2000 * client("MEMORY USAGE key:7") == pytest.approx(grown, rel=0.1)


def test_doctor_reports_a_peak(start_node):
    client = start_node(enable_debug_command="yes").client()
    assert b"at the peak" not in client("MEMORY DOCTOR")
    client.pipeline(["DEBUG POPULATE 64 key 1000000", "INFO memory", "FLUSHALL SYNC"])
    wait_until(lambda: b"at the peak" in client("MEMORY DOCTOR"), "the data to be freed")
    assert client("MEMORY MALLOC-STATS")
