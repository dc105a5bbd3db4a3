/* Consumer groups, their consumers, and the entries that await an acknowledgement. */
#pragma once

#include "types/stream/idmap.h"
#include "types/stream/named.h"

#define XSTREAM_UNKNOWN (-1)

struct xstream;

struct xstream_group {
	struct span name;
	struct xstream *stream;
	struct xstream_id last_id;
	int64_t entries_read; /* or XSTREAM_UNKNOWN */
	struct table consumers;
	struct idmap pending;
	size_t released_count; /* pending entries that have no consumer */
	/* The pending entries by age, once xstream_pending_idlest() has asked for that order. */
	struct idmap by_age;
	bool keeps_ages;
	uint64_t turns;
};

struct xstream_consumer {
	struct span name;
	int64_t seen_ms, active_ms; /* the latter XSTREAM_UNKNOWN until it is given an entry */
	struct idmap pending;
};

/* Its entry may have been deleted. */
struct xstream_pending {
	struct xstream_id id;
	struct xstream_consumer *consumer; /* NULL after XNACK, and then `delivered_ms` is 0 */
	int64_t delivered_ms, deliveries;
	uint64_t turn; /* orders those delivered in the same millisecond */
};

/* The name must be new. Find groups and consumers with xstream_named(). */
struct xstream_group *xstream_group_add(struct xstream *stream, struct span name,
					struct xstream_id last_id, int64_t entries_read);
/* A large group is freed on `reaper`, unless that is NULL. */
void xstream_group_remove(struct xstream_group *group, struct background *reaper);
struct xstream_consumer *xstream_consumer_add(struct xstream_group *group, struct span name,
					      int64_t now_ms);
/* Drops up to `most` of its pending entries. Once none is left, removes it and returns true. */
bool xstream_consumer_remove(struct xstream_group *group, struct xstream_consumer *consumer,
			     size_t most);

/* How many entries were ever added up to this id, or XSTREAM_UNKNOWN. */
int64_t xstream_added_up_to(const struct xstream *stream, struct xstream_id id);
/* Moves the group on to the next entry of its stream, which has this id. */
void xstream_group_advance(struct xstream_group *group, struct xstream_id id);
/* Entries that the group has yet to read. False if deletions make that unknown. */
bool xstream_group_lag(const struct xstream_group *group, int64_t *lag);

/* The id must be new to the group. `consumer` may be NULL. `deliveries` starts at 0. */
struct xstream_pending *xstream_pending_add(struct xstream_group *group, struct xstream_id id,
					    struct xstream_consumer *consumer,
					    int64_t delivered_ms);
void xstream_pending_assign(struct xstream_group *group, struct xstream_pending *pending,
			    struct xstream_consumer *consumer, int64_t delivered_ms);
/* Returns whether it was pending. */
bool xstream_acknowledge(struct xstream_group *group, struct xstream_id id);
/* Released entries, then the longest idle: the one after `previous`, or with NULL the first. */
struct xstream_pending *xstream_pending_idlest(struct xstream_group *group,
					       const struct xstream_pending *previous);

/* What removing an entry does about the groups that have yet to acknowledge it. */
enum xstream_references {
	XSTREAM_KEEP_REFERENCES,
	XSTREAM_DELETE_REFERENCES,
	XSTREAM_ONLY_ACKNOWLEDGED,
};

/* Removes the id from every group's pending entries, and returns whether any had it. */
bool xstream_acknowledge_everywhere(struct xstream *stream, struct xstream_id id);
/* Applies that choice to an entry, and returns whether the entry may now be removed. */
bool xstream_release(struct xstream *stream, struct xstream_id id,
		     enum xstream_references references);

/* For this library. */
void xstream_groups_copy(struct xstream *to, const struct xstream *from);
void xstream_groups_free(struct xstream *stream);
