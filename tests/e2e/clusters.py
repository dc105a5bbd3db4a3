"""Clusters whose nodes are Shrike or stock Redis. Each bus is 10000 above its node's port."""

import binascii
import dataclasses
import os
import subprocess

from groups import ask, follows, make_patient, replication, resume
from resp import Error, to_bytes
from servers import VARIANTS, Node, Redis
from waiting import PATIENCE_SECONDS, STALL_MS, wait_until

SLOT_COUNT = 16384
TIMEOUT_MS = STALL_MS + 500
PING_INTERVAL_MS = 300


def slot_of(key):
    key = to_bytes(key)
    tag = key.partition(b"{")[2].partition(b"}")
    return binascii.crc_hqx(tag[0] if tag[0] and tag[1] else key, 0) % SLOT_COUNT


@dataclasses.dataclass
class Listed:
    """A line of CLUSTER NODES."""

    id: str
    address: str
    flags: set
    primary: str
    epoch: int
    connected: bool
    ranges: list
    marks: list

    @classmethod
    def parse(cls, line):
        name, address, flags, primary, _, _, epoch, link, *slots = line.split()
        ranges = [(int(word.split("-")[0]), int(word.split("-")[-1]))
                  for word in slots if word[0] != "["]
        return cls(name, address, set(flags.split(",")), primary, int(epoch), link == "connected",
                   ranges, [word for word in slots if word[0] == "["])

    def owns(self, slot):
        return any(first <= slot <= last for first, last in self.ranges)


def listing(node):
    """What the node knows, by id; nothing if it does not answer."""
    text = ask(node, "CLUSTER", "NODES")
    lines = text.decode().splitlines() if isinstance(text, bytes) else []
    return {listed.id: listed for listed in map(Listed.parse, lines)}


def cluster_info(node):
    text = ask(node, "CLUSTER", "INFO")
    lines = text.decode().splitlines() if isinstance(text, bytes) else []
    return dict(line.split(":") for line in lines)


def do(node, *words):
    """A command that must succeed, once a replica has loaded its copy."""
    def attempt():
        reply = ask(node, *words)
        return not (isinstance(reply, Error) and reply.startswith("LOADING")) and [reply]

    reply, = wait_until(attempt, "the load to end")
    assert reply is not None and not isinstance(reply, Error), (words, reply)
    return reply


def route_between_links(node):
    """The lab's client namespace, which the test runs in, becomes the DPDK node's gateway."""
    node.settings["dpdk-gateway"] = node.link.client_address
    with open(f"/proc/sys/net/ipv4/conf/{node.link.client_interface}/forwarding", "w") as setting:
        setting.write("1")


