"""`shrike-server FILE --check`, on a made-up server."""

import os
import re
import socket
import subprocess

import pytest

from machines import DEVICES, FIRST_CPU, LAST_CPU, NODES, SPARE, Machine
from servers import SERVER, lcores_setting

# No real machine has this PCI domain, whose interfaces the driver would look at.
ADDRESS = "7fff" + SPARE[4:]


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path / "root")
    made.give_to_vfio()
    made.set_pages(1, 512)
    made.remove(f"{NODES}/node0/cpu{LAST_CPU}")
    made.remove(f"sys/kernel/iommu_groups/21/devices/{SPARE}")
    made.link(f"{DEVICES}/{ADDRESS}", f"{DEVICES}/{SPARE}")
    return made


@pytest.fixture
def check(machine, tmp_path, free_port):
    def run(*lines, prefix=()):
        conf = tmp_path / "node.conf"
        conf.write_text("\n".join([
            f"port {free_port()}", "bind 127.0.0.1", f"dir {tmp_path}", f"lcores {LAST_CPU}",
            f"dpdk-device {ADDRESS}", "dpdk-address 192.0.2.5/24", "requirepass secret", *lines]))
        done = subprocess.run([*prefix, SERVER, conf, "--check"], text=True, capture_output=True,
                              env={**os.environ, "SHRIKE_HOST_ROOT": str(machine.root)})
        assert done.returncode == (1 if "FAIL " in done.stdout or not done.stdout else 0)
        return done.stdout or done.stderr
    return run


def problems(report):
    """Each warning or failure, with its fixes, on one line."""
    lines = re.sub(r"\n +fix:", " fix:", report).splitlines()
    found = [" ".join(line.split()) for line in lines if line.startswith(("WARN", "FAIL"))]
    # Without root, the limit on locked memory is the real one.
    return [line for line in found if "ulimit -l" not in line or os.geteuid() == 0]


def test_a_ready_host_passes_and_is_left_alone(machine, check):
    before = machine.contents()
    report = check()
    assert problems(report) == []
    assert "the NIC and the lcores are on node 1" in report
    assert machine.contents() == before


def mellanox(driver):
    def arrange(machine):
        machine.set_model(SPARE, 0x15b3, 0x1015)
        machine.set_driver(SPARE, driver)
    return arrange


def uio_without_pages(machine):
    machine.set_driver(SPARE, "uio_pci_generic")
    machine.set_pages(1, 0)


HOST_FAULTS = {
    f"FAIL driver .*ixgbe fix: shrike-nic-setup --persist {ADDRESS}":
        lambda m: m.set_driver(SPARE, "ixgbe"),
    "FAIL IOMMU off fix: .*intel_iommu=on": lambda m: m.remove(f"{DEVICES}/{SPARE}/iommu_group"),
    "FAIL IOMMU .* fix: .*--unbind 0000:3b:00.1":
        lambda m: m.add_nic("0000:3b:00.1", "ens2", "ixgbe", 1, 21),
    "FAIL NIC cannot open .*/dev/vfio/21.* fix: .*--user": lambda m: m.remove("dev/vfio/21"),
    "FAIL NIC there is no network device": lambda m: m.write(f"{DEVICES}/{SPARE}/class", 0x010802),
    "FAIL driver .* fix: dpdk-devbind.py --bind=mlx5_core": mellanox("vfio-pci"),
    "FAIL driver mlx5_ib .* fix: shrike-nic-setup": mellanox("mlx5_core"),
    "FAIL firmware .*ice.pkg.* fix: apt install": lambda m: m.set_model(SPARE, 0x8086, 0x159b),
    "FAIL huge pages 0 MB on node 1.* fix: .*--huge-pages 1024 ": uio_without_pages,
    "WARN huge pages 20 MB on node 1.* fix: .*--huge-pages 2048 ":
        lambda m: m.set_pages(1, 512, free=10),
    f"WARN NUMA the NIC is on node 0.* fix: choose lcores among CPUs {FIRST_CPU},1000":
        lambda m: (m.write(f"{DEVICES}/{SPARE}/numa_node", 0), m.set_pages(0, 8)),
    "WARN memory .* fix: echo madvise":
        lambda m: m.write("sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]"),
    "WARN limits .* fix: sysctl net.core.somaxconn=511":
        lambda m: m.write("proc/sys/net/core/somaxconn", 128),
    "WARN TAP .* fix: modprobe tun": lambda m: m.remove("dev/net/tun"),
}


@pytest.mark.parametrize("expected", HOST_FAULTS)
def test_a_fault_of_the_host_comes_with_its_fix(machine, check, expected):
    HOST_FAULTS[expected](machine)
    (found,) = problems(check())
    assert re.match(expected, found)


@pytest.mark.parametrize("line, expected", [
    ("dpdk-address 192.0.2.5", "FAIL DPDK .*prefix length"),
    ('dpdk-device ""', "FAIL settings .*need a `dpdk-device`"),
    ("lcores 1000", "FAIL settings .*cannot run on CPU 1000"),
    (f"lcores (0-1)@{LAST_CPU}", "WARN lcores some share a CPU"),
    ('requirepass ""', "WARN users .*protected mode.* fix: set: requirepass"),
    ("aclfile absent.acl", "FAIL users .*absent.acl"),
    ("logfile absent/log", "FAIL files logfile absent/log"),
    ("tls-port 6380", "FAIL TLS .*`tls-cert-file`"),
    ("dpdk-mtu 1000\ndpdk-address 2001:db8::5/64", "FAIL DPDK .*set at least 1280"),
    ("bind 192.0.2.77", "FAIL port .*Set `bind`"),
    ("maxmemory 65gb", r"WARN memory maxmemory is 66560 MB.* fix: set: maxmemory 49\d\d\dmb"),
])
def test_a_fault_of_the_file_comes_with_its_fix(check, line, expected):
    (found,) = problems(check(line))
    assert re.match(expected, found)


def test_a_line_that_cannot_be_read_is_named(check):
    assert re.search(r"node\.conf\D+8.*maxmemory", check("maxmemory lots"))


def test_gigabyte_pages_count_and_other_nodes_do_not(machine, check):
    machine.set_pages(1, 0)
    machine.set_pages(0, 512)
    assert "0 MB on node 1" in problems(check())[0]
    machine.set_pages(1, 1, size_kb=1024 * 1024)
    assert problems(check()) == []


def test_a_taken_port_only_warns_since_the_node_may_be_running(check, free_port):
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        (found,) = problems(check(f"port {port}"))
    assert found.startswith("WARN port")


def test_too_few_open_files_for_maxclients(check):
    report = check('dpdk-device ""', 'dpdk-address ""', prefix=["prlimit", "--nofile=500"])
    assert problems(report) == ["WARN limits 500 files may be open, and maxclients needs 10128 "
                                "fix: ulimit -n 10128"]


def test_af_xdp_must_read_every_channel(machine, check, lab, cleanup):
    link = lab.add_link()
    cleanup.callback(lab.remove_link, link)
    for queue in range(8):
        machine.write(f"sys/class/net/s0/queues/rx-{queue}/rps_cpus", 0)
    (found,) = problems(check("dpdk-device net_af_xdp0,iface=s0", f"lcores {lcores_setting(4)}",
                              prefix=link.prefix))
    assert found.endswith("queue_count=4, and: ethtool -L s0 combined 4")
