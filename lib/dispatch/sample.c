/*
 * Picks slots in proportion to their keys, since one hash tag may hold most of them. Each lcore
 * deals tickets to the slots from a glance at their counts, and deals again as the counts drift.
 */
#include "dispatch/internal.h"

#define TICKET_COUNT SLOT_COUNT
#define DRAWS_MIN 64
#define DEAL_AGAIN_NS (250 * NS_PER_MS)
#define EMPTY_DRAWS_MAX 8
/* While expired keys may not be deleted, there may be nothing else to find. */
#define KEPT_EXPIRED_TRIES 100

struct lottery {
	const struct database *database;
	uint64_t total, draws_left, dealt_ns, changes;
	unsigned ticket_count; /* one for each key, if there are enough */
	uint16_t tickets[TICKET_COUNT];
};

static uint32_t glance_count(const struct database *database, unsigned slot, bool timed_only)
{
	struct table table = shelf_glance(&database->shelves[slot]);

	return timed_only ? table.marked : table.count;
}

static uint64_t count_changes(const struct node *node)
{
	uint64_t changes = 0;

	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		changes += counter_read(&node->workers[lcore]->lcore_counters.changes);
	return changes;
}

/* Tickets fall at even steps through the keys from a random start, which is fair to every key. */
static bool deal(struct worker *worker, struct lottery *lottery, bool timed_only)
{
	uint64_t total = lottery->total, next = random_below(&worker->random, total), seen = 0;
	unsigned dealt = 0, tickets = MIN(total, TICKET_COUNT);

	lottery->changes = count_changes(worker->node);
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		seen += (uint64_t)glance_count(lottery->database, slot, timed_only) * tickets;
		for (; next < seen && dealt < tickets; next += total)
			lottery->tickets[dealt++] = slot;
	}
	/* Other lcores have removed keys since the total was read. */
	for (unsigned i = dealt; dealt && i < tickets; i++)
		lottery->tickets[i] = lottery->tickets[random_below(&worker->random, dealt)];
	lottery->ticket_count = dealt ? tickets : 0;
	lottery->draws_left = dealt ? MAX(total / 4, DRAWS_MIN) : 0;
	lottery->dealt_ns = worker->now_ns;
	return dealt;
}

static struct lottery *lottery_of(struct worker *worker, unsigned db, bool timed_only)
{
	if (!worker->lotteries)
		worker->lotteries = mem_zalloc(worker->node->keyspace->database_count *
					       sizeof(*worker->lotteries));
	if (!worker->lotteries[db][timed_only])
		worker->lotteries[db][timed_only] = mem_zalloc(sizeof(struct lottery));
	return worker->lotteries[db][timed_only];
}

int worker_sample_slot(struct worker *worker, unsigned db, uint64_t total, bool timed_only)
{
	if (total == 0)
		return -1;

	const struct database *database = keyspace_database(worker->node->keyspace, db);
	struct lottery *lottery = lottery_of(worker, db, timed_only);

	/* With a ticket for each key and no change since, a new deal would be the same. */
	if (!lottery->draws_left && lottery->ticket_count == total &&
	    lottery->changes == count_changes(worker->node))
		lottery->draws_left = DRAWS_MIN;

	bool stale = lottery->database != database || lottery->draws_left == 0 ||
		     worker->now_ns - lottery->dealt_ns > DEAL_AGAIN_NS ||
		     MAX(total, lottery->total) - MIN(total, lottery->total) > total / 8;

	for (unsigned draws = 1;; stale = draws++ % EMPTY_DRAWS_MAX == 0) {
		if (stale) {
			lottery->database = database;
			lottery->total = total;
			if (!deal(worker, lottery, timed_only))
				return -1;
		}

		unsigned slot =
			lottery->tickets[random_below(&worker->random, lottery->ticket_count)];

		lottery->draws_left -= lottery->draws_left > 0;
		if (glance_count(database, slot, timed_only))
			return (int)slot;
	}
}

void sample_free(struct worker *worker)
{
	for (unsigned db = 0; worker->lotteries && db < worker->node->keyspace->database_count;
	     db++) {
		mem_free(worker->lotteries[db][false]);
		mem_free(worker->lotteries[db][true]);
	}
	mem_free(worker->lotteries);
}

uint64_t call_count_keys(const struct call *call)
{
	const struct database *database = keyspace_peek(call->node->keyspace, call->db);
	struct slot_range slots = call_visible_slots(call);
	uint64_t count = 0;

	if (slots.end - slots.first == SLOT_COUNT)
		return keyspace_totals(call->node->keyspace, call->db).keys;
	for (unsigned slot = slots.first; database && slot < slots.end; slot++)
		count += glance_count(database, slot, false);
	return count;
}

/* A shard may have too few of the keys for the node's lottery to meet one. */
static int sample_visible_slot(struct call *call)
{
	struct slot_range slots = call_visible_slots(call);

	if (slots.end - slots.first == SLOT_COUNT)
		return worker_sample_slot(call->worker, call->db, call_count_keys(call), false);
	for (uint64_t total; (total = call_count_keys(call));) {
		const struct database *database = keyspace_database(call->node->keyspace, call->db);
		uint64_t chosen = random_below(&call->worker->random, total), seen = 0;

		for (unsigned slot = slots.first; slot < slots.end; slot++)
			if ((seen += glance_count(database, slot, false)) > chosen)
				return (int)slot;
	}
	return -1;
}

bool call_random_key(struct call *call, struct key *key)
{
	struct worker *worker = call->worker;
	struct keyspace *keyspace = call->node->keyspace;

	for (unsigned kept = 0;; call_keep_alive(call)) {
		int slot = sample_visible_slot(call);

		if (slot < 0 || !call_take(call, slot))
			return false;

		const struct entry *entry =
			table_random(&keyspace_database(keyspace, call->db)->shelves[slot].table,
				     &worker->random, false);

		if (!entry)
			continue;
		call_find_entry(call, key, call->db, entry);
		if (!entry_expired(entry, call->now_ms))
			return true;
		if (!call->node->keep_data)
			call_discard(call, key, EVENT_EXPIRED);
		else if (++kept == KEPT_EXPIRED_TRIES)
			return true;
	}
}
