/* Reference-counted bytes, shared between the keyspace and replies in flight on any lcore. */
#pragma once

#include "base/span.h"

struct blob {
	_Atomic uint32_t references;
	size_t len;
	char *data;  /* right after this header, unless there is a block */
	void *block; /* that it took over, and in which the data lies */
};

/* A blob of `len` undefined bytes, with one reference. */
struct blob *blob_create(size_t len);
struct blob *blob_from(struct span bytes);
/* Takes over a block from the heap, of which `bytes` are a part. */
struct blob *blob_around(void *block, struct span bytes);
void blob_release(struct blob *blob);
size_t blob_memory(const struct blob *blob);

/*
 * Trades the caller's reference for a blob of `len` bytes that nobody else holds, and so may be
 * written. It begins with the old bytes; any beyond them are undefined.
 */
struct blob *blob_own(struct blob *blob, size_t len);

static inline struct blob *blob_retain(struct blob *blob)
{
	atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
	return blob;
}

static inline struct span blob_span(const struct blob *blob)
{
	return (struct span){ blob->data, blob->len };
}
