"""The real PCI path, in three boots: with no IOMMU, with one, and again with the node enabled."""

import pathlib
import re
import urllib.request

import pytest

from guest import E1000, MANAGEMENT, PEER, VIRTIO
from node import (ADDRESS, ADDRESS6, CHECK, PASSWORD, configure, connect, eventually, pass_traffic,
                  serving, stop)

MANUAL = pathlib.Path(__file__).resolve().parents[2] / "docs/bare-metal.md"
WITH_IOMMU = re.search(r"add `(.*?)` to `GRUB_CMDLINE_LINUX`", MANUAL.read_text())[1]


def manual_steps():
    """The manual's blocks of commands, with this server's names in place of the examples."""
    text = MANUAL.read_text()
    for example, ours in {"./shrike_*.deb": "./shrike.deb", "ens1f0": "enp129s0",
                          "0000:3b:00.0": VIRTIO, "192.0.2.5": ADDRESS, "192.0.2.1": "198.18.1.1",
                          "lcores 2-9": "lcores 2-3"}.items():
        text = text.replace(example, ours)
    return re.findall(r"```sh\n(.*?)```", text, re.DOTALL)


INSTALL, SET_UP, CONFIGURE, START, GIVE_BACK = manual_steps()


def test_the_package_installs_and_lists_the_nics(guest):
    listing = guest.run(INSTALL)
    assert re.search(f"{MANAGEMENT} .* carries the default route", listing)
    assert re.search(f"{VIRTIO} +enp129s0 +virtio-pci +1 +spare", listing)


def test_without_an_iommu_the_check_and_the_script_say_so(guest):
    configure(guest, VIRTIO)
    assert WITH_IOMMU in guest.run(CHECK, status=1)
    assert WITH_IOMMU in guest.run(f"shrike-nic-setup {VIRTIO}", status=1)


def test_virtio_serves_through_uio_without_an_iommu(guest):
    guest.run(f"shrike-nic-setup --no-iommu uio_pci_generic {VIRTIO}")
    guest.run(CHECK)
    with serving(guest, VIRTIO):
        pass_traffic()
        assert "is in use" in guest.run(f"shrike-nic-setup --undo {VIRTIO}", status=1)
    guest.run(f"shrike-nic-setup --undo {VIRTIO}")
    assert "cap_sys_admin" not in guest.run("systemctl show -p AmbientCapabilities shrike")


def test_a_default_route_protects_its_nic_from_under_any_stack(guest):
    assert "default route" in guest.run(f"shrike-nic-setup {MANAGEMENT}", status=1)
    guest.run(f"""ip link add name bond0 type bond
        ip link set dev {guest.interface(E1000)} master bond0
        ip link add link bond0 name tagged type vlan id 9
        ip link add name br0 type bridge
        ip link set dev tagged master br0
        ip link set dev br0 up
        ip -6 route add default dev br0 table 100""")
    assert "default route, through br0" in guest.run(f"shrike-nic-setup {E1000}", status=1)
    configure(guest, E1000)
    guest.run("ip address add 198.18.9.1/24 dev br0")
    assert "with an address on br0" in guest.run(CHECK, status=1)
    guest.run("ip link delete br0; ip link delete bond0")
    assert guest.huge_pages() == [0, 0]


def test_the_manual_gives_a_serving_node(guest):
    guest.run("cat /usr/share/shrike/shrike.conf >/etc/shrike/shrike.conf")
    guest.reboot(WITH_IOMMU)
    guest.run(SET_UP)
    guest.run(CONFIGURE)
    output = guest.run(START)
    assert "Failures: 0. Warnings: 0." in output and "2 for 2 lcores, with RSS" in output
    counters = pass_traffic()
    assert counters["dpdk_queues"] == 2
    assert counters["dpdk_steered"] == 0, "the NIC's RSS must agree with ours"
    assert counters["dpdk_tx_bytes"] / counters["dpdk_tx_packets"] > 1514, "so TSO was used"


def resident_mb(guest):
    """The node's anonymous memory, on each NUMA node."""
    maps = guest.run("grep -v file= /proc/$(systemctl show -P MainPID shrike)/numa_maps"
                     "| grep -o ' N[01]=[0-9]*' | xargs")
    return [sum(map(int, re.findall(rf"N{node}=(\d+)", maps))) / 256 for node in (0, 1)]


def growth_mb(guest, prefix):
    """Where memory goes when one connection adds 24 MB of large values and 24 MB of small ones."""
    before = resident_mb(guest)
    with connect() as client:
        for batch in range(100):
            client.mset({f"{prefix}{batch}": "x" * 250_000,
                         **{f"{prefix}{batch}:{small}": "x" * 500 for small in range(500)}})
    return [after - earlier for after, earlier in zip(resident_mb(guest), before)]


