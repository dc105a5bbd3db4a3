"""A cluster's own commands, its file, and what its nodes tell each other."""

import socket
import ssl
import time

import pytest

from certificates import secure
from clusters import cluster_info, do, listing, slot_of
from groups import ask, follows, pause, resume
from servers import VARIANTS
from waiting import wait_until

UNKNOWN = "0" * 40
# Publishers stop waiting for a link that has not moved for this long.
LINK_STALL_SECONDS = 0.2
# {me} and {other} stand for the ids of two primaries.
SCRIPT = f"""
ADDSLOTS 1 2 3|ADDSLOTS 3|ADDSLOTS 4 4|ADDSLOTS 16384|ADDSLOTS -1|ADDSLOTS 3 x|ADDSLOTS 5 1
ADDSLOTSRANGE 10 20 30|ADDSLOTSRANGE 20 10|ADDSLOTSRANGE 10 20 20 30|ADDSLOTSRANGE 10 20 30 40
DELSLOTS 7|DELSLOTS 2 2|DELSLOTS 2|DELSLOTSRANGE 15 16|DELSLOTSRANGE 14 15|DELSLOTSRANGE 1 x
SETSLOT 1 MIGRATING {{other}}|SETSLOT 2 MIGRATING {{other}}|SETSLOT 1 IMPORTING {{other}}
SETSLOT 2 IMPORTING {{other}}|SETSLOT 3 MIGRATING {UNKNOWN}|SETSLOT 3 NODE {UNKNOWN}
SETSLOT 3 NODE|SETSLOT 3 STABLE x|SETSLOT 3 SIDEWAYS x|SETSLOT 99999 STABLE
SETSLOT 10 MIGRATING {{other}}|SETSLOT 10 STABLE|SETSLOT 50 NODE {{me}}
FORGET {{me}}|FORGET {UNKNOWN}|REPLICATE {{me}}|REPLICATE {UNKNOWN}|REPLICATE {{other}}
REPLICAS {{me}}|SLAVES {UNKNOWN}|COUNT-FAILURE-REPORTS {{other}}|COUNT-FAILURE-REPORTS x
FAILOVER|FAILOVER SOON|FAILOVER FORCE NOW|RESET GENTLY|RESET HARD NOW|SAVECONFIG
SET-CONFIG-EPOCH -1|SET-CONFIG-EPOCH x|SET-CONFIG-EPOCH 5
MEET 127.0.0.1 x|MEET 127.0.0.1 1 x|MEET nowhere 1|MEET 127.0.0.1 70000|MEET 127.0.0.1 1 2 3
"""


def pair(cluster, stock):
    me, other = (cluster.add_node(stock=stock) for _ in range(2))
    do(me, "CLUSTER", "MEET", other.host, other.port)
    wait_until(lambda: other.id in listing(me) and me.id in listing(other), "the two to meet")
    return me, other


def transcript(me, other, protocol=2):
    def anonymous(reply):
        text = repr(reply).replace(me.id, "me").replace(other.id, "other")
        return text.replace(str(me.port), "port")

    client = me.client(protocol)
    lines = SCRIPT.format(me=me.id, other=other.id).strip().replace("|", "\n").splitlines()
    replies = {anonymous(line): anonymous(client(f"CLUSTER {line}")) for line in lines}
    own = listing(me)[me.id]
    return replies, own.ranges, anonymous(own.marks), anonymous(client("CLUSTER SLOTS"))


def test_topology_commands_answer_as_redis_does(cluster, redis8):
    assert transcript(*pair(cluster, False), 3) == transcript(*pair(cluster, True), 3)


def test_a_transaction_changes_slots_and_epoch_together(cluster):
    node = cluster.add_node(variant=VARIANTS["sockets-4"])
    assert node.client().pipeline(["MULTI", "CLUSTER ADDSLOTSRANGE 0 16383", "CLUSTER BUMPEPOCH",
                                   "CLUSTER BUMPEPOCH", "EXEC", "SET k v"])[-2:] \
        == [["OK", "BUMPED 1", "STILL 1"], "OK"]
    assert "containing keys" in ask(node, "CLUSTER RESET")
    assert "must be empty" in ask(node, "CLUSTER FLUSHSLOTS")
    node.kill()
    node.start()
    assert listing(node)[node.id].ranges == [(0, 16383)]
    assert cluster_info(node)["cluster_my_epoch"] == "1"
    do(node, "CLUSTER RESET HARD")
    assert node.id not in listing(node) and cluster_info(node)["cluster_slots_assigned"] == "0"


