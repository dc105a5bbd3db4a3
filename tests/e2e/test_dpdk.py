"""The DPDK driver and its TCP, against Linux's TCP, on each kind of virtual NIC."""

import contextlib
import os
import resource
import shutil
import signal
import socket
import subprocess

import pytest

from benchlib.links import inside
from dpdk_ports import (BENCH, MEGABYTE, PORTS, add_remote_host, bench, counters,
                        expect_no_mbuf_leak, packet_loss, round_trip, run)
from resp import Client, encode
from servers import VARIANTS, lcores_setting
from waiting import wait_until


@pytest.mark.parametrize("port", PORTS)
def test_every_byte_survives_three_percent_loss(start_on, link, port):
    node = start_on(port)
    client = node.client()
    with packet_loss(link, 3):
        for size in (0, 1, 1400, 1448, 1449, 65536, 1000003, 64 * MEGABYTE):
            round_trip(client, size)
    # 3% of the 46,000 segments that go each way is about 1,400.
    assert min(counters(client)[name] for name in ("tcp_retransmits", "tcp_out_of_order")) > 1000
    expect_no_mbuf_leak(node, client)


@pytest.mark.parametrize("port", ["af_xdp-1", "af_packet-4-on-2-queues"])
def test_ten_thousand_connections_at_once(start_on, cleanup, port):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 11000), max(limits[1], 11000)))
    cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    node = start_on(port, maxclients=10100)
    client = node.client()
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(node.connect()) for _ in range(10000)]
        for number, connection in enumerate(connections):
            connection.sendall(encode(["ECHO", f"{number:05}"]))
        for number, connection in enumerate(connections):
            assert connection.recv(100) == b"$5\r\n%05d\r\n" % number
        assert client.info("clients")["connected_clients"] == "10001"
    wait_until(lambda: client.info("clients")["connected_clients"] == "1", "them to close")
    assert (counters(client)["dpdk_steered"] > 0) == (node.variant.lcores > 1)
    expect_no_mbuf_leak(node, client)


def test_a_client_that_stops_reading_pins_no_mbufs(start_on):
    node = start_on()
    client, stalled = node.client(), node.client()
    value = b"x" * MEGABYTE
    client("SET", "value", value)
    stalled.send_raw(encode("GET value") * 50)
    wait_until(lambda: counters(client)["dpdk_tx_bytes"] > 50000, "the replies to start")
    expect_no_mbuf_leak(node, client)
    assert all(stalled.reply() == value for _ in range(50))


def test_a_client_behind_a_gateway_with_a_narrow_path(start_on, lab, link, cleanup):
    far = add_remote_host(lab, link, cleanup, mtu=1000)
    node = start_on("af_xdp-4", dpdk_gateway=link.client_address)
    with inside(far.server_namespace):
        client = node.client()
    round_trip(client, MEGABYTE)
    assert counters(client)["dpdk_too_big_heeded"] > 0
    # The kernel has the gateway too.
    run(*link.prefix, "ping", "-c1", "-W5", far.server_address)


def test_fragments_are_reassembled(start_on, link):
    client = start_on("af_xdp-4").client()
    run("ip", "route", "add", link.server_address, "dev", link.client_interface, "mtu", 600)
    # The second reply needs fragments too, so it comes from the kernel.
    for size in (1400, 3000):
        run("ping", "-c1", "-W5", "-Mdont", "-s", size, link.server_address)
    assert counters(client)["dpdk_reassembled"] == 2


@pytest.mark.parametrize("port", ["af_xdp-4", "af_packet-1"])
def test_the_kernel_shares_the_address_but_none_of_its_ports(start_on, link, cleanup, port):
    node = start_on(port)
    client = node.client()
    run("ping", "-c1", "-W5", link.server_address)
    assert counters(client)["dpdk_echo_replies_sent"] == 1
    run(*link.prefix, "ping", "-c1", "-W5", link.client_address)

    listener = cleanup.enter_context(socket.create_server((link.client_address, 0)))
    with inside(link.server_namespace):
        outgoing = cleanup.enter_context(socket.create_connection(listener.getsockname(), 10))
        private = cleanup.enter_context(socket.create_server(("", 0)))
        datagrams = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    accepted, peer = listener.accept()
    with accepted:
        accepted.sendall(b"hello")
        assert (peer[0], outgoing.recv(10)) == (link.server_address, b"hello")

    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((link.server_address, private.getsockname()[1]), 10)
    datagrams.bind(("", 5353))
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"hello", (link.server_address, 5353))
    wait_until(lambda: counters(client)["dpdk_drop_other_protocol"] == 1, "the datagram's drop")
    with pytest.raises(BlockingIOError):
        datagrams.recv(10, socket.MSG_DONTWAIT)


