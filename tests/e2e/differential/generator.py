"""Turns families into sequences of commands, some of them damaged."""

import random

from resp import arguments

from . import grammar
from .family import all_families, integer, rule_for

KEYS_PER_FAMILY = 5
FOREIGN_KEY_RATE = 0.06
DAMAGE_RATE = 0.2
DELETE_RATE = 0.02
YEAR_2100 = 4_102_444_800
HOUR_MS = 3_600_000

EDGE_NUMBERS = [0, 1, -1, 2, 2**31 - 1, 2**31, -2**31, 2**32, 2**53 + 1,
                2**63 - 1, 2**63, -2**63, -2**63 + 1, -2**63 - 1, 2**64 - 1, 2**64]
ODD_ARGUMENTS = ["", " ", "-", "+1", "01", "-0", " 1", "1 ", "1.5", "1e3", "0x10", "inf", "-inf",
                 "nan", "1e400", "(1", "*", "junk", "two\r\nlines", b"\xff\xfe"]

TERMS = {
    "key": lambda g: g.key(),
    "any_key": lambda g: g.key(g.choice(list(all_families()))),
    "same_key": lambda g: g.last_key,
    "keys": lambda g: g.counted("{key}"),
    "value": lambda g: g.choice(["", "a", "b", "hello", b"\0\xff\r\n", 0, 7, -12, "3.5",
                                 2**63 - 1, "v" * 70, g.randbytes(g.randrange(300))]),
    "member": [*"abcdefgh", "", 1, 2, 30, -4, b"\0\xff", "m" * 70],
    "int": lambda g: g.randint(-100, 100),
    "index": lambda g: g.randint(-8, 8),
    "count": lambda g: g.randint(0, 6),
    "float": [0, 1, -1, 2, "0.5", "-2.25", "3.0e3", "0.1", "1e-5", "12345.678"],
    "pattern": ["*", "?", "a*", "*1", "[a-d]", "[^a]*", "*:[0-2]", "\\a", "nothing"],
    # Lifetimes are long and hardly ever equal, so that no reply depends on the clock.
    "seconds": lambda g: g.randrange(10**5, 10**9),
    "milliseconds": lambda g: g.randrange(10**8, 10**12),
    "unix_seconds": lambda g: g.choice([1000, YEAR_2100, YEAR_2100 + 5000, YEAR_2100 + 9000]),
    "unix_milliseconds": lambda g: g.term("unix_seconds") * 1000 + g.choice([0, 499, 500]),
}

# Commands whose second argument is a lifetime, and options that one follows, with its unit in ms.
LIFETIME_COMMANDS = {b"SETEX": 1000, b"PSETEX": 1, b"EXPIRE": 1000, b"PEXPIRE": 1,
                     b"HEXPIRE": 1000, b"HPEXPIRE": 1}
LIFETIME_OPTIONS = {b"EX": 1000, b"PX": 1}


def depends_on_clock(words):
    """Whether the command sets a lifetime that is short, or that may tie with an earlier one."""
    upper = [word.upper() for word in words]
    lifetimes = [(integer(words, i + 1), LIFETIME_OPTIONS[word])
                 for i, word in enumerate(upper) if word in LIFETIME_OPTIONS]
    lifetimes.append((integer(words, 2), LIFETIME_COMMANDS.get(upper[0], 0)))
    compares = b"GT" in upper or b"LT" in upper
    return any(0 < amount * unit < HOUR_MS or (compares and unit and amount in EDGE_NUMBERS)
               for amount, unit in lifetimes)


def may_send(words):
    reject = rule_for("reject", words)
    return not depends_on_clock(words) and not (reject and reject(words))


class Generator(random.Random):
    """A seeded source of randomness that also knows keys, terms and templates."""

    family_name = ""
    last_key = ""

    def key(self, family_name=None):
        """Mostly one of the family's own keys, and now and then one of another type."""
        if not family_name:
            foreign = self.random() < FOREIGN_KEY_RATE
            family_name = self.choice(list(all_families())) if foreign else self.family_name
        self.last_key = f"{family_name}:{self.randrange(KEYS_PER_FAMILY)}"
        return self.last_key

    def term(self, name):
        source = all_families()[self.family_name].terms.get(name) or TERMS[name]
        return source(self) if callable(source) else self.choice(source)

    def expand(self, template):
        return grammar.expand(template, self, self.term)

    def counted(self, template, words_each=1):
        """A reading of the template, after the number of its items."""
        words = self.expand(template)
        return [len(words) // words_each, *words]

    def sequence(self, family_names, length):
        """Creates keys of every type, then draws commands from the named families."""
        commands = []
        for self.family_name, family in all_families().items():
            if family.create:
                commands += [arguments(self.expand(family.create)) for _ in range(3)]
        while len(commands) < length:
            self.family_name = self.choice(family_names)
            step = self._step()
            if all(map(may_send, step)):
                commands += step
        return commands

    def _step(self):
        if self.random() < DELETE_RATE:
            return [arguments(["DEL", self.key()])]
        source = self.choice(all_families()[self.family_name].commands)
        if isinstance(source, tuple):
            return [self._command(part) for part in source]
        words = self._command(source)
        return [self._damage(words) if self.random() < DAMAGE_RATE else words]

    def _command(self, source):
        return arguments(source(self) if callable(source) else self.expand(source))

    def _damage(self, words):
        name, *rest = words
        at = self.randrange(len(rest) or 1)
        before, target, after = rest[:at], rest[at:at + 1], rest[at + 1:]
        odd, edge = self.choice(ODD_ARGUMENTS), self.choice(EDGE_NUMBERS)
        return arguments([name] + self.choice([
            before,
            before + after,
            before + [odd] + after,
            before + [edge] + after,
            before + [edge] + after,
            before + [word.lower() for word in target] + after,
            before + after + target,
            rest + target + after,
            rest + [self.choice([odd, edge])],
        ]))
