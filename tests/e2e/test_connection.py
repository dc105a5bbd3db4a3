"""The handshake, passwords, and the CLIENT commands."""

import socket

import pytest

from resp import Client, Error, as_dict
from waiting import wait_until

one_lcore = pytest.mark.variants("sockets-1")
many_lcores = pytest.mark.variants("sockets-4", "dpdk-4")


def listed(client, *filters):
    """CLIENT LIST, as each connection's fields by its id."""
    lines = client("CLIENT", "LIST", *filters).decode().splitlines()
    rows = [dict(field.split("=", 1) for field in line.split()) for line in lines]
    return {int(row["id"]): row for row in rows}


def wait_until_held(observer, client_id):
    wait_until(lambda: "b" in listed(observer)[client_id]["flags"], "the request to be held")


@one_lcore
def test_replies_equal_redis(compare):
    compare("PING", "PING a", "PING a b", "ECHO a", "SELECT a", "SELECT 16", "SELECT -1",
            "SELECT 99999999999", "SELECT 3", "SET k 3", "SELECT 0", "GET k", "AUTH a",
            "AUTH default b", "AUTH a b c", "HELLO a", "HELLO 4", "HELLO 2 x", "HELLO 2 AUTH a",
            ["HELLO", 2, "SETNAME", "a b"], "CLIENT", "CLIENT x",
            "CLIENT GETNAME", "CLIENT SETNAME a", ["CLIENT", "SETNAME", "a\nb"], "CLIENT GETNAME",
            ["CLIENT", "SETNAME", ""], "CLIENT GETNAME", "CLIENT SETINFO x y",
            ["CLIENT", "SETINFO", "LIB-VER", "a b"], "CLIENT REPLY x", "CLIENT REPLY ON",
            "CLIENT NO-EVICT x", "CLIENT NO-TOUCH on", "CLIENT PAUSE a", "CLIENT PAUSE -1",
            "CLIENT PAUSE 9223372036854775807", "CLIENT PAUSE 0 x", "CLIENT PAUSE 0 ALL x",
            "CLIENT LIST x", "CLIENT LIST TYPE x", "CLIENT LIST TYPE master", "CLIENT LIST ID",
            "CLIENT LIST ID a", "CLIENT LIST ID 0 -1", "CLIENT KILL x", "CLIENT KILL ID 0",
            "CLIENT KILL TYPE x", "CLIENT KILL USER x", "CLIENT KILL SKIPME x", "CLIENT KILL a b",
            "CLIENT KILL MAXAGE a", "CLIENT KILL MAXAGE 0", "CLIENT KILL MAXAGE 100000",
            "CLIENT KILL ID 1 ADDR", "CLIENT KILL LADDR x", "CLIENT UNPAUSE")


@one_lcore
def test_hello_switches_protocol_and_reset_undoes_everything(client):
    assert client("HELLO 3 SETNAME me") == {
        b"server": b"redis", b"version": b"8.8.0", b"proto": 3, b"id": client("CLIENT ID"),
        b"mode": b"standalone", b"role": b"master", b"modules": []}
    assert client.pipeline(["CLIENT GETNAME", "SELECT 2", "CLIENT NO-TOUCH ON", "RESET"]) == [
        b"me", "OK", "OK", "RESET"]
    row = listed(client)[client("CLIENT ID")]
    assert [row[field] for field in ("name", "db", "flags", "resp")] == ["", "0", "N", "2"]


def test_quit_answers_and_runs_nothing_more(node, client):
    client.send_raw(b"PING\r\nQUIT\r\nSET k v\r\n")
    assert client.read_until_closed() == b"+PONG\r\n+OK\r\n"
    assert node.client()("GET k") is None


@one_lcore
def test_replies_can_be_dropped(client):
    client.send_raw(b"CLIENT REPLY SKIP\r\nECHO 1\r\nECHO 2\r\nCLIENT REPLY OFF\r\nECHO 3\r\n"
                    b"NOTHING\r\nCLIENT REPLY ON\r\nQUIT\r\n")
    assert client.read_until_closed() == b"$1\r\n2\r\n+OK\r\n+OK\r\n"


@pytest.mark.variants("sockets-4", "dpdk-1")
def test_password_guards_new_connections(node, client):
    assert client("CONFIG SET requirepass secret") == "OK"
    other = node.client()
    assert other("GET k") == Error("NOAUTH Authentication required.")
    assert other("HELLO 3").startswith("NOAUTH")
    assert other("HELLO 3 AUTH nobody secret").startswith("WRONGPASS")
    for guess in ("", "secre", "secretsecret", "Secret"):
        assert other("AUTH", guess).startswith("WRONGPASS")
    assert other.pipeline(["AUTH secret", "GET k", "RESET"]) == ["OK", None, "RESET"]
    assert other("GET k").startswith("NOAUTH")
    assert as_dict(other("HELLO 2 AUTH default secret"))[b"proto"] == 2
    assert other("GET k") is None
    assert client("CONFIG", "SET", "requirepass", "") == "OK"


