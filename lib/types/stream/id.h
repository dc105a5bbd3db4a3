/* The id of a stream's entry: a time in milliseconds, and a sequence number within it. */
#pragma once

#include "base/base.h"

struct xstream_id {
	uint64_t ms, seq;
};

#define XSTREAM_ID_MIN ((struct xstream_id){ 0, 0 })
#define XSTREAM_ID_MAX ((struct xstream_id){ UINT64_MAX, UINT64_MAX })
#define XSTREAM_ID_TEXT_MAX (2 * INTEGER_TEXT_MAX + 1)

static inline bool xstream_id_less(struct xstream_id a, struct xstream_id b)
{
	return ((unsigned __int128)a.ms << 64 | a.seq) < ((unsigned __int128)b.ms << 64 | b.seq);
}

static inline bool xstream_id_equal(struct xstream_id a, struct xstream_id b)
{
	return a.ms == b.ms && a.seq == b.seq;
}

static inline bool xstream_id_is_zero(struct xstream_id id)
{
	return !(id.ms | id.seq);
}

/* These two return false when the id wraps around. */
static inline bool xstream_id_increment(struct xstream_id *id)
{
	return ++id->seq || ++id->ms;
}

static inline bool xstream_id_decrement(struct xstream_id *id)
{
	return id->seq-- || id->ms--;
}

static inline struct span xstream_id_text(char text[XSTREAM_ID_TEXT_MAX], struct xstream_id id)
{
	char *dash = integer_write_unsigned(text, id.ms);

	*dash = '-';
	return (struct span){ text, (size_t)(integer_write_unsigned(dash + 1, id.seq) - text) };
}
