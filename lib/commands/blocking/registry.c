#include "commands/blocking/registry.h"

const struct entry *subject_entry(const struct call *call, const struct subject *subject,
				  unsigned db)
{
	struct key key;

	key_find(&key, call->node->keyspace, call->worker->index, db, subject_name(subject),
		 subject->hash);
	return key.entry && !entry_expired(key.entry, call->now_ms) ? key.entry : NULL;
}

static struct subject *first_named(const struct registry *registry, struct span name, uint64_t hash)
{
	return table_find(&registry->tables[hash_slot(hash)], hash, name, subject_name);
}

static struct subject *in_database(struct subject *subject, unsigned db)
{
	while (subject && subject->db != db)
		subject = subject->namesake;
	return subject;
}

struct subject *registry_find(const struct registry *registry, unsigned db, struct span name,
			      uint64_t hash)
{
	return in_database(first_named(registry, name, hash), db);
}

struct subject *registry_open(struct registry *registry, struct call *call, struct span name)
{
	uint64_t hash = hash_key(name);
	struct subject *first = first_named(registry, name, hash);
	struct subject *subject = in_database(first, call->db);

	if (subject)
		return subject;
	subject = mem_alloc(sizeof(*subject) + name.len);
	*subject = (struct subject){ .hash = hash, .db = call->db, .name_len = name.len };
	TAILQ_INIT(&subject->interests);
	span_copy(subject->name, name);
	if (first) {
		subject->namesake = first->namesake;
		first->namesake = subject;
	} else {
		table_insert(&registry->tables[hash_slot(hash)], hash, subject, false,
			     subject_name);
		slot_listen(&call->node->slots[hash_slot(hash)], registry->feature, true);
	}
	counter_add(registry->subjects[call->worker->index], 1);
	return subject;
}

static void drop_if_unused(struct registry *registry, struct call *call, struct subject *subject)
{
	if (subject->pinned || !TAILQ_EMPTY(&subject->interests))
		return;

	unsigned slot = hash_slot(subject->hash);
	struct table *table = &registry->tables[slot];
	struct subject *before = first_named(registry, subject_name(subject), subject->hash);

	if (before != subject) {
		while (before->namesake != subject)
			before = before->namesake;
		before->namesake = subject->namesake;
	} else if (subject->namesake) {
		table_replace(table, subject->hash, subject, subject->namesake, false);
	} else {
		table_remove(table, subject->hash, subject, subject_name);
		slot_listen(&call->node->slots[slot], registry->feature, table->count);
	}
	counter_add(registry->subjects[call->worker->index], -1);
	mem_free(subject);
}

void registry_remove(struct registry *registry, struct call *call, struct interest *interest)
{
	struct subject *subject = interest->subject;

	TAILQ_REMOVE(&subject->interests, interest, link);
	interest->subject = NULL;
	drop_if_unused(registry, call, subject);
}

void registry_unpin(struct registry *registry, struct call *call, struct subject *subject)
{
	subject->pinned = false;
	drop_if_unused(registry, call, subject);
}

void registry_visit(struct registry *registry, struct call *call, unsigned db, int other,
		    void (*visit)(struct call *call, struct subject *subject, int swapped_with))
{
	if (!registry_count(registry))
		return;
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		struct table_iterator iterator = table_iterate(&registry->tables[slot]);
		struct subject *first;

		while (registry->tables[slot].count && (first = table_next(&iterator))) {
			for (struct subject *each = first; each; each = each->namesake)
				if (each->db == db || (int)each->db == other)
					visit(call, each, each->db == db ? other : (int)db);
		}
	}
}

uint64_t registry_count(const struct registry *registry)
{
	int64_t count = 0;

	for (unsigned lcore = 0; lcore < LCORES_MAX; lcore++)
		count += (int64_t)counter_read(registry->subjects[lcore]);
	return MAX(count, 0);
}
