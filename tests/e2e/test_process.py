"""shrike-server as a program: its arguments, files, signals and exit status."""

import os
import pathlib
import signal
import socket
import subprocess

import pytest

from resp import Client
from servers import LOOPBACK, ROOT, SERVER, VARIANTS, lcores_setting
from waiting import wait_until


def run(*arguments, **options):
    return subprocess.run([SERVER, *map(str, arguments)], capture_output=True, text=True,
                          timeout=30, **options)


def assert_refused(result, reason):
    assert result.returncode == 1
    assert reason in result.stderr and result.stderr.count("\n") == 1, result.stderr


def test_help_and_version():
    assert run("--help").stdout.startswith("Usage: shrike-server")
    assert run("--version").stdout.startswith("shrike-server 0.")


@pytest.mark.parametrize("arguments, text, reason", [
    (["a.conf"], "# one\r\nprot 1\r\n", "a.conf:2: prot: no such setting"),
    (["-"], "\nmaxmemory 1,5gb", "standard input:2: maxmemory: argument must be a memory value"),
    (["b.conf"], "", "cannot read b.conf: No such file or directory"),
    (["--port", "x"], "", "command line: port: argument couldn't be parsed"),
    (["a.conf", "6379"], "", "command line: 6379: expected --name value"),
    (["--dir", "nowhere"], "", "dir: No such file or directory"),
    (["--logfile", "nowhere/log"], "", "cannot open the logfile nowhere/log"),
])
def test_a_mistake_stops_the_start(tmp_path, arguments, text, reason):
    (tmp_path / "a.conf").write_text(text)
    assert_refused(run(*arguments, cwd=tmp_path, input=text), reason)


def test_daemon_is_ready_when_the_command_returns(tmp_path, free_port):
    port = free_port()
    arguments = ["--daemonize", "yes", "--dir", tmp_path, "--pidfile", "pid", "--logfile", "log",
                 "--bind", LOOPBACK, "--port", port, "--lcores", lcores_setting(1)]
    started = run(*arguments)
    assert (started.returncode, started.stdout, started.stderr) == (0, "", "")
    pid = int((tmp_path / "pid").read_text())
    try:
        with Client(socket.create_connection((LOOPBACK, port))) as client:
            assert client.info("server")["process_id"] == str(pid)
        assert_refused(run(*arguments), "in use")
        assert int((tmp_path / "pid").read_text()) == pid
    finally:
        os.kill(pid, signal.SIGINT)
    wait_until(lambda: "has stopped" in (tmp_path / "log").read_text(), "the daemon to stop")
    assert not (tmp_path / "pid").exists()
    assert "Ready to accept connections" in (tmp_path / "log").read_text()


