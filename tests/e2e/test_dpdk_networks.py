"""What real networks ask of a DPDK port: IPv6, jumbo frames, VLAN tags, link loss and capture."""

import os
import re
import socket
import time

import pytest

from benchlib.links import inside
from dpdk_ports import (MEGABYTE, add_remote_host, bench, counters, expect_no_mbuf_leak,
                        packet_loss, round_trip, run)
from resp import Client, Error
from servers import VARIANTS
from waiting import wait_until


@pytest.mark.parametrize("port", ["af_xdp-1", "af_packet-4-on-2-queues"])
def test_ipv6_and_ipv4_are_served_together_under_loss(start_on, link, port):
    node = start_on(port, ipv6="too")
    client = node.client()
    assert f"laddr=[{link.server_address6}]:{node.port}" in client("CLIENT INFO").decode()
    with packet_loss(link, 2):
        for size in (0, 1428, 1429, 4 * MEGABYTE):
            round_trip(client, size)
    assert counters(client)["tcp_retransmits"] > 0
    with Client(socket.create_connection((link.server_address, node.port), 10)) as other:
        round_trip(other, 5000)
    run("ping", "-c1", "-W5", link.server_address6)
    assert counters(client)["dpdk_echo_replies_sent"] == 1
    expect_no_mbuf_leak(node, client)


def test_an_ipv6_client_behind_a_gateway_with_a_narrow_path(start_on, lab, link, cleanup):
    far = add_remote_host(lab, link, cleanup, mtu=1300)
    node = start_on("af_xdp-4", ipv6="only", dpdk_gateway="fe80::1")
    with inside(far.server_namespace):
        client = node.client()
    round_trip(client, MEGABYTE)
    assert counters(client)["dpdk_too_big_heeded"] > 0
    run(*link.prefix, "ping", "-c1", "-W5", far.server_address6)


@pytest.mark.parametrize("port", ["af_xdp-4", "af_packet-1"])
def test_the_agent_shares_the_ipv6_address_and_nothing_else_does(start_on, link, cleanup,
                                                                 free_port, port):
    data_port, agent_port = free_port(), free_port()
    start_on(port, ipv6="only", conf=f"""sentinel-port {agent_port}
        sentinel monitor cache {link.server_address6} {data_port} 1
        """, replica_ack="async", port=data_port)
    with Client(socket.create_connection((link.server_address6, agent_port), 10)) as agent:
        assert agent("SENTINEL GET-MASTER-ADDR-BY-NAME cache")[0] == link.server_address6.encode()

    listener = cleanup.enter_context(
        socket.create_server((link.client_address6, 0), family=socket.AF_INET6))
    with inside(link.server_namespace):
        cleanup.enter_context(socket.create_connection(listener.getsockname()[:2], 10))
        private = cleanup.enter_context(socket.create_server(("", 0), family=socket.AF_INET6))
    accepted, peer = listener.accept()
    accepted.close()
    assert peer[0] == link.server_address6
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((link.server_address6, private.getsockname()[1]), 10)


def test_the_bus_and_the_metrics_share_the_ipv6_address(start_on, start_node, link, free_port):
    bus_port, metrics_port = free_port(), free_port()
    node = start_on("af_xdp-4", ipv6="only", cluster_enabled="yes", cluster_port=bus_port,
                    metrics_port=metrics_port)
    other = start_node(bind=["127.0.0.1", link.client_address6], protected_mode="no",
                       cluster_enabled="yes", cluster_port=free_port()).client()
    assert other("CLUSTER", "MEET", node.host, node.port, bus_port) == "OK"
    for client, peer in ((other, node.host), (node.client(), link.client_address6)):
        wait_until(lambda: re.search(f" {peer}:.* master .* connected",
                                     client("CLUSTER NODES").decode()), "the nodes to meet")
    with socket.create_connection((node.host, metrics_port), 10) as scrape:
        scrape.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert b"shrike_dpdk_link_up 1" in scrape.makefile("rb").read()


