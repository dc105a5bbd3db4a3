"""Every door, tried without its key."""

import contextlib
import pathlib
import re

import pytest

from dpdk_ports import counters
from forging import send_syns
from resp import Client, Error, as_dict, encode
from scraping import fetch
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1")

BEFORE_LOGIN = {b"auth", b"hello", b"quit", b"reset"}


def every_command(client):
    """Each command and subcommand, with as many arguments as it needs."""
    for row in client("COMMAND"):
        for name, arity, *_ in row[9] or [row]:
            words = name.split(b"|")
            if name not in BEFORE_LOGIN:
                yield words + [b"1"] * (abs(arity) - len(words))


def answered(client, commands, refusal):
    return [command for command, reply in zip(commands, client.pipeline(commands))
            if not (isinstance(reply, Error) and refusal in reply)]


@pytest.mark.parametrize("ipv6", [None, "only"])
def test_protected_mode_covers_each_listener(start_on, link, identity, free_port, cleanup, ipv6):
    ports = {name: free_port() for name in ("port", "sentinel_port", "metrics_port", "tls_port",
                                            "shard_first_port")}
    node = start_on(ipv6=ipv6, shard_ports="yes", replica_ack="async", **ports,
                    conf=f"sentinel monitor cache 127.0.0.1 {ports['port']} 1\n",
                    **identity.settings())
    client = node.client()

    def is_denied(name):
        node.tls = identity if name in ("tls_port", "shard_first_port") else None
        with Client(node.connect(port=ports[name])) as stranger:
            with contextlib.suppress(OSError):
                stranger.send("SET k v")
            return stranger.reply().startswith("DENIED")

    assert client("CONFIG SET protected-mode yes") == "OK"
    assert all(map(is_denied, ["port", "tls_port", "shard_first_port"]))
    wait_until(lambda: is_denied("sentinel_port"), "the agent to follow the setting")
    assert fetch(ports["metrics_port"], node.host)[0] == 403
    assert client("EXISTS k") == 0


@pytest.mark.parametrize("ipv6, sources", [(None, ["127.0.0.1", "127.9.9.9"]),
                                           ("only", ["::1", "::ffff:127.0.0.1"])])
def test_a_forged_local_source_never_reaches_the_kernel(start_on, link, free_port, ipv6, sources):
    """The agent and the metrics listen in the kernel, and trust a local peer."""
    ports = {name: free_port() for name in ("port", "sentinel_port", "metrics_port")}
    node = start_on(ipv6=ipv6, replica_ack="async", **ports,
                    conf=f"sentinel monitor cache 127.0.0.1 {ports['port']} 1\n")
    client = node.client()
    sockets = pathlib.Path(f"/proc/{node.process.pid}/net/tcp{'6' if ipv6 else ''}")
    absent = link.client_address6 + "77" if ipv6 else link.client_address.rpartition(".")[0] + ".77"
    for port in ports.values():
        before = counters(client)["dpdk_drop_martian_source"]
        for source in [*sources, node.host]:
            send_syns(node, source, [1111], port)
        wait_until(lambda: counters(client)["dpdk_drop_martian_source"] >= before + 3)

    def arrives_from_an_ordinary_address(port):
        send_syns(node, absent, [2222], port)
        return re.search(rf":{port:04X} \w+:{2222:04X} ", sockets.read_text())

    for port in (ports["sentinel_port"], ports["metrics_port"]):
        wait_until(lambda: arrives_from_an_ordinary_address(port))
    assert f":{1111:04X} " not in sockets.read_text()


def test_no_command_runs_without_a_login_or_a_right(start_node):
    node = start_node(conf="user idle on nopass\n", requirepass="secret",
                      enable_debug_command="yes")
    client = node.client()
    client("AUTH secret")
    commands = list(every_command(client))
    assert {b"psync", b"sync", b"replconf", b"insync"} <= {words[0] for words in commands}
    assert answered(node.client(), commands, "NOAUTH") == []
    assert client("AUTH idle any") == "OK"
    assert answered(client, commands, "NOPERM") == []


def test_an_agent_takes_no_vote_or_order_from_a_stranger_or_an_application(group, cleanup):
    node = group.add_node(agent=True, requirepass="secret",
                          user="app on >pw ~* &* +@all -@admin".split())
    orders = [words.split() for words in [
        "SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 1 1 *", "SENTINEL FAILOVER m",
        "SENTINEL REMOVE m", "SENTINEL RESET *", "SENTINEL MONITOR m 127.0.0.1 1 1",
        "SENTINEL SET m quorum 1", "SENTINEL CONFIG GET *", "SENTINEL DEBUG",
        "SENTINEL FLUSHCONFIG", "SENTINEL INFO-CACHE", "PUBLISH __sentinel__:hello x",
        "CLIENT KILL ID 1", "CLIENT LIST", "SHUTDOWN"]]
    client = cleanup.enter_context(Client(node.agent.connect()))
    assert answered(client, orders, "NOAUTH") == []
    assert client("AUTH app pw") == "OK"
    assert answered(client, orders, "NOPERM") == []


