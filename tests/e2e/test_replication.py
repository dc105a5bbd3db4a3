"""Replication between Shrike nodes."""

import concurrent.futures
import contextlib
import dataclasses
import random

import pytest

from disks import crash
from replication import (NO_PINGS, Proxy, assert_same_data, catch_up, field, follow, offset,
                         sync_counts, wait_link)
from resp import Client, Error
from servers import VARIANTS, Node
from waiting import wait_until

READONLY = Error("READONLY You can't write against a read only replica.")
NOREPLICAS = Error("NOREPLICAS Not enough good replicas to write.")
MASTERDOWN = Error("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to "
                   "'no'.")
LIBRARY = "#!lua name=lib\nredis.register_function('seven', function() return 7 end)"

on_sockets = pytest.mark.variants("sockets-4")
both_drivers = pytest.mark.variants("sockets-1", "dpdk-4")


@dataclasses.dataclass
class Pair:
    primary_node: Node
    replica_node: Node
    proxy: Proxy
    primary: Client
    replica: Client

    def connect(self):
        follow(self.replica, self.proxy)
        assert self.primary("WAIT 1 0") == 1
        return self.primary, self.replica

    def disconnect(self):
        self.proxy.refusing = True
        self.proxy.cut()
        wait_link(self.replica, "down")

    def reconnect(self):
        self.proxy.refusing = False
        wait_link(self.replica)


@pytest.fixture
def start(start_node):
    return lambda *variant, **settings: start_node(*variant, enable_debug_command="yes",
                                                   **NO_PINGS, **settings)


@pytest.fixture
def pair(start, variant, cleanup):
    """The replica has the primary's driver, and the other number of lcores."""
    nodes = start(variant), start(VARIANTS[f"{variant.driver}-{5 - variant.lcores}"])
    proxy = cleanup.enter_context(contextlib.closing(Proxy(nodes[1], nodes[0])))
    return Pair(*nodes, proxy, *(node.client() for node in nodes))


def test_copy_then_stream_then_resume(pair):
    pair.primary.pipeline(["DEBUG POPULATE 30000 key 100", "SELECT 3", "RPUSH list a b",
                           ["SET", "large", b"x" * 3_000_000], ["FUNCTION", "LOAD", LIBRARY]])
    pair.replica("SET leftover 1")
    primary, replica = pair.connect()
    assert field(replica, "master_link_stream") == "binary"
    assert (b" fd=-1 " in replica("CLIENT LIST TYPE master")) == bool(pair.replica_node.link)
    assert replica("FCALL seven 0") == READONLY
    assert_same_data(primary, replica)

    primary.pipeline([["APPEND", "large", b"y" * 2_000_000], ["SADD", "set", *range(5000)],
                      "SPOP set 100", "SET timed v EX 1000", "SWAPDB 0 1"])
    assert_same_data(primary, replica)

    pair.disconnect()
    primary("RPUSH list c")
    pair.reconnect()
    assert_same_data(primary, replica)
    assert sync_counts(primary) == (1, 1)


@on_sockets
def test_what_the_backlog_has_lost_takes_a_copy(pair):
    primary, replica = pair.connect()
    primary("CONFIG SET repl-backlog-size 16kb")
    pair.disconnect()
    primary.pipeline(["SET", i, "v" * 1000] for i in range(300))
    wait_until(lambda: int(field(primary, "repl_backlog_histlen")) < 100_000)
    pair.reconnect()
    assert_same_data(primary, replica)
    assert sync_counts(primary) == (2, 0)


@on_sockets
def test_offsets_count_resp_and_the_wire_carries_a_quarter_less(pair):
    primary, replica = pair.connect()
    primary("SET first 1")
    catch_up(primary, replica)
    before = offset(primary), int(field(primary, "total_net_repl_output_bytes"))
    primary.pipeline(["SET", "%016d" % i, "v" * 32] for i in range(1000))
    catch_up(primary, replica)
    assert offset(replica) - before[0] == 75_000
    assert int(field(primary, "total_net_repl_output_bytes")) - before[1] <= 75_000 * 0.75


