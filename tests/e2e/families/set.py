from differential import Family, huge_sample, scanned, shape, unordered, wrapping_cursor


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
    },
    normalise={
        **dict.fromkeys(["SMEMBERS", "SINTER", "SUNION", "SDIFF"], unordered),
        "SRANDMEMBER": shape, "SPOP": shape, "SSCAN": scanned(unordered),
    },
    reject={"SRANDMEMBER": huge_sample, "SSCAN": wrapping_cursor},
)
