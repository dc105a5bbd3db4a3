from differential import Family, integer, shape, unordered_pairs

LIMIT = "[LIMIT index index]"
COMBINING = "[AGGREGATE (SUM|MIN|MAX|COUNT)]"


def crowd(g, score):
    """Enough members that two or three such commands pass the packed form's limit."""
    return [word for _ in range(g.randrange(20, 140))
            for word in (g.term(score), g.choice(["", "n"]) + str(g.randrange(300)))]


def inputs(g):
    return g.counted("{key|key|key|set_key}")


def weighted_inputs(g):
    count, *keys = inputs(g)
    return [count, *keys, "WEIGHTS", *(g.term("score") for _ in keys)]


def whole_scan(reply, words):
    return unordered_pairs(reply[1]) if words[2] == b"0" and reply[0] == b"0" else None


FAMILY = Family(
    type="zset",
    create="ZADD key {float member}",
    inspect=("ZRANGE key 0 -1 WITHSCORES",),
    commands=[
        "ZADD key {score member}",
        "ZADD key [NX|XX] [GT|LT] [CH] {score member}",
        "ZADD key [NX|XX] [GT|LT] INCR score member",
        "ZADD key [XX|CH] crowd",
        "ZINCRBY key score member",
        "ZREM key {member|count}",
        "ZCARD key",
        "ZSCORE key member",
        "ZMSCORE key {member}",
        "(ZRANK|ZREVRANK) key (member|count) [WITHSCORE]",
        "ZRANGE key (index|int) (index|int) [REV] [WITHSCORES]",
        f"ZRANGE key bound bound BYSCORE [REV] {LIMIT} [WITHSCORES]",
        "ZREVRANGE key (index|int) (index|int) [WITHSCORES]",
        f"(ZRANGEBYSCORE|ZREVRANGEBYSCORE) key bound bound [WITHSCORES] {LIMIT}",
        f"ZRANGESTORE key key (index int|bound bound BYSCORE {LIMIT}) [REV]",
        "(ZCOUNT|ZREMRANGEBYSCORE) key bound bound",
        "ZREMRANGEBYRANK key (index|int) (index|int)",
        "(ZPOPMIN|ZPOPMAX) key [count|int]",
        "ZMPOP inputs (MIN|MAX) [COUNT count]",
        ("MULTI", "(BZPOPMIN|BZPOPMAX) {key} timeout",
         "BZMPOP timeout inputs (MIN|MAX) [COUNT count]", "EXEC"),
        f"(ZUNION|ZINTER) (inputs|weighted_inputs) {COMBINING} [WITHSCORES]",
        f"(ZUNIONSTORE|ZINTERSTORE) key (inputs|weighted_inputs) {COMBINING}",
        "ZDIFF inputs [WITHSCORES]",
        "ZDIFFSTORE key inputs",
        "ZINTERCARD inputs [LIMIT index]",
        "ZRANDMEMBER key [(index|int) [WITHSCORES]]",
        "ZSCAN key 0 COUNT 100000 [MATCH pattern]",
        # Ranges of names mean something only where all scores are equal, so they have their keys.
        ("ZADD level_key (level_crowd|{0 member})",),
        f"(ZRANGEBYLEX|ZREVRANGEBYLEX) level_key name name {LIMIT}",
        f"(ZRANGE|ZRANGESTORE key) level_key name name BYLEX [REV] {LIMIT}",
        "(ZLEXCOUNT|ZREMRANGEBYLEX) level_key name name",
    ],
    terms={
        "score": lambda g: g.choice([
            g.term("float"), g.term("index"), g.term("int"), repr(g.uniform(-9, 9)),
            g.choice(["inf", "-inf", "1e300", "1e23", 2**62, "1e-7", "2147483.648"])]),
        "zero": [0],
        "bound": lambda g: g.choice(["", "", "("]) + str(g.term("score")),
        "name": ["-", "+", "-", "+", "[", "(", "[a", "(a", "[d", "(g", "[1", "(30", "[n15", "(n2"],
        "crowd": lambda g: crowd(g, "score"),
        "level_crowd": lambda g: crowd(g, "zero"),
        "level_key": ["level:0", "level:1"],
        "set_key": lambda g: g.key("set"),
        "inputs": inputs,
        "weighted_inputs": weighted_inputs,
        # Brief or invalid, because shrinking a failure may take the MULTI away.
        "timeout": ["0.001", "0.01", -1, "soon"],
    },
    normalise={"ZRANDMEMBER": shape, "ZSCAN": whole_scan},
    reject={
        "ZRANDMEMBER": lambda words: integer(words, 2) < -1000,
        # Cursors differ, so only a scan that ends in one call can be compared.
        "ZSCAN": lambda words: len(words) > 2 and not (
            words[2:4] == [b"0", b"COUNT"] and not 0 < integer(words, 4) < 1000),
    },
)
