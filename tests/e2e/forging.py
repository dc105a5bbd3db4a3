"""SYNs with a source of the test's choosing, for a node in the lab."""

import socket
import struct


def checksum(data):
    return 0xffff - (sum(struct.unpack(f"!{len(data) // 2}H", data)) - 1) % 0xffff - 1


def send_syns(node, source, source_ports, port=None):
    assert node.link, "forged packets stay on a link of the lab"
    family = socket.AF_INET6 if ":" in source else socket.AF_INET
    addresses = socket.inet_pton(family, source) + socket.inet_pton(family, node.host)
    ip = (struct.pack("!IHBB", 6 << 28, 20, socket.IPPROTO_TCP, 64) if family == socket.AF_INET6
          else struct.pack("!BBHIBBH", 0x45, 0, 40, 0, 64, socket.IPPROTO_TCP, 0)) + addresses
    with socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_RAW) as raw:
        for source_port in source_ports:
            head = struct.pack("!HHIIBBH", source_port, port or node.port, 1, 0, 5 << 4, 2, 65535)
            total = checksum(addresses + struct.pack("!HH", socket.IPPROTO_TCP, 20) + head)
            raw.sendto(ip + head + struct.pack("!HH", total, 0), (node.host, 0))