def test_a_replica_dials_its_primary_over_ipv6(start_on, start_node, link):
    primary = start_node(bind=["127.0.0.1", link.client_address6], protected_mode="no").client()
    primary("SET greeting hello")
    replica = start_on("af_xdp-4", ipv6="only").client()
    replica("REPLICAOF", link.client_address6, primary.info("server")["tcp_port"])
    wait_until(lambda: replica("GET greeting") == b"hello", "the replica to catch up")
    assert counters(replica)["tcp_connected"] == 1


def test_an_ipv6_address_in_use_is_left_to_its_owner(start_node, link):
    taken = [f"{link.server_address6}/64", "dev", link.client_interface]
    run("ip", "address", "add", *taken, "nodad")
    node = start_node(link=link, dpdk_address=[f"{link.server_address}/24", taken[0]])
    wait_until(lambda: "has the IPv6 dpdk-address" in node.log(), "the warning")
    run("ip", "address", "delete", *taken)
    wait_until(lambda: "is free now" in node.log(), "the address to be taken up")
    run("ping", "-c1", "-W5", link.server_address6)
    assert counters(node.client())["dpdk_echo_replies_sent"] == 1


@pytest.mark.parametrize("port, mtu", [("af_xdp-1", 3400), ("af_packet-4-on-2-queues", 9000)])
def test_jumbo_frames(start_on, link, port, mtu):
    run("ip", "link", "set", link.client_interface, "mtu", mtu)
    run(*link.prefix, "ip", "link", "set", link.server_interface, "mtu", mtu)
    node = start_on(port, ipv6="too", dpdk_mtu=mtu)
    client = node.client()
    round_trip(client, 4 * MEGABYTE)
    seen = counters(client)
    assert max(seen["dpdk_rx_packets"], seen["dpdk_tx_packets"]) < 2.2 * 4 * MEGABYTE / mtu
    assert seen["dpdk_drop_bad_length"] == seen["tcp_mtu_black_holes"] == 0
    for prefix, address in (([], link.server_address), (link.prefix, link.client_address)):
        run(*prefix, "ping", "-c1", "-W5", "-Mdo", "-s", mtu - 28, address)
    expect_no_mbuf_leak(node, client)


def stop_capture(client):
    assert client("CONFIG", "SET", "dpdk-capture", "") == "OK"
    wait_until(lambda: not counters(client)["dpdk_capturing"], "the file to be complete")


def read_capture(path, *options):
    with open(path, "rb") as file:
        return run("tcpdump", "-nr", "-", *options, stdin=file).splitlines()


@pytest.mark.parametrize("ours, theirs", [("198.19.9.2/24", "198.19.9.1/24"),
                                          ("2001:db8::2/64", "2001:db8::1/64")])
def test_tagged_jumbo_frames_over_memif(lab, start_node, ours, theirs):
    pair = f"net_memif0,socket=shrike-test-{os.getpid()}-vlan,role="
    node = start_node(VARIANTS["sockets-4"], dpdk_device=pair + "server", dpdk_address=ours,
                      dpdk_vlan=42, dpdk_mtu=9000, dpdk_capture="port.pcapng",
                      protected_mode="no", enable_protected_configs="yes")
    client = node.client()
    bench("--host", ours.split("/")[0], "--port", node.port, "--dpdk-device", pair + "client",
          "--dpdk-address", theirs, "--dpdk-vlan", 42, "--dpdk-mtu", 9000, "--connections", 4,
          "--set", "--value-size", 20000, "--requests", 40)
    assert "calls=40," in client.info("commandstats")["cmdstat_set"]
    stop_capture(client)
    frames = read_capture(node.directory / "port.pcapng", "-e")
    assert all(" vlan 42," in frame for frame in frames)
    assert any("length 9018:" in frame for frame in frames)


def knows_mac(link, address, mac):
    return mac in run("ip", "neighbour", "show", address, "dev", link.client_interface)


