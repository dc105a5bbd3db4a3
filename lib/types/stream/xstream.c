/* A stream as a whole: its life as a key's value, and the walk over all of it. */
#include "types/stream/xstream.h"

#include <stdlib.h>

static struct xstream *allocate(struct xstream_window window);

static void destroy(struct object *object)
{
	struct xstream *stream = (struct xstream *)object;

	xstream_entries_free(stream);
	xstream_groups_free(stream);
	xstream_producers_free(stream);
	mem_free(stream);
}

static struct object *copy(const struct object *object)
{
	const struct xstream *from = (const struct xstream *)object;
	struct xstream *to = allocate(from->window);

	xstream_entries_copy(to, from);
	xstream_groups_copy(to, from);
	xstream_producers_copy(to, from);
	to->last_id = from->last_id;
	to->max_deleted_id = from->max_deleted_id;
	to->entries_added = from->entries_added;
	to->object.members_due_ms = xstream_receipts_due_ms(to);
	return &to->object;
}

static size_t memory(const struct object *object)
{
	const struct xstream *stream = (const struct xstream *)object;

	return sizeof(*stream) + stream->bytes + stream->sealed.count * sizeof(struct idmap_slot);
}

static size_t blocks(const struct object *object)
{
	const struct xstream *stream = (const struct xstream *)object;

	return stream->groups.count || stream->producers ? SIZE_MAX : stream->sealed.count;
}

static struct xstream *allocate(struct xstream_window window)
{
	static const struct object_ops ops = { destroy, copy, memory, xstream_entries_compact,
					       blocks };
	struct xstream *stream = mem_alloc(sizeof(*stream));

	*stream = (struct xstream){ .object.ops = &ops };
	object_set_traits(&stream->object, TRAIT_STREAM, true);
	xstream_set_window(stream, window);
	return stream;
}

void xstream_set_window(struct xstream *stream, struct xstream_window window)
{
	stream->window = window;
	if (!xstream_window_is_usual(window))
		object_set_traits(&stream->object, TRAIT_IDEMPOTENCY, true);
}

struct xstream *xstream_create(struct key *key, struct xstream_window window)
{
	struct xstream *stream = allocate(window);

	key_set_object(key, TYPE_STREAM, &stream->object, EXPIRY_NONE);
	return stream;
}

void xstream_schedule(struct key *key)
{
	const struct xstream *stream = xstream_of(key->entry);
	int64_t due_ms = xstream_receipts_due_ms(stream);

	if (stream->claim_due_ms && (!due_ms || stream->claim_due_ms < due_ms))
		due_ms = stream->claim_due_ms;
	key_set_members_due(key, due_ms);
}

const char *xstream_encoding(const struct entry *entry UNUSED)
{
	return "stream";
}

static int compare_names(const void *a, const void *b)
{
	return span_compare(xstream_name_of(*(void *const *)a), xstream_name_of(*(void *const *)b));
}

void **xstream_sorted(const struct table *table)
{
	void **items = mem_alloc((table->count + 1) * sizeof(*items));
	struct table_iterator iterator = table_iterate(table);

	for (size_t i = 0; i <= table->count; i++)
		items[i] = table_next(&iterator);
	qsort(items, table->count, sizeof(*items), compare_names);
	return items;
}

struct walker {
	void (*visit)(void *context, const struct span *fields, size_t count);
	void *context;
};

#define VISIT(walker, ...)                                                  \
	do {                                                                \
		const struct span record[] = { __VA_ARGS__ };               \
		(walker).visit((walker).context, record, COUNT_OF(record)); \
	} while (0)

static void walk_entries(const struct xstream *stream, struct walker walker)
{
	struct xstream_iterator iterator =
		xstream_iterate(stream, XSTREAM_ID_MIN, XSTREAM_ID_MAX, false);
	char id[XSTREAM_ID_TEXT_MAX], name[INTEGER_TEXT_MAX], value[INTEGER_TEXT_MAX];

	for (struct xstream_entry entry; xstream_next(&iterator, &entry);) {
		struct span id_text = xstream_id_text(id, entry.id);

		for (uint32_t i = 0; i < entry.pairs; i++) {
			struct span name_text = xstream_next_name(&entry, name);

			VISIT(walker, id_text, name_text, xstream_next_value(&entry, value));
		}
	}
}

static void walk_group(const struct xstream_group *group, struct walker walker)
{
	char id[XSTREAM_ID_TEXT_MAX], digits[INTEGER_TEXT_MAX];
	void **consumers = xstream_sorted(&group->consumers);
	const struct xstream_pending *pending;

	VISIT(walker, SPAN("group"), group->name, xstream_id_text(id, group->last_id),
	      integer_text(digits, group->entries_read));
	for (void **consumer = consumers; *consumer; consumer++)
		VISIT(walker, SPAN("consumer"), xstream_name_of(*consumer));
	mem_free(consumers);
	IDMAP_FOR_EACH(pending, &group->pending)
		VISIT(walker, pending->consumer ? SPAN("pending") : SPAN("released"),
		      xstream_id_text(id, pending->id), integer_text(digits, pending->deliveries),
		      pending->consumer ? pending->consumer->name : SPAN(""));
}

void xstream_walk(const struct entry *entry,
		  void (*visit)(void *context, const struct span *fields, size_t count),
		  void *context)
{
	const struct xstream *stream = xstream_of(entry);
	struct walker walker = { visit, context };
	char last[XSTREAM_ID_TEXT_MAX], deleted[XSTREAM_ID_TEXT_MAX], added[INTEGER_TEXT_MAX];
	void **groups = xstream_sorted(&stream->groups);

	walk_entries(stream, walker);
	VISIT(walker, SPAN("counters"), xstream_id_text(last, stream->last_id),
	      xstream_id_text(deleted, stream->max_deleted_id),
	      integer_text(added, (int64_t)stream->entries_added));
	for (void **group = groups; *group; group++)
		walk_group(*group, walker);
	mem_free(groups);
}
