#include "commands/sort/order.h"

#include <stdlib.h>

#define DIGIT_BITS 8
#define INSERTION_MAX 24
#define SIGN_BIT (UINT64_C(1) << 63)

struct sorter {
	struct call *call;
	struct ordering ordering;
	struct ranked *places, *spare;
};

static bool has_weight(const struct element *element)
{
	return element->weight.at != NO_WEIGHT.at;
}

static struct span weight_of(const struct ordering *ordering, const struct element *element)
{
	return has_weight(element) ? extent_in(ordering->weights, element->weight) : SPAN("");
}

static bool rank_numbers(struct ranked *places, size_t count, const struct ordering *ordering)
{
	for (size_t i = 0; i < count; i++) {
		const struct element *element = places[i].element;
		double number = 0;

		if (has_weight(element) && !real_parse(weight_of(ordering, element), &number))
			return false;
		number += 0.0; /* makes -0 equal to 0 */

		uint64_t bits = load_u64(&number);

		places[i].rank = bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
	}
	return true;
}

static size_t shared_prefix_len(const struct ranked *places, size_t count,
				const struct ordering *ordering)
{
	struct span prefix = SPAN("");
	size_t seen = 0;

	for (size_t i = 0; i < count; i++) {
		struct span weight = weight_of(ordering, places[i].element);
		size_t len = 0;

		if (!has_weight(places[i].element))
			continue;
		if (seen++ == 0)
			prefix = weight;
		while (len < MIN(prefix.len, weight.len) && prefix.data[len] == weight.data[len])
			len++;
		prefix.len = len;
	}
	return prefix.len;
}

/* By the first eight bytes that are not the same in all. */
static void rank_texts(struct ranked *places, size_t count, const struct ordering *ordering)
{
	size_t skipped = shared_prefix_len(places, count, ordering);

	for (size_t i = 0; i < count; i++) {
		struct span weight = weight_of(ordering, places[i].element);
		uint64_t rank = 0;

		for (size_t at = skipped; at < MIN(weight.len, skipped + sizeof(rank)); at++)
			rank |= (uint64_t)(uint8_t)weight.data[at] << (56 - 8 * (at - skipped));
		places[i].rank = rank;
	}
}

static int compare_tied(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct element *a = ((const struct ranked *)left)->element;
	const struct element *b = ((const struct ranked *)right)->element;
	int order;

	if (!ordering->alphabetic)
		order = span_compare(extent_in(ordering->texts, a->text),
				     extent_in(ordering->texts, b->text));
	else if (has_weight(a) != has_weight(b))
		order = has_weight(a) - has_weight(b);
	else
		order = span_compare(weight_of(ordering, a), weight_of(ordering, b));
	if (!order)
		return (a > b) - (a < b);
	return (order > 0) == ordering->descending ? -1 : 1;
}

static void sort_by_insertion(struct sorter *sorter, size_t first, size_t end)
{
	struct ranked *places = sorter->places;

	for (size_t i = first + 1; i < end; i++) {
		struct ranked moving = places[i];
		size_t at = i;

		for (; at > first && places[at - 1].rank >= moving.rank; at--) {
			if (places[at - 1].rank == moving.rank &&
			    compare_tied(&places[at - 1], &moving, &sorter->ordering) < 0)
				break;
			places[at] = places[at - 1];
		}
		places[at] = moving;
	}
}

/* Each level settles DIGIT_BITS of the ranks, which bounds the depth. */
// NOLINTNEXTLINE(misc-no-recursion)
static void sort_range(struct sorter *sorter, size_t first, size_t end)
{
	struct ranked *places = sorter->places;
	uint64_t least = UINT64_MAX, most = 0;

	if (end - first <= INSERTION_MAX) {
		sort_by_insertion(sorter, first, end);
		return;
	}
	if (end - first >= ELEMENTS_BETWEEN_POLLS)
		call_keep_alive(sorter->call);
	for (size_t i = first; i < end; i++) {
		least = MIN(least, places[i].rank);
		most = MAX(most, places[i].rank);
	}
	if (least == most) {
		qsort_r(places + first, end - first, sizeof(*places), compare_tied,
			&sorter->ordering);
		return;
	}

	int shift = MAX(64 - __builtin_clzll(most - least) - DIGIT_BITS, 0);
	size_t next[(1 << DIGIT_BITS) + 1] = { first };

	for (size_t i = first; i < end; i++)
		next[((places[i].rank - least) >> shift) + 1]++;
	for (size_t digit = 1; digit < COUNT_OF(next); digit++)
		next[digit] += next[digit - 1];
	for (size_t i = first; i < end; i++)
		sorter->spare[next[(places[i].rank - least) >> shift]++] = places[i];
	memcpy(places + first, sorter->spare + first, (end - first) * sizeof(*places));
	for (size_t digit = 0; first < MIN(end, sorter->ordering.end); first = next[digit++])
		if (next[digit] > MAX(first + 1, sorter->ordering.first))
			sort_range(sorter, first, next[digit]);
}

bool order_elements(struct call *call, struct ranked *places, size_t count,
		    const struct ordering *ordering)
{
	struct sorter sorter = { call, *ordering, places };

	if (ordering->alphabetic)
		rank_texts(places, count, ordering);
	else if (!rank_numbers(places, count, ordering))
		return false;
	for (size_t i = 0; ordering->descending && i < count; i++)
		places[i].rank = ~places[i].rank;
	if (count > INSERTION_MAX)
		sorter.spare = mem_alloc(count * sizeof(*places));
	sort_range(&sorter, 0, count);
	mem_free(sorter.spare);
	return true;
}