def test_protected_mode_refuses_every_client_of_the_port(start_on, link):
    node = start_on()
    assert node.client()("CONFIG SET protected-mode yes") == "OK"
    assert node.client().read_until_closed().startswith(b"-DENIED")
    with inside(link.server_namespace):
        with Client(socket.create_connection(("127.0.0.1", node.port))) as local:
            assert local("PING") == "PONG"


@pytest.mark.parametrize("port", ["af_xdp-1", "af_packet-1"])
def test_a_killed_node_comes_back_on_the_same_interface(start_on, port):
    node = start_on(port)
    node.kill()
    node.start()
    round_trip(node.client(), 5000)


def test_stopping_resets_the_clients(start_on):
    node = start_on("af_xdp-4")
    with Client(node.connect()) as client:
        assert client("PING") == "PONG"
        node.stop()
        assert client.read_until_closed() == b""


@pytest.mark.parametrize("behind_gateway", [False, True])
def test_active_open_against_a_linux_listener(lab, link, cleanup, start_node, behind_gateway):
    far = add_remote_host(lab, link, cleanup) if behind_gateway else None
    host = far.server_address if far else link.client_address
    with inside(far.server_namespace) if far else contextlib.nullcontext():
        node = start_node(bind=["127.0.0.1", host], protected_mode="no")
        client = node.client()
    with packet_loss(link, 1):
        bench("--host", host, "--port", node.port, "--lcores", lcores_setting(2),
              "--dpdk-device", link.settings()["dpdk-device"], "--dpdk-gateway",
              link.client_address, "--dpdk-address", f"{link.server_address}/24",
              "--connections", 20, "--set", "--requests", 2000, prefix=link.prefix)
    assert "calls=2000," in client.info("commandstats")["cmdstat_set"]


@pytest.mark.parametrize("lcores", [1, 4])
def test_memif_serves_one_peer_after_another(lab, start_node, lcores):
    pair = f"net_memif0,socket=shrike-test-{os.getpid()}-{lcores},role="
    node = start_node(VARIANTS[f"sockets-{lcores}"], dpdk_device=pair + "server",
                      dpdk_address=f"198.19.{lcores}.2/24", protected_mode="no")
    client = node.client()
    load = ["--host", f"198.19.{lcores}.2", "--port", node.port, "--dpdk-device", pair + "client",
            "--dpdk-address", f"198.19.{lcores}.1/24", "--connections", 200, "--set"]

    # A peer that dies under load takes the shared rings with it.
    with subprocess.Popen(list(map(str, [BENCH, *load, "--duration", 20])),
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as doomed:
        try:
            wait_until(lambda: counters(client)["dpdk_rx_packets"] > 10000, "the load")
        finally:
            doomed.send_signal(signal.SIGKILL)
    wait_until(lambda: not counters(client)["dpdk_link_up"], "the link to go down")

    client("CONFIG RESETSTAT")
    bench(*load, "--requests", 20000)
    assert "calls=20000," in client.info("commandstats")["cmdstat_set"]
    expect_no_mbuf_leak(node, client)


@pytest.mark.variants("dpdk-1", "dpdk-4")
def test_redis_cli_and_redis_benchmark(node, client):
    where = ["-h", node.host, "-p", node.port]
    assert run("redis-cli", *where, "set", "greeting", "hello") == "OK\n"
    assert run("redis-cli", *where, "-3", "get", "greeting") == "hello\n"
    run("redis-benchmark", *where, "-t", "set,get,incr", "-n", 4800, "-P", 16, "-q")
    assert client("GET counter:__rand_int__") == b"4800"


@pytest.mark.variants("dpdk-4")
@pytest.mark.skipif(not shutil.which("memtier_benchmark"), reason="needs memtier_benchmark")
def test_memtier(node, client):
    run("memtier_benchmark", "-s", node.host, "-p", node.port, "-t", 1, "-c", 10, "-n", 500,
        "--ratio", "1:0", "--hide-histogram")
    assert "calls=5000," in client.info("commandstats")["cmdstat_set"]