@pytest.mark.parametrize("head", [b"POST / HTTP/1.1\r\n", b"PUT / HTTP/1.1\r\nHost: a\r\n"])
def test_an_agent_runs_nothing_from_an_http_body(group, head):
    agent = group.add_agent(conf="")
    with Client(agent.connect()) as browser:
        browser.send_raw(head + b"\r\nSENTINEL CONFIG SET announce-port 7\r\nQUIT\r\n")
        browser.read_until_closed()
    assert agent("SENTINEL", "CONFIG", "GET", "announce-port") == [b"announce-port", b"0"]


def test_functions_and_queued_scripts_have_their_callers_rights(node, client):
    body = "return redis.call('get', 'hidden')"
    client("FUNCTION", "LOAD", f"#!lua name=l\nredis.register_function('f', function() {body} end)")
    client.pipeline(["SET hidden x", "ACL SETUSER u on nopass +@all ~*"])
    user = node.client()
    calls = [["FCALL", "f", 0], ["EVAL", body, 0]]
    assert user.pipeline(["AUTH u any", *calls, "MULTI", *calls])[1:3] == [b"x", b"x"]
    client("ACL SETUSER u resetkeys ~other")
    replies = user("EXEC") + user.pipeline(calls)
    assert ["ACL failure in script" in str(reply) for reply in replies] == [True] * 4
    client("ACL DELUSER u")


def test_settings_that_choose_what_is_written_or_run_are_protected(start_node):
    client = start_node().client()
    names = [name.decode() for name in as_dict(client("CONFIG GET *"))]
    paths = [name for name in names if name.endswith(("file", "filename", "dir", "dirname"))
             and not name.startswith("tls-")]
    assert len(paths) >= 8
    for name in [*paths, "unixsocket", "dpdk-capture", "dpdk-eal-args", "dpdk-device",
                 "enable-protected-configs", "enable-debug-command"]:
        assert client("CONFIG", "SET", name, "yes").endswith(
            ("protected config", "immutable config")), name


def test_no_report_shows_a_password(start_node, free_port):
    node = start_node(loglevel="debug", slowlog_log_slower_than=0,
                      metrics_port=(port := free_port()))
    client = node.client()
    secrets = [name for name in as_dict(client("CONFIG GET *"))
               if name.endswith((b"pass", b"masterauth"))]
    assert len(secrets) >= 4
    client.pipeline([*(["CONFIG", "SET", "hz", 10, name.upper(), "hunter2"] for name in secrets),
                     "MIGRATE 127.0.0.1 1 absent 0 1 AUTH hunter2", "ACL SETUSER u >hunter2",
                     "MIGRATE 127.0.0.1 1 absent 0 1 AUTH2 u hunter2", "AUTH u hunter2"])
    broken = node.client()
    broken.send_raw(encode("AUTH hunter2")[:-2] + b"\r\n*1\r\nhunter2\r\n")
    broken.read_until_closed()
    reports = client.pipeline(["SLOWLOG GET -1", "ACL LOG", "ACL LIST", "CLIENT LIST",
                               "INFO everything"])
    assert not any(isinstance(report, Error) for report in reports)
    assert "hunter2" not in repr(reports) + fetch(port)[1] + node.log()


def test_a_replica_does_not_log_a_password_that_its_primary_quotes(start_node, start_redis):
    primary = start_redis(conf='rename-command AUTH ""\n')
    replica = start_node(masterauth="hunter2", replicaof=[primary.host, primary.port])
    wait_until(lambda: "refuses masterauth" in replica.log())
    assert "hunter2" not in replica.log()


@pytest.mark.parametrize("rules, allowed", [
    ("&* +@all -@dangerous", False), ("&__* +publish +eval", False),
    ("&* +publish +eval +slaveof", True), ("&__sentinel__:hello +publish +eval", True)])
def test_a_wildcard_does_not_let_an_application_pose_as_an_agent(start_node, rules, allowed):
    client = start_node().client()
    client(f"ACL SETUSER app on nopass {rules}")
    assert (client("ACL DRYRUN app PUBLISH __sentinel__:hello x") == "OK") == allowed
    client("AUTH app any")
    script = "return redis.call('publish', '__sentinel__:hello', 'x')"
    replies = client.pipeline(["PUBLISH __sentinel__:hello x", ["EVAL", script, 0]])
    assert [reply == 0 for reply in replies] == [allowed, allowed]
