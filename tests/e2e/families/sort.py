from differential import Family

# Other families' keys would bring ties, whose order is not defined, so these are its own.
NUMBERS = "(SORT|SORT_RO) numbers [BY weight] [LIMIT index index] [{GET get}] [ASC|DESC]"


def source(g, prefix):
    return f"sorted:{prefix}:{g.choice(['list', 'set', 'zset'])}"


def fill(prefix, term):
    def command(g):
        key = source(g, prefix)
        members = [g.term(term) for _ in range(g.choice([1, 4, 40]))]
        if key.endswith("zset"):
            return ["ZADD", key, *(word for m in members for word in (g.term("index"), m))]
        return ["RPUSH" if key.endswith("list") else "SADD", key, *members]
    return command


def is_undefined(words):
    """Damage may leave a set unsorted, or weights that tie as text."""
    upper = [word.upper() for word in words]
    by = [words[i + 1] for i in range(len(words) - 1) if upper[i] == b"BY"]
    if len(words) < 2 or not by:
        return False
    if any(b"*" not in pattern for pattern in by):
        return words[1].endswith(b":set")
    return b"ALPHA" in upper


FAMILY = Family(
    commands=[
        fill("numbers", "number"),
        fill("words", "word"),
        lambda g: ["SET", f"w:{g.term('number')}", g.term("number")],
        lambda g: ["HSET", f"h:{g.term('number')}:", g.choice("fg"), g.term("number")],
        "DEL (numbers|words)",
        NUMBERS,
        NUMBERS,
        "(SORT|SORT_RO) (numbers|words|key) [ALPHA] [DESC] [LIMIT int int]",
        "SORT (numbers|words) [ALPHA] [BY 'none'] [LIMIT index index] [GET get] [DESC] STORE out",
        "SORT numbers BY weight [{GET get}] STORE (out|key)",
        "SORT_RO (numbers|words) BY 'none' [DESC] [LIMIT index index] [GET get]",
    ],
    terms={
        "numbers": lambda g: source(g, "numbers"),
        "words": lambda g: source(g, "words"),
        "out": ["sorted:out"],
        "key": ["sorted:out", "sorted:none", "w:1", "h:1:"],
        "number": lambda g: g.choice([g.term("index"), g.term("index"), g.term("int"),
                                      g.term("float"), g.choice(["-0", "inf", "1e1"])]),
        "word": lambda g: "".join(g.choices(["a", "b", "1", "a long prefix"], k=g.randrange(5))),
        "weight": ["w:*", "h:*:->f", "h:*:->g", "h:*:", "w:*->f"],
        "get": ["#", "w:*", "h:*:->f", "h:*:->", "w:1", "*"],
    },
    reject={"SORT": is_undefined, "SORT_RO": is_undefined},
)
