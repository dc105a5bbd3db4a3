/*
 * A stream: nodes of entries, counters, groups and receipts. A node is its base id and a listpack:
 *
 *   live, deleted, name count, names ..., 0
 *   flags, ms, seq, values ... or a count with names and values in turn, item count     each entry
 */
#include "rdb/decode.h"

#define BAD_ENTRY "a stream's entries are damaged"
#define BAD_PENDING "a stream's pending entries do not match its consumers"

/* What is being read, and where to. */
struct build {
	struct rdb_decoder *decoder;
	struct rdb_reader *reader;
	struct xstream *stream;
	unsigned kind;
};

/* What the entries of one node share. */
struct node_head {
	struct xstream_id base;
	uint64_t name_count;
	struct rdb_items names; /* the node's items, stopped at its names */
	bool names_are_read;	/* the decoder's fields still hold them */
};

static struct xstream_id read_raw_id(struct rdb_reader *reader)
{
	uint64_t ms = __builtin_bswap64(rdb_read_unsigned(reader, 8));

	return (struct xstream_id){ ms, __builtin_bswap64(rdb_read_unsigned(reader, 8)) };
}

static struct xstream_id read_id(struct rdb_reader *reader)
{
	uint64_t ms = rdb_read_length(reader);

	return (struct xstream_id){ ms, rdb_read_length(reader) };
}

static int64_t at_least(struct rdb_reader *reader, uint64_t value, int64_t least)
{
	return rdb_expect(reader, (int64_t)value >= least, "a stream has a number out of range")
		       ? (int64_t)value
		       : least;
}

static uint64_t read_pair_count(struct rdb_items *items)
{
	uint64_t count = rdb_items_integer(items);

	return rdb_expect(items->outer, count && count <= items->left, BAD_ENTRY) ? count : 0;
}

static const struct span *read_fields(struct rdb_decoder *decoder, struct node_head *head,
				      size_t pairs, bool same_names)
{
	struct span *fields = (void *)buffer_reserve(&decoder->fields, 2 * pairs * sizeof(*fields));
	struct rdb_text *texts =
		(void *)buffer_reserve(&decoder->field_texts, 2 * pairs * sizeof(*texts));

	if (same_names && !head->names_are_read) {
		struct rdb_items names = head->names;

		for (size_t i = 0; i < 2 * pairs; i += 2)
			fields[i] = rdb_items_next(&names, &texts[i]);
	}
	head->names_are_read = same_names;
	for (size_t i = same_names; i < 2 * pairs; i += 1 + same_names)
		fields[i] = rdb_items_next(&decoder->items, &texts[i]);
	return fields;
}

static void read_entry(const struct build *build, struct node_head *head)
{
	struct rdb_items *items = &build->decoder->items;
	int64_t flags = rdb_items_integer(items);
	bool same_names = flags & RDB_ENTRY_SAME_NAMES;
	struct xstream_id id = head->base;

	id.ms += rdb_items_integer(items);
	id.seq += rdb_items_integer(items);

	uint64_t pairs = same_names ? head->name_count : read_pair_count(items);

	if (!rdb_decoder_has_room(build->decoder, build->reader,
				  2 * pairs * (sizeof(struct span) + sizeof(struct rdb_text))))
		return;

	const struct span *fields = read_fields(build->decoder, head, pairs, same_names);

	rdb_items_integer(items);
	rdb_decoder_step(build->decoder, build->reader);
	if (!(flags & RDB_ENTRY_DELETED) &&
	    rdb_expect(build->reader,
		       xstream_id_less(build->stream->last_id, id) && xstream_fits(fields, pairs),
		       BAD_ENTRY))
		xstream_append(build->stream, id, fields, pairs, build->decoder->limits->stream);
}

static void read_node(const struct build *build)
{
	struct rdb_items *items = &build->decoder->items;
	struct rdb_reader base = rdb_reader_of(rdb_read_text(build->reader, &build->decoder->name));

	rdb_expect(build->reader, rdb_left(&base) == RDB_STREAM_ID_BYTES, BAD_ENTRY);
	rdb_items_open(items, build->reader, RDB_IN_LISTPACK, 1);

	struct node_head head = { .base = read_raw_id(&base) };
	uint64_t length = build->stream->length + rdb_items_integer(items);

	rdb_items_integer(items);
	head.name_count = read_pair_count(items);
	head.names = *items;
	for (uint64_t i = 0; i <= head.name_count; i++)
		rdb_items_next(items, &build->decoder->name);
	while (rdb_items_remain(items))
		read_entry(build, &head);
	rdb_expect(build->reader, build->stream->length == length, BAD_ENTRY);
}

static void read_counters(const struct build *build)
{
	struct rdb_reader *reader = build->reader;
	struct xstream *stream = build->stream;
	uint64_t length = rdb_read_length(reader);
	struct xstream_id last_id = read_id(reader);

	if (!rdb_expect(reader,
			length == stream->length && !xstream_id_less(last_id, stream->last_id),
			"a stream's counters do not match its entries"))
		return;
	stream->last_id = last_id;
	if (build->kind < RDB_STREAM_COUNTED)
		return;
	read_id(reader); /* the first entry's */
	stream->max_deleted_id = read_id(reader);
	stream->entries_added = at_least(reader, rdb_read_length(reader), (int64_t)length);
}

