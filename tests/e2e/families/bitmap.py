from differential import Family, integer

READ = "GET field offset"
WRITE = "SET field offset amount|INCRBY field offset amount|OVERFLOW (WRAP|SAT|FAIL)"


def is_far(words, index):
    return 10**6 < integer(words, index) < 2**32


def writes_far(words):
    return any(word.upper() in (b"SET", b"INCRBY") and is_far(words, index + 2)
               for index, word in enumerate(words))


def saturates_wrongly(words):
    """Redis takes the most negative numbers for positive ones when SET saturates."""
    upper = [word.upper() for word in words]
    return b"SAT" in upper and any(word == b"SET" and integer(words, index + 3) < -2**62
                                   for index, word in enumerate(upper))


FAMILY = Family(
    create="SET key bits",
    commands=[
        "SET key (bits|value)",
        "SETBIT key position (0|1)",
        "GETBIT key position",
        "BITCOUNT key [edge edge [BYTE|BIT]]",
        "BITPOS key (0|1) [edge [edge [BYTE|BIT]]]",
        "BITPOS key (0|1) edge edge BIT",
        "BITOP (AND|OR|XOR|DIFF|DIFF1|ANDOR|ONE) key {key}",
        "BITOP NOT key key",
        f"BITFIELD key {{{READ}|{WRITE}}} [{WRITE}]",
        f"BITFIELD_RO key {{{READ}}} [{WRITE}||]",
    ],
    terms={
        "bits": lambda g: b"".join(g.choice([b"\0" * n, b"\xff" * n, g.randbytes(n % 5)])
                                   for n in g.choices(range(100), k=g.randint(1, 3))),
        "position": lambda g: g.randrange(g.choice([16, 2000])),
        "edge": lambda g: g.choice([1, -1]) * g.randrange(g.choice([4, 40, 900])),
        "field": lambda g: g.choice("iu") + str(g.choice([1, 2, 5, 8, 16, 31, 33, 63, 64])),
        "offset": lambda g: g.choice(["", "", "#"]) + str(g.randrange(20)),
        "amount": lambda g: g.choice([1, -1]) * (2 ** g.randrange(64) - g.randrange(2)),
    },
    reject={"SETBIT": lambda words: is_far(words, 2),
            "BITFIELD": lambda words: writes_far(words) or saturates_wrongly(words)},
)
