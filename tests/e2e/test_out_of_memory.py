"""One step that needs more memory than the system and the reserve have does not stop the node."""

import pytest

from disks import crash, wait_for_disk
from replication import Proxy, assert_same_data, catch_up, field, follow, wait_link
from resp import Error, Push
from starving import MIB, cap_memory, caps_memory, lift_cap
from waiting import wait_until

pytestmark = caps_memory
DEBUG = {"enable_debug_command": "yes"}
LARGE_LIST = "redis.call('rpush', 'k', m)"
LARGE_MEMBERS = "local m = ('x'):rep(1e7) for i = 1, 12 do redis.call('rpush', 'k', m) end"


@pytest.fixture
def capped_empty(start_node):
    node = start_node()
    cap_memory(node, 32 * MIB)
    return node.client()


def with_large_value(start_node, fill, **settings):
    """`fill` is a script that stores member `i`. There are 100 MB of them, and no room for more."""
    node = start_node(**settings)
    script = f"local x = ('x'):rep(1000) for i = 1, 100000 do local m = i .. x {fill} end"
    assert node.client()("EVAL", script, 0) is None
    cap_memory(node, 16 * MIB)
    return node


@pytest.mark.parametrize("fill, read", [
    ("'rpush', 'k', m", "LRANGE k 0 -1"), ("'sadd', 'k', m", "SMEMBERS k"),
    ("'hset', 'k', i, m", "HGETALL k"), ("'zadd', 'k', i, m", "ZRANGE k 0 -1"),
    ("'xadd', 'k', '*', 'f', m", "XRANGE k - +")],
    ids=["list", "set", "hash", "zset", "stream"])
def test_a_value_larger_than_the_reserve_is_not_copied(start_node, fill, read):
    node = with_large_value(start_node, f"redis.call({fill})")
    client = node.client()
    assert [reply[:3] for reply in client.pipeline(["COPY k copy", "DUMP k"])] == ["OOM"] * 2
    with pytest.raises(ConnectionError):
        node.client()(read)
    assert client("DBSIZE") == 1


@pytest.mark.parametrize("fill, refused, small", [
    ("'sadd', 'k', m", ["SUNION k none", "SINTERSTORE new k k", "SDIFFSTORE new k none",
                        "ZUNIONSTORE new 1 k"], ["SINTER k none", "SDIFF none k"]),
    ("'geoadd', 'k', 0, i / 1e6, m",
     ["ZINTER 2 k k", "ZDIFFSTORE new 2 k none", "ZRANGESTORE new k 0 -1",
      "GEOSEARCH k FROMLONLAT 0 0 BYRADIUS 99 km", "GEORADIUS k 0 0 99 km STORE new"],
     ["ZINTERCARD 2 k k", "ZRANGESTORE k2 k 0 9", "GEOSEARCH k FROMLONLAT 0 0 BYRADIUS 9 m"])],
    ids=["set", "zset"])
def test_a_result_larger_than_the_reserve_is_not_built(start_node, fill, refused, small):
    client = with_large_value(start_node, f"redis.call({fill})").client()
    assert [reply[:3] for reply in client.pipeline(refused)] == ["OOM"] * len(refused)
    assert not any(isinstance(reply, Error) for reply in client.pipeline(small))
    assert client("EXISTS k new") == 1


def test_more_names_than_the_reserve_holds_are_not_listed(start_node):
    node = with_large_value(start_node, "redis.call('set', m, 1)")
    with pytest.raises(ConnectionError):
        node.client()("KEYS *")
    assert node.client()("DBSIZE") == 100_000


@pytest.mark.parametrize("commands", [
    ["MULTI", *(f"SETRANGE {i} 1000000 x" for i in range(300)), "EXEC"],
    [["EVAL", "for i = 1, 300 do redis.call('setrange', i, 1e6, 'x') end", 0]],
    [["EVAL", "local m, all = ('x'):rep(1e6), {} for i = 1, 300 do all[i] = m end "
      "redis.call('rpush', 'new', unpack(all))", 0]]], ids=["MULTI", "loop", "arguments"])
def test_many_small_steps_stop_when_memory_runs_out(capped_empty, commands):
    assert "OOM" in str(capped_empty.pipeline(commands)[-1])
    assert capped_empty("PING") == "PONG"


