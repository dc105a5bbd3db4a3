from differential import Family, near, shape, unordered

FAMILY = Family(
    commands=[
        "SET (key|any_key) value [EX seconds]",
        "(DEL|UNLINK) any_key [key]",
        "(EXISTS|TOUCH) {any_key}",
        "(TYPE|TTL|PTTL|EXPIRETIME|PEXPIRETIME|PERSIST) any_key",
        "(RENAME|RENAMENX) any_key any_key",
        "COPY any_key any_key [DB database] [REPLACE]",
        "MOVE any_key database",
        "(EXPIRE any_key (seconds|seconds|-5)|PEXPIRE any_key milliseconds) [when] [when]",
        "(EXPIREAT any_key unix_seconds|PEXPIREAT any_key unix_milliseconds) [when] [when]",
        ("PEXPIREAT any_key unix_milliseconds", "EXPIREAT same_key unix_seconds when"),
        "(KEYS pattern|DBSIZE|RANDOMKEY)",
        ("SCAN 0 COUNT 1000000 [MATCH pattern] [TYPE (STRING|'string'|'list'|'junk')]",),
        "OBJECT (REFCOUNT|IDLETIME|FREQ|ENCODING) any_key",
        "(SELECT (0|0|database)|SWAPDB database database)",
        lambda g: g.expand("(FLUSHDB|FLUSHALL) [SYNC|ASYNC]" if g.random() < 0.1 else "DBSIZE"),
    ],
    terms={"database": [0, 0, 1, 15, 16], "when": ["NX", "XX", "GT", "LT"]},
    normalise={
        "TTL": near(60), "EXPIRETIME": near(60), "PTTL": near(60_000), "PEXPIRETIME": near(60_000),
        "KEYS": unordered,
        "SCAN": lambda reply, _: [reply[0], unordered(reply[1])],
        "RANDOMKEY": shape,
        "OBJECT REFCOUNT": shape, "OBJECT IDLETIME": shape, "OBJECT ENCODING": shape,
    },
)
