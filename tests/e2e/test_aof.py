"""The append-only file."""

import random
import shutil
import threading
import time

import pytest

from disks import (SAMPLE, contents, copy_files, crash, files_in, fill_disk, redis_check, refusal,
                   run_all, start_on_small_disk, wait_for_disk)
from resp import Error, encode
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")
ON = {"appendonly": "yes", "enable_debug_command": "yes"}
ALWAYS = {**ON, "appendfsync": "always"}
MANIFEST = "appendonlydir/appendonly.aof.manifest"
FIRST_INCREMENT = "appendonlydir/appendonly.aof.1.incr.aof"


def text_of(*commands):
    return b"".join(map(encode, commands))


@pytest.mark.variants("sockets-1", "dpdk-4")
@pytest.mark.parametrize("preamble", ["yes", "no"])
def test_files_go_both_ways_with_redis(start_node, start_redis, variant, preamble):
    settings = {**ALWAYS, "aof_timestamp_enabled": "yes", "aof_use_rdb_preamble": preamble}
    node = start_node(variant, **settings)
    redis = start_redis(**settings)
    for source, target in ((node, redis), (redis, node)):
        client = source.client()
        run_all(client, ["FLUSHALL", "FUNCTION FLUSH", *SAMPLE, "SELECT 3", "SET a 1",
                         "BGREWRITEAOF"])
        wait_for_disk(client)
        run_all(client, [["SET", "from", source.port], "SELECT 0", *SAMPLE[:9], *SAMPLE[13:-1]])
        redis_check("aof", node.directory / MANIFEST)
        target.stop()
        copy_files(source, target)
        target.start()
        assert contents(target) == contents(source)
        assert list(source.directory.glob(f"*/*.base.{'rdb' if preamble == 'yes' else 'aof'}"))


def test_it_can_be_turned_on_and_off_and_keeps_only_current_files(start_node, variant):
    node = start_node(variant, enable_debug_command="yes")
    client = node.client()
    run_all(client, [*SAMPLE, "CONFIG SET appendonly yes", "INCR counter"])
    wait_for_disk(client)
    run_all(client, ["CONFIG SET appendonly no", "SET between 1", "CONFIG SET appendonly yes",
                     "SET after 1"])
    assert wait_for_disk(client)["aof_last_bgrewrite_status"] == "ok"
    run_all(client, ["CONFIG SET auto-aof-rewrite-min-size 1", "CONFIG RESETSTAT",
                     ["SET", "long", "z" * 300_000]])
    wait_until(lambda: client.info("persistence")["aof_rewrites"] != "0", "the automatic rewrite")
    wait_for_disk(client)
    digest = client("DEBUG DIGEST")
    assert client.pipeline(["DEBUG LOADAOF", "DEBUG DIGEST", "FCALL f 0"]) == ["OK", digest, 7]
    listed = (node.directory / MANIFEST).read_text().split()[1::6]
    assert len(listed) == 2
    assert set(files_in(node.directory)) == {MANIFEST, *(f"appendonlydir/{n}" for n in listed)}


def test_a_key_keeps_its_history_through_its_expiry(start_node):
    node = start_node(**ON)
    node.stop()
    (node.directory / FIRST_INCREMENT).write_bytes(text_of(
        "SET kept 1 PXAT 5", "INCR kept", "PERSIST kept", "SET gone 1 PXAT 5", "INCR gone"))
    node.start()
    assert node.client()("MGET kept gone") == [b"2", None]


def test_a_key_that_a_reload_finds_expired_is_deleted_in_the_file_too(start_node):
    client = start_node(**ON).client()
    run_all(client, ["DEBUG SET-ACTIVE-EXPIRE 0", "SET n 10 PX 1", "DEBUG SLEEP 0.005",
                     "DEBUG RELOAD", "INCR n", "DEBUG LOADAOF"])
    assert client("GET n") == b"1"


def test_a_replicas_file_follows_its_full_sync(start_node, variant):
    primary, replica = start_node(repl_diskless_sync_delay=0), start_node(variant, **ON)
    client = primary.client()
    run_all(client, SAMPLE)
    run_all(replica.client(), ["SET stale 1", ["REPLICAOF", primary.host, primary.port]])
    wait_until(lambda: client("WAIT 1 100") == 1, "the sync")
    for db in (5, 0):
        run_all(client, [["SELECT", db], "MULTI", "INCR a", "INCR b", "EXEC"])
        assert client("WAITAOF 0 1 20000") == [0, 1]
    assert crash(replica).pipeline(["INCR a", "DECR a", "WAITAOF 1 0 20000"]) == [2, 1, [1, 0]]
    assert contents(replica) == contents(primary)


