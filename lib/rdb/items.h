/* The items of a collection, in whichever container the format has put them. */
#pragma once

#include "rdb/reader.h"

enum rdb_container {
	RDB_IN_STRINGS, /* a count, and then strings; the others are each inside one string */
	RDB_IN_LISTPACK,
	RDB_IN_ZIPLIST,
	RDB_IN_ZIPMAP,
	RDB_IN_INTSET,
};

/* It starts zeroed, and may be opened again. Any damage fails the outer reader. */
struct rdb_items {
	enum rdb_container container;
	struct rdb_reader *outer, inner;
	uint64_t left;	/* items; never more than the bytes at hand could hold */
	unsigned width; /* of an intset's numbers */
	bool at_value;	/* in a zipmap */
	struct rdb_text bytes;
};

/* Items come in groups of `group`, such as a field and its value. Returns how many groups. */
uint64_t rdb_items_open(struct rdb_items *items, struct rdb_reader *reader,
			enum rdb_container container, unsigned group);
/* It lasts until `text` is used again or the container is left. */
struct span rdb_items_next(struct rdb_items *items, struct rdb_text *text);
/* The next item of a listpack, which has to be a number. */
int64_t rdb_items_integer(struct rdb_items *items);

static inline bool rdb_items_remain(const struct rdb_items *items)
{
	return items->left && !items->outer->error;
}

/*
 * A listpack's item ends with its size as a varint, the highest bits first. Redis 7.0 puts a zero
 * before that if the size is the largest of two or more bytes; Redis 8.8 and Valkey 9 do not.
 */
static inline bool rdb_listpack_may_pad(size_t size)
{
	return size >= 1 << 7 && varint_size(size + 1) > varint_size(size);
}

/* The first byte of a listpack's item. */
enum rdb_listpack_prefix {
	LISTPACK_TEXT_6 = 0x80, /* a byte below this is the number itself */
	LISTPACK_INTEGER_13 = 0xc0,
	LISTPACK_TEXT_12 = 0xe0,
	LISTPACK_TEXT_32 = 0xf0,
	LISTPACK_INTEGER_16 = 0xf1, /* 24 and 32 follow */
	LISTPACK_INTEGER_64 = 0xf4,
	LISTPACK_END = 0xff,
};

#define LISTPACK_HEADER_BYTES 6