@pytest.mark.parametrize("port, end", [("af_xdp-1", "far"), ("af_xdp-1", "near"),
                                       ("af_packet-1", "near")])
def test_a_link_that_returns_is_announced_and_keeps_its_clients(start_on, link, port, end):
    with open(f"/proc/sys/net/ipv6/conf/{link.client_interface}/keep_addr_on_down", "w") as keep:
        keep.write("1")
    node = start_on(port, ipv6="too")
    client = node.client()
    wait_until(lambda: counters(client)["dpdk_group_reports_sent"] > 1, "the address check")
    before = counters(client)
    change = (["ip", "link", "set", link.client_interface] if end == "far"
              else [*link.prefix, "ip", "link", "set", link.server_interface])
    run(*change, "down")
    wait_until(lambda: "link is down" in node.log(), "the warning")
    run(*change, "up")
    wait_until(lambda: "link is up" in node.log(), "the notice")
    round_trip(client, 5000)
    after = counters(client)
    assert (after["dpdk_link_up"], after["dpdk_link_losses"]) == (1, 1)
    for name in ("dpdk_arp_requests_sent", "dpdk_solicitations_sent"):
        wait_until(lambda: counters(client)[name] > before[name], "the announcements")


def test_announcements_correct_a_neighbours_stale_entries(start_on, link):
    stale = "02:00:00:00:00:99"
    addresses = (link.server_address, link.server_address6)
    for address in addresses:
        run("ip", "neighbour", "add", address, "lladdr", stale, "nud", "reachable",
            "dev", link.client_interface)
    start_on(ipv6="too")
    wait_until(lambda: not any(knows_mac(link, address, stale) for address in addresses),
               "the entries to change")


def test_tcpdump_reads_a_capture_of_both_directions(start_on, link):
    node = start_on("af_xdp-4", enable_protected_configs="yes")
    client, path = node.client(), node.directory / "port.pcapng"
    path.write_bytes(b"an older capture" * 10000)
    client("ECHO too-early")
    started = time.time()
    assert client("CONFIG SET dpdk-capture port.pcapng") == "OK"
    assert "ends in .pcapng" in client("CONFIG SET dpdk-capture dump.rdb")
    assert "No such file" in client("CONFIG SET dpdk-capture absent/port.pcapng")
    client("ECHO captured")
    stop_capture(client)
    client("ECHO too-late")
    lines = read_capture(path, "-tt", "-vv", "tcp")
    ours = f"{link.server_address}.{node.port}"
    for direction in (f"{ours} >", f"> {ours}"):
        assert any(direction in line and "(correct)" in line for line in lines)
    assert started <= float(lines[0].split()[0]) <= time.time()
    raw = path.read_bytes()
    # The request and the reply, either of which may have been sent again.
    assert 0 < raw.count(b"ECHO\r\n$8\r\ncaptured") < raw.count(b"captured")
    assert b"too-" not in raw and b"older" not in raw
    assert path.stat().st_mode & 0o777 == 0o600
    assert len(read_capture(path)) == counters(client)["dpdk_capture_packets"]


def test_a_capture_stops_at_its_size(start_on):
    node = start_on(dpdk_capture="port.pcapng", dpdk_capture_max_size="100kb")
    client, path = node.client(), node.directory / "port.pcapng"
    round_trip(client, MEGABYTE)
    wait_until(lambda: "reached dpdk-capture-max-size" in node.log(), "the capture to end")
    assert 98 * 1024 < path.stat().st_size <= 100 * 1024
    assert len(read_capture(path)) == counters(client)["dpdk_capture_packets"]
    assert "protected" in client("CONFIG SET dpdk-capture other.pcapng")


def test_capture_needs_a_port(start_node):
    reply = start_node(enable_protected_configs="yes").client()("CONFIG SET dpdk-capture a.pcapng")
    assert isinstance(reply, Error) and "use tcpdump" in reply
