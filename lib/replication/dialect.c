#include "replication/dialect.h"

#define KNOWN_TO(dialect) (1U << (dialect))
#define REDIS_8_ALONE KNOWN_TO(DIALECT_REDIS_8)
#define BOTH_NEWEST (KNOWN_TO(DIALECT_REDIS_8) | KNOWN_TO(DIALECT_VALKEY_9))
/* A DUMP payload ends with its RDB version and a checksum. */
#define PAYLOAD_FOOTER_BYTES 10

enum rdb_version dialect_newest_rdb(enum dialect dialect)
{
	static const enum rdb_version newest[DIALECT_COUNT] = {
		[DIALECT_REDIS_7] = RDB_REDIS_7_0,  [DIALECT_REDIS_8] = RDB_NEWEST,
		[DIALECT_VALKEY_8] = RDB_REDIS_7_2, [DIALECT_VALKEY_9] = RDB_VALKEY_9,
		[DIALECT_SHRIKE] = RDB_NEWEST,
	};

	return newest[dialect];
}

static bool has_new_bit_operation(const struct span *argv, UNUSED uint32_t argc)
{
	return !span_is(argv[1], "and") && !span_is(argv[1], "or") && !span_is(argv[1], "xor") &&
	       !span_is(argv[1], "not");
}

static bool is_reference_option(struct span word)
{
	return span_is(word, "keepref") || span_is(word, "delref") || span_is(word, "acked");
}

/* The options of XADD and XTRIM end at the new entry's id, the first that follows no option. */
static bool has_new_stream_option(const struct span *argv, uint32_t argc)
{
	for (uint32_t i = 2; i < argc; i++) {
		struct span word = argv[i];

		if (is_reference_option(word) || span_is(word, "idmp") || span_is(word, "idmpauto"))
			return true;
		if (span_is(word, "maxlen") || span_is(word, "minid") || span_is(word, "limit"))
			i += 1 + (i + 1 < argc &&
				  (span_is(argv[i + 1], "=") || span_is(argv[i + 1], "~")));
		else if (!span_is(word, "nomkstream"))
			return false;
	}
	return false;
}

static bool aggregates_by_count(const struct span *argv, uint32_t argc)
{
	uint64_t keys;

	if (!integer_parse_unsigned(argv[2], &keys))
		return false;
	for (uint64_t i = 3 + MIN(keys, argc); i < argc; i++)
		if (span_is(argv[i], "count"))
			return true;
	return false;
}

static bool compares_value(const struct span *argv, uint32_t argc)
{
	for (uint32_t i = 3; i < argc; i++)
		if (span_is(argv[i], "ifeq") || span_is(argv[i], "ifne") ||
		    span_is(argv[i], "ifdeq") || span_is(argv[i], "ifdne"))
			return true;
	return false;
}

#define NEW_COMMAND(lower, upper, dialects)               \
	{                                                 \
		lower, sizeof(lower) - 1, upper, dialects \
	}
#define NEW_OPTION(lower, what, test)                               \
	{                                                           \
		lower, sizeof(lower) - 1, what, REDIS_8_ALONE, test \
	}

/* What has come after Redis 7.0. A test is given at least three arguments. */
static const struct novelty {
	const char *name;
	size_t name_len;
	const char *what;
	unsigned dialects;
	bool (*is_used)(const struct span *argv, uint32_t argc);
} novelties[] = {
	NEW_COMMAND("hpexpireat", "hash fields that expire", BOTH_NEWEST),
	NEW_COMMAND("hpersist", "hash fields that expire", BOTH_NEWEST),
	NEW_COMMAND("hsetex", "HSETEX", BOTH_NEWEST),
	NEW_COMMAND("hgetex", "HGETEX", BOTH_NEWEST),
	NEW_COMMAND("hgetdel", "HGETDEL", BOTH_NEWEST),
	NEW_COMMAND("msetex", "MSETEX", BOTH_NEWEST),
	NEW_COMMAND("delex", "DELEX", REDIS_8_ALONE),
	NEW_COMMAND("increx", "INCREX", REDIS_8_ALONE),
	NEW_COMMAND("xackdel", "XACKDEL", REDIS_8_ALONE),
	NEW_COMMAND("xdelex", "XDELEX", REDIS_8_ALONE),
	NEW_COMMAND("xnack", "XNACK", REDIS_8_ALONE),
	NEW_COMMAND("xcfgset", "XCFGSET", REDIS_8_ALONE),
	NEW_COMMAND("xidmprecord", "idempotent XADD", REDIS_8_ALONE),
	NEW_OPTION("set", "SET's comparisons", compares_value),
	NEW_OPTION("bitop", "this operation of BITOP", has_new_bit_operation),
	NEW_OPTION("xadd", "this option of XADD", has_new_stream_option),
	NEW_OPTION("xtrim", "this option of XTRIM", has_new_stream_option),
	NEW_OPTION("zunionstore", "AGGREGATE COUNT", aggregates_by_count),
	NEW_OPTION("zinterstore", "AGGREGATE COUNT", aggregates_by_count),
};

static bool reads_payload(enum dialect dialect, struct span payload)
{
	if (payload.len < PAYLOAD_FOOTER_BYTES)
		return true;

	unsigned version = load_u32(payload.data + payload.len - PAYLOAD_FOOTER_BYTES) & UINT16_MAX;

	if (dialect == DIALECT_VALKEY_9)
		return version <= RDB_REDIS_7_2 || version == RDB_VALKEY_9;
	return version <= dialect_newest_rdb(dialect);
}

const char *dialect_lacks(enum dialect dialect, const struct span *argv, uint32_t argc)
{
	if (argc == 0 || (argc == 3 && span_is(argv[0], "set")))
		return NULL;
	if (argc > 3 && span_is(argv[0], "restore") && !reads_payload(dialect, argv[3]))
		return "the version of a RESTORE payload";
	if (argc > 2 && span_is(argv[0], "function") && span_is(argv[1], "restore") &&
	    !reads_payload(dialect, argv[2]))
		return "the version of a FUNCTION RESTORE payload";
	for (const struct novelty *row = novelties; row < novelties + COUNT_OF(novelties); row++)
		if (argv[0].len == row->name_len && !(row->dialects & KNOWN_TO(dialect)) &&
		    span_is(argv[0], row->name) &&
		    (!row->is_used || (argc >= 3 && row->is_used(argv, argc))))
			return row->what;
	return NULL;
}
