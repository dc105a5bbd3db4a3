import hashlib

from differential import Family, unordered

SCALARS = ["nil", "true", "false", "0", "7.9", "-7.9", "-33", "128", "65536", "2^32", "-2^40",
           "0.1", "1.5", "2^53", "''", "'x'", "'a b'", "'\\0\\255'", "'12'", "string.rep('ab', 40)",
           "KEYS[1]", "ARGV[1]", "#KEYS", "#ARGV"]
TAGGED = ["{ok='fine'}", "{err='MY error'}", "{double=2.5}", "{big_number='123'}", "{map={a=1}}",
          "{set={a=true}}", "{verbatim_string={format='txt', string='x'}}", "{1, ok='both'}",
          "redis.error_reply('oops')", "redis.status_reply('fine')", "{[2]=1}", "{err=1}"]
CALLS = ["'GET', KEYS[1]", "'SET', KEYS[1], ARGV[1]", "'INCRBY', KEYS[1], 3", "'DEL', KEYS[1]",
         "'SET', 'script:0', 2.5", "'APPEND', ARGV[1], 'x'", "'MGET', unpack(KEYS)", "'PING'",
         "'RPUSH', KEYS[1], unpack(ARGV)", "'LRANGE', KEYS[1], 0, -1", "'BLPOP', KEYS[1], 0",
         "'TYPE', KEYS[1]", "'SELECT', 1", "'SELECT', 99", "'MULTI'", "'NOTHING'", "'GET'"]
FORMATS = ["b", "B", "h", "H", "i", "I", "l", "L", "i3", "I5", "f", "d", "x", "s", "c2", "Bc0",
           "<", ">", "!", "!4"]
SHEBANGS = [""] * 6 + ["#!lua\n", "#!lua flags=no-writes\n", "#!lua flags=allow-oom,what\n"]
KNOWN = ["return KEYS", "return redis.call('INCR', KEYS[1])", "return {ARGV[1], 1}"]


def value(g, depth=2):
    if depth and g.random() < 0.35:
        length = g.randrange(12 if depth == 2 else 4)
        return "{%s}" % ", ".join(value(g, depth - 1) for _ in range(length))
    return g.choice(SCALARS if g.random() < 0.8 else TAGGED)


def command(g):
    return f"redis.{g.choice(['call', 'pcall'])}({g.choice(CALLS)})"


def packing(g):
    layout = "".join(g.choices(FORMATS, k=g.randint(1, 4)))
    packed = f"struct.pack('{layout}', {', '.join(g.choices(['2', '-3', '300', '1.5'], k=8))})"
    return g.choice([packed, f"{{struct.unpack('{layout}', {packed})}}",
                     f"struct.size('{layout}')"])


def expression(g):
    scalars = ", ".join(g.choices(SCALARS, k=g.randint(1, 20)))
    return g.choice([
        value(g), value(g), command(g), command(g), f"{{{command(g)}, {command(g)}}}", packing(g),
        f"{{pcall(function() return {command(g)} end)}}",
        f"cmsgpack.pack({value(g)}, {{{scalars}}})",
        f"{{cmsgpack.unpack(cmsgpack.pack({scalars}))}}",
        f"cjson.encode({{{scalars}}})",
        f"cjson.decode(cjson.encode({value(g)}))",
        f"error({g.choice(SCALARS[:15])})",
        f"redis.sha1hex({g.choice(SCALARS)})",
    ])


def body(g):
    return g.choice(["", "", "redis.setresp(3) "]) + "return " + expression(g)


def library(g):
    flags = g.choice(["", "'no-writes'", "'allow-oom', 'no-cluster'"])
    return (f"#!lua name=lib{g.randrange(2)}\nredis.register_function{{flags={{{flags}}}, "
            f"function_name='f{g.randrange(3)}', callback=function(KEYS, ARGV) {body(g)} end}}")


def breaks_the_protocol(words):
    """Redis quotes an unknown argument of FUNCTION LIST with its line breaks."""
    return b"LIST" in map(bytes.upper, words[:2]) and any(
        b"\n" in word or b"\r" in word for word in words)


FAMILY = Family(
    commands=[
        *["(EVAL|EVAL|EVAL_RO) script arguments"] * 6,
        "(EVALSHA|EVALSHA_RO) digest arguments",
        "(SCRIPT LOAD known|EVAL known arguments|SCRIPT EXISTS {digest})",
        "(FCALL|FCALL_RO) function arguments",
        "FUNCTION LOAD [REPLACE] library",
        "FUNCTION (LIST [LIBRARYNAME '*1'] [WITHCODE]|STATS|DELETE 'lib0'|KILL)",
        lambda g: g.expand("(SCRIPT|FUNCTION) FLUSH [SYNC|ASYNC]" if g.random() < 0.2
                           else "SCRIPT KILL"),
    ],
    terms={
        "script": lambda g: g.choice(SHEBANGS) + body(g),
        "arguments": lambda g: g.expand("(0|1 key|1 key|2 key key) [value] [key]"),
        "known": KNOWN,
        "digest": [hashlib.sha1(source.encode()).hexdigest() for source in KNOWN],
        "function": ["f0", "f1", "F2"],
        "library": library,
    },
    normalise={"FUNCTION LIST": unordered},
    reject={"FUNCTION": breaks_the_protocol},
)