@pytest.mark.variants("dpdk-1")
def test_protected_mode_refuses_other_hosts_until_there_is_a_password(node, client):
    assert client("CONFIG SET protected-mode yes") == "OK"
    assert node.client().read_until_closed().startswith(b"-DENIED")
    assert client("CONFIG SET requirepass secret") == "OK"
    assert node.client()("AUTH secret") == "OK"
    assert client("CONFIG", "SET", "requirepass", "", "protected-mode", "no") == "OK"


@many_lcores
def test_list_and_kill_reach_every_lcore(node, client):
    others = {other("CLIENT ID"): other for other in (node.client() for _ in range(12))}
    for number, other in others.items():
        assert other.pipeline([f"CLIENT SETNAME n{number}", "CLIENT SETINFO LIB-NAME lib",
                               "SELECT 5"]) == ["OK"] * 3
    rows = listed(client, "ID", *others)
    for number, other in others.items():
        assert rows[number].items() >= {
            "addr": "%s:%d" % other.socket.getsockname(), "laddr": f"{node.host}:{node.port}",
            "name": f"n{number}", "lib-name": "lib", "db": "5", "cmd": "select",
            "user": "default"}.items()

    first, second, *_ = others
    assert client("CLIENT KILL " + rows[first]["addr"]) == "OK"
    assert client(f"CLIENT KILL ID {second} USER default") == 1
    assert client("CLIENT KILL TYPE normal") >= len(others) - 2
    assert [other.read_until_closed() for other in others.values()] == [b""] * len(others)
    wait_until(lambda: list(listed(client)) == [client("CLIENT ID")], "the others to be freed")
    client.send("CLIENT KILL TYPE normal SKIPME no")
    assert client.read_until_closed() == b":1\r\n"


def test_a_unix_socket_client_is_listed_by_path(start_node, tmp_path):
    path = str(tmp_path / "s")
    start_node(unixsocket=path)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    with Client(connection) as client:
        row = listed(client)[client("CLIENT ID")]
    assert (row["addr"], row["flags"]) == (f"{path}:0", "U")


@many_lcores
def test_pause_holds_writes_until_unpause(node, client):
    writers = {writer("CLIENT ID"): writer for writer in (node.client() for _ in range(8))}
    assert client("CLIENT PAUSE 600000 WRITE") == "OK"
    for number, writer in writers.items():
        writer.send_raw(b"PING\r\nINCR n\r\n")
        assert writer.reply() == "PONG"
        wait_until_held(client, number)
    gone, writer = writers.popitem()
    writer.close()
    wait_until(lambda: gone not in listed(client), "the hang-up to be noticed")
    assert client("GET n") is None
    assert client("CLIENT UNPAUSE") == "OK"
    assert sorted(writer.reply() for writer in writers.values()) == list(range(1, 8))


@one_lcore
def test_write_pause_holds_only_a_transaction_that_writes(node, client):
    writer = node.client()
    number, *_ = writer.pipeline(["CLIENT ID", "MULTI", "SET k v"])
    assert client("CLIENT PAUSE 600000 WRITE") == "OK"
    writer.send("EXEC")
    wait_until_held(client, number)
    assert client.info("clients")["blocked_clients"] == "1"
    assert client.pipeline(["MULTI", "GET k", "EXEC"])[-1] == [None]
    assert client("CLIENT UNPAUSE") == "OK"
    assert writer.reply() == ["OK"]


@many_lcores
def test_pause_holds_everything_until_it_runs_out(node, client):
    def now_us(reply):
        return int(reply[0]) * 10**6 + int(reply[1])

    before = now_us(client("TIME"))
    assert client("CLIENT PAUSE 100") == "OK"
    assert now_us(node.client()("TIME")) - before >= 99_000


@one_lcore
def test_keys_stay_while_paused(client):
    assert client.pipeline(["SET k v PX 100", "CLIENT PAUSE 600000 WRITE"]) == ["OK", "OK"]
    wait_until(lambda: client("GET k") is None, "the key to expire")
    assert client("DBSIZE") == 1
    assert client.pipeline(["CLIENT UNPAUSE", "GET k", "DBSIZE"]) == ["OK", None, 0]


@one_lcore
def test_timeout_closes_an_idle_client(node, client):
    assert client("CONFIG SET timeout 1") == "OK"
    assert client.read_until_closed() == b""
