from differential import Family, integer

END = "(LEFT|RIGHT)"


def element(g):
    """Mostly few values, so that searches find them; now and then one that fills a chunk."""
    if g.random() < 0.04:
        return "x" * g.choice([127, 128, 253, 900, 3000, 9000])
    return g.term(g.choice(["member", "member", "value"]))


FAMILY = Family(
    type="list",
    create="RPUSH key {element}",
    inspect=("LRANGE key 0 -1",),
    commands=[
        "(LPUSH|RPUSH) key {element}",
        "(LPUSH|RPUSH) key (many|element)",
        "(LPUSHX|RPUSHX) key {element}",
        "(LPOP|RPOP) key [count|int]",
        "LLEN key",
        "LINDEX key (index|int)",
        "LSET key (index|int) element",
        "LRANGE key (index|int) (index|int)",
        "LTRIM key (count|index) (index|int)",
        "LINSERT key (BEFORE|AFTER) member element",
        "LREM key index member",
        "LPOS key member [RANK index] [COUNT count] [MAXLEN (count|int)]",
        f"LMOVE key (key|same_key) {END} {END}",
        "RPOPLPUSH key key",
        f"LMPOP keys {END} [COUNT count]",
        # Inside MULTI nothing blocks.
        ("MULTI", "(BLPOP|BRPOP) {key} timeout", f"BLMPOP timeout keys {END} [COUNT count]",
         "EXEC"),
        ("MULTI", f"BLMOVE key key {END} {END} timeout", "BRPOPLPUSH key key timeout", "EXEC"),
    ],
    terms={
        "element": element,
        "many": lambda g: [element(g) for _ in range(g.randrange(20, 90))],
        # Brief or invalid, because shrinking a failure may take the MULTI away.
        "timeout": ["0.001", "1e-3", "0.0001", ".002", "0.01", -1, "soon", "inf", 2**63 - 1, ""],
    },
    # Redis keeps only the low 32 bits of LSET's index.
    reject={"LSET": lambda words: 2**31 <= abs(integer(words, 2)) <= 2**63},
)
