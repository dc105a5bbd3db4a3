"""The Prometheus endpoint, the files in configs/ that use it, and Debian's Redis exporter."""

import json
import re
import socket
import subprocess

import pytest

from groups import follows, pause, resume
from scraping import fetch, promtool, samples, scrape, tool, whole_page
from servers import LOOPBACK, ROOT, VARIANTS
from waiting import wait_until

ALERTS = ROOT / "configs/prometheus-alerts.yml"
DASHBOARD = ROOT / "configs/grafana-dashboard.json"


def exchange(port, *parts):
    with socket.create_connection((LOOPBACK, port), 20) as connection:
        for part in parts:
            connection.sendall(part)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


@pytest.mark.variants("sockets-4", "dpdk-1")
def test_counts_match_the_commands_sent(start_node, variant, free_port):
    node = start_node(variant, metrics_port=(port := free_port()), maxmemory="100mb")
    for client in [node.client() for _ in range(4)]:
        for command in ["SET a 1 EX 1000", "GET a", "GET b", "LPUSH a x"]:
            client(command)
    found = scrape(port, node.host)
    expected = {
        'shrike_commands_total{cmd="get"}': 8,
        'shrike_command_failed_calls_total{cmd="lpush"}': 4,
        'shrike_command_duration_seconds_count{cmd="get"}': 8,
        'shrike_command_duration_seconds_bucket{cmd="get",le="+Inf"}': 8,
        'shrike_errors_total{prefix="WRONGTYPE"}': 4,
        "shrike_keyspace_misses_total": 4,
        'shrike_db_expiring_keys{db="0"}': 1,
        "shrike_memory_max_bytes": 100 << 20,
        'shrike_role{role="master"}': 1,
    }
    assert {series: found.get(series) for series in expected} == expected
    assert 900 < found['shrike_db_average_ttl_seconds{db="0"}'] <= 1000
    busy = [found[f'shrike_lcore_busy_seconds_total{{lcore="{n}"}}'] for n in range(variant.lcores)]
    assert 0 < max(busy) < found["shrike_uptime_seconds"] + 1


def test_a_slow_command_lands_in_its_bucket(start_node, free_port):
    node = start_node(metrics_port=(port := free_port()), enable_debug_command="yes")
    node.client()("DEBUG SLEEP 0.02")
    found = {re.sub(r'cmd="debug[^"]*",?', "", series): value
             for series, value in scrape(port).items() if 'cmd="debug' in series}
    assert found['shrike_command_duration_seconds_bucket{le="0.01"}'] == 0
    assert found['shrike_command_duration_seconds_bucket{le="+Inf"}'] == 1
    assert found["shrike_command_duration_seconds_sum{}"] >= 0.02
    assert found["shrike_command_seconds_total{}"] >= 0.02


def test_users_text_stays_text(start_node, free_port):
    node = start_node(metrics_port=(port := free_port()))
    client = node.client()
    for prefix in ['a"}\\', "é,count=7", b"\xff\xc0\x80\xed\xa0\x80\xe2", b"\x01", "\\x01"]:
        client("EVAL", "return {err = ARGV[1] .. ' text'}", 0, prefix)
    text = whole_page(port)
    promtool("check", "metrics", text=text)
    assert {series[len('shrike_errors_total{prefix="'):-2]: value
            for series, value in samples(text).items() if series.startswith("shrike_errors")} == {
        r'a\"}\\': 1, "é,count=7": 1, r"\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe2": 1, r"\\x01": 1}


def test_replica_lag(start_node, free_port, cleanup):
    primary = start_node(metrics_port=(port := free_port()))
    replica = start_node(replicaof=[LOOPBACK, primary.port])
    series = f'shrike_replica_lag_bytes{{ip="{LOOPBACK}",port="{replica.port}"}}'
    wait_until(lambda: follows(replica, primary) and scrape(port).get(series) == 0, "no lag")
    pause(replica)
    cleanup.callback(resume, replica)
    primary.client()("SET", "a", "x" * 5000)
    wait_until(lambda: 5000 < scrape(port)[series] < 6000, "the lag to show")


