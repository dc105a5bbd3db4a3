"""A cluster of Shrike nodes loses no acknowledged write, in a failover or in a migration."""

import collections
import contextlib
import itertools
import logging
import subprocess
import threading
import time

import pytest
from redis.cluster import RedisCluster

from clusters import cluster_info, do, listing, slot_of
from groups import ask, follows, make_patient, pause, replication, resume
from resp import Error
from test_clients import PROGRAMS
from waiting import PATIENCE_SECONDS, wait_until

SLOT = slot_of("{b}")  # the first primary's, of up to four

# Debian's redis-py logs every redirection, and half-builds a node when it fails to reach one.
logging.getLogger("redis.cluster").disabled = True
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def await_sets(cluster):
    """Until every replica is in its primary's in-sync set."""
    def whole():
        states = [replication(node) for node in cluster.running()]
        return all(state.get("in_sync_state") == "serving"
                   and int(state["in_sync_nodes"]) == int(state["connected_slaves"]) + 1
                   for state in states if int(state.get("connected_slaves", 0)))

    cluster.settle()
    wait_until(whole, "whole in-sync sets")
    voters = str(sum(bool(each.ranges) for each in listing(cluster.running()[0]).values()))
    wait_until(lambda: all(replication(node).get("in_sync_voters", voters) == voters
                           for node in cluster.running()), "whole lists of voters")
    return cluster.nodes


def await_primary(node):
    wait_until(lambda: replication(node).get("in_sync_state") == "serving"
               and listing(node)[node.id].ranges
               and cluster_info(node)["cluster_state"] == "ok", "a promotion")
    make_patient(node)


def shorten_lease(primary):
    """Undoes make_patient on one that is about to be a replica, and later a successor."""
    do(primary, "CONFIG", "SET", "replica-ack-timeout", 250)


def guarantees(nodes):
    return {replication(node).get("failover_guarantee") for node in nodes}


def connect(cluster, seed, timeout=0.5):
    """A redis-py client, once the cluster lets one start."""
    def attempt():
        with contextlib.suppress(Exception):
            return RedisCluster(seed.host, seed.port, password=cluster.password,
                                socket_timeout=timeout, socket_connect_timeout=timeout)

    return wait_until(attempt, "the cluster to take clients")


