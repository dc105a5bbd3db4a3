/* Versions of the RDB format, and which of them some data needs. */
#pragma once

#include "store/store.h"

enum rdb_version {
	RDB_REDIS_5 = 9, /* the oldest that is written; Redis 6 has it too */
	RDB_REDIS_7_0 = 10,
	RDB_REDIS_7_2 = 11, /* also Valkey 7 and 8 */
	RDB_REDIS_7_4 = 12,
	RDB_REDIS_8_6 = 13,
	RDB_REDIS_8_8 = 14,
	RDB_VALKEY_9 = 80, /* version 11 and fields that expire, under Valkey's own magic */
};

#define RDB_NEWEST RDB_REDIS_8_8

/* The newest that a server reads, from the release that it reports: "7.0.15". */
enum rdb_version rdb_version_of_server(bool valkey, struct span release);

/*
 * The oldest version that holds data with these traits, for a reader that knows up to `newest`.
 * If there is none it returns 0, and `*cause` says what the reader lacks.
 */
enum rdb_version rdb_version_for(unsigned traits, bool functions, enum rdb_version newest,
				 const char **cause);
