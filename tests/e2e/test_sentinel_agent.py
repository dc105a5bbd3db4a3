"""One agent: its commands, passwords, files and limits."""

import contextlib
import ctypes
import os
import pathlib
import subprocess
import time

import pytest

from groups import NAME, ask, as_text
from resp import NULL_ARRAY, Error, as_dict
from servers import ROOT, SERVER, VARIANTS
from waiting import wait_until

OTHER_ID = "a" * 40
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000

SAME_AS_REDIS = f"""
    SENTINEL GET-MASTER-ADDR-BY-NAME {NAME}; SENTINEL GET-MASTER-ADDR-BY-NAME x; SENTINEL MASTER x
    SENTINEL MASTER; SENTINEL nonsense; SENTINEL CKQUORUM {NAME}; SENTINEL FAILOVER {NAME}; ROLE
    SENTINEL SET {NAME} quorum 0; SENTINEL SET {NAME} x 1; SENTINEL SET {NAME} quorum 1
    SENTINEL CKQUORUM {NAME}; SENTINEL MONITOR {NAME} 127.0.0.1 1 1; SENTINEL MONITOR x name 1 1
    SENTINEL MONITOR x 127.0.0.1 y 1; SENTINEL MONITOR x 127.0.0.1 1 0; SENTINEL REMOVE x
    SENTINEL CONFIG GET announce-ip; SENTINEL CONFIG SET announce-port 7; SENTINEL CONFIG SET x 1
    SENTINEL CONFIG GET announce-p*; SENTINEL CONFIG SET resolve-hostnames x; SENTINEL DEBUG x 1
    SENTINEL DEBUG ask-period 0; SENTINEL PENDING-SCRIPTS; SENTINEL SIMULATE-FAILURE help
    SENTINEL FLUSHCONFIG; SENTINEL RESET x; SENTINEL RESET c*; SENTINEL INFO-CACHE x; GET k; GET
    SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 0 *; PUBLISH a b; PUBLISH __sentinel__:hello x
    SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 5 {OTHER_ID}; AUTH x; AUTH a b; PING; PING x
    SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 5 {"b" * 40}; CLIENT GETNAME; CLIENT SETNAME a
    CLIENT GETNAME; CLIENT SETINFO lib-name x; HELLO 4; ACL WHOAMI; SENTINEL REMOVE {NAME}; ROLE
    CLIENT KILL 127.0.0.1:1; CLIENT KILL TYPE x; CLIENT KILL ID 0; CLIENT KILL SKIPME x
    CLIENT KILL MAXAGE x; CLIENT KILL MAXAGE 0; CLIENT KILL MAXAGE 999; CLIENT KILL USER x
    CLIENT KILL TYPE master; CLIENT KILL LADDR x; CLIENT KILL ID 1 x; CLIENT LIST ID x
    CLIENT LIST ID 998 999; CLIENT LIST TYPE x; CLIENT LIST x; CLIENT LIST ADDR x; CLIENT KILL
    UNSUBSCRIBE; SUBSCRIBE +sdown; PSUBSCRIBE *; PING; ROLE; PUNSUBSCRIBE; UNSUBSCRIBE +sdown
"""


def refusal(directory, conf, *flags):
    (directory / "a.conf").write_text(conf)
    done = subprocess.run([SERVER, "a.conf", "--bind", "127.0.0.1", *map(str, flags)],
                          cwd=directory, capture_output=True, text=True, timeout=20)
    assert done.returncode == 1
    return done.stderr


@contextlib.contextmanager
def frozen_thread(server, name):
    """Stops one thread of a server, which no signal can do."""
    [thread] = [int(path.parent.name)
                for path in pathlib.Path(f"/proc/{server.process.pid}/task").glob("*/comm")
                if path.read_text().strip() == name]
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(PTRACE_SEIZE, thread, None, None):
        pytest.skip("this process may not trace its children")
    ptrace(PTRACE_INTERRUPT, thread, None, None)
    os.waitpid(thread, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, thread, None, None)


