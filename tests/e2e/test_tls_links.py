"""TLS between servers: replication, sentinel agents, MIGRATE and the cluster bus."""

import select
import socket
import ssl

import pytest

from certificates import Identity, secure
from clusters import do
from groups import ask, await_set, follows, pause, replication, resume
from resp import Client
from servers import VARIANTS
from waiting import wait_until


def check_replication(primary, replica):
    writer = primary.client()
    writer.pipeline(["SET", i, b"%d" % i * 5000] for i in range(200))
    replica.client()("REPLICAOF", primary.host, primary.port)
    wait_until(lambda: follows(replica, primary), "the replica to synchronise")
    writer("SET", "later", b"x" * 3000000)
    wait_until(lambda: ask(replica, "STRLEN later") == 3000000, "the stream")
    assert ask(replica, "GET 199") == b"199" * 5000


@pytest.mark.variants("sockets-1", "dpdk-4")
@pytest.mark.parametrize("pair", ["shrike-shrike", "shrike-redis", "redis-shrike"])
def test_replication(start_node, start_redis, variant, identity, pair):
    """Only the replica dials, so on a DPDK port it dials a server on the lab's side of the link."""
    def start(kind, variant, **settings):
        settings.update(tls=identity, repl_diskless_sync_delay=0)
        return start_redis(**settings) if kind == "redis" else start_node(variant, **settings)

    primary_kind, replica_kind = pair.split("-")
    if variant.driver == "dpdk" and replica_kind == "shrike":
        replica = start(replica_kind, variant)
        primary = start(primary_kind, VARIANTS["sockets-1"], protected_mode="no",
                        bind=["127.0.0.1", replica.link.client_address])
        primary.host = replica.link.client_address
    else:
        primary, replica = start(primary_kind, variant), start(replica_kind, variant)
    check_replication(primary, replica)
    assert f"port={replica.port}," in replication(primary)["slave0"]


def test_a_replica_checks_its_primary_and_shows_its_client_certificate(
        start_node, identity, authority, free_port, tmp_path):
    stranger = Identity(tmp_path, "Other authority").issue("node")
    primary = start_node(tls=identity, tls_auth_clients_user="CN", repl_diskless_sync_delay=0,
                         conf="user node on +@all ~*\nuser copier on +@all ~*\n")
    copier = authority.issue("copier")
    replica = start_node(**stranger.settings(), tls_port=free_port(),
                         tls_client_cert_file=copier.cert_file, tls_client_key_file=copier.key_file)
    client = replica.client()
    assert client("CONFIG SET tls-replication yes") == "OK"
    client("REPLICAOF", primary.host, primary.port)
    wait_until(lambda: "unable to get local issuer certificate" in replica.log())
    assert not follows(replica, primary)
    assert client("CONFIG", "SET", "tls-ca-cert-file", authority.cert_file) == "OK"
    wait_until(lambda: follows(replica, primary))
    assert b"user=copier" in ask(primary, "CLIENT LIST TYPE replica")
    assert f"port={replica.settings['tls-port']}," in replication(primary)["slave0"]


def test_a_reply_is_held_until_the_replica_has_the_write(group, identity):
    nodes = [group.add_node(agent=True, tls=identity, replica_ack_timeout=8000) for _ in range(3)]
    client = nodes[0].client()
    wait_until(lambda: client.info("replication")["in_sync_nodes"] == "3")
    wait_until(lambda: client("SET k 1") == "OK")
    pause(nodes[1])
    client.send("SET k 2")
    wait_until(lambda: ask(nodes[2], "GET k") == b"2")
    assert not select.select([client.socket], [], [], 0)[0]
    resume(nodes[1])
    assert client.reply() == "OK"


def test_embedded_agents_fail_over(group, identity):
    primary, *_ = [group.add_node(agent=True, tls=identity) for _ in range(3)]
    group.settle()
    assert "restart" in ask(primary, "CONFIG SET tls-replication no")
    await_set(primary, 3)
    wait_until(lambda: ask(primary, "SET k v") == "OK")
    primary.kill()
    promoted = group.await_failover(primary)
    wait_until(lambda: ask(promoted, "GET k") == b"v")


@pytest.mark.variants("dpdk-1")
def test_an_agent_on_a_dpdk_port_reaches_its_own_node(group, identity, variant):
    agent = group.add_node(agent=True, tls=identity, variant=variant).agent
    wait_until(lambda: agent.state()["runid"], "the node to answer its agent")


def test_an_agent_alone_works_with_stock_members(group, identity):
    primary, replica = (group.add_node(stock=True, tls=identity) for _ in range(2))
    group.await_replicas()
    group.add_agent(tls=identity)
    group.add_agent(stock=True, tls=identity)
    agent = group.settle().agents[0]
    assert agent("SENTINEL FAILOVER cache") == "OK"
    assert group.await_failover(primary) is replica


def test_migrate(start_node, start_redis, identity):
    client = start_node(tls=identity, tls_cluster="yes").client()
    target, value = start_redis(tls=identity), b"x" * 3000000
    client("SET", "k", value)
    assert client("MIGRATE", target.host, target.port, "k", 0, 10000) == "OK"
    assert (client("EXISTS k"), ask(target, "GET k")) == (0, value)


def test_a_cluster_with_a_stock_member(cluster, identity, authority):
    settings = {"tls": identity, "tls_cluster": "yes", "tls_auth_clients": "no"}
    first, second = cluster.form(primaries=2, **settings).nodes
    stock = cluster.add_node(stock=True, **settings)
    cluster.meet(stock)
    cluster.replicate(stock, first)
    cluster.settle()
    key = cluster.key_on(first)
    assert ask(second, "GET", key).endswith(f" {first.host}:{first.port}")
    do(first, "SET", key, "v")
    do(stock, "CLUSTER FAILOVER")
    wait_until(lambda: follows(first, stock), "the roles to swap")
    assert ask(stock, "GET", key) == b"v"
    assert "restart" in ask(second, "CONFIG SET tls-cluster no")

    def without_certificate(port):
        return secure(socket.create_connection((second.host, port), 30), authority.context())

    with Client(without_certificate(second.port)) as client:
        assert client("PING") == "PONG"
    with without_certificate(second.port + 10000) as bus:
        with pytest.raises(ssl.SSLError, match="certificate required"):
            bus.recv(1)
