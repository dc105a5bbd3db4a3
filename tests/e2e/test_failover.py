"""Lossless failover, with real processes. tests/sim/failover covers the unlikely orders."""

import contextlib
import subprocess
import threading

import pytest

from groups import NAME, ask, await_set, follows, pause, replication, resume, serves
from resp import Client, Error
from servers import BUILD, ROOT, VARIANTS
from waiting import wait_until

TIMEOUT_MS = 100


def form(group, count=3, embedded=True, **settings):
    while len(group.nodes) < count:
        group.add_node(agent=embedded, **{"replica_ack_timeout": TIMEOUT_MS, **settings})
    while len(group.agents) < 3:
        group.add_agent()
    group.settle()
    await_set(group.nodes[0], count)
    wait_until(lambda: replication(group.nodes[0])["in_sync_voters"] == "3", "all the voters")
    return group.nodes


def elected(group, count):
    def serving():
        return next((node for node in group.nodes if node.running() and serves(node, count)), None)
    return await_set(wait_until(serving, f"a primary with a set of {count}"), count)


def has_prefix(reply, prefix):
    return isinstance(reply, Error) and reply.startswith(prefix)


def test_a_node_with_no_voters_promises_nothing(start_node):
    node = start_node()
    assert replication(node)["failover_guarantee"] == "none"
    assert has_prefix(ask(node, "INSYNC", "FORCE"), "ERR This node has no in-sync set")
    assert ask(node, "INSYNC", "POLL", "x") == Error("ERR The poll cannot be read")
    assert ask(node, "REPLCONF", "shrike-insync", "x") == Error("ERR The greeting cannot be read")


def test_a_lone_embedded_agent_holds_its_node_back_unless_it_is_async(group):
    node = group.add_node(agent=True)
    assert ask(node, "PING") == "PONG"
    for command in (["SET", "k", 1], ["GET", "k"], ["EVAL", "return 1", 0]):
        assert has_prefix(ask(node, *command), "MASTERDOWN")
    assert ask(node, "CONFIG", "SET", "replica-ack", "async") == "OK"
    assert ask(node, "SET", "k", 1) == "OK"


def test_replies_wait_for_the_set_and_then_go_on_without_a_late_replica(group):
    primary, late, other = form(group, replica_ack_timeout=1000, variant=VARIANTS["sockets-4"])
    writer, woken, bystander = primary.client(), primary.client(), primary.client()
    assert writer.pipeline(["SET old 1", "SET unrelated 1"]) == ["OK", "OK"]
    assert ask(late, "GET", "old") == ask(other, "GET", "old") == b"1"
    woken.send("BLPOP queue 0")
    wait_until(lambda: bystander.info("clients")["blocked_clients"] == "1")

    pause(late)
    writer.send("RPUSH queue x y")
    wait_until(lambda: ask(other, "LLEN", "queue") == 1)
    waiting = {writer: 2, woken: [b"queue", b"x"]}
    for command, reply in [("LLEN queue", 1), ("SETNX old 2", 0), ("DBSIZE", 3),
                           ("EVAL_RO return(redis.call('dbsize')) 0", 3)]:
        waiting[client := primary.client()] = reply
        client.send(command)
    assert bystander("GET unrelated") == b"1"

    def await_reply(client):
        outcomes[client] = client.reply(), replication(primary)["in_sync_nodes"]

    outcomes = {}
    threads = [threading.Thread(target=await_reply, args=[client]) for client in waiting]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outcomes == {client: (reply, "2") for client, reply in waiting.items()}

    assert bystander("CONFIG SET min-replicas-to-write 2") == "OK"
    assert has_prefix(writer("SET k 1"), "NOREPLICAS")


def test_one_node_of_three_acknowledges_nothing_and_recovers(group):
    primary, *replicas = form(group, embedded=False)
    writer = primary.client()
    assert writer("CONFIG", "SET", "replica-ack-timeout", TIMEOUT_MS) == "OK"
    for replica in replicas:
        pause(replica)
    writer.send("SET k 1")
    assert writer.read_until_closed() == b""
    assert has_prefix(ask(primary, "SET", "k", 2), "NOREPLICAS")
    assert has_prefix(ask(primary, "GET", "k"), "MASTERDOWN")
    for replica in replicas:
        resume(replica)
    await_set(primary, 3)
    wait_until(lambda: ask(primary, "SET", "k", 3) == "OK", "a write")


@pytest.mark.parametrize("count, embedded", [(3, True), (2, False)])
def test_a_primary_that_restarts_empty_is_replaced(group, count, embedded):
    old = form(group, count, embedded)[0]
    assert ask(old, "SET", "k", "kept") == "OK"
    old.kill()
    old.start()
    assert has_prefix(ask(old, "SET", "k", "lost"), ("MASTERDOWN", "READONLY", "LOADING"))
    new = elected(group, count)
    assert new is not old and follows(old, new)
    assert [ask(node, "GET", "k") for node in group.nodes] == [b"kept"] * count


def test_a_member_that_loses_its_folder_is_held_back_with_no_voter_in_reach(group, tmp_path):
    old = group.add_node(dir=tmp_path, voter_wait=0)
    form(group, 2, embedded=False)
    [mark] = wait_until(lambda: list(old.directory.glob("*.member-*")))
    for agent in group.agents:
        agent.server.kill()
    old.kill()
    for file in tmp_path.iterdir():
        file.unlink()
    old.start()
    assert has_prefix(ask(old, "SET", "k", "lost"), "MASTERDOWN")
    assert ask(old, "CONFIG", "SET", "replica-ack", "async") == ask(old, "SET", "k", 1) == "OK"
    wait_until(lambda: not mark.exists())


