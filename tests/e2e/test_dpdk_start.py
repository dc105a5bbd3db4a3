"""Starting on a DPDK port: what a mistake says, and scripts/run."""

import os
import pathlib
import re
import subprocess

import pytest

from run_script import run_script
from servers import SERVER, lcores_setting
from waiting import wait_until

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

MISTAKES = [
    ({"dpdk-address": None}, "set dpdk-address"),
    ({"dpdk-address": "198.18.0.2"}, "prefix length"),
    ({"dpdk-address": "198.18.0.255/24"}, "choose a host's"),
    ({"dpdk-address": "fe80::2/64"}, "choose a host's"),
    ({"dpdk-address": "2001:db8::2/64", "dpdk-mtu": "1000"}, "at least 1280"),
    ({"dpdk-mtu": "9000"}, "at most 3400"),
    ({"dpdk-mtu": "3000"}, "'ip link set s0 mtu 3000'"),
    ({"dpdk-capture": "dump.rdb"}, "ends in .pcapng"),
    ({"dpdk-gateway": "198.19.0.1"}, "give the router's address"),
    ({"dpdk-device": "eth0"}, "give a PCI address"),
    ({"dpdk-device": "ffff:ff:1f.7"}, "dpdk-devbind.py"),
    ({"dpdk-device": "net_unheard_of0"}, "check its name and arguments"),
    ({"dpdk-device": "net_af_xdp0"}, "net_af_xdp0,iface="),
    ({"dpdk-device": "net_af_xdp0,iface=missing0"}, "'ip link' lists"),
    ({"dpdk-device": "net_af_packet0,iface=lo"}, "choose a spare interface"),
    ({"dpdk-device": "net_af_xdp0,iface=s0,queue_count=9"}, "check its arguments"),
    ({"dpdk-device": "net_af_packet0,iface=s0,qpairs=2"}, "ask for at most 1"),
    ({"dpdk-device": "net_memif0,role=client,socket=absent"}, "role=server first"),
    ({"dpdk-eal-args": "--no-such-option"}, "correct them"),
    ({"dpdk-eal-args": "stray"}, "correct them"),
    ({"dpdk-eal-args": "-l 0-1"}, "set lcores instead"),
    ({"dpdk-eal-args": "--no-huge -m 8"}, "reserve more huge pages"),
]


@pytest.fixture(scope="module")
def link(lab):
    added = lab.add_link()
    yield added
    lab.remove_link(added)


@pytest.mark.parametrize("mistake, fix", MISTAKES,
                         ids=[str([*m.values()][-1]) for m, _ in MISTAKES])
def test_a_mistake_gives_one_line_that_names_the_fix(link, tmp_path, mistake, fix):
    settings = {**link.settings(), "lcores": lcores_setting(1), "loglevel": "warning", **mistake}
    conf = tmp_path / "node.conf"
    conf.write_text("".join(f'{name} "{value}"\n' for name, value in settings.items() if value))
    done = subprocess.run([*link.prefix, SERVER, conf], cwd=tmp_path,
                          capture_output=True, text=True, timeout=20)
    lines = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1
    assert len(lines) == 1 and fix in lines[0], lines


def test_the_log_sums_up_the_port_in_one_line(start_node, link):
    node = start_node(link=link)
    wait_until(lambda: "DPDK port" in node.log(), "the summary")
    line, = [line for line in node.log().splitlines() if re.search("DPDK|EAL|libxdp|libbpf", line)]
    assert f"net_af_xdp0 is {link.server_address}/24" in line and "TAP shrike0" in line
    assert f"{node.client().info('server')['resp_parser']} parser" in line


@pytest.mark.parametrize("arguments", ["--no-huge", "-m 100 --no-huge", "--file-prefix other"])
def test_eal_arguments_combine_with_ours(start_node, link, arguments):
    node = start_node(conf=f'dpdk-eal-args "{arguments}"', link=link)
    assert node.client()("PING") == "PONG"


def follow(printed, label, command):
    line = re.search(f"^{label}[^:]*: +(.*)", printed, re.MULTILINE)
    assert line, printed
    return subprocess.run(f"{line[1]} {command}", shell=True, capture_output=True,
                          text=True).stdout.strip()


def test_run_as_root_serves_through_dpdk_and_cleans_up(lab, free_port):
    with run_script(free_port()) as printed:
        assert follow(printed, "Through kernel sockets", "ping") == "PONG"
        assert "dpdk_rx_packets" in follow(printed, "Through DPDK", "info network")
        assert "NOAUTH" in follow(re.sub(r"REDISCLI_AUTH=\w+", "", printed), "Through DPDK", "ping")
    name = re.search(r"shrike-run-\d+", printed)[0]
    assert not list(pathlib.Path("/run/netns").glob(f"{name}-*"))
    assert follow(printed, "Through kernel sockets", "ping") == ""


def test_run_without_root_serves_on_sockets_and_says_so(free_port):
    with run_script(free_port(), prefix=NOBODY if os.geteuid() == 0 else []) as printed:
        assert follow(printed, "Through kernel sockets", "ping") == "PONG"
        assert "kernel sockets only" in printed
