"""A proxy that can damage a replica's link, and what the replication tests share."""

import contextlib
import select
import socket
import threading

from servers import LOOPBACK
from waiting import wait_until

# A primary's PING moves its offset, at a moment that the test does not choose.
NO_PINGS = {"repl_ping_replica_period": 10**9}


class Proxy:
    """Carries connections to `target`, from an address that `source` can reach."""

    def __init__(self, source, target):
        link = getattr(source, "link", None)
        self.host = link.client_address if link else LOOPBACK
        self.target = target.host, target.port
        self.listener = socket.create_server((self.host, 0))
        self.port = self.listener.getsockname()[1]
        self.refusing = False  # new connections are closed at once
        self._budget = None
        self._spending = threading.Lock()
        self.damage = None  # a function that the target's next bytes pass through
        self._sockets = []
        self._threads = []
        self._acceptor = self._spawn(self._accept)

    @property
    def budget(self):
        """How many more of the target's bytes may pass; None for any number."""
        return self._budget

    @budget.setter
    def budget(self, count):
        with self._spending:
            self._budget = count

    @staticmethod
    def _spawn(function, *arguments):
        thread = threading.Thread(target=function, args=arguments)
        thread.start()
        return thread

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                try:
                    if self.refusing:
                        raise ConnectionRefusedError
                    far = socket.create_connection(self.target, timeout=1)
                except OSError:
                    near.close()
                    continue
                for end in near, far:
                    end.settimeout(None)
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets += near, far
                self._threads.append(self._spawn(self._carry, near, far))

    def _receive(self, far):
        """None if the budget is spent."""
        with self._spending:
            if self._budget == 0:
                return None
            data = far.recv(min(self._budget or 1 << 16, 1 << 16))
            if self._budget:
                self._budget -= len(data)
        if damage := self.damage:
            self.damage = None
            return damage(data)
        return data

    def _carry(self, near, far):
        with near, far, contextlib.suppress(OSError):
            while True:
                for source in select.select([near] + [far] * (self.budget != 0), [], [], 0.01)[0]:
                    data = self._receive(far) if source is far else near.recv(1 << 16)
                    if data == b"":
                        return
                    if data:
                        (near if source is far else far).sendall(data)

    def cut(self):
        while self._sockets:
            with contextlib.suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self.listener.close()
        self.cut()
        for thread in self._threads:
            thread.join()


def field(client, name):
    return client.info("replication", "stats").get(name)


def offset(client):
    return int(field(client, "master_repl_offset"))


def sync_counts(primary):
    """Full and partial."""
    return int(field(primary, "sync_full")), int(field(primary, "sync_partial_ok"))


def wait_link(replica, status="up"):
    wait_until(lambda: field(replica, "master_link_status") == status, f"the link to be {status}")


def follow(replica, server):
    assert replica("REPLICAOF", server.host, server.port) == "OK"
    wait_link(replica)


def catch_up(primary, *replicas):
    def place(client):
        info = client.info("replication")
        return (info["master_replid"], info["master_repl_offset"],
                info.get("master_link_status", "up"))

    wait_until(lambda: all(place(replica) == place(primary) for replica in replicas),
               "the replicas to catch up")


def assert_same_data(primary, *replicas):
    catch_up(primary, *replicas)
    digest = primary("DEBUG DIGEST")
    assert len(digest) == 40
    assert [replica("DEBUG DIGEST") for replica in replicas] == [digest] * len(replicas)