@pytest.mark.parametrize("settings, complaint", [
    ({"replicaof": ["127.0.0.1", 1]}, "use CLUSTER REPLICATE"),
    ({"port": 65000}, "Set `cluster-port`"),
    ({"cluster_config_file": "missing/nodes.conf"}, "where the node may write"),
    ({"cluster_announce_hostname": "two words"}, "hyphens or dots"),
    ({"cluster_announce_human_nodename": "a,b"}, "invalid character"),
    ({"cluster_announce_ip": "192.0.2.1\nx"}, "address or hostname"),
])
def test_bad_settings_are_explained(cluster, settings, complaint):
    with pytest.raises(AssertionError, match=complaint):
        cluster.add_node(**settings)


def test_a_nodes_file_that_is_in_use_or_damaged_is_left_alone(cluster):
    node = cluster.add_node()
    path = node.directory / "nodes.conf"
    do(node, "CLUSTER ADDSLOTS 1")
    with pytest.raises(AssertionError, match="Another node is using"):
        cluster.add_node(cluster_config_file=path)
    node.stop()
    path.write_text(damaged := path.read_text().replace("connected 1", "connected 1-x"))
    with pytest.raises(AssertionError, match="line 1 has a bad slot"):
        cluster.add_node(cluster_config_file=path)
    assert path.read_text() == damaged


def test_a_change_that_cannot_be_saved_says_so_and_is_saved_later(cluster, tmp_path):
    (folder := tmp_path / "state").mkdir()
    node = cluster.add_node(cluster_config_file=folder / "nodes.conf")
    folder.rename(tmp_path / "elsewhere")
    assert "error saving" in ask(node, "CLUSTER ADDSLOTS 1")
    folder.mkdir()
    wait_until((folder / "nodes.conf").exists, "the file")
    assert "connected 1\n" in (folder / "nodes.conf").read_text()


def test_a_replica_restarts_as_one_on_its_rewritten_file(cluster):
    primary, replica = cluster.form(1, 1, conf="").nodes
    do(replica, "CONFIG REWRITE")
    replica.stop()
    replica.start()
    wait_until(lambda: follows(replica, primary))
    assert primary.client().pipeline(["SET k v", "WAIT 1 0"]) == ["OK", 1]
    do(replica, "CLUSTER RESET")
    assert do(replica, "DBSIZE") == 0 and do(replica, "ROLE")[0] == b"master"
    assert do(replica, "CLUSTER MYSHARDID") != do(primary, "CLUSTER MYSHARDID")


def test_announced_names_and_ports_reach_the_others(cluster):
    first, second = cluster.form(2).nodes
    do(second, "CONFIG SET cluster-announce-hostname b.example "
               "cluster-announce-port 7 cluster-announce-ip localhost")
    wait_until(lambda: listing(first)[second.id].address
               == f"localhost:7@{second.port + 10000},b.example")
    wait_until(lambda: listing(first)[second.id].connected, "a link by name")
    do(first, "CONFIG SET cluster-preferred-endpoint-type hostname")
    assert [entry[2][:2] + entry[2][3] for entry in do(first, "CLUSTER SLOTS")] \
        == [[b"?", first.port, b"ip", b"127.0.0.1"], [b"b.example", 7, b"ip", b"localhost"]]
    do(second, "CONFIG", "SET", "cluster-announce-hostname", "")
    wait_until(lambda: "example" not in listing(first)[second.id].address)


def test_messages_reach_every_node_once_and_in_order(cluster):
    nodes = cluster.form(2, 1, variant=VARIANTS["sockets-4"]).nodes
    channel = cluster.key_on(nodes[0], "channel").encode()
    listeners = [node.client() for node in nodes]
    for listener in listeners:
        listener("PSUBSCRIBE n*")
    listeners[2]("SSUBSCRIBE", channel)
    nodes[0].client().pipeline([["SPUBLISH", channel, "first"],
                                *(f"PUBLISH news {number}" for number in range(500))])
    assert listeners[2].push() == [b"smessage", channel, b"first"]
    do(nodes[0], "EVAL", "return redis.call('publish', 'news', 500)", 0)
    for listener in listeners:
        assert [int(listener.push()[3]) for _ in range(501)] == list(range(501))
    assert "cluster_stats_messages_publishshard_received" not in cluster_info(nodes[1])


