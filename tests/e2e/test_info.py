"""What INFO, LATENCY and the log say, each against the activity that it reports."""

import collections

import pytest

from replication import follow
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4")


def test_no_field_appears_twice(client):
    lines = client("INFO everything").decode().splitlines()
    names = collections.Counter(line.split(":")[0] for line in lines if line)
    assert [name for name, count in names.items() if count > 1] == []


def test_subexpiry_counts_hashes_with_fields_that_expire(client):
    def subexpiry():
        return int(client("INFO keyspace").split(b"subexpiry=")[1])

    client.pipeline(["HSETEX a EX 100 FIELDS 2 f v g v", "HSETEX b EX 100 FIELDS 1 f v",
                     "HSET plain f v", "SET string v EX 100", "XADD stream IDMP p i * f v",
                     "COPY a c", "RENAME b d"])
    assert subexpiry() == 3
    client.pipeline(["SET a v", "DEL c"])
    assert subexpiry() == 1
    client("HPERSIST d FIELDS 1 f")
    assert subexpiry() == 0


def test_memory_of_clients_includes_queued_commands(node, client):
    idle = [node.client() for _ in range(300)]
    idle[-1].pipeline(["MULTI", ["SET", "k", b"x" * 3_000_000]])
    wait_until(lambda: int(client.info("memory")["mem_clients_normal"]) > 3_000_000)
    idle[-1].close()
    wait_until(lambda: int(client.info("memory")["mem_clients_normal"]) < 1_000_000)


def test_memory_shows_the_limit(client):
    client("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lfu")
    memory = client.info("memory")
    assert (memory["maxmemory_human"], memory["maxmemory_policy"]) == ("1.00G", "allkeys-lfu")


def test_a_refused_exec_counts_as_execabort(client):
    client.pipeline(["CONFIG RESETSTAT", "MULTI", "EXEC x"])
    assert client("INFO errorstats").split()[2:] == [b"errorstat_EXECABORT:count=1"]
    assert int(client.info("stats")["total_error_replies"]) == 1


def test_active_expiry_is_counted(client):
    client.pipeline(["CONFIG RESETSTAT", "SET k v PX 1"])
    wait_until(lambda: int(client.info("stats")["expired_keys_active"]) == 1)


def test_a_long_eviction_is_a_latency_spike(start_node, variant):
    client = start_node(variant, enable_debug_command="yes").client()
    client("DEBUG POPULATE 100000")
    client("CONFIG SET latency-monitor-threshold 1 maxmemory-eviction-tenacity 100 "
           "maxmemory-policy allkeys-lru maxmemory 1")
    wait_until(lambda: client("LATENCY HISTORY eviction-cycle"))


def test_a_large_consumer_group_is_freed_in_the_background(client):
    client.pipeline(["XGROUP CREATE s g 0 MKSTREAM", *["XADD s * f v"] * 1000,
                     "XREADGROUP GROUP g c STREAMS s >"])
    wait_until(lambda: int(client.info("memory")["lazyfree_pending_objects"]) == 0)
    freed = int(client.info("memory")["lazyfreed_objects"])
    assert client("XGROUP DESTROY s g") == 1
    wait_until(lambda: int(client.info("memory")["lazyfreed_objects"]) == freed + 1)


@pytest.mark.variants("sockets-1")
def test_the_log_can_hide_the_text_of_an_error(start_node, variant):
    primary = start_node(variant)
    replica = start_node(variant, hide_user_data_from_log="yes", replica_read_only="no")
    follow(replica.client(), primary)
    replica.client()("SET list string")
    primary.client()("RPUSH list a")
    wait_until(lambda: "has failed here: -WRONGTYPE\n" in replica.log())
