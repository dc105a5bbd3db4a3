"""Commands on keys of any type, on their expiry, and on whole databases."""

from resp import Error
from waiting import wait_until


def scan(client, *options, between=lambda: None):
    found, cursor = [], b"0"
    while True:
        cursor, keys = client("SCAN", cursor, *options)
        found += keys
        if cursor == b"0":
            return found
        between()


def fill(client, names):
    client.pipeline(["SET", name, "v"] for name in names)
    return {name.encode() for name in names}


def test_classic_commands_answer_as_any_redis_does(client, redis):
    commands = [
        "MSET a 1 b 2", "EXISTS a a b c", "TYPE a", "TYPE c", "RENAME c d", "RENAMENX a b",
        "EXPIREAT a 4102444800", "RENAME a c", "EXPIRETIME c", "COPY c b", "COPY c b REPLACE",
        "PEXPIRETIME b", "EXPIREAT b 4102444801 LT", "EXPIREAT b 4102444801 GT", "PERSIST b",
        "TTL b", "TTL a", "MOVE c 1", "MOVE b 0", "MOVE b 16", "DBSIZE", "RANDOMKEY", "SWAPDB 0 1",
        "KEYS *", "EXPIRETIME c", "FLUSHDB", "RANDOMKEY", "SELECT 1", "TOUCH b c", "EXPIRE b -1",
        "DEL b", "FLUSHALL NOW"]
    assert client.pipeline(commands) == redis.client().pipeline(commands)


def test_expired_key_is_gone_for_every_command(client):
    client("DEBUG SET-ACTIVE-EXPIRE 0")
    expected = {"GET k": None, "EXISTS k": 0, "TTL k": -2, "TYPE k": "none", "DEL k": 0,
                "KEYS *": [], "RANDOMKEY": None, "PERSIST k": 0, "EXPIRE k 100": 0, "INCR k": 1,
                "RENAME k other": Error("ERR no such key"), "SET k v XX": None, "APPEND k x": 1,
                "SCAN 0 COUNT 100000": [b"0", []], "MOVE k 1": 0, "COPY k other": 0}
    try:
        for command, reply in expected.items():
            client.pipeline(["FLUSHALL", "SET k 5 PX 1", "SET clock 5 PX 1"])
            wait_until(lambda: not client("EXISTS clock"))
            assert client(command) == reply, command
    finally:
        client("DEBUG SET-ACTIVE-EXPIRE 1")


def test_ttl_counts_down_from_the_lifetime(client):
    client("SET k v EX 1000")
    first = client("PTTL k")
    assert 940_000 < first <= 1_000_000 and 940 < client("TTL k") <= 1000
    wait_until(lambda: client("PTTL k") < first)


def test_scan_returns_every_lasting_key_while_tables_grow_and_shrink(client):
    lasting = fill(client, [f"{{tag}}{n}" for n in range(300)] + [f"k{n}" for n in range(300)])
    passing = [f"{{tag}}passing{n}" for n in range(3000)]
    steps = iter([["MSET", *(word for key in passing for word in (key, "v"))], ["PING"],
                  ["DEL", *passing], ["PING"]] * 5)
    assert lasting <= set(scan(client, "COUNT", 25, between=lambda: client(*next(steps, ["PING"]))))


def test_scan_deletes_the_expired_keys_that_it_meets(start_node, variant):
    client = start_node(variant, enable_debug_command="yes").client()
    client.pipeline(["DEBUG SET-ACTIVE-EXPIRE 0", "SET {a}kept v",
                     *(f"SET {{a}}{i} v PX 1" for i in range(3000)), "DEBUG SLEEP 0.005"])
    assert client.pipeline(["DBSIZE", "SCAN 0 COUNT 9000", "DBSIZE"]) == [
        3001, [b"0", [b"{a}kept"]], 1]


def test_scan_and_keys_filter_alike(client):
    fill(client, [f"{prefix}{n}" for prefix in ("a", "b", "{t}a", "x{t}") for n in range(30)])
    for pattern, count in [("*", 120), ("a*", 30), ("{t}*", 30), ("*{t}*", 60), ("?{t}1?", 10),
                           ("{?}a1", 1), ("a1", 1), ("a\\1", 1), ("c*", 0)]:
        keys = client("KEYS", pattern)
        assert len(keys) == count and sorted(scan(client, "MATCH", pattern)) == sorted(keys)
    assert (len(scan(client, "TYPE", "string")), scan(client, "TYPE", "list")) == (120, [])


def test_key_with_an_empty_name_is_listed(client):
    fill(client, [""])
    assert client("KEYS *") == client("KEYS", "") == scan(client, "MATCH", "*") == [b""]


def test_randomkey_weighs_a_crowded_slot_by_its_keys(client):
    crowded = fill(client, [f"{{tag}}{n}" for n in range(90)])
    fill(client, [f"k{n}" for n in range(10)])
    drawn = client.pipeline(["RANDOMKEY"] * 1000)
    assert 800 < sum(key in crowded for key in drawn) < 980
    assert len(set(drawn)) > 80


def test_copy_of_a_large_value_is_independent(client):
    value = b"v" * 100_000
    client.pipeline([["SET", "a", value], "COPY a b", "SETRANGE b 0 w"])
    assert client("MGET a b") == [value, b"w" + value[1:]]


def test_swapdb_moves_other_connections_too(node, client):
    other = node.client()
    other.pipeline(["SELECT 3", "SET k three"])
    assert client.pipeline(["SET k zero", "SWAPDB 0 3", "GET k"]) == ["OK", "OK", b"three"]
    assert other("GET k") == b"zero"