/* Gives the listed pending entries to a consumer, or with NULL releases them. Returns how many. */
static uint64_t read_claims(const struct build *build, struct xstream_group *group,
			    struct xstream_consumer *consumer)
{
	uint64_t count = rdb_read_count(build->reader), first_turn = group->turns;

	for (uint64_t i = 0; i < count; i++) {
		struct xstream_pending *pending =
			idmap_find(&group->pending, read_raw_id(build->reader));

		if (!rdb_expect(build->reader,
				pending && !pending->consumer && pending->turn < first_turn,
				BAD_PENDING))
			break;
		xstream_pending_assign(group, pending, consumer,
				       consumer ? pending->delivered_ms : 0);
		rdb_decoder_step(build->decoder, build->reader);
	}
	return count;
}

static void read_pending(const struct build *build, struct xstream_group *group)
{
	struct rdb_reader *reader = build->reader;
	struct xstream_id id = read_raw_id(reader);
	int64_t delivered_ms = at_least(reader, rdb_read_unsigned(reader, 8), 0);
	int64_t deliveries = at_least(reader, rdb_read_length(reader), 0);

	if (rdb_expect(reader, !idmap_find(&group->pending, id), BAD_PENDING))
		xstream_pending_add(group, id, NULL, delivered_ms)->deliveries = deliveries;
	rdb_decoder_step(build->decoder, build->reader);
}

static void read_consumer(const struct build *build, struct xstream_group *group)
{
	struct rdb_reader *reader = build->reader;
	struct span name = rdb_read_text(reader, &build->decoder->name);
	int64_t seen_ms = at_least(reader, rdb_read_unsigned(reader, 8), 0);

	if (!rdb_expect(reader, !xstream_named(&group->consumers, name),
			"a group has the same consumer twice"))
		return;

	struct xstream_consumer *consumer = xstream_consumer_add(group, name, seen_ms);

	consumer->active_ms =
		build->kind < RDB_STREAM_ACTIVITY
			? seen_ms
			: at_least(reader, rdb_read_unsigned(reader, 8), XSTREAM_UNKNOWN);
	read_claims(build, group, consumer);
}

static void read_group(const struct build *build)
{
	struct rdb_reader *reader = build->reader;
	struct span name = rdb_read_text(reader, &build->decoder->name);
	struct xstream_id last_id = read_id(reader);
	int64_t entries_read = build->kind < RDB_STREAM_COUNTED
				       ? xstream_added_up_to(build->stream, last_id)
				       : at_least(reader, rdb_read_length(reader), XSTREAM_UNKNOWN);

	if (!rdb_expect(reader, !xstream_named(&build->stream->groups, name),
			"a stream has the same group twice"))
		return;

	struct xstream_group *group = xstream_group_add(build->stream, name, last_id, entries_read);

	for (uint64_t left = rdb_read_count(reader); left && !reader->error; left--)
		read_pending(build, group);
	for (uint64_t left = rdb_read_count(reader); left && !reader->error; left--)
		read_consumer(build, group);

	uint64_t released = build->kind < RDB_STREAM_RELEASES ? 0 : read_claims(build, group, NULL);

	rdb_expect(reader, group->released_count == released, BAD_PENDING);
}

static void read_producer(const struct build *build)
{
	struct rdb_reader *reader = build->reader;
	struct span producer = rdb_read_text(reader, &build->decoder->name);

	for (uint64_t left = rdb_read_count(reader); left; left--) {
		struct span message = rdb_read_text(reader, &build->decoder->value);
		struct xstream_id id = read_id(reader);

		if (reader->error)
			return;
		xstream_receipt_add(build->stream, producer, message, id);
		rdb_decoder_step(build->decoder, build->reader);
	}
}

static void read_receipts(const struct build *build)
{
	struct rdb_reader *reader = build->reader;
	uint64_t seconds = rdb_read_length(reader), receipts = rdb_read_length(reader);

	if (!rdb_expect(reader,
			seconds && seconds <= XSTREAM_WINDOW_SECONDS_MAX && receipts &&
				receipts <= XSTREAM_WINDOW_RECEIPTS_MAX,
			"a stream's idempotency window is out of range"))
		return;
	xstream_set_window(build->stream, (struct xstream_window){ seconds, receipts });
	for (uint64_t left = rdb_read_count(reader); left && !reader->error; left--)
		read_producer(build);

	uint64_t added = rdb_read_length(reader), duplicates = rdb_read_length(reader);

	if (added || duplicates || build->stream->producers) {
		xstream_producers(build->stream)->added = added;
		xstream_producers(build->stream)->duplicates = duplicates;
	}
}

void rdb_decode_stream(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
		       struct key *key)
{
	const struct build build = { decoder, reader, xstream_create(key, decoder->limits->window),
				     kind };

	for (uint64_t left = rdb_read_count(reader); left && !reader->error; left--)
		read_node(&build);
	read_counters(&build);
	for (uint64_t left = rdb_read_count(reader); left && !reader->error; left--)
		read_group(&build);
	if (kind >= RDB_STREAM_RECEIPTS)
		read_receipts(&build);
	xstream_schedule(key);
}
