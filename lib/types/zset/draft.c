#include <stdlib.h>

#include "types/zset/draft.h"

#define STEPS_PER_PULSE 4096
#define PREFETCH_DISTANCE 8

static void step(struct zset_draft *draft)
{
	if (UNLIKELY(++draft->steps % STEPS_PER_PULSE == 0) && draft->pulse)
		draft->pulse(draft->context);
}

static struct zset_member *append(struct zset_draft *draft, struct span name, double score)
{
	struct zset_draft_item *item = buffer_extend(&draft->items, sizeof(*item));

	item->member = zset_member_create(name, score);
	return item->member;
}

void zset_draft_add(struct zset_draft *draft, struct span name, double score)
{
	append(draft, name, score);
}

zset_member_score *zset_draft_find_or_add(struct zset_draft *draft, struct span name, double score)
{
	uint64_t hash = hash_bytes(name);
	struct zset_member *member = table_find(&draft->table, hash, name, zset_member_name);

	if (member)
		return &member->score;
	table_insert(&draft->table, hash, append(draft, name, score), false, zset_member_name);
	return NULL;
}

static int compare_items(const void *left, const void *right, void *draft)
{
	const struct zset_draft_item *a = left, *b = right;

	step(draft);
	if (a->score != b->score)
		return a->score < b->score ? -1 : 1;
	return span_compare(zset_member_name(a->member), zset_member_name(b->member));
}

void zset_draft_sort(struct zset_draft *draft)
{
	struct zset_draft_item *items = zset_draft_items(draft);
	size_t count = zset_draft_length(draft);
	bool sorted = true;

	for (size_t i = 0; i < count; i++) {
		items[i].score = items[i].member->score;
		sorted = sorted && (!i || compare_items(items + i - 1, items + i, draft) < 0);
	}
	if (!sorted)
		qsort_r(items, count, sizeof(*items), compare_items, draft);
}

/* The bytes of its packed form, or 0 if it is past the limits. */
static size_t packed_size(const struct zset_draft *draft, struct zset_limits limits)
{
	const struct zset_draft_item *items = zset_draft_items(draft);
	size_t count = zset_draft_length(draft), size = PACK_HEADER_BYTES;
	char bytes[sizeof(double)];

	if (count > (size_t)limits.members)
		return 0;
	for (size_t i = 0; i < count; i++) {
		struct span name = zset_member_name(items[i].member);

		if (name.len > (size_t)limits.name_bytes)
			return 0;
		size += pack_item_size(pack_item_of(name)) +
			pack_item_size(packed_score_item(items[i].score, bytes));
	}
	return size < ZSET_PACKED_BYTES_MAX ? size : 0;
}

static void write_packed(const struct zset_draft *draft, char *to)
{
	const struct zset_draft_item *items = zset_draft_items(draft);
	char bytes[sizeof(double)];

	store_u32(to, 2 * zset_draft_length(draft));
	to += PACK_HEADER_BYTES;
	for (size_t i = 0; i < zset_draft_length(draft); i++) {
		to = pack_write(to, pack_item_of(zset_member_name(items[i].member)));
		to = pack_write(to, packed_score_item(items[i].score, bytes));
	}
}

/* Takes the draft's members, and its table if it has one. */
static struct zset_large *build_large(struct zset_draft *draft)
{
	const struct zset_draft_item *items = zset_draft_items(draft);
	size_t count = zset_draft_length(draft);
	bool indexed = draft->table.count;
	struct zset_large *large = zset_large_create(indexed ? 0 : count);

	if (indexed)
		large->table = draft->table;
	for (size_t i = 0; i < count; i++) {
		if (i + PREFETCH_DISTANCE < count)
			zset_member_prefetch(items[i + PREFETCH_DISTANCE].member);
		(indexed ? zset_large_link : zset_large_insert)(large, items[i].member);
		step(draft);
	}
	draft->table = (struct table){ 0 };
	draft->items.len = 0;
	return large;
}

void zset_draft_finish(struct zset_draft *draft, struct key *key, struct zset_limits limits)
{
	zset_draft_sort(draft);

	size_t size = packed_size(draft, limits);

	if (size)
		write_packed(draft, key_set_inline(key, TYPE_ZSET, size, EXPIRY_NONE));
	else
		key_set_object(key, TYPE_ZSET, &build_large(draft)->object, EXPIRY_NONE);
	zset_draft_free(draft);
}

void zset_draft_free(struct zset_draft *draft)
{
	for (size_t i = 0; i < zset_draft_length(draft); i++) {
		zset_member_free(zset_draft_items(draft)[i].member);
		step(draft);
	}
	table_clear(&draft->table, NULL);
	buffer_free(&draft->items);
}
