from differential import Family, integer, shape, unordered


def scanned(normaliser):
    """For a scan whose COUNT covers the whole value, unless the command was damaged."""
    def normalise(reply, words):
        whole = words[2] == b"0" and words[-2:] == [b"COUNT", b"100000"]
        return [reply[0], normaliser(reply[1])] if whole else len(reply)
    return normalise


def wrapping_cursor(words):
    """Redis reads a cursor below the 64-bit range as a positive one."""
    return integer(words, 2) < -2**63


def huge_sample(words):
    return -2**63 < integer(words, 2) < -1000


def several_keys(g):
    keys = g.expand("{key}")
    return [len(keys), *keys]


def number(g):
    """Of every width, but mostly among a few hundred, so that sets overlap."""
    return g.randrange(-100, 600) if g.random() < 0.97 else g.choice([-1, 1]) << g.randrange(63)


FAMILY = Family(
    type="set",
    create="SADD key ({member}|{number})",
    inspect=("SMEMBERS key",),
    commands=[
        "SADD key ({member}|{number})",
        "SADD key ({number}|numbers|words)",
        "SREM key ({member}|numbers|words)",
        "SMOVE key (key|same_key) (member|number)",
        "SCARD key",
        "SISMEMBER key (member|number)",
        "SMISMEMBER key ({member|number}|numbers)",
        "SMEMBERS key",
        "SRANDMEMBER key [index|int]",
        ("SPOP key [count|int]", "SCARD same_key", "DEL same_key"),
        "SSCAN key 0 [MATCH pattern] COUNT 100000",
        "(SINTER|SUNION|SDIFF) {key} [{key} {key}]",
        "(SINTERSTORE|SUNIONSTORE|SDIFFSTORE) key {key} [{key}]",
        "SINTERCARD keys [LIMIT (count|int)]",
    ],
    terms={
        "number": number,
        "numbers": lambda g: [number(g) for _ in range(g.choice([20, 100, 500]))],
        "words": lambda g: [f"w{g.randrange(200)}" for _ in range(g.choice([20, 100, 150]))],
        "keys": several_keys,
    },
    normalise={
        **dict.fromkeys(["SMEMBERS", "SINTER", "SUNION", "SDIFF"], unordered),
        "SRANDMEMBER": shape, "SPOP": shape, "SSCAN": scanned(unordered),
    },
    reject={"SRANDMEMBER": huge_sample, "SSCAN": wrapping_cursor},
)
