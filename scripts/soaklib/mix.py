"""Commands of every type, on a bounded set of keys. None of them is meant to fail."""

import random
import shlex

KEYS_PER_TYPE = 200
CACHE_KEYS = 100_000
CACHE_SHARE = 0.1
VALUE_BYTES = (0, 8, 40, 70, 300)
CACHE_VALUE_BYTES = (100, 1000, 4000, 20_000, 70_000)

# {a} and {b} number keys, {m} and {n} members. Commands that a semicolon joins are sent together.
TEMPLATES = """
SET string:{a} {value}
SET string:{a} {value} PX {brief}
MSET string:{a} {value} string:{b} {n}
MGET string:{a} string:{b} cache:{cached}
SETRANGE string:{a} {n} {value}
GETDEL string:{a}
GETEX string:{a} EX 3600
INCRBY number:{a} {n}
INCRBYFLOAT float:{a} 0.{n}
SETBIT bitmap:{a} {n} 1 ; BITCOUNT bitmap:{a}
BITFIELD bitmap:{a} INCRBY u8 {m} {n}
BITOP XOR bitmap:{a} bitmap:{a} bitmap:{b}
PFADD visitors:{a} {m} {value}
PFMERGE visitors:{a} visitors:{b} ; PFCOUNT visitors:{a}
RPUSH list:{a} {value} {m} {n} ; LTRIM list:{a} -300 -1
LMOVE list:{a} list:{b} LEFT RIGHT
BLMOVE list:{a} list:{b} RIGHT LEFT 0.005
LMPOP 2 list:{a} list:{b} LEFT COUNT 2
LREM list:{a} 1 {m} ; LRANGE list:{a} 0 20
SORT list:{a} ALPHA LIMIT 0 10 GET string:* STORE sorted:{b}
HSET hash:{a} f{m} {value} f{n} {m}
HINCRBY hash:{a} count {n} ; HDEL hash:{a} f{m}
HSETEX hash:{a} PX {brief} FIELDS 1 f{m} {value}
HRANDFIELD hash:{a} 5 WITHVALUES ; HSCAN hash:{a} 0
SADD set:{a} {m} {n} m{m}
SPOP set:{a} ; SMOVE set:{a} set:{b} {m}
SUNIONSTORE set:{a} set:{a} set:{b}
SINTERCARD 2 set:{a} set:{b}
ZADD zset:{a} {n} m{m} {m} m{n}
ZINCRBY zset:{a} 0.{n} m{m} ; ZRANGE zset:{a} 0 10 WITHSCORES
ZUNIONSTORE zset:{a} 2 zset:{a} zset:{b} AGGREGATE MAX
BZPOPMIN zset:{a} zset:{b} 0.005
GEOADD places:{a} 13.{m} 52.{n} m{m} ; GEOSEARCH places:{a} FROMLONLAT 13 52 BYRADIUS 50 km
XADD stream:{a} MAXLEN ~ 100 * f {value} ; XRANGE stream:{a} - + COUNT 5
EVAL "if redis.call('exists', KEYS[1]) == 0 or #redis.call('xinfo', 'groups', KEYS[1]) == 0 then \
      redis.call('xgroup', 'create', KEYS[1], 'g', 0, 'mkstream') end \
      local read = redis.call('xreadgroup', 'group', 'g', ARGV[1], 'streams', KEYS[1], '>') \
      return read and redis.call('xack', KEYS[1], 'g', read[1][2][1][1])" 1 stream:{a} c{b}
EVAL "return redis.call('hset', 'hash:' .. ARGV[1], 'json', cjson.encode(ARGV))" 0 {a} {n}
EVAL "local dump = redis.call('dump', KEYS[1]) \
      return dump and redis.call('restore', KEYS[2], 0, dump, 'replace')" 2 zset:{a} zset:{b}
MULTI ; DECR number:{a} ; INCR number:{b} ; SADD set:{a} {n} ; EXEC
WATCH number:{a} ; MULTI ; SET number:{a} {n} ; EXEC
COPY hash:{a} copy:{b} REPLACE
EXPIRE hash:{a} 3600 ; EXPIRE zset:{a} 3600 ; PERSIST set:{a}
PEXPIRE set:{a} {brief}
UNLINK list:{a} copy:{a}
SCAN 0 COUNT 20 ; RANDOMKEY
PUBLISH news:{a} {value}
CLIENT TRACKING ON ; GET string:{a} ; CLIENT TRACKING OFF
"""
CACHE_FILL = "SET cache:{cached} {page} EX 3600"


def _parse(template: str) -> list[list[str]]:
    return [shlex.split(command) for command in template.split(" ; ")]


_STEPS = [_parse(line) for line in TEMPLATES.strip().splitlines()]
_CACHE_STEP = _parse(CACHE_FILL)


def _text(rng: random.Random, sizes: tuple[int, ...]) -> str:
    return rng.randbytes(rng.choice(sizes) // 2).hex()


def draw(rng: random.Random) -> list[list[str]]:
    """One command, or a few that belong together."""
    fills_cache = rng.random() < CACHE_SHARE
    first, second = rng.sample(range(KEYS_PER_TYPE), 2)
    fields = {"a": first, "b": second, "m": rng.randrange(600), "n": rng.randrange(600),
              "brief": rng.randint(1, 300), "cached": rng.randrange(CACHE_KEYS),
              "value": _text(rng, VALUE_BYTES),
              "page": _text(rng, CACHE_VALUE_BYTES) if fills_cache else ""}
    step = _CACHE_STEP if fills_cache else rng.choice(_STEPS)
    return [[word.format_map(fields) for word in command] for command in step]
