"""Groups of Shrike nodes, as stock sentinels and real clients see them."""

import contextlib
import select
import subprocess
import time

import pytest
import redis as redis_py

from groups import NAME, ask, await_set, follows, pause
from resp import Client
from run_script import run_script
from servers import ROOT
from test_sentinel_failover import LEADER_EVENTS, is_subsequence, leaders
from waiting import PATIENCE_SECONDS, STALL_MS, wait_until

# A primary that steps down keeps its clients for at most this long, if the agents are slow.
HANDOVER_SECONDS = 2


def embedded(group, **settings):
    for _ in range(3):
        group.add_node(agent=True, **settings)
    primary = group.settle().nodes[0]
    if "replica-ack async" not in primary.conf_path.read_text():
        await_set(primary, 3)
    return group


def attempt(action):
    with contextlib.suppress(redis_py.RedisError):
        return action()


def test_stock_sentinels_fail_over_shrike_nodes(group):
    old, new = group.add_node(), group.add_node()
    group.await_replicas()
    group.quorum = 1
    group.add_agent(stock=True)
    group.settle()
    ask(old, "SET", "k", "v")
    wait_until(lambda: ask(new, "GET", "k"))
    old.kill()
    assert group.await_failover(old) is new
    assert ask(new, "APPEND", "k", "w") == 2


def test_redis_py_follows_a_crash_and_reads_from_replicas(group):
    old = embedded(group, requirepass="secret", masterauth="secret").nodes[0]
    sentinel = redis_py.Sentinel([(agent.host, agent.port) for agent in group.agents],
                                 min_other_sentinels=2, socket_timeout=5, password="secret")
    writer, reader = sentinel.master_for(NAME), sentinel.slave_for(NAME)
    wait_until(lambda: attempt(lambda: writer.set("n", 1)))
    wait_until(lambda: all(ask(node, "GET", "n") for node in group.nodes))
    assert (reader.get("n"), reader.role()[0]) == (b"1", b"slave")
    old.kill()
    assert wait_until(lambda: attempt(lambda: writer.append("n", "0"))) >= 2
    wait_until(lambda: len(attempt(lambda: reader.get("n")) or "") >= 2)
    new = group.await_failover(old)
    [leader] = wait_until(lambda: leaders(group), "a leader in the logs")
    wait_until(lambda: is_subsequence(LEADER_EVENTS, leader.event_names()), "the leader's events")
    old.start()
    wait_until(lambda: follows(old, new) and old.agent.names(new), "the old primary to rejoin")


def test_ioredis_follows_a_failover_and_reads_from_replicas(group):
    agent = embedded(group).agents[1]
    subprocess.run(["node", "ioredis_sentinel.js", agent.host, str(agent.port), NAME],
                   cwd=ROOT / "tests/e2e/clients", check=True, timeout=PATIENCE_SECONDS)
    assert ask(group.await_failover(group.nodes[0]), "GET", "k") == b"after"


def test_a_planned_failover_is_announced_before_it_closes_clients(group):
    """ioredis's failoverDetector gives up if it hears of the switch while it is reconnecting."""
    old = embedded(group).nodes[0]
    idle, blocked, listeners = old.client(), old.client(), []
    blocked.send("BLPOP queue 0")
    wait_until(lambda: idle.info("clients")["blocked_clients"] == "1", "the client to block")
    for agent in group.agents:
        listeners.append(group.cleanup.enter_context(agent.connect()))
        assert Client(listeners[-1])("SUBSCRIBE +switch-master")[2] == 1
    began = time.monotonic()
    assert group.agents[1]("SENTINEL", "FAILOVER", NAME) == "OK"
    assert select.select([idle.socket, blocked.socket], [], [], PATIENCE_SECONDS)[0]
    assert select.select(listeners, [], [], 0)[0] or time.monotonic() - began > HANDOVER_SECONDS
    assert idle.read_until_closed() == blocked.read_until_closed() == b""


def test_a_replica_takes_over_before_the_group_has_a_record(group):
    group.quorum = 4
    for _ in range(3):
        group.add_node(agent=True)
    old = group.settle().nodes[0]
    old.kill()
    for agent in group.agents[1:]:
        agent("SENTINEL", "SET", NAME, "quorum", 2)
    new = group.await_failover(old)
    wait_until(lambda: ask(new, "SET", "k", "v") == "OK")


def test_an_embedded_agent_finds_its_own_node_if_the_primary_never_listed_it(group):
    old = group.add_node(requirepass="secret")
    group.lines = f"sentinel auth-pass {NAME} secret\n"
    unlisted = group.add_node(agent=True)
    wait_until(lambda: unlisted.agent.state()["runid"])
    assert unlisted.agent.members("REPLICAS") == []
    old.kill()
    [replica] = wait_until(lambda: unlisted.agent.members("REPLICAS"))
    assert (replica["ip"], replica["port"]) == (unlisted.host, str(unlisted.port))


def test_agents_learn_of_replicas_from_each_other_while_the_primary_is_down(group):
    old, new = group.add_node(stock=True), group.add_node(stock=True)
    group.quorum = 3
    informed = group.add_agent()
    group.settle()
    old.kill()
    late = group.add_agent(conf=group.sentinel_conf(old) + f"sentinel known-sentinel {NAME} "
                           f"{informed.host} {informed.port} "
                           f"{informed('SENTINEL', 'MYID').decode()}\n")
    wait_until(lambda: [row["port"] for row in late.members("REPLICAS")] == [str(new.port)])


def test_a_sleeping_primary_is_replaced(group):
    old = embedded(group).nodes[0]
    wait_until(lambda: ask(old, "SET", "k", "v") == "OK")
    old.client().send("DEBUG", "SLEEP", (group.down_after_ms + 2 * STALL_MS) / 1000)
    new = group.await_failover(old)
    wait_until(lambda: follows(old, new))


def test_clients_carry_on_with_every_agent_down(group):
    primary, _ = group.add_node(), group.add_node()
    for _ in range(3):
        group.add_agent()
    group.settle()
    client = await_set(primary, 2).client()
    wait_until(lambda: client("SET n 0") == "OK")
    for agent in group.agents:
        pause(agent.server)
    assert [client("INCR n") for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("example", sorted(path.name for path in
                                           ROOT.glob("configs/sentinel-group*.conf")))
def test_the_group_examples_run(group, example):
    text = (ROOT / "configs" / example).read_text().replace(
        f"milliseconds {NAME} 1000\n", f"milliseconds {NAME} {group.down_after_ms}\n")
    group.sentinel_conf = lambda node: text.replace("192.0.2.1 6379", f"{node.host} {node.port}")
    primary = embedded(group).nodes[0]
    wait_until(lambda: ask(primary, "SET", "k", "v") == "OK")
    assert all(agent.names(primary) for agent in group.agents)
    lossless = [NAME.encode()] * ("async" not in example)
    wait_until(lambda: primary.agent("SENTINEL", "LOSSLESS") == lossless, "the agent's verdict")


def test_the_run_script_starts_a_group(cleanup, free_port):
    cleanup.enter_context(run_script("--sentinel-group", port := free_port(3)))
    sentinel = redis_py.Sentinel([("127.0.0.1", port + 20001)], min_other_sentinels=2)
    wait_until(lambda: attempt(lambda: sentinel.master_for(NAME).set("k", "v")))
    wait_until(lambda: len(sentinel.discover_slaves(NAME)) == 2)