@pytest.mark.parametrize("protocol", [2, 3])
def test_replies_are_those_of_redis_sentinel(group, redis8, protocol):
    node = group.add_node(stock=True)
    # Hellos go where nobody listens, so that the two agents do not meet.
    group.lines = f"sentinel rename-command {NAME} PUBLISH SPUBLISH\n"
    ours, stock = (group.add_agent(stock).server.client(protocol) for stock in (False, True))
    assert list(as_dict(ours("HELLO"))) == list(as_dict(stock("HELLO")))
    assert [name for name in as_dict(ours("SENTINEL", "MASTER", NAME)) if name != b"lossless"] \
        == list(as_dict(stock("SENTINEL", "MASTER", NAME)))
    assert list(ours.info("sentinel")) == list(stock.info("sentinel"))
    for command in SAME_AS_REDIS.strip().replace("PORT", str(node.port)).replace("\n", ";") \
            .split(";"):
        for client in (ours, stock):
            client.send(command)
        assert ours.read() == stock.read(), command


def test_events_reach_channels_and_patterns(group):
    node = group.add_node(stock=True)
    agent = group.add_agent()
    by_channel, by_pattern = agent.server.client(), agent.server.client(3)
    by_channel("SUBSCRIBE +sdown")
    by_pattern.send("PSUBSCRIBE [-+]sdown")
    by_pattern.push()
    node.kill()
    payload = f"master {NAME} {node.host} {node.port}".encode()
    assert by_channel.push() == [b"message", b"+sdown", payload]
    assert list(by_pattern.push()) == [b"pmessage", b"[-+]sdown", b"+sdown", payload]


def test_clients_are_listed_and_killed(group):
    group.add_node(stock=True)
    server = group.add_agent().server
    admin, named, other, subscriber = (server.client() for _ in range(4))
    named("CLIENT SETNAME app")
    subscriber("SUBSCRIBE +sdown")

    def listed(*words):
        lines = admin("CLIENT", "LIST", *words).decode().splitlines()
        return [dict(field.split("=", 1) for field in line.split()) for line in lines]

    first, second = listed("ID", named("CLIENT ID"), other("CLIENT ID"))
    assert (first["name"], second["name"], second["cmd"]) == ("app", "", "client|id")
    assert [(row["flags"], row["sub"]) for row in listed("TYPE", "pubsub")] == [("P", "1")]
    assert admin("CLIENT", "KILL", first["addr"]) == "OK"
    assert admin("CLIENT KILL TYPE pubsub") == 1
    assert named.read_until_closed() == subscriber.read_until_closed() == b""
    assert other("PING") == "PONG"
    assert admin("CLIENT", "KILL", "LADDR", second["laddr"], "USER", "default") == 1
    assert other.read_until_closed() == b""
    assert admin("CLIENT KILL TYPE normal SKIPME no") == 1
    assert admin.read_until_closed() == b""


def test_other_agents_use_the_announced_address(group):
    group.add_node(stock=True)
    listener = group.add_agent()
    group.lines = "sentinel announce-ip 127.0.0.2\n"
    speaker = group.add_agent(bind=["127.0.0.1", "127.0.0.2"])
    group.settle()
    [peer] = listener.members("SENTINELS")
    assert (peer["ip"], peer["port"]) == ("127.0.0.2", str(speaker.port))
    wait_until(lambda: b"laddr=127.0.0.2:" in speaker("CLIENT", "LIST"), "the other's link")
    assert speaker("SENTINEL", "CONFIG", "SET", "announce-ip", "a,b").startswith("ERR Invalid")


def test_an_epoch_that_could_not_be_saved_is_ignored(group):
    node = group.add_node(stock=True)
    agent, last = group.add_agent(), 2**63 - 1
    agent("PUBLISH", "__sentinel__:hello",
          f"127.0.0.1,{node.port},{OTHER_ID},1,{NAME},127.0.0.1,{node.port},{last}")
    assert agent("SENTINEL", "IS-MASTER-DOWN-BY-ADDR", node.host, node.port, last - 1,
                 OTHER_ID).startswith("ERR value is not")
    assert agent("SENTINEL", "FLUSHCONFIG") == "OK"
    agent.server.kill()
    agent.server.start()
    assert agent.state()["config-epoch"] == "0"


