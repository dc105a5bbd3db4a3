"""SLOWLOG, LATENCY, MONITOR and HOTKEYS."""

import pytest

from resp import Error, as_dict, encode
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-1", "sockets-4")

WITH_PASSWORDS = ["AUTH nobody hunter2", "AUTH a hunter2 c", "HELLO 2 AUTH nobody hunter2",
                  "HELLO 9 AUTH hunter2", "ACL SETUSER u >hunter2 nosuch",
                  "ACL DRYRUN default AUTH hunter2", "CONFIG SET requirepass hunter2 nosuch 1"]


def watch(node):
    monitor = node.client()
    assert monitor("MONITOR") == "OK"
    return monitor


def lines_until_done(monitor):
    lines = []
    while not (line := monitor.read()).endswith('"ECHO" "done"'):
        lines.append(line)
    return lines


def test_the_slow_log_is_bounded(client):
    assert client("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2") == "OK"
    client.pipeline(["CLIENT SETNAME me", ["ECHO", "x" * 130], ["DEL", *range(40)]])
    many, long = client("SLOWLOG GET -1")
    assert long[3] == [b"ECHO", b"x" * 128 + b"... (2 more bytes)"]
    assert many[3][30:] == [b"29", b"... (10 more arguments)"]
    assert many[0] == long[0] + 1
    assert many[4:] == [b"%s:%d" % (b"127.0.0.1", client.socket.getsockname()[1]), b"me"]
    assert client.pipeline(["CONFIG SET slowlog-log-slower-than -1", "SLOWLOG RESET",
                            "SLOWLOG LEN"]) == ["OK", "OK", 0]


def test_no_log_shows_a_password(node, client):
    monitor = watch(node)
    assert client("CONFIG SET slowlog-log-slower-than 0") == "OK"
    client.pipeline([*WITH_PASSWORDS, "MULTI", *WITH_PASSWORDS, "EXEC", "ECHO done"])
    for shown in (client("SLOWLOG GET -1"), lines_until_done(monitor)):
        assert "(redacted)" in repr(shown) and "hunter2" not in repr(shown)
    assert "hunter2" not in repr(client("ACL LOG")) + node.log()


def test_latency_records_spikes_and_histograms(client):
    assert client("LATENCY LATEST") == []
    assert client("CONFIG SET latency-monitor-threshold 1") == "OK"
    client("EVAL", "for i = 1, 3e6 do end", 0)
    _, when, last_ms, worst_ms = next(e for e in client("LATENCY LATEST") if e[0] == b"command")
    assert 1 <= last_ms <= worst_ms and when in dict(client("LATENCY HISTORY command"))
    assert client("LATENCY GRAPH command").startswith(b"command - high")
    assert b"SLOWLOG" in client("LATENCY DOCTOR")
    assert client("CONFIG SET latency-monitor-threshold 0") == "OK"
    assert client.pipeline(["LATENCY RESET command", "LATENCY HISTORY command"]) == [1, []]
    client.pipeline(["GET a"] * 5)
    name, report = client("LATENCY HISTOGRAM GET get nosuch")
    assert name == b"get" and report[1] == report[3][-1] == 5


def test_monitor_shows_inner_commands_in_order(node, client):
    monitor = watch(node)
    client.pipeline(["MULTI", ["SET", "a", "x\r\n+y"], "EXEC", "CONFIG GET port",
                     ["EVAL", "redis.call('get', 'a')", 0], "ECHO done"])
    lines = lines_until_done(monitor)
    assert [line.split("] ")[1] for line in lines] == [
        '"MULTI"', r'"SET" "a" "x\r\n+y"', '"EXEC"', '"EVAL" "redis.call(\'get\', \'a\')" "0"',
        '"get" "a"']
    assert "[0 lua]" in lines[-1]
    assert monitor("GET a") == Error("ERR Replica can't interact with the keyspace")
    assert monitor("RESET") == "RESET" and client("PING") == monitor("PING") == "PONG"


def test_monitors_see_each_command_of_every_lcore_once(node, client):
    monitors, writers = [watch(node) for _ in range(3)], [node.client() for _ in range(8)]
    script = encode(["EVAL", "redis.call('get', 'm') redis.call('incr', 'n')", 0])
    for writer in writers:
        writer.send_raw(script * 100)
    assert [writer.reply() for writer in writers for _ in range(100)] == [None] * 800
    client("ECHO done")
    assert [len(lines_until_done(monitor)) for monitor in monitors] == [3 * 800] * 3


def test_a_monitor_that_would_miss_lines_is_closed(node, client):
    monitor = watch(node)
    script = "local s = ('x'):rep(2^20) for i = 1, 70 do redis.call('exists', s) end return 1"
    assert client("EVAL", script, 0) == 1
    assert monitor.read_until_closed() == b""


def test_hotkeys_adds_up_the_lcores(node, client):
    readers = [node.client() for _ in range(8)]
    assert client("HOTKEYS START METRICS 2 CPU NET COUNT 1") == "OK"
    for reader in readers:
        reader.pipeline(["GET hot"] * 50 + [f"GET cold{n}" for n in range(2000)])
    assert client("HOTKEYS STOP") == "OK"
    report = as_dict(client("HOTKEYS GET")[0])
    assert report[b"by-net-bytes"] == [b"hot", 400 * len(encode("GET hot") + b"$-1\r\n")]
    assert report[b"by-cpu-time-us"][1] <= report[b"all-commands-all-slots-us"]
    assert client.pipeline(["HOTKEYS RESET", "HOTKEYS GET"]) == ["OK", None]


@pytest.mark.variants("sockets-4")
def test_hotkeys_stops_after_its_duration(client):
    assert client("HOTKEYS START METRICS 1 NET DURATION 1") == "OK"
    wait_until(lambda: client.info("hotkeys")["hotkeys-tracking-active"] == "0")
    assert as_dict(client("HOTKEYS GET")[0])[b"collection-duration-ms"] >= 1000
    assert client("HOTKEYS RESET") == "OK"


def test_errors_are_those_of_redis(compare):
    starts = ["", "METRICS 3 CPU", "METRICS 2 CPU", "METRICS 2 NET NET", "METRICS 1 X",
              *(f"METRICS 1 CPU {option}" for option in
                ("COUNT 65", "DURATION 0", "SAMPLE 0", "SLOTS 1 1", "COUNT"))]
    compare(*(f"HOTKEYS START {options}" for options in starts), "HOTKEYS STOP", "SLOWLOG GET -2",
            "SLOWLOG GET 1 2", "LATENCY GRAPH x", "MULTI", "MONITOR", "EXEC", "ACL GENPASS 0",
            "ACL LOG x", "ACL CAT x", "ACL LOAD", "ACL DELUSER default")
