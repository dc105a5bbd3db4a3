"""Where the files, replication and shutdown meet: no step may lose what an earlier one kept."""

import contextlib
import time

import pytest

from disks import crash, fill_disk, run_all, start_on_small_disk, wait_for_disk
from replication import Proxy, assert_same_data, field, follow, sync_counts
from resp import Error
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")


@pytest.fixture
def start(start_node, variant):
    return lambda **settings: start_node(variant, enable_debug_command="yes", **settings)


def test_a_full_copy_is_saved_by_the_rules(start):
    primary, replica = start(), start(save=[1, 1])
    primary.client()("SET k v")
    follow(client := replica.client(), primary)
    client("REPLICAOF NO ONE")
    wait_until((replica.directory / "dump.rdb").exists, "the copy to be saved")
    assert crash(replica)("GET k") == b"v"


@contextlib.contextmanager
def emptied_for_a_copy_that_fails(primary, replica):
    source, client = primary.client(), replica.client()
    assert source("DEBUG POPULATE 10000 old 1000") == "OK"
    with contextlib.closing(Proxy(replica, primary)) as proxy:
        follow(client, proxy)
        source.pipeline(["SET k v", "WAIT 1 0"])
        wait_for_disk(client)
        client("SAVE")
        client("CONFIG", "SET", "maxmemory", client.info("memory")["used_memory"])
        proxy.refusing = True
        crash(primary)("DEBUG POPULATE 10000 new")
        proxy.budget, proxy.refusing = 2000, False
        wait_until(lambda: str(client("GET k")).startswith("LOADING"), "the old data to go")
        proxy.refusing = True
        proxy.cut()
        wait_until(lambda: client("DBSIZE") == 0, "the copy to fail")
        client("CONFIG SET maxmemory 0")  # The old data may not have been freed yet.
        yield client


def test_a_replica_emptied_for_a_copy_claims_no_offset(start):
    """Sentinel promotes the replica with the highest one."""
    with emptied_for_a_copy_that_fails(start(), start()) as client:
        assert field(client, "slave_repl_offset") == "0"


@pytest.mark.parametrize("settings", [{"save": [3600, 1]}, {"appendonly": "yes"}], ids=str)
def test_a_replica_emptied_for_a_copy_keeps_its_files(start, settings):
    replica = start(**settings)
    with emptied_for_a_copy_that_fails(start(), replica):
        replica.stop()
    replica.start()
    assert replica.client()("DBSIZE") == 10001


def test_an_emptied_replica_saves_again_once_it_is_promoted(start):
    replica = start(appendonly="yes")
    with emptied_for_a_copy_that_fails(start(), replica) as client:
        run_all(client, ["REPLICAOF NO ONE", "SET mine 1", "WAITAOF 1 0 0"])
    assert crash(replica)("KEYS *") == [b"mine"]


def test_shutdown_does_not_drop_writes_that_the_aof_lacks(start_node, variant):
    node, folder = start_on_small_disk(start_node, variant, appendonly="yes")
    client = node.client()
    ballast = fill_disk(folder)
    assert client("SET", "k", "v" * 10_000) == "OK"
    assert client("SHUTDOWN") == Error("ERR Errors trying to SHUTDOWN. Check logs.")
    ballast.unlink()
    wait_until(lambda: client("SET j 1") == "OK", "writes to be taken again")


def test_shutdown_does_not_wait_for_a_stalled_copy(start):
    node = start(rdbcompression="no")
    client = node.client()
    assert client("DEBUG POPULATE 400 key 100000") == "OK"
    with node.connect() as stalled:
        stalled.sendall(b"REPLCONF capa eof\r\nPSYNC ? -1\r\n")
        wait_until(lambda: client.info("persistence")["current_save_keys_total"] == "400")
        client("CONFIG SET appendonly yes")
        client.send("SHUTDOWN NOW")
        assert node.process.wait(30) == 0
    node.settings["appendonly"] = "yes"
    node.start()
    assert node.client()("DBSIZE") == 400


def test_a_files_history_id_must_be_one(start):
    node = start(rdbchecksum="no", rdbcompression="no")
    follow(start().client(), node)
    old_id = field(node.client(), "master_replid").encode()
    node.client()("SAVE")
    node.stop()
    path = node.directory / "dump.rdb"
    path.write_bytes(path.read_bytes().replace(old_id, b"\r\nplanted:1\r\n".ljust(40, b"x")))
    node.start()
    assert field(node.client(), "master_replid2") == "0" * 40


def test_a_write_that_finds_its_source_expired_does_so_in_the_file_too(start):
    """A pause, or a shutdown, keeps expired keys, and may begin while a write is running."""
    client = start(appendonly="yes").client()
    run_all(client, ["DEBUG SET-ACTIVE-EXPIRE 0", "SADD live a", "SADD old b",
                     "PEXPIRE old 50"])
    expiry_ms = client("PEXPIRETIME old")
    wait_until(lambda: time.time() * 1000 > expiry_ms + 10)
    run_all(client, ["MULTI", "CLIENT PAUSE 1 WRITE", "SUNIONSTORE copy live old", "EXEC"])
    assert client.pipeline(["SCARD copy", "DEBUG LOADAOF", "SCARD copy"]) == [1, "OK", 1]


def test_a_lower_string_limit_refuses_no_write_that_was_taken(start):
    primary, replica = start(appendonly="yes"), start(proto_max_bulk_len="1mb").client()
    follow(replica, primary)
    client = primary.client()
    run_all(client, ["SETRANGE s 2000000 x", "APPEND s y", "SETBIT b 16000000 1"])
    assert_same_data(client, replica)
    assert sync_counts(client) == (1, 0)
    digest = client("DEBUG DIGEST")
    client.pipeline(["CONFIG SET proto-max-bulk-len 1mb", "DEBUG LOADAOF"])
    assert client("DEBUG DIGEST") == digest


@pytest.mark.parametrize("command, copies", [("SET own 1", 2), ("PUBLISH channel hello", 1)])
def test_a_promoted_replica_passes_on_its_own_writes(start, command, copies):
    middle_node = start(replica_read_only="no")
    middle, last = middle_node.client(), start().client()
    follow(middle, start())
    follow(last, middle_node)
    run_all(middle, [command, "REPLICAOF NO ONE", "INCR own"])
    assert_same_data(middle, last)
    assert sync_counts(middle)[0] == copies


def test_a_write_after_replicaof_in_a_transaction_does_not_stay(start):
    old_node, new_node = start(), start()
    old, new = old_node.client(), new_node.client()
    follow(new, old_node)
    new("REPLICAOF NO ONE")
    run_all(old, ["MULTI", ["REPLICAOF", new_node.host, new_node.port], "SET stray 1", "EXEC"])
    assert_same_data(new, old)
