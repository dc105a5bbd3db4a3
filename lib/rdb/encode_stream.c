/* A stream, with a node for each of its blocks. decode_stream.c shows the layout. */
#include "rdb/encode.h"
#include "rdb/items.h"
#include "types/stream/xstream.h"

struct listpack {
	struct buffer bytes;
	size_t count;
	bool padded;
};

/* Adds the trailer of the item that began at `start`: its size, the highest seven bits first. */
static void end_item(struct listpack *pack, size_t start)
{
	size_t size = pack->bytes.len - start;
	unsigned count = varint_size(size) + (pack->padded && rdb_listpack_may_pad(size));
	char *trailer = buffer_extend(&pack->bytes, count);

	for (unsigned i = count; i--; size >>= 7)
		trailer[i] = (char)((size & 0x7f) | (i ? 0x80 : 0));
	pack->count++;
}

static void add_integer(struct listpack *pack, uint64_t bits)
{
	struct buffer *out = &pack->bytes;
	size_t start = out->len;

	if (bits < LISTPACK_TEXT_6) {
		rdb_write_unsigned(out, bits, 1);
	} else if (rdb_sign_extend(bits, 13) == (int64_t)bits) {
		rdb_write_unsigned(out, __builtin_bswap16(bits & 0x1fff) | LISTPACK_INTEGER_13, 2);
	} else {
		unsigned size = 2;

		while (size <= 4 && rdb_sign_extend(bits, 8 * size) != (int64_t)bits)
			size++;
		rdb_write_unsigned(out, LISTPACK_INTEGER_16 + size - 2, 1);
		rdb_write_unsigned(out, bits, size <= 4 ? size : 8);
	}
	end_item(pack, start);
}

static void add_text(struct listpack *pack, struct span text)
{
	struct buffer *out = &pack->bytes;
	size_t start = out->len;

	if (text.len < 1 << 6)
		rdb_write_unsigned(out, text.len | LISTPACK_TEXT_6, 1);
	else if (text.len < 1 << 12)
		rdb_write_unsigned(out, __builtin_bswap16(text.len) | LISTPACK_TEXT_12, 2);
	else
		rdb_write_unsigned(out, text.len << 8 | LISTPACK_TEXT_32, 5);
	buffer_append(out, text);
	end_item(pack, start);
}

/* Copies items from one of our own packs. */
static void add_items(struct listpack *pack, const char *at, size_t count)
{
	char digits[INTEGER_TEXT_MAX];

	for (; count; count--, at = pack_skip(at)) {
		if (pack_is_integer(at))
			add_integer(pack, pack_integer(at));
		else
			add_text(pack, pack_text(at, digits));
	}
}

static void add_entry(struct listpack *pack, struct xstream_entry entry, struct xstream_id base)
{
	size_t before = pack->count;

	add_integer(pack, entry.names ? RDB_ENTRY_SAME_NAMES : 0);
	add_integer(pack, entry.id.ms - base.ms);
	add_integer(pack, entry.id.seq - base.seq);
	if (!entry.names)
		add_integer(pack, entry.pairs);
	add_items(pack, entry.values, (size_t)entry.pairs * (entry.names ? 1 : 2));
	add_integer(pack, pack->count - before);
}

static void pack_block(struct listpack *pack, const struct xstream_block *block)
{
	pack->bytes.len = pack->count = 0;
	buffer_extend(&pack->bytes, LISTPACK_HEADER_BYTES);
	add_integer(pack, block->live);
	add_integer(pack, 0);
	add_integer(pack, block->name_count);
	add_items(pack, block->data, block->name_count);
	add_integer(pack, 0);
	for (uint32_t place = block->head; place < block->count; place++)
		if (!xstream_block_is_deleted(block, place))
			add_entry(pack, xstream_block_entry(block, place), block->base);
	rdb_write_unsigned(&pack->bytes, LISTPACK_END, 1);

	uint64_t header = pack->bytes.len | MIN(pack->count, UINT16_MAX) << 32;

	memcpy(pack->bytes.data, &header, LISTPACK_HEADER_BYTES);
}

static void write_raw_id(struct buffer *out, struct xstream_id id)
{
	rdb_write_unsigned(out, __builtin_bswap64(id.ms), 8);
	rdb_write_unsigned(out, __builtin_bswap64(id.seq), 8);
}

static void write_id(struct buffer *out, struct xstream_id id)
{
	rdb_write_length(out, id.ms);
	rdb_write_length(out, id.seq);
}

static void write_nodes(const struct rdb_encoder *encoder, const struct xstream *stream)
{
	struct listpack pack = { .padded = encoder->for_old_reader };

	rdb_write_length(encoder->out, stream->sealed.count + (stream->last != NULL));
	for (const struct xstream_block *block = stream->first; block; block = block->next) {
		rdb_write_length(encoder->out, RDB_STREAM_ID_BYTES);
		write_raw_id(encoder->out, block->base);
		pack_block(&pack, block);
		rdb_write_string(encoder, buffer_span(&pack.bytes));
	}
	buffer_free(&pack.bytes);
}

