/*
 * Choosing whom to evict. A round samples `maxmemory-samples` keys for each of several victims and
 * takes the worst of them all, which is nearer to true LRU than the worst of each handful, and lets
 * the samples' cache misses overlap.
 */
#include "commands/eviction/eviction.h"

#define ROUND_VICTIMS 8
#define SAMPLES_PER_SLOT_MAX 8

struct candidate {
	const struct table *table;
	struct random random; /* which picks the entry from it */
	const struct entry *entry;
	uint64_t score; /* the highest goes first; 0 may not go */
	unsigned db;
};

static bool is_volatile(enum eviction_policy policy)
{
	return policy < EVICT_ALLKEYS_LRU;
}

static bool is_random(enum eviction_policy policy)
{
	return policy == EVICT_VOLATILE_RANDOM || policy == EVICT_ALLKEYS_RANDOM;
}

static uint64_t score(const struct call *call, enum eviction_policy policy,
		      const struct entry *entry)
{
	if (is_volatile(policy) && !entry->expires)
		return 0;
	if (entry_expired(entry, call->now_ms))
		return UINT64_MAX;
	if (is_random(policy))
		return 1;
	if (policy == EVICT_VOLATILE_TTL)
		return UINT64_MAX - entry_expiry_ms(entry);
	if (call->node->access.by_frequency)
		return 1 + UINT8_MAX - access_frequency(&call->node->access, entry, call->now_ms);
	return 1 + access_idle_s(entry, call->now_ms);
}

/* Databases are sampled in proportion to their keys. Returns how many keys may go in all. */
static uint64_t weigh_databases(const struct keyspace *keyspace, bool timed_only)
{
	uint64_t total = 0;

	for (unsigned db = 0; db < keyspace->database_count; db++) {
		struct database_totals totals = keyspace_totals(keyspace, db);

		total += timed_only ? totals.expiring : totals.keys;
	}
	return total;
}

/* Keeps the candidates whose table has an entry to give, and returns how many. */
static size_t pick_entries(struct candidate *candidates, size_t count, bool timed_only)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct candidate candidate = candidates[i];

		candidate.entry = table_random(candidate.table, &candidate.random, timed_only);
		prefetch_line(candidate.entry);
		candidates[kept] = candidate;
		kept += candidate.entry != NULL;
	}
	return kept;
}

/* Adds up to `wanted` entries of one database. The call keeps their slots. `busy` counts lost
 * samples. */
static size_t sample(struct call *call, unsigned db, uint64_t total, bool timed_only,
		     struct candidate *found, size_t wanted, size_t *busy)
{
	struct worker *worker = call->worker;
	const struct database *database = keyspace_database(call->node->keyspace, db);
	/* Several from one slot cost less, but would repeat themselves in a small one. */
	size_t per_slot = MIN(MAX(total / SLOT_COUNT / 8, 1), SAMPLES_PER_SLOT_MAX), count = 0;

	for (size_t tries = howmany(wanted, per_slot); tries; tries--) {
		int slot = worker_sample_slot(worker, db, total, timed_only);

		if (slot < 0)
			break;
		if (!call_try_take(call, slot)) {
			*busy += per_slot;
			continue;
		}
		for (size_t i = 0; i < per_slot && count < wanted; i++) {
			found[count] = (struct candidate){ &database->shelves[slot].table,
							   { random_next(&worker->random) },
							   .db = db };
			table_prefetch_random(found[count].table, found[count].random, timed_only);
			count++;
		}
	}
	return pick_entries(found, count, timed_only);
}

static size_t sample_all(struct call *call, uint64_t weight, bool timed_only,
			 struct candidate *found, size_t wanted, size_t *busy)
{
	const struct keyspace *keyspace = call->node->keyspace;
	uint64_t next = random_below(&call->worker->random, weight), seen = 0;
	size_t count = 0, dealt = 0;

	for (unsigned db = 0; db < keyspace->database_count && dealt < wanted; db++) {
		struct database_totals totals = keyspace_totals(keyspace, db);
		size_t share = 0;

		seen += (timed_only ? totals.expiring : totals.keys) * wanted;
		for (; next < seen && dealt < wanted; next += weight, dealt++)
			share++;
		if (share)
			count += sample(call, db, timed_only ? totals.timed : totals.keys,
					timed_only, found + count, share, busy);
	}
	return count;
}

/* Takes the worst candidate out of the running, with any repeats of it. */
static struct candidate take_worst(struct candidate *candidates, size_t count)
{
	struct candidate worst = { 0 };

	for (size_t i = 0; i < count; i++)
		if (candidates[i].score > worst.score)
			worst = candidates[i];
	for (size_t i = 0; i < count; i++)
		if (candidates[i].entry == worst.entry)
			candidates[i].score = 0;
	return worst;
}

bool eviction_round(struct worker *worker, const struct eviction *settings, size_t goal_bytes)
{
	enum eviction_policy policy = settings->policy;
	uint64_t weight = weigh_databases(worker->node->keyspace, is_volatile(policy));

	if (weight == 0)
		return false;

	struct candidate candidates[ROUND_VICTIMS * EVICTION_SAMPLES_MAX];
	struct call call = call_begin(worker);
	size_t samples = is_random(policy) ? 1 : settings->samples;
	size_t busy = 0;
	size_t count = sample_all(&call, weight, is_volatile(policy), candidates,
				  ROUND_VICTIMS * samples, &busy);

	/* If a slot with much of the data is held elsewhere, the other keys must not pay for it. */
	if (busy > count / 3)
		count = 0;
	for (size_t i = 0; i < count; i++)
		candidates[i].score = score(&call, policy, candidates[i].entry);
	for (size_t victims = howmany(MIN(count, weight), samples); victims; victims--) {
		struct candidate worst = take_worst(candidates, count);
		struct key key;

		if (!worst.entry || eviction_counted_bytes(worker->node) <= goal_bytes)
			break;
		call_find_entry(&call, &key, worst.db, worst.entry);
		call_discard(&call, &key,
			     entry_expired(key.entry, call.now_ms) ? EVENT_EXPIRED : EVENT_EVICTED);
	}
	call_end(&call);
	return true;
}