@on_sockets
def test_damaged_frame_is_not_applied(pair):
    primary, replica = pair.connect()
    damages = [lambda data: data.replace(b"good", b"evil"),
               lambda data: bytes([data[0] | 0x40]) + data[1:], lambda data: data[:-1] + b"\x12"]
    for count, damage in enumerate(damages, 1):
        catch_up(primary, replica)
        pair.proxy.damage = damage
        primary("RPUSH list good")
        assert_same_data(primary, replica)
        assert sync_counts(primary) == (1, count)
    wait_until(lambda: pair.replica_node.log().count("a frame from the primary is damaged")
               == len(damages), "a line in the log for each")


@on_sockets
def test_old_data_stays_until_the_copy_is_whole(pair):
    pair.primary("DEBUG POPULATE 50000")
    pair.replica("SET old 1")
    pair.proxy.budget = 200_000
    pair.replica("REPLICAOF", pair.proxy.host, pair.proxy.port)
    wait_until(lambda: int(field(pair.replica, "master_sync_read_bytes") or 0) > 100_000)
    assert pair.replica.pipeline(["DBSIZE", "GET old"]) == [1, b"1"]
    assert pair.replica("ROLE")[3] == b"sync"
    assert pair.replica.pipeline(["REPLICAOF NO ONE", "INCR old"]) == ["OK", 2]
    pair.proxy.budget = None
    wait_until(lambda: field(pair.primary, "connected_slaves") == "0")
    assert pair.replica("DBSIZE") == 1
    assert_same_data(*pair.connect())


@on_sockets
def test_old_data_goes_first_when_both_would_not_fit(pair):
    pair.primary("DEBUG POPULATE 50000")
    pair.replica("DEBUG POPULATE 10000 old 1000")
    pair.replica("CONFIG SET maxmemory %s" % pair.replica.info("memory")["used_memory"])
    pair.proxy.budget = 200_000
    pair.replica("REPLICAOF", pair.proxy.host, pair.proxy.port)
    wait_until(lambda: str(pair.replica("GET old:1")).startswith("LOADING"))
    pair.proxy.budget = None
    assert_same_data(pair.primary, pair.replica)


@on_sockets
def test_chain_shares_one_history_across_a_promotion(pair, start):
    primary, middle = pair.connect()
    last = start().client()
    primary.pipeline(["SELECT 2", "SET a 1"])
    catch_up(primary, middle)
    follow(last, pair.replica_node)
    primary("SET b 2")
    assert_same_data(primary, middle, last)

    old_id = field(primary, "master_replid")
    assert middle("REPLICAOF NO ONE") == "OK"
    assert field(middle, "master_replid2") == old_id != field(middle, "master_replid")
    middle("SET c 3")
    follow(primary, pair.replica_node)
    assert_same_data(middle, primary, last)
    assert sync_counts(middle) == (1, 2)


@on_sockets
def test_primary_that_wrote_past_the_promotion_takes_a_copy(pair):
    primary, replica = pair.connect()
    replica("REPLICAOF NO ONE")
    primary("SET a 1")
    replica("SET b 1")
    follow(primary, pair.replica_node)
    assert_same_data(replica, primary)
    assert primary("KEYS *") == [b"b"]


@on_sockets
def test_writes_of_several_lcores_are_logged_in_the_order_that_they_ran(pair):
    primary, replica = pair.connect()

    def write(name):
        client, rng = pair.primary_node.client(), random.Random(name)
        for _ in range(30):
            client.pipeline(rng.choice([["APPEND", key, name], ["APPEND", key, name],
                                        ["STRLEN", key], ["RENAME", key, rng.randrange(20)]])
                            for key in rng.choices(range(20), k=200))

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(write, "abcdefgh"))
    assert_same_data(primary, replica)
    assert sync_counts(primary)[0] == 1


@both_drivers
def test_readers_see_no_half_transaction_or_script(pair):
    primary, replica = pair.connect()
    script = "redis.call('incr', 'a') redis.call('incr', 'b')"

    def write():
        for _ in range(40):
            primary.pipeline(["MULTI", "INCR a", "INCR b", "EXEC", ["EVAL", script, 0]] * 50)
        primary("WAIT 1 0")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        while not writing.done():
            assert all(a == b for a, b in replica.pipeline(["MGET a b"] * 50))
        writing.result()
    assert replica("MGET a b") == [b"4000", b"4000"]


