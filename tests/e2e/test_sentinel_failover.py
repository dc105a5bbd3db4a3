"""Failover by Redis Sentinel's rules, with our agents and stock ones, over either kind of node."""

import pytest

from groups import NAME, ask, follows, pause, replication, resume
from waiting import wait_until

LEADER_EVENTS = """+sdown +odown +new-epoch +try-failover +vote-for-leader +elected-leader
    +failover-state-select-slave +selected-slave +failover-state-send-slaveof-noone
    +failover-state-wait-promotion +promoted-slave +failover-state-reconf-slaves
    +slave-reconf-sent +slave-reconf-inprog +slave-reconf-done +failover-end +switch-master
    +slave""".split()


def over_stock_nodes(group, nodes=3, agents=3):
    for _ in range(nodes):
        group.add_node(stock=True)
    for _ in range(agents):
        group.add_agent()
    return group.settle()


def leaders(group):
    return [agent for agent in group.agents if "+elected-leader" in agent.event_names()]


def is_subsequence(wanted, seen):
    rest = iter(seen)
    return all(name in rest for name in wanted)


def test_agents_fail_over_stock_redis_with_its_events(group):
    old = over_stock_nodes(group).nodes[0]
    ask(old, "SET", "k", "v")
    wait_until(lambda: all(ask(node, "GET", "k") for node in group.nodes))
    old.kill()
    new = group.await_failover(old)
    for agent in group.agents:
        agent.await_event("+switch-master")
    [leader] = leaders(group)
    wait_until(lambda: is_subsequence(LEADER_EVENTS, leader.event_names()), "the leader's events")
    old_place, new_place = (f"{node.host} {node.port}" for node in (old, new))
    events = dict(leader.events())
    assert events["+odown"] in (f"master {NAME} {old_place} #quorum {n}/2" for n in (2, 3))
    assert events["+promoted-slave"] \
        == f"slave {new.host}:{new.port} {new_place} @ {NAME} {old_place}"
    for agent in group.agents:
        assert dict(agent.events())["+switch-master"] == f"{NAME} {old_place} {new_place}"
        assert agent is leader or is_subsequence(["+config-update-from", "+switch-master"],
                                                 agent.event_names())
    assert ask(new, "GET", "k") == b"v"

    for agent in group.agents:
        agent("SENTINEL", "DEBUG", "publish-period", 100)
    old.start()
    wait_until(lambda: follows(old, new), "the old primary to become a replica")
    wait_until(lambda: any(is_subsequence(["-sdown", "+convert-to-slave"], agent.event_names())
                           for agent in group.agents))


def test_the_lowest_priority_wins_and_zero_never_does(group):
    old, _, _, preferred = (group.add_node(stock=True, replica_priority=priority)
                            for priority in (100, 0, 50, 10))
    group.quorum = 1
    agent = group.add_agent()
    group.settle()
    old.kill()
    assert group.await_failover(old) is preferred
    agent.await_event("+failover-end")
    steps = [name for name in agent.event_names() if name.endswith(("reconf-sent", "reconf-done"))]
    assert steps == ["+slave-reconf-sent", "+slave-reconf-done"] * 2, "parallel-syncs is 1"


def test_a_lost_replica_or_agent_is_only_subjectively_down(group):
    watcher, lost_agent, _ = over_stock_nodes(group, nodes=2).agents
    identity = lost_agent("SENTINEL", "MYID")
    lost = [group.nodes[1], lost_agent.server]
    for server in lost:
        server.kill()
    wait_until(lambda: watcher.event_names().count("+sdown") == 2)
    for server in lost:
        server.start()
    wait_until(lambda: watcher.event_names().count("-sdown") == 2)
    group.settle()
    assert "+odown" not in watcher.event_names()
    assert lost_agent("SENTINEL", "MYID") == identity


def test_one_agent_down_still_fails_over_a_sleeping_primary(group):
    old = over_stock_nodes(group, nodes=2).nodes[0]
    group.agents[0].server.kill()
    old.client().send("DEBUG SLEEP 100")
    assert replication(group.await_failover(old))["role"] == "master"
    old.kill()


def test_two_agents_down_prevent_a_failover_even_with_quorum_1(group):
    group.quorum = 1
    group.failover_timeout_ms = 300
    survivor, *others = over_stock_nodes(group, nodes=2).agents
    for server in [agent.server for agent in others] + group.nodes[:1]:
        server.kill()
    survivor.await_event("-failover-abort-not-elected")
    assert survivor.names(group.nodes[0])
    assert replication(group.nodes[1])["role"] == "slave"
    assert survivor("SENTINEL", "CKQUORUM", NAME).startswith("NOQUORUM 1 usable")


def test_a_requested_failover_demotes_the_primary_and_is_remembered(group):
    old, new = over_stock_nodes(group, nodes=2, agents=2).nodes
    assert group.agents[0]("SENTINEL", "FAILOVER", NAME) == "OK"
    assert group.await_failover(old) is new
    wait_until(lambda: follows(old, new))
    for agent in group.agents:
        wait_until(lambda: f"config-epoch {NAME} 1" in agent.server.conf_path.read_text(), "a save")
        agent.server.kill()
    for agent in group.agents:
        agent.server.start()
        assert agent.names(new)
        assert agent.state()["config-epoch"] == "1"


