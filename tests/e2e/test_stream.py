"""Streams: waiting, the clock, and sizes that the differential test does not reach."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from resp import NULL_ARRAY, as_dict
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")

ENTRY = [b"1-0", [b"f", b"v"]]


def blocked(node, client, command, protocol=2):
    before = int(client.info("clients")["blocked_clients"])
    waiter = node.client(protocol)
    waiter.send(command)
    wait_until(lambda: int(client.info("clients")["blocked_clients"]) > before)
    return waiter


def test_one_entry_wakes_every_reader(node, client):
    readers = [blocked(node, client, "XREAD BLOCK 0 STREAMS other s $ $", 3) for _ in range(8)]
    later = blocked(node, client, "XREAD BLOCK 0 STREAMS s 1")
    client("XADD s 1 f v")
    assert [reader.reply() for reader in readers] == [{b"s": [ENTRY]}] * 8
    client("XADD s 2 f w")
    assert later.reply() == [[b"s", [[b"2-0", [b"f", b"w"]]]]]
    assert client("XREAD BLOCK 5 STREAMS s $") == NULL_ARRAY


def test_a_group_serves_its_readers_in_turn(node, client):
    client("XGROUP CREATE s g $ MKSTREAM")
    readers = [blocked(node, client, f"XREADGROUP GROUP g c{i} BLOCK 0 COUNT 1 STREAMS s >")
               for i in range(4)]
    client.pipeline(["MULTI", *(f"XADD s {i + 1} f v" for i in range(4)), "EXEC"])
    assert [reader.reply()[0][1][0][0] for reader in readers] == [b"1-0", b"2-0", b"3-0", b"4-0"]


@pytest.mark.parametrize("command, code", [
    ("DEL s", "NOGROUP"), ("XGROUP DESTROY s g", "NOGROUP"), ("FLUSHALL", "NOGROUP"),
    ("SET s text", "WRONGTYPE")])
def test_a_reader_learns_that_its_group_has_gone(node, client, command, code):
    client("XGROUP CREATE s g $ MKSTREAM")
    reader = blocked(node, client, "XREADGROUP GROUP g c BLOCK 0 STREAMS s >")
    client(command)
    assert reader.reply().startswith(code)


@pytest.mark.parametrize("idle, nudge", [
    (50, "PING"), (10**7, "XNACK s g FAIL IDS 1 1"),
    (10**7, "XCLAIM s g a 0 1 IDLE 9999950 JUSTID")])
def test_a_claiming_reader_wakes_when_an_entry_is_idle(node, client, idle, nudge):
    client.pipeline(["XADD s 1 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g a STREAMS s >"])
    reader = node.client()
    reader.send(f"XREADGROUP GROUP g b BLOCK 0 CLAIM {idle} STREAMS s >")
    wait_until(lambda: len(client("XINFO CONSUMERS s g")) == 2)
    client(nudge)
    (*entry, idle_ms, deliveries), = reader.reply()[0][1]
    assert (entry, deliveries) == (ENTRY, 1) and idle_ms >= idle


def test_consumers_on_all_lcores_get_each_entry_once(node, client):
    keys, count, consumers = ["a", "b", "c"], 900, 4
    client.pipeline(f"XGROUP CREATE {key} g $ MKSTREAM" for key in [*keys, "stop"])

    def consume(name):
        got = []
        with node.client(3) as own:
            while True:
                parts = own(f"XREADGROUP GROUP g {name} BLOCK 0 COUNT 1 STREAMS a b c stop > > > >")
                stops = parts.pop(b"stop", None)
                for key, [(entry_id, (_, value))] in parts.items():
                    assert own("XACKDEL", key, "g", "ACKED", "IDS", 1, entry_id) == [1]
                    got.append(int(value))
                if stops:
                    return got

    with ThreadPoolExecutor(consumers) as pool:
        results = pool.map(consume, range(consumers))
        try:
            for number in range(count):
                client(f"XADD {keys[number % 3]} * n {number}")
            wait_until(lambda: not any(client("XLEN", key) for key in keys))
        finally:
            client.pipeline(["XADD stop * f v"] * consumers)
        assert sorted(sum(results, [])) == list(range(count))


def test_a_repeated_message_is_added_once_until_its_receipt_runs_out(client):
    first = client("XADD s IDMP p m * f v")
    assert client("XADD s IDMP p m * f other") == first
    assert client("XADD s IDMP q m * f v") != first
    assert client("XADD s IDMPAUTO p * a 1 b 2") == client("XADD s IDMPAUTO p * b 2 a 1")
    client.pipeline(["XADD s IDMPAUTO p * a 2 b 1", "XADD s IDMPAUTO p * a1 b 2 b", "COPY s t"])
    assert client("XADD t IDMP p m * f v") == first
    info = as_dict(client("XINFO STREAM t"))
    assert [info[name] for name in (b"length", b"pids-tracked", b"iids-duplicates")] == [5, 2, 3]

    assert client.pipeline(["XADD old 1 f v", "XIDMPRECORD old p m 1"]) == [b"1-0", "OK"]
    wait_until(lambda: as_dict(client("XINFO STREAM old"))[b"iids-tracked"] == 0)
    assert client("XADD old IDMP p m * f v") != b"1-0"


def test_approximate_trims_remove_what_redis_removes(compare):
    rng = random.Random(1)
    values = [lambda: "x" * rng.choice([0, 20, 63, 64, 126, 200]),
              lambda: rng.randrange(-2**63, 2**63) >> rng.randrange(64)]
    commands = []
    for number in range(1, 4000):
        commands.append(["XADD", "s", f"{number ** 2 // 9000}-{number}", rng.choice("fffg"),
                         rng.choice(values)()])
        if number % 50 == 0:
            commands.append(f"XTRIM s MAXLEN ~ {rng.randrange(400)}")
    compare(*commands)


def test_ids_may_be_reused_after_xsetid_goes_back(compare):
    compare("XADD s 1 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >",
            "XADD s 8 f v", "XADD s 9 f v", "XGROUP SETID s g $", "XTRIM s MAXLEN 0 ACKED",
            "XSETID s 2", "XADD s 3 f w", "XRANGE s 2 +", "XREVRANGE s 5 -")


def test_only_changes_to_entries_break_a_watch(node, client):
    client.pipeline(["XADD s 1 f v", "XGROUP CREATE s g 0"])
    watcher = node.client()
    for command, outcome in [("XREADGROUP GROUP g c STREAMS s >", []), ("XACK s g 1", []),
                             ("XDEL s 1", NULL_ARRAY)]:
        watcher("WATCH s")
        client(command)
        assert watcher.pipeline(["MULTI", "EXEC"])[1] == outcome
