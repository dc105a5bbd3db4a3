/* The names that have opcodes. This list is part of the stream's format: only ever add to its end.
 */
#include "log/record.h"

#define BOTH(upper, lower)                 \
	{ #upper, sizeof(#upper) - 1 },    \
	{                                  \
#lower, sizeof(#lower) - 1 \
	}

static const struct span names[] = {
	BOTH(SELECT, select),
	BOTH(MULTI, multi),
	BOTH(EXEC, exec),
	BOTH(PING, ping),
	BOTH(REPLCONF, replconf),
	BOTH(PUBLISH, publish),
	BOTH(SPUBLISH, spublish),
	BOTH(SET, set),
	BOTH(DEL, del),
	BOTH(UNLINK, unlink),
	BOTH(PEXPIREAT, pexpireat),
	BOTH(PERSIST, persist),
	BOTH(INCR, incr),
	BOTH(INCRBY, incrby),
	BOTH(DECR, decr),
	BOTH(DECRBY, decrby),
	BOTH(MSET, mset),
	BOTH(SETNX, setnx),
	BOTH(APPEND, append),
	BOTH(SETRANGE, setrange),
	BOTH(SETBIT, setbit),
	BOTH(BITFIELD, bitfield),
	BOTH(GETSET, getset),
	BOTH(HSET, hset),
	BOTH(HMSET, hmset),
	BOTH(HSETNX, hsetnx),
	BOTH(HDEL, hdel),
	BOTH(HINCRBY, hincrby),
	BOTH(HPEXPIREAT, hpexpireat),
	BOTH(HSETEX, hsetex),
	BOTH(LPUSH, lpush),
	BOTH(RPUSH, rpush),
	BOTH(LPOP, lpop),
	BOTH(RPOP, rpop),
	BOTH(LMOVE, lmove),
	BOTH(RPOPLPUSH, rpoplpush),
	BOTH(LREM, lrem),
	BOTH(LSET, lset),
	BOTH(LTRIM, ltrim),
	BOTH(SADD, sadd),
	BOTH(SREM, srem),
	BOTH(SMOVE, smove),
	BOTH(ZADD, zadd),
	BOTH(ZINCRBY, zincrby),
	BOTH(ZREM, zrem),
	BOTH(ZPOPMIN, zpopmin),
	BOTH(ZPOPMAX, zpopmax),
	BOTH(ZREMRANGEBYSCORE, zremrangebyscore),
	BOTH(ZREMRANGEBYRANK, zremrangebyrank),
	BOTH(XADD, xadd),
	BOTH(XACK, xack),
	BOTH(XCLAIM, xclaim),
	BOTH(XGROUP, xgroup),
	BOTH(XTRIM, xtrim),
	BOTH(XDEL, xdel),
	BOTH(PFADD, pfadd),
	BOTH(GEOADD, geoadd),
	BOTH(RENAME, rename),
	BOTH(RESTORE, restore),
	BOTH(MSETNX, msetnx),
	BOTH(LINSERT, linsert),
	BOTH(HPERSIST, hpersist),
};

struct span opcode_name(uint64_t opcode)
{
	return opcode - OPCODE_NAMED < COUNT_OF(names) ? names[opcode - OPCODE_NAMED] : SPAN("");
}

unsigned opcode_of(struct span name)
{
	for (unsigned i = 0; i < COUNT_OF(names); i++)
		if (span_equal(names[i], name))
			return OPCODE_NAMED + i;
	return OPCODE_LITERAL;
}