def test_packets_and_values_are_on_the_node_of_the_nic(guest):
    assert guest.huge_pages() == [0, 512]
    assert guest.huge_pages("free")[1] < 500
    near, far = growth_mb(guest, "key")
    assert near < 8 and far > 40


def test_the_service_is_not_root_and_the_check_is_safe_beside_it(guest):
    assert guest.run("stat --format %U /proc/$(systemctl show -P MainPID shrike)") == "shrike"
    assert "another process has it open" in guest.run(CHECK)
    assert connect().config_set("maxmemory", "1gb") and connect().config_rewrite()


def test_the_node_returns_after_a_reboot_with_its_data(guest):
    connect().flushall()
    connect().set("kept", "yes")
    guest.reboot(WITH_IOMMU)
    guest.run("systemctl is-active shrike")
    assert connect().get("kept") == b"yes"
    stop(guest)


def test_each_shard_keeps_its_values_on_its_own_node(guest):
    # Slots 3300 and 15495. One of them is written from the other node's lcore.
    with serving(guest, VIRTIO, "lcores 1-2"):
        assert "1 of 2 lcores are not" in guest.run(CHECK)
        for tag, node in (("{b}", 0), ("{a}", 1)):
            growth = growth_mb(guest, tag)
            assert growth[node] > 40 and growth[1 - node] < 8


def test_lcores_far_from_every_huge_page_still_serve(guest):
    with serving(guest, VIRTIO, "lcores 0-1") as log:
        assert "huge pages" in log
        pass_traffic()


@pytest.fixture(scope="class", params=["virtio", "e1000"])
def nic(request, guest):
    address = {"virtio": VIRTIO, "e1000": E1000}[request.param]
    if address == E1000:
        guest.run(f"shrike-nic-setup --huge-pages 512 {address}")
    yield request.param, address
    if address == E1000:
        guest.run(f"shrike-nic-setup --undo {address}")


class TestEachNic:
    def test_both_families_the_kernel_and_a_lost_link(self, guest, nic):
        name, device = nic
        with serving(guest, device, f"dpdk-address {ADDRESS}/24 {ADDRESS6}/64",
                     "metrics-port 9121"):
            pass_traffic()
            pass_traffic(ADDRESS6)
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"shrike_" in opener.open(f"http://{ADDRESS}:9121/metrics", timeout=30).read()
            with connect() as client:
                for up in (0, 1):
                    guest.set_link(name, up)
                    eventually(lambda: f"dpdk_link_up:{up}" in guest.run(
                        f"REDISCLI_AUTH={PASSWORD} redis-cli info network | grep link"))
                assert client.ping()

    def test_jumbo_frames(self, guest, nic):
        with serving(guest, nic[1], "dpdk-mtu 9000"):
            counters = pass_traffic()
            assert counters["dpdk_rx_bytes"] / counters["dpdk_rx_packets"] > 1514

    def test_small_pages_will_do_behind_an_iommu(self, guest, nic):
        with serving(guest, nic[1], "dpdk-eal-args --no-huge") as log:
            assert "small pages" in log
            pass_traffic()

    def test_a_vlan_tag(self, guest, nic):
        """The client is the guest's own kernel, on another NIC and in a namespace of its own."""
        peer = guest.interface(PEER)
        guest.run(f"""ip netns add peer
            ip link set dev {peer} up
            ip link add link {peer} name tagged netns peer type vlan id 42
            ip -n peer address add 198.18.42.1/24 dev tagged
            ip -n peer link set dev tagged up""")
        cli = f"REDISCLI_AUTH={PASSWORD} ip netns exec peer timeout 60 redis-cli -h 198.18.42.2"
        try:
            with serving(guest, nic[1], "dpdk-vlan 42", "dpdk-address 198.18.42.2/24"):
                guest.run(f"seq 50000 >value; {cli} -x set key <value; "
                          f"{cli} get key | head -n 50000 | cmp - value")
        finally:
            guest.run("ip -n peer link delete tagged; ip netns delete peer")


def test_undo_gives_everything_back_and_af_xdp_can_have_the_nic(guest):
    guest.run(GIVE_BACK)
    assert (guest.driver(VIRTIO), guest.driver(E1000)) == ("virtio-pci", "e1000")
    assert guest.huge_pages() == [0, 0]
    assert guest.run("find /etc/systemd -name 'shrike-nic-*'") == ""
    guest.run("""ip link set dev enp129s0 up
        ethtool -L enp129s0 combined 2
        install -D -t /etc/systemd/system/shrike.service.d /usr/share/shrike/systemd/af-xdp.conf
        systemctl daemon-reload""")
    configure(guest, "net_af_xdp0,iface=enp129s0")
    assert "queue_count=2" in guest.run(CHECK, status=1)
    with serving(guest, "net_af_xdp0,iface=enp129s0,queue_count=2"):
        assert pass_traffic()["dpdk_queues"] == 2
