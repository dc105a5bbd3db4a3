"""Lists that span many chunks. The differential test covers short ones."""

import pytest

pytestmark = pytest.mark.variants("sockets-4")


@pytest.mark.parametrize("size", [-2, -1, 1, 7])
def test_a_long_list_is_edited_as_in_redis(compare, size):
    numbers = [n % 50 if n % 7 else f"element {n}" for n in range(6000)]
    compare(f"CONFIG SET list-max-listpack-size {size}", ["RPUSH", "k", *numbers],
            "LINDEX k 3333", "LINDEX k -3333", ["LSET", "k", 2500, "x" * 20000],
            ["LINSERT", "k", "AFTER", "element 4900", "new"], "LPOS k 3 RANK -5 COUNT 40",
            "LREM k -70 9", "LREM k 0 11", "COPY k copy", "LRANGE k 2400 2600", "RPOP k 1500",
            "LTRIM k 2000 -100", "LMOVE k k LEFT RIGHT", "OBJECT ENCODING k", "LTRIM k 5 5")


def test_a_long_range_comes_whole(client):
    elements = [b"%d" % n for n in range(40000)]
    client("RPUSH", "k", *elements)
    assert client("LRANGE k 3 -2") == elements[3:-1]


def test_the_encoding_follows_the_chunk_size(compare):
    steps = ["RPUSH k a b c d", "RPUSH k e", "RPOP k", "RPOP k 2", ["RPUSH", "k", "x" * 9000]]
    compare("CONFIG SET list-max-listpack-size 4",
            *(command for step in steps for command in (step, "OBJECT ENCODING k")))


def test_a_list_keeps_its_expiry_as_it_changes_form(compare):
    compare("RPUSH k a", "EXPIRE k 100000", ["RPUSH", "k", *range(5000)], "TTL k", "LPOP k 4999",
            "TTL k", "LPOP k", "LMOVE k k LEFT RIGHT")
