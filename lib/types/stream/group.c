#include "types/stream/xstream.h"

/* Freeing this many takes longer than handing them to another thread. */
#define REAP_MIN_ITEMS 256
/* With its places in the group's map and the consumer's. */
#define PENDING_BYTES (sizeof(struct xstream_pending) + 2 * sizeof(struct idmap_slot))

struct xstream_group *xstream_group_add(struct xstream *stream, struct span name,
					struct xstream_id last_id, int64_t entries_read)
{
	struct xstream_group *group = xstream_named_add(&stream->groups, name, sizeof(*group));

	group->stream = stream;
	group->last_id = last_id;
	group->entries_read = entries_read;
	stream->bytes += sizeof(*group) + name.len;
	return group;
}

struct xstream_consumer *xstream_consumer_add(struct xstream_group *group, struct span name,
					      int64_t now_ms)
{
	struct xstream_consumer *consumer =
		xstream_named_add(&group->consumers, name, sizeof(*consumer));

	consumer->seen_ms = now_ms;
	consumer->active_ms = XSTREAM_UNKNOWN;
	object_set_traits(&group->stream->object, TRAIT_CONSUMERS, true);
	group->stream->bytes += sizeof(*consumer) + name.len;
	return consumer;
}

static void free_consumer(void *item)
{
	idmap_clear(&((struct xstream_consumer *)item)->pending, NULL);
	mem_free(item);
}

static void free_group(void *item)
{
	struct xstream_group *group = item;

	table_clear(&group->consumers, free_consumer);
	idmap_clear(&group->by_age, NULL);
	idmap_clear(&group->pending, mem_free);
	mem_free(group);
}

void xstream_groups_free(struct xstream *stream)
{
	table_clear(&stream->groups, free_group);
}

void xstream_group_remove(struct xstream_group *group, struct background *reaper)
{
	struct xstream *stream = group->stream;
	const struct xstream_consumer *consumer;

	XSTREAM_FOR_EACH(consumer, &group->consumers)
		stream->bytes -= sizeof(*consumer) + consumer->name.len;
	stream->bytes -= sizeof(*group) + group->name.len + group->pending.count * PENDING_BYTES;
	xstream_named_remove(&stream->groups, group);
	background_run(group->pending.count + group->consumers.count >= REAP_MIN_ITEMS ? reaper
										       : NULL,
		       free_group, group);
}

bool xstream_consumer_remove(struct xstream_group *group, struct xstream_consumer *consumer,
			     size_t most)
{
	for (const struct xstream_pending *pending; (pending = idmap_last(&consumer->pending));
	     most--) {
		if (!most)
			return false;
		xstream_acknowledge(group, pending->id);
	}
	group->stream->bytes -= sizeof(*consumer) + consumer->name.len;
	xstream_named_remove(&group->consumers, consumer);
	free_consumer(consumer);
	return true;
}

/* Its key in `by_age`. */
static struct xstream_id rank(const struct xstream_pending *pending)
{
	return (struct xstream_id){ pending->consumer ? (uint64_t)pending->delivered_ms + 1 : 0,
				    pending->turn };
}

static void attach(struct xstream_group *group, struct xstream_pending *pending,
		   struct xstream_consumer *consumer, int64_t delivered_ms)
{
	pending->consumer = consumer;
	pending->delivered_ms = delivered_ms;
	pending->turn = group->turns++;
	if (consumer)
		idmap_insert(&consumer->pending, pending->id, pending);
	else
		group->released_count++;
	if (group->keeps_ages)
		idmap_insert(&group->by_age, rank(pending), pending);
}

static void detach(struct xstream_group *group, const struct xstream_pending *pending)
{
	if (pending->consumer)
		idmap_remove(&pending->consumer->pending, pending->id);
	else
		group->released_count--;
	if (group->keeps_ages)
		idmap_remove(&group->by_age, rank(pending));
}

struct xstream_pending *xstream_pending_add(struct xstream_group *group, struct xstream_id id,
					    struct xstream_consumer *consumer, int64_t delivered_ms)
{
	struct xstream_pending *pending = mem_alloc(sizeof(*pending));

	*pending = (struct xstream_pending){ .id = id };
	idmap_insert(&group->pending, id, pending);
	attach(group, pending, consumer, delivered_ms);
	group->stream->bytes += PENDING_BYTES;
	return pending;
}

void xstream_pending_assign(struct xstream_group *group, struct xstream_pending *pending,
			    struct xstream_consumer *consumer, int64_t delivered_ms)
{
	detach(group, pending);
	attach(group, pending, consumer, delivered_ms);
	if (!consumer)
		object_set_traits(&group->stream->object, TRAIT_RELEASED_ENTRIES, true);
}

bool xstream_acknowledge(struct xstream_group *group, struct xstream_id id)
{
	struct xstream_pending *pending = idmap_find(&group->pending, id);

	if (!pending)
		return false;
	detach(group, pending);
	idmap_remove(&group->pending, id);
	mem_free_sized(pending, sizeof(*pending));
	group->stream->bytes -= PENDING_BYTES;
	return true;
}

