"""A server that many tests use in turn, each finding it as new."""

import contextlib

from resp import Client, as_dict
from waiting import wait_until

CLEAN_UP = ["CLIENT UNPAUSE", "CLIENT KILL TYPE normal", "CLIENT KILL TYPE pubsub", "SCRIPT FLUSH",
            "FUNCTION FLUSH", "ACL LOG RESET", "SLOWLOG RESET", "LATENCY RESET",
            "DEBUG SET-ACTIVE-EXPIRE 1", "FLUSHALL"]


def settings_of(client):
    settings, users = client.pipeline(["CONFIG GET *", "ACL LIST"])
    return as_dict(settings), users


def is_at_rest(client):
    """Closed clients and flushed data are freed a moment after the reply."""
    info = client.info("clients", "memory")
    return (info["connected_clients"], info["lazyfree_pending_objects"]) == ("1", "0")


class SharedServer:
    def __init__(self, create):
        """create(*kind) returns a server that has not been started."""
        self._create = create
        self._server = self._kind = self._initial_settings = None

    def acquire(self, *kind):
        if kind != self._kind:
            self.close()
        if not self._server:
            self._start(kind)
        return self._server

    def _start(self, kind):
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._server, self._kind = self._create(*kind), kind
            self._server.start()
            with self._server.client() as client:
                self._initial_settings = settings_of(client)
                client.hang_up()
            on_failure.pop_all()

    def release(self):
        """Undoes what the test did; where that fails, the next test gets a new server."""
        clean = False
        try:
            self._server.close_clients()
            clean = self._reset()
        except ConnectionError:
            pass
        finally:
            if not clean:
                self.close()

    def _reset(self):
        if not self._server.running():
            return False
        with Client(self._server.connect()) as client:
            if client.pipeline(CLEAN_UP)[-1] != "OK":
                return False
            wait_until(lambda: is_at_rest(client), "what the test left to be freed")
            client("CONFIG RESETSTAT")
            initial, current = self._initial_settings[0], settings_of(client)[0]
            client.pipeline(["CONFIG", "SET", name, value] for name, value in initial.items()
                            if current.get(name) != value)
            restored = settings_of(client) == self._initial_settings
            client.hang_up()
            return restored

    def close(self):
        server, self._server, self._kind = self._server, None, None
        if server:
            server.close()
