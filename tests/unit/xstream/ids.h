/* A number that stands for each id, so that arrays can model what ids index. */
#pragma once

#include "types/stream/xstream.h"

/* Unevenly spread, so that guesses miss. */
static inline struct xstream_id id_of(size_t number)
{
	return (struct xstream_id){ (number / 5) * (number / 5) + 1, number % 5 * 100 };
}
