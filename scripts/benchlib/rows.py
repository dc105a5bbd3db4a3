"""The rows that measure a rate: what is loaded, what is sent, and the target."""

import dataclasses
from collections.abc import Sequence

from .clients import CONNECTIONS, FIRST_KEY, KEY_PREFIX, command_flags, memtier_key_flags
from .elements import any_element, load_flags
from .links import BARE_VETH
from .settings import Settings

Flags = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    flags: Flags
    target: float | None
    peer_flags: Flags = ()
    memtier: bool = False
    require_hits: bool = True
    note: str = ""


@dataclasses.dataclass(frozen=True)
class Group:
    """Rows that run, in order, on one set of data."""

    keys: int
    fill_flags: Flags | None  # None leaves the servers empty
    rows: Sequence[Row]
    maxmemory: int = 0


@dataclasses.dataclass(frozen=True)
class Table:
    """Groups that share one set of servers."""

    title: str
    transport: str
    groups: Sequence[Group]
    time_share: float = 1
    mean_target: float | None = None
    interface: str = "plain"


# Command, depth, connections for each of the server's cores, and the least ratio.
LINK_LOADS: dict[str, list[tuple[str, int, int, float | None]]] = {
    "veth": [("get", 1, 1, 3), ("get", 1, 50, 1.4), ("get", 16, 50, 2), ("set", 16, 50, 2),
             ("get", 64, 50, 1.5), ("set", 64, 50, 1.5)],
    "loopback": [("get", 1, 1, None), ("get", 1, 50, None), ("get", 16, 50, 1.5),
                 ("set", 16, 50, 1.5), ("get", 64, 50, 3), ("set", 64, 50, 3)],
    "remote": [("get", 1, 1, None), *((command, depth, 50, None) for depth in (1, 16, 64)
                                      for command in ("get", "set"))],
}


def _link_table(title: str, transport: str, settings: Settings) -> Table:
    own, memtier, keys = [], [], settings.keys
    for command, depth, each, target in LINK_LOADS[transport]:
        name = f"{transport}/" + (f"{command}-depth-{depth}" if each > 1 else "round-trip")
        connections = each * len(settings.server_cpus) if each > 1 else 1
        threads = min(len(settings.client_cpus), connections)
        own.append(Row(name, (f"--{command}", f"--depth={depth}", f"--connections={connections}"),
                       target))
        memtier.append(Row(f"memtier/{name}",
                           (f"--threads={threads}", f"--clients={connections // threads}",
                            f"--pipeline={depth}", "--data-size=32", *memtier_key_flags(keys),
                            "--ratio=" + ("0:1" if command == "get" else "1:0")),
                           None, memtier=True))
    defaults = Row(f"memtier/{transport}/defaults", (), None, memtier=True, require_hits=False)
    # memtier goes last, as it writes values that shrike-bench would not accept.
    return Table(title, transport, [Group(keys, (), [*own, *memtier, defaults])])


def _memif_table(keys: int) -> Table:
    def row(name: str, depth: int, target: float | None, *peer_flags: str) -> Row:
        return Row(f"memif/{name}", ("--get", f"--depth={depth}", "--connections=512"), target,
                   peer_flags=(f"--connections={CONNECTIONS}", *peer_flags))

    return Table("Shrike with 512 connections on DPDK memif, a shared-memory link, and the peers "
                 "with 50 on loopback sockets", "memif",
                 [Group(keys, (), [row("get-depth-1", 1, 30), row("get-depth-16", 16, None),
                                   row("get-depth-1-against-16", 1, 2, "--depth=16")])])


TEN = range(10)
MEMBER = "member:__random:10__"
PLACE = "10.__random:1000000__ 50.__random:1000000__"


def _ten(template: str) -> str:
    return " ".join(template.format(i) for i in TEN)


