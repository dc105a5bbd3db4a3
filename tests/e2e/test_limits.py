"""The manual's table of limits is the code's, and a request past one is refused at little cost."""

import contextlib
import re
import select

import pytest

from resp import Error
from servers import ROOT
from starving import MIB, cap_memory, caps_memory, cpu_seconds
from waiting import wait_until

UNITS = {"KIB": 1 << 10, "MIB": MIB, "GIB": 1 << 30}
LONG_PATTERN = "*" + "a" * 100_000 + "b"
# A string that claims 2 GiB, and a set that claims as many members.
LYING_PAYLOADS = [kind + b"\x80\x7f\xff\xff\xff" + b"\x0b\x00" + bytes(8)
                  for kind in (b"\0", b"\2")]


def amount(text):
    number, unit = re.fullmatch(r"(\d*) ?(\w*)", text.replace(" * ", " ").strip("()")).groups()
    return int(number or 1) * UNITS.get(unit.upper(), 1)


def test_the_manual_states_the_real_limits(start_node):
    client = start_node().client()
    page = (ROOT / "docs/limits.md").read_text()
    rows = re.findall(r"^\|[^|]+\| (.+?) \| (\d.*?) \|", page, re.M)
    assert len(rows) > 20
    for source, stated in rows:
        if fixed := re.search(r'\((\S+) "(\w+)"\)', source):
            code = (ROOT / "docs" / fixed[1]).read_text()
            real = re.search(rf"#define {fixed[2]} (.+)", code)[1]
        else:
            real = client("CONFIG", "GET", source.strip("`"))[1].decode()
        assert amount(real) == amount(stated), source


@pytest.fixture
def capped(start_node):
    node = start_node(maxmemory_clients="16mb")
    node.client().pipeline([["SET", "a" * 200_000, 1], ["SET", "long", "x" * 100_000],
                            ["SET", "short", "x" * 4000], "SADD set m", "HSET hash f v",
                            "ZADD zset 1 m", ["RPUSH", "list", *["x" * 1000] * 1000]])
    cap_memory(node, 64 * MIB)
    yield node
    assert node.client()("DBSIZE") == 7
    assert cpu_seconds(node) < 5


@caps_memory
def test_costly_requests_get_an_error(capped):
    client = capped.client()
    for command, error in [
            ("SETRANGE new 536870912 x", "ERR string exceeds"),
            ("SETRANGE new 500000000 x", "OOM"),
            ("SETRANGE long 500000000 x", "OOM"),
            ("SETBIT new 4000000000 1", "OOM"),
            ("BITFIELD new SET u8 4000000000 1", "OOM"),
            ("LCS long long", "ERR Insufficient memory"),
            (["KEYS", LONG_PATTERN], "ERR pattern is too costly"),
            (["KEYS", "*" + "[*]" * 2000], "ERR pattern is too costly"),
            (["SCAN", 0, "MATCH", LONG_PATTERN], "ERR pattern is too costly"),
            (["HSCAN", "hash", 0, "MATCH", LONG_PATTERN], "ERR pattern is too costly"),
            (["PSUBSCRIBE", "fine*", LONG_PATTERN], "ERR pattern is too costly"),
            (["PUBSUB", "CHANNELS", LONG_PATTERN], "ERR pattern is too costly"),
            (["EVAL", "return string.rep('x', 2^29)", 0], ""),
            *((["RESTORE", "new", 0, payload], "ERR") for payload in LYING_PAYLOADS)]:
        reply, = client.pipeline([command])
        assert isinstance(reply, Error) and reply.startswith(error), (str(command)[:50], reply)


@caps_memory
def test_long_patterns_of_low_cost_are_served(capped):
    client = capped.client()
    assert client("KEYS", "a" * 199_999 + "*") == client("KEYS", "*?" * 50_000) == [b"a" * 200_000]


@caps_memory
def test_replies_out_of_proportion_lose_their_connection(capped):
    requests = [["SRANDMEMBER set -9999999999999"], ["HRANDFIELD hash -9999999999999 WITHVALUES"],
                ["ZRANDMEMBER zset -9999999999999"], [["MGET", *["short"] * 100_000]],
                ["MULTI", *["LRANGE list 0 -1"] * 300, "EXEC"]]
    for commands in requests:
        with pytest.raises(ConnectionError):
            capped.client().pipeline(commands)
    assert capped.client().info("stats")["evicted_clients"] == str(len(requests))


@caps_memory
def test_a_value_with_no_room_to_be_stored_is_refused(capped):
    client = capped.client()
    client("CONFIG SET maxmemory-clients 0")
    for size in (45 * MIB, 100 * MIB):
        with contextlib.suppress(ConnectionError):
            assert client("SET", "new", b"x" * size).startswith("OOM")


def test_a_stranger_that_keeps_talking_is_closed_in_time(start_node):
    node = start_node(requirepass="secret", auth_timeout=1)
    member, stranger = node.client(), node.client()
    assert member("AUTH secret") == "OK"
    with pytest.raises(ConnectionError):
        wait_until(lambda: not stranger("PING").startswith("NOAUTH"))
    assert member.pipeline(["RESET", "AUTH secret", "PING"]) == ["RESET", "OK", "PONG"]


def test_silent_bus_connections_displace_the_oldest(start_node, free_port, cleanup):
    port = free_port()
    node = start_node(cluster_enabled="yes", cluster_port=port)
    silent = [cleanup.enter_context(node.connect(port=port)) for _ in range(257)]
    assert select.select(silent, [], [], 20)[0] == silent[:1]


@pytest.mark.parametrize("value, shown", [("10%", b"10%"), ("1mb", b"1048576"), ("101%", None),
                                          ("-1%", None), ("%", None), ("", None)])
@pytest.mark.variants("sockets-1")
def test_values_of_maxmemory_clients(client, value, shown):
    assert (client("CONFIG", "SET", "maxmemory-clients", value) == "OK") == bool(shown)
    assert client("CONFIG GET maxmemory-clients")[1] == (shown or b"0")
