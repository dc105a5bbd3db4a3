"""The rows that measure a rate: what is loaded, what is sent, and the target."""

import dataclasses
from collections.abc import Sequence

from .clients import command_flags, memtier_key_flags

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


@dataclasses.dataclass(frozen=True)
class Table:
    """Groups that share one set of servers."""

    title: str
    transport: str
    groups: Sequence[Group]
    time_share: float = 1
    mean_target: float | None = None


# Command, depth, connections, and the least ratio to the better peer.
KERNEL_CLIENT_LOADS = {
    "veth": [("get", 1, 1, 3), ("get", 1, 50, 1.4), ("get", 16, 50, 2), ("set", 16, 50, 2)],
    "loopback": [("get", 16, 50, 1.5), ("set", 16, 50, 1.5), ("get", 64, 50, 2),
                 ("set", 64, 50, 2)],
}


def _kernel_client_table(title: str, transport: str, keys: int) -> Table:
    own, memtier = [], []
    for command, depth, connections, target in KERNEL_CLIENT_LOADS[transport]:
        name = f"{transport}/" + (f"{command}-depth-{depth}" if connections > 1 else "round-trip")
        own.append(Row(name, (f"--{command}", f"--depth={depth}", f"--connections={connections}"),
                       target))
        memtier.append(Row(f"memtier/{name}",
                           ("--threads=1", f"--clients={connections}", f"--pipeline={depth}",
                            "--ratio=" + ("0:1" if command == "get" else "1:0"), "--data-size=32",
                            *memtier_key_flags(keys)), None, memtier=True))
    defaults = Row(f"memtier/{transport}/defaults", (), None, memtier=True, require_hits=False)
    # memtier goes last, as it writes values that shrike-bench would not accept.
    return Table(title, transport, [Group(keys, (), [*own, *memtier, defaults])])


def _memif_table(keys: int) -> Table:
    row = Row("memif/get-depth-1", ("--get", "--depth=1", "--connections=512"), 15,
              peer_flags=("--connections=50",),
              note="the transports differ: Shrike has 512 connections over memif, and the peers "
                   "50 over loopback sockets")
    return Table("DPDK memif, a shared-memory link", "memif", [Group(keys, (), [row])])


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
DATA_TYPE_TARGET = 1


def _type_row(name: str, *flags: str) -> Row:
    return Row(f"types/{name}", ("--depth=64", *flags), DATA_TYPE_TARGET)


def _string_group(size: str, keys: int, value_bytes: int) -> Group:
    value = f"--value-size={value_bytes}"
    return Group(keys, (value,), [_type_row(f"string/{size}/read", "--get", value),
                                  _type_row(f"string/{size}/write", "--set", value)])


def _collection_group(name: str, keys: int) -> Group:
    load, read, write = DATA_TYPES[name]
    count = keys // 4 if name.endswith("large") else keys // 40
    write = [command.format(elements=count) for command in write]
    # One connection keeps the load in order, which a stream's IDs need.
    return Group(count, ("--connections=1", *command_flags(*load)),
                 [_type_row(f"{name}/read", *command_flags(*read)),
                  _type_row(f"{name}/write", *command_flags(*write))])


def _data_type_table(keys: int) -> Table:
    compound = Group(keys // 4, (), [
        _type_row("multi/small", *command_flags("MULTI", *SET_AND_GET, "EXEC")),
        _type_row("multi/large", *command_flags("MULTI", *10 * SET_AND_GET, "EXEC")),
        _type_row("eval/small", *command_flags(f'EVAL "{SMALL_SCRIPT}" 1 __key__')),
        _type_row("eval/large", *command_flags(f'EVAL "{LARGE_SCRIPT}" 1 __key__ __value__'))])
    publishing = Group(keys, None, [
        _type_row("publish/small", "--publish", "--subscribers=1"),
        _type_row("publish/large", "--publish", "--subscribers=10", "--value-size=1024")])
    groups = [_string_group("small", keys // 4, 32), _string_group("large", keys // 80, 4096),
              *(_collection_group(name, keys) for name in DATA_TYPES), compound, publishing]
    return Table("Data types, on loopback sockets at depth 64", "loopback", groups,
                 time_share=0.5, mean_target=2)


def tables(keys: int) -> list[Table]:
    return [_kernel_client_table("DPDK af_xdp on a veth, kernel-socket client", "veth", keys),
            _kernel_client_table("Sockets on loopback", "loopback", keys),
            _memif_table(keys), _data_type_table(keys)]
