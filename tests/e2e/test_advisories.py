"""The faults in Redis's security advisories, each tried as bad input with its right reply.

Those of Lua are in test_script_sandbox.py.
"""

import contextlib
import re
import socket
import stat
import struct
import subprocess

import pytest

from groups import pause, resume
from resp import Client, Error, encode
from servers import SERVER
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1")

LARGEST = 2 ** 63 - 1
BAD_DATA = Error("ERR Bad data format")
OUT_OF_RANGE = Error("ERR value is out of range")
TOO_LONG = Error("ERR string exceeds maximum allowed size")
CORRUPT_HLL = Error("INVALIDOBJ")
SPARSE_HLL = b"HYLL\x01" + bytes(10) + b"\x80"
LONG = b"x" * 70000


def sealed(body):
    """A payload for RESTORE, with a true checksum."""
    checksum = 0
    for byte in body:
        checksum ^= byte
        for _ in range(8):
            checksum = checksum >> 1 ^ 0x95ac9329ac4bc9b5 * (checksum & 1)
    return body + struct.pack("<Q", checksum)


def restore(kind, blob):
    return ["RESTORE", "k", 0, sealed(bytes([kind, len(blob)]) + blob + b"\x09\x00")]


# Commands and their replies. An error need only begin with the text.
EXCHANGES = {
    "CVE-2026-25243 lengths in RESTORE": [
        (restore(11, struct.pack("<IIh", 2, 2 ** 31 + 1, 7)), BAD_DATA),
        (restore(9, b"\x01\xfe\xff\xff\xff\x7fa\x01\x00b\xff"), BAD_DATA),
        (restore(16, struct.pack("<IH", 12, 2) + b"\xf0\xff\xff\xff\xff\xff"), BAD_DATA),
        (restore(11, struct.pack("<IIh", 2, 1, 7)), "OK"), ("SMEMBERS k", [b"7"])],
    "CVE-2025-32023 CVE-2019-10192 runs past a HyperLogLog's end": [
        (["SET", "h", SPARSE_HLL + b"\x7f\xff" * (2 ** 17 + 1) + b"\x83"], "OK"),
        ("PFCOUNT h", CORRUPT_HLL), ("PFCOUNT h other", CORRUPT_HLL),
        ("PFMERGE other h", CORRUPT_HLL)],
    "CVE-2024-51741 CVE-2024-31227 selectors with no permission": [
        (["ACL", "SETUSER", "u", rule], Error("ERR Error in ACL SETUSER modifier"))
        for rule in ("%~", "%", "%~k", "(%~k)", "(%)")] + [("ACL USERS", [b"default"])],
    "CVE-2024-31228 a pattern with very many stars": [
        (["SET", "a" * 50000, 1], "OK"), (["KEYS", "*?" * 50000 + "b"], [])],
    "CVE-2022-36021 a pattern that backtracks": [
        (["SET", "a" * 200, 1], "OK"), (["KEYS", "a*" * 60 + "b"], []),
        (["SCAN", 0, "COUNT", 10 ** 6, "MATCH", "a*" * 60 + "b"], [b"0", []])],
    "CVE-2023-41056 a string resized across size classes": [
        step for size in (30, 255, 256, 65535, 65536) for step in [
            ("SET k x", "OK"), (["SETRANGE", "k", size, "y"], size + 1),
            ("APPEND k z", size + 2), ("GET k", b"x" + bytes(size - 1) + b"yz")]],
    "CVE-2023-41053 keys that SORT_RO reads": [
        ("RPUSH list 1", 1), ("SET hidden1 x", "OK"),
        ("ACL SETUSER u on nopass +@all ~list", "OK"), ("AUTH u any", "OK"),
        ("SORT_RO list GET hidden*", Error("ERR GET option of SORT denied")),
        ("SORT_RO list BY hidden*", Error("ERR BY option of SORT denied")),
        ("SORT_RO hidden1", Error("NOPERM")), (["AUTH", "default", ""], "OK"),
        ("ACL DELUSER u", 1)],
    "CVE-2023-36824 finding keys": [
        (["COMMAND", "GETKEYS", "ZUNIONSTORE", "to", 300, *range(300)],
         [b"to", *(b"%d" % i for i in range(300))]),
        (f"COMMAND GETKEYS ZUNION {LARGEST} a", Error("ERR Invalid arguments")),
        ("COMMAND GETKEYSANDFLAGS LMPOP 2147483647 a LEFT", Error("ERR Invalid arguments"))],
    "CVE-2023-28856 a refused HINCRBYFLOAT": [
        ("HINCRBYFLOAT h f inf", Error("ERR value is NaN or Infinity")), ("EXISTS h", 0),
        ("HRANDFIELD h", None)],
    "CVE-2023-28425 MSETNX with a key twice": [("MSETNX k 1 k 2", 1), ("GET k", b"2")],
    "CVE-2023-25155 CVE-2023-22458 counts of random members": [
        ("SADD s a", 1), ("ZADD z 1 a", 1), ("HSET h a 1", 1),
        *((f"{command} {-LARGEST - 1}", OUT_OF_RANGE)
          for command in ("SRANDMEMBER s", "ZRANDMEMBER z", "HRANDFIELD h")),
        (f"ZRANDMEMBER z {-LARGEST} WITHSCORES", OUT_OF_RANGE),
        (f"HRANDFIELD h {-LARGEST} WITHVALUES", OUT_OF_RANGE)],
    "CVE-2022-35977 offsets in SETRANGE and SORT": [
        (f"SETRANGE k {LARGEST} x", TOO_LONG), ("RPUSH l 2 1", 2),
        (f"SORT l LIMIT {LARGEST} {LARGEST}", []), (f"SORT_RO l LIMIT 1 {LARGEST}", [b"2"])],
    "CVE-2022-35951 CVE-2022-31144 XAUTOCLAIM of deleted entries": [
        *((f"XADD s {i}-1 f v", b"%d-1" % i) for i in (1, 2, 3)), ("XGROUP CREATE s g 0", "OK"),
        ("XCLAIM s g c 0 1-1 2-1 3-1 FORCE JUSTID", [b"1-1", b"2-1", b"3-1"]),
        ("XDEL s 1-1 2-1 3-1", 3),
        (f"XAUTOCLAIM s g c 0 0 COUNT {2 ** 60 + 1}", Error("ERR COUNT must be > 0")),
        ("XAUTOCLAIM s g c 0 0 COUNT 1", [b"2-1", [], [b"1-1"]])],
    "CVE-2021-32687 CVE-2021-29478 no limit on sets of integers": [
        (f"CONFIG SET set-max-intset-entries {LARGEST}", "OK"),
        (["SADD", "s", *range(70000), LARGEST], 70001), ("COPY s t", 1),
        (f"SMISMEMBER t 69999 70000 {LARGEST}", [1, 0, 1])],
    "CVE-2021-32628 no limit on packed values": [
        (f"CONFIG SET hash-max-ziplist-value {LARGEST} zset-max-ziplist-value {LARGEST}", "OK"),
        (["HSET", "h", LONG, LONG], 1), (["HGET", "h", LONG], LONG),
        (["ZADD", "z", 1, LONG], 1), ("ZRANGE z 0 -1", [LONG])],
    "CVE-2021-32627 no limit on a stream's nodes": [
        ("CONFIG SET stream-node-max-bytes 0 stream-node-max-entries 0", "OK"),
        *((["XADD", "s", f"{i}-1", "f", LONG], b"%d-1" % i) for i in (1, 2)),
        ("XRANGE s 2 2", [[b"2-1", [b"f", LONG]]])],
    "CVE-2021-32761 bit offsets": [
        (command, Error("ERR bit offset is not an integer or out of range")) for command in (
            f"BITFIELD k SET i64 {LARGEST} 1", f"BITFIELD k SET i64 #{2 ** 58} 1",
            f"SETBIT k {2 ** 32} 1")],
    "CVE-2021-32625 CVE-2021-29477 the size of LCS's table": [
        (["MSET", "a", LONG, "b", LONG], "OK"), ("LCS a b", Error("ERR Insufficient memory"))],
    "CVE-2018-12453 XGROUP on a string": [
        ("SET k v", "OK"), ("XGROUP CREATE k g $", Error("WRONGTYPE"))],
}