def test_publishers_wait_for_the_bus_but_not_for_a_node_that_has_stopped(cluster):
    publisher, other = cluster.form(2, cluster_node_timeout=60000).nodes
    burst, bursts, client, observer = 20000, 0, publisher.client(), publisher.client()

    def memory_beside_a_slow_node():
        """A burst is 45 MB on the bus. None if the pause came to count as a stop."""
        nonlocal bursts
        bursts, began = bursts + 1, time.monotonic()
        pause(other)
        client.send_raw(b"PUBLISH news x\r\n" * burst)
        time.sleep(LINK_STALL_SECONDS / 2)
        used = int(observer.info("memory")["used_memory"])
        was_brief = time.monotonic() - began < LINK_STALL_SECONDS
        resume(other)
        assert [client.reply() for _ in range(burst)] == [0] * burst
        wait_until(lambda: cluster_info(other).get("cluster_stats_messages_publish_received")
                   == str(bursts * burst), "every message to arrive")
        return used if was_brief else None

    used = wait_until(memory_beside_a_slow_node, "a pause that is brief")
    assert used < 10 << 20
    pause(other)
    do(publisher, "CONFIG SET cluster-link-sendbuf-limit 20mb")
    wait_until(lambda: client.pipeline([["PUBLISH", "news", bytes(1 << 20)]] * 4)
               and cluster_info(publisher)["total_cluster_links_buffer_limit_exceeded"] != "0")


def test_messages_do_not_pile_up_beside_a_busy_script(cluster):
    publisher, busy = cluster.form(2, cluster_node_timeout=60000, busy_reply_threshold=10).nodes
    count, listener, client = 80, busy.client(), publisher.client()
    listener("SUBSCRIBE news")
    busy.client().send("EVAL", "while true do end", 0)
    wait_until(lambda: str(ask(busy, "PING")).startswith("BUSY"), "the script")
    client.pipeline([["PUBLISH", "unheard", bytes(1 << 20)]] * count)
    wait_until(lambda: "Dropping other nodes' published messages" in busy.log(), "the limit")
    do(busy, "SCRIPT KILL")
    wait_until(lambda: cluster_info(busy).get("cluster_stats_messages_publish_received")
               == str(count), "every message to arrive")
    assert int(busy.client().info("memory")["used_memory_peak"]) < count << 20
    client("PUBLISH news again")
    assert listener.push() == [b"message", b"news", b"again"]


def test_a_node_that_loses_a_slot_deletes_its_keys_everywhere(cluster):
    loser, winner, replica, _ = cluster.form(2, 1, replica_ack="async").nodes
    key = cluster.key_on(loser)
    loser.client().pipeline(["SET", f"{{{key}}}{number}", 1] for number in range(3000))
    do(loser, "SET", cluster.key_on(loser, "another"), 1)
    do(winner, "CLUSTER", "SETSLOT", slot_of(key), "IMPORTING", loser.id)
    do(winner, "CLUSTER", "SETSLOT", slot_of(key), "NODE", winner.id)
    wait_until(lambda: ask(loser, "DBSIZE") == ask(replica, "DBSIZE") == 1, "the keys to go")
    assert ask(loser, "GET", key).startswith("MOVED")


def test_a_node_whose_lcore_hangs_is_suspected(cluster):
    first, second = cluster.form(2).nodes
    second.client().send("DEBUG SLEEP 100")
    wait_until(lambda: "fail?" in listing(first)[second.id].flags)
    second.kill()


def test_the_bus_hangs_up_on_what_is_not_its_protocol(cluster):
    node = cluster.add_node()
    for junk in (b"GET / HTTP/1.1\r\n\r\n", b"RCmb\xff\xff\xff\xff", b"RCmb\0\0\0\x08",
                 b"RCmb\0\0\x08\xd0" + bytes(2248)):
        with socket.create_connection((node.host, node.port + 10000), 10) as connection:
            connection.sendall(junk)
            with pytest.raises(ConnectionResetError):
                connection.recv(1)
    assert list(listing(node)) == [node.id]


def test_a_tls_bus_serves_only_nodes_with_a_certificate(cluster, identity):
    primary, replica = cluster.form(1, 1, tls=identity, tls_cluster="yes",
                                    tls_auth_clients="no").nodes
    assert do(primary, "CLUSTER SLOTS")[0][2][1] == primary.port
    bus = socket.create_connection((primary.host, primary.port + 10000), 10)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        with secure(bus, identity.root.context(), suppress_ragged_eofs=False) as stranger:
            stranger.recv(1)
    replica.stop()
    replica.start()
    cluster.settle()
