#include "base/blob.h"
#include "base/mem.h"

struct blob *blob_create(size_t len)
{
	struct blob *blob = mem_alloc(sizeof(*blob) + len);

	*blob = (struct blob){ 1, len, (char *)(blob + 1) };
	return blob;
}

struct blob *blob_from(struct span bytes)
{
	struct blob *blob = blob_create(bytes.len);

	span_copy(blob->data, bytes);
	return blob;
}

struct blob *blob_around(void *block, struct span bytes)
{
	struct blob *blob = mem_alloc(sizeof(*blob));

	*blob = (struct blob){ 1, bytes.len, (char *)bytes.data, block };
	return blob;
}

void blob_release(struct blob *blob)
{
	if (atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) > 1)
		return;
	if (blob->block)
		mem_free(blob->block);
	mem_free(blob);
}

size_t blob_memory(const struct blob *blob)
{
	return mem_size(blob) + mem_size(blob->block);
}

struct blob *blob_own(struct blob *blob, size_t len)
{
	/* Acquire pairs with blob_release(): the last other holder has finished reading. */
	bool is_alone = atomic_load_explicit(&blob->references, memory_order_acquire) == 1;

	if (is_alone && len == blob->len)
		return blob;
	if (is_alone && !blob->block) {
		/* Size classes grow geometrically, so repeated appends copy a linear total. */
		blob = mem_realloc(blob, sizeof(*blob) + len);
		blob->len = len;
		blob->data = (char *)(blob + 1);
		return blob;
	}

	struct blob *copy = blob_create(len);

	memcpy(copy->data, blob->data, MIN(len, blob->len));
	blob_release(blob);
	return copy;
}
