"""Runs the same commands on two servers, and explains the first difference."""

import dataclasses
import re
import time

from resp import Error, arguments, encode

from .family import all_families, rule_for
from .generator import Generator
from .replies import same

ROUND_COMMANDS = 400
DATABASES = 16
SHRINK_SECONDS = 5


@dataclasses.dataclass
class Difference:
    index: int
    command: list
    ours: object
    theirs: object


def quote(words):
    """The command as redis-cli would read it."""
    def escape(match):
        return b"\\x%02x" % match[0][0]

    def quote_word(word):
        plain = re.fullmatch(rb"[!#-&(-~]+", word)
        return word if plain else b'"%b"' % re.sub(rb"[^ !#-\[\]-~]", escape, word)

    return b" ".join(map(quote_word, words)).decode()


def normalise(words, reply):
    normaliser = rule_for("normalise", words)
    return normaliser(reply, words) if normaliser and not isinstance(reply, Error) else reply


def normalise_all(commands, replies):
    """Normalises each reply, and each element of EXEC's as the command that it answers."""
    queued = []
    for words, reply in zip(commands, replies):
        if reply == "QUEUED":
            queued.append(words)
            yield reply
        elif words[0].upper() == b"EXEC" and type(reply) is list and len(reply) == len(queued):
            yield list(map(normalise, queued, reply))
        else:
            if words[0].upper() == b"MULTI" and reply == "OK":
                queued = []
            yield normalise(words, reply)


def first_difference(results):
    """Each result is a command, Shrike's outcome and Redis's."""
    return next((Difference(index, *result) for index, result in enumerate(results)
                 if not same(*result[1:])), None)


class Comparison:
    def __init__(self, node, reference, protocol):
        self.servers = node, reference
        self.protocol = protocol

    def check(self, commands, context=""):
        """From empty servers, both must give the same replies and end with the same data."""
        __tracebackhide__ = True
        commands = [arguments(command) for command in commands]
        difference = self._run(commands)
        if difference:
            commands, difference = self._shrink(commands, difference)
            raise AssertionError("\n".join([
                f"Shrike differs from Redis in RESP{self.protocol}{context}:",
                *(f"    {quote(words)}" for words in commands[:difference.index]),
                f"  > {quote(difference.command)}",
                f"  Shrike: {difference.ours!r:.2000}",
                f"  Redis:  {difference.theirs!r:.2000}"]))

    def check_random(self, family_names, seed, rounds):
        __tracebackhide__ = True
        for round_seed in range(seed, seed + rounds):
            commands = Generator(round_seed).sequence(family_names, ROUND_COMMANDS)
            self.check(commands, f" (--seed {round_seed})")

    def _run(self, commands):
        difference = self._exchange([[b"FLUSHALL"], *commands])
        if difference:
            return dataclasses.replace(difference, index=difference.index - 1)
        difference = self._exchange(self._inspection())
        return difference and dataclasses.replace(difference, index=len(commands))

    def _exchange(self, commands):
        request = b"".join(map(encode, commands))
        with self.servers[0].client(self.protocol) as ours, \
                self.servers[1].client(self.protocol) as theirs:
            ours.send_raw(request)
            theirs.send_raw(request)
            replies = [normalise_all(commands, iter(client.reply, ...))
                       for client in (ours, theirs)]
            # Every reply is read, so that no command is still running in the next exchange.
            results = list(zip(commands, *replies))
        return first_difference(results)

    def _inspection(self):
        """Commands that read all the data that the reference holds."""
        readers = {family.type: family.inspect for family in all_families().values()}
        commands = []
        with self.servers[1].client() as client:
            used = client.info("keyspace")
            for database in range(DATABASES):
                commands += [["SELECT", database], ["DBSIZE"]]
                if f"db{database}" not in used:
                    continue
                keys = client.pipeline([["SELECT", database], ["KEYS", "*"]])[1]
                for key, kind in zip(keys, client.pipeline(["TYPE", key] for key in keys)):
                    commands += [[key if word == "key" else word for word in reader.split()]
                                 for reader in ("TYPE key", "PTTL key", *readers.get(kind, ()))]
        return [arguments(command) for command in commands]

    def _shrink(self, commands, difference):
        """Drops ever smaller runs of commands, for as long as some difference remains."""
        commands = commands[:difference.index + 1]
        deadline = time.monotonic() + SHRINK_SECONDS
        size = len(commands)
        while size > 1:
            size, start = (size + 1) // 2, 0
            while start < len(commands) and time.monotonic() < deadline:
                shorter = commands[:start] + commands[start + size:]
                found = self._run(shorter)
                if found and found.command == difference.command:
                    commands, difference = shorter, found
                else:
                    start += size
        return commands, difference


class EventComparison(Comparison):
    """Compares the keyspace events of each command instead of its reply."""

    def _run(self, commands):
        results = zip(commands, *(self._events(server, commands) for server in self.servers))
        return first_difference(results)

    def _events(self, server, commands):
        with server.client(self.protocol) as client, server.client() as listener:
            assert client.pipeline(["FLUSHALL", "CONFIG SET notify-keyspace-events EAnoc"]) == \
                ["OK", "OK"]
            listener("PSUBSCRIBE __keyevent@* marker")
            listener.reply()
            client.pipeline(part for index, words in enumerate(commands)
                            for part in (words, ["PUBLISH", "marker", index]))
            with server.client() as closer:
                closer("PUBLISH marker end")
            events, pending = [[] for _ in commands], []
            end = [b"pmessage", b"marker", b"marker", b"end"]
            for *_, channel, message in iter(listener.reply, end):
                if channel == b"marker":
                    events[int(message)], pending = pending, []
                else:
                    pending.append((channel, message))
            return events