def test_a_wiped_member_waits_for_a_voter_before_it_takes_a_write(group):
    old, new = form(group, 2, embedded=False)
    assert ask(old, "SET", "k", "kept") == "OK"
    for agent in group.agents:
        pause(agent.server)
    old.kill()
    for file in [*old.directory.glob("*.epoch"), *old.directory.glob("*.member-*")]:
        file.unlink()
    old.settings["voter-wait"] = 60000
    old.start()
    writer = old.client()
    writer.send("SET k lost")
    assert replication(old)["failover_guarantee"] == "none"
    for agent in group.agents:
        resume(agent.server)
    assert has_prefix(writer.reply(), "MASTERDOWN")
    assert elected(group, 2) is new and ask(old, "GET", "k") == b"kept"


def test_voters_keep_dialling_a_node_whose_link_has_gone_quiet(group):
    """A host that loses power closes nothing, and the node that follows it must be polled."""
    group.down_after_ms = 60000
    _, quiet = form(group, 2, embedded=False)

    def connections():
        rows = [line.split() for line in open("/proc/thread-self/net/tcp")]
        return sum(row[2].endswith(f":{quiet.port:04X}") and row[3] == "01" for row in rows)

    usual = 2 * len(group.agents)
    wait_until(lambda: connections() == usual)
    pause(quiet)
    wait_until(lambda: connections() == usual + len(group.agents))


def test_a_paused_primary_serves_no_stale_read(group):
    old = form(group)[0]
    reader = old.client()
    assert reader("SET k old") == "OK"
    pause(old)
    new = wait_until(lambda: next((node for node in group.nodes[1:] if serves(node, 2)), None))
    assert ask(await_set(new, 2), "SET", "k", "new") == "OK"
    reader.send("GET k")
    resume(old)
    assert b"old" not in reader.read_until_closed()


def test_a_counter_never_goes_back_across_a_planned_failover(group):
    old = form(group)[0]
    idle, seen, stop = old.client(), [], threading.Event()
    assert has_prefix(idle("FAILOVER"), "ERR FAILOVER")

    def count():
        while not stop.is_set():
            for node in group.nodes:
                with contextlib.suppress(OSError), Client(node.connect()) as client:
                    while not stop.is_set() and isinstance(reply := client("INCR n"), int):
                        seen.append(reply)

    counter = threading.Thread(target=count)
    counter.start()
    try:
        wait_until(lambda: len(seen) > 100)
        assert group.agents[1]("SENTINEL", "FAILOVER", NAME) == "OK"
        new = group.await_failover(old)
        await_set(new, 3)
        before = len(seen)
        wait_until(lambda: len(seen) > before + 100)
    finally:
        stop.set()
        counter.join()
    assert seen == sorted(set(seen))
    assert idle.read_until_closed() == b""
    assert new.client().info("stats")["sync_full"] == "0"


def test_an_old_primary_is_held_back_until_it_is_forced(group):
    old, new = form(group, 2, embedded=False)
    assert ask(old, "SET", "k", "old") == "OK" and ask(old, "SAVE") == "OK"
    old.kill()
    assert elected(group, 1) is new
    assert ask(new, "SET", "k", "new") == "OK"
    new.kill()
    wait_until(lambda: all("INSYNC FORCE" in agent.server.log() for agent in group.agents),
               "advice in the logs")
    old.start()
    wait_until(lambda: has_prefix(ask(old, "PING"), "NOQUORUM"))
    assert has_prefix(ask(old, "GET", "k"), "MASTERDOWN")
    wait_until(lambda: not has_prefix(ask(old, "REPLICAOF", "NO", "ONE"), "NOQUORUM"), "a voter")
    assert has_prefix(ask(old, "REPLICAOF", "NO", "ONE"), "ERR This node may lack")

    assert ask(old, "INSYNC", "FORCE") == "OK"
    wait_until(lambda: all(agent.names(old) for agent in group.agents))
    wait_until(lambda: ask(old, "GET", "k") == b"old")
    old.await_log("may be lost: the promotion was forced")


def test_a_whole_group_restarts_on_the_node_that_has_data(group):
    first, second, saver = form(group)
    assert ask(first, "SET", "k", "saved") == "OK" and ask(saver, "SAVE") == "OK"
    for node in group.nodes:
        node.kill()
    for node in (second, first, saver):
        node.start()
    assert elected(group, 3) is saver
    wait_until(lambda: all(agent.names(saver) for agent in group.agents))
    assert ask(first, "GET", "k") == b"saved"
    saver.await_log("may be lost: every in-sync node has restarted")


def test_the_guarantee_is_off_while_a_member_is_async_or_stock(group):
    def all_say(guarantee):
        wait_until(lambda: all(replication(node)["failover_guarantee"] == guarantee
                               for node in nodes), f"the guarantee {guarantee}")

    nodes = list(form(group))
    assert ask(nodes[2], "CONFIG", "SET", "replica-ack", "async") == "OK"
    all_say("none")
    assert ask(nodes[0], "SET", "k", 1) == "OK"
    assert ask(nodes[2], "CONFIG", "SET", "replica-ack", "sync") == "OK"
    wait_until(lambda: serves(nodes[0], 3))
    all_say("lossless")
    group.add_agent(stock=True)
    all_say("none")
    assert ask(nodes[0], "INCR", "k") == 2


@pytest.mark.parametrize("ports, fault", [("sockets", "partition"), ("DPDK", "crash")])
def test_the_fault_script_counts_no_loss(lab, ports, fault):
    run = subprocess.run([ROOT / "scripts/failover-faults", "--build", BUILD, "--fault", fault,
                          "--only", f"Shrike, {ports}"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    lost, acknowledged = map(int, run.stdout.splitlines()[-1].split("|")[3:5])
    assert lost == 0 and acknowledged >= 400
