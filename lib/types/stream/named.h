/* Tables of things found by name. Each begins with its name, whose bytes follow the struct. */
#pragma once

#include "store/store.h"

static inline struct span xstream_name_of(const void *item)
{
	return *(const struct span *)item;
}

static inline void *xstream_named(const struct table *table, struct span name)
{
	return table_find(table, hash_bytes(name), name, xstream_name_of);
}

/* A new item of `size` bytes, zeroed but for its name. */
static inline void *xstream_named_add(struct table *table, struct span name, size_t size)
{
	struct span *item = memset(mem_alloc(size + name.len), 0, size);

	span_copy((char *)item + size, name);
	*item = (struct span){ (char *)item + size, name.len };
	table_insert(table, hash_bytes(name), item, false, xstream_name_of);
	return item;
}

static inline void xstream_named_remove(struct table *table, const void *item)
{
	table_remove(table, hash_bytes(xstream_name_of(item)), item, xstream_name_of);
}

/* The items in the order of their names, and then NULL. The caller frees the array. */
void **xstream_sorted(const struct table *table);

/* Visits them in any order, while the table does not change. */
#define XSTREAM_FOR_EACH(item, table)                                      \
	for (struct table_iterator item##_iterator = table_iterate(table); \
	     ((item) = table_next(&item##_iterator));)
