#include "commands/sort/order.h"

#include <stdlib.h>

#define DIGIT_BITS 8
#define INSERTION_MAX 24
#define SIGN_BIT (UINT64_C(1) << 63)

struct sorter {
	struct call *call;
	struct ordering ordering;
	size_t comparisons;
};

uint64_t rank_of_number(double number)
{
	number += 0.0; /* makes -0 equal to 0 */

	uint64_t bits = load_u64(&number);

	return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static struct span text_at(struct call *call, const struct ordering *ordering, size_t at,
			   char digits[INTEGER_TEXT_MAX])
{
	return ordering->text_of(ordering->context,
				 item_at(call, ordering->places, at, ordering->count), digits);
}

static size_t shared_prefix_len(struct call *call, const struct ordering *ordering)
{
	char first_digits[INTEGER_TEXT_MAX], digits[INTEGER_TEXT_MAX];
	struct span prefix = { 0 };
	size_t at = 0;

	while (at < ordering->count && !prefix.data)
		prefix = text_at(call, ordering, at++, first_digits);
	while (at < ordering->count && prefix.len) {
		struct span text = text_at(call, ordering, at++, digits);
		size_t len = 0;

		if (!text.data || text.data == prefix.data)
			continue;
		while (len < MIN(prefix.len, text.len) && prefix.data[len] == text.data[len])
			len++;
		prefix.len = len;
	}
	return prefix.len;
}

/* By the first eight bytes that are not the same in all. */
void rank_texts(struct call *call, const struct ordering *ordering)
{
	size_t skipped = shared_prefix_len(call, ordering);
	char digits[INTEGER_TEXT_MAX];

	for (size_t i = 0; i < ordering->count; i++) {
		struct span text = text_at(call, ordering, i, digits);
		uint64_t rank = 0;

		for (size_t at = skipped; at < MIN(text.len, skipped + sizeof(rank)); at++)
			rank |= (uint64_t)(uint8_t)text.data[at] << (56 - 8 * (at - skipped));
		ordering->places[i].rank = rank;
	}
}

static int compare_texts(struct span a, struct span b)
{
	if (!a.data || !b.data)
		return !!a.data - !!b.data;
	return a.data == b.data ? 0 : span_compare(a, b);
}

static int compare_tied(const void *left, const void *right, void *context)
{
	struct sorter *sorter = context;
	const struct ordering *ordering = &sorter->ordering;
	const void *a = ((const struct ranked *)left)->item;
	const void *b = ((const struct ranked *)right)->item;
	char a_digits[INTEGER_TEXT_MAX], b_digits[INTEGER_TEXT_MAX];
	int order = compare_texts(ordering->text_of(ordering->context, a, a_digits),
				  ordering->text_of(ordering->context, b, b_digits));

	call_keep_alive_at(sorter->call, sorter->comparisons++);
	if (!order)
		return ordering->stable ? (a > b) - (a < b) : 0;
	return (order > 0) == ordering->descending ? -1 : 1;
}

static void sort_by_insertion(struct sorter *sorter, size_t first, size_t end)
{
	struct ranked *places = sorter->ordering.places;

	for (size_t i = first + 1; i < end; i++) {
		struct ranked moving = places[i];
		size_t at = i;

		for (; at > first && places[at - 1].rank >= moving.rank; at--) {
			if (places[at - 1].rank == moving.rank &&
			    compare_tied(&places[at - 1], &moving, sorter) <= 0)
				break;
			places[at] = places[at - 1];
		}
		places[at] = moving;
	}
}

/* Ties are often copies of one element, which one pass finds to be in order. */
static void sort_ties(struct sorter *sorter, size_t first, size_t end)
{
	struct ranked *places = sorter->ordering.places;
	size_t at = first + 1;

	while (at < end && compare_tied(&places[at - 1], &places[at], sorter) <= 0)
		at++;
	if (at < end)
		qsort_r(places + first, end - first, sizeof(*places), compare_tied, sorter);
}

/* A place's digit is its rank less `least`, shifted. Those of one digit end at `ends[digit]`. */
struct partition {
	uint64_t least;
	int shift;
	size_t digits, ends[1 << DIGIT_BITS];
};

/* In place. Every swap settles one place, and none has to wait for the one before it. */
static void partition(struct ranked *places, size_t first, size_t end, struct partition *parts)
{
	const uint64_t least = parts->least;
	const int shift = parts->shift;
	size_t next[1 << DIGIT_BITS], *ends = parts->ends;

	memset(ends, 0, parts->digits * sizeof(*ends));
	for (size_t i = first; i < end; i++)
		ends[(places[i].rank - least) >> shift]++;
	for (size_t digit = 0, at = first; digit < parts->digits; digit++) {
		next[digit] = at;
		ends[digit] = at += ends[digit];
	}
	for (size_t left = end - first; left;) {
		for (size_t digit = 0; digit < parts->digits; digit++) {
			for (size_t i = next[digit], stop = ends[digit]; i < stop; i++, left--) {
				struct ranked moving = places[i];
				size_t home = next[(moving.rank - least) >> shift]++;

				places[i] = places[home];
				places[home] = moving;
			}
		}
	}
}

/* Each level settles at least four bits of the ranks, which bounds the depth. */
// NOLINTNEXTLINE(misc-no-recursion)
static void sort_range(struct sorter *sorter, size_t first, size_t end)
{
	const struct ordering *ordering = &sorter->ordering;
	uint64_t least = UINT64_MAX, most = 0;
	struct partition parts;

	if (end - first <= INSERTION_MAX) {
		sort_by_insertion(sorter, first, end);
		return;
	}
	if (end - first >= KEEP_ALIVE_STEPS)
		call_keep_alive(sorter->call);
	for (size_t i = first; i < end; i++) {
		least = MIN(least, ordering->places[i].rank);
		most = MAX(most, ordering->places[i].rank);
	}
	if (least == most) {
		sort_ties(sorter, first, end);
		return;
	}

	int digit_bits = MIN(63 - __builtin_clzll(end - first), DIGIT_BITS);

	parts.least = least;
	parts.shift = MAX(64 - __builtin_clzll(most - least) - digit_bits, 0);
	parts.digits = ((most - least) >> parts.shift) + 1;
	partition(ordering->places, first, end, &parts);
	for (size_t digit = 0; digit < parts.digits && first < ordering->end;
	     first = parts.ends[digit++])
		if (parts.ends[digit] > MAX(first + 1, ordering->first))
			sort_range(sorter, first, parts.ends[digit]);
}

void order_by_rank(struct call *call, const struct ordering *ordering)
{
	for (size_t i = 0; ordering->descending && i < ordering->count; i++)
		ordering->places[i].rank = ~ordering->places[i].rank;
	sort_range(&(struct sorter){ call, *ordering }, 0, ordering->count);
}
