"""Sets: what the differential test cannot see, such as order, encodings and chance."""

import collections

import pytest

pytestmark = pytest.mark.variants("sockets-1")

SHAPES = {
    "intset": [b"%d" % i for i in range(400)],
    "listpack": [b"m%d" % i for i in range(100)],
    "hashtable": [b"m%d" % i for i in range(1000)],
}


@pytest.fixture(params=SHAPES)
def members(request, client):
    client("SADD", "s", *SHAPES[request.param])
    assert client("OBJECT ENCODING s") == request.param.encode()
    return set(SHAPES[request.param])


def test_order_and_encodings_equal_redis(compare):
    compare("SADD s 5 -70000 3 9223372036854775807", "SADD t 4 3", "SMEMBERS s", "SUNION s t",
            "SDIFF s t", "OBJECT ENCODING s", "SADD s z 1 a", "SMEMBERS s", "OBJECT ENCODING s",
            "SINTERSTORE i s t", "OBJECT ENCODING i", ["SADD", "s", "m" * 65], "OBJECT ENCODING s",
            ["SADD", "n", *range(512)], "OBJECT ENCODING n", "SADD n 512", "OBJECT ENCODING n")


@pytest.mark.parametrize("count", [5, 40, 90, -5, -2000])
def test_samples_are_fair(client, members, count):
    samples = client.pipeline([["SRANDMEMBER", "s", count]] * (60 * len(members) // abs(count)))
    assert {len(sample if count < 0 else set(sample)) for sample in samples} == {abs(count)}
    met = collections.Counter(member for sample in samples for member in sample)
    assert set(met) == members
    assert min(met.values()) > 10 and max(met.values()) < 130


def test_pops_give_each_member_once(client, members):
    popped = client.pipeline(["SPOP s 30", "SPOP s 1", "SPOP s 50", "SPOP s 5000"])
    assert sorted(member for part in popped for member in part) == sorted(members)
    assert client("EXISTS s") == 0


def test_a_scan_meets_every_member_while_the_set_grows(client, members):
    cursor, met = None, set()
    while cursor != b"0":
        cursor, part = client("SSCAN", "s", cursor or 0, "COUNT", 50)
        met.update(part)
        client("SADD", "s", *(f"new{len(met)}:{i}" for i in range(20)))
    assert met >= members


def test_a_difference_of_many_sets(client, members):
    gone = sorted(members)[:30]
    client.pipeline(["SADD", name, name, "other"] for name in gone)
    assert set(client("SDIFF", "s", *gone)) == members - set(gone)