@pytest.mark.parametrize("period_ms", [0, 100])
def test_a_restarted_primary_may_load_only_for_its_period(group, period_ms):
    node = group.add_node(stock=True, key_load_delay=100_000, rdbcompression="no",
                          loading_process_events_interval_bytes=1024)
    assert ask(node, "DEBUG", "POPULATE", 1500, "k", 1024) == ask(node, "SAVE") == "OK"
    group.down_after_ms = 60000
    group.lines = f"sentinel master-reboot-down-after-period {NAME} {period_ms}\n"
    agent = group.add_agent()
    wait_until(lambda: agent.state()["runid"])
    node.kill()
    node.spawn()
    agent.await_event("+reboot")
    if period_ms:
        agent.await_event("+sdown")
    else:
        time.sleep(0.5)
    assert ask(node, "PING").startswith("LOADING")
    assert ask(node, "CONFIG", "SET", "key-load-delay", 0) == "OK"
    wait_until(lambda: ask(node, "PING") == "PONG", "the load to end")
    expected = ["+reboot", "+sdown", "-sdown"] if period_ms else ["+reboot"]
    wait_until(lambda: agent.event_names()[1:] == expected, f"the events {expected}")


def test_a_vote_outlives_a_crash_and_the_file_keeps_its_other_lines(group):
    node = group.add_node(stock=True)
    group.lines = "# a comment\r\nacllog-max-len 5"
    agent = group.add_agent()
    vote = ["SENTINEL", "IS-MASTER-DOWN-BY-ADDR", node.host, node.port, 7]
    assert agent(*vote, OTHER_ID) == [0, OTHER_ID.encode(), 7]
    assert agent("SENTINEL", "SET", NAME, "auth-user", 'a "b"\nport 1', "quorum", 5) == "OK"
    agent.server.kill()
    agent.server.start()
    assert agent(*vote, "b" * 40) == [0, b"*", 7]
    assert agent.state()["quorum"] == "5"
    assert agent.server.conf_path.read_bytes().startswith(b"# a comment\r\nacllog-max-len 5\n")


def test_alone_it_restarts_with_a_group_from_an_included_file(group, tmp_path):
    included = tmp_path / "groups.conf"

    def restart(quorum):
        included.write_text(f"sentinel monitor {NAME} 127.0.0.1 {first.port} {quorum}\n"
                            f"sentinel auth-user {NAME} someone\n"
                            f"sentinel parallel-syncs {NAME} {quorum}\n" if quorum else "")
        agent.server.stop()
        agent.server.start()
        return agent.state()["quorum"], agent.state()["parallel-syncs"]

    first, second = group.add_node(stock=True), group.add_node(stock=True)
    included.write_text(f"sentinel monitor {NAME} 127.0.0.1 {first.port} 2\n")
    agent = group.add_agent(conf=f"include {included}\nSENTINEL  failover-timeout '{NAME}' 7000\n")
    hello = f"127.0.0.1,{first.port},{OTHER_ID},9,{NAME},127.0.0.1,{second.port},9"
    agent("PUBLISH", "__sentinel__:hello", hello)
    assert agent("SENTINEL", "FLUSHCONFIG") == "OK"
    assert (restart(3), restart(4)) == (("3", "3"), ("4", "4"))
    assert agent.names(second) and agent.state()["failover-timeout"] == "7000"
    assert "someone" not in agent.server.conf_path.read_text()
    assert agent("SENTINEL", "SET", NAME, "quorum", 5) == "OK"
    assert restart(6) == ("5", "6")
    assert agent("SENTINEL", "REMOVE", NAME).startswith("ERR An included file")
    assert restart(None) == ("5", "1")
    assert agent("SENTINEL", "REMOVE", NAME) == "OK"


def test_an_agent_that_cannot_save_does_not_vote(group):
    node = group.add_node(stock=True)
    agent = group.add_agent()
    agent.server.conf_path.unlink()
    agent.server.conf_path.mkdir()
    assert agent("SENTINEL", "IS-MASTER-DOWN-BY-ADDR", node.host, node.port, 7, OTHER_ID) \
        == [0, b"*", 0]
    assert agent("SENTINEL", "FLUSHCONFIG").startswith("ERR Failed to save")