def test_a_stalled_agent_tilts_and_judges_nobody(group):
    group.quorum = 1
    [agent] = over_stock_nodes(group, nodes=2, agents=1).agents
    agent("SENTINEL", "DEBUG", "tilt-trigger", 300)
    pause(agent.server)
    group.nodes[0].kill()
    ask(group.nodes[1], "DEBUG", "SLEEP", 0.5)
    resume(agent.server)
    agent.await_event("+tilt")
    wait_until(lambda: int(agent.state()["last-ping-sent"]) > group.down_after_ms + 500)
    assert "+sdown" not in agent.event_names()
    agent("SENTINEL", "DEBUG", "tilt-period", 1)
    group.await_failover(group.nodes[0])


def test_scripts_get_their_arguments_as_text(group, tmp_path):
    script, record = tmp_path / "a script", tmp_path / "record"
    script.write_text(f'#!/bin/sh\nIFS="|"\necho "$*" >>{record}\n')
    script.chmod(0o755)
    group.quorum = 1
    group.lines = (f'sentinel notification-script {NAME} "{script}"\n'
                   f'sentinel client-reconfig-script {NAME} "{script}"\n')
    [agent] = over_stock_nodes(group, nodes=2, agents=1).agents
    old, new = group.nodes
    agent("SENTINEL", "FAILOVER", NAME)
    agent.await_event("+switch-master")
    agent("SENTINEL", "SET", NAME, "auth-user", "$(id); x")
    wanted = {f"{NAME}|leader|start|{old.host}|{old.port}|{new.host}|{new.port}",
              f"+switch-master|{NAME} {old.host} {old.port} {new.host} {new.port}",
              f"+set|master {NAME} {new.host} {new.port} auth-user $(id); x"}
    wait_until(lambda: record.exists() and wanted <= set(record.read_text().splitlines()))


@pytest.mark.parametrize("stock_agents", [1, 2])
def test_a_mixed_set_of_agents_elects_one_leader(group, stock_agents):
    old, _ = group.add_node(stock=True), group.add_node(stock=True)
    group.await_replicas()
    for index in range(3):
        group.add_agent(stock=index < stock_agents)
    group.settle()
    old.kill()
    group.await_failover(old)
    wait_until(lambda: leaders(group))
    assert len(leaders(group)) == 1


def test_a_script_is_retried_and_one_that_hangs_is_killed(group, tmp_path):
    script, mark = tmp_path / "script", tmp_path / "mark"
    script.write_text(f'#!/bin/sh\n[ "$1" = +set ] || exit 0\n'
                      f'mkdir {mark}1 && exit 1\nmkdir {mark}2 && exec sleep 20\nexit 7\n')
    script.chmod(0o755)
    group.lines = f"sentinel notification-script {NAME} {script}\n"
    [agent] = over_stock_nodes(group, nodes=1, agents=1).agents
    agent("SENTINEL", "DEBUG", "script-retry-delay", 1, "script-max-runtime", 500)
    agent("SENTINEL", "SET", NAME, "quorum", 1)
    agent.await_event("-script-error")
    assert "-script-timeout" in agent.event_names()
    assert dict(agent.events())["-script-error"] == f"{script} 0 7"
    wait_until(lambda: agent("SENTINEL", "PENDING-SCRIPTS") == [], "the queue to empty")


def test_a_leader_that_crashes_after_the_promotion_remembers_it(group):
    [agent] = over_stock_nodes(group, nodes=2, agents=1).agents
    old, new = group.nodes
    agent("SENTINEL", "SIMULATE-FAILURE", "crash-after-promotion")
    agent("SENTINEL", "FAILOVER", NAME)
    assert agent.server.process.wait(60) == 99
    agent.server.start()
    assert agent.names(new)
    agent("SENTINEL", "DEBUG", "publish-period", 50)
    wait_until(lambda: follows(old, new))


def test_groups_that_fail_at_once_all_fail_over(group):
    """They share one sequence of epochs, so their elections compete."""
    primaries = {f"g{index}": group.add_node(stock=True, replicaof=["no", "one"])
                 for index in range(4)}
    replicas = {name: group.add_node(stock=True, replicaof=[node.host, node.port])
                for name, node in primaries.items()}
    wait_until(lambda: all(follows(replicas[name], primaries[name]) for name in primaries))
    conf = "".join(f"sentinel monitor {name} {node.host} {node.port} 2\n"
                   f"sentinel down-after-milliseconds {name} {group.down_after_ms}\n"
                   for name, node in primaries.items())
    agents = [group.add_agent(conf=conf) for _ in range(3)]
    wait_until(lambda: all(agent("INFO").count(b"slaves=1,sentinels=3") == 4 for agent in agents))
    for node in primaries.values():
        node.kill()
    wait_until(lambda: all(agent.names(node, name)
                           for agent in agents for name, node in replicas.items()))