@on_sockets
def test_replica_refuses_writes_however_they_come(pair):
    queued = pair.replica_node.client()
    queued.pipeline(["MULTI", "SET k v"])
    blocked = pair.replica_node.client()
    blocked.send("BLPOP queue 0")
    wait_until(lambda: pair.replica.info("clients")["blocked_clients"] == "1")
    pair.primary("RPUSH queue x")
    _, replica = pair.connect()

    assert blocked.reply().startswith("UNBLOCKED force unblock")
    assert queued("EXEC") == Error(f"EXECABORT Transaction discarded because of: {READONLY}")
    assert replica.pipeline(["SET k v", "BLPOP queue 0", "LLEN queue"]) == [READONLY, READONLY, 1]
    assert replica("EVAL", "return redis.call('del', 'queue')", 0).startswith("READONLY")
    assert replica("EVAL", "#!lua\nreturn 1", 0) == READONLY
    assert replica("EVAL", "#!lua flags=no-writes\nreturn redis.call('llen', 'queue')", 0) == 1
    assert replica("HELLO 3")[b"role"] == b"replica"


@on_sockets
def test_writable_replica_keeps_its_writes_to_itself(pair, start):
    primary, replica = pair.connect()
    last = start().client()
    follow(last, pair.replica_node)
    replica.pipeline(["CONFIG SET replica-read-only no", "SELECT 5", "SET own 1"])
    primary("SET shared 1")
    assert_same_data(primary, last)
    assert replica.pipeline(["GET own", "SELECT 0", "GET shared"]) == [b"1", "OK", b"1"]


@on_sockets
def test_command_that_fails_on_a_replica_is_reported_and_mended(pair):
    primary, replica = pair.connect()
    replica.pipeline(["CONFIG SET replica-read-only no", "SET list string"])
    primary.pipeline(["MULTI", "INCR n", "RPUSH list a", "EXEC"])
    assert primary("WAIT 1 0") == 1
    assert_same_data(primary, replica)
    assert field(replica, "unexpected_error_replies") == "1"
    pair.replica_node.await_log("RPUSH has failed here: -WRONGTYPE")
    assert sync_counts(primary) == (2, 0)

    replica.pipeline(["CONFIG SET propagation-error-behavior ignore", "SET list string"])
    primary.pipeline(["RPUSH list b", "WAIT 1 0"])
    assert (replica("GET list"), sync_counts(primary)) == (b"string", (2, 0))
    assert field(replica, "unexpected_error_replies") == "2"


@on_sockets
def test_only_the_primary_removes_an_expired_key(pair):
    primary, replica = pair.connect()
    primary.pipeline(["DEBUG SET-ACTIVE-EXPIRE 0", "SET k v PX 20", "WAIT 1 0"])
    wait_until(lambda: replica("GET k") is None)
    assert replica.pipeline(["TTL k", "DBSIZE"]) == [-2, 1]
    assert primary.pipeline(["GET k", "WAIT 1 0"]) == [None, 1]
    assert replica("DBSIZE") == 0


@on_sockets
def test_late_commands_ignore_the_replicas_clock(pair):
    primary, replica = pair.connect()
    pair.proxy.budget = 0
    replies = primary.pipeline([
        "MULTI", "SET n 1 PX 5", "INCR n", "RENAME n m", "PERSIST m", "SADD s a", "PEXPIRE s 5",
        "SUNIONSTORE t s", "HSET h a 1 b 2 c 3", "HPEXPIRE h 5 FIELDS 3 a b c", "HINCRBY h a 1",
        "COPY h g", "HPERSIST h FIELDS 2 a b", "HSETNX h c 4", "HPERSIST g FIELDS 1 a", "EXEC"])
    assert replies[-1][-1] == [1]
    wait_until(lambda: primary.pipeline(["EXISTS s", "HLEN h", "HLEN g"]) == [0, 2, 1])
    pair.proxy.budget = None
    assert_same_data(primary, replica)
    assert replica.pipeline(["GET m", "SMEMBERS t", "HGET h a"]) == [b"2", [b"a"], b"2"]


