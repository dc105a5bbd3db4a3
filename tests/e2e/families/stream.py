from differential import Family, integer
from resp import as_dict

REFERENCES = "[KEEPREF|DELREF|ACKED]"
TRIM = "(MAXLEN [=|~] length|MINID [=|~] id|MAXLEN ~ length LIMIT length)"
# Longer than any round, so that only released or backdated entries are idle enough.
IDLE = "(0|0|3600000)"
CLOCK_FIELDS = {b"idle", b"inactive", b"seen-time", b"active-time"}


def next_id(g):
    """Mostly rising, as a stream needs, and close to the ids that other commands pick."""
    g.stream_time = getattr(g, "stream_time", 0) + g.choice([0, 0, 1])
    return f"{g.stream_time}-{g.choice(['*', '*', '*', '*', 0, 3])}"


def some_id(g):
    time = g.randint(0, getattr(g, "stream_time", 0) + 1)
    return g.choice([time, time, f"{time}-0", f"{time}-1"])


def sources(start):
    def term(g):
        keys = sorted({g.key() for _ in range(g.choice([1, 1, 2]))})
        return ["STREAMS", *keys, *(g.expand(start)[0] for _ in keys)]
    return term


def timeless_pending(rows):
    return [[*row[:-2], row[-2] < 0, row[-1]] for row in rows]


def timeless_info(reply, _words=None):
    """Leaves out times, and the shape of the index."""
    if not isinstance(reply, (list, dict)) or not reply or not (
            isinstance(reply, dict) or reply[0] in (b"length", b"name")):
        return [timeless_info(item) for item in reply] if type(reply) is list else reply
    fields = as_dict(reply)
    for name, value in fields.items():
        if name in CLOCK_FIELDS:
            fields[name] = value < 0
        elif name == b"pending" and isinstance(value, list):
            fields[name] = timeless_pending(value)
        elif name in (b"groups", b"consumers"):
            fields[name] = timeless_info(value)
    fields.pop(b"radix-tree-nodes", None)
    return type(reply).__name__, fields


def timeless_read(reply, _words):
    """With CLAIM, each entry's third member is its idle time."""
    parts = reply.items() if isinstance(reply, dict) else reply or []
    for _key, entries in parts:
        for entry in entries:
            del entry[2:3]
    return reply


def short_idle(*places):
    return lambda words: any(0 < integer(words, at) < 3600000 for at in places)


def short_claim(words):
    upper = [word.upper() for word in words]
    return b"CLAIM" in upper and short_idle(upper.index(b"CLAIM") + 1)(words)


FAMILY = Family(
    type="stream",
    create="XADD key '0-*' field value",
    inspect=("XINFO STREAM key FULL COUNT 0",),
    commands=[
        *["XADD key next_id fields"] * 8,
        f"XADD key [NOMKSTREAM] {REFERENCES} [{TRIM}] next_id fields",
        "XADD key (IDMP member member|IDMPAUTO member) next_id fields",
        f"XTRIM key {TRIM} {REFERENCES}",
        "XLEN key",
        "XRANGE key (-|bound) (+|bound) [COUNT count]",
        "XREVRANGE key (+|bound) (-|bound) [COUNT count]",
        "XDEL key {id}",
        f"XDELEX key {REFERENCES} counted_ids",
        f"XACKDEL key group {REFERENCES} counted_ids",
        "XSETID key next_plain_id [ENTRIESADDED length] [MAXDELETEDID id]",
        "XCFGSET key [IDMP-DURATION int] [IDMP-MAXSIZE int]",
        "XIDMPRECORD key member member '0-0'",
        "XREAD [COUNT count] read_sources",
        *["XGROUP CREATE key group (0|0|id|$) [MKSTREAM] [ENTRIESREAD count]"] * 2,
        "XGROUP (SETID key group (id|$) [ENTRIESREAD count]|DESTROY key group)",
        "XGROUP (CREATECONSUMER|DELCONSUMER) key group consumer",
        *["XREADGROUP GROUP group consumer [COUNT count] [NOACK|COUNT 3] group_sources"] * 3,
        f"XREADGROUP GROUP group consumer [COUNT count] CLAIM {IDLE} group_sources",
        "XACK key group {id}",
        "XNACK key group (SILENT|FAIL|FATAL) counted_ids [RETRYCOUNT count] [FORCE]",
        f"XPENDING key group [[IDLE {IDLE}] (-|bound) (+|bound) count [consumer]]",
        f"XCLAIM key group consumer {IDLE} {{id}} [TIME count|IDLE 7200000] [RETRYCOUNT count] "
        "[FORCE] [JUSTID] [LASTID id]",
        f"XAUTOCLAIM key group consumer {IDLE} (-|bound) [COUNT count] [JUSTID]",
        "XINFO (STREAM key [FULL [COUNT count]]|GROUPS key|CONSUMERS key group)",
    ],
    terms={
        "field": ["F", "F", "F", 7, ""],
        "fields": lambda g: g.expand("(F value|F value|F long|{field value})"),
        # A few of these fill a block.
        "long": lambda g: "x" * g.randrange(500, 2500),
        "next_id": next_id,
        "next_plain_id": lambda g: next_id(g).replace("*", "1"),
        "id": some_id,
        "bound": lambda g: g.choice(["", "", "("]) + str(some_id(g)),
        "length": lambda g: g.randrange(20),
        "counted_ids": lambda g: ["IDS", *g.counted("{id}")],
        "group": ["g", "g", "g", "h"],
        "consumer": ["a", "b", "STREAMS"],
        "read_sources": sources("(id|id|$|+)"),
        "group_sources": sources("(>|>|>|id)"),
    },
    normalise={
        "XINFO": timeless_info,
        "XREADGROUP": timeless_read,
        "XPENDING": lambda reply, words: timeless_pending(reply) if len(words) > 3 else reply,
    },
    reject={
        "XADD": lambda words: b"*" in words[2:],
        "XCLAIM": short_idle(4),
        "XAUTOCLAIM": short_idle(4),
        "XPENDING": lambda words: b"IDLE" in words and short_idle(4)(words),
        "XREADGROUP": short_claim,
        # Beside these small ids a receipt has run out already, and goes at the next sweep.
        "XIDMPRECORD": lambda words: words[-1] != b"0-0",
    },
)