def test_redis_sentinel_and_the_agent_read_each_others_files(group):
    group.add_node(stock=True)
    stock = group.add_agent(stock=True, requirepass="secret")
    identity = stock("SENTINEL", "MYID")
    stock.server.stop()
    ours = group.add_agent(conf=stock.server.conf_path.read_text())
    assert ours("PING").startswith("NOAUTH")
    ours.password = "secret"
    assert ours("SENTINEL", "MYID") == identity
    ours.server.stop()
    again = group.add_agent(stock=True, conf=ours.server.conf_path.read_text(),
                            requirepass="secret")
    assert again("SENTINEL", "MYID") == identity


def test_host_names_are_resolved_and_announced(group):
    node = group.add_node(stock=True)
    agent = group.add_agent(conf="SENTINEL resolve-hostnames yes\n")
    assert agent("SENTINEL", "MONITOR", NAME, "localhost", node.port, 1) == "OK"
    assert agent.names(node)
    wait_until(lambda: agent.state()["runid"])
    agent("SENTINEL", "CONFIG", "SET", "announce-hostnames", "yes")
    assert agent.state()["ip"] == "localhost"


def test_alone_it_obeys_users_and_their_rules(group):
    group.add_node(stock=True, requirepass="for nodes")
    group.lines = (f'sentinel auth-pass {NAME} "for nodes"\nuser default off\n'
                   "user app on >secret +sentinel|master\n")
    client = group.add_agent().server.client()
    assert client("SENTINEL", "MASTER", NAME).startswith("NOAUTH")
    assert client("AUTH app wrong").startswith("WRONGPASS")
    assert as_dict(client("HELLO 3 AUTH app secret"))[b"mode"] == b"sentinel"
    wait_until(lambda: as_text(client("SENTINEL", "MASTER", NAME))["runid"])
    assert client("SENTINEL", "FAILOVER", NAME).startswith("NOPERM")


def test_embedded_it_answers_discovery_without_the_password_and_nothing_else(group):
    node = group.add_node(agent=True, requirepass="secret")
    agent = node.agent
    change = ["SENTINEL", "SET", NAME, "quorum", 1]
    wait_until(lambda: agent.state()["runid"], "the agent to log in to its node")
    assert agent(*change) == "OK"
    agent.password = None
    assert agent.names(node)
    assert agent("HELLO", 3)[b"proto"] == 3
    for command in (change, ["PUBLISH", "__sentinel__:hello", "x"],
                    ["SENTINEL", "CONFIG", "GET", "*"],
                    ["SENTINEL", "IS-MASTER-DOWN-BY-ADDR", node.host, node.port, 1, OTHER_ID]):
        assert agent(*command).startswith("NOAUTH")
    ask(node, "CONFIG", "SET", "sentinel-open-discovery", "no", "requirepass", "newer")
    wait_until(lambda: isinstance(agent("SENTINEL", "MASTERS"), Error))
    agent.password = "newer"
    assert agent(*change) == "OK"


def test_embedded_it_sees_a_stuck_lcore_though_pings_are_answered(group):
    node = group.add_node(agent=True, variant=VARIANTS["sockets-4"])
    wait_until(lambda: node.agent.state()["runid"])

    def state_when(flags):
        return (state := node.agent.state())["flags"] == flags and state

    silences_ms = []
    # The agent's own connection may be on one of them.
    for lcore in ("lcore-2", "lcore-3"):
        with frozen_thread(node, lcore):
            silences_ms.append(int(wait_until(lambda: state_when("s_down,master"))
                                   ["last-ping-sent"]))
        wait_until(lambda: state_when("master"))
    assert min(silences_ms) < group.down_after_ms


def test_a_witness_without_the_groups_password_says_so(group):
    group.add_node(agent=True, requirepass="secret")
    group.lines = f"sentinel auth-pass {NAME} secret\n"
    witness = group.add_agent()
    wait_until(lambda: "check `sentinel sentinel-pass`" in witness.server.log())


