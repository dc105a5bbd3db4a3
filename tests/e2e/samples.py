"""Values of every type in each of Redis's encodings, and a way to compare two servers' data."""

import random

from resp import Error

LATER_MS = 4_000_000_000_000
NUMBERS = [sign * (2 ** bits + step) for bits in (0, 6, 7, 12, 15, 23, 31, 62)
           for step in (-1, 0) for sign in (1, -1)]
TEXTS = [b"", b"007", b"-0", b"\x00\xff\r\n", b"a" * 63, b"b" * 64, b"c" * 126, b"d" * 4096,
         *(random.Random(size).randbytes(size) for size in (100, 16377, 16379, 70000))]
SHORT = [*NUMBERS, *TEXTS[:5]]
MANY = [f"member:{index}" for index in range(20000)]


def paired(items):
    return [word for item in items for word in (item, item)]


def scored(items):
    scores = ["-inf", "inf", "1.5", "1e300", "-3", "0.1"]
    return [word for index, item in enumerate(items)
            for word in (scores[index] if index < len(scores) else index % 7, item)]


def plain():
    """Commands whose data every version can hold."""
    for index, text in enumerate([*NUMBERS, *TEXTS, "x" * 300_000]):
        yield ["SET", f"string:{index}", text]
    yield ["SET", "expiring", "v", "PXAT", LATER_MS]
    for size, items in {"short": SHORT, "long": [*NUMBERS, *TEXTS], "many": MANY}.items():
        yield ["RPUSH", f"list:{size}", *items]
        yield ["SADD", f"set:{size}", *items]
        yield ["HSET", f"hash:{size}", *paired(items)]
        yield ["ZADD", f"zset:{size}", *scored(items)]
    yield ["PEXPIREAT", "hash:many", LATER_MS]
    for bits in (15, 31, 63):
        yield ["SADD", f"integers:{bits}", 0, -2 ** bits, 2 ** bits - 1]
    for index, text in enumerate([*NUMBERS, *TEXTS] * 6):
        names = ["a", 7] if index % 5 else [f"own{index}", "b"]
        yield ["XADD", "stream", f"{index // 3 * 5000 + 1}-{index % 3 * 200}",
               names[0], text, names[1], index]
    yield ["XDEL", "stream", "1-0", "5001-200"]
    yield ["XGROUP", "CREATE", "stream", "idle", "$"]
    yield ["XGROUP", "CREATE", "stream:empty", "group", "0", "MKSTREAM"]


def disputed():
    """An item whose size Redis 7.0 and 8.8 write differently."""
    yield ["XADD", "disputed", "1-1", "a", "x" * 16378, "b", "c"]


def consumers():
    yield ["XADD", "read", "1-1", "a", "b"]
    yield ["XADD", "read", "2-1", "a", "c"]
    yield ["XADD", "read", "3-1", "a", "d"]
    yield ["XGROUP", "CREATE", "read", "group", "0"]
    yield ["XREADGROUP", "GROUP", "group", "ann", "COUNT", 2, "STREAMS", "read", ">"]
    yield ["XREADGROUP", "GROUP", "group", "bob", "STREAMS", "read", ">"]
    yield ["XGROUP", "CREATECONSUMER", "read", "group", "new"]
    yield ["XDEL", "read", "2-1"]


def field_expiry():
    for size, items in {"short": SHORT, "many": MANY[:600]}.items():
        yield ["HSET", f"timed:{size}", *paired(items)]
        yield ["HPEXPIREAT", f"timed:{size}", LATER_MS, "FIELDS", 2, *items[:2]]
        yield ["HPEXPIREAT", f"timed:{size}", LATER_MS + 70000, "FIELDS", 1, items[-1]]


def newest():
    """What only Redis 8.8 holds. It follows consumers()."""
    yield ["XNACK", "read", "group", "FAIL", "IDS", 2, "3-1", "1-1"]
    for message in ("first", "second", "first"):
        yield ["XADD", "idempotent", "IDMP", "producer", message, "*", "a", "b"]
    yield ["XADD", "window", "1-1", "a", "b"]
    yield ["XCFGSET", "window", "IDMP-DURATION", 500, "IDMP-MAXSIZE", 7]


def fill(client, *kinds):
    for kind in kinds:
        replies = client.pipeline(list(kind()))
        assert not [reply for reply in replies if isinstance(reply, Error)]


def as_map(flat, without=()):
    return {name: value for name, value in zip(flat[::2], flat[1::2])
            if not name.startswith(without)}


def stream_contents(client, key, exact):
    """Without `exact`, only what every version reports alike."""
    full = as_map(client("XINFO", "STREAM", key, "FULL", "COUNT", 0), (b"radix",))
    if exact:
        return full
    groups = [as_map(group) for group in full[b"groups"]]
    return ([full[name] for name in (b"entries", b"last-generated-id", b"entries-added")],
            [(group[b"name"], group[b"last-delivered-id"], group[b"pending"]) for group in groups])


def value_of(client, key, exact):
    kind = client("TYPE", key)
    if kind == "stream":
        return stream_contents(client, key, exact)
    if kind == "hash":
        fields = as_map(client("HGETALL", key))
        names = sorted(fields)
        timed = key.startswith(b"timed")
        return fields, timed and client("HPEXPIRETIME", key, "FIELDS", len(names), *names)
    if kind == "zset":
        flat = client("ZRANGE", key, 0, -1, "WITHSCORES")
        return flat[::2], [float(score) for score in flat[1::2]]
    if kind == "set":
        return set(client("SMEMBERS", key))
    return client("LRANGE", key, 0, -1) if kind == "list" else client("GET", key)


def assert_same_data(first, second, exact=False):
    keys = sorted(first("KEYS *"))
    assert keys and keys == sorted(second("KEYS *"))
    for key in keys:
        same = value_of(first, key, exact) == value_of(second, key, exact)
        assert same, key
        assert first("PEXPIRETIME", key) == second("PEXPIRETIME", key), key