@pytest.mark.parametrize("advisory", EXCHANGES)
def test_replies(client, advisory):
    for step, (command, expected) in enumerate(EXCHANGES[advisory]):
        reply, = client.pipeline([command])
        if isinstance(reply, Error) and isinstance(expected, Error):
            reply = Error(reply[:len(expected)])
        assert reply == expected, step


def test_two_consumers_cannot_share_a_pending_entry(client):
    """CVE-2026-66373"""
    client.pipeline(["XADD s 1-1 f v", "XADD s 2-2 f v", "XGROUP CREATE s g 0",
                     "XREADGROUP GROUP g a COUNT 1 STREAMS s >",
                     "XREADGROUP GROUP g b STREAMS s >"])
    before, second, after = client("DUMP s")[:-8].rpartition(struct.pack(">QQ", 2, 2))
    assert client("RESTORE", "t", 0, sealed(before + struct.pack(">QQ", 1, 1) + after)) == BAD_DATA
    assert client("RESTORE", "t", 0, sealed(before + second + after)) == "OK"


@pytest.mark.parametrize("start, reason", [
    pytest.param(b"*11\r\n", b"unauthenticated multibulk", id="CVE-2021-32675 count"),
    pytest.param(b"*1\r\n$16385\r\n", b"unauthenticated bulk", id="CVE-2021-32675 length"),
    pytest.param(b"AUTH secret\r\n*1\r\n$%d\r\n" % LARGEST, b"invalid bulk length",
                 id="CVE-2021-41099 CVE-2021-21309")])
