"""shrike-bench against Redis and against servers that misbehave, and scripts/bench."""

import binascii
import contextlib
import json
import os
import pathlib
import signal
import socket
import subprocess
import threading
import time

import pytest

from benchlib import floor
from servers import BUILD, LOOPBACK, ROOT, lcores_setting, redis_program
from waiting import wait_until

BENCH = BUILD / "app/bench/shrike-bench"


def command_for(port, *flags):
    return list(map(str, [BENCH, "--port", port, "--connections", 3, "--keys", 1000, *flags]))


def run(port, *flags):
    return subprocess.run(command_for(port, *flags), capture_output=True, text=True, timeout=60)


def measure(port, *flags):
    done = run(port, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def complaint(status, port, *flags):
    done = run(port, *flags)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1), done.stderr
    return done.stderr


def calls(client, command):
    stats = client("INFO commandstats").decode()
    return int(stats.partition(f"cmdstat_{command}:calls=")[2].partition(",")[0] or 0)


@pytest.fixture
def scripted_server(free_port, cleanup):
    """Answers a PING, then the next requests as told: with bytes, or by closing on None."""
    def start(*replies, first_delay=0, greeting=b"+PONG\r\n"):
        listener = cleanup.enter_context(socket.create_server((LOOPBACK, free_port())))

        def serve():
            with contextlib.suppress(OSError), listener.accept()[0] as connection:
                for number, reply in enumerate([greeting, *replies]):
                    connection.recv(4096)
                    if reply is None:
                        return
                    time.sleep(first_delay if number == 1 else 0)
                    connection.sendall(reply)
                while connection.recv(4096):
                    pass

        threading.Thread(target=serve, daemon=True).start()
        return listener.getsockname()[1]
    return start


@pytest.mark.parametrize("value_size", [0, 5, 32, 100_000])
def test_what_a_fill_writes_is_read_back(redis, value_size):
    flags = ["--keys", 101, "--value-size", value_size, "--depth", 7, "--lcores", lcores_setting(2)]
    assert measure(redis.port, "--fill", *flags)["operations"] == 101
    client = redis.client()
    assert client("DBSIZE") == calls(client, "set") == 101
    assert len(client("GET key:000000000100")) == value_size
    result = measure(redis.port, "--requests", 333, "--require-hits", "--protocol", 3, *flags)
    assert (result["operations"], result["misses"], calls(client, "get")) == (333, 0, 334)


def test_another_keys_value_is_a_wrong_reply(redis):
    measure(redis.port, "--fill")
    redis.client()("COPY key:000000000007 key:000000000008 REPLACE")
    assert "key number 8 did not return its value" in complaint(1, redis.port, "--fill", "--get")


def test_a_ratio_is_exact_and_misses_are_counted(redis):
    result = measure(redis.port, "--ratio", "1:3", "--requests", 400, "--key-order", "sequential")
    client = redis.client()
    assert (calls(client, "set"), calls(client, "get"), result["misses"]) == (100, 300, 300)


def test_several_commands_make_one_operation(redis):
    commands = ["MULTI", "HINCRBY sums f:__random:3__ __number__", "RPUSH list __key__", "EXEC"]
    result = measure(redis.port, "--fill", "--depth", 5, *(f"--command={c}" for c in commands))
    client = redis.client()
    assert (result["operations"], result["requests"], client("LLEN list")) == (1000, 4000, 1000)
    assert sum(map(int, client("HMGET sums f:0 f:1 f:2"))) == sum(range(1000))


def test_the_warm_up_is_not_counted(redis):
    result = measure(redis.port, "--warm-up", 0.3, "--requests", 10)
    assert result["operations"] == 10 < calls(redis.client(), "get")


@pytest.mark.parametrize("protocol", [2, 3])
def test_subscribers_get_every_message(redis, protocol):
    result = measure(redis.port, "--publish", "--subscribers", 5, "--requests", 500, "--depth", 8,
                     "--protocol", protocol, "--lcores", lcores_setting(2))
    assert (result["operations"], result["messages"]) == (500, 2500)


