"""What the commands mean when they run one at a time."""

import dataclasses

from resp import Error


@dataclasses.dataclass(frozen=True)
class State:
    values: frozenset = frozenset()  # Of (key, bytes or a tuple of them).
    watches: frozenset = frozenset()  # Of (client, key).
    spoiled: frozenset = frozenset()  # The clients whose next EXEC fails.


class Machine:
    """Has a method for each command. ("SCRIPT", commands) and ("EXEC", commands) run several."""

    def __init__(self, state, client):
        self.values, self.watches, self.spoiled = dict(state.values), state.watches, state.spoiled
        self.client = client

    def state(self):
        return State(frozenset(self.values.items()), self.watches, self.spoiled)

    def run(self, command):
        return getattr(self, f"do_{command[0].lower()}")(*command[1:])

    def store(self, key, value):
        """An empty value removes the key."""
        if value:
            self.values[key] = value
        elif not self.values.pop(key, None):
            return
        if self.watches:
            self.spoiled |= {client for client, watched in self.watches if watched == key}

    def items(self, key):
        return self.values.get(key, ())

    def do_script(self, commands):
        return [self.run(command) for command in commands]

    def do_watch(self, *keys):
        self.watches |= {(self.client, key) for key in keys}
        return "OK"

    def do_exec(self, commands):
        is_spoiled = self.client in self.spoiled
        self.watches = frozenset(watch for watch in self.watches if watch[0] != self.client)
        self.spoiled -= {self.client}
        return None if is_spoiled else self.do_script(commands)

    def do_get(self, key):
        return self.values.get(key)

    def do_mget(self, *keys):
        return list(map(self.do_get, keys))

    def do_exists(self, *keys):
        return sum(key in self.values for key in keys)

    def do_getset(self, key, value):
        old = self.values.get(key)
        self.store(key, value)
        return old

    def do_mset(self, *pairs):
        for key, value in dict(zip(pairs[::2], pairs[1::2])).items():
            self.store(key, value)
        return "OK"

    def do_msetnx(self, *pairs):
        if self.do_exists(*pairs[::2]):
            return 0
        self.do_mset(*pairs)
        return 1

    def do_del(self, *keys):
        count = self.do_exists(*set(keys))
        for key in keys:
            self.store(key, None)
        return count

    def do_flushdb(self):
        self.do_del(*self.values)
        return "OK"

    def do_copy(self, source, target, _replace):
        if source not in self.values:
            return 0
        self.store(target, self.values[source])
        return 1

    def do_rename(self, source, target):
        if not self.do_copy(source, target, "REPLACE"):
            return Error("ERR no such key")
        self.store(source, None)
        return "OK"

    def do_lrange(self, key, _first, _last):
        """Of the whole list."""
        return list(self.items(key))

    def do_lpush(self, key, *items):
        self.store(key, items[::-1] + self.items(key))
        return len(self.items(key))

    def _pop(self, key):
        items = self.items(key)
        self.store(key, items[:-1])
        return items[-1]

    def do_brpop(self, *keys_and_timeout):
        """One that timed out has found nothing at some moment; one that was woken ran late."""
        key = next((key for key in keys_and_timeout[:-1] if key in self.values), None)
        return key and [key, self._pop(key)]

    def do_lmove(self, source, target, _right, _left, _timeout=None):
        if source not in self.values:
            return None
        self.do_lpush(target, item := self._pop(source))
        return item

    do_blmove = do_lmove


def apply(state, client, command):
    """The reply, and the next state."""
    machine = Machine(state, client)
    return machine.run(command), machine.state()


READS = {"GET", "MGET", "EXISTS", "LRANGE"}


def only_reads(command):
    return command[0] in READS or (command[0] == "SCRIPT" and all(map(only_reads, command[1])))