struct xstream_pending *xstream_pending_idlest(struct xstream_group *group,
					       const struct xstream_pending *previous)
{
	struct xstream_pending *pending;

	if (!group->keeps_ages) {
		group->keeps_ages = true;
		IDMAP_FOR_EACH(pending, &group->pending)
			idmap_insert(&group->by_age, rank(pending), pending);
	}
	return previous ? idmap_after(&group->by_age, rank(previous))
			: idmap_from(&group->by_age, XSTREAM_ID_MIN);
}

bool xstream_acknowledge_everywhere(struct xstream *stream, struct xstream_id id)
{
	struct xstream_group *group;
	bool any = false;

	XSTREAM_FOR_EACH(group, &stream->groups)
		any |= xstream_acknowledge(group, id);
	return any;
}

bool xstream_release(struct xstream *stream, struct xstream_id id,
		     enum xstream_references references)
{
	const struct xstream_group *group;

	if (references == XSTREAM_DELETE_REFERENCES)
		xstream_acknowledge_everywhere(stream, id);
	if (references != XSTREAM_ONLY_ACKNOWLEDGED)
		return true;
	XSTREAM_FOR_EACH(group, &stream->groups)
		if (xstream_id_less(group->last_id, id) || idmap_find(&group->pending, id))
			return false;
	return true;
}

/* Whether a count that starts from this id may pass over a deleted entry. */
static bool has_holes_from(const struct xstream *stream, struct xstream_id id)
{
	return stream->length && !xstream_id_is_zero(stream->max_deleted_id) &&
	       !xstream_id_less(stream->max_deleted_id, id);
}

/* How many entries were ever added up to this id. Only the two ends of a stream can tell. */
int64_t xstream_added_up_to(const struct xstream *stream, struct xstream_id id)
{
	if (!stream->entries_added)
		return 0;
	if (xstream_id_less(stream->last_id, id))
		return XSTREAM_UNKNOWN;
	if (!stream->length)
		return (int64_t)stream->entries_added;
	if (!xstream_id_is_zero(id) && xstream_id_less(id, stream->max_deleted_id))
		return XSTREAM_UNKNOWN;
	if (xstream_id_equal(id, stream->last_id))
		return (int64_t)stream->entries_added;
	if (has_holes_from(stream, stream->first_id) || xstream_id_less(stream->first_id, id))
		return XSTREAM_UNKNOWN;
	return (int64_t)(stream->entries_added - stream->length +
			 xstream_id_equal(id, stream->first_id));
}

static bool count_is_exact(const struct xstream_group *group)
{
	return group->entries_read != XSTREAM_UNKNOWN &&
	       !has_holes_from(group->stream, group->last_id);
}

void xstream_group_advance(struct xstream_group *group, struct xstream_id id)
{
	const struct xstream *stream = group->stream;

	if (count_is_exact(group) && !xstream_id_less(group->last_id, stream->first_id))
		group->entries_read = (int64_t)((uint64_t)group->entries_read + 1);
	else if (stream->entries_added)
		group->entries_read = xstream_added_up_to(stream, id);
	group->last_id = id;
}

bool xstream_group_lag(const struct xstream_group *group, int64_t *lag)
{
	const struct xstream *stream = group->stream;

	if (!stream->length || (xstream_id_less(group->last_id, stream->first_id) &&
				xstream_id_less(stream->max_deleted_id, stream->first_id))) {
		*lag = (int64_t)stream->length;
		return true;
	}

	int64_t read = count_is_exact(group) ? group->entries_read
					     : xstream_added_up_to(stream, group->last_id);

	*lag = (int64_t)(stream->entries_added - read);
	return read != XSTREAM_UNKNOWN;
}

static void copy_group(struct xstream *to, const struct xstream_group *from)
{
	struct xstream_group *group =
		xstream_group_add(to, from->name, from->last_id, from->entries_read);
	const struct xstream_consumer *consumer;
	const struct xstream_pending *old;

	XSTREAM_FOR_EACH(consumer, &from->consumers)
		xstream_consumer_add(group, consumer->name, consumer->seen_ms)->active_ms =
			consumer->active_ms;
	IDMAP_FOR_EACH(old, &from->pending) {
		struct xstream_pending *pending = xstream_pending_add(
			group, old->id,
			old->consumer ? xstream_named(&group->consumers, old->consumer->name)
				      : NULL,
			old->delivered_ms);

		pending->deliveries = old->deliveries;
		pending->turn = old->turn;
	}
	group->turns = from->turns;
}

void xstream_groups_copy(struct xstream *to, const struct xstream *from)
{
	const struct xstream_group *group;

	XSTREAM_FOR_EACH(group, &from->groups)
		copy_group(to, group);
}
