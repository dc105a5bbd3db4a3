"""A client that is past a limit loses its connection, and nobody else notices."""

import contextlib

import pytest

import resp
from waiting import wait_until

MIB = 1 << 20

pytestmark = pytest.mark.variants("sockets-1", "dpdk-4")


def counter(client, name):
    return int(client.info("stats")[name])


def test_maxclients_counts_all_lcores(start_node, variant):
    node = start_node(variant, maxclients=3)
    wait_until(lambda: node.client().info("clients")["connected_clients"] == "1")
    clients = [node.client(), node.client()]
    assert [client("PING") for client in clients] == ["PONG", "PONG"]
    assert node.client().reply() == resp.Error("ERR max number of clients reached")


def test_a_client_that_never_reads_is_dropped_at_its_output_limit(node, client):
    name = "client_output_buffer_limit_disconnections"
    before = counter(client, name)
    client("CONFIG", "SET", "client-output-buffer-limit", "normal 4mb 0 0")
    client("SET", "k", "x" * MIB)
    node.client().send_raw(b"GET k\r\n" * 100)
    wait_until(lambda: counter(client, name) == before + 1)
    assert client("STRLEN k") == MIB


def test_an_oversized_request_is_dropped_at_the_query_limit(node, client):
    name = "client_query_buffer_limit_disconnections"
    before = counter(client, name)
    client("CONFIG SET client-query-buffer-limit 1mb")
    with contextlib.suppress(ConnectionError):
        node.client().send("SET", "k", "x" * 8 * MIB)
    wait_until(lambda: counter(client, name) == before + 1)
    assert client("EXISTS k") == 0


def test_a_pipeline_longer_than_the_query_limit_is_served(client):
    client("CONFIG SET client-query-buffer-limit 1mb")
    client.send_raw(b"CLIENT REPLY OFF\r\n" + b"INCR n\r\n" * 500000 + b"CLIENT REPLY ON\r\n")
    assert client.reply() == "OK"
    assert client("GET n") == b"500000"


@pytest.mark.parametrize("method", [b"POST", b"PUT"])
def test_commands_in_an_http_body_never_run(node, client, method):
    browser = node.client()
    browser.send_raw(method + b" / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k v\r\n")
    with contextlib.suppress(ConnectionError):
        browser.read_until_closed()
    assert client("EXISTS k") == 0


@pytest.mark.variants("sockets-1")
def test_an_endless_reply_loses_only_its_connection(start_node, variant):
    node = start_node(variant)
    client, greedy = node.client(), node.client()
    client("SADD", "s", "x" * MIB)
    greedy.send("SRANDMEMBER s -9999999999999")
    with contextlib.suppress(ConnectionError):
        assert not greedy.read_until_closed()
    assert client("SCARD s") == 1
