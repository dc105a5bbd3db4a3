"""Clients over TLS: records, the ends of a connection, and unfinished handshakes."""

import contextlib
import json
import random
import socket
import ssl
import subprocess

import pytest

from certificates import secure
from resp import Client, Error, encode
from servers import BUILD
from waiting import wait_until

both_drivers = pytest.mark.variants("sockets-1", "dpdk-4")
MIB = 1 << 20


def dial(node, cleanup):
    return cleanup.enter_context(socket.create_connection((node.host, node.port), 30))


def count(client, name):
    return int(client.info("everything")[f"tls_{name}"])


class Engine:
    """A TLS client whose bytes the test carries, to split, join, spoil or withhold them."""

    def __init__(self, connection, context):
        self.socket = connection
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.incoming, self.outgoing)

    def _retry(self, operation, deliver):
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return operation()
            if self.outgoing.pending:
                deliver(self.outgoing.read())
            if received := self.socket.recv(MIB):
                self.incoming.write(received)
            else:
                self.incoming.write_eof()

    def hello(self):
        with pytest.raises(ssl.SSLWantReadError):
            self.tls.do_handshake()
        return self.outgoing.read()

    def shake(self, deliver=None):
        """Returns the client's last flight, unsent."""
        self._retry(self.tls.do_handshake, deliver or self.socket.sendall)
        return self.outgoing.read()

    def seal(self, data):
        self.tls.write(data)
        return self.outgoing.read()

    def farewell(self):
        with pytest.raises(ssl.SSLWantReadError):
            self.tls.unwrap()
        return self.outgoing.read()

    def read_to_farewell(self):
        """Fails if the connection ends without TLS's closing notice."""
        received = bytearray()
        with contextlib.suppress(ssl.SSLZeroReturnError):
            while chunk := self._retry(lambda: self.tls.read(MIB), self.socket.sendall):
                received += chunk
        return bytes(received)


@pytest.mark.variants("sockets-1", "sockets-4", "dpdk-1", "dpdk-4")
def test_values_of_every_size_survive(start_node, variant, identity):
    client = start_node(variant, tls=identity).client()
    randomness = random.Random(1)
    sizes = [0, 1, 4095, 4096, *range(16340, 16390, 7), 65536, 131072, 300000, 5 * MIB]
    values = [randomness.randbytes(size) for size in sizes]
    assert client.pipeline(["SET", i, value] for i, value in enumerate(values)) \
        == ["OK"] * len(values)
    assert client.pipeline(["GET", i] for i in range(len(values))) == values
    assert client.pipeline(["INCR n"] * 20000) == list(range(1, 20001))


@both_drivers
def test_a_plain_port_serves_beside_it(start_node, variant, identity, free_port):
    node = start_node(variant, tls_port=free_port(), **identity.settings())
    plain = node.client()
    connection = socket.create_connection((node.host, node.settings["tls-port"]), 30)
    with Client(secure(connection, identity.context())) as secured:
        assert secured("SET k v") == "OK"
        assert plain("GET k") == b"v"
        assert secured.info("server")["tcp_port"] == str(node.port)


def test_a_batch_of_replies_is_one_record(start_node, identity):
    client = start_node(tls=identity).client()
    before = count(client, "records_sent")
    reply_records = count(client, "records_sent") - before
    before += reply_records
    assert client.pipeline(["PING"] * 100) == ["PONG"] * 100
    assert count(client, "records_sent") - before == reply_records + 1


@both_drivers
def test_bytes_may_arrive_in_any_pieces(start_node, variant, identity, cleanup):
    connection = dial(start_node(variant, tls=identity), cleanup)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    randomness = random.Random(2)

    def trickle(data):
        while data:
            size = randomness.choice([1, 2, 5, 40, 700])
            connection.sendall(data[:size])
            data = data[size:]

    engine = Engine(connection, identity.context())
    trickle(engine.shake(trickle))
    value = randomness.randbytes(40000)
    requests = encode(["SET", "k", value]) + encode("GET k") + encode("QUIT")
    trickle(b"".join(engine.seal(requests[at:at + 997]) for at in range(0, len(requests), 997)))
    assert engine.read_to_farewell() == b"+OK\r\n$40000\r\n" + value + b"\r\n+OK\r\n"


@both_drivers
@pytest.mark.parametrize("ending", ["notice", "fin"])
def test_requests_sent_with_the_handshake_and_the_end_are_answered(
        start_node, variant, identity, cleanup, ending):
    connection = dial(start_node(variant, tls=identity), cleanup)
    engine = Engine(connection, identity.context())
    value = b"x" * MIB
    flight = engine.shake() + engine.seal(encode(["SET", "k", value]) + encode("GET k") * 20)
    connection.sendall(flight + (engine.farewell() if ending == "notice" else b""))
    if ending == "fin":
        connection.shutdown(socket.SHUT_WR)
    assert engine.read_to_farewell() == b"+OK\r\n" + b"$1048576\r\n%b\r\n" % value * 20


