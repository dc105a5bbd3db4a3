"""RDB files move between Shrike and real Redis with their data unchanged."""

import subprocess

import pytest

import samples
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")

LIBRARY = "#!lua name=kept\nredis.register_function('kept', function() return 7 end)"


def loaded_from(source, start):
    """A client of a new server that has loaded what `source` saves."""
    assert source.client()("SAVE") == "OK"
    server = start(dir=source.directory)
    client = server.client()
    wait_until(lambda: client("DBSIZE") == source.client()("DBSIZE"), "the file to load")
    return server


def there_and_back(variant, start_node, start_redis, kinds, exact, **settings):
    origin = start_redis(**settings)
    client = origin.client()
    client("FUNCTION", "LOAD", LIBRARY)
    client.pipeline([["SELECT", 5], ["SET", "elsewhere", "v"], ["SELECT", 0]])
    samples.fill(client, *kinds)
    node = loaded_from(origin, lambda **more: start_node(variant, **settings, **more))
    node.directory = origin.directory
    copy = loaded_from(node, start_redis)
    for server in (node, copy):
        other = server.client()
        samples.assert_same_data(client, other, exact)
        assert other("FCALL kept 0") == 7
        assert other.pipeline([["SELECT", 5], ["KEYS", "*"]])[1] == [b"elsewhere"]
    return origin.directory / "dump.rdb"


@pytest.mark.parametrize("settings", [
    {"maxmemory_policy": "allkeys-lru"},
    {"maxmemory_policy": "allkeys-lfu", "rdbcompression": "no", "rdbchecksum": "no"},
], ids=["lru", "lfu-bare"])
def test_a_file_travels_both_ways(variant, start_node, start_redis, settings):
    path = there_and_back(variant, start_node, start_redis, [samples.plain], False, **settings)
    assert path.read_bytes().startswith(b"REDIS0010")
    subprocess.run(["redis-check-rdb", path], check=True, capture_output=True)


def test_the_newest_file_travels_both_ways(variant, start_node, start_redis, redis8):
    kinds = [samples.consumers, samples.field_expiry, samples.newest]
    path = there_and_back(variant, start_node, start_redis, kinds, True)
    assert path.read_bytes().startswith(b"REDIS0014")
