/* Which server an operation goes to: the only one, or the owner of its key's slot. */
#pragma once

#include "store/hashing.h"
#include "stream/stream.h"

#define ENDPOINTS_MAX 256

struct loader;

/* Starts zeroed. Each lcore has its own. */
struct routes {
	struct address endpoints[ENDPOINTS_MAX];
	uint32_t count;
	uint8_t owners[SLOT_COUNT];
	struct buffer key; /* spelled, for its last digits to be replaced */
	unsigned key_digits;

	struct stream *query;
	struct buffer answer;
	uint64_t asked_ns;
	bool known;
};

/* Call it until it returns true, or has failed the run. */
bool routes_discover(struct loader *loader, uint64_t now_ns);
void routes_free(struct routes *routes);

unsigned routes_slot_of(struct routes *routes, uint64_t key);

/* An index into `endpoints`. */
static inline unsigned routes_find(struct routes *routes, uint64_t key)
{
	return routes->count == 1 ? 0 : routes->owners[routes_slot_of(routes, key)];
}