@both_drivers
def test_a_slow_reader_is_not_encrypted_ahead_for(start_node, variant, identity):
    node = start_node(variant, tls=identity)
    client, slow = node.client(), node.client()
    value = b"x" * MIB
    client("SET", "k", value)
    before = int(client.info("memory")["used_memory"])
    slow.send_raw(encode("GET k") * 100 + encode("INCR done") + encode("QUIT"))
    wait_until(lambda: client("GET done") == b"1")
    assert int(client.info("memory")["used_memory"]) < before + 10 * MIB
    assert all(slow.reply() == value for _ in range(100))
    assert slow.read_until_closed() == b":1\r\n+OK\r\n"


@both_drivers
def test_output_limits_apply(start_node, variant, identity):
    node = start_node(variant, tls=identity, client_output_buffer_limit=["pubsub", "2mb", 0, 0])
    client, subscriber = node.client(), node.client()
    subscriber("SUBSCRIBE news")
    assert 0 in (client("PUBLISH", "news", b"x" * 100000) for _ in range(300))
    wait_until(lambda: client.info("stats")["client_output_buffer_limit_disconnections"] == "1")


def test_a_long_script_keeps_its_arguments_while_others_are_answered(start_node, identity):
    node = start_node(tls=identity, busy_reply_threshold=1)
    runner, other = node.client(), node.client()
    value = b"v" * 5000
    runner.send_raw(encode(["EVAL", "while true do end", 0]) + encode(["ECHO", value]))
    wait_until(lambda: str(other("ECHO", b"o" * 9000)).startswith("BUSY"))
    assert node.client()("SCRIPT KILL") == "OK"
    assert "killed" in runner.reply()
    assert runner.reply() == value


@both_drivers
def test_bad_bytes_end_only_their_own_connection(start_node, variant, identity, cleanup):
    node = start_node(variant, tls=identity)
    client = node.client()
    with Client(dial(node, cleanup)) as plain:
        plain.send("SET plain 1")
        assert b"OK" not in plain.read_until_closed()
    engine = Engine(dial(node, cleanup), identity.context())
    flight = engine.shake() + engine.seal(encode("SET whole 1"))
    spoiled = bytearray(engine.seal(encode("SET spoiled 1")))
    spoiled[10] ^= 1
    engine.socket.sendall(flight + spoiled)
    with pytest.raises(ssl.SSLError, match="bad record mac"):
        engine.read_to_farewell()
    wait_until(lambda: client("KEYS *") == [b"whole"])
    wait_until(lambda: count(client, "handshakes_failed") == count(client, "record_errors") == 1)
    wait_until(lambda: "TLS handshake with" in node.log())


@both_drivers
def test_an_unfinished_handshake_times_out(start_node, variant, identity, cleanup):
    node = start_node(variant, tls=identity)
    client = node.client()
    assert client("CONFIG SET tls-handshake-timeout 100") == "OK"
    silent, stalled = dial(node, cleanup), dial(node, cleanup)
    stalled.sendall(Engine(stalled, identity.context()).hello())
    for connection in silent, stalled:
        with Client(connection) as waiting:
            waiting.read_until_closed()
    wait_until(lambda: count(client, "handshakes_timed_out") == 2)


def test_silent_connections_are_bounded_and_keep_nobody_out(start_node, identity, cleanup):
    node = start_node(tls=identity, maxclients=20, tls_handshake_timeout=60000)
    for _ in range(100):
        dial(node, cleanup)
    client = node.client()
    assert count(client, "handshakes_displaced") == 81


def test_a_full_node_says_so_through_tls(start_node, identity):
    node = start_node(tls=identity)
    client = node.client()
    wait_until(lambda: client.info("clients")["connected_clients"] == "1")
    client("CONFIG SET maxclients 1")
    assert node.client().read() == Error("ERR max number of clients reached")


def test_stalled_handshakes_hold_bounded_memory_and_give_way(start_node, identity, cleanup):
    node = start_node(tls=identity, tls_handshake_timeout=60000)
    client = node.client()
    before = int(client.info("memory")["used_memory"])
    hello = Engine(None, identity.context()).hello()
    for _ in range(400):
        dial(node, cleanup).sendall(hello)
    assert node.client()("PING") == "PONG"
    assert count(client, "handshakes_displaced") == 400 + 1 - 256
    assert int(client.info("memory")["used_memory"]) < before + 256 * 80000


def test_the_load_generator_speaks_tls(start_node, identity, authority):
    node = start_node(tls=identity)

    def run(*flags):
        return subprocess.run(
            list(map(str, [BUILD / "app/bench/shrike-bench", "--host", node.host, "--port",
                           node.port, "--keys", 2000, "--fill", "--depth", 8, "--json", "--tls",
                           "--cert", identity.cert_file, "--key", identity.key_file, *flags])),
            capture_output=True, text=True, timeout=60)

    done = run("--cacert", authority.cert_file, "--value-size", 9000)
    assert done.returncode == 0 and json.loads(done.stdout), done.stderr
    assert node.client()("DBSIZE") == 2000
    assert run("--insecure", "--groups", "P-256").returncode == 0
    assert "TLS groups 'P-1'" in run("--insecure", "--groups", "P-1").stderr
    refused = run("--cacert", authority.issue("other", authority=True).cert_file)
    assert refused.returncode == 1 and "certificate" in refused.stderr
