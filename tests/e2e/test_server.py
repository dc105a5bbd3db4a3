"""INFO, CONFIG and the other commands about the node."""

import pytest

from resp import Error, as_dict
from waiting import wait_until

pytestmark = pytest.mark.variants("sockets-4")


def titles(client, *sections):
    return [line[2:] for line in client("INFO", *sections).decode().split("\r\n")
            if line.startswith("# ")]


def fields(value):
    return dict(pair.split("=") for pair in value.split(","))


def test_replies_equal_redis(compare):
    compare("CONFIG", "CONFIG GET", "CONFIG SET a", "CONFIG SET a b", "CONFIG SET hz 1 x",
            "CONFIG SET hz 1 HZ 2", "CONFIG SET HZ a", "CONFIG SET daemonize no",
            "CONFIG SET dir /", "CONFIG SET maxmemory 1x", "CONFIG SET loglevel x",
            "CONFIG SET timeout -1", "CONFIG SET activerehashing 1", "CONFIG GET HZ",
            "CONFIG GET hz h? H[Z]", "CONFIG GET nothing", "CONFIG REWRITE",
            "CONFIG SET latency-tracking-info-percentiles a",
            "CONFIG SET latency-tracking-info-percentiles 101",
            ["CONFIG", "SET", "latency-tracking-info-percentiles", "0 50.50"],
            "CONFIG GET latency-tracking-info-percentiles", "CONFIG SET slave-priority 7",
            "CONFIG GET replica-priority", "SHUTDOWN x", "SHUTDOWN SAVE NOSAVE", "SHUTDOWN ABORT",
            "SHUTDOWN ABORT NOW", "LOLWUT VERSION a", "INFO nothing", "TIME x", "MODULE x")


def test_every_setting_of_redis_is_known_with_the_same_default(client, redis8):
    ours, theirs = (as_dict(each("CONFIG GET *")) for each in (client, redis8.client()))
    assert not set(theirs) - set(ours)
    assert {name for name in theirs if ours[name] != theirs[name]} == {
        b"dir", b"port", b"propagation-error-behavior", b"activedefrag",
        b"active-defrag-ignore-bytes", b"active-defrag-threshold-lower",
        b"active-defrag-threshold-upper"}


def test_a_promise_that_is_not_kept_is_refused(client):
    assert client("CONFIG SET hz 20 socket-mark-id 1") == Error(
        "ERR CONFIG SET failed (possibly related to argument 'socket-mark-id') - "
        "Shrike supports only 'socket-mark-id 0'")
    assert as_dict(client("CONFIG GET hz socket-mark-id")) == {
        b"hz": b"10", b"socket-mark-id": b"0"}


def test_rewritten_settings_survive_a_restart(start_node):
    node = start_node(conf="# mine\ntimeout 5\nbind 127.0.0.1 -::1\n")
    password = b'a "b"\\\r\nport 1\xff'
    client = node.client()
    assert client("CONFIG", "SET", "requirepass", password, "maxmemory", "1gb", "timeout", 0,
                  "client-output-buffer-limit", "pubsub 1mb 2kb 3") == "OK"
    before = client("CONFIG GET *")
    assert client("CONFIG REWRITE") == "OK"
    assert node.conf_path.read_text().startswith("# mine\ntimeout 0\n")
    node.stop()
    node.start()
    client = node.client()
    assert client("AUTH", password) == "OK"
    assert client("CONFIG GET *") == before


def test_info_has_the_sections_of_redis(client, redis8):
    for sections in ([], ["default"], ["all"], ["CPU", "commandstats", "cpu"]):
        assert ([title for title in titles(client, *sections) if title not in ("Lcores", "Network")]
                == [title for title in titles(redis8.client(), *sections) if title != "Keysizes"
                    and title != "Threads"])


def test_info_names_each_field_once(client):
    names = [line.split(b":")[0] for line in client("INFO ALL").split(b"\r\n") if b":" in line]
    assert sorted(names) == sorted(set(names))


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_info_adds_up_every_lcore(node, client):
    assert client("CONFIG RESETSTAT") == "OK"
    for number in range(8):
        node.client().pipeline([f"SET k{number} v EX 1000", f"GET k{number}", "GET none", "GET",
                                f"INCR k{number}"])
    info = client.info("all")
    assert info.items() >= {
        "redis_version": "8.8.0", "process_id": str(node.process.pid), "tcp_port": str(node.port),
        "role": "master", "loading": "0", "total_connections_received": "8", "keyspace_hits": "8",
        "keyspace_misses": "8", "total_error_replies": "16", "errorstat_ERR": "count=16",
        "lcores": "4"}.items()
    assert node.variant.driver.rstrip("s") in info["drivers"]
    assert fields(info["cmdstat_get"]).items() >= {"calls": "16", "rejected_calls": "8"}.items()
    assert fields(info["cmdstat_incr"])["failed_calls"] == "8"
    assert list(fields(info["latency_percentiles_usec_get"])) == ["p50", "p99", "p99.9"]
    assert sum(int(fields(info[f"lcore{index}"])["connections"]) for index in range(4)) == 8
    keys = fields(info["db0"])
    assert (keys["keys"], keys["expires"]) == ("8", "8") and 900e3 < int(keys["avg_ttl"]) < 1002e3
    wait_until(lambda: int(client.info("stats")["instantaneous_ops_per_sec"]) > 0, "a rate")

    assert client("CONFIG RESETSTAT") == "OK"
    info = client.info("all")
    assert info["keyspace_hits"] == "0"
    assert not {"cmdstat_get", "errorstat_ERR", "latency_percentiles_usec_get"} & set(info)


def test_info_follows_memory(client):
    before = int(client.info("memory")["used_memory"])
    assert client("SET", "k", b"x" * 8_000_000) == "OK"
    memory = client.info("memory")
    assert int(memory["used_memory_peak"]) >= int(memory["used_memory"]) > before + 7_000_000
    assert memory["used_memory_human"] == f"{int(memory['used_memory']) / 2**20:.2f}M"
