/* One key and its value, in one allocation: header, lengths, expiry time if any, key, value. */
#pragma once

#include "base/base.h"

enum type {
	TYPE_STRING,
	TYPE_LIST,
	TYPE_SET,
	TYPE_ZSET,
	TYPE_HASH,
	TYPE_STREAM,
	TYPE_ANY, /* for lookups only */
};

enum form {
	FORM_INLINE, /* the value's bytes are in the entry: short strings and packed collections */
	FORM_BLOB,   /* a long string */
	FORM_OBJECT, /* a large collection */
};

/* Expiry times are Unix milliseconds. A key is gone once its time is in the past. */
#define EXPIRY_NONE 0
#define EXPIRY_KEEP (-1) /* as an argument: whatever the key has now */

#define ENTRY_ACCESS_BITS 23

struct entry {
	uint32_t type : 3;
	uint32_t form : 2;
	uint32_t expires : 1;
	uint32_t wide : 1;	    /* the two lengths take four bytes each, not one */
	uint32_t timed_members : 1; /* see key_set_members_due() */
	uint32_t generation : 1;    /* unlike its database's while a snapshot has yet to save it */
	uint32_t access : ENTRY_ACCESS_BITS; /* recency or frequency, for eviction */
	uint8_t lengths[];
} __attribute__((packed, aligned(2))); /* as a cell is */

/* What a value has that not every version of the RDB format can hold. */
enum trait {
	TRAIT_STREAM = 1 << 0,
	TRAIT_CONSUMERS = 1 << 1,
	TRAIT_FIELD_EXPIRY = 1 << 2,
	TRAIT_IDEMPOTENCY = 1 << 3, /* receipts, or a window other than the usual one */
	TRAIT_RELEASED_ENTRIES = 1 << 4,
};

#define TRAIT_COUNT 5

/* The first member of every large collection. */
struct object {
	const struct object_ops *ops;
	int64_t members_due_ms;
	uint8_t traits; /* a stream keeps each that it has ever had */
};

void object_set_traits(struct object *object, unsigned traits, bool on);
/* Those of every object in the process, flushed ones too until they are freed. */
unsigned object_traits_in_use(void);

struct object_ops {
	/* May run on a control thread. */
	void (*destroy)(struct object *object);
	struct object *(*copy)(const struct object *object);
	/* Bytes held. Takes constant time, so it may be an estimate. */
	size_t (*memory)(const struct object *object);
	/* Passes some of its cells to cell_compact(), as table_relocate() would. */
	uint64_t (*compact)(struct object *object, uint64_t cursor, uint64_t *moves);
	/* For a type whose blocks are large: about how many there are to free. May be NULL. */
	size_t (*blocks)(const struct object *object);
};

/* Freeing fewer blocks than this is quicker than handing them to another thread. */
#define OBJECT_REAP_BLOCKS_MIN 64

static inline size_t entry_lengths_size(const struct entry *entry)
{
	return entry->wide ? 2 * sizeof(uint32_t) : 2;
}

static inline int64_t entry_expiry_ms(const struct entry *entry)
{
	return entry->expires ? (int64_t)load_u64(entry->lengths + entry_lengths_size(entry))
			      : EXPIRY_NONE;
}

static inline bool entry_expired(const struct entry *entry, int64_t now_ms)
{
	return entry->expires && entry_expiry_ms(entry) < now_ms;
}

/* Also the keyspace's table_key_fn. */
static inline struct span entry_key(const void *item)
{
	const struct entry *entry = item;

	return (struct span){ (const char *)entry->lengths + entry_lengths_size(entry) +
				      entry->expires * sizeof(int64_t),
			      entry->wide ? load_u32(entry->lengths) : entry->lengths[0] };
}

/* The bytes after the key: the value itself in FORM_INLINE, a pointer otherwise. Unaligned. */
static inline struct span entry_bytes(const struct entry *entry)
{
	struct span key = entry_key(entry);

	return (struct span){ key.data + key.len,
			      entry->wide ? load_u32(entry->lengths + 4) : entry->lengths[1] };
}

static inline struct blob *entry_blob(const struct entry *entry)
{
	return (struct blob *)load_u64(entry_bytes(entry).data);
}

static inline struct object *entry_object(const struct entry *entry)
{
	return (struct object *)load_u64(entry_bytes(entry).data);
}

/* Of the allocation itself. */
static inline size_t entry_size(const struct entry *entry)
{
	struct span bytes = entry_bytes(entry);

	return bytes.data + bytes.len - (const char *)entry;
}

/* A string's value, in either form. */
static inline struct span entry_value(const struct entry *entry)
{
	return UNLIKELY(entry->form == FORM_BLOB) ? blob_span(entry_blob(entry))
						  : entry_bytes(entry);
}

/* Whether the key or any of its members will expire. Such entries are marked in their table. */
static inline bool entry_is_timed(const struct entry *entry)
{
	return entry->expires || entry->timed_members;
}

/* "string", "list" and so on, as TYPE answers. */
const char *type_name(enum type type);

/* Bytes held by the entry and its value. */
size_t entry_memory(const struct entry *entry);
/* Frees an entry that no table holds, and its value, at once. */
void entry_destroy(void *entry);
