"""Pub/sub as one client after another sees it."""

import pytest

from resp import Error, Push
from waiting import wait_until


def subscribed(node, command, protocol=2):
    client = node.client(protocol)
    client.send(command)
    for _ in command.split()[1:]:
        assert client.push()[0] == command.split()[0].lower().encode()
    return client


def frames(client, commands):
    """Every frame that the commands cause, pushes included, in order."""
    for command in [*commands, "RESET"]:
        client.send(command)
    return list(iter(client.read, "RESET"))


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("commands", [
    ["UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE", "UNSUBSCRIBE a", "PING"],
    ["SUBSCRIBE a b a", "PSUBSCRIBE a*", "SSUBSCRIBE a", "PING", "PING x", "GET k", "PUBSUB NUMPAT",
     "UNSUBSCRIBE b c", "UNSUBSCRIBE", "PUNSUBSCRIBE", "GET k", "SUNSUBSCRIBE", "GET k"],
    ["SUBSCRIBE a", "PSUBSCRIBE [ab]", "SSUBSCRIBE a", "PUBLISH a 1", "SPUBLISH a 2", "PUBLISH b 3",
     "PUBSUB NUMSUB a b", "PUBSUB NUMPAT", "PUBSUB CHANNELS", "PUBSUB SHARDCHANNELS b*",
     "EVAL return{redis.call('publish','a',4),5} 0"],
    ["MULTI", "SUBSCRIBE a", "SSUBSCRIBE a", "PUBLISH a 1", "PING", "EXEC"],
    ["MULTI", "SUBSCRIBE a", "PUBLISH a 1", "UNSUBSCRIBE", "PUBLISH a 2", "SUBSCRIBE a", "EXEC"],
    ["CLIENT REPLY OFF", "SUBSCRIBE a", "PUBLISH a 1", "UNSUBSCRIBE a", "CLIENT REPLY ON"],
    ["PUBSUB CHANNELS a b", "PUBSUB NUMSUB", "PUBSUB x", "PUBLISH a", "SUBSCRIBE"],
], ids=["nothing", "modes", "self", "multi", "multi-leaving", "silenced", "errors"])
def test_frames_equal_redis(node, redis8, protocol, commands):
    assert frames(node.client(protocol), commands) == frames(redis8.client(protocol), commands)


@pytest.mark.parametrize("size", [0, 5, 4080, 300_000])
def test_message_reaches_every_kind_of_subscriber(node, client, size):
    payload = (b"\r\n\0" * size)[:size]
    listeners = [(subscribed(node, command, protocol), [list, Push][protocol - 2](head))
                 for _ in range(2) for protocol in (2, 3) for command, head in [
                     ("SUBSCRIBE news", [b"message"]), ("PSUBSCRIBE n*s", [b"pmessage", b"n*s"]),
                     ("SSUBSCRIBE news", [b"smessage"])]]
    assert client.pipeline([["PUBLISH", "news", payload], ["SPUBLISH", "news", payload],
                            "PUBLISH other x"]) == [8, 4, 0]
    for listener, head in listeners:
        assert listener.push() == type(head)([*head, b"news", payload])


def test_reset_and_hanging_up_end_subscriptions(node, client):
    def figures():
        info = client.info("clients", "stats")
        return [int(info[name]) for name in
                ("pubsub_clients", "pubsub_channels", "pubsub_patterns", "pubsubshard_channels")]

    first, second, third = (subscribed(node, command)
                            for command in ("SUBSCRIBE a b", "PSUBSCRIBE a*", "SSUBSCRIBE a"))
    assert figures() == [3, 2, 1, 1]
    assert b" sub=2 psub=0 ssub=0 " in client("CLIENT LIST TYPE pubsub")
    assert isinstance(first("GET k"), Error)
    assert first.pipeline(["RESET", "GET k"]) == ["RESET", None]
    assert client("PUBLISH b x") == 0
    second.close()
    third.close()
    wait_until(lambda: figures() == [0, 0, 0, 0])


def test_subscriber_that_does_not_read_is_dropped(node, client):
    assert client("CONFIG", "SET", "client-output-buffer-limit", "pubsub 256kb 0 0") == "OK"
    subscribed(node, "SUBSCRIBE a")
    wait_until(lambda: client.pipeline([["PUBLISH", "a", "x" * 100_000]] * 10)[-1] == 0)
    assert client.info("stats")["client_output_buffer_limit_disconnections"] == "1"
