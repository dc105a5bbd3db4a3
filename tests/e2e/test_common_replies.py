"""Replies that are the same from Redis 7.0 on, so that they are compared with any reference."""

import pytest

from differential.engine import Comparison

SESSIONS = {
    "strings": """SET k v; GET k; GET none; SET k w NX; SET k w XX GET; APPEND k xyz; STRLEN k;
        GETRANGE k 1 -2; SETRANGE k 6 end; GET k; INCR k; INCRBY n 7; DECR n; INCRBYFLOAT n 0.5;
        MSET a 1 b 2; MSETNX b 3 c 4; MGET a b c; GETDEL a; SET k; SET k v EX 0; SET k v NX XX;
        SET big 9223372036854775807; INCR big; SETBIT bits 9 1; BITCOUNT bits; BITPOS bits 1""",
    "keys": """MSET a 1 b 2; EXISTS a a none; TYPE a; TYPE none; RENAME a c; RENAME none d;
        RENAMENX b c; COPY b d; TTL b; TTL none; EXPIREAT b 4102444800; EXPIRETIME b; PERSIST b;
        EXPIRE b soon; EXPIRE d -1; KEYS c; MOVE c 1; SELECT 99; DEL b none; DBSIZE""",
    "lists": """RPUSH l a b c d; LPUSH l z; LRANGE l 0 -1; LINDEX l 9; LSET l 9 x; LPOS l c;
        LINSERT l BEFORE b y; LREM l 0 y; LMOVE l m LEFT RIGHT; LPOP l 2; LPOP none 2; GET l;
        BLPOP none l 1; LMPOP 2 none m LEFT; LTRIM l 1 0; EXISTS l""",
    "hashes": """HSET h a 1 b 2; HGET h a; HMGET h b none; HSETNX h a 3; HINCRBY h a 4; HLEN h;
        HGETALL h; HDEL h a none; HEXISTS h a; HSET h odd; LPUSH h x""",
    "sets": """SADD s 1 2 3; SADD t 3 4; SISMEMBER s 2; SMISMEMBER s 1 9; SINTER s t; SCARD s;
        SUNIONSTORE u s t; SDIFF s t; SMOVE s t 1; SREM s 2 9; SMEMBERS s; SPOP none""",
    "sorted sets": """ZADD z 1 a 2.5 b 3 c; ZADD z nan a; ZADD z GT CH 0 a 4 c; ZSCORE z b;
        ZINCRBY z 1 a; ZRANGE z 0 -1 WITHSCORES; ZRANGE z (2 +inf BYSCORE; ZRANK z c;
        ZCOUNT z -inf 3; ZUNIONSTORE y 2 z z WEIGHTS 1 2; ZPOPMIN z; ZREM z b; ZCARD z""",
    "transactions": """EXEC; MULTI; SET k v; INCR k; GET k; EXEC; MULTI; GET; EXEC;
        WATCH k; SET k w; MULTI; DEL k; EXEC; MULTI; DEL k; DISCARD; GET k""",
}


class RepliesOnly(Comparison):
    """Inspecting the final data takes newer commands."""

    def _inspection(self):
        return []


@pytest.mark.parametrize("protocol", [2, 3], ids=["resp2", "resp3"])
def test_common_commands(node, redis, protocol):
    for name, session in SESSIONS.items():
        commands = [command.split() for command in session.split(";")]
        RepliesOnly(node, redis, protocol).check(commands, f", {name}")
