from differential import (Family, huge_sample, near, scanned, shape, unordered, unordered_pairs,
                          wrapping_cursor)

TIME = "EX seconds|PX milliseconds|EXAT unix_seconds|PXAT unix_milliseconds|EX 0"
CONDITION = "[NX|XX|GT|LT]"


def many_pairs(g):
    return [word for _ in range(g.choice([20, 200, 500]))
            for word in (f"f{g.randrange(900)}", g.randrange(1000))]


FAMILY = Family(
    type="hash",
    create="HSET key {field short}",
    inspect=("HGETALL key", "HEXPIRETIME key FIELDS 6 a b c d 1 f1"),
    commands=[
        "(HSET|HMSET) key {field short}",
        "HSET key ({member value}|many_pairs|{field short})",
        "HSETNX key field short",
        "HDEL key ({field}|many_pairs)",
        "(HGET|HEXISTS|HSTRLEN) key field",
        "HMGET key ({field}|many_pairs)",
        "(HLEN|HKEYS|HVALS|HGETALL) key",
        "HINCRBY key field int",
        "HINCRBYFLOAT key field float",
        "HRANDFIELD key [(index|int) [WITHVALUES]]",
        "HSCAN key 0 [MATCH pattern] COUNT 100000",
        ("HSCAN key 0 NOVALUES MATCH 'a' COUNT 100000",),
        f"(HEXPIRE key (seconds|0)|HPEXPIRE key milliseconds) {CONDITION} fields",
        f"(HEXPIREAT key unix_seconds|HPEXPIREAT key unix_milliseconds) {CONDITION} fields",
        f"HEXPIREAT key unix_seconds {CONDITION} fields {CONDITION}",
        "(HTTL|HPTTL|HEXPIRETIME|HPEXPIRETIME) key fields",
        "(HPERSIST|HGETDEL) key fields",
        f"HGETEX key [{TIME}|PERSIST] fields",
        f"HSETEX key [FNX|FXX] [{TIME}|KEEPTTL] pairs",
        f"(HGETEX key fields|HSETEX key pairs) {{{TIME}|KEEPTTL|PERSIST|FNX|FIELDS}}",
    ],
    terms={
        "field": [*"aabbcd", 1, "f1", ""],
        "short": ["", "x", "some text", 0, 7, -300, "2.5", 2**63 - 1],
        "many_pairs": many_pairs,
        "fields": lambda g: ["FIELDS", *g.counted("{field}")],
        "pairs": lambda g: ["FIELDS", *g.counted("{field short}", 2)],
    },
    normalise={
        "HKEYS": unordered, "HVALS": unordered, "HGETALL": unordered_pairs,
        "HRANDFIELD": shape, "HSCAN": scanned(unordered_pairs),
        "HTTL": near(5), "HEXPIRETIME": near(5), "HPTTL": near(5000), "HPEXPIRETIME": near(5000),
    },
    reject={"HRANDFIELD": huge_sample, "HSCAN": wrapping_cursor},
)