def test_an_agent_alone(group, free_port):
    primary = group.add_node()
    group.lines = (f"metrics-port {(port := free_port())}\n"
                   f"sentinel monitor 'a\":b=x' {primary.host} {primary.port} 9\n")
    group.add_agent()
    text = whole_page(port)
    promtool("check", "metrics", text=text)
    assert samples(text)["shrike_sentinel_masters"] == 2
    primary.kill()
    series = r'shrike_sentinel_group_status{group="cache",status="sdown"}'
    wait_until(lambda: series in scrape(port), "the primary to be down")
    assert r'shrike_sentinel_group_slaves{group="a\":b=x"}' in scrape(port)


def test_protected_mode_covers_the_endpoint(start_node, lab, free_port):
    node = start_node(VARIANTS["dpdk-1"], metrics_port=(port := free_port()))
    client = node.client()
    client("CONFIG SET protected-mode yes")
    status, text = fetch(port, node.host)
    assert status == 403 and "shrike_" not in text
    client("CONFIG SET requirepass secret")
    assert scrape(port, node.host)["shrike_dpdk_link_up"] == 1


def test_it_answers_while_the_lcore_is_held_up(start_node, free_port):
    node = start_node(metrics_port=(port := free_port()), busy_reply_threshold=1)
    node.client().send_raw(b'EVAL "while true do end" 0\r\n')
    client = node.client()
    wait_until(lambda: str(client("PING")).startswith("BUSY"), "the script to run")
    assert samples(fetch(port)[1])['shrike_responsive{part="node"}'] == 0
    client("SCRIPT KILL")
    assert scrape(port)['shrike_responsive{part="node"}'] == 1


def test_odd_requests(start_node, free_port):
    start_node(metrics_port=(port := free_port()))
    for request, status in [(b"GET /metrics?a=b HTTP/1.0\n\n", 200), (b"PING\r\n", 400),
                            (b"GET / HTTP/1.1\r\n\r\n", 404), (b"\r\n\r\n", 400),
                            (b"POST /metrics HTTP/1.1\r\n\r\n", 405),
                            (b"GET /".ljust(8192, b"a"), 431)]:
        assert exchange(port, request).startswith(b"HTTP/1.1 %d " % status), request
    assert exchange(port, b"HEAD /met", b"rics HTTP/1.1\r\n\r", b"\n").endswith(b"close\r\n\r\n")


def test_idle_connections_give_way(start_node, free_port, cleanup):
    start_node(metrics_port=(port := free_port()))
    idle = [cleanup.enter_context(socket.create_connection((LOOPBACK, port), 5))
            for _ in range(100)]
    assert scrape(port)["shrike_lcores"] == 1
    with pytest.raises(ConnectionResetError):
        idle[0].recv(1)


def test_every_metric_that_the_configs_name_exists(start_node, lab, group, free_port):
    ports = [free_port() for _ in range(4)]
    primary = start_node(metrics_port=ports[0])
    replica = start_node(metrics_port=ports[1], replicaof=[LOOPBACK, primary.port])
    primary.client()("SET a 1")
    primary.client()("NOSUCH")
    group.add_node(agent=True, metrics_port=ports[2])
    clustered = start_node(VARIANTS["dpdk-1"], metrics_port=ports[3], cluster_enabled="yes")
    wait_until(lambda: follows(replica, primary), "the replica")
    names = set()
    for port, host in zip(ports, [LOOPBACK] * 3 + [clustered.host]):
        promtool("check", "metrics", text=(text := whole_page(port, host)))
        names |= {series.split("{")[0] for series in samples(text)}
    for path in (ALERTS, DASHBOARD, ROOT / "docs/monitoring.md"):
        assert set(re.findall(r"\bshrike_\w+", path.read_text())) - names == set(), path


