#include "base/blob.h"
#include "base/mem.h"

struct blob *blob_create(size_t len)
{
	struct blob *blob = mem_alloc(sizeof(*blob) + len);

	atomic_init(&blob->references, 1);
	blob->len = len;
	return blob;
}

struct blob *blob_from(struct span bytes)
{
	struct blob *blob = blob_create(bytes.len);

	span_copy(blob->data, bytes);
	return blob;
}

void blob_release(struct blob *blob)
{
	if (atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) == 1)
		mem_free(blob);
}

struct blob *blob_own(struct blob *blob, size_t len)
{
	/* Acquire pairs with blob_release(): the last other holder has finished reading. */
	if (atomic_load_explicit(&blob->references, memory_order_acquire) == 1) {
		/* Size classes grow geometrically, so repeated appends copy a linear total. */
		if (len != blob->len)
			blob = mem_realloc(blob, sizeof(*blob) + len);
		blob->len = len;
		return blob;
	}

	struct blob *copy = blob_create(len);

	memcpy(copy->data, blob->data, MIN(len, blob->len));
	blob_release(blob);
	return copy;
}
