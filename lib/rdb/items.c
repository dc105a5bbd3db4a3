#include "rdb/items.h"

#define DAMAGED "a packed collection is damaged"
/* In a ziplist's or zipmap's one-byte length: four more bytes hold it. */
#define LONG_LENGTH 254

/* Text, or a number if `text.data` is NULL. */
struct item {
	struct span text;
	int64_t integer;
};

static ALWAYS_INLINE struct item read_listpack_item(struct rdb_reader *reader)
{
	const char *start = reader->at;
	uint64_t first = rdb_read_unsigned(reader, 1);
	struct item item = { 0 };

	if (first < LISTPACK_TEXT_6)
		item.integer = (int64_t)first;
	else if (first < LISTPACK_INTEGER_13)
		item.text = rdb_read_bytes(reader, first - LISTPACK_TEXT_6);
	else if (first < LISTPACK_TEXT_12)
		item.integer = rdb_sign_extend(first << 8 | rdb_read_unsigned(reader, 1), 13);
	else if (first < LISTPACK_TEXT_32)
		item.text = rdb_read_bytes(reader, (first - LISTPACK_TEXT_12) << 8 |
							   rdb_read_unsigned(reader, 1));
	else if (first == LISTPACK_TEXT_32)
		item.text = rdb_read_bytes(reader, rdb_read_unsigned(reader, 4));
	else if (first < LISTPACK_INTEGER_64)
		item.integer = rdb_read_signed(reader, first - LISTPACK_INTEGER_16 + 2);
	else if (first == LISTPACK_INTEGER_64)
		item.integer = rdb_read_signed(reader, 8);
	else
		rdb_fail(reader, DAMAGED);

	size_t size = reader->at - start;
	bool padded = rdb_listpack_may_pad(size) && rdb_left(reader) && !*reader->at;

	rdb_read_bytes(reader, varint_size(size) + padded);
	return item;
}

static uint64_t read_short_length(struct rdb_reader *reader)
{
	uint64_t len = rdb_read_unsigned(reader, 1);

	rdb_expect(reader, len <= LONG_LENGTH, DAMAGED);
	return len == LONG_LENGTH ? rdb_read_unsigned(reader, 4) : len;
}

static int64_t read_ziplist_integer(struct rdb_reader *reader)
{
	unsigned first = rdb_read_unsigned(reader, 1);

	switch (first) {
	case 0xfe:
		return rdb_read_signed(reader, 1);
	case 0xc0:
		return rdb_read_signed(reader, 2);
	case 0xf0:
		return rdb_read_signed(reader, 3);
	case 0xd0:
		return rdb_read_signed(reader, 4);
	case 0xe0:
		return rdb_read_signed(reader, 8);
	default: /* 0 to 12 are in the byte itself */
		return rdb_expect(reader, first > 0xf0 && first < 0xfe, DAMAGED) ? first - 0xf1 : 0;
	}
}

static struct item read_ziplist_item(struct rdb_reader *reader)
{
	read_short_length(reader); /* of the item before */
	if (rdb_left(reader) && (uint8_t)*reader->at > RDB_LENGTH_32)
		return (struct item){ .integer = read_ziplist_integer(reader) };
	return (struct item){ .text = rdb_read_bytes(reader, rdb_read_length(reader)) };
}

static struct item read_zipmap_item(struct rdb_items *items)
{
	uint64_t len = read_short_length(&items->inner);
	uint64_t spare = items->at_value ? rdb_read_unsigned(&items->inner, 1) : 0;
	struct span text = rdb_read_bytes(&items->inner, len);

	rdb_read_bytes(&items->inner, spare);
	items->at_value = !items->at_value;
	return (struct item){ .text = text };
}

static int64_t read_intset_item(struct rdb_items *items)
{
	if (items->width == 2)
		return rdb_read_signed(&items->inner, 2);
	return items->width == 4 ? rdb_read_signed(&items->inner, 4)
				 : rdb_read_signed(&items->inner, 8);
}

static ALWAYS_INLINE struct item read_item(struct rdb_items *items)
{
	if (items->container == RDB_IN_LISTPACK)
		return read_listpack_item(&items->inner);
	if (items->container == RDB_IN_INTSET)
		return (struct item){ .integer = read_intset_item(items) };
	return items->container == RDB_IN_ZIPLIST ? read_ziplist_item(&items->inner)
						  : read_zipmap_item(items);
}

static uint64_t count_items(struct rdb_items items)
{
	uint64_t count = 0;

	for (; rdb_left(&items.inner); count++)
		read_item(&items);
	return count;
}

/* Leaves the inner reader around the items alone, and returns their number. */
static uint64_t read_header(struct rdb_items *items)
{
	struct rdb_reader *inner = &items->inner;
	size_t size = rdb_left(inner);
	uint64_t count = UINT16_MAX;

	if (items->container == RDB_IN_INTSET) {
		unsigned width = items->width = rdb_read_unsigned(inner, 4);

		rdb_expect(inner, width == 2 || width == 4 || width == 8, DAMAGED);
		return rdb_read_unsigned(inner, 4);
	}
	if (items->container == RDB_IN_ZIPMAP) {
		items->at_value = false;
		rdb_read_bytes(inner, 1); /* a count that cannot pass 253 */
	} else {
		rdb_expect(inner, rdb_read_unsigned(inner, 4) == size, DAMAGED);
		if (items->container == RDB_IN_ZIPLIST)
			rdb_read_bytes(inner, 4); /* where its last item is */
		count = rdb_read_unsigned(inner, 2);
	}
	if (!rdb_expect(inner, rdb_left(inner) && (uint8_t)inner->end[-1] == LISTPACK_END, DAMAGED))
		return 0;
	inner->end--;
	return count == UINT16_MAX ? count_items(*items) : count;
}

/* The items and their bytes have to run out together. */
static ALWAYS_INLINE bool check(struct rdb_items *items)
{
	const struct rdb_reader *inner = &items->inner;

	return rdb_expect(items->outer,
			  !inner->error && items->left <= rdb_left(inner) &&
				  (items->left || !rdb_left(inner)),
			  DAMAGED);
}

uint64_t rdb_items_open(struct rdb_items *items, struct rdb_reader *reader,
			enum rdb_container container, unsigned group)
{
	items->container = container;
	items->outer = reader;
	if (container == RDB_IN_STRINGS) {
		items->left = rdb_read_count(reader) * group;
	} else {
		items->inner = rdb_reader_of(rdb_read_text(reader, &items->bytes));
		items->left = read_header(items);
		if (!check(items) || !rdb_expect(reader, items->left % group == 0, DAMAGED))
			items->left = 0;
	}
	return items->left / group;
}

static ALWAYS_INLINE struct item next_packed(struct rdb_items *items)
{
	if (!rdb_expect(items->outer, items->left, DAMAGED))
		return (struct item){ 0 };

	struct item item = read_item(items);

	items->left--;
	check(items);
	return item;
}

struct span rdb_items_next(struct rdb_items *items, struct rdb_text *text)
{
	if (items->container == RDB_IN_STRINGS) {
		items->left--;
		return rdb_read_text(items->outer, text);
	}

	struct item item = next_packed(items);

	return item.text.data ? item.text : integer_text(text->digits, item.integer);
}

int64_t rdb_items_integer(struct rdb_items *items)
{
	struct item item = next_packed(items);

	rdb_expect(items->outer, !item.text.data || integer_parse(item.text, &item.integer),
		   DAMAGED);
	return item.integer;
}