/* In the order of their release. */
static void write_released(struct buffer *out, const struct xstream_group *group)
{
	const struct xstream_pending *pending;
	struct idmap by_turn = { 0 };

	IDMAP_FOR_EACH(pending, &group->pending)
		if (!pending->consumer)
			idmap_insert(&by_turn, (struct xstream_id){ pending->turn },
				     (void *)pending);
	rdb_write_length(out, by_turn.count);
	IDMAP_FOR_EACH(pending, &by_turn)
		write_raw_id(out, pending->id);
	idmap_clear(&by_turn, NULL);
}

static void write_consumer(const struct rdb_encoder *encoder,
			   const struct xstream_consumer *consumer, enum rdb_kind kind)
{
	const struct xstream_pending *pending;

	rdb_write_string(encoder, consumer->name);
	rdb_write_unsigned(encoder->out, consumer->seen_ms, 8);
	if (kind >= RDB_STREAM_ACTIVITY)
		rdb_write_unsigned(encoder->out, consumer->active_ms, 8);
	rdb_write_length(encoder->out, consumer->pending.count);
	IDMAP_FOR_EACH(pending, &consumer->pending)
		write_raw_id(encoder->out, pending->id);
}

static void write_group(const struct rdb_encoder *encoder, const struct xstream_group *group,
			enum rdb_kind kind)
{
	const struct xstream_consumer *consumer;
	const struct xstream_pending *pending;
	struct buffer *out = encoder->out;

	rdb_write_string(encoder, group->name);
	write_id(out, group->last_id);
	if (kind >= RDB_STREAM_COUNTED)
		rdb_write_length(out, group->entries_read);
	rdb_write_length(out, group->pending.count);
	IDMAP_FOR_EACH(pending, &group->pending) {
		write_raw_id(out, pending->id);
		rdb_write_unsigned(out, pending->delivered_ms, 8);
		rdb_write_length(out, pending->deliveries);
	}
	rdb_write_length(out, group->consumers.count);
	XSTREAM_FOR_EACH(consumer, &group->consumers)
		write_consumer(encoder, consumer, kind);
	if (kind >= RDB_STREAM_RELEASES)
		write_released(out, group);
}

static void write_receipts(const struct rdb_encoder *encoder, const struct xstream *stream)
{
	static const struct xstream_producers none;
	const struct xstream_producers *producers = stream->producers ? stream->producers : &none;
	const struct xstream_producer *producer;
	const struct xstream_receipt *receipt;
	struct buffer *out = encoder->out;

	rdb_write_length(out, stream->window.seconds);
	rdb_write_length(out, stream->window.receipts);
	rdb_write_length(out, producers->by_name.count);
	XSTREAM_FOR_EACH(producer, &producers->by_name) {
		rdb_write_string(encoder, producer->name);
		rdb_write_length(out, producer->receipts.count);
		TAILQ_FOREACH(receipt, &producer->oldest_first, link) {
			rdb_write_string(encoder, receipt->name);
			write_id(out, receipt->id);
		}
	}
	rdb_write_length(out, producers->added);
	rdb_write_length(out, producers->duplicates);
}

enum rdb_kind rdb_stream_kind(const struct entry *entry, enum rdb_version version)
{
	unsigned traits = rdb_traits_of(entry);

	if (traits & TRAIT_RELEASED_ENTRIES)
		return RDB_STREAM_RELEASES;
	if (traits & TRAIT_IDEMPOTENCY)
		return RDB_STREAM_RECEIPTS;
	if (version >= RDB_REDIS_7_2)
		return RDB_STREAM_ACTIVITY;
	return version == RDB_REDIS_7_0 ? RDB_STREAM_COUNTED : RDB_STREAM;
}

void rdb_encode_stream(const struct rdb_encoder *encoder, const struct entry *entry)
{
	enum rdb_kind kind = rdb_stream_kind(entry, encoder->version);
	const struct xstream *stream = xstream_of(entry);
	const struct xstream_group *group;
	struct buffer *out = encoder->out;

	write_nodes(encoder, stream);
	rdb_write_length(out, stream->length);
	write_id(out, stream->last_id);
	if (kind >= RDB_STREAM_COUNTED) {
		write_id(out, stream->first_id);
		write_id(out, stream->max_deleted_id);
		rdb_write_length(out, stream->entries_added);
	}
	rdb_write_length(out, stream->groups.count);
	XSTREAM_FOR_EACH(group, &stream->groups)
		write_group(encoder, group, kind);
	if (kind >= RDB_STREAM_RECEIPTS)
		write_receipts(encoder, stream);
}