def test_the_dashboards_queries_parse(tmp_path):
    queries = [target["expr"].replace("$__rate_interval", "1m")
               for panel in json.loads(DASHBOARD.read_text())["panels"]
               for target in panel.get("targets", [])]
    rules = [{"record": f"query{index}", "expr": query} for index, query in enumerate(queries)]
    (path := tmp_path / "rules.json").write_text(
        json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", path)


# For each alert, its series' values minute by minute on a healthy node and on a troubled one.
RISING = "0+60x30"
ALERT_CASES = {
    "Down": {'up{job="shrike"}': (1, 0)},
    "Stuck": {"shrike_responsive": (1, 0)},
    "LinkDown": {"shrike_dpdk_link_up": (1, 0)},
    "NicDroppingPackets": {"shrike_dpdk_rx_missed_total": (9, "0+600x30"),
                           "shrike_dpdk_rx_no_mbuf_total": (0, 0)},
    "AddressConflict": {'shrike_dpdk_drops_total{reason="address_conflict"}': (3, RISING)},
    "Retransmitting": {"shrike_tcp_retransmits_total": (RISING, "0+6000x30"),
                       "shrike_tcp_segments_out_total": ("0+60000x30", "0+60000x30")},
    "LcoreSaturated": {"shrike_lcore_busy_seconds_total": ("0+30x30", RISING)},
    "MemoryNearlyFull": {"shrike_memory_used_bytes": (95, 95), "shrike_memory_max_bytes": (0, 100),
                         'shrike_maxmemory_policy{policy="noeviction"}': (1, 1)},
    "RejectingConnections": {"shrike_rejected_connections_total": (5, RISING)},
    **{f"CannotSave {step}": {f'shrike_{step}_status{{status="ok"}}': (1, "_"),
                              f'shrike_{step}_status{{status="err"}}': ("_", 1)}
       for step in ["rdb_last_bgsave", "aof_last_write", "aof_last_bgrewrite"]},
    "ReplicaLinkDown": {'shrike_master_link_status{status="up"}': (1, "_"),
                        'shrike_master_link_status{status="down"}': ("_", 1)},
    "ReplicaLagging": {"shrike_replica_lag_bytes": (1000, 10**8)},
    "PrimaryNotServing": {'shrike_in_sync_state{state="following"}': (1, "_"),
                          'shrike_in_sync_state{state="held"}': ("_", 1)},
    "OneCopyLeft": {"shrike_in_sync_nodes": (2, 1),
                    'shrike_in_sync_state{state="serving"}': (1, 1)},
    "GroupHasNoPrimary": {'shrike_sentinel_group_status{status="sdown"}': (1, "_"),
                          'shrike_sentinel_group_status{status="odown"}': ("_", 1)},
    "ClusterDown": {'shrike_cluster_state{state="ok"}': (1, "_"),
                    'shrike_cluster_state{state="fail"}': ("_", 1)},
}


def alert_of(case):
    return case.split()[0]


def alert_test(case, is_troubled):
    series = [{"series": series, "values": re.sub(r"^\d+$", r"\g<0>+0x30", str(pair[is_troubled]))}
              for series, pair in ALERT_CASES[case].items()]
    firing = [{"labels": f'{{alertname="Shrike{alert_of(case)}"}}', "value": 1}] * is_troubled
    return {"interval": "1m", "input_series": series, "promql_expr_test": [
        {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "25m",
         "exp_samples": firing}]}


def test_each_alert_fires_only_in_trouble(tmp_path):
    tested = list(dict.fromkeys(map(alert_of, ALERT_CASES)))
    assert re.findall(r"alert: Shrike(\w+)", ALERTS.read_text()) == tested
    promtool("check", "rules", ALERTS)
    tests = [alert_test(case, is_troubled) for case in ALERT_CASES for is_troubled in (False, True)]
    (path := tmp_path / "tests.json").write_text(
        json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    promtool("test", "rules", path)


def test_debians_redis_exporter(start_node, free_port, cleanup):
    node = start_node(maxmemory="100mb", slowlog_log_slower_than=0)
    for command in ["SET a 1", "GET a", "RPUSH list x y z"]:
        node.client()(command)
    exporter = cleanup.enter_context(subprocess.Popen(
        [tool("prometheus-redis-exporter"), f"-redis.addr={LOOPBACK}:{node.port}",
         f"-web.listen-address={LOOPBACK}:{(port := free_port())}", "-check-keys=list",
         "-export-client-list"], stderr=subprocess.PIPE, text=True))
    cleanup.callback(exporter.kill)

    def try_scrape():
        try:
            return scrape(port)
        except ConnectionError:
            return None

    found = wait_until(try_scrape, "the exporter")
    expected = {"redis_up": 1, 'redis_exporter_last_scrape_error{err=""}': 0,
                'redis_commands_total{cmd="get"}': 1, 'redis_db_keys{db="db0"}': 2,
                'redis_key_size{db="db0",key="list"}': 3, "redis_config_maxmemory": 100 << 20}
    assert {series: found.get(series) for series in expected} == expected
    assert found["redis_slowlog_length"] >= 3 and found["redis_memory_used_bytes"] > 0
    exporter.kill()
    assert "level=error" not in exporter.stderr.read()
