"""scripts/nic-setup on a made-up server. Its PATH holds only stand-ins for the real tools."""

import subprocess

import pytest

from machines import DEVICES, LAST_CPU, MANAGEMENT, SPARE, Machine
from servers import ROOT

BOOT_UNIT = f"etc/systemd/system/shrike-nic-{SPARE}.service"
TOOLS = {
    "ip": 'case $2 in -[46]) /bin/cat "ip/$2" ;; address) /bin/cat "ip/$5" ;; esac',
    "dpdk-devbind.py": f'[ -e stubborn ] || /bin/ln -sfn "$PWD/sys/bus/pci/drivers/${{1#*=}}" '
                       f'"{DEVICES}/$2/driver"',
    "dpdk-hugepages.py": 'pages=$((${6%M} / 2)); got=$((pages < 4000 ? pages : 4000)); echo $got '
                         '>sys/devices/system/node/node$2/hugepages/hugepages-2048kB/nr_hugepages;'
                         '[ $got = $pages ]',
    **dict.fromkeys(["modprobe", "systemctl", "udevadm", "chown"], ""),
}


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path / "root")
    for driver in ("vfio-pci", "igb_uio"):
        (made.root / "sys/bus/pci/drivers" / driver).mkdir()
    return made


@pytest.fixture
def setup(machine, tmp_path):
    for name, body in TOOLS.items():
        (tmp_path / name).write_text(f'#!/bin/sh\ncd "$SHRIKE_HOST_ROOT"\n{body}\n')
        (tmp_path / name).chmod(0o755)

    def run(*arguments, status=0):
        done = subprocess.run([ROOT / "scripts/nic-setup", *arguments], text=True,
                              env={"PATH": str(tmp_path), "SHRIKE_HOST_ROOT": str(machine.root)},
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.returncode == status and "Traceback" not in done.stdout, done.stdout
        return done.stdout
    return run


def steps(output):
    return [line for line in output.splitlines() if line.startswith("+ ")]


def test_the_list_says_which_nic_is_spare(setup):
    _, management, spare = setup().splitlines()
    assert management.split()[:4] == [MANAGEMENT, "eno1", "igb", "0"]
    assert management.endswith("eno1 carries the default route")
    assert spare.split() == [SPARE, "ens1", "ixgbe", "1", "spare"]


@pytest.mark.parametrize("name", ["ens1", SPARE, "3B:00.0"])
def test_set_up_then_undo_leaves_the_host_as_it_was(machine, setup, name):
    machine.set_pages(1, 100)
    before = machine.contents()
    output = setup("--persist", "--user", "nobody", name)
    assert (machine.driver(SPARE), machine.pages()) == ("vfio-pci", [0, 612])
    assert f"+ chown nobody {machine.root}/dev/vfio/21" in output
    assert f"among CPUs {LAST_CPU},1001" in output
    assert f"--huge-pages 1024 --user nobody {SPARE}\n" in (machine.root / BOOT_UNIT).read_text()
    assert "+ ip link set dev ens1 up" in setup("--undo", name)
    assert machine.contents() == before


def test_a_dry_run_prints_the_real_steps_and_changes_nothing(machine, setup):
    for arguments in (["--persist", "ens1"], ["--undo", "ens1"]):
        before = machine.contents()
        planned = steps(setup("--dry-run", *arguments))
        assert machine.contents() == before
        assert planned and planned == steps(setup(*arguments))


def test_a_second_run_resizes_its_own_pages_and_an_undo_spares_those_of_others(machine, setup):
    setup("--persist", "ens1")
    machine.set_pages(1, 512 + 30)
    setup("--huge-pages", "200", SPARE)
    setup(SPARE)
    assert machine.pages() == [0, 130]
    assert "--huge-pages 200 " in (machine.root / BOOT_UNIT).read_text()
    setup("--undo", SPARE)
    assert (machine.driver(SPARE), machine.pages()) == ("ixgbe", [0, 30])


def default_route(family, *stack, **route):
    def arrange(machine):
        machine.stack("ens1", *stack)
        machine.set_routes(family, {"dst": "default", **route})
    return arrange


REFUSALS = {
    "ens1 carries the default route:": default_route("-4", dev="ens1"),
    "carries the default route: choose": default_route("-6", dev="ens1", table="100"),
    "the default route: choose another": default_route(
        "-4", nexthops=[{"dev": "eno1"}, {"dev": "ens1"}]),
    "default route, through br0": default_route("-6", "bond0", "bond0.7", "br0", dev="br0"),
    "is under bond0": lambda m: m.stack("ens1", "bond0"),
    "ip address flush ens1": lambda m: m.set_addresses(
        "ens1", {"local": "2001:db8::9", "scope": "global"}),
    "virtual functions": lambda m: m.write(f"{DEVICES}/{SPARE}/sriov_numvfs", 2),
    "perhaps for a container": lambda m: m.remove(f"{DEVICES}/{SPARE}/net/ens1"),
    "intel_iommu=on": lambda m: m.remove(f"{DEVICES}/{SPARE}/iommu_group"),
    "group with 0000:3b:00.1": lambda m: m.add_nic("0000:3b:00.1", "ens2", "ixgbe", 1, 21),
    "no PCI network device": lambda m: m.write(f"{DEVICES}/{SPARE}/class", "0x010802"),
    "vfio-pci did not take": lambda m: m.write("stubborn", ""),
    "lower --huge-pages": lambda m: m.set_pages(1, 3900),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_gives_its_reason_and_leaves_nothing_changed(machine, setup, reason):
    REFUSALS[reason](machine)
    before = machine.contents()
    assert reason in setup("--persist", SPARE, status=1)
    assert machine.contents() == before


def test_only_a_host_without_an_iommu_gets_an_unprotected_driver(machine, setup):
    assert "leave out --no-iommu" in setup("--no-iommu", "igb_uio", SPARE, status=1)
    machine.remove(f"{DEVICES}/{SPARE}/iommu_group")
    assert "+ modprobe igb_uio wc_activate=1" in setup("--no-iommu", "igb_uio", SPARE)
    setup("--huge-pages", "2048", SPARE)
    assert machine.driver(SPARE) == "igb_uio"


def test_undo_refuses_a_nic_that_a_process_has_open(machine, setup):
    setup(SPARE)
    machine.link("proc/77/fd/9", "dev/vfio/21")
    assert "is in use" in setup("--undo", SPARE, status=1)
    assert machine.driver(SPARE) == "vfio-pci"


def test_a_mellanox_nic_keeps_its_driver_and_needs_no_iommu(machine, setup):
    machine.set_driver(SPARE, "mlx5_core")
    machine.remove(f"{DEVICES}/{SPARE}/iommu_group")
    assert "mlx5_ib" in setup("ens1")
    assert (machine.driver(SPARE), machine.pages()) == ("mlx5_core", [0, 512])


def test_undo_refuses_a_nic_that_it_never_took(setup):
    assert "was not set up" in setup("--undo", "eno1", status=1)