@on_sockets
def test_stale_replica(pair):
    _, replica = pair.connect()
    pair.disconnect()
    assert replica("GET k") is None
    replica("CONFIG SET replica-serve-stale-data no")
    stale = "#!lua flags=no-writes,allow-stale\n"
    assert replica.pipeline(["GET k", ["EVAL", "return 1", 0], ["EVAL", stale + "return 1", 0]]) \
        == [MASTERDOWN, MASTERDOWN, 1]
    assert "on a stale replica" in replica("EVAL", stale + "return redis.call('get', 'k')", 0)
    assert int(field(replica, "master_link_down_since_seconds")) >= 0
    pair.reconnect()
    assert replica("GET k") is None


@both_drivers
def test_wait(pair):
    primary, replica = pair.connect()
    other = pair.primary_node.client()
    assert primary.pipeline(["SET k 1", "WAIT 1 0", "WAIT 2 10"]) == ["OK", 1, 1]
    assert replica("WAIT 0 0").startswith("ERR WAIT cannot be used with replica")

    def blocked(count):
        wait_until(lambda: other.info("clients")["blocked_clients"] == str(count))

    own_id = primary("CLIENT ID")
    pair.proxy.budget = 0
    assert primary.pipeline(["WAIT 1 0", "SET k 2", "WAIT 1 10"]) == [1, "OK", 0]
    assert primary.pipeline(["MULTI", "WAIT 1 0", "EXEC"])[-1] == [0]
    primary.send("WAIT 1 0")
    blocked(1)
    assert (other(f"CLIENT UNBLOCK {own_id}"), primary.reply()) == (1, 0)

    popper = pair.primary_node.client()
    popper.send("BLPOP queue 0")
    blocked(1)
    other("RPUSH queue x")
    assert (popper.reply(), popper("WAIT 1 10")) == ([b"queue", b"x"], 0)
    popper.send("WAIT 1 0")
    blocked(1)
    pair.proxy.budget = None
    assert (popper.reply(), replica("EXISTS queue")) == (1, 0)
    blocked(0)


@on_sockets
def test_min_replicas(pair):
    primary = pair.primary
    primary("CONFIG SET min-replicas-to-write 1")
    assert primary.pipeline(["SET k v", "GET k", ["EVAL", "#!lua\nreturn 1", 0]]) == \
        [NOREPLICAS, None, NOREPLICAS]
    assert primary("EVAL", "redis.call('set', 'k', 'v')", 0).startswith("NOREPLICAS")
    pair.connect()
    assert (primary("SET k v"), field(primary, "min_slaves_good_slaves")) == ("OK", "1")
    pair.disconnect()
    wait_until(lambda: primary("SET k v") == NOREPLICAS)


@both_drivers
def test_stalled_replica_holds_up_nobody_and_is_dropped_at_its_limit(pair):
    primary, replica = pair.connect()
    primary("CONFIG", "SET", "client-output-buffer-limit", "replica 4mb 0 0")
    pair.proxy.budget = 0
    wait_until(lambda: primary.pipeline([["SET", "k", b"v" * 100_000]] * 20) == ["OK"] * 20
               and field(primary, "connected_slaves") == "0")
    pair.primary_node.await_log("further behind than client-output-buffer-limit")
    wait_until(lambda: int(primary.info("memory")["mem_total_replication_buffers"]) < 2_000_000)
    pair.proxy.budget = None
    pair.proxy.cut()
    assert_same_data(primary, replica)


@on_sockets
def test_silence_ends_a_link_and_an_unused_backlog(pair):
    primary, replica = pair.connect()
    primary("CONFIG SET repl-backlog-ttl 1 repl-ping-replica-period 1")
    pair.proxy.budget, pair.proxy.refusing = 0, True
    sent = offset(primary)
    wait_until(lambda: offset(primary) > sent, "a PING")
    replica("CONFIG SET repl-timeout 1")
    wait_link(replica, "down")
    assert offset(primary) > offset(replica)
    replica("CONFIG SET repl-timeout 60")
    wait_until(lambda: field(primary, "repl_backlog_active") == "0")
    primary("SET unlogged 1")
    pair.proxy.budget = None
    pair.reconnect()
    assert_same_data(primary, replica)