def test_declared_sizes(start_node, start, reason):
    client = start_node(requirepass="secret").client()
    client.send_raw(start)
    assert b"-ERR Protocol error: " + reason in client.read_until_closed()


def test_a_stranger_that_never_reads_is_dropped(start_node):
    """CVE-2025-21605"""
    stranger = start_node(requirepass="secret").client()
    with pytest.raises(ConnectionError):
        for _ in range(400):
            stranger.send_raw(b"PING\r\n" * 10000)


def under_strace(*options):
    """The leak checker cannot run under a tracer."""
    return ["strace", "-D", "-f", "-o", "calls", "-E", "LSAN_OPTIONS=detect_leaks=0", *options]


@pytest.mark.parametrize("error", ["EPROTO", "EHOSTUNREACH"])
def test_connections_that_fail_as_they_are_accepted_hold_nobody_up(start_node, error):
    """CVE-2025-48367"""
    node = start_node(prefix=under_strace("-e", "accept4",
                                          "-e", f"inject=accept4:error={error}:when=2..101"))
    assert node.client()("PING") == "PONG"
    wait_until(lambda: (node.directory / "calls").read_text().count(error) == 100)
    assert node.client().info("network")["socket_accept_failures"] == "0"


def test_a_unix_socket_has_its_mode_before_it_listens(start_node):
    """CVE-2023-45145"""
    node = start_node(prefix=["sh", "-c", 'umask 0; exec "$@"', "sh",
                              *under_strace("-y", "-e", "bind,chmod,listen")],
                      unixsocket="door", unixsocketperm=600)
    assert stat.S_IMODE((node.directory / "door").stat().st_mode) == 0o600
    calls = (node.directory / "calls").read_text()
    door = re.search(r'bind\((\S+), .*"door"', calls)[1]
    assert calls.index('chmod("door", 0600') < calls.index(f"listen({door}")


def test_an_overlong_name_for_the_aof_is_refused():
    """CVE-2025-27151"""
    result = subprocess.run([SERVER, "--port", "0", "--appendfilename", "a" * 5000], timeout=30,
                            capture_output=True, text=True)
    assert result.returncode == 1 and "can't be longer than" in result.stdout + result.stderr


def test_tls_clients_may_close_each_other_with_records_unread(start_node, identity):
    """CVE-2026-81934. The node is stopped so that it finds all their records in one turn."""
    node = start_node(tls=identity)
    rivals = [node.client() for _ in range(6)]
    ids = [rival("CLIENT ID") for rival in rivals]
    echo = encode(["ECHO", b"x" * 17000])
    pause(node)
    try:
        for rival in rivals:
            rival.send_raw(echo + b"".join(encode(f"CLIENT KILL ID {id}") for id in ids) + echo)
    finally:
        resume(node)
    client = node.client()
    wait_until(lambda: int(client.info("clients")["connected_clients"]) <= 2)


def bus_ping(rumours=0, extension=b""):
    rest = struct.pack(">HHHH24x40s2048x40x46xH30xHHHxBxx", 1, 1, 0, rumours, b"a" * 40,
                       bool(extension), 0, 2, 1, 4 * bool(extension)) + extension
    return b"RCmb" + struct.pack(">I", 8 + len(rest)) + rest


BAD_PINGS = {
    "CVE-2026-21863 gossip past the end": bus_ping(rumours=65535),
    "CVE-2026-21863 half an extension": bus_ping(extension=bytes(4)),
    "CVE-2026-92925 an extension past the end": bus_ping(extension=struct.pack(">IHxx", 4096, 0)),
    "CVE-2026-92925 an id cut short": bus_ping(extension=struct.pack(">IHxx8x", 16, 3)),
}


def test_the_bus_hangs_up_on_false_lengths(start_node, free_port):
    node = start_node(cluster_enabled="yes", cluster_port=(port := free_port()))

    def answer(message):
        with node.connect(port=port) as link:
            link.sendall(message)
            with contextlib.suppress(ConnectionResetError):
                return link.recv(4)

    assert [name for name, message in BAD_PINGS.items() if answer(message)] == []
    # A name with no terminator ends with its extension.
    assert answer(bus_ping(extension=struct.pack(">IHxx8s", 16, 0, LONG))) == b"RCmb"


@pytest.mark.parametrize("count", [2 ** 30 + 1, 2 ** 32 + 1, 2 ** 61 + 1, LARGEST])
def test_an_agent_hangs_up_on_an_array_whose_size_wraps(group, cleanup, count):
    """CVE-2021-32762. Counted in pointers, these are tiny, and many more elements follow."""
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(30)
    agent = group.add_agent(conf=f"sentinel monitor m 127.0.0.1 {listener.getsockname()[1]} 1\n"
                            "sentinel down-after-milliseconds m 600000\n")
    with Client(listener.accept()[0]) as link, contextlib.suppress(ConnectionError):
        link.socket.settimeout(30)
        link.send_raw(b"*%d\r\n" % count + b"$10\r\n0123456789\r\n" * 100_000)
        link.read_until_closed()
    assert agent("PING") == "PONG"
