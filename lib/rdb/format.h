/* The numbers of the RDB format. */
#pragma once

#include "rdb/version.h"

#define RDB_MAGIC_BYTES 9 /* "REDIS0014" or "VALKEY080" */
#define RDB_CHECKSUM_BYTES 8

/* The first byte of a record: the type of a key's value, or an opcode. */
enum rdb_kind {
	RDB_STRING = 0,
	RDB_LIST = 1,
	RDB_SET = 2,
	RDB_ZSET_TEXT_SCORES = 3,
	RDB_HASH = 4,
	RDB_ZSET = 5,
	RDB_MODULE_DRAFT = 6,
	RDB_MODULE = 7,
	RDB_HASH_ZIPMAP = 9,
	RDB_LIST_ZIPLIST = 10,
	RDB_SET_INTSET = 11,
	RDB_ZSET_ZIPLIST = 12,
	RDB_HASH_ZIPLIST = 13,
	RDB_LIST_ZIPLISTS = 14,
	RDB_STREAM = 15,
	RDB_HASH_LISTPACK = 16,
	RDB_ZSET_LISTPACK = 17,
	RDB_LIST_LISTPACKS = 18,
	RDB_STREAM_COUNTED = 19, /* each stream type adds to the one before */
	RDB_SET_LISTPACK = 20,
	RDB_STREAM_ACTIVITY = 21,
	RDB_HASH_TIMED_DRAFT = 22, /* drafts are from release candidates */
	RDB_HASH_TIMED_VALKEY = 22,
	RDB_HASH_TIMED_LISTPACK_DRAFT = 23,
	RDB_HASH_TIMED = 24,
	RDB_HASH_TIMED_LISTPACK = 25,
	RDB_STREAM_RECEIPTS = 26,
	RDB_STREAM_RELEASES = 27,
	RDB_ARRAY = 28,

	RDB_FIRST_OPCODE = 243,
	RDB_KEY_METADATA = 243, /* in Valkey, a slot import in progress */
	RDB_SLOT_SIZES = 244,
	RDB_FUNCTION = 245,
	RDB_FUNCTION_DRAFT = 246,
	RDB_MODULE_AUX = 247,
	RDB_IDLE = 248,
	RDB_FREQUENCY = 249,
	RDB_AUX = 250,
	RDB_SIZES = 251,
	RDB_EXPIRY_MS = 252,
	RDB_EXPIRY_S = 253,
	RDB_SELECT = 254,
	RDB_END = 255,
};

/* The first byte of a length, and of a string. Longer lengths are big-endian. */
enum rdb_prefix {
	RDB_LENGTH_14 = 0x40, /* a byte below this is the length itself */
	RDB_LENGTH_32 = 0x80,
	RDB_LENGTH_64 = 0x81,
	RDB_INTEGER_8 = 0xc0,
	RDB_INTEGER_16 = 0xc1,
	RDB_INTEGER_32 = 0xc2,
	RDB_COMPRESSED = 0xc3,
};

/* In place of the length of a score's text. */
enum rdb_score {
	RDB_SCORE_NAN = 253,
	RDB_SCORE_INFINITY = 254,
	RDB_SCORE_MINUS_INFINITY = 255,
};

enum rdb_entry_flag {
	RDB_ENTRY_DELETED = 1 << 0,
	RDB_ENTRY_SAME_NAMES = 1 << 1,
};

#define RDB_STREAM_ID_BYTES 16

/* CRC-64/Jones, continued from `crc`, which starts at 0. */
uint64_t rdb_checksum(uint64_t crc, struct span bytes);

static inline bool rdb_version_is_known(unsigned version)
{
	return version <= RDB_NEWEST || version == RDB_VALKEY_9;
}
