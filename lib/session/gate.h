/*
 * Holds a connection's replies back until the writes that they depend on are safe. Writes are
 * named by their offsets, which are positions in the node's log. A zeroed struct holds nothing.
 */
#pragma once

#include "base/base.h"

struct gate {
	struct buffer holds; /* of struct gate_hold, in rising order of both fields */
};

static inline bool gate_is_holding(const struct gate *gate)
{
	return gate->holds.len;
}

/* Output from `position` on may leave only once `offset` is safe. None of it has left. */
void gate_hold(struct gate *gate, uint64_t position, uint64_t offset);

/* With offsets up to `safe` confirmed, how far output that ends at `end` may be sent. */
uint64_t gate_release(struct gate *gate, uint64_t safe, uint64_t end);

void gate_free(struct gate *gate);