def test_json_with_no_room_is_refused(capped_empty):
    script = ("local m, all = ('\\0'):rep(1e6), {} for i = 1, 50 do all[i] = m end "
              "return #cjson.encode(all)")
    assert "memory" in capped_empty("EVAL", script, 0)


@pytest.mark.parametrize("fill", [
    "redis.call('setrange', 'k', 1.5e8, 'x')",
    "local m = ('x'):rep(1e5) for i = 1, 2000 do redis.call('rpush', 'k', m) end"],
    ids=["string", "list"])
def test_a_small_payload_of_a_vast_value_is_refused(start_node, capped_empty, fill):
    payload = start_node().client()("EVAL", f"{fill} return redis.call('dump', 'k')", 0)
    assert capped_empty("RESTORE", "k", 0, payload).startswith("OOM")
    wait_until(lambda: capped_empty("SET k 1") == "OK", "writes to be taken again")


@pytest.mark.variants("sockets-1", "dpdk-4")
def test_a_reply_of_few_large_members_loses_only_its_connection(start_node, variant):
    node = start_node(variant)
    client = node.client()
    client.pipeline([["EVAL", LARGE_MEMBERS, 0], "SET small 1"])
    cap_memory(node, 16 * MIB)
    with pytest.raises(ConnectionError):
        node.client()("LRANGE k 0 -1")
    assert client.pipeline(["LLEN k", "GET small"]) == [12, b"1"]


@pytest.mark.parametrize("script", [
    "return #redis.call('lrange', 'k', 0, -1)",
    "local m, all = ('x'):rep(1e6), {} for i = 1, 200 do all[i] = m end return all",
    "local m, all = ('x'):rep(1e6), {} for i = 1, 200 do all[i] = {ok = m} end return all",
    "local all = {1e15} for i = 1, 24 do all = {all, all} end return all"],
    ids=["asked for", "strings", "lines", "numbers"])
def test_a_script_fails_for_a_reply_with_no_room(start_node, script):
    node = start_node()
    client = node.client()
    client("EVAL", LARGE_MEMBERS, 0)
    cap_memory(node, 16 * MIB)
    assert "memory" in client("EVAL", script, 0)
    assert client("LLEN k") == 12


def test_results_that_repeat_one_value_are_refused(capped_empty):
    client = capped_empty
    client.pipeline([["SET", "v1", "x" * MIB], ["RPUSH", "ones", *[1] * 200],
                     ["CLIENT", "SETNAME", "n" * MIB]])
    assert client("SORT ones GET v* STORE new").startswith("OOM")
    assert client("CLIENT", "LIST", "ID", *[client("CLIENT ID")] * 200).startswith("OOM")
    assert client("EXISTS new") == 0


def test_a_group_is_given_its_entries_in_parts(start_node):
    node = start_node(appendonly="yes")
    client, consumer = node.client(), "c" * 10_000
    client("EVAL", "for i = 1, 20000 do redis.call('xadd', 'k', i .. '-0', 'f', 1) end", 0)
    client("XGROUP CREATE k g 0")
    cap_memory(node, 16 * MIB)
    (_, first), = client("XREADGROUP", "GROUP", "g", consumer, "STREAMS", "k", ">")
    lift_cap(node)
    (_, rest), = client("XREADGROUP GROUP g other STREAMS k >")
    assert [name for name, _ in first + rest] == [b"%d-0" % i for i in range(1, 20001)]


def test_monitors_and_listeners_do_without_a_vast_name(start_node):
    node = start_node(notify_keyspace_events="KEA")
    client, monitor, listener, tracker = node.client(), node.client(), node.client(), node.client(3)
    monitor("MONITOR")
    listener("PSUBSCRIBE *")
    tracker("CLIENT TRACKING ON BCAST")
    cap_memory(node, 200 * MIB)
    assert client("SET", bytes(50 * MIB), 1) == "OK"
    assert tracker.push() == Push([b"invalidate", None])
    node.await_log("No memory to announce")
    monitor.read_until_closed()
    assert client("DBSIZE") == 1


@pytest.mark.parametrize("commands", [
    ["MULTI", *[["SET", "k", "x" * MIB]] * 70, "EXEC"],
    [["EVAL", "local m = ('x'):rep(1e6) for i = 1, 300 do redis.call('set', 'k', m) end", 0]]],
    ids=["MULTI", "script"])