@pytest.mark.parametrize("protocol", [2, 3])
def test_consumers_empty_the_queue(redis, protocol):
    result = measure(redis.port, "--queue", "--subscribers", 5, "--requests", 500, "--depth", 8,
                     "--protocol", protocol, "--lcores", lcores_setting(2))
    client = redis.client()
    assert (result["messages"], calls(client, "rpush"), client("LLEN channel")) == (500, 500, 0)


def test_connections_are_replaced_after_so_many_operations(redis):
    result = measure(redis.port, "--connections", 1, "--depth", 2, "--reconnect", 5,
                     "--requests", 48)
    client = redis.client()
    assert result["operations"] == calls(client, "get") == 48
    assert 10 <= calls(client, "ping") <= 11  # the fixture may have sent one


def test_the_servers_cpu_time_is_that_of_the_named_process(redis):
    flags = ["--depth", 64, "--duration", 0.2]
    assert measure(redis.port, "--server-pid", redis.process.pid, *flags)["server_cpu_ns"] > 50
    assert "server_cpu_ns" not in measure(redis.port, "--requests", 1)


@pytest.mark.parametrize("protocol", [2, 3])
def test_each_key_goes_to_the_owner_of_its_slot(scripted_server, start_redis, protocol):
    nodes = [start_redis(), start_redis()]
    entry = b"*3\r\n:%d\r\n:%d\r\n*3\r\n%b\r\n:%d\r\n+id\r\n"
    slots = (b"*3\r\n" + entry % (0, 99, b"$0\r\n", nodes[0].port)
             + entry % (100, 9999, b"$9\r\n127.0.0.1", nodes[1].port)
             + entry % (10_000, 16_383, b"$-1", nodes[0].port))
    port = scripted_server(greeting=b"%1\r\n+a\r\n*1\r\n:1\r\n" * (protocol == 3) + slots)
    measure(port, "--cluster", "--fill", "--depth", 4, "--protocol", protocol)
    keys = {b"key:%012d" % number for number in range(1000)}
    middle = {key for key in keys if 100 <= binascii.crc_hqx(key, 0) % 16384 <= 9999}
    assert [set(node.client()("KEYS *")) for node in nodes] == [keys - middle, middle]


@pytest.mark.parametrize("slots, expected", [
    (b"-ERR no cluster\r\n", "ERR no cluster"),
    (b"*0\r\n", "no slot is assigned"),
    (b"*1\r\n*3\r\n:0\r\n:16384\r\n*2\r\n$-1\r\n:1\r\n", "a bad range"),
    (b"*1\r\n*3\r\n:0\r\n:9\r\n*2\r\n+name\r\n:1\r\n", "not numeric"),
])
def test_a_bad_map_of_slots_is_named(scripted_server, slots, expected):
    assert expected in complaint(1, scripted_server(greeting=slots), "--cluster")


def test_a_password_is_sent_as_it_is(start_redis):
    port = start_redis(requirepass="a __key__ 'b").port
    assert measure(port, "--password", "a __key__ 'b", "--requests", 5)["operations"] == 5
    assert "WRONGPASS" in complaint(1, port, "--user", "default", "--password", "other")
    assert "NOAUTH" in complaint(1, port)


def test_a_fixed_rate_charges_a_stall_to_every_operation_that_it_delays(scripted_server):
    port = scripted_server(*[b"+OK\r\n"] * 100, first_delay=0.3)
    result = measure(port, "--set", "--connections", 1, "--rate", 1000, "--requests", 100)
    assert result["latency_us"]["p50"] >= 200_000


def test_a_fixed_rate_sends_what_is_due_and_no_more(redis):
    result = measure(redis.port, "--rate", 1000, "--duration", 0.2)
    assert result["operations"] + result["unsent"] == 200


