"""Redirection in a cluster: the same replies as Redis, and clients that follow them."""

import re
import threading

import pytest
from redis.cluster import RedisCluster

from clusters import Cluster, cluster_info, do, listing, slot_of
from resp import Error, arguments, as_dict
from servers import VARIANTS
from test_clients import run
from waiting import wait_until

# {b} and {c} are the first primary's, {a} the second's.
SLOT = slot_of("b")


def script(source, *keys, flags=None):
    return ["EVAL", ("" if flags is None else f"#!lua {flags}\n") + source, len(keys), *keys]


def calling(*commands):
    return "return {%s}" % ",".join(
        "redis.call(%s)" % ",".join(f"'{word}'" for word in command.split())
        for command in commands)


class Transcript:
    """Two primaries and a replica of the first, and what they reply, with ports as indexes."""

    def __init__(self, cluster, stock):
        self.cluster, self.lines = cluster, []
        self.source = cluster.add_node(stock, VARIANTS["sockets-4"])
        self.target = cluster.add_node(stock)
        self.replica = cluster.add_node(stock, VARIANTS["sockets-4"])

    def note(self, about, reply):
        text = repr(reply)
        for index, node in enumerate(self.cluster.nodes):
            text = text.replace(f":{node.port}", f":node{index}")
        self.lines.append((str(about), text))

    def ask(self, node, *commands):
        client = node.client()
        for command in commands:
            self.note(command, client(*arguments(command)))
        return client

    def form(self):
        do(self.source, "CLUSTER", "ADDSLOTSRANGE", 0, 8191)
        do(self.target, "CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
        for epoch, node in enumerate([self.source, self.target], 1):
            do(node, "CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for node in (self.target, self.replica):
            self.cluster.meet(node)
        self.cluster.replicate(self.replica, self.source)

    def alone(self):
        self.ask(self.source, "GET b", "MGET a b", "DBSIZE", "SPUBLISH b x", "PUBLISH b x",
                 script(calling("get b")), "MULTI", "GET b", "EXEC")

    def refusals(self):
        self.ask(self.source, "SELECT 0", "SELECT 1", "SELECT -1", "SELECT x", "MOVE b 1",
                 "SWAPDB 0 0", "COPY b {b}2 DB 1", "COPY b {b}2 DB 0", "REPLICAOF NO ONE",
                 "FAILOVER", "CONFIG GET databases", "RPUSH {b}list 1", "SET {b}1 x",
                 *(f"{sort} {{b}}list {option} {pattern}"
                   for sort in ("SORT", "SORT_RO") for option in ("BY", "GET")
                   for pattern in ("#", "*", "{b}*", "*{b}", "{c}*", "{*}", "plain", "{b}",
                                   "{b}*->f", "{}*")),
                 "CLUSTER KEYSLOT {b}x", "CLUSTER GETKEYSINSLOT 0 5", "DEL {b}1",
                 *(f"CLUSTER COUNTKEYSINSLOT {slot}" for slot in (SLOT, -1, 16384, "x")),
                 *(f"CLUSTER GETKEYSINSLOT {rest}"
                   for rest in (f"{SLOT} 9", f"{SLOT} 0", "0 -1", "16384 1", "0 x")), "FLUSHALL")
        client = self.source.client()
        self.note("mode", (as_dict(client("HELLO"))[b"mode"], client.info()["redis_mode"],
                           client.info()["cluster_enabled"]))

    def stable(self):
        self.ask(self.source, "SET b 1", "GET a", "MGET b c", "MGET a b", "MGET b {b}2", "WATCH a",
                 "ASKING", "GET a", "ZUNION 9 a", "ZUNION 2 b c", "BLPOP a 0", "PUBLISH a x",
                 "SPUBLISH a x", "SSUBSCRIBE a", "SSUBSCRIBE b c", "SUNSUBSCRIBE a",
                 "MULTI", "SUNSUBSCRIBE a", "EXEC", "MULTI", "SPUBLISH c x", "GET b", "EXEC",
                 "XREAD STREAMS b c 0 0", "SORT b STORE c", "MEMORY USAGE a", "READONLY", "GET a",
                 "MULTI", "GET b", "GET a", "EXEC", "MULTI", "GET b", "GET c", "EXEC", "EXEC",
                 "WATCH c", "MULTI", "PUBLISH a x", "GET b", "EXEC", "SUBSCRIBE a")
        self.ask(self.source, "SUNSUBSCRIBE a b")

    def scripts(self):
        self.ask(self.source, script("return 1", "a"), script("return 1", "b", "c"),
                 script("return 1", flags="flags=no-cluster"),
                 *(script(calling(*commands), *keys, flags=flags)
                   for flags in (None, "", "flags=allow-cross-slot-keys") for keys in ([], ["b"])
                   for commands in (["get a"], ["get c"], ["get b", "get c"], ["mget b c"],
                                    ["publish a x", "get b"], ["select 1"])),
                 ["FUNCTION", "LOAD", "#!lua name=lib\n"
                  "redis.register_function('c', function() return redis.call('get', 'c') end)"
                  "redis.register_function{function_name='lone', callback=function() end,"
                  "flags={'no-cluster'}}"], "FCALL c 0", "FCALL c 1 b", "FCALL lone 0")

    def replicas(self):
        wait_until(lambda: b"lib" in repr(do(self.replica, "FUNCTION", "LIST")).encode(), "a copy")
        reads = ["GET b", "SET b 2", "GET a", "SPUBLISH b x", "FLUSHALL", "FCALL c 1 c",
                 script(calling("get b")), script(calling("get b"), "b"),
                 script(calling("set b 2"), "b"), script(calling("get b"), "b", flags=""),
                 script(calling("get b"), "b", flags="flags=no-writes"),
                 "MULTI", "GET b", "EXEC", "MULTI", "SET b 2", "EXEC"]
        self.ask(self.replica, *reads, "READONLY", *reads, "READWRITE", "GET b", "READONLY",
                 "RESET", "GET b", "SSUBSCRIBE b")

    def moving(self):
        source, target = self.source, self.target
        queued = self.ask(source, "SET {b}moved 1", "MULTI", "GET {b}moved")
        late = self.ask(source, "MULTI", "GET b")
        listeners = [self.ask(node, "SSUBSCRIBE {b}news") for node in (source, self.replica)]
        consumer = self.ask(source, "XGROUP CREATE {b}s g $ MKSTREAM")
        consumer.send("XREADGROUP GROUP g me BLOCK 0 STREAMS {b}s >")
        blocked = [source.client(), source.client()]
        blocked[0].send("XREAD BLOCK 0 STREAMS {b}none $")
        blocked[1].send("BLPOP {b}none 0")
        wait_until(lambda: source.client().info()["blocked_clients"] == "3", "clients to block")
        do(target, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", source.id)
        do(source, "CLUSTER", "SETSLOT", SLOT, "MIGRATING", target.id)
        migrate = ["MIGRATE", target.host, target.port, "", 0, 5000, "KEYS"]
        self.note("MIGRATE", [do(source, *migrate, "{b}moved", "{b}s") for _ in range(2)])
        self.note("consumer", consumer.read())
        self.note("EXEC", queued.pipeline(["EXEC", "EXEC"]))
        uses = ["GET b", "GET {b}moved", "SET {b}new 1 XX", "MGET b {b}moved", "MGET b b",
                "MGET {b}moved {b}s", "MGET {b}none {b}none", "SPUBLISH {b}news x",
                script(calling("get b"), "b"), script(calling("get {b}moved"), "b"),
                script(calling("mget b {b}moved"), "{b}moved"), script(calling("mget b {b}moved"))]
        self.ask(source, *uses, "MULTI", "GET b", "GET {b}moved", "EXEC", "CONFIG SET maxmemory 1",
                 "SET {b}moved 2", "SET b 2", "CONFIG SET maxmemory 0")
        self.note("message", [client.read() for client in listeners])
        self.ask(target, *uses, *(command for use in uses for command in ("ASKING", use)),
                 "ASKING", "PING", "GET b", "ASKING", "NOSUCH", "GET b",
                 "ASKING", "MULTI", "GET b", "GET b", "EXEC", "GET b",
                 "ASKING", "MULTI", "GET b", "GET {b}moved", "EXEC",
                 "MULTI", "ASKING", "GET b", "EXEC", "RESTORE-ASKING {b}x 0 bad")
        do(source, *migrate, "b")
        for node in (target, source):
            do(node, "CLUSTER", "SETSLOT", SLOT, "NODE", target.id)
        self.note("EXEC", late("EXEC"))
        self.note("blocked", [client.read() for client in blocked])
        self.note("dismissed", [client.read() for client in listeners])

    def down(self):
        self.cluster.settle()
        blocked = self.source.client()
        blocked.send("BLPOP {c}none 0")
        wait_until(lambda: self.source.client().info()["blocked_clients"] == "1", "it to block")
        for node in reversed(self.cluster.nodes):
            do(node, "CLUSTER", "DELSLOTS", 0)
        wait_until(lambda: cluster_info(self.source)["cluster_state"] == "fail", "it to go down")
        self.note("blocked", blocked.read())
        uses = ["GET c", "SET c 1", "GET a", "SPUBLISH c x", "DBSIZE", script(calling("get c")),
                script(calling("set c 1")), script("return 1", "c", flags=""),
                "MULTI", "SET c 1", "EXEC"]
        self.ask(self.source, *uses, "CONFIG SET cluster-allow-reads-when-down yes "
                 "cluster-allow-pubsubshard-when-down no", *uses)


def test_replies_equal_those_of_a_redis_cluster(tmp_path_factory, cleanup, lab_if_root, redis8):
    ours, theirs = both = [Transcript(Cluster(tmp_path_factory, cleanup, lab_if_root), stock)
                           for stock in (False, True)]
    for each in both:
        each.alone()
        each.form()
    for each in both:
        each.cluster.settle()
        for step in (each.refusals, each.stable, each.scripts, each.replicas, each.moving,
                     each.down):
            step()
    differences = [f"{about}\n  ours:   {mine}\n  theirs: {other}"
                   for (about, mine), (_, other) in zip(ours.lines, theirs.lines) if mine != other]
    assert not differences, "\n".join(differences)


def move_slot(source, target, slot):
    do(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
    do(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
    while keys := do(source, "CLUSTER", "GETKEYSINSLOT", slot, 3):
        do(source, "MIGRATE", target.host, target.port, "", 0, 5000, "KEYS", *keys)
    for node in (target, source):
        do(node, "CLUSTER", "SETSLOT", slot, "NODE", target.id)


@pytest.mark.parametrize("shard_ports", ["no", "yes"])
def test_cluster_clients_count_exactly_while_slots_move(cluster, free_port, shard_ports):
    for _ in range(2):
        cluster.add_node(variant=VARIANTS["sockets-4"], shard_ports=shard_ports,
                         shard_first_port=free_port(4))
    first, second = cluster.nodes
    do(first, "CLUSTER", "ADDSLOTSRANGE", 0, 8191)
    do(second, "CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
    cluster.meet(second)
    cluster.settle()
    port = first.settings["shard-first-port"] if shard_ports == "yes" else first.port
    stop, moves = threading.Event(), []

    def await_pending_requests(owner):
        """An ASK names no migration, so one that is followed two moves late would count again."""
        def counts(name):
            return do(owner, "MGET", *(f"{{b}}{name}:{i}" for i in range(10)))

        js, py = counts("js"), counts("py")
        wait_until(lambda: stop.is_set() or counts("py") != py or (js != [b"200"] * 10 and all(
            now != old or now == b"200" for now, old in zip(counts("js"), js))), "the clients")

    def reshard():
        source, target = first, second
        while not stop.is_set():
            move_slot(source, target, SLOT)
            wait_until(lambda: listing(source)[target.id].owns(SLOT), "the slot to move")
            moves.append(target)
            await_pending_requests(target)
            source, target = target, source

    with RedisCluster(first.host, port, socket_timeout=30) as app:
        mover = threading.Thread(target=reshard)
        mover.start()
        try:
            run("node", "ioredis_cluster.js", first.host, port)
            rounds, wanted = 0, len(moves) + 4
            while mover.is_alive() and (len(moves) < wanted or rounds < 20):
                rounds += 1
                assert [app.incr(f"{{b}}py:{i}") for i in range(10)] == [rounds] * 10
            assert mover.is_alive()
        finally:
            stop.set()
            mover.join()
    assert do(first, "DBSIZE") + do(second, "DBSIZE") == 20


def test_lcores_share_the_slots_that_the_node_has(cluster):
    node = cluster.add_node(variant=VARIANTS["sockets-4"], cluster_require_full_coverage="no")

    def shares(slots):
        lines = node.client().info("lcores")
        ranges = [re.search(r"first_slot=(\d+),last_slot=(\d+)", lines[f"lcore{i}"]).groups()
                  for i in range(4)]
        return [sum(int(first) <= slot <= int(last) for slot in slots) for first, last in ranges]

    do(node, "CLUSTER", "ADDSLOTSRANGE", 100, 199, 9000, 9299)
    assert shares([*range(100, 200), *range(9000, 9300)]) == [100] * 4
    do(node, "CLUSTER", "DELSLOTSRANGE", 9020, 9299)
    assert shares([*range(100, 200), *range(9000, 9020)]) == [30] * 4


def test_loaded_keys_claim_their_slots(start_node, cluster):
    lone = start_node()
    lone.client().pipeline(["MSET a 1 b 2", "SAVE"])
    node = cluster.add_node(dir=lone.directory, cluster_require_full_coverage="no")
    wait_until(lambda: node.client()("GET a") == b"1", "the slot to be served")
    assert listing(node)[node.id].ranges == [(SLOT, SLOT), (slot_of("a"), slot_of("a"))]
    assert node.client()("GET c") == Error("CLUSTERDOWN Hash slot not served")