# Name: the commands that load each key, that read, and that write. Small values are many keys of
# ten elements. A large value is one key, whose elements are named by __key__. Every write leaves
# the size of the data as it was, so that a faster server does not get a bigger job.
DATA_TYPES: dict[str, tuple[list[str], list[str], list[str]]] = {
    "hash/small": (["HSET __key__ " + _ten("member:{} __value__")],
                   [f"HGET __key__ {MEMBER}"], [f"HSET __key__ {MEMBER} __value__"]),
    "hash/large": (["HSET large __key__ __value__"],
                   ["HGET large __key__"], ["HSET large __key__ __value__"]),
    "list/small": (["RPUSH __key__ " + _ten("__value__")],
                   ["LRANGE __key__ 0 9"], ["RPUSH __key__ __value__", "LPOP __key__"]),
    "list/large": (["RPUSH large __value__"],
                   ["LRANGE large 100 199"], ["RPUSH large __value__", "LPOP large"]),
    "set/small": (["SADD __key__ " + _ten("member:{}")],
                  [f"SISMEMBER __key__ {MEMBER}"], ["SADD __key__ extra", "SREM __key__ extra"]),
    "set/large": (["SADD large __key__"],
                  ["SISMEMBER large __key__"], ["SREM large __key__", "SADD large __key__"]),
    "zset/small": (["ZADD __key__ " + _ten("__random:1000__ member:{}")],
                   ["ZRANGE __key__ 0 4 WITHSCORES"], [f"ZADD __key__ __random:1000__ {MEMBER}"]),
    "zset/large": (["ZADD large __random:1000000000__ __key__"],
                   ["ZRANK large __key__"], ["ZADD large __random:1000000000__ __key__"]),
    "stream/small": (["XADD __key__ * field __value__" for _ in TEN],
                     ["XRANGE __key__ - + COUNT 5"], ["XADD __key__ MAXLEN 10 * field __value__"]),
    "stream/large": (["XADD large __number__ field __value__"],
                     ["XRANGE large __number__ + COUNT 5"],
                     ["XADD large MAXLEN ~ {elements} * field __value__"]),
    "bitmap/small": (["SETBIT __key__ 1023 1"],
                     ["BITCOUNT __key__"], ["SETBIT __key__ __random:1024__ __random:2__"]),
    "bitmap/large": (["SETBIT large __random:134217728__ 1"],
                     ["GETBIT large __random:134217728__"],
                     ["SETBIT large __random:134217728__ __random:2__"]),
    "hyperloglog/small": (["PFADD __key__ " + _ten("member:{}")],
                          ["PFCOUNT __key__"], [f"PFADD __key__ {MEMBER}"]),
    "hyperloglog/large": (["PFADD large __key__"],
                          ["PFCOUNT large"], ["PFADD large __random:1000000000000__"]),
    "geo/small": (["GEOADD __key__ " + _ten(PLACE + " member:{}")],
                  [f"GEODIST __key__ {MEMBER} {MEMBER}"], [f"GEOADD __key__ {PLACE} {MEMBER}"]),
    "geo/large": ([f"GEOADD large {PLACE} __key__"],
                  ["GEOSEARCH large FROMMEMBER __key__ BYRADIUS 200 m"],
                  [f"GEOADD large {PLACE} __key__"]),
}

SMALL_SCRIPT = "return redis.call('GET', KEYS[1])"
LARGE_SCRIPT = ("local sum = 0 for i = 1, 10 do redis.call('SET', KEYS[1], ARGV[1]) "
                "sum = sum + #redis.call('GET', KEYS[1]) end return sum")
SET_AND_GET = ["SET __key__ __value__", "GET __key__"]
ROW_TARGET, MEAN_TARGET = 1.5, 2.5

