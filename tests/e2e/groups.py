"""Sentinel groups: data nodes and agents, each of them Shrike or stock Redis."""

import os
import signal

from resp import Client, Error, as_dict
from servers import VARIANTS, Node, Redis, reserved_port
from waiting import STALL_MS, wait_until

NAME = "cache"
DOWN_AFTER_MS = STALL_MS + 500


def as_text(reply):
    return {name.decode(): value.decode() for name, value in as_dict(reply).items()}


def ask(server, *words):
    """One command on a new connection, since a failover closes the old ones."""
    try:
        with Client(server.connect(dial_seconds=5)) as client:
            if getattr(server, "password", None):
                client("AUTH", server.password)
            return client(*words)
    except OSError:
        return None


def replication(node):
    text = ask(node, "INFO", "replication")
    lines = text.decode().splitlines() if isinstance(text, bytes) else []
    return dict(line.split(":", 1) for line in lines if ":" in line)


def follows(replica, primary):
    state = replication(replica)
    return (state.get("master_host"), state.get("master_port"), state.get("master_link_status")) \
        == (primary.host, str(primary.port), "up")


def make_patient(primary):
    """No stall now takes a replica out of its in-sync set, or makes it refuse commands.

    Failovers stay quick, since the lease that a successor outwaits follows from its own timeout.
    """
    timeout_ms = max(primary.settings.get("replica-ack-timeout", 0), STALL_MS + 500)
    ask(primary, "CONFIG", "SET", "replica-ack-timeout", timeout_ms)


def serves(node, count):
    state = replication(node)
    return (state.get("in_sync_state"), state.get("in_sync_nodes")) == ("serving", str(count))


def await_set(primary, count):
    """Waits until it serves with an in-sync set of that size, which no stall will shrink."""
    make_patient(primary)
    wait_until(lambda: serves(primary, count), f"an in-sync set of {count}")
    return primary


def pause(server):
    """Returns once every thread has stopped: on a busy machine, that can take a while."""
    server.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, server.process.pid, os.WSTOPPED | os.WNOWAIT)


def resume(server):
    server.process.send_signal(signal.SIGCONT)


class Agent:
    """The sentinel port of a process, which may also be a data node."""

    def __init__(self, server, port):
        self.server = server
        self.host = server.host
        self.port = port
        self.password = getattr(server, "password", None)

    connect = Node.connect

    def __call__(self, *words):
        return ask(self, *words)

    def members(self, kind):
        reply = self("SENTINEL", kind, NAME)
        return [] if not reply or isinstance(reply, Error) else list(map(as_text, reply))

    def state(self):
        return as_text(self("SENTINEL", "MASTER", NAME))

    def names(self, node, name=NAME):
        return self("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name) \
            == [node.host.encode(), b"%d" % node.port]

    def events(self):
        """The events in its log so far, as (name, payload)."""
        messages = (line.split(" ", 6)[-1] for line in self.server.log().splitlines())
        return [tuple(text.split(" ", 1)) for text in messages if text[:1] in ("+", "-")]

    def event_names(self):
        return [event[0] for event in self.events()]

    def await_event(self, name):
        wait_until(lambda: name in self.event_names(), f"the event {name}")


class Group:
    """The first node is the primary. Add nodes and agents, then settle()."""

    def __init__(self, tmp_path_factory, cleanup, lab):
        self.folder = lambda: tmp_path_factory.mktemp("group")
        self.cleanup = cleanup
        self.lab = lab
        self.nodes = []
        self.agents = []
        self.quorum = 2
        self.down_after_ms = DOWN_AFTER_MS
        self.failover_timeout_ms = 5000
        self.lines = ""

    def sentinel_conf(self, primary):
        return (f"sentinel monitor {NAME} {primary.host} {primary.port} {self.quorum}\n"
                f"sentinel down-after-milliseconds {NAME} {self.down_after_ms}\n"
                f"sentinel failover-timeout {NAME} {self.failover_timeout_ms}\n{self.lines}")

    def _start(self, server, conf):
        server.password = server.settings.get("requirepass")
        server.conf_path.write_text(conf)
        self.cleanup.callback(server.close)
        self.cleanup.callback(lambda: server.running() and resume(server))
        server.start()

    def _enlist(self, server, port):
        self.agents.append(agent := Agent(server, port))
        # Its own stall would stop it from acting for half a minute, and a replica's would make it
        # redial, and pass that replica over meanwhile. Only Shrike has the second period.
        agent("SENTINEL", "DEBUG", "tilt-trigger", 600_000)
        agent("SENTINEL", "DEBUG", "min-link-reconnect-period", DOWN_AFTER_MS)
        return agent

    def add_node(self, stock=False, agent=False, variant=VARIANTS["sockets-1"], **settings):
        """With `agent`, a Shrike node embeds one."""
        if agent:
            settings["sentinel_port"] = self.cleanup.enter_context(reserved_port())
        settings = {"repl_diskless_sync_delay": 0, "enable_debug_command": "yes", **settings}
        node = (Redis(self.folder(), **settings) if stock
                else Node(self.folder(), variant, self.lab, **settings))
        self.nodes.append(node)
        primary = self.nodes[0]
        self._start(node, f"replicaof {primary.host} {primary.port}\n" * (node is not primary)
                    + self.sentinel_conf(primary) * agent)
        if agent:
            node.agent = self._enlist(node, settings["sentinel_port"])
        return node

    def add_agent(self, stock=False, conf=None, **settings):
        """An agent in a process of its own."""
        settings = {**settings, "save": None, "sentinel": []}
        server = (Redis(self.folder(), **settings) if stock
                  else Node(self.folder(), VARIANTS["sockets-1"], self.lab, **settings))
        self._start(server, self.sentinel_conf(self.nodes[0]) if conf is None else conf)
        return self._enlist(server, server.port)

    def await_replicas(self):
        wait_until(lambda: all(follows(node, self.nodes[0]) for node in self.nodes[1:]),
                   "the replicas to synchronise")

    def settle(self):
        """Waits until every agent is in touch with every replica and every other agent."""
        def knows_all(agent):
            replicas = [replica for replica in agent.members("REPLICAS")
                        if (replica["flags"], replica["master-link-status"]) == ("slave", "ok")]
            peers = [peer for peer in agent.members("SENTINELS") if peer["flags"] == "sentinel"]
            return (len(replicas), len(peers)) == (len(self.nodes) - 1, len(self.agents) - 1)

        wait_until(lambda: all(map(knows_all, self.agents)), "the agents to find everyone")
        return self

    def await_failover(self, old):
        """Waits until the running agents agree on another primary, and returns it."""
        def agreed():
            agents = [agent for agent in self.agents if agent.server.running()]
            return next((node for node in self.nodes
                         if node is not old and all(agent.names(node) for agent in agents)), None)

        return wait_until(agreed, "a new primary")
