#include <math.h>

#include "types/zset/finder.h"

/* Making the table takes about as long as this many searches, and repays only a longer pack. */
#define INDEX_AFTER_SEARCHES 8
#define INDEX_MEMBERS_MIN 16
#define INDEX_PLACES_PER_MEMBER 4

static void make_index(struct zset_finder *finder)
{
	struct pack pack = pack_of(finder->entry);
	char digits[INTEGER_TEXT_MAX];

	finder->mask =
		SIZE_MAX >> __builtin_clzll(zset_length(finder->entry) * INDEX_PLACES_PER_MEMBER);
	finder->offsets = mem_zalloc((finder->mask + 1) * sizeof(*finder->offsets));
	for (const char *at = pack.first; at < pack.end; at = packed_skip_score(pack_skip(at))) {
		size_t place = hash_bytes(pack_text(at, digits)) & finder->mask;

		while (finder->offsets[place])
			place = (place + 1) & finder->mask;
		finder->offsets[place] = at - (const char *)finder->entry;
	}
}

static const char *find_packed(const struct zset_finder *finder, struct span name)
{
	if (!finder->offsets)
		return packed_find(pack_of(finder->entry), name);

	struct pack_item item = pack_item_of(name);

	for (size_t place = hash_bytes(name) & finder->mask; finder->offsets[place];
	     place = (place + 1) & finder->mask) {
		const char *at = (const char *)finder->entry + finder->offsets[place];

		if (pack_equals(at, item))
			return at;
	}
	return NULL;
}

static void find_large(const struct table *table, const struct span *names, size_t count,
		       double *scores)
{
	const char *found[MEMBERS_BATCH];

	members_find_in_table(table, zset_member_name, names, count, 1, found);
	for (size_t i = 0; i < count; i++)
		scores[i] = found[i] ? ((const struct zset_member *)found[i])->score : NAN;
}

void zset_finder_find(struct zset_finder *finder, const struct span *names, size_t count,
		      double *scores)
{
	if (finder->entry && !zset_is_packed(finder->entry)) {
		find_large(&zset_large_of(finder->entry)->table, names, count, scores);
		return;
	}
	finder->asked += count;
	if (!finder->offsets && finder->asked > INDEX_AFTER_SEARCHES &&
	    zset_length(finder->entry) >= INDEX_MEMBERS_MIN)
		make_index(finder);
	for (size_t i = 0; i < count; i++) {
		const char *at = finder->entry ? find_packed(finder, names[i]) : NULL;

		scores[i] = at ? packed_score(pack_skip(at)) : NAN;
	}
}

void zset_finder_free(struct zset_finder *finder)
{
	mem_free(finder->offsets);
}
