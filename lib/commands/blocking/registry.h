/*
 * Who is interested in which keys, in order of arrival: blocked clients in one registry, watching
 * ones in another. A key's slot guards its part, and runs the feature's change hooks while it has
 * any.
 */
#pragma once

#include "dispatch/dispatch.h"

struct interest {
	TAILQ_ENTRY(interest) link;
	struct subject *subject; /* NULL once removed */
	void *owner;
};

/* One key of one database. */
struct subject {
	TAILQ_HEAD(interest_queue, interest) interests;
	struct subject *namesake; /* the same name in another database */
	uint64_t hash;
	uint32_t db;
	uint32_t tally; /* the feature's own */
	bool pinned;	/* stays even with no interests, until registry_unpin() */
	size_t name_len;
	char name[];
};

struct registry {
	enum feature_id feature;
	struct counter subjects[LCORES_MAX][CACHE_LINE_BYTES / sizeof(struct counter)];
	struct table tables[SLOT_COUNT];
};

static inline struct span subject_name(const void *item)
{
	const struct subject *subject = item;

	return (struct span){ subject->name, subject->name_len };
}

static inline unsigned interest_slot(const struct interest *interest)
{
	return hash_slot(interest->subject->hash);
}

/* Looks the subject's name up in a database. An expired key stays, but reads as absent. */
const struct entry *subject_entry(const struct call *call, const struct subject *subject,
				  unsigned db);

/* NULL if nobody is interested. `hash` is hash_key(name). */
struct subject *registry_find(const struct registry *registry, unsigned db, struct span name,
			      uint64_t hash);
/* The key's subject in the call's database. A new one must be given an interest. */
struct subject *registry_open(struct registry *registry, struct call *call, struct span name);

static inline void subject_add(struct subject *subject, struct interest *interest, void *owner)
{
	interest->subject = subject;
	interest->owner = owner;
	TAILQ_INSERT_TAIL(&subject->interests, interest, link);
}

void registry_remove(struct registry *registry, struct call *call, struct interest *interest);
void registry_unpin(struct registry *registry, struct call *call, struct subject *subject);

/* Visits the subjects of two databases; `other` may be -1. Needs the whole node. */
void registry_visit(struct registry *registry, struct call *call, unsigned db, int other,
		    void (*visit)(struct call *call, struct subject *subject, int swapped_with));

/* From any thread. */
uint64_t registry_count(const struct registry *registry);
