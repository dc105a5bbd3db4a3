"""One agent: its commands, passwords, files and limits."""

import subprocess

import pytest

from groups import NAME, ask, as_text
from resp import NULL_ARRAY, Error, as_dict
from servers import ROOT, SERVER, VARIANTS
from waiting import wait_until

OTHER_ID = "a" * 40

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
    UNSUBSCRIBE; SUBSCRIBE +sdown; PSUBSCRIBE *; PING; ROLE; PUNSUBSCRIBE; UNSUBSCRIBE +sdown
"""


def refusal(directory, conf, *flags):
    (directory / "a.conf").write_text(conf)
    done = subprocess.run([SERVER, "a.conf", "--bind", "127.0.0.1", *map(str, flags)],
                          cwd=directory, capture_output=True, text=True, timeout=20)
    assert done.returncode == 1
    return done.stderr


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