class Writers:
    """Two clients that add members to sets in SLOT. On leaving, what they were told is there."""

    def __init__(self, cluster, seed):
        self.cluster, self.seed = cluster, seed
        self.acknowledged = collections.defaultdict(list)
        self.stopping = False
        self.script = subprocess.Popen(["node", "ioredis_failover.js", seed.host, str(seed.port)],
                                       cwd=PROGRAMS, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.threads = [threading.Thread(target=work) for work in (self.write, self.listen)]

    def write(self):
        app = connect(self.cluster, self.seed)
        for number in itertools.takewhile(lambda _: not self.stopping, itertools.count()):
            key = f"{{b}}py:{number % 8}"
            try:
                app.sadd(key, number)
                self.acknowledged[key].append(b"%d" % number)
            except Exception:
                time.sleep(0.01)
                app = connect(self.cluster, self.seed)

    def listen(self):
        for key, member in map(bytes.split, self.script.stdout):
            self.acknowledged[key.decode()].append(member)

    def write_more(self):
        before = {key: len(members) for key, members in list(self.acknowledged.items())}
        wait_until(lambda: sum(len(members) > before.get(key, 0) + 5 for key, members
                               in list(self.acknowledged.items())) == 12, "writes to every key")

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, failure, *_):
        self.stopping = True
        self.script.stdin.close()
        try:
            self.script.wait(0 if failure else PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.script.kill()
        for thread in self.threads:
            thread.join()
        app = None if failure else connect(self.cluster, self.seed, PATIENCE_SECONDS)
        for key, members in self.acknowledged.items() if app else ():
            assert not set(members) - app.smembers(key), key


@pytest.mark.variants("sockets-4")
def test_a_crash_a_restart_and_a_handover_lose_nothing(cluster, variant):
    first, seed, _, second, *_ = await_sets(cluster.form(3, 1, variant=variant))
    with Writers(cluster, seed) as writers:
        writers.write_more()
        first.kill()
        await_primary(second)
        writers.write_more()
        first.start()
        await_sets(cluster)
        second.kill()
        second.start()
        assert isinstance(ask(second, "SCARD", "{b}py:0"), Error)
        await_primary(first)
        writers.write_more()
        await_sets(cluster)
        bystander = first.client()
        do(second, "CLUSTER", "FAILOVER")
        await_primary(second)
        writers.write_more()
        wait_until(lambda: str(bystander("GET", "{b}")).startswith(f"MOVED {SLOT} "), "MOVED")


@pytest.mark.variants("dpdk-1")
def test_a_primary_that_is_cut_off_acknowledges_nothing_that_is_lost(cluster, variant):
    first, seed, _, second, *_ = await_sets(cluster.form(3, 1, variant=variant))
    rules = [[side, first.host, "iif", node.link.client_interface, "blackhole"]
             for side, node in [("from", first)] + [("to", node) for node in cluster.nodes[1:]]]
    with Writers(cluster, seed) as writers:
        writers.write_more()
        with contextlib.ExitStack() as partition:
            # Clients still reach it, since what is for them is delivered before any rule applies.
            for rule in rules:
                subprocess.run(["ip", "rule", "add", *rule], check=True)
                partition.callback(subprocess.run, ["ip", "rule", "del", *rule], check=True)
            shorten_lease(first)
            await_primary(second)
            assert isinstance(ask(first, "SCARD", "{b}py:0"), Error)
        wait_until(lambda: follows(first, second), "the old primary to follow")
        writers.write_more()


def begin_migration(source, target):
    do(target, "CLUSTER", "SETSLOT", SLOT, "IMPORTING", source.id)
    do(source, "CLUSTER", "SETSLOT", SLOT, "MIGRATING", target.id)


def migrate(source, target, *keys, timeout_ms=5000):
    return ask(source, "MIGRATE", target.host, target.port, "", 0, timeout_ms, "KEYS", *keys)


def keys_on(node):
    return sorted(do(node, "CLUSTER", "GETKEYSINSLOT", SLOT, 100))


def leave_on_both(source, target, key):
    """After a MIGRATE that has worked: one that gives up before the target has read the key."""
    pause(target)
    assert "IOERR" in str(migrate(source, target, key, timeout_ms=200))
    resume(target)
    wait_until(lambda: key in keys_on(target), "the stray copy")


@pytest.mark.parametrize("victim, moved", [("source", 3), ("target", 9)])
def test_a_crash_in_mid_migration_and_the_fix_lose_nothing(cluster, victim, moved):
    """The fix gives the slot to the node with more keys, so each of them gets it once."""
    source, target, seed, source_heir, target_heir, _ = await_sets(cluster.form(3, 1))
    dead, heir, survivor = ((source, source_heir, target) if victim == "source"
                            else (target, target_heir, source))
    with Writers(cluster, seed) as writers:
        writers.write_more()
        begin_migration(source, target)
        keys = keys_on(source)
        assert migrate(source, target, *keys[:moved]) == "OK"
        leave_on_both(source, target, keys[moved])
        writers.write_more()
        await_sets(cluster)
        dead.kill()
        await_primary(heir)
        dead.start()
        await_sets(cluster)
        writers.write_more()
        cluster.cli("fix", survivor)
        writers.write_more()
    cluster.check(survivor)
    assert keys_on(cluster.settle().owner(SLOT)) == keys


def test_a_key_that_a_failed_migrate_has_copied_stays_deleted(cluster):
    source, target, _, heir, *_ = await_sets(cluster.form(3, 1))
    do(source, "MSET", "{b}deleted", "old", "{b}moved", "old")
    begin_migration(source, target)
    assert migrate(source, target, "{b}moved") == "OK"
    leave_on_both(source, target, b"{b}deleted")
    assert do(source, "DEL", "{b}deleted") == 1
    do(heir, "CLUSTER", "FAILOVER")
    await_primary(heir)
    assert heir.client()("GET", "{b}deleted") is None
    assert keys_on(heir) == [b"{b}deleted"]
    assert migrate(heir, target, "{b}deleted") == "OK"
    assert (keys_on(heir), keys_on(target)) == ([], [b"{b}moved"])


def test_a_slot_whose_keys_are_elsewhere_is_not_served(cluster):
    source, target = cluster.form(2).nodes
    do(source, "SET", "{b}", "moved")
    begin_migration(source, target)
    assert migrate(source, target, "{b}") == "OK"
    do(source, "CLUSTER", "SETSLOT", SLOT, "STABLE")
    assert str(ask(source, "GET", "{b}")).startswith("TRYAGAIN")
    assert migrate(target, source, "{b}") == "OK"
    wait_until(lambda: ask(source, "GET", "{b}") == b"moved", "the slot to settle")


# The steps of Redisson's lock.
LOCK = """
if redis.call('exists', KEYS[1]) == 0 or redis.call('hexists', KEYS[1], ARGV[1]) == 1 then
    redis.call('hset', KEYS[1], ARGV[1], 1)
    redis.call('pexpire', KEYS[1], 60000)
    return nil
end
return redis.call('pttl', KEYS[1])"""
UNLOCK = "return redis.call('hdel', KEYS[1], ARGV[1])"


class Contest:
    """Contenders for one lock. Each holds it until the test lets go, and notes who else did."""

    def __init__(self, nodes, count):
        self.nodes = nodes
        self.holders, self.most, self.turns = set(), 0, 0
        self.may_release = threading.Event()
        self.stopping = False
        self.threads = [threading.Thread(target=self.contend, args=(name,))
                        for name in range(count)]

    def insist(self, clients, script, name):
        """Sends it to each node in turn until one runs it. Either script can be repeated."""
        for node in itertools.takewhile(lambda _: not self.stopping, itertools.cycle(self.nodes)):
            try:
                clients[node] = clients.get(node) or node.client()
                if not isinstance(reply := clients[node]("EVAL", script, 1, "{b}", name), Error):
                    return reply
            except OSError:
                clients.pop(node, None)
            time.sleep(0.02)
        return "stopped"

    def contend(self, name):
        clients = {}
        while not self.stopping:
            if self.insist(clients, LOCK, name) is None:
                self.holders.add(name)
                self.most = max(self.most, len(self.holders))
                self.turns += 1
                self.may_release.wait()
                self.holders.remove(name)
                self.insist(clients, UNLOCK, name)
            time.sleep(0.05)

    def take_turns(self):
        turns = self.turns
        self.may_release.set()
        wait_until(lambda: self.turns > turns + 50, "the lock to change hands")


def test_a_lock_never_has_two_holders(cluster):
    first, *heirs = await_sets(cluster.form(3, 2))[::3]
    contest = Contest([first, *heirs], 100)
    try:
        for thread in contest.threads:
            thread.start()
        contest.take_turns()

        # Here Redis would go on granting the lock, and no replica would hear of it.
        for heir in heirs:
            pause(heir)
        do(first, "CLIENT", "KILL", "TYPE", "replica")
        wait_until(lambda: replication(first)["in_sync_nodes"] == "2", "the set to shrink")
        contest.may_release.clear()
        first.kill()
        for heir in heirs:
            resume(heir)
        wait_until(lambda: any(replication(heir)["role"] == "master" for heir in heirs), "an heir")
        contest.take_turns()
    finally:
        contest.stopping = True
        contest.may_release.set()
        for thread in contest.threads:
            thread.join()
    assert contest.most == 1


def test_a_redis_node_turns_the_guarantee_off_until_it_has_left(cluster):
    first, _, _, second, *_ = nodes = list(await_sets(cluster.form(3, 1)))
    wait_until(lambda: guarantees(nodes) == {"lossless"}, "the guarantee")
    stock = cluster.add_node(stock=True)
    cluster.meet(stock)
    wait_until(lambda: guarantees(nodes) == {"none"}, "the guarantee to end")
    cluster.settle()
    do(first, "SET", "{b}", "kept")
    shorten_lease(first)
    do(second, "CLUSTER", "FAILOVER")
    wait_until(lambda: follows(first, second), "Redis's kind of failover")
    cluster.settle().cli("del-node", first, stock.id)
    stock.stop()
    wait_until(lambda: guarantees(nodes) == {"lossless"}, "the guarantee to return")
    await_sets(cluster)
    second.kill()
    await_primary(first)
    wait_until(lambda: ask(first, "GET", "{b}") == b"kept", "the key")


def test_force_needs_a_majority_and_takeover_does_not(cluster):
    primary, replica = await_sets(cluster.form(1, 1))
    do(primary, "SET", "key", "kept")
    do(replica, "CLUSTER", "FAILOVER", "FORCE")
    shorten_lease(primary)
    wait_until(lambda: follows(primary, replica), "the roles to swap")
    await_sets(cluster)
    replica.kill()
    do(primary, "CLUSTER", "FAILOVER", "TAKEOVER")
    wait_until(lambda: ask(primary, "GET", "key") == b"kept", "the key")
    primary.await_log("may be lost: the promotion was forced")
    replica.start()
    wait_until(lambda: follows(replica, primary), "the old primary to follow")


def test_nodes_move_between_shards_leave_and_are_reset(cluster):
    first, second, mover, stayer = await_sets(cluster.form(2, 1))
    do(first, "SET", "{b}", "first")
    cluster.replicate(mover, second)
    wait_until(lambda: replication(second).get("in_sync_nodes") == "3", "a set of three")
    assert do(first, "SET", "{b}", "alone") == "OK"
    for node in (mover, stayer):
        cluster.cli("del-node", first, node.id)
    wait_until(lambda: ask(second, "SET", cluster.key_on(second), 1) == "OK", "a lone primary")
    wait_until(lambda: guarantees([mover, stayer]) == {"none"}, "the nodes to be on their own")
    do(mover, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    wait_until(lambda: ask(mover, "SET", "key", 1) == "OK", "a new cluster")
    first.stop()
    first.start()
    wait_until(lambda: ask(first, "SET", "{b}", 1) == "OK", "a primary that is its own set")


def test_a_whole_cluster_restarts_and_a_node_can_run_alone(cluster):
    first, _, heir, _ = await_sets(cluster.form(2, 1, appendonly="yes"))
    do(heir, "CLUSTER", "FAILOVER")
    await_primary(heir)
    wait_until(lambda: ask(heir, "SET", "{b}", "kept") == "OK", "a write")
    for node in await_sets(cluster):
        node.stop()
    for node in cluster.nodes:
        node.start()
    wait_until(lambda: b"kept" in (ask(first, "GET", "{b}"), ask(heir, "GET", "{b}")), "the key")
    heir.stop()
    heir.settings["cluster-enabled"] = "no"
    heir.start()
    assert (ask(heir, "GET", "{b}"), guarantees([heir])) == (b"kept", {"none"})


def test_votes_count_only_with_the_password(cluster):
    cluster.password = "secret"
    primary, replica = await_sets(cluster.form(1, 1))
    for name in ("masterauth", "requirepass"):
        do(replica, "CONFIG", "SET", name, "another")
    replica.password = "another"
    wait_until(lambda: "lacks this node's password" in primary.log(), "a complaint")
    do(replica, "CONFIG", "SET", "masterauth", "secret")
    do(replica, "CLUSTER", "FAILOVER")
    await_primary(replica)
