/* Strings, lists, sets, sorted sets and hashes. */
#include "rdb/decode.h"

#include <math.h>

#include "types/hash/hash.h"
#include "types/set/set.h"
#include "types/zset/draft.h"

#define REPEATED "a collection has the same member twice"
/* At most, in a table that was made for their number. */
#define TABLE_BYTES_PER_MEMBER 16

/* What one node of a list holds. */
enum list_node {
	NODE_ELEMENT = 1,
	NODE_LISTPACK = 2,
};

static enum rdb_container container_of(unsigned kind)
{
	switch (kind) {
	case RDB_HASH_ZIPMAP:
		return RDB_IN_ZIPMAP;
	case RDB_SET_INTSET:
		return RDB_IN_INTSET;
	case RDB_LIST_ZIPLIST:
	case RDB_LIST_ZIPLISTS:
	case RDB_ZSET_ZIPLIST:
	case RDB_HASH_ZIPLIST:
		return RDB_IN_ZIPLIST;
	case RDB_LIST_LISTPACKS:
	case RDB_SET_LISTPACK:
	case RDB_ZSET_LISTPACK:
	case RDB_HASH_LISTPACK:
	case RDB_HASH_TIMED_LISTPACK_DRAFT:
	case RDB_HASH_TIMED_LISTPACK:
		return RDB_IN_LISTPACK;
	default:
		return RDB_IN_STRINGS;
	}
}

bool rdb_decoder_has_room(const struct rdb_decoder *decoder, struct rdb_reader *reader,
			  size_t bytes)
{
	return rdb_expect(reader, !decoder->may_refuse || reserve_has_room(bytes), rdb_no_memory);
}

/* Returns the number of members to make a table for. */
static uint64_t open_members(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
			     unsigned group)
{
	uint64_t count = rdb_items_open(&decoder->items, reader, container_of(kind), group);

	return rdb_decoder_has_room(decoder, reader, count * TABLE_BYTES_PER_MEMBER) ? count : 0;
}

static struct span next_name(struct rdb_decoder *decoder)
{
	rdb_decoder_step(decoder, decoder->items.outer);
	return rdb_items_next(&decoder->items, &decoder->name);
}

static void decode_list(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
			struct key *key)
{
	bool has_nodes = kind == RDB_LIST_ZIPLISTS || kind == RDB_LIST_LISTPACKS;
	struct list_limit limit = decoder->limits->list;

	for (uint64_t nodes = has_nodes ? rdb_read_count(reader) : 1; nodes && !reader->error;
	     nodes--) {
		uint64_t form =
			kind == RDB_LIST_LISTPACKS ? rdb_read_length(reader) : NODE_LISTPACK;

		if (form == NODE_ELEMENT) {
			list_push(key, LIST_RIGHT, rdb_read_text(reader, &decoder->name), limit);
			continue;
		}
		rdb_expect(reader, form == NODE_LISTPACK, "a list has an unknown kind of node");
		rdb_items_open(&decoder->items, reader, container_of(kind), 1);
		while (rdb_items_remain(&decoder->items))
			list_push(key, LIST_RIGHT, next_name(decoder), limit);
	}
}

static void decode_set(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
		       struct key *key)
{
	const struct member_limits *limits = &decoder->limits->set;

	set_reserve(key, open_members(decoder, reader, kind, 1), limits);
	while (rdb_items_remain(&decoder->items))
		rdb_expect(reader, set_add(key, next_name(decoder), limits), REPEATED);
}

/* NaN for anything that is not a score. */
static double read_score(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind)
{
	struct span text;
	double score;

	if (kind == RDB_ZSET) {
		store_u64(&score, rdb_read_unsigned(reader, sizeof(score)));
		return score;
	}
	if (kind == RDB_ZSET_TEXT_SCORES) {
		uint64_t len = rdb_read_unsigned(reader, 1);

		if (len > RDB_SCORE_NAN)
			return len == RDB_SCORE_INFINITY ? INFINITY : -INFINITY;
		text = rdb_read_bytes(reader, len == RDB_SCORE_NAN ? 0 : len);
	} else {
		text = rdb_items_next(&decoder->items, &decoder->value);
	}
	return real_parse(text, &score) ? score : NAN;
}

/* Redis writes a large set from its highest score down, and so reversing it spares a sort. */
static void put_ascending(struct zset_draft *draft)
{
	struct zset_draft_item *low = zset_draft_items(draft);
	struct zset_draft_item *high = low + zset_draft_length(draft) - 1;

	if (low->member->score <= high->member->score)
		return;
	for (; low < high; low++, high--) {
		struct zset_member *member = low->member;

		low->member = high->member;
		high->member = member;
	}
}

static void decode_zset(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
			struct key *key)
{
	struct zset_draft draft = { .pulse = decoder->pulse, .context = decoder->context };
	unsigned group = container_of(kind) == RDB_IN_STRINGS ? 1 : 2;