def test_writes_that_only_the_log_has_no_room_for_are_refused(start_node, commands):
    node = start_node(appendonly="yes", appendfsync="always", **DEBUG)
    client = node.client()
    cap_memory(node, 110 * MIB)
    assert "OOM" in client.pipeline(commands)[-1]
    digest = client("DEBUG DIGEST")
    assert crash(node)("DEBUG DIGEST") == digest


def test_a_value_with_no_room_to_be_sent_stays(start_node):
    node, target = with_large_value(start_node, LARGE_LIST), start_node()
    client = node.client()
    migrate = ["MIGRATE", target.host, target.port, "k", 0, 60_000]
    assert client(*migrate).startswith("OOM")
    assert client("LLEN k") == 100_000
    lift_cap(node)
    assert client(*migrate) == "OK"
    assert target.client()("LLEN k") == 100_000


def test_a_save_with_no_room_fails_and_keeps_the_old_file(start_node):
    node = start_node(rdbcompression="no")
    client = node.client()
    client.pipeline(["SET old 1", "SAVE", ["EVAL", LARGE_MEMBERS, 0]])
    before = (node.directory / "dump.rdb").read_bytes()
    cap_memory(node, 16 * MIB)
    client("BGSAVE")
    assert wait_for_disk(client)["rdb_last_bgsave_status"] == "err"
    assert (node.directory / "dump.rdb").read_bytes() == before
    lift_cap(node)
    assert client("SAVE") == "OK"
    assert crash(node)("LLEN k") == 12


WRITES_TOO_LARGE = {
    "many": [["SET", i, "x" * 100_000] for i in range(1200)],
    "one": ["SETRANGE k 120000000 x"],
    "transaction": ["MULTI", *(f"SETRANGE {i} 1000000 x" for i in range(120)), "EXEC"],
}


@pytest.mark.parametrize("writes", WRITES_TOO_LARGE)
@pytest.mark.parametrize("start_primary", ["start_node", "start_redis"])
def test_a_replica_with_no_room_serves_reads_and_catches_up(request, start_node, start_primary,
                                                            writes):
    source = request.getfixturevalue(start_primary)(repl_backlog_size="200mb",
                                                    repl_diskless_sync_delay=0)
    node = start_node()
    primary, replica = source.client(), node.client()
    primary("SET first 1")
    follow(replica, source)
    cap_memory(node, 16 * MIB)
    primary.pipeline([*WRITES_TOO_LARGE[writes], "SET last 1"])
    node.await_log("no memory for the primary's commands")
    assert replica("GET last") != b"1"
    lift_cap(node)
    catch_up(primary, replica)
    lengths = ["DBSIZE", *(["STRLEN", key] for key in primary("KEYS *"))]
    assert replica.pipeline(lengths) == primary.pipeline(lengths)
    assert (field(primary, "sync_full") == "1") == (writes != "transaction")


@pytest.mark.parametrize("fill", [
    "redis.call('set', m, 1)", LARGE_LIST, "redis.call('append', 'k', m)"],
    ids=["keys", "list", "string"])
def test_a_full_copy_with_no_room_is_tried_again(start_node, fill):
    source = with_large_value(start_node, fill, rdbcompression="no", repl_diskless_sync_delay=0,
                              **DEBUG)
    lift_cap(source)
    node = start_node(**DEBUG)
    replica = node.client()
    cap_memory(node, MIB)
    replica("REPLICAOF", source.host, source.port)
    node.await_log("there is no memory for the data")
    lift_cap(node)
    assert_same_data(source.client(), replica)


def test_a_write_with_no_room_to_be_put_in_resp_is_sent_later(start_node, start_redis, cleanup):
    node, redis = start_node(repl_backlog_size="200mb", repl_diskless_sync_delay=0), start_redis()
    primary, replica, proxy = node.client(), redis.client(), Proxy(redis, node)
    cleanup.callback(proxy.close)
    follow(replica, proxy)
    proxy.refusing = True
    proxy.cut()
    wait_link(replica, "down")
    primary("SET", "k", bytes(70 * MIB))
    cap_memory(node, 16 * MIB)
    # The heap keeps the addresses of the request's copies. These strings take them up.
    primary.pipeline(f"SETRANGE {i} {20 * MIB} x" for i in range(40))
    proxy.refusing = False
    node.await_log("no memory for the commands that it is due")
    lift_cap(node)
    catch_up(primary, replica)
    assert replica("STRLEN k") == 70 * MIB
