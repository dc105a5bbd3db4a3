"""Publishers, subscribers and caching clients at once on four lcores."""

import concurrent.futures
import itertools

import pytest

from resp import Error
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4", "dpdk-4")

NUMBER_AND_PUBLISH = "return redis.call('publish', 'feed', redis.call('incr', 'n'))"


@pytest.fixture
def pool():
    with concurrent.futures.ThreadPoolExecutor(16) as executor:
        yield executor


def test_all_subscribers_get_everything_in_one_order(node, pool):
    rounds, depth = 20, 25
    listeners = [node.client(2 + n % 2) for n in range(6)]
    for n, listener in enumerate(listeners):
        listener.send("SUBSCRIBE feed" if n % 3 else "PSUBSCRIBE f*")
        listener.push()

    def publish(name, client):
        for start in range(0, rounds * depth, depth):
            commands = [["PUBLISH", "feed", f"{name}:{start + n}"] for n in range(depth)]
            if name % 2:
                assert client.pipeline(["MULTI", *commands, "EXEC"])[-1] == [6] * depth
            else:
                assert client.pipeline(commands) == [6] * depth

    def publish_by_script(client):
        for _ in range(rounds):
            assert client.pipeline([["EVAL", NUMBER_AND_PUBLISH, 0]] * depth) == [6] * depth

    def listen(listener):
        return [listener.push()[-1] for _ in range(6 * rounds * depth)]

    heard = [pool.submit(listen, listener) for listener in listeners]
    for job in [*(pool.submit(publish, name, node.client()) for name in range(4)),
                *(pool.submit(publish_by_script, node.client()) for _ in range(2))]:
        job.result()
    order = heard[0].result()
    assert all(each.result() == order for each in heard)
    assert [int(m) for m in order if b":" not in m] == list(range(1, 2 * rounds * depth + 1))
    for name in range(4):
        assert [int(m[2:]) for m in order if m.startswith(b"%d:" % name)] == \
            list(range(rounds * depth))


def test_counts_equal_deliveries_while_subscribers_come_and_go(node, pool):
    def come_and_go(client, kind):
        received = 0
        for _ in range(50):
            assert client(f"{kind}SUBSCRIBE feed")[0].endswith(b"subscribe")
            client.send(f"{kind}UNSUBSCRIBE")
            while client.read()[0].endswith(b"message"):
                received += 1
        assert client("PING") == "PONG"
        return received

    def publish(client):
        counted = 0
        while not all(visitor.done() for visitor in visitors):
            counted += sum(client.pipeline(["PUBLISH feed x"] * 10))
        return counted

    clients = [node.client() for _ in range(7)]
    visitors = [pool.submit(come_and_go, clients.pop(), kind) for kind in ("", "", "", "P")]
    publishers = [pool.submit(publish, client) for client in clients]
    assert sum(job.result() for job in visitors) == sum(job.result() for job in publishers) > 0


def test_a_script_is_over_when_its_message_arrives(node, client):
    script = "redis.call('publish', 'feed', ARGV[1]) for _ = 1, 3e5 do end " \
             "return redis.call('set', 'k', ARGV[1])"
    listeners = [node.client(3) for _ in range(4)]
    for listener in listeners:
        listener.send("SUBSCRIBE feed")
        listener.push()
    for n in range(8):
        client.send("EVAL", script, 0, n)
        for listener in listeners[n % 4:] + listeners[:n % 4]:
            assert listener.push()[-1] == listener("GET k") == b"%d" % n
        assert client.reply() == "OK"


def test_publisher_waits_for_a_stalled_lcore(node, client):
    def lcore(connection):
        return connection("CLIENT ID") % 4

    others = (each for each in iter(node.client, None) if lcore(each) != lcore(client))
    listener = next(others)
    neighbour = next(each for each in others if lcore(each) == lcore(listener))
    listener("SUBSCRIBE feed")
    assert client("CONFIG SET busy-reply-threshold 400") == "OK"
    neighbour.send("EVAL", "redis.log(redis.LOG_WARNING, 'stalling') while true do end", 0)
    wait_until(lambda: "stalling" in node.log())
    payload, accepted = b"x" * 1_000_000, 0
    while accepted < 20 and client("PUBLISH", "feed", payload) == 1:
        accepted += 1
    wait_until(lambda: client("SCRIPT KILL") == "OK")
    assert accepted <= 3
    assert all(listener.push()[-1] == payload for _ in range(accepted))
    assert isinstance(neighbour.reply(), Error)
    assert client("PUBLISH feed x") == 1


@pytest.mark.parametrize("mode", ["", "BCAST"])
def test_caches_end_up_right(node, client, pool, mode):
    keys = [b"k%d" % n for n in range(4)]

    def apply(frame, cache):
        for key in frame[1]:
            cache.pop(key, None)

    def read(reader):
        cache = {}
        assert reader(f"CLIENT TRACKING ON {mode}") == "OK"
        for key in itertools.cycle(keys):
            finished = all(writer.done() for writer in writers)
            value = reader("PING") if key in cache else reader("GET", key)
            while reader.pushes:
                apply(reader.push(), cache)
            if value != "PONG":
                cache[key] = value
            if finished and len(cache) == len(keys):
                return cache

    def write(writer):
        for key in keys * 100:
            writer("INCR", key)

    clients = [node.client(3) for _ in range(6)]
    writers = [pool.submit(write, each) for each in clients[:2]]
    for cache in [pool.submit(read, each) for each in clients[2:]]:
        assert cache.result() == dict.fromkeys(keys, b"200")
