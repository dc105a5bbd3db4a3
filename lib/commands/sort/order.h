/* Putting SORT's elements in order: a radix sort on 64-bit ranks, with ties compared in full. */
#pragma once

#include "dispatch/call.h"

#define ELEMENTS_BETWEEN_POLLS 4096

/* Part of a buffer that may yet move. */
struct extent {
	size_t at, len;
};

#define NO_WEIGHT ((struct extent){ SIZE_MAX, 0 })

struct element {
	struct extent text, weight;
};

/* An element's place in the order. */
struct ranked {
	uint64_t rank;
	const struct element *element;
};

struct ordering {
	const char *texts, *weights;
	bool alphabetic, descending;
	size_t first, end; /* only these places need be right */
};

static inline struct span extent_in(const char *bytes, struct extent extent)
{
	return (struct span){ bytes + extent.at, extent.len };
}

/*
 * Orders by weight. Equal numbers go by their elements' text; equal text stays as it was. Returns
 * false if a weight should be a number and is not.
 */
bool order_elements(struct call *call, struct ranked *places, size_t count,
		    const struct ordering *ordering);
