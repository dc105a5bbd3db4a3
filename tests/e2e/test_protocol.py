"""Requests arrive in any pieces, and bad input costs only the connection that sent it."""

import random
import socket

import pytest

from resp import Error, encode
from waiting import wait_until

MIB = 1 << 20

MALFORMED = {
    "count_is_text": (b"*x\r\n", "invalid multibulk length"),
    "count_is_too_large": (b"*3000000000\r\n", "invalid multibulk length"),
    "argument_is_not_bulk": (b"*1\r\n:1\r\n", "expected '$', got ':'"),
    "length_is_text": (b"*1\r\n$x\r\n", "invalid bulk length"),
    "length_is_negative": (b"*1\r\n$-1\r\n", "invalid bulk length"),
    "length_is_past_the_limit": (b"*1\r\n$536870913\r\n", "invalid bulk length"),
    "quote_is_open": (b'SET k "v\r\n', "unbalanced quotes in request"),
    "inline_never_ends": (b"x" * 66_000, "too big inline request"),
    "count_never_ends": (b"*" + b"1" * 66_000, "too big mbulk count string"),
    "length_never_ends": (b"*1\r\n$" + b"1" * 66_000, "too big bulk count string"),
}


def test_malformed_request_gets_an_error_and_loses_only_its_connection(node, client):
    client("SET kept 1")
    for name, (request, reason) in MALFORMED.items():
        offender = node.client()
        offender.send_raw(b"PING\r\n" + request)
        assert offender.read_until_closed().decode() == \
            f"+PONG\r\n-ERR Protocol error: {reason}\r\n", name
    assert client("GET kept") == b"1"


def test_nothing_after_a_malformed_request_is_run(node, client):
    offender = node.client()
    offender.send_raw(b"*x\r\n" + encode("SET k v"))
    offender.read_until_closed()
    assert client("EXISTS k") == 0


def test_empty_requests_get_no_reply(client):
    client.send_raw(b"\r\n\n*0\r\n*-1\r\n   \r\nECHO done\r\n")
    assert client.reply() == b"done"


def test_inline_requests_understand_quotes(client):
    client.send_raw(b"""SET "a b" "\\x00\\n"\nGET 'a b'\r\n""")
    assert [client.reply(), client.reply()] == ["OK", b"\0\n"]


def test_text_in_an_error_cannot_break_its_line(client):
    unknown, option, pong = client.pipeline(
        [["no\r\n+OK", "a\r\n+OK"], ["EXPIRE", "k", 1, "x\r\n+OK"], "PING"])
    assert unknown.startswith("ERR unknown command 'no  +OK'")
    assert (option, pong) == (Error("ERR Unsupported option x  +OK"), "PONG")


def test_declared_lengths_take_no_memory(node, client):
    before = int(client.info("memory")["used_memory"])
    for request in (b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$500000000\r\nabc", b"*2000000000\r\n$1\r\na"):
        for _ in range(4):
            sender = node.client()
            # The reply shows that the node has read the segment that holds both requests.
            sender.send_raw(b"PING\r\n" + request)
            assert sender.reply() == "PONG"
    assert int(client.info("memory")["used_memory"]) - before < 8 * MIB


def test_pipeline_may_be_split_at_any_byte(client):
    requests = [encode(["SET", "k", "a\r\n$1\r\nb"]), b"APPEND k c\r\n", encode("GET k")]
    replies = ["OK", 9, b"a\r\n$1\r\nbc"]
    stream = b"".join(requests)
    ends = [stream.index(request) + len(request) for request in requests]
    for split in range(1, len(stream)):
        client.send_raw(b"PING\r\n" + stream[:split])
        early = sum(end <= split for end in ends)
        assert [client.reply() for _ in range(1 + early)] == ["PONG", *replies[:early]]
        client.send_raw(stream[split:])
        assert [client.reply() for _ in replies[early:]] == replies[early:]


def test_long_pipeline_is_answered_in_order(client):
    assert client.pipeline(["INCR n"] * 20_000) == list(range(1, 20_001))


def test_half_closed_connection_gets_all_its_replies(node, client):
    value = b"v" * MIB
    client("SET", "big", value)
    sender = node.client()
    sender.send_raw(encode("GET big") * 4 + encode("INCR n") + b"*2\r\n$4\r\nINCR\r\n$1\r\n")
    sender.socket.shutdown(socket.SHUT_WR)
    assert [sender.reply() for _ in range(5)] == [value] * 4 + [1]
    assert sender.read_until_closed() == b""
    assert client("GET n") == b"1"


def test_client_that_leaves_with_replies_unread_is_forgotten(node, client):
    client("SET", "big", b"v" * MIB)
    with node.client() as leaver:
        leaver.send_raw(encode("GET big") * 50)
        leaver.reply()
    wait_until(lambda: client.info("clients")["connected_clients"] == "1")


def test_values_of_every_size_come_back_whole(client):
    data = random.Random(1).randbytes(16 * MIB + 1)
    for size in sorted({2**power + step for power in [*range(18), 20, 24] for step in (-1, 0, 1)}):
        assert client("SET", "k", data[:size]) == "OK"
        assert client("GET k") == data[:size], size


def test_long_and_short_requests_share_a_pipeline(client):
    rng = random.Random(2)
    data = rng.randbytes(2 * MIB)
    values = [data[rng.randrange(99):][:int(2**rng.uniform(0, 20))] for _ in range(90)]
    requests = b"".join(encode(["MSET", index, values[index], index + 1, values[index + 1]])
                        + encode("INCR count") for index in range(0, len(values), 2))
    while requests:
        cut = int(2**rng.uniform(8, 20))
        client.send_raw(requests[:cut])
        requests = requests[cut:]
    assert [client.reply() for _ in values][-2:] == ["OK", len(values) // 2]
    assert client("MGET", *range(len(values))) == values


@pytest.mark.parametrize("change, reply, edit", [
    ("SETRANGE big 0 abc", 300000, lambda value: b"abc" + value[3:]),
    ("APPEND big abc", 300003, lambda value: value + b"abc"),
    ("SET big abc", "OK", lambda value: b"abc"),
    ("DEL big", 1, lambda value: None)])
def test_long_value_changes_in_the_packet_that_ends_it(client, change, reply, edit):
    value = random.Random(3).randbytes(300000)
    for together in (True, False):
        client.send_raw(encode(["SET", "big", value, "EX", 100]) + encode(change) * together)
        assert client.reply() == "OK"
        client.send_raw(encode(change) * (not together) + encode("ECHO after") + encode("GET big"))
        assert [client.reply() for _ in range(3)] == [reply, b"after", edit(value)]


@pytest.mark.parametrize("change", ["SETRANGE big 8000000 changed", "APPEND big more",
                                    "SETBIT big 64000000 1", "SET big small", "DEL big"])
def test_reply_in_flight_keeps_the_value_that_was_read(node, client, change):
    value = b"v" * (8 * MIB)
    client("SET", "big", value)
    reader = node.client()
    reader.send_raw(encode("GET big") + encode("SET asked 1"))
    wait_until(lambda: client("GET asked"))
    assert not isinstance(client(change), Error)
    assert reader.reply() == value
