"""Client-side caching: CLIENT TRACKING in each of its modes."""

import pytest

from resp import Push
from waiting import wait_until


def tracking(node, options=""):
    reader = node.client(3)
    assert reader(f"CLIENT TRACKING ON {options}") == "OK"
    return reader


def invalidated(reader):
    """The keys of each invalidation so far."""
    assert reader("PING") == "PONG"
    pushes = [reader.push() for _ in range(len(reader.pushes))]
    assert all(push[0] == b"invalidate" for push in pushes)
    return [keys and b" ".join(keys).decode() for _, keys in pushes]


@pytest.mark.variants("sockets-4")
def test_options_equal_redis(compare):
    steps = ["x", "on x", "on redirect 9999999", "on redirect x", "on prefix a", "on optin optout",
             "on bcast optin", "on bcast prefix ab prefix a", "on bcast prefix b prefix a",
             "on bcast prefix ab", "on bcast", "on bcast prefix c", "on", "off", "on optin noloop",
             "on optout", "on", "off prefix a", "on optout"]
    compare(*(command for step in steps for command in (
        f"CLIENT TRACKING {step}", "CLIENT CACHING yes", "CLIENT CACHING no", "CLIENT CACHING x",
        "CLIENT TRACKINGINFO", "CLIENT GETREDIR", "PING")), "CLIENT TRACKING off")


def test_each_reader_is_told_once_of_what_it_read(node, client):
    readers = [tracking(node) for _ in range(6)]
    for reader in readers:
        reader.pipeline(["MGET a b", "MULTI", "STRLEN c", "EXEC", "GETSET unread 1",
                         ["EVAL", "return redis.call('get', 'd')", 1, "declared"]])
    info = client.info("clients", "stats")
    assert [info[f"tracking_{name}"] for name in ("clients", "total_keys", "total_items")] == \
        ["6", "4", "24"]
    client.pipeline(["MSET a 1 b 1 c 1 d 1 declared 1 unread 2", "SET a 2"])
    for reader in readers:
        assert invalidated(reader) == ["a", "b", "c", "d"]
    assert client.info("stats")["tracking_total_items"] == "0"


def test_own_invalidation_follows_the_reply(node):
    reader = tracking(node)
    for command in ["MULTI", "GET k", "SET k 1", "EXEC"]:
        reader.send(command)
    assert [reader.read() for _ in range(5)][3:] == [[None, "OK"], Push([b"invalidate", [b"k"]])]


@pytest.mark.parametrize("mode, answer, expected", [("OPTIN", "yes", ["a", "c", "d"]),
                                                    ("OPTOUT", "no", ["b", "e"])])
def test_caching_covers_one_command_or_transaction(node, client, mode, answer, expected):
    reader = tracking(node, mode)
    reader.pipeline([f"CLIENT CACHING {answer}", "GET a", "GET b", f"CLIENT CACHING {answer}",
                     "MULTI", "GET c", "GET d", "EXEC", "GET e"])
    client("MSET a 1 b 1 c 1 d 1 e 1")
    assert invalidated(reader) == expected


@pytest.mark.parametrize("mode", ["", "BCAST"])
def test_noloop_hides_own_changes_but_not_expiry(node, client, mode):
    reader = tracking(node, f"NOLOOP {mode}")
    reader.pipeline(["MGET a b", "SET a 1"])
    client("SET b 1")
    assert invalidated(reader) == ["b"]
    reader.pipeline(["MULTI", "SET brief 1 PX 1", "GET brief", "EXEC"])
    assert reader.push() == Push([b"invalidate", [b"brief"]])


def test_broadcast_groups_a_command_by_prefix(node, client):
    some, every = tracking(node, "BCAST PREFIX a PREFIX b"), tracking(node, "BCAST")
    client("MSET b1 1 a2 1 c1 1 a1 1 a2 2")
    assert sorted(invalidated(some)) == ["a1 a2", "b1"]
    assert invalidated(every) == ["a1 a2 b1 c1"]
    assert client.info("stats")["tracking_total_prefixes"] == "3"


@pytest.mark.parametrize("ending", ["CLIENT TRACKING OFF", "RESET"])
@pytest.mark.parametrize("mode", ["", "BCAST"])
def test_nothing_comes_after_the_end(node, client, mode, ending):
    reader = tracking(node, mode)
    reader.pipeline(["GET k", ending, "HELLO 3"])
    client.pipeline(["SET k 1", "FLUSHALL"])
    assert invalidated(reader) == []


@pytest.mark.parametrize("command", ["FLUSHALL", "FLUSHDB", "SWAPDB 0 1"])
def test_replacing_a_database_invalidates_everything(node, client, command):
    readers = [tracking(node), tracking(node, "BCAST")]
    readers[0]("GET k")
    client(command)
    assert [invalidated(reader) for reader in readers] == [[None], [None]]
    assert client.info("stats")["tracking_total_keys"] == "0"


def test_eviction_invalidates(node, client):
    client("SET k v")
    reader = tracking(node)
    reader("GET k")
    client.pipeline(["CONFIG SET maxmemory-policy allkeys-lru maxmemory 1", "GET other"])
    assert reader.push() == Push([b"invalidate", [b"k"]])


def test_redirect_until_the_receiver_leaves(node, client):
    receiver = node.client()
    receiver_id = receiver("CLIENT ID")
    receiver("SUBSCRIBE __redis__:invalidate")
    readers = [tracking(node, f"REDIRECT {receiver_id}") for _ in range(5)]
    for n, reader in enumerate(readers):
        reader("MGET", n, "last")
        client("SET", n, 1)
        assert receiver.push() == [b"message", b"__redis__:invalidate", [b"%d" % n]]
    assert client("CLIENT", "KILL", "ID", receiver_id) == 1
    client("SET last 1")
    for reader in readers:
        assert reader.push() == Push([b"tracking-redir-broken", receiver_id])
        assert b"broken_redirect" in reader("CLIENT TRACKINGINFO")[b"flags"]


@pytest.mark.parametrize("tag", ["", "{one slot}"])
def test_keys_past_the_limit_are_invalidated(node, client, tag):
    keys = [f"{tag}{n}" for n in range(600)]
    reader = tracking(node)
    reader("MGET", *keys[:300])
    client("CONFIG SET tracking-table-max-keys 10")
    reader("MGET", *keys[300:])
    wait_until(lambda: int(client.info("stats")["tracking_total_keys"]) <= 10)
    client("MSET", *(word for key in keys for word in (key, 1)))
    assert sorted(invalidated(reader)) == sorted(keys)


def test_closed_readers_do_not_pile_up(node, client):
    for _ in range(20):
        with tracking(node) as reader:
            reader("GET k")
        wait_until(lambda: client.info("clients")["tracking_clients"] == "0")
    assert int(client.info("stats")["tracking_total_items"]) <= 2


def test_a_read_that_was_woken_is_tracked_again(node, client):
    reader = node.client(3)
    reader("CLIENT TRACKING ON")
    reader.send("XREAD BLOCK 0 STREAMS s 0")
    wait_until(lambda: int(client.info("clients")["blocked_clients"]) == 1)
    client("XADD s 1 f v")
    assert b"s" in reader.reply()
    assert reader.push() == Push([b"invalidate", [b"s"]])
    client("XADD s 2 f v")
    assert reader.push() == Push([b"invalidate", [b"s"]])