@on_sockets
def test_messages_and_blocked_readers_on_a_replica(pair):
    primary, replica = pair.connect()
    reader = pair.replica_node.client()
    reader.send("XREAD BLOCK 0 STREAMS s 0")
    wait_until(lambda: replica.info("clients")["blocked_clients"] == "1")
    replica("SUBSCRIBE news")
    primary.pipeline(["PUBLISH news hello", "XADD s 1-1 f v"])
    assert replica.push() == [b"message", b"news", b"hello"]
    assert reader.reply() == [[b"s", [[b"1-1", [b"f", b"v"]]]]]


@on_sockets
def test_script_chooses_what_is_replicated(pair):
    primary, replica = pair.connect()
    primary("EVAL", """for _, to in ipairs{'ALL', 'NONE', 'AOF', 'REPLICA'} do
                           redis.set_repl(redis['REPL_' .. to]) redis.call('set', to, 1) end""", 0)
    assert (primary("WAIT 1 0"), primary("DBSIZE")) == (1, 4)
    assert sorted(replica("KEYS *")) == [b"ALL", b"REPLICA"]


@on_sockets
def test_links_are_listed_and_killed_by_type(pair):
    primary, replica = pair.connect()
    assert b" flags=S " in primary("CLIENT LIST TYPE replica")
    assert b" flags=M " in replica("CLIENT LIST TYPE master")
    assert primary("CLIENT KILL TYPE normal") == replica("CLIENT KILL TYPE normal") == 0
    for count, (client, kind) in enumerate([(primary, "slave"), (replica, "master")], 1):
        assert client(f"CLIENT KILL TYPE {kind}") == 1
        wait_until(lambda: sync_counts(primary) == (1, count))
        wait_link(replica)


def test_configured_replica_logs_in_announces_itself_and_rewrites_its_file(start):
    primary_node = start(conf="user copier on >secret +psync +replconf +ping\n")
    primary = primary_node.client()
    primary.pipeline(["SET k v", "CONFIG SET requirepass other"])
    node = start(conf=f"slaveof localhost {primary_node.port}\nmasteruser copier\nmasterauth no\n"
                      "replica-announce-ip copy.example\nreplica-announce-port 7\n"
                      "replica-priority 3\n")
    replica = node.client()
    wait_until(lambda: "refuses masterauth: -WRONGPASS" in node.log())
    replica("CONFIG SET masterauth secret")
    assert_same_data(primary, replica)
    assert primary.pipeline(["SET k w", "WAIT 1 0"]) == ["OK", 1]
    end = offset(primary)
    wait_until(lambda: field(primary, "slave0")
               == f"ip=copy.example,port=7,state=online,offset={end},lag=0", "a fresh report")
    assert primary("ROLE") == [b"master", end, [[b"copy.example", b"7", b"%d" % end]]]
    assert replica("ROLE") == [b"slave", b"localhost", primary_node.port, b"connected", end]
    assert field(replica, "slave_priority") == "3"
    assert replica("ACL SETUSER default on") == "OK"

    assert replica.pipeline(["MULTI", "SLAVEOF NO ONE", "CONFIG REWRITE", "CLIENT KILL TYPE normal",
                             "EXEC"])[-1] == ["OK", "OK", 0]
    node.stop()
    node.start()
    assert node.client()("ROLE")[0] == b"master"


@on_sockets
def test_failover_loses_no_write(start, variant):
    nodes = start(variant), start(variant), start()
    old, new, other = (node.client() for node in nodes)
    follow(new, nodes[0])
    follow(other, nodes[0])

    def count(client):
        replies = []
        while READONLY not in replies[-20:]:
            assert len(replies) < 500_000
            replies += client.pipeline(["INCR n"] * 20)
        return max(reply for reply in replies if reply != READONLY)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        counting = pool.submit(count, nodes[0].client())
        wait_until(lambda: new("GET n"))
        assert old(f"FAILOVER TO {nodes[1].host} {nodes[1].port}") == "OK"
        last = counting.result()
    wait_link(old)
    assert (new("INCR n"), field(old, "master_failover_state")) == (last + 1, "no-failover")
    assert_same_data(new, old, other)
    assert sync_counts(new) == (0, 1)


