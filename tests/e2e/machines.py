"""A made-up server: the parts of /sys, /proc and /dev that the host check and the set-up read."""

import json
import os
import shutil

MANAGEMENT, SPARE = "0000:01:00.0", "0000:3b:00.0"
NODES = "sys/devices/system/node"
DEVICES = "sys/bus/pci/devices"
FIRST_CPU, LAST_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


class Machine:
    """Two NUMA nodes. eno1 has the default route, and ens1 is spare, on node 1 with LAST_CPU."""

    def __init__(self, root):
        self.root = root
        (root / "run").mkdir(parents=True)
        for node, cpus in enumerate([[FIRST_CPU, 1000], [LAST_CPU, 1001]]):
            self.write(f"{NODES}/node{node}/cpulist", ",".join(map(str, cpus)))
            for cpu in cpus:
                self.write(f"{NODES}/node{node}/cpu{cpu}/online", 1)
            self.set_pages(node, 0)
        self.add_nic(MANAGEMENT, "eno1", "igb", node=0, group=7)
        self.add_nic(SPARE, "ens1", "ixgbe", node=1, group=21)
        self.set_routes("-4", {"dst": "default", "dev": "eno1"})
        self.set_routes("-6", {"dst": "fe80::/64", "dev": "ens1"})
        self.write("proc/meminfo", "MemTotal:       67108864 kB")
        self.write("proc/sys/net/core/somaxconn", 4096)
        self.write("sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never")
        self.write("dev/net/tun", "")

    def write(self, path, value):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{value}\n")

    def link(self, path, target):
        (self.root / target).mkdir(parents=True, exist_ok=True)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        self.remove(path)
        (self.root / path).symlink_to(self.root / target)

    def remove(self, path):
        path = self.root / path
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def add_nic(self, address, interface, driver, node, group):
        self.write(f"{DEVICES}/{address}/class", "0x020000")
        self.write(f"{DEVICES}/{address}/numa_node", node)
        self.set_model(address, 0x8086, 0x10fb)
        self.set_driver(address, driver)
        self.link(f"{DEVICES}/{address}/iommu_group", f"sys/kernel/iommu_groups/{group}")
        self.link(f"sys/kernel/iommu_groups/{group}/devices/{address}", f"{DEVICES}/{address}")
        self.link(f"sys/class/net/{interface}", f"{DEVICES}/{address}/net/{interface}")
        self.write(f"sys/class/net/{interface}/flags", "0x1003")
        self.set_addresses(interface, {"local": "fe80::1", "scope": "link"})

    def set_model(self, address, vendor, device):
        self.write(f"{DEVICES}/{address}/vendor", f"{vendor:#06x}")
        self.write(f"{DEVICES}/{address}/device", f"{device:#06x}")

    def set_driver(self, address, driver):
        self.link(f"{DEVICES}/{address}/driver", f"sys/bus/pci/drivers/{driver}")

    def give_to_vfio(self):
        self.set_driver(SPARE, "vfio-pci")
        self.remove(f"{DEVICES}/{SPARE}/net")
        self.write("dev/vfio/21", "")

    def driver(self, address):
        return (self.root / DEVICES / address / "driver").resolve().name

    def set_pages(self, node, count, free=None, size_kb=2048):
        folder = f"{NODES}/node{node}/hugepages/hugepages-{size_kb}kB"
        self.write(f"{folder}/nr_hugepages", count)
        self.write(f"{folder}/free_hugepages", count if free is None else free)

    def pages(self):
        return [int(path.read_text()) for path in
                sorted(self.root.glob(f"{NODES}/*/hugepages/hugepages-2048kB/nr_hugepages"))]

    def stack(self, *interfaces):
        for lower, upper in zip(interfaces, interfaces[1:]):
            self.link(f"sys/class/net/{lower}/upper_{upper}", f"sys/class/net/{upper}")

    def set_routes(self, family, *routes):
        self.write(f"ip/{family}", json.dumps(routes))

    def set_addresses(self, interface, *addresses):
        self.write(f"ip/{interface}", json.dumps([{"addr_info": addresses}]))

    def contents(self):
        return {path: os.readlink(path) if path.is_symlink() else path.read_text()
                for path in self.root.rglob("*") if path.is_symlink() or path.is_file()}
