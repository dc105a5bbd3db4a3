from differential import Family, integer
from differential.generator import YEAR_2100

EXPIRY = "EX seconds|PX milliseconds|EXAT unix_seconds|PXAT unix_milliseconds"
CONDITION = "IFEQ word|IFNE word|IFDEQ digest|IFDNE digest"


def msetex(g):
    return ["MSETEX", *g.counted("{key value}", 2),
            *g.expand(f"[NX|XX] [{EXPIRY}|KEEPTTL] [XX|GET|]")]


def operands(words, *options):
    return [after for word, after in zip(words, words[1:]) if word.upper() in options]


def stores_expired_keys(words):
    """DBSIZE would then depend on when each server clears them away."""
    return any(0 < integer([time], 0) < YEAR_2100 * unit
               for option, unit in [(b"EXAT", 1), (b"PXAT", 1000)]
               for time in operands(words, option))


def gets_two_replies(words):
    """Redis answers both the GET and the malformed digest."""
    return b"GET" in map(bytes.upper, words) and any(
        len(digest) != 16 for digest in operands(words, b"IFDEQ", b"IFDNE"))


FAMILY = Family(
    type="string",
    create="SET key value",
    inspect=("GET key",),
    commands=[
        "SET key (value|word|int)",
        f"SET key (value|word) [NX|XX|{CONDITION}] [GET] [{EXPIRY}|KEEPTTL]",
        f"SET key word {{NX|XX|GET|KEEPTTL|PERSIST|{CONDITION}|{EXPIRY}}}",
        "(SETNX|GETSET|APPEND) key (value|word)",
        "(SETEX key seconds|PSETEX key milliseconds) value",
        "(GET|GET|STRLEN|GETDEL|DIGEST|PTTL) key",
        f"GETEX key [{EXPIRY}|PERSIST] [EX seconds|PERSIST|KEEPTTL|NX||]",
        f"DELEX key [{CONDITION}]",
        "MGET {key}",
        "(MSET|MSETNX) {key value}",
        msetex,
        "(GETRANGE|SUBSTR) key (index|int) (index|int)",
        "SETRANGE key (count|int) value",
        "(INCR|DECR) key",
        "(INCRBY|DECRBY) key int",
        "INCRBYFLOAT key float",
        f"INCREX key [BYINT int] [SATURATE] [LBOUND int] [UBOUND int] [{EXPIRY}|PERSIST] [ENX]",
        f"INCREX key BYFLOAT float [SATURATE] [LBOUND float] [UBOUND float] [{EXPIRY}]",
        "INCREX key {BYINT int|BYFLOAT float|SATURATE|LBOUND float|UBOUND int|PERSIST|ENX"
        "|EX seconds}",
        "LCS key key [LEN|IDX|IDX] [MINMATCHLEN index] [WITHMATCHLEN] [IDX||]",
    ],
    terms={
        "word": ["a", "b", "7", "abcabba", "cbabac"],
        # The first two are the digests of "a".
        "digest": ["e6c632b61e964e1f", "E6C632B61E964E1F", "0123456789abcdef", "z" * 16, "e6c6"],
    },
    reject={"SETRANGE": lambda words: 10**5 < integer(words, 2) < 2**29,
            "MSETEX": stores_expired_keys, "SET": gets_two_replies},
)