# For collections of any size: the commands that read, and that write.
SIZED_TYPES = {
    "hash": (["HGET __key__ {element}"], ["HSET __key__ {element} __value__"]),
    "list": (["LINDEX __key__ __random:{size}__"], ["LSET __key__ __random:{size}__ __value__"]),
    "set": (["SISMEMBER __key__ {element}"], ["SREM __key__ extra", "SADD __key__ extra"]),
    "zset": (["ZSCORE __key__ {element}"], ["ZINCRBY __key__ __random:10__ {element}"]),
}
# Type and size, then more rows on the same data.
RANGE_READS = {
    ("hash", 100): {"range/hgetall-100": "HGETALL __key__",
                    "range/hscan-100": "HSCAN __key__ 0 COUNT 100"},
    ("list", 1000): {"range/lrange-300": "LRANGE __key__ 350 649"},
    ("set", 100): {"range/smembers-100": "SMEMBERS __key__",
                   "multi-key/sinter-100": "SINTER __key__ {other}"},
    ("zset", 100): {"multi-key/zunion-100": "ZUNION 2 __key__ {other}"},
    ("zset", 1000): {"range/zrange-100": "ZRANGE __key__ 450 549 WITHSCORES",
                     "range/zrange-by-score": "ZRANGE __key__ __random:900__ +inf BYSCORE "
                                              "LIMIT 0 20"},
}
# Bytes, and the connections and depth that keep a few megabytes in flight.
VALUE_SIZES = {"8B": (8, 50, 64), "256B": (256, 50, 64), "1KB": (1024, 50, 64),
               "16KB": (16 << 10, 8, 64), "128KB": (128 << 10, 4, 16), "1MB": (1 << 20, 4, 4)}


def _row(name: str, *flags: str, hits: bool = True) -> Row:
    return Row(name, ("--depth=64", *flags), ROW_TARGET, require_hits=hits)


def _commands_row(name: str, *commands: str) -> Row:
    return _row(name, *command_flags(*commands))


def _get_and_set(name: str, *flags: str) -> list[Row]:
    return [_row(f"{name}/read", "--get", *flags), _row(f"{name}/write", "--set", *flags)]


def _any_key(keys: int) -> str:
    """Drawn afresh each time that it is named."""
    digits = len(str(keys)) - 1
    return f"{KEY_PREFIX}{str(FIRST_KEY)[:-digits]}__random:{10 ** digits}__"


def _string_group(name: str, keys: int, value_bytes: int, *flags: str) -> Group:
    value = f"--value-size={value_bytes}"
    return Group(keys, (value, *flags), _get_and_set(name, value, *flags))


def _collection_group(name: str, keys: int) -> Group:
    load, read, write = DATA_TYPES[name]
    count = keys // 4 if name.endswith("large") else keys // 40
    write = [command.format(elements=count) for command in write]
    # One connection keeps the load in order, which a stream's IDs need.
    return Group(count, ("--connections=1", *command_flags(*load)),
                 [_commands_row(f"types/{name}/read", *read),
                  _commands_row(f"types/{name}/write", *write)])


