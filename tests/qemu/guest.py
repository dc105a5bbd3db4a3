"""An emulated server with two NUMA nodes and four NICs, and the network around it."""

import os
import pathlib
import subprocess
import time

FOLDER = pathlib.Path(os.environ["SHRIKE_GUEST"])
BOOT_SECONDS = 600
MANAGEMENT_IP = "198.18.0.2"

# CPUs 0 and 1 are on node 0, and CPUs 2 and 3 on node 1 with VIRTIO.
MANAGEMENT, E1000, PEER, VIRTIO = "0000:00:02.0", "0000:00:03.0", "0000:00:04.0", "0000:81:00.0"
MODERN = "disable-legacy=on,iommu_platform=on,romfile="
HARDWARE = f"""
    -machine q35 -accel tcg,thread=multi -cpu Nehalem -smp 4,sockets=2,cores=2 -m 4G
    -object memory-backend-ram,id=near,size=2G -numa node,nodeid=0,cpus=0-1,memdev=near
    -object memory-backend-ram,id=far,size=2G -numa node,nodeid=1,cpus=2-3,memdev=far
    -device intel-iommu,intremap=on,aw-bits=48
    -device pxb-pcie,id=host1,bus_nr=0x80,numa_node=1,addr=8
    -device pcie-root-port,id=slot1,bus=host1,chassis=1
    -netdev tap,id=management,ifname=management,script=no
    -device virtio-net-pci,netdev=management,mac=52:54:00:00:00:01,bus=pcie.0,addr=2,{MODERN}
    -netdev tap,id=e1000,ifname=e1000,script=no
    -device e1000,netdev=e1000,mac=52:54:00:00:00:02,bus=pcie.0,addr=3,romfile=
    -netdev tap,id=peer,ifname=peer,script=no
    -device virtio-net-pci,netdev=peer,mac=52:54:00:00:00:03,bus=pcie.0,addr=4,{MODERN}
    -netdev tap,id=virtio,ifname=virtio,script=no,queues=4
    -device virtio-net-pci,netdev=virtio,mac=52:54:00:00:00:04,bus=slot1,mq=on,rss=on,{MODERN}
    -device virtio-blk-pci,drive=disk,bus=pcie.0,addr=5
    -nodefaults -display none -no-reboot
"""

# Packets from the guest cross a veth without offloads. The kernel has to finish their checksums
# and segmentation there, and then checks them. Packets to the guest keep their offloads.
NETWORK = """
    link set dev lo up
    tuntap add dev management mode tap
    tuntap add dev e1000 mode tap
    tuntap add dev peer mode tap
    tuntap add dev virtio mode tap multi_queue
    link add name switch type bridge mcast_snooping 0
    link add name client mtu 9000 type veth peer name uplink mtu 9000
    link set dev e1000 master switch mtu 9000 up
    link set dev peer master switch mtu 9000 up
    link set dev virtio master switch mtu 9000 up
    link set dev uplink master switch up
    link set dev switch up
    link set dev client up
    link set dev management up
    address add 198.18.0.1/24 dev management
    address add 198.18.1.1/24 dev client
    address add 2001:db8::1/64 dev client nodad
"""


def build_network():
    links = subprocess.check_output(["ip", "-oneline", "link"]).splitlines()
    assert not any(b"UP" in link for link in links), "run this through scripts/test-qemu"
    subprocess.run(["ip", "-batch", "-"], input=NETWORK, text=True, check=True)
    subprocess.run(["ethtool", "--offload", "uplink", "tx", "off", "tso", "off", "gso", "off"],
                   check=True, stdout=subprocess.DEVNULL)


class Guest:
    def __init__(self):
        self.qemu = None
        self.ssh = ["ssh", "-F", "none", "-i", FOLDER / "key", "-o", "BatchMode=yes",
                    "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
                    "-o", "LogLevel=error", "-o", "ConnectTimeout=20", "-o", "ControlMaster=auto",
                    "-o", "ControlPersist=60", "-o", f"ControlPath={FOLDER}/ssh",
                    "-o", "ServerAliveInterval=20", f"root@{MANAGEMENT_IP}"]

    def boot(self, kernel_arguments):
        self.qemu = subprocess.Popen([
            "nice", "qemu-system-x86_64", *HARDWARE.split(),
            "-drive", f"if=none,id=disk,format=raw,cache=unsafe,file={FOLDER}/disk",
            "-kernel", FOLDER / "root/vmlinuz", "-initrd", FOLDER / "root/initrd.img",
            "-append", f"root=/dev/vda rw console=ttyS0 quiet panic=1 {kernel_arguments}",
            "-serial", f"file:{FOLDER}/console", "-monitor", "stdio",
        ], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
        deadline = time.monotonic() + BOOT_SECONDS
        while self.attempt("true").returncode:
            assert self.qemu.poll() is None and time.monotonic() < deadline, f"see {FOLDER}/console"
            time.sleep(2)
        self.attempt("systemctl is-system-running --wait")

    def reboot(self, kernel_arguments):
        self.attempt("systemctl poweroff")
        self.qemu.wait(BOOT_SECONDS)
        self.boot(kernel_arguments)

    def close(self):
        subprocess.run([*self.ssh[:-1], "-O", "exit", self.ssh[-1]], capture_output=True)
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()

    def set_link(self, nic, up):
        print(f"set_link {nic} {'on' if up else 'off'}", file=self.qemu.stdin, flush=True)

    def attempt(self, script, text=""):
        return subprocess.run([*self.ssh, f"set -e; exec 2>&1; {script}"], input=text, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, timeout=300)

    def run(self, script, status=0, text=""):
        """Runs shell commands as root, and returns what they print."""
        done = self.attempt(script, text)
        print(f"guest# {script}\n{done.stdout}")
        assert done.returncode == status, done.stdout
        return done.stdout.strip()

    def driver(self, address):
        return self.run(f"basename $(readlink /sys/bus/pci/devices/{address}/driver)")

    def interface(self, address):
        return self.run(f"ls $(find /sys/bus/pci/devices/{address}/ -name net)")

    def huge_pages(self, counter="nr"):
        """For each NUMA node."""
        return [int(count) for count in self.run(
            f"cat /sys/devices/system/node/node*/hugepages/hugepages-2048kB/{counter}_hugepages"
        ).split()]
