#include "rdb/version.h"

enum rdb_version rdb_version_of_server(bool valkey, struct span release)
{
	static const struct {
		unsigned release;
		enum rdb_version version;
	} releases[] = { { 808, RDB_REDIS_8_8 },
			 { 806, RDB_REDIS_8_6 },
			 { 704, RDB_REDIS_7_4 },
			 { 702, RDB_REDIS_7_2 },
			 { 700, RDB_REDIS_7_0 } };
	unsigned parts[2] = { 0 }, part = 0;

	for (size_t i = 0; i < release.len && part < COUNT_OF(parts); i++) {
		if (release.data[i] >= '0' && release.data[i] <= '9')
			parts[part] = MIN(parts[part] * 10 + (release.data[i] - '0'), 99);
		else
			part++;
	}
	if (valkey)
		return parts[0] >= 9 ? RDB_VALKEY_9 : RDB_REDIS_7_2;
	for (size_t i = 0; i < COUNT_OF(releases); i++)
		if (parts[0] * 100 + parts[1] >= releases[i].release)
			return releases[i].version;
	return RDB_REDIS_5;
}

enum rdb_version rdb_version_for(unsigned traits, bool functions, enum rdb_version newest,
				 const char **cause)
{
	bool valkey = newest == RDB_VALKEY_9;
	/* Without a cause, an older reader gets the data less a statistic that it does not keep. */
	const struct {
		bool present;
		enum rdb_version since;
		const char *cause;
	} needs[] = {
		{ traits & TRAIT_RELEASED_ENTRIES, RDB_REDIS_8_8,
		  "stream entries released by XNACK need Redis 8.8" },
		{ traits & TRAIT_IDEMPOTENCY, RDB_REDIS_8_6,
		  "streams with idempotent producers need Redis 8.6" },
		{ traits & TRAIT_FIELD_EXPIRY && !valkey, RDB_REDIS_7_4,
		  "hash fields that expire need Redis 7.4 or Valkey 9" },
		{ traits & TRAIT_CONSUMERS, RDB_REDIS_7_2, NULL },
		{ functions, RDB_REDIS_7_0, "functions need Redis 7.0" },
		{ traits & TRAIT_STREAM, RDB_REDIS_7_0, NULL },
	};
	enum rdb_version limit = valkey ? RDB_REDIS_7_2 : newest, version = RDB_REDIS_5;

	for (size_t i = 0; i < COUNT_OF(needs); i++) {
		if (!needs[i].present)
			continue;
		if (needs[i].since > limit && needs[i].cause) {
			*cause = needs[i].cause;
			return 0;
		}
		version = MAX(version, MIN(needs[i].since, limit));
	}
	return valkey && traits & TRAIT_FIELD_EXPIRY ? RDB_VALKEY_9 : version;
}
