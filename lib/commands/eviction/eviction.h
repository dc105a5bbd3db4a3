/* Keeps the node within `maxmemory`. */
#pragma once

#include "dispatch/dispatch.h"

/* In the order of `maxmemory-policy`'s choices. */
enum eviction_policy {
	EVICT_VOLATILE_LRU,
	EVICT_VOLATILE_LFU,
	EVICT_VOLATILE_RANDOM,
	EVICT_VOLATILE_TTL,
	EVICT_VOLATILE_LRM,
	EVICT_ALLKEYS_LRU,
	EVICT_ALLKEYS_LFU,
	EVICT_ALLKEYS_RANDOM,
	EVICT_ALLKEYS_LRM,
	EVICT_NOTHING,
};

#define EVICTION_SAMPLES_MAX 64

struct client_limit {
	int64_t amount;
	bool is_percentage; /* of `maxmemory` */
};

struct eviction {
	int64_t limit_bytes;
	struct client_limit client_limit;
	int policy;
	int64_t samples, tenacity, log_factor, decay_minutes;
};

/* Memory in use, less what is on its way to being freed or is not to be counted. */
static inline size_t eviction_counted_bytes(const struct node *node)
{
	size_t used = mem_used(), uncounted = node->keyspace->reaping_bytes + node->uncounted_bytes;

	return used - MIN(used, uncounted);
}

int client_limit_parse(void *field, const struct span *words, uint32_t count, struct buffer *error);
void client_limit_format(const void *field, struct buffer *out);
size_t client_limit_bytes(const struct eviction *settings);

/* Whether the running request was admitted with memory full and nothing left to evict. */
bool eviction_is_refusing(const struct call *call);

/*
 * Evicts a few keys, or fewer if memory falls to `goal_bytes`. The lcore holds no slot. Returns
 * false if the policy allows no key to go.
 */
bool eviction_round(struct worker *worker, const struct eviction *settings, size_t goal_bytes);
