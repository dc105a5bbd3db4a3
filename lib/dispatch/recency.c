/*
 * An entry's 23 access bits. By recency they are the second of its last use. By frequency they are
 * the minute of its last use, above an 8-bit count that grows with the logarithm of its uses.
 */
#include "dispatch/internal.h"

#define COUNT_BITS 8
/* A new key starts above the least used ones, so that it has time to prove itself. */
#define COUNT_INITIAL 5
#define MS_PER_MINUTE 60000
#define MINUTE_PERIOD (1U << (ENTRY_ACCESS_BITS - COUNT_BITS))

static unsigned minute_of(int64_t now_ms)
{
	return now_ms / MS_PER_MINUTE % MINUTE_PERIOD;
}

uint64_t access_idle_s(const struct entry *entry, int64_t now_ms)
{
	const uint64_t period = UINT64_C(1) << ENTRY_ACCESS_BITS;
	uint64_t idle_s = ((uint64_t)now_ms / MS_PER_S - entry->access) % period;

	/* Another lcore's clock may just have passed into the next second. */
	return idle_s == period - 1 ? 0 : idle_s;
}

unsigned access_frequency(const struct access_policy *policy, const struct entry *entry,
			  int64_t now_ms)
{
	unsigned count = (uint8_t)entry->access;
	unsigned idle_minutes = (minute_of(now_ms) - (entry->access >> COUNT_BITS)) % MINUTE_PERIOD;

	if (!idle_minutes || idle_minutes == MINUTE_PERIOD - 1 || !policy->decay_minutes)
		return count;
	return count - MIN(count, idle_minutes / policy->decay_minutes);
}

uint32_t recency_counted(struct call *call, const struct entry *entry)
{
	const struct access_policy *policy = &call->node->access;
	unsigned count = entry ? access_frequency(policy, entry, call->now_ms) : COUNT_INITIAL;
	uint64_t odds = (count - MIN(count, COUNT_INITIAL)) * policy->log_factor + 1;

	if (entry && count < UINT8_MAX && random_below(&call->worker->random, odds) == 0)
		count++;
	return (uint32_t)minute_of(call->now_ms) << COUNT_BITS | count;
}

uint32_t access_restored(const struct access_policy *policy, int64_t now_ms, int64_t idle_s,
			 int64_t frequency)
{
	const int64_t period = INT64_C(1) << ENTRY_ACCESS_BITS;

	if (policy->by_frequency)
		return (uint32_t)minute_of(now_ms) << COUNT_BITS |
		       (frequency < 0 ? COUNT_INITIAL : (uint8_t)frequency);
	return (uint64_t)(now_ms / MS_PER_S - MIN(MAX(idle_s, 0), period - 2)) % period;
}
