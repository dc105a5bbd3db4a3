"""The steps of docs/migrating.md that move a sentinel group from Redis to Shrike, and back."""

import concurrent.futures
import threading

from groups import NAME, ask, replication
from waiting import wait_until


def count_up(group, stop, counts):
    """Follows the agents as a client does, and notes each acknowledged count."""
    while not stop.wait(0.005):
        agent = group.agents[0]
        for node in filter(agent.names, list(group.nodes)):
            if isinstance(count := ask(node, "INCR", "counter"), int):
                counts.append(count)


def offset(node):
    return int(replication(node)["master_repl_offset"])


def add_sentinels(group):
    """A sentinel that leads a failover reads INFO once a second, whatever its periods are.

    With a shorter INFO-PERIOD it would find the replicas' reports too old to choose one, and with
    a short PUBLISH-PERIOD the others would undo the promotion before it was announced.
    """
    for _ in range(3):
        sentinel = group.add_agent(stock=True)
        assert sentinel("SENTINEL", "DEBUG", "INFO-PERIOD", 1000) == "OK"


def move(group, stock):
    """Replaces the group's members with stock ones, or with Shrike's."""
    old_nodes, old_agents = list(group.nodes), list(group.agents)
    old_primary = old_nodes[0]
    new_nodes = [group.add_node(stock=stock, agent=not stock) for _ in range(3)]
    group.await_replicas()
    if stock:
        add_sentinels(group)
    new_agents = group.agents[len(old_agents):]
    wait_until(lambda: len({agent.state()["config-epoch"] for agent in group.agents}) == 1,
               "the new agents to learn the epoch")

    def sees_priorities():
        found = [replica["slave-priority"] for replica in new_agents[0].members("REPLICAS")
                 if replica["master-link-status"] == "ok"]
        return sorted(found) == ["0"] * (len(old_nodes) - 1) + ["100"] * 3

    for node in old_nodes:
        assert ask(node, "CONFIG", "SET", "replica-priority", 0) == "OK"
    wait_until(sees_priorities, "the agent to see the priorities")

    assert ask(old_primary, "CONFIG", "SET", "min-replicas-to-write", 99) == "OK"
    last = offset(old_primary)
    wait_until(lambda: min(map(offset, new_nodes)) >= last, "the last write to arrive")
    assert new_agents[0]("SENTINEL", "FAILOVER", NAME) == "OK"
    primary = group.await_failover(old_primary)
    assert primary in new_nodes
    group.nodes = sorted(new_nodes, key=lambda node: node is not primary)
    wait_until(lambda: new_agents[0].state()["flags"] == "master", "the failover to end")

    group.agents = new_agents
    for server in [agent.server for agent in old_agents] + old_nodes:
        server.stop()
    for agent in new_agents:
        assert agent("SENTINEL", "RESET", NAME) == 1


def test_a_group_moves_to_shrike_and_back_and_loses_no_write(group):
    def await_more_writes():
        seen = len(counts)
        wait_until(lambda: len(counts) > seen + 10, "writes")

    group.lines = f"sentinel parallel-syncs {NAME} 9\n"
    group.add_node(stock=True)
    group.add_node(stock=True)
    group.await_replicas()
    add_sentinels(group)

    stop, counts = threading.Event(), []
    with concurrent.futures.ThreadPoolExecutor() as pool:
        writer = pool.submit(count_up, group, stop, counts)
        try:
            await_more_writes()
            move(group, stock=False)
            wait_until(lambda: replication(group.nodes[0])["failover_guarantee"] == "lossless",
                       "the guarantee")
            await_more_writes()
            move(group, stock=True)
            await_more_writes()
        finally:
            stop.set()
    writer.result()
    assert counts == sorted(set(counts))