@on_sockets
def test_failover_that_is_called_off_lets_writes_go_on(pair):
    primary, _ = pair.connect()
    writer = pair.primary_node.client()
    pair.proxy.budget = 0
    assert primary.pipeline(["INCR n", "FAILOVER"]) == [1, "OK"]
    writer.send("INCR n")
    wait_until(lambda: primary.info("clients")["blocked_clients"] == "1")
    assert primary.pipeline(["CLIENT UNPAUSE", "GET n"]) == ["OK", b"1"]
    assert primary("REPLICAOF NO ONE") == Error("ERR REPLICAOF not allowed while failing over.")
    assert (primary("FAILOVER ABORT"), writer.reply()) == ("OK", 2)
    assert primary.pipeline(["FAILOVER TIMEOUT 20", "INCR n"]) == ["OK", 3]


@pytest.mark.variants("sockets-1")
def test_refusals_are_those_of_redis(compare):
    compare("REPLICAOF NO ONE", "REPLICAOF host x", "REPLICAOF host 70000", "WAIT 0 0", "WAIT 1 1",
            "WAIT x 0", "WAIT 1 -1", "WAIT 1 x", "WAITAOF 0 0 0", "WAITAOF 1 0 0", "WAITAOF 2 0 0",
            "WAITAOF 0 -1 0", "WAITAOF 0 1 1", "FAILOVER", "FAILOVER ABORT", "FAILOVER x",
            "FAILOVER TIMEOUT 0", "FAILOVER TO h x", "FAILOVER FORCE FORCE", "REPLCONF",
            "REPLCONF x", "REPLCONF x y", "REPLCONF capa eof capa x", "REPLCONF listening-port x",
            "REPLCONF rdb-only 2", "REPLCONF rdb-filter-only x",
            "PSYNC id 1 FAILOVER", "MULTI", "SYNC", "EXEC")


@on_sockets
def test_either_end_resumes_after_a_restart_from_its_rdb(pair):
    primary, replica = pair.connect()
    primary.pipeline(["DEBUG SET-ACTIVE-EXPIRE 0", "SELECT 4", "SET brief v PX 1", "SET k 1"])
    catch_up(primary, replica)
    replica.send("SHUTDOWN SAVE")
    pair.replica_node.process.wait()
    primary("INCR k")
    pair.replica_node.settings["replicaof"] = [pair.proxy.host, pair.proxy.port]
    pair.replica_node.start()
    replica = pair.replica_node.client()
    assert_same_data(primary, replica)
    assert sync_counts(primary) == (1, 1)

    primary.send("SHUTDOWN SAVE")
    pair.primary_node.process.wait()
    pair.primary_node.start()
    primary = pair.primary_node.client()
    wait_until(lambda: primary.pipeline(["SELECT 4", "DBSIZE"])[1] == 1)
    assert_same_data(primary, replica)
    assert sync_counts(primary) == (0, 1)


@on_sockets
def test_replica_keeps_an_aof_and_reports_it(pair):
    pair.replica.pipeline(["CONFIG SET appendonly yes", "SET leftover 1"])
    pair.primary.pipeline(["SELECT 3", "SET copied 1"])
    primary, replica = pair.connect()
    assert primary.pipeline(["SET streamed 1", "WAITAOF 0 1 0"])[1] == [0, 1]
    replica.pipeline(["CONFIG SET replica-read-only no", "SELECT 1", "SET own 1"])
    assert primary.pipeline(["INCR streamed", "WAITAOF 0 1 0"])[1] == [0, 1]
    digest = replica("DEBUG DIGEST")
    pair.replica_node.settings["appendonly"] = "yes"
    assert crash(pair.replica_node)("DEBUG DIGEST") == digest
    assert primary("CONFIG SET appendonly yes") == "OK"
    assert primary.pipeline(["INCR streamed", "WAITAOF 1 0 0"])[1] == [1, 0]