def _sized_group(kind: str, size: int, keys: int) -> Group:
    count = max(keys // 8 // size, 10)
    named = {name: [command] for name, command in RANGE_READS.get((kind, size), {}).items()}
    named |= dict(zip((f"types/{kind}/{size}/read", f"types/{kind}/{size}/write"),
                      SIZED_TYPES[kind]))
    fields = {"element": any_element(size), "size": size, "other": _any_key(count)}
    return Group(count, load_flags(kind, size),
                 [_commands_row(name, *(command.format(**fields) for command in commands))
                  for name, commands in named.items()])


def _keyspace_group(keys: int) -> Group:
    ten = [_any_key(keys)] * 10
    return Group(keys, (), [
        *_get_and_set("types/string/small"),
        *_get_and_set("access/zipf", "--key-order=zipf"),
        *_get_and_set("access/hot-key", "--keys=1"),
        _row("access/mixed", "--ratio=1:10"),
        _row("access/misses", f"--first-key={FIRST_KEY + keys}", hits=False),
        _commands_row("types/multi/small", "MULTI", *SET_AND_GET, "EXEC"),
        _commands_row("types/multi/large", "MULTI", *10 * SET_AND_GET, "EXEC"),
        _commands_row("types/eval/small", f'EVAL "{SMALL_SCRIPT}" 1 __key__'),
        _commands_row("types/eval/large", f'EVAL "{LARGE_SCRIPT}" 1 __key__ __value__'),
        _commands_row("multi-key/mget-10", "MGET " + " ".join(ten)),
        _commands_row("multi-key/exists-10", "EXISTS " + " ".join(ten)),
        _commands_row("multi-key/mset-10", "MSET " + " ".join(f"{key} __value__" for key in ten)),
        _commands_row("access/increment", "INCR n__key__"),
        _commands_row("access/delete-and-set", "DEL __key__", "SET __key__ __value__"),
        _commands_row("expiry/set-ex", "SET __key__ __value__ EX 3600"),
        _commands_row("expiry/expire", "EXPIRE __key__ 3600"),
        _commands_row("expiry/short-lived", "SET __key__ __value__ PX 20")])


def _evicting_group(keys: int) -> Group:
    many = f"--keys={10 * keys}"
    return Group(max(keys // 8, 100_000), (), [
        _row("evicting/write", "--set", many),
        _row("evicting/zipf-mixed", "--ratio=1:4", "--key-order=zipf", many, hits=False)],
        maxmemory=max(keys * 8, 8 << 20))


def _messages_group(keys: int) -> Group:
    return Group(keys, None, [
        _row("types/publish/small", "--publish", "--subscribers=1"),
        _row("types/publish/large", "--publish", "--subscribers=10", "--value-size=1024"),
        *(_row(f"fan-out/{count}", "--publish", f"--subscribers={count}", "--connections=4")
          for count in (100, 1000)),
        *(_row(f"queue/{count}-consumers", "--queue", f"--subscribers={count}")
          for count in (1, 50))])


def _command_table(keys: int, where: str) -> Table:
    groups = [_keyspace_group(keys // 4), _string_group("types/string/large", keys // 80, 4096),
              *(_string_group(f"values/{name}", max(min(keys // 4, keys * 50 // size), 8), size,
                              f"--connections={connections}", f"--depth={depth}")
                for name, (size, connections, depth) in VALUE_SIZES.items()),
              *(_collection_group(name, keys) for name in DATA_TYPES),
              *(_sized_group(kind, size, keys) for kind in SIZED_TYPES for size in (3, 100, 1000)),
              _evicting_group(keys), _messages_group(keys)]
    return Table(f"Commands at depth 64, {where}", "loopback", groups, time_share=0.5,
                 mean_target=MEAN_TARGET)


def _connection_table(keys: int) -> Table:
    rows = [Row(f"connections/{count}/depth-{depth}",
                (f"--connections={count}", f"--depth={depth}"), ROW_TARGET if depth == 64 else None)
            for count in (1, 10, 1000, 10_000) for depth in (1, 64)]
    rows += [Row(f"connections/churn/{life}", (f"--reconnect={life}",), None) for life in (1, 100)]
    return Table("GET with few and many connections, and with new ones after 1 or 100 requests",
                 "loopback", [Group(keys // 4, (), rows)], time_share=0.5, interface="crowded")


def _interface_table(interface: str, transport: str, keys: int) -> Table:
    name = f"interfaces/{interface}" + ("" if transport == "loopback" else f"-on-{transport}")
    strings = Group(keys // 4, (), [
        *_get_and_set(name),
        _commands_row(f"{name}/multi", "MULTI", *SET_AND_GET, "EXEC"),
        _commands_row(f"{name}/eval", f'EVAL "{SMALL_SCRIPT}" 1 __key__')])
    large = _string_group(f"{name}/16KB", max(keys // 400, 8), 16 << 10, "--connections=8")
    # One key exchange for all: the host's first group may be one that the peers refuse.
    handshake = Row(f"{name}/handshake", ("--reconnect=1", "--groups=P-256"), None)
    more = {"plain": [large], "tls": [large, Group(1000, (), [handshake])]}.get(interface, [])
    return Table("Other interfaces, at depth 64", transport,
                 [large] if transport == BARE_VETH else [strings, *more],
                 time_share=0.5, interface=interface)


def tables(settings: Settings) -> list[Table]:
    keys = settings.keys
    where = "between two hosts" if settings.remote else "on loopback sockets"
    anywhere = [_command_table(keys, where), _connection_table(keys)]
    if settings.remote:
        return [_link_table("GET and SET between two hosts", "remote", settings), *anywhere]
    return [_link_table("DPDK af_xdp on a veth, kernel-socket client", "veth", settings),
            _link_table("Sockets on loopback", "loopback", settings), _memif_table(keys), *anywhere,
            *(_interface_table(interface, "loopback", keys)
              for interface in ("resp3", "tls", "aof", "plain", "cluster", "shard-ports")),
            *(_interface_table(interface, transport, keys)
              for transport in ("veth", BARE_VETH) for interface in ("plain", "tls"))]