def test_an_interrupt_keeps_the_result(redis):
    with subprocess.Popen(command_for(redis.port, "--duration", 30, "--rate", 100, "--progress"),
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as bench:
        assert "a second" in bench.stderr.readline()
        bench.send_signal(signal.SIGINT)
        assert "p99.9" in bench.communicate(timeout=20)[0]
    assert bench.returncode == 0


@pytest.mark.parametrize("replies, flags, expected", [
    ([b"-ERR two\rlines\r\n"], [], "ERR two"),
    ([b"+OK\r\n+OK\r\n"], [], "no request asked for"),
    ([b"HTTP/1.1 400\r\n"], [], "not RESP"),
    ([b"*3\r\n$1\r\nab\r\n:1\r\n:1\r\n"], ["--command", "X"], "not RESP"),
    ([b"*3\r\n$1\r\na\r\n-ERR inner\r\n:1\r\n"], ["--command", "X"], "ERR inner"),
    ([b"*2\r\n$1\r\na\r\n$1\r\nb\r\n$1\r\nc\r\n"], ["--command", "X"], "no request asked for"),
    ([None], [], "closed a connection, with 1 operations unanswered"),
    ([b"+O"], ["--timeout", 0.2], "no reply for 0.2 s"),
])
def test_a_wrong_or_missing_reply_fails_the_run(scripted_server, replies, flags, expected):
    load = [] if "--command" in flags else ["--set"]
    assert expected in complaint(1, scripted_server(*replies), *load, "--connections", 1, *flags)


def test_a_refused_connection_names_the_address(free_port):
    port = free_port()
    assert f"{LOOPBACK}:{port}: cannot connect: Connection refused" in complaint(1, port)


@pytest.mark.parametrize("flags, expected", [
    ("--dept 1", '"--dept" is not a flag'),
    ("--depth", "--depth needs a value"),
    ("--depth 0", "--depth takes a whole number from 1 to 65536"),
    ("--rate nan", "--rate takes a number"),
    ("--host nowhere", "numeric address"),
    ("--get --set", "choose one of"),
    ("--queue", "needs --subscribers"),
    ("--reconnect 1 --rate 1", "neither --rate"),
    ("--ratio 0:0", "SETS:GETS"),
    ("--key-size 6", "at least 7"),
    ("--key-order normal", "uniform, zipf or sequential"),
    ("--fill --duration 1", "--fill uses each key once"),
    ("--command __random__", "__random:1000__"),
    ("--set --value-size 1000000 --depth 65536", "in flight"),
    ("--dpdk-device net_null0", "needs --dpdk-address"),
])
def test_a_bad_flag_is_named(free_port, flags, expected):
    assert expected in complaint(2, free_port(), *flags.split())


def test_a_node_gives_every_key_its_value(node):
    flags = ["--host", node.host, "--keys", 20_000, "--depth", 32]
    measure(node.port, "--fill", *flags)
    result = measure(node.port, "--ratio", "1:4", "--requests", 50_000, "--key-order", "zipf",
                     "--require-hits", *flags)
    assert result["operations"] == 50_000


@pytest.fixture
def start_script(tmp_path, free_port, cleanup):
    """scripts/bench on tiny data, with its temporary files and JSON under tmp_path."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("scripts/bench needs two CPUs")
    peer = tmp_path / "redis-server"
    peer.symlink_to(redis_program())
    (tmp_path / "temporary").mkdir()

    def start(*arguments, prefix=()):
        command = [ROOT / "scripts/bench", "--no-build", "--build", BUILD, "--peer", peer,
                   "--json", tmp_path / "bench.json", "--first-port", free_port(8), "--keys", 1000,
                   "--rounds", 1, "--duration", 0.1, *arguments]
        script = cleanup.enter_context(subprocess.Popen(
            list(map(str, [*prefix, *command])), stdout=subprocess.PIPE, text=True,
            env={**os.environ, "TMPDIR": str(tmp_path / "temporary")}))
        cleanup.callback(script.terminate)
        return script
    return start


def saved_rows(folder):
    report = json.loads((folder / "bench.json").read_text())
    return {row["name"]: row for section in report["sections"] for row in section["rows"]}


def test_the_script_reports_ratios_on_every_transport(start_script, tmp_path):
    script = start_script("^(veth|loopback)/get-depth-16", "^memif.*1$", "footprint/expiry",
                          "full-sync")
    table = script.communicate(timeout=120)[0]
    assert script.returncode == 0, table
    report = json.loads((tmp_path / "bench.json").read_text())
    rows = saved_rows(tmp_path)
    assert len(rows) == 7
    for name, row in rows.items():
        if os.geteuid() != 0 and name.startswith(("veth", "memif")):
            assert f"{name} is left out" in table
            continue
        own, peer = (row["medians"][server] for server in report["servers"])
        assert row["ratio"] == own / peer
        assert any(name in line and f"{own / peer:.2f}x" in line for line in table.splitlines())


def test_the_floor_is_the_wait_that_pauses_cause():
    assert floor.joined_lengths([(50, 60), (0, 30), (10, 40), (15, 20)]) == [40, 10]
    assert [floor.wait_at(percent, [10, 40], 1000) for percent in (90, 96, 99)] == [0, 5, 30]


def test_the_script_runs_each_kind_of_row(start_script, tmp_path):
    names = ["multi-key/mget-10", "range/hgetall-100", "queue/50-consumers", "evicting/write",
             "interfaces/tls/read", "interfaces/shard-ports/read", "memory/zset/100",
             "lcores/uniform/set-logged/gain"]
    script = start_script("--no-peers", *(f"^{name}$" for name in names))
    table = script.communicate(timeout=120)[0]
    assert script.returncode == 0, table
    rows = saved_rows(tmp_path)
    assert all(rows[name]["medians"]["Shrike"] > 0 for name in names)


@pytest.fixture
def other_host(cleanup):
    """The name of a lab whose first link has a kernel at each end."""
    if os.geteuid() != 0:
        pytest.skip("making network namespaces needs root")
    name = f"bench-test-{os.getpid()}"
    cleanup.callback(subprocess.run, [ROOT / "scripts/lab", "down", name])
    subprocess.run([ROOT / "scripts/lab", "up", name], check=True, capture_output=True)
    subprocess.run(["ip", "-n", f"{name}-1", "address", "add", "198.18.1.2/24", "dev", "s0"],
                   check=True)
    return name


def test_two_hosts_give_charts_that_can_be_drawn_again(start_script, other_host, tmp_path):
    def processes_there():
        return subprocess.check_output(["ip", "netns", "pids", f"{other_host}-1"])

    script = start_script("--remote", "198.18.1.2", "--via", f"ip netns exec {other_host}-1",
                          "--shrike", BUILD / "app/server/shrike-server", "--server-cpus",
                          ",".join(map(str, sorted(os.sched_getaffinity(0))[:2])),
                          "--charts", tmp_path / "first", "^remote/get-depth-16", "latency/steady",
                          prefix=["ip", "netns", "exec", f"{other_host}-client"])
    table = script.communicate(timeout=120)[0]
    assert script.returncode == 0, table
    ratio = saved_rows(tmp_path)["remote/get-depth-16"]["ratio"]
    assert f"({ratio:.2f}x)" in (tmp_path / "first/throughput.svg").read_text()
    wait_until(lambda: not processes_there(), "the other host to be empty")
    assert not list((tmp_path / "temporary").iterdir())

    again = start_script("--redraw", tmp_path / "bench.json", "--charts", tmp_path / "second")
    assert again.communicate(timeout=120)[0] == table
    for chart in ("throughput.svg", "latency.svg"):
        assert (tmp_path / "first" / chart).read_text() == (tmp_path / "second" / chart).read_text()


def test_an_interrupted_script_leaves_nothing_behind(start_script, tmp_path):
    script = start_script("--duration", 60, "^veth/r" if os.geteuid() == 0 else "^loopback")

    def children_once_timing():
        pids = pathlib.Path(f"/proc/{script.pid}/task/{script.pid}/children").read_text().split()
        with contextlib.suppress(OSError):
            lines = [pathlib.Path(f"/proc/{pid}/cmdline").read_text() for pid in pids]
            return any("--duration" in line for line in lines if "--host" in line) and pids

    children = wait_until(children_once_timing, "the first row to start")
    script.terminate()
    assert script.wait(20) == 128 + signal.SIGTERM
    assert len(children) == 3 and not any(os.path.exists(f"/proc/{pid}") for pid in children)
    assert not list((tmp_path / "temporary").iterdir())
    assert not list(pathlib.Path("/run/netns").glob(f"shrike-bench-{script.pid}-*"))