def test_systemd_is_told_when_it_is_ready(start_node, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(path := str(tmp_path / "notify"))
        supervisor.settimeout(20)
        node = start_node(prefix=["env", f"NOTIFY_SOCKET={path}"], supervised="auto",
                          daemonize="yes")
        assert supervisor.recv(100) == b"STATUS=Loading the data"
        assert supervisor.recv(100).endswith(b"\nREADY=1")
        node.stop()
        assert supervisor.recv(100).endswith(b"\nSTOPPING=1")


@pytest.mark.variants("sockets-4", "dpdk-4")
def test_shutdown_ends_the_process(start_node, variant):
    node = start_node(variant)
    client = node.client()
    client.send_raw(b"SHUTDOWN NOSAVE NOW\r\nPING\r\n")
    assert client.read_until_closed() == b""
    assert node.process.wait(60) == 0


def test_maxclients_fits_the_limit_on_open_files(start_node):
    # In a user namespace of its own, not even root may raise the hard limit.
    node = start_node(prefix=["prlimit", "--nofile=200:500", "unshare", "--user"])
    assert node.client()("CONFIG GET maxclients") == [b"maxclients", b"372"]
    assert node.client()("CONFIG SET maxclients 373").endswith("try with 372")
    wait_until(lambda: "maxclients is lowered to 372" in node.log(), "the warning")


def test_dir_changes_only_when_allowed(start_node, tmp_path):
    (folder := tmp_path / "a b").mkdir()
    node = start_node(enable_protected_configs="local")
    assert node.client()("CONFIG", "SET", "dir", folder) == "OK"
    assert pathlib.Path(f"/proc/{node.process.pid}/cwd").resolve() == folder


def test_the_single_node_example_runs(start_node):
    node = start_node(conf=(ROOT / "configs/single-node.conf").read_text())
    assert node.client()("CONFIG GET maxmemory-policy")[1] == b"allkeys-lru"


def test_the_bare_metal_example_runs_on_a_virtual_nic(start_node, lab):
    node = start_node(VARIANTS["dpdk-1"], (ROOT / "configs/bare-metal.conf").read_text(),
                      dpdk_gateway="")
    assert node.client()("CONFIG GET maxmemory-policy")[1] == b"allkeys-lfu"


def test_syslog_gets_the_log_as_text(start_node, lab, tmp_path):
    # The node gets a /dev of its own, in which `log` is the test's socket.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(tmp_path / "log"))
        syslog.settimeout(20)
        node = start_node(
            prefix=["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /dev && exec "$@"',
                    tmp_path],
            syslog_enabled="yes", syslog_ident="cache%s", syslog_facility="local3",
            enable_debug_command="yes")
        wait_until(lambda: "Ready to accept connections" in node.log())
        node.client()("DEBUG", "LOG", "100%n\nend")
        lines = []
        while not lines or not lines[-1].endswith("end"):
            lines.append(syslog.recv(4096).decode())
    sender = f" cache%s[{node.process.pid}]: "
    ready = next(line for line in lines if line.endswith(sender + "Ready to accept connections"))
    assert ready.startswith(f"<{19 * 8 + 5}>")
    assert lines[-1].endswith(r"100%n\x0aend")
    wait_until(lambda: "Ready to accept connections" in node.log(), "the ordinary log")


def test_the_oom_score_follows_the_role(start_node, free_port):
    node = start_node(prefix=["choom", "-n", "100", "--"], oom_score_adj="yes",
                      oom_score_adj_values=[10, 50, 800])
    client = node.client()

    def await_score(score):
        path = pathlib.Path(f"/proc/{node.process.pid}/oom_score_adj")
        wait_until(lambda: int(path.read_text()) == score, f"a score of {score}")

    await_score(110)
    assert client("REPLICAOF", LOOPBACK, free_port()) == "OK"
    await_score(150)
    assert client("CONFIG", "SET", "oom-score-adj", "absolute",
                  "oom-score-adj-values", "0 2000 0") == "OK"
    await_score(1000)
    assert "between -2000" in client("CONFIG", "SET", "oom-score-adj-values", "0 2001 0")
    assert client("CONFIG SET oom-score-adj no") == "OK"
    await_score(100)


def test_cpu_lists_place_the_threads(start_node):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    node = start_node(lcores=None, server_cpulist=f"{last}-{last + 1}:2", bio_cpulist=last)
    assert node.client().info("lcores")["lcores"] == "1"

    def are_placed():
        places = {(task / "comm").read_text().strip(): os.sched_getaffinity(int(task.name))
                  for task in pathlib.Path(f"/proc/{node.process.pid}/task").iterdir()}
        return places.get("shrike-save") == places.get("lcore-0") == {last}

    wait_until(are_placed, "the threads to take their names and places")
    assert_refused(run("--bgsave-cpulist", f"{first}-x"), "is not a list of CPUs")


def test_a_replica_connects_from_bind_source_addr(start_node):
    primary = start_node(protected_mode="no")
    start_node(replicaof=[LOOPBACK, primary.port], bind_source_addr="127.0.0.7")
    client = primary.client()
    wait_until(lambda: "ip=127.0.0.7," in client.info("replication").get("slave0", ""), "the link")
    assert_refused(run("--bind-source-addr", "here"), "must be an IPv4 or IPv6 address")


def test_names_are_resolved_off_the_lcores_cpu(start_node):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    if first == last:
        pytest.skip("needs two CPUs")
    other, node = start_node(), start_node(lcores=last)
    client = node.client()
    assert client.pipeline(["SET k v", f"MIGRATE localhost {other.port} k 0 30000",
                            f"REPLICAOF localhost {other.port}"]) == ["OK"] * 3
    wait_until(lambda: client.info("replication")["master_link_status"] == "up", "the link")
    places = {(task / "comm").read_text().strip(): os.sched_getaffinity(int(task.name))
              for task in pathlib.Path(f"/proc/{node.process.pid}/task").iterdir()}
    assert last not in places["shrike-migrate"] | places["shrike-resolve"]