def test_an_rdb_file_is_taken_over_when_there_is_no_aof(start_node):
    node = start_node()
    run_all(node.client(), ["SET k v", "SAVE"])
    node.settings["appendonly"] = "yes"
    crash(node)
    (node.directory / "dump.rdb").unlink()
    assert crash(node)("GET k") == b"v"


@pytest.mark.parametrize("preamble", [False, True])
def test_the_older_single_file_becomes_the_base(start_node, preamble):
    node = start_node()
    run_all(node.client(), ["SET n 10", "SAVE"])
    node.stop()
    head = (node.directory / "dump.rdb").read_bytes() if preamble else text_of("SET n 10")
    (node.directory / "appendonly.aof").write_bytes(head + text_of("INCR n", "INCR n")[:-3])
    node.settings.update({"appendonly": "yes", "appendfsync": "always"})
    node.start()
    assert node.client()("INCR n") == 12
    assert crash(node)("GET n") == b"12"
    assert not (node.directory / "appendonly.aof").exists()


@pytest.mark.parametrize("time_ms", [0, -1])
def test_a_replayed_expiry_of_zero_or_less_is_in_the_past(start_node, time_ms):
    node = start_node(**ON)
    node.stop()
    (node.directory / FIRST_INCREMENT).write_bytes(
        text_of("MSET gone 1 kept 1", f"PEXPIREAT gone {time_ms}"))
    node.start()
    assert node.client()("MGET gone kept") == [None, b"1"]


def test_a_tail_cut_at_any_byte_loads_whole_transactions(start_node):
    node = start_node(**ALWAYS)
    client, path = node.client(), node.directory / FIRST_INCREMENT
    states = []
    for commands in (["SET a 1"], ["MULTI", "INCR a", "INCR b", "EXEC"], ["INCR b"]):
        run_all(client, commands)
        states.append((path.stat().st_size, client("MGET a b")))
    whole = path.read_bytes()
    for length in range(states[0][0], len(whole) + 1):
        path.write_bytes(whole[:length])
        size, values = max(state for state in states if state[0] <= length)
        assert client.pipeline(["DEBUG LOADAOF", "MGET a b"]) == ["OK", values]
        assert path.read_bytes() == whole[:size]
    node.stop()
    path.write_bytes(whole[:states[1][0] - 1])
    node.settings["aof-load-truncated"] = "no"
    assert f"offset {states[0][0]}: unexpected end of file" in refusal(node)
    node.settings["aof-load-truncated"] = "yes"
    node.log_path.unlink()
    node.start()
    node.await_log(f"truncated at offset {states[0][0]}")
    assert node.client()("INCR b") == 1
    assert crash(node)("MGET a b") == [b"1", b"1"]


def test_damage_stops_the_start_with_its_offset_and_cause(start_node):
    node = start_node(**ON)
    node.stop()
    good, path = text_of("SET a 1"), node.directory / FIRST_INCREMENT
    for damage, cause in [
            (b"\0\0\0\0", "expected the start of a command"), (b"*2\r\n$3\r\nDELx", "malformed"),
            (text_of("JSON.SET k . 1"), "unknown command 'JSON.SET'"),
            (text_of("EXEC"), "misplaced"),
            (text_of("SET k"), "wrong number of arguments"), (text_of("SHUTDOWN"), "may not run"),
            (text_of("SELECT 99"), "DB index is out of range"),
            (b"*2\r\n$3\r\nDEL\r\n$9001\r\nk\r\n", "a length runs past")]:
        path.write_bytes(good + damage + good)
        message = refusal(node)
        assert f"{FIRST_INCREMENT}: at offset {len(good)}: " in message and cause in message
    path.unlink()
    assert "incr.aof: No such file" in refusal(node)
    manifest = (node.directory / MANIFEST).read_text()
    (node.directory / MANIFEST).write_text(manifest + "file ../x seq 2 type i\n")
    assert "manifest:3: a file's name cannot be a path" in refusal(node)
    (node.directory / MANIFEST).write_text(manifest + "file next seq 2 type i\r\n")
    (node.directory / "appendonlydir/next").write_bytes(good + b"\0\0")
    path.write_bytes(good[:-1])
    assert "other files follow it" in refusal(node)
    path.write_bytes(good)
    node.settings["aof-load-corrupt-tail-max-size"] = 2
    node.start()
    assert node.client()("GET a") == b"1"


