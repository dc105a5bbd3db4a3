/* What a replica that is not Shrike can read: which RDB, and which commands. */
#pragma once

#include "rdb/version.h"

enum dialect {
	DIALECT_REDIS_7, /* and anything else that does not say what it is */
	DIALECT_REDIS_8,
	DIALECT_VALKEY_8,
	DIALECT_VALKEY_9,
	DIALECT_SHRIKE,
	DIALECT_COUNT
};

enum rdb_version dialect_newest_rdb(enum dialect dialect);

/* NULL if such a replica can run the command; otherwise a name for what it lacks. */
const char *dialect_lacks(enum dialect dialect, const struct span *argv, uint32_t argc);
