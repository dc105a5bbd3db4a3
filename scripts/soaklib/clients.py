"""The load: clients that follow the agents to the primary, as an application's would."""

import contextlib
import random
import re
import threading
import time
from collections.abc import Iterator, Sequence

from benchlib.group import BYTES, NAME, PORT, SENTINEL_PORT, Connection, Group, ask
from benchlib.settings import BenchError

from . import mix

LEDGER_DB = "1"
REPLY_SECONDS = 3
RETRY_SECONDS = 0.02
TURNS_PER_CONNECTION = 200
MIX_CLIENTS = 4
MIX_BATCH = 10
LEDGER_WRITES_PER_SECOND = 30
# What a failover or a full cache may answer.
PASSING_ERROR = re.compile("-(EXECABORT .* because of: )?"
                           "(LOADING|MASTERDOWN|NOREPLICAS|OOM|READONLY|UNBLOCKED) ")


class Client(threading.Thread):
    """Takes turns at a steady pace, and connects again after each error and every so often."""

    database = "0"

    def __init__(self, group: Group, seed: int, turns_per_second: float) -> None:
        super().__init__(daemon=True)
        self.rng = random.Random(seed)
        self.commands = 0
        self.failure: Exception | None = None
        self.allowed, self.stopping = threading.Event(), threading.Event()
        self.connected = threading.Lock()
        self._group, self._period = group, 1 / turns_per_second

    def take_turn(self, connection: Connection) -> int:
        """Returns the number of commands answered."""
        raise NotImplementedError

    def run(self) -> None:
        while not self.failure and not self.stopping.wait(RETRY_SECONDS):
            try:
                with self.connected:
                    if self.allowed.is_set():
                        self._visit()
            except OSError as error:
                if str(error).startswith("-") and not PASSING_ERROR.match(str(error)):
                    self.failure = error
            except Exception as error:
                self.failure = error

    def _visit(self) -> None:
        agent = self.rng.choice(self._group.hosts).address
        primary = ask(agent, SENTINEL_PORT, f"SENTINEL GET-MASTER-ADDR-BY-NAME {NAME}")[0]
        with contextlib.closing(Connection(primary, PORT, REPLY_SECONDS)) as connection:
            connection.ask(f"SELECT {self.database}")
            for _ in range(TURNS_PER_CONNECTION):
                due = time.monotonic() + self._period
                self.commands += self.take_turn(connection)
                if self.stopping.wait(due - time.monotonic()) or not self.allowed.is_set():
                    return


class Mixer(Client):
    def take_turn(self, connection: Connection) -> int:
        batch: list[list[str]] = []
        while len(batch) < MIX_BATCH:
            batch += mix.draw(self.rng)
        return len(connection.pipeline(batch))


class Ledger(Client):
    """Each write sets a new bit in all of its keys. They never expire, so none is evicted."""

    database = LEDGER_DB

    def __init__(self, group: Group, seed: int, keys: Sequence[str], write: str) -> None:
        super().__init__(group, seed, LEDGER_WRITES_PER_SECOND)
        self.keys, self._write = keys, write
        self.acknowledged: list[int] = []
        self._sent = 0

    def take_turn(self, connection: Connection) -> int:
        bit, self._sent = self._sent, self._sent + 1
        commands = [command.split() for command in self._write.format(*self.keys, bit).split(";")]
        connection.pipeline(commands)
        self.acknowledged.append(bit)
        return len(commands)

    def check(self, values: Sequence[str]) -> None:
        """Takes what a node holds under the keys."""
        bits = values[0].encode(BYTES).ljust(self._sent // 8 + 1, b"\0")
        lost = [bit for bit in self.acknowledged if not bits[bit // 8] & (0x80 >> bit % 8)]
        if lost:
            raise BenchError(f"{self.keys[0]} lost {len(lost)} acknowledged writes: {lost[:20]}")
        if len(set(values)) > 1:
            raise BenchError(f"{' and '.join(self.keys)} differ, though each write is to both")


LEDGERS = {
    ("alone",): "SETBIT {0} {1} 1",
    ("multi:1", "multi:2"): "MULTI; SETBIT {0} {2} 1; SETBIT {1} {2} 1; EXEC",
    ("script:1", "script:2"):
        "EVAL redis.call('setbit',KEYS[1],ARGV[2],1)"
        "redis.call('setbit',ARGV[1],ARGV[2],1) 1 {0} {1} {2}",
}


class Load:
    def __init__(self, group: Group, seed: int, rate: int) -> None:
        rng = random.Random(seed)
        self.ledgers = [Ledger(group, rng.getrandbits(64), *each) for each in LEDGERS.items()]
        self._clients = [*self.ledgers, *(
            Mixer(group, rng.getrandbits(64), rate / MIX_CLIENTS / MIX_BATCH)
            for _ in range(MIX_CLIENTS))]

    def __enter__(self) -> "Load":
        for client in self._clients:
            client.allowed.set()
            client.start()
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients:
            client.stopping.set()
        for client in self._clients:
            client.join()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Meanwhile no client has a connection."""
        for client in self._clients:
            client.allowed.clear()
        with contextlib.ExitStack() as disconnected:
            for client in self._clients:
                disconnected.enter_context(client.connected)
            yield
        for client in self._clients:
            client.allowed.set()

    def commands(self) -> int:
        return sum(client.commands for client in self._clients)

    def acknowledged(self) -> list[int]:
        return [len(ledger.acknowledged) for ledger in self.ledgers]

    def check_clients(self) -> None:
        for client in self._clients:
            if client.failure:
                raise BenchError(f"a client got {client.failure!r}") from client.failure
