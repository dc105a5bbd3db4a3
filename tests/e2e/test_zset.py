"""Large sorted sets, encodings, chance and waiting. The differential test covers the rest."""

import collections
import random

import pytest

from resp import Double
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")


def fill(key, numbers):
    return ["ZADD", key, *(word for n in numbers for word in (n * 7919 % 1000 / 8, f"m{n}"))]


def test_large_sets_are_edited_and_combined_as_in_redis(compare):
    compare(fill("a", range(6000)), fill("b", range(4000, 9000)), "SADD s m5 m4500 other",
            "ZRANK a m3333", "ZCOUNT a (10 100", "ZRANGE a 100 3 BYSCORE REV LIMIT 2000 70",
            "ZUNIONSTORE u 3 a b s WEIGHTS 0.1 3 -1", "ZINTERSTORE i 2 a b AGGREGATE MAX",
            "ZDIFF 4 a s i s", "ZINTERCARD 2 a b", "COPY a copy", "ZREMRANGEBYRANK a 100 -900",
            "ZPOPMAX b 2500", "ZRANGESTORE b b 5 500", "DEL u i copy")


def test_scores_are_spelled_as_in_redis(compare):
    rng = random.Random(1)
    scores = [round(rng.uniform(-1, 1) * 10**rng.randint(0, 25), rng.randint(0, 9)) or 1
              for _ in range(1500)]
    scores += [rng.random() * 10**rng.randint(-300, 300) for _ in range(1500)]
    compare(["ZADD", "k", *(word for n, score in enumerate(scores) for word in (repr(score), n))])


def test_the_encoding_follows_the_limits_and_expiry_stays(compare):
    steps = ["ZADD k 1 a 2 b 3 c", "EXPIRE k 100000", "ZADD k 9 a", "ZADD k 4 d", "TTL k",
             "ZPOPMIN k 3", "ZUNIONSTORE k 1 k", "TTL k", "ZADD k 1 123456", "ZRANGESTORE k k 1 1"]
    compare("CONFIG SET zset-max-listpack-entries 3 zset-max-listpack-value 5",
            *(command for step in steps for command in (step, "OBJECT ENCODING k")))


def test_a_scan_meets_every_member_that_stays(client):
    client(*fill("k", range(3000)))
    seen, cursor, extra = set(), 0, 3000
    while cursor != b"0":
        cursor, found = client("ZSCAN", "k", cursor, "COUNT", 100)
        seen.update(found[::2])
        client(*fill("k", range(extra, extra := extra + 50)))
    assert seen >= {b"m%d" % n for n in range(3000)}


@pytest.mark.parametrize("size, count", [(20, 5), (20, -5), (200, 10), (200, 100), (200, -50)])
def test_random_members_are_distinct_and_reach_everyone(client, size, count):
    client(*fill("k", range(size)))
    picks = collections.Counter()
    for _ in range(40 * size // abs(count)):
        sample = client("ZRANDMEMBER", "k", count)
        assert len(sample if count < 0 else set(sample)) == abs(count)
        picks.update(sample)
    assert len(picks) == size and max(picks.values()) < 100


def test_waiting_clients_are_served_in_turn(node, client):
    waiters = [node.client(), node.client(3)]
    for blocked, command in enumerate(["BZPOPMAX none k 0", "BZMPOP 0 2 none k MIN COUNT 5"]):
        waiters[blocked].send(command)
        wait_until(lambda: b"blocked_clients:%d" % (blocked + 1) in client("INFO clients"))
    client("ZADD source 1 a 2.5 b 3 c")
    assert client("ZUNIONSTORE k 1 source") == 3
    assert waiters[0].read() == [b"k", b"c", b"3"]
    assert waiters[1].read() == [b"k", [[b"a", Double("1")], [b"b", Double("2.5")]]]
    assert client("EXISTS k") == 0
