"""The RDB file: snapshots, save rules, start-up and shutdown."""

import os
import pathlib
import random
import signal
import subprocess

import pytest

from disks import (SAMPLE, contents, copy_files, crash, files_in, fill_disk, redis_check, refusal,
                   run_all, start_on_small_disk, wait_for_disk)
from resp import Client, Error, as_dict, encode
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")
DEBUG = {"enable_debug_command": "yes"}
HOURLY = {"save": [3600, 1]}
SHUTDOWN_FAILED = Error("ERR Errors trying to SHUTDOWN. Check logs.")


def test_commands_answer_as_redis_does(compare):
    compare("SET k v", "SAVE", "SAVE x", "BGSAVE x", "BGSAVE SCHEDULE x", "LASTSAVE x", "MULTI",
            "SAVE", "EXEC", ["CONFIG", "SET", "save", "1000 2 3000 0"], "CONFIG GET save",
            "CONFIG SET save 1", ["CONFIG", "SET", "save", "0 1"], ["CONFIG", "SET", "save", ""],
            "CONFIG SET dbfilename x", "CONFIG SET appenddirname x", "CONFIG SET appendfsync x",
            ["CONFIG", "SET", "shutdown-on-sigint", "now nosave"], "CONFIG GET shutdown-on-sigint",
            ["CONFIG", "SET", "shutdown-on-sigint", "save nosave"],
            "CONFIG SET shutdown-on-sigint x", "DEBUG RELOAD", "GET k")


@pytest.mark.variants("sockets-1", "dpdk-4")
def test_files_go_both_ways_with_redis(start_node, start_redis, variant):
    node, redis = start_node(variant), start_redis()
    for source, target in ((node, redis), (redis, node)):
        run_all(source.client(), ["FLUSHALL", "FUNCTION FLUSH", *SAMPLE,
                                  ["SET", "from", source.port], "SAVE"])
        redis_check("rdb", node.directory / "dump.rdb")
        target.stop()
        copy_files(source, target)
        target.start()
        assert contents(target) == contents(source)


def disturbances(chance):
    def key():
        return f"key:{chance.randrange(300_000)}"
    for _ in range(400):
        yield chance.choice([
            ["SET", key(), "new"], ["APPEND", key(), "x"], ["DEL", key()], ["EXPIRE", key(), 999],
            ["RENAME", key(), key()], ["MOVE", key(), chance.randrange(3)], ["SET", f"n{key()}", 1],
            ["COPY", key(), key(), "REPLACE"], ["SWAPDB", 0, chance.randrange(3)],
            ["SELECT", chance.randrange(3)], "LPOP list 10", "SPOP set 10", "ZPOPMIN zset 10",
            "HSET hash 7 new", "SETRANGE blob 5 new", "RENAME list other", "XADD stream * f v"])


def test_a_snapshot_is_the_data_at_its_command(start_node, variant):
    node = start_node(variant, **DEBUG)
    clients, members = [node.client() for _ in range(4)], range(20_000)
    first, chance = clients[0], random.Random(1)
    pairs = [word for member in members for word in (member, f"m{member}")]
    run_all(first, [
        "DEBUG POPULATE 300000", ["RPUSH", "list", *members], ["SADD", "set", *members],
        ["ZADD", "zset", *pairs], ["HSET", "hash", *pairs], "SETRANGE blob 1000000 x",
        "XADD stream 1 f v", "SELECT 1", "DEBUG POPULATE 30000", "SELECT 0"])
    # FLUSHALL would call a BGSAVE off, so the databases are emptied in turn.
    flush = [command for db in (2, 1, 0) for command in (f"SELECT {db}", "FLUSHDB ASYNC")]
    for ending in ([], [], flush):
        # The snapshot that is checked meets entries that were made and moved under the one before.
        for _ in range(2):
            before, _ = first.pipeline(["DEBUG DIGEST", "SELECT 0"])
            loads = [list(disturbances(chance)) for _ in clients]
            assert first.pipeline(["BGSAVE", *loads[0][:9]])[0] == "Background saving started"
            for client, load in zip(clients, loads):
                client.send_raw(b"".join(map(encode, load)))
            for client, load in zip(clients, loads):
                for _ in load:
                    client.reply()
            run_all(first, ending)
            assert wait_for_disk(first)["rdb_last_bgsave_status"] == "ok"
            if ending:
                break
        assert first("DEBUG DIGEST") != before
        assert first.pipeline(["DEBUG RELOAD NOSAVE", "DEBUG DIGEST"]) == ["OK", before]