class Writer(threading.Thread):
    """Adds to two counters in one transaction until the connection ends."""

    def __init__(self, client, name):
        super().__init__()
        self.client, self.keys, self.acknowledged = client, (f"{name}:a", f"{name}:b"), 0
        self.start()

    def run(self):
        try:
            while True:
                self.acknowledged = self.client.pipeline(
                    ["MULTI", *(["INCR", key] for key in self.keys), "EXEC"])[-1][0]
        except (OSError, AssertionError):
            pass


def test_200_kills_lose_no_acknowledged_write(start_node, variant):
    node = start_node(variant, **ALWAYS)
    chance, client, unfinished_rewrites = random.Random(1), node.client(), 0
    run_all(client, [["MSET", *range(4000)]])
    for _ in range(200):
        writers = [Writer(node.client(), name) for name in range(3)]
        wait_until(lambda: all(writer.acknowledged for writer in writers), "the first writes")
        if chance.random() < 0.7:
            assert not isinstance(client("BGREWRITEAOF"), Error)
        time.sleep(chance.random() ** 2 * 0.03)
        node.kill()
        for writer in writers:
            writer.join()
        unfinished_rewrites += (node.directory / MANIFEST).read_text().count("\n") > 2
        node.close_clients()
        node.start()
        client = node.client()
        for writer in writers:
            first, second = map(int, client("MGET", *writer.keys))
            assert first == second and first - writer.acknowledged in (0, 1)
        assert client("DBSIZE") == 2006
    assert unfinished_rewrites


@pytest.mark.parametrize("policy", ["everysec", "always"])
@pytest.mark.variants("sockets-4", "dpdk-4")
def test_a_full_disk_gives_misconf_until_there_is_room(start_node, variant, policy):
    node, folder = start_on_small_disk(start_node, variant, appendfsync=policy, **ON)
    writer, client = node.client(), node.client()
    ballast = fill_disk(folder)
    writer.send("SET", "k", "v" * 10_000)
    if policy == "always":
        assert writer.read_until_closed() == b""
    wait_until(lambda: client.info("persistence")["aof_last_write_status"] == "err")
    refused = Error("MISCONF Errors writing to the AOF file: No space left on device")
    assert client.pipeline(["SET j 1", "STRLEN k", "BGREWRITEAOF"])[:2] == [refused, 10_000]
    assert wait_for_disk(client)["aof_last_bgrewrite_status"] == "err"
    ballast.unlink()
    wait_until(lambda: client("SET j 1") == "OK", "writes to be taken again")
    assert client.pipeline(["DEBUG LOADAOF", "STRLEN k", "GET j"]) == ["OK", 10_000, b"1"]


def start_with_faulty_fsync(start_node, variant, fault, **settings):
    """strace, as a detached child, tampers with the node's own calls of fdatasync."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    # The leak checker cannot run under a tracer.
    prefix = ["strace", "-D", "-f", "-o", "/dev/null", "-E", "LSAN_OPTIONS=detect_leaks=0",
              "-e", "fdatasync", "-e", f"inject=fdatasync:{fault}"]
    return start_node(variant, prefix=prefix, **settings)


def test_a_failed_fsync_is_never_acknowledged_and_a_rewrite_mends_it(start_node, variant):
    node = start_with_faulty_fsync(start_node, variant, "error=EIO:when=3", **ALWAYS)
    client = node.client()
    with pytest.raises(ConnectionError):
        for _ in range(3):
            assert isinstance(client("INCR n"), int)
    client = node.client()
    count = wait_until(lambda: not isinstance(reply := client("INCR n"), Error) and reply)
    assert client.info("persistence")["aof_rewrites"] == "2"
    assert client.pipeline(["DEBUG LOADAOF", "INCR n"]) == ["OK", count + 1]
    node.await_log("Cannot sync the AOF: Input/output error")


def test_a_slow_disk_makes_writers_wait(start_node, variant):
    node = start_with_faulty_fsync(start_node, variant, "delay_enter=1500000:when=1", **ON)
    client, most = node.client(), 0
    for _ in range(100):
        assert client("SET", "k", bytes(1 << 20)) == "OK"
        most = max(most, int(client.info("persistence")["aof_buffer_length"]))
    assert most < 80 << 20