class Cluster:
    """Call form(), or add_node() and what redis-cli would do. A node has its `id`."""

    def __init__(self, tmp_path_factory, cleanup, lab):
        self.folder = lambda: tmp_path_factory.mktemp("cluster")
        self.cleanup = cleanup
        self.lab = lab
        self.nodes = []
        self.password = None

    def add_node(self, stock=False, variant=VARIANTS["sockets-1"], **settings):
        """Starts a node that knows no other. A stock one may be given a `program`."""
        settings = {"cluster_enabled": "yes", "cluster_node_timeout": TIMEOUT_MS,
                    "repl_diskless_sync_delay": 0, "repl_ping_replica_period": 1,
                    "enable_debug_command": "yes", "requirepass": self.password,
                    "masterauth": self.password, **settings}
        node = (Redis(self.folder(), **settings) if stock
                else Node(self.folder(), variant, self.lab, **settings))
        if not stock and node.link:
            route_between_links(node)
        node.password = settings["requirepass"]
        self.cleanup.callback(node.close)
        self.cleanup.callback(lambda: node.running() and resume(node))
        try:
            node.start()
        except AssertionError:
            node.kill()
            raise
        node.id = do(node, "CLUSTER", "MYID").decode()
        # It only hastens gossip, and Redis 7.0 does not have it.
        ask(node, "CONFIG", "SET", "cluster-ping-interval", PING_INTERVAL_MS)
        self.nodes.append(node)
        return node

    def form(self, primaries=3, replicas=0, **options):
        """Primaries with equal ranges come first in `nodes`, then each one's first replica..."""
        nodes = [self.add_node(**options) for _ in range(primaries * (1 + replicas))]
        for index, node in enumerate(nodes[:primaries]):
            do(node, "CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            do(node, "CLUSTER", "ADDSLOTSRANGE", index * SLOT_COUNT // primaries,
               (index + 1) * SLOT_COUNT // primaries - 1)
        for node in nodes[1:]:
            self.meet(node)
        for index, node in enumerate(nodes[primaries:]):
            self.replicate(node, nodes[index % primaries])
        return self.settle()

    def meet(self, node):
        """Introduces the node to every running one before it, which is quicker than gossip."""
        for other in self.nodes[:self.nodes.index(node)]:
            if other.running():
                do(other, "CLUSTER", "MEET", node.host, node.port)

    def replicate(self, replica, primary):
        wait_until(lambda: primary.id in listing(replica), "the replica to know its primary")
        do(replica, "CLUSTER", "REPLICATE", primary.id)

    def running(self):
        return [node for node in self.nodes if node.running()]

    def named(self, node_id):
        return next(node for node in self.nodes if node.id == node_id)

    def agrees(self, nodes):
        listings = [listing(node) for node in nodes]
        ids = [node.id for node in nodes]
        if not all(name in each and each[name].connected
                   and not each[name].flags & {"fail", "fail?"}
                   for each in listings for name in ids):
            return False
        # A claim to a slot can be lost while two owners are still settling a tie.
        epochs = {tuple(each[name].epoch for name in ids if each[name].ranges) for each in listings}
        if len(epochs) > 1 or any(len(set(seen)) < len(seen) for seen in epochs):
            return False
        layouts = [{name: (listed.primary, listed.ranges) for name, listed in each.items()}
                   for each in listings]
        primaries = [listings[0][name].primary for name in ids]
        return (all(layout == layouts[0] for layout in layouts)
                and all(cluster_info(node).get("cluster_state") == "ok" for node in nodes)
                and not {replication(node).get("in_sync_state") for node in nodes}
                & {"held", "stalled"}
                and all(primary == "-" or follows(node, self.named(primary))
                        for node, primary in zip(nodes, primaries)))

    def settle(self):
        """Waits until the running nodes agree, the cluster is up and the replicas are in step."""
        wait_until(lambda: self.agrees(self.running()), "the cluster to settle")
        for node in self.running():
            if isinstance(node, Node) and listing(node)[node.id].ranges:
                make_patient(node)
        return self

    def owner(self, key, asked=None):
        """The primary of a key, or of a slot given as an int."""
        slot = key if isinstance(key, int) else slot_of(key)
        listed = listing(asked or self.running()[0]).values()
        return next((self.named(each.id) for each in listed if each.owns(slot)), None)

    def key_on(self, node, prefix="key"):
        """A key in one of the node's slots."""
        listed = listing(node)[node.id]
        return next(key for number in range(10 * SLOT_COUNT)
                    if listed.owns(slot_of(key := f"{prefix}:{number}")))

    def each_key(self, keys, command):
        """Sends command(key) to each key's primary, and returns the replies by key."""
        replies = {}
        for listed in listing(self.running()[0]).values():
            owned = [key for key in keys if listed.owns(slot_of(key))]
            if owned:
                client = self.named(listed.id).client()
                if self.password:
                    client("AUTH", self.password)
                replies.update(zip(owned, client.pipeline(map(command, owned))))
        return replies

    def cli(self, *words, check=True):
        """Runs redis-cli --cluster. A node among the words stands for its address."""
        words = [f"{word.host}:{word.port}" if word in self.nodes else str(word) for word in words]
        secret = {"REDISCLI_AUTH": self.password} if self.password else {}
        done = subprocess.run(["redis-cli", "--cluster", *words, "--cluster-yes"], text=True,
                              input="yes\n", env={**os.environ, **secret},
                              timeout=2 * PATIENCE_SECONDS, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
        assert done.returncode == 0 or not check, done.stdout[-4000:]
        return done.stdout

    def check(self, node):
        """redis-cli finds nothing wrong, once gossip has brought every node the last change."""
        assert "[OK] All 16384 slots covered" in self.settle().cli("check", node)
