/* Values from their RDB form. */
#pragma once

#include "base/reserve.h"
#include "rdb/items.h"
#include "types/list/list.h"
#include "types/set/members.h"
#include "types/stream/xstream.h"
#include "types/zset/zset.h"

/* The settings that decide a new value's form. */
struct rdb_limits {
	struct list_limit list;
	struct member_limits set, hash;
	struct zset_limits zset;
	struct xstream_limits stream;
	struct xstream_window window; /* for streams of the versions that have none */
};

/* For one thread, and any number of values. The rest starts zeroed. */
struct rdb_decoder {
	const struct rdb_limits *limits;
	unsigned version;
	/* Optional: called every few thousand members. */
	void (*pulse)(void *context);
	void *context;
	bool may_refuse; /* for lack of memory: the reader fails with rdb_no_memory */

	unsigned steps;
	struct rdb_items items;
	struct rdb_text name, value;
	struct buffer fields, field_texts; /* of a stream's entry */
};

/*
 * Builds a value in a zeroed scratch key. That stays absent if the reader fails, and for an empty
 * collection, which old servers could write. Fields that have expired are kept.
 */
void rdb_decode_value(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
		      struct key *key);
void rdb_decoder_free(struct rdb_decoder *decoder);

/* For this library. */

void rdb_decode_stream(struct rdb_decoder *decoder, struct rdb_reader *reader, unsigned kind,
		       struct key *key);

#define RDB_STEPS_PER_PULSE 4096

/* Before room is set aside for a number of things that the data names. */
bool rdb_decoder_has_room(const struct rdb_decoder *decoder, struct rdb_reader *reader,
			  size_t bytes);

static inline void rdb_decoder_step(struct rdb_decoder *decoder, struct rdb_reader *reader)
{
	if (UNLIKELY(reserve_is_low() && decoder->may_refuse))
		rdb_fail(reader, rdb_no_memory);
	if (UNLIKELY(++decoder->steps % RDB_STEPS_PER_PULSE == 0) && decoder->pulse)
		decoder->pulse(decoder->context);
}
