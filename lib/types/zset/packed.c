#include <math.h>

#include "types/zset/packed.h"

struct pack_item packed_score_item(double score, char bytes[sizeof(double)])
{
	struct pack_item item = { .text = bytes, .len = sizeof(double), .tag = sizeof(double) };

	if (fabs(score) < 0x1p62 && score == (double)(int64_t)score)
		return pack_item_integer((int64_t)score);
	memcpy(bytes, &score, sizeof(score));
	if (fabs(score) < INT32_MAX / PACKED_SCORE_SCALE) {
		int32_t thousandths = (int32_t)(score * PACKED_SCORE_SCALE + copysign(0.5, score));

		if (thousandths / PACKED_SCORE_SCALE == score) {
			store_u32(bytes, thousandths);
			item.len = item.tag = sizeof(int32_t);
		}
	}
	return item;
}

const char *packed_rank(struct pack pack, struct span name, size_t *rank)
{
	struct pack_item item = pack_item_of(name);
	size_t passed = 0;

	for (const char *at = pack.first; at < pack.end; passed++) {
		if (pack_equals(at, item)) {
			*rank = passed;
			return at;
		}
		at = packed_skip_score(pack_skip(at));
	}
	return NULL;
}

/* The first name from `at` on that belongs after this one, or `end`. */
static const char *first_after(const char *at, const char *end, struct span name, double score)
{
	char digits[INTEGER_TEXT_MAX];

	while (at < end) {
		const char *score_at = pack_skip(at);
		double other = packed_score(score_at);

		if (other >= score &&
		    (other > score || span_compare(pack_text(at, digits), name) > 0))
			break;
		at = packed_skip_score(score_at);
	}
	return at;
}

void packed_insert(struct key *key, struct span name, double score)
{
	char bytes[sizeof(double)];
	struct pack_item items[] = { pack_item_of(name), packed_score_item(score, bytes) };

	if (!key->entry) {
		pack_create(key, TYPE_ZSET, items, 2);
		return;
	}

	struct pack pack = pack_of(key->entry);

	pack_splice(key, first_after(pack.first, pack.end, name, score), 0, items, 2);
}

/* Slides the members between the old place and the new, so that the entry is seldom resized. */
void packed_rescore(struct key *key, const char *at, struct span name, double score)
{
	char bytes[sizeof(double)];
	struct pack_item name_item = pack_item_of(name),
			 score_item = packed_score_item(score, bytes);
	const char *score_at = pack_skip(at);
	bool rises = score > packed_score(score_at);
	size_t size = score_at - at + pack_item_size(score_item);
	char *from = (char *)at, *to;

	if (score_at + pack_item_size(score_item) != packed_skip_score(score_at))
		from = (char *)pack_splice(key, score_at, 1, &score_item, 1) -
		       pack_item_size(name_item);

	struct pack pack = pack_of(key->entry);

	if (rises) {
		to = (char *)first_after(from + size, pack.end, name, score) - size;
		memmove(from, from + size, to - from);
	} else {
		to = (char *)first_after(pack.first, from, name, score);
		memmove(to + size, to, from - to);
	}
	pack_write(pack_write(to, name_item), score_item);
}
