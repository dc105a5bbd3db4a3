"""Commands on several keys are atomic when their keys and clients are on different lcores."""

import pytest

from resp import encode

pytestmark = pytest.mark.variants("sockets-4", "dpdk-4")

KEYS = [f"key{n}" for n in range(16)]


def race(node, *scripts, rounds=300):
    """Three connections repeat each script, all at once. Returns each script's replies."""
    clients = [(node.client(), index) for _ in range(3) for index in range(len(scripts))]
    requests = [b"".join(map(encode, script)) * 10 for script in scripts]
    replies = [[] for _ in scripts]
    for _ in range(rounds // 10):
        for client, index in clients:
            client.send_raw(requests[index])
        for client, index in clients:
            replies[index] += [client.reply() for _ in scripts[index] * 10]
    return replies


def set_all(keys, value, command="MSET"):
    return [command, *(word for key in keys for word in (key, value))]


def test_mget_never_sees_part_of_an_mset_or_a_del(node):
    *_, reads = race(node, [set_all(KEYS, "a"), set_all(KEYS, "b" * 100)],
                     [["DEL", *KEYS], set_all(KEYS[::-1], "c")], [["MGET", *KEYS]])
    assert all(len(set(values)) == 1 for values in reads)


def test_msetnx_has_one_winner_for_each_deletion(node, client):
    forward, backward, deletions = race(
        node, [set_all(KEYS, "a", "MSETNX")], [set_all(KEYS[::-1], "b", "MSETNX")],
        [["DEL", *KEYS]])
    assert (sum(forward) + sum(backward)) * len(KEYS) == sum(deletions) + client("DEL", *KEYS)
    assert set(deletions) <= {0, len(KEYS)}


def test_renamed_key_is_always_in_exactly_one_place(node, client):
    client("SET", KEYS[0], "token")
    renames = [["RENAME", old, new] for old, new in zip(KEYS, KEYS[1:] + KEYS[:1])]
    _, counts, listings = race(node, renames, [["EXISTS", *KEYS]] * 8, ["KEYS *"], rounds=100)
    assert set(counts) == {1}
    assert {len(keys) for keys in listings} == {1}


def test_flushall_and_swapdb_never_split_an_mset(node):
    *_, counts = race(node, [set_all(KEYS, "a")] * 4, ["FLUSHALL", "SWAPDB 0 1"],
                      [["EXISTS", *KEYS]] * 4, rounds=30)
    assert set(counts) <= {0, len(KEYS)}


def test_scan_finds_a_lasting_key_while_another_lcore_resizes_its_table(node, client):
    client("SET {t}lasting v")
    passing = [f"{{t}}{n}" for n in range(200)]
    _, scans = race(node, [set_all(passing, "v"), ["DEL", *passing]],
                    ["SCAN 0 MATCH {t}last* COUNT 1000"] * 20, rounds=50)
    assert all(reply == [b"0", [b"{t}lasting"]] for reply in scans)


def test_no_increment_is_lost_or_repeated(node):
    (counts,) = race(node, ["INCR n"] * 5)
    assert sorted(counts) == list(range(1, len(counts) + 1))
