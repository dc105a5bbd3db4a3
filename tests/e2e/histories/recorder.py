"""Random clients that contend for a few keys, and note what they see and when."""

import concurrent.futures
import itertools
import random
import threading
import time

from resp import NULL_ARRAY, encode

from .checker import Operation
from .model import only_reads

# Each of four lcores owns one of the strings.
STRINGS = [b"s0", b"s1", b"s2", b"s3"]
LISTS = [b"l0", b"l1", b"l2"]
# Without this at the end, nothing would show that the last writes were lost.
READ_ALL = [("MGET", *STRINGS), *(("LRANGE", key, 0, -1) for key in LISTS)]
BLOCK_SECONDS = 0.002
# An ordinary command is over before another lcore can get in its way. Some are therefore widened,
# by repeating their arguments or by pausing between a script's calls.
REPEATS = 60
PAUSES = [f"for _ = 1, {turns} do end" for turns in (0, 10_000, 10_000, 200_000)]


class Author:
    """Draws commands in the model's form. No two of them write the same value."""

    def __init__(self, rng, client):
        self.rng = rng
        self._values = (b"%d.%d" % (client, number) for number in itertools.count())

    def _pairs(self, keys):
        return [word for key in keys for word in (key, next(self._values))]

    def simple(self, repeats=1):
        first, second = self.rng.sample(STRINGS, 2)
        source, target = self.rng.sample(LISTS, 2)
        return self.rng.choice([
            lambda: ("MGET", *STRINGS),
            lambda: ("MGET", first, second),
            lambda: ("EXISTS", *[first, second, source] * repeats),
            lambda: ("GETSET", *self._pairs([first])),
            lambda: ("MSET", *self._pairs([first, second] * repeats)),
            lambda: ("MSETNX", *self._pairs([first, second])),
            lambda: ("DEL", first, second),
            lambda: ("RENAME", first, second),
            lambda: ("COPY", first, second, "REPLACE"),
            lambda: ("LPUSH", source, next(self._values)),
            # Lists would otherwise grow, and a pop would seldom have to wait.
            lambda: ("DEL", source, target),
            lambda: ("LRANGE", source, 0, -1),
            lambda: ("LMOVE", source, target, "RIGHT", "LEFT"),
            lambda: ("BLMOVE", source, target, "RIGHT", "LEFT", BLOCK_SECONDS),
            lambda: ("BRPOP", source, target, BLOCK_SECONDS),
        ])()

    def _script(self):
        """Of any commands; of reads; or of one-key commands, which can run without the token."""
        keys = self.rng.sample(STRINGS, 3)
        return "SCRIPT", self.rng.choice([
            [command for command in (self.simple() for _ in range(self.rng.randint(2, 4)))
             if command[0] not in ("BLMOVE", "BRPOP")],
            [("GET", key) for key in keys],
            [("GET", keys[0]), ("GETSET", *self._pairs(keys[1:2])),
             ("LPUSH", self.rng.choice(LISTS), next(self._values)),
             ("GETSET", *self._pairs(keys[1:2]))],
        ])

    def _transaction(self):
        parts = [self.simple(REPEATS), self.rng.choice([self.simple, self._script])(),
                 self.simple()]
        return "EXEC", parts

    def _watch(self):
        return "WATCH", *self.rng.sample(STRINGS + LISTS, 2)

    def draw(self):
        """One operation, or two. A lone WATCH lasts until the client's next transaction."""
        return self.rng.choices([
            lambda: [self.simple(self.rng.choice([1, REPEATS]))],
            lambda: [self._script()],
            lambda: [self._transaction()],
            lambda: [self._watch(), self._transaction()],
            lambda: [self._watch()],
            lambda: [("FLUSHDB",)],
        ], weights=[60, 20, 10, 10, 3, 1])[0]()

    def _evaluation(self, script):
        """It declares all of its keys, some of them, or none."""
        share = self.rng.choice([1, 1, 0.5, 0])
        keys = [key for key in STRINGS + LISTS
                if any(key in command for command in script[1]) and self.rng.random() < share]
        arguments = []

        def name(word):
            if word in keys:
                return f"KEYS[{keys.index(word) + 1}]"
            arguments.append(word)
            return f"ARGV[{len(arguments)}]"

        calls = [f"r[#r + 1] = redis.{'pcall' if verb == 'RENAME' else 'call'}"
                 f"('{verb}', {', '.join(map(name, words))})" for verb, *words in script[1]]
        entry = self.rng.choice(["EVAL", "EVAL_RO"]) if only_reads(script) else "EVAL"
        body = f" {self.rng.choice(PAUSES)} ".join(calls)
        return [entry, f"local r = {{}} {body} return r", len(keys), *keys, *arguments]

    def requests(self, command):
        """What is sent for it. The last reply is the operation's."""
        if command[0] == "EXEC":
            return ["MULTI", *(self.requests(part)[0] for part in command[1]), "EXEC"]
        return [self._evaluation(command) if command[0] == "SCRIPT" else command]


def _plain(reply):
    if isinstance(reply, list):
        return list(map(_plain, reply))
    return None if reply == NULL_ARRAY else reply


def _pipeline(author, commands):
    """Its bytes, and for each operation its command and number of replies."""
    requests = list(map(author.requests, commands))
    return (b"".join(map(encode, itertools.chain(*requests))),
            list(zip(commands, map(len, requests))))


def _plan(author, length):
    pipelines = []
    while length > 0:
        commands = [command for _ in range(author.rng.choice([1, 1, 2, 4]))
                    for command in author.draw()]
        pipelines.append(_pipeline(author, commands))
        length -= len(commands)
    return pipelines


def _perform(client, pipelines):
    operations = []
    for data, expected in pipelines:
        sent = time.monotonic_ns()
        client.send_raw(data)
        for command, count in expected:
            reply = [client.reply() for _ in range(count)][-1]
            operations.append(Operation(command, _plain(reply), sent, time.monotonic_ns()))
    return operations


def record(clients, seed, length):
    """Empties the server, gives each client about that many operations, and reads what is left."""
    for client in clients:
        assert client("UNWATCH") == "OK"
    assert clients[0]("FLUSHALL") == "OK"
    authors = [Author(random.Random(f"{seed} {number}"), number) for number in range(len(clients))]
    plans = [_plan(author, length) for author in authors]
    start = threading.Barrier(len(clients))

    def race(client, plan):
        start.wait()
        return _perform(client, plan)

    with concurrent.futures.ThreadPoolExecutor(len(clients)) as pool:
        history = list(pool.map(race, clients, plans))
    history[0] += _perform(clients[0], [_pipeline(authors[0], READ_ALL)])
    return history