	table_reserve(&draft.table, open_members(decoder, reader, kind, group));
	while (rdb_items_remain(&decoder->items)) {
		struct span name = next_name(decoder);
		double score = read_score(decoder, reader, kind);

		if (rdb_expect(reader, !isnan(score), "a score is not a number"))
			rdb_expect(reader, !zset_draft_find_or_add(&draft, name, score), REPEATED);
	}
	if (reader->error || !zset_draft_length(&draft)) {
		zset_draft_free(&draft);
		return;
	}
	put_ascending(&draft);
	zset_draft_finish(&draft, key, decoder->limits->zset);
}

/* Where a hash has each field's expiry time. */
enum timing {
	TIMING_NONE,
	TIMING_BEFORE, /* a length: 0, or the time counted from just before the hash's earliest */
	TIMING_AFTER,  /* eight bytes: -1, or the time */
	TIMING_ITEM,   /* a third item: 0, or the time */
};

static enum timing timing_of(unsigned kind, unsigned version)
{
	if (kind == RDB_HASH_TIMED_VALKEY && version == RDB_VALKEY_9)
		return TIMING_AFTER;
	if (kind == RDB_HASH_TIMED || kind == RDB_HASH_TIMED_DRAFT)
		return TIMING_BEFORE;
	return kind >= RDB_HASH_TIMED_LISTPACK_DRAFT ? TIMING_ITEM : TIMING_NONE;
}

static void decode_field(struct rdb_decoder *decoder, struct rdb_reader *reader, struct key *key,
			 enum timing timing, uint64_t earliest_ms)
{
	uint64_t offset_ms = timing == TIMING_BEFORE ? rdb_read_length(reader) : 0;
	int64_t expiry_ms = offset_ms ? (int64_t)(earliest_ms + offset_ms - 1) : EXPIRY_NONE;
	struct span name = next_name(decoder);
	struct span value = rdb_items_next(&decoder->items, &decoder->value);

	if (timing == TIMING_ITEM) {
		expiry_ms = rdb_items_integer(&decoder->items);
	} else if (timing == TIMING_AFTER) {
		expiry_ms = rdb_read_signed(reader, 8);
		expiry_ms = expiry_ms == -1 ? EXPIRY_NONE : MAX(expiry_ms, 1);
	}
	if (rdb_expect(reader, expiry_ms >= 0, "a field's expiry time is out of range"))
		rdb_expect(reader,
			   hash_set(key, name, value, MIN(expiry_ms, HASH_EXPIRY_MAX_MS),
				    &decoder->limits->hash),
			   REPEATED);
}

static void decode_hash(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
			struct key *key)
{
	enum timing timing = timing_of(kind, decoder->version);
	uint64_t earliest_ms = kind >= RDB_HASH_TIMED ? rdb_read_unsigned(reader, 8) : 1;
	uint64_t count = open_members(decoder, reader, kind, timing == TIMING_ITEM ? 3 : 2);

	hash_reserve(key, count, &decoder->limits->hash);
	while (rdb_items_remain(&decoder->items))
		decode_field(decoder, reader, key, timing, earliest_ms);
}

void rdb_decode_value(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
		      struct key *key)
{
	switch (kind) {
	case RDB_STRING:
		key_set_string(key, rdb_read_string(reader, &decoder->value), EXPIRY_NONE);
		break;
	case RDB_LIST:
	case RDB_LIST_ZIPLIST:
	case RDB_LIST_ZIPLISTS:
	case RDB_LIST_LISTPACKS:
		decode_list(decoder, reader, kind, key);
		break;
	case RDB_SET:
	case RDB_SET_INTSET:
	case RDB_SET_LISTPACK:
		decode_set(decoder, reader, kind, key);
		break;
	case RDB_ZSET:
	case RDB_ZSET_TEXT_SCORES:
	case RDB_ZSET_ZIPLIST:
	case RDB_ZSET_LISTPACK:
		decode_zset(decoder, reader, kind, key);
		break;
	case RDB_HASH:
	case RDB_HASH_ZIPMAP:
	case RDB_HASH_ZIPLIST:
	case RDB_HASH_LISTPACK:
	case RDB_HASH_TIMED_DRAFT:
	case RDB_HASH_TIMED_LISTPACK_DRAFT:
	case RDB_HASH_TIMED:
	case RDB_HASH_TIMED_LISTPACK:
		decode_hash(decoder, reader, kind, key);
		break;
	case RDB_STREAM:
	case RDB_STREAM_COUNTED:
	case RDB_STREAM_ACTIVITY:
	case RDB_STREAM_RECEIPTS:
	case RDB_STREAM_RELEASES:
		rdb_decode_stream(decoder, reader, kind, key);
		break;
	default:
		rdb_fail(reader, "a value is of an unknown type");
	}
	if (reader->error && key->entry)
		key_delete(key);
}

void rdb_decoder_free(struct rdb_decoder *decoder)
{
	buffer_free(&decoder->items.bytes.expanded);
	buffer_free(&decoder->name.expanded);
	buffer_free(&decoder->value.expanded);
	buffer_free(&decoder->fields);
	buffer_free(&decoder->field_texts);
}