def test_embedded_it_keeps_its_state_apart_from_the_nodes_file(group):
    node = group.add_node(agent=True)
    identity = node.agent("SENTINEL", "MYID")
    node.agent("SENTINEL", "SET", NAME, "parallel-syncs", 4)
    assert ask(node, "CONFIG", "REWRITE") == "OK"
    node.kill()
    conf = node.conf_path.read_text()
    assert group.sentinel_conf(node) in conf and identity.decode() not in conf
    node.conf_path.write_text(conf.replace(f"{NAME} 5000", f"{NAME} 6000"))
    node.start()
    state = node.agent.state()
    assert (state["parallel-syncs"], state["failover-timeout"]) == ("4", "6000")
    assert node.agent("SENTINEL", "MYID") == identity


@pytest.mark.parametrize("bind", ["127.0.0.1", "0.0.0.0"])
def test_the_agent_of_a_dpdk_node_is_reached_through_the_exception_path(group, lab, bind):
    node = group.add_node(agent=True, variant=VARIANTS["dpdk-1"], bind=bind)
    witness = group.add_agent(bind=["127.0.0.1", node.link.client_address])
    group.settle()
    [peer] = witness.members("SENTINELS")
    assert (peer["ip"], peer["port"]) == (node.link.server_address, str(node.agent.port))
    wait_until(lambda: node.agent.state()["runid"] == witness.state()["runid"] != "")
    assert node.agent.names(node)
    ask(node, "CONFIG", "SET", "protected-mode", "yes")
    wait_until(lambda: str(node.agent("PING")).startswith("DENIED"))


def test_bad_requests_are_refused_and_the_agent_carries_on(group):
    group.add_node(stock=True)
    agent = group.add_agent()
    for request in (b"*1\r\n$99999999\r\n", b'"unbalanced\r\n', b"*x\r\n"):
        client = agent.server.client()
        client.send_raw(request)
        assert client.read_until_closed().startswith(b"-ERR Protocol error")
    for hello in ("", "," * 7, f"127.0.0.1,0,{OTHER_ID},1,{NAME},127.0.0.1,1,1",
                  f"a\nb,1,{OTHER_ID},1,{NAME},127.0.0.1,1,1", f"127.0.0.1,1,x,1,{NAME},,,"):
        assert agent("PUBLISH", "__sentinel__:hello", hello) == 1
    assert agent("SENTINEL", "MONITOR", "a b", "127.0.0.1", 1, 1).startswith("ERR A master name")
    assert agent("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "a b") == NULL_ARRAY
    assert agent("SENTINEL", "SET", NAME, "quorum", 9, "parallel-syncs", "x").startswith("ERR")
    assert (agent.state()["quorum"], agent.state()["num-other-sentinels"]) == ("2", "0")


@pytest.mark.parametrize("conf, message", [
    ("sentinel monitor a 127.0.0.1 1", "sentinel monitor: wrong number of arguments"),
    ("sentinel monitor a some.name 1 1", "needs `sentinel resolve-hostnames yes`"),
    ("sentinel auth-pass a secret", "no `sentinel monitor` line has this master name"),
    ("sentinel nonsense", "sentinel nonsense: no such directive"),
    ("sentinel monitor a 127.0.0.1 1 1\n" * 2, "Duplicate master name"),
    ("sentinel monitor a 127.0.0.1 1 1\nsentinel notification-script a missing", "not executable"),
    ("sentinel monitor a 127.0.0.1 1 1\nsentinel voter-state a x", "damaged")])
def test_a_wrong_line_stops_start_up_and_leaves_the_file(tmp_path, free_port, conf, message):
    assert message in refusal(tmp_path, conf, "--sentinel", "--port", free_port())
    assert (tmp_path / "a.conf").read_text() == conf


def test_the_witness_example_runs(group):
    node = group.add_node(stock=True)
    conf = (ROOT / "configs/sentinel-witness.conf").read_text()
    assert group.add_agent(conf=conf.replace("192.0.2.1 6379", f"{node.host} {node.port}")) \
        .names(node)
