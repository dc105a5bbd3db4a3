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
    assert node.process.wait(20) == 0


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
