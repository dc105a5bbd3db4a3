/* Putting SORT's elements in order: a radix sort on 64-bit ranks, with ties compared in full. */
#pragma once

#include "dispatch/call.h"

#define PLACES_AHEAD 16

struct ranked {
	uint64_t rank;
	const void *item;
};

struct ordering {
	struct ranked *places;
	size_t count;
	size_t first, end; /* only these places need be right */
	/* What settles a tie of ranks. Its `data` is NULL for none, which comes before any text. */
	struct span (*text_of)(const void *context, const void *item,
			       char digits[INTEGER_TEXT_MAX]);
	const void *context;
	bool descending;
	bool stable; /* equal texts go by the address of their items */
};

/* For a loop over the places before `end`: it prefetches and keeps the lcore alive. */
static inline const void *item_at(struct call *call, const struct ranked *places, size_t at,
				  size_t end)
{
	if (at + PLACES_AHEAD < end)
		prefetch_line(places[at + PLACES_AHEAD].item);
	call_keep_alive_at(call, at);
	return places[at].item;
}

uint64_t rank_of_number(double number);
/* Gives every place the rank of its text. */
void rank_texts(struct call *call, const struct ordering *ordering);
void order_by_rank(struct call *call, const struct ordering *ordering);
