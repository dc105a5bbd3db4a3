"""Keys that nobody reads are freed when they expire."""

import pytest

from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4")


def write(client, prefix, count, *options):
    client.pipeline(["SET", f"{prefix}{i}", "v", *options] for i in range(count))


@pytest.mark.parametrize("prefix", ["spread", "{one-slot}"])
def test_only_expired_keys_go(client, prefix):
    before = int(client.info("stats")["expired_keys"])
    client("SELECT 5")
    write(client, prefix + "lasting", 3000)
    write(client, prefix + "late", 3000, "EX", 1000)
    write(client, prefix + "first", 10000, "PX", 50)
    write(client, prefix + "second", 3000, "PX", 300)
    wait_until(lambda: client("DBSIZE") == 6000)
    wait_until(lambda: int(client.info("stats")["expired_keys"]) - before == 13000)
    assert client.info("keyspace")["db5"].startswith("keys=6000,expires=3000,")


def test_a_shortened_lifetime_is_noticed(client):
    client("SET k v EX 1000")
    client("PEXPIRE k 20")
    wait_until(lambda: client("DBSIZE") == 0)


def test_expiry_survives_swaps_in_the_middle_of_a_sweep(client):
    write(client, "{tag}", 20000, "PX", 100)

    def swapped_and_empty():
        client("SWAPDB 0 1")
        return not client.info("keyspace")

    wait_until(swapped_and_empty)