def test_a_rule_saves_and_flushall_empties_the_file(start_node, variant):
    node = start_node(variant, conf="save 3600 1\nsave 1 2\n", save=None)
    client = node.client()
    assert client("CONFIG GET save") == [b"save", b"3600 1 1 2"]
    started = client("LASTSAVE")
    run_all(client, ["SET a 1", "SET b 2"])
    wait_until(lambda: client.info("persistence")["rdb_changes_since_last_save"] == "0")
    assert client("LASTSAVE") > started
    assert crash(node).pipeline(["DBSIZE", "FLUSHALL"]) == [2, "OK"]
    assert crash(node)("DBSIZE") == 0
    assert set(files_in(node.directory)) == {"dump.rdb", "server.conf"}


@pytest.mark.parametrize("settings, ending, kept", [
    ({"save": None}, signal.SIGINT, True), (HOURLY, "SHUTDOWN", True), ({}, "SHUTDOWN SAVE", True),
    ({"shutdown_on_sigterm": "save"}, signal.SIGTERM, True), ({}, signal.SIGTERM, False),
    (HOURLY, "SHUTDOWN NOSAVE", False)])
def test_shutdown_saves_when_it_should(start_node, settings, ending, kept):
    node = start_node(**settings)
    client = node.client()
    client("SET k v")
    client.send(ending) if isinstance(ending, str) else node.process.send_signal(ending)
    assert node.process.wait(60) == 0
    assert list(files_in(node.directory)) == ["dump.rdb"] * kept
    node.start()
    assert node.client()("EXISTS k") == kept


@pytest.mark.parametrize("settings", [HOURLY, {"appendonly": "yes", "appendfsync": "no"}])
def test_sigterm_loses_no_acknowledged_write(start_node, variant, settings):
    node = start_node(variant, **DEBUG, **settings)
    client, acknowledged = node.client(), 0
    run_all(client, ["DEBUG POPULATE 200000", "BGSAVE"])
    with pytest.raises(ConnectionError):
        while True:
            acknowledged = client("INCR n")
            if acknowledged == 100:
                node.process.terminate()
    assert node.process.wait(60) == 0
    node.start()
    assert int(node.client()("GET n")) >= acknowledged
    assert not list(node.directory.glob("temp-*"))


@pytest.mark.variants("sockets-1", "sockets-4")
def test_a_script_that_is_cut_short_leaves_no_trace(start_node, variant):
    node = start_node(variant, appendonly="yes", busy_reply_threshold=5, **HOURLY)
    runner, other = node.client(), node.client()
    runner("SET k before")
    runner.send("EVAL", "redis.call('set', 'k', 'half') while true do end", 0)
    wait_until(lambda: isinstance(other("PING"), Error), "BUSY")
    node.process.terminate()
    other.send("SHUTDOWN NOSAVE")
    assert node.process.wait(60) == 0
    assert not (node.directory / "dump.rdb").exists()
    node.start()
    assert node.client()("GET k") == b"before"


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_a_full_disk_stops_writes_and_shutdown_and_keeps_the_old_file(start_node, variant):
    node, folder = start_on_small_disk(start_node, variant, **HOURLY)
    client = node.client()
    run_all(client, ["SET k old", "SAVE", "SET k new"])
    saved, ballast = (folder / "dump.rdb").read_bytes(), fill_disk(folder)
    assert client.pipeline(["SAVE", "SHUTDOWN", "SET j 1"]) == [Error("ERR"), SHUTDOWN_FAILED, "OK"]
    node.process.terminate()
    wait_until(lambda: node.log().count("so the server goes on") == 2, "SIGTERM to fail")
    client("BGSAVE")
    assert wait_for_disk(client)["rdb_last_bgsave_status"] == "err"
    for command in ("SET k 1", "PING", ["EVAL", "return redis.call('del', 'k')", 0]):
        assert client.pipeline([command])[0].startswith("MISCONF Redis is configured to save RDB")
    assert client("EVAL", "return redis.call('get', 'k')", 0) == b"new"
    ballast.unlink()
    assert files_in(folder) == {"dump.rdb": saved}
    assert client.pipeline(["SAVE", "SET k 1"]) == ["OK", "OK"]
    fill_disk(folder)
    client.send("SHUTDOWN FORCE")
    assert node.process.wait(60) == 0


def test_a_damaged_file_stops_the_start(start_node):
    node = start_node(**HOURLY)
    run_all(node.client(), SAMPLE)
    node.stop()
    whole = (path := node.directory / "dump.rdb").read_bytes()
    for damaged in (whole[:-20], whole.replace(b"value", b"vague"), b"", b"text\n" * 9):
        path.write_bytes(damaged)
        message = refusal(node)
        assert "dump.rdb" in message and "offset" in message


def test_a_load_answers_loading_and_is_never_saved_half_done(start_node, variant):
    node = start_node(variant, **DEBUG, **HOURLY)
    node.client()("DEBUG POPULATE 1000000")
    node.stop()
    before = (node.directory / "dump.rdb").stat()

    def first_reply():
        try:
            with Client(node.connect()) as client:
                return client("GET key:1")
        except OSError:
            return None

    node.spawn()
    assert wait_until(first_reply) in (Error("LOADING Redis is loading the dataset in memory"),
                                       b"value:1")
    node.stop()
    node.start()
    assert node.client()("DBSIZE") == 1_000_000
    assert (node.directory / "dump.rdb").stat().st_size > before.st_size - 100
    node.kill()


def test_a_file_name_is_no_path(start_node):
    node = start_node(enable_protected_configs="yes")
    client = node.client()
    for name in ("../x", "/x", "..", "", "x" * 300):
        assert "dbfilename can't be" in client("CONFIG", "SET", "dbfilename", name)
    run_all(client, [["CONFIG", "SET", "dbfilename", "a b"], "SAVE"])
    assert list(files_in(node.directory)) == ["a b"]


def debian_conf(folder):
    installed = pathlib.Path("/etc/redis/redis.conf")
    if installed.exists() and os.access(installed, os.R_OK):
        return installed.read_text()
    for package in pathlib.Path("/var/cache/apt/archives").glob("redis-server_*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        return (folder / "etc/redis/redis.conf").read_text()
    pytest.skip("needs Debian's redis-server package, installed or in apt's cache")


def test_debians_own_conf_starts_a_node_with_every_setting_kept(start_node, tmp_path):
    lines = [line for line in debian_conf(tmp_path).splitlines()
             if line.strip() and not line.startswith("#")]
    # Only the places that belong to the machine's own Redis are changed.
    places = ("dir", "logfile", "pidfile")
    conf = "\n".join(line for line in lines if line.split()[0] not in places)
    node = start_node(conf=conf, save=None, daemonize="no")
    settings = as_dict(node.client()("CONFIG GET *"))
    assert settings[b"save"] == b"3600 1 300 100 60 10000"
    for name, value in (line.split(maxsplit=1) for line in lines):
        if name not in (*places, "port", "bind", "daemonize", "client-output-buffer-limit"):
            value = {"64mb": str(64 << 20), '""': ""}.get(value, value).strip('"')
            assert settings[name.encode()].decode() == value, name
