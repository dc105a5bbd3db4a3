#include <stdio.h>

#include "types/zset/draft.h"
#include "unit.h"

#define NAMES_MAX 20000
#define PHASES 4

/* A sorted set beside a sorted array of the same members, which are named by number. */
struct model {
	struct key key;
	struct zset_limits limits;
	struct random random;
	size_t names, distinct_scores, length;
	bool present[NAMES_MAX];
	double scores[NAMES_MAX];
	uint16_t order[NAMES_MAX];
	char texts[NAMES_MAX][12];
};

static size_t below(struct model *model, size_t limit)
{
	return random_below(&model->random, limit);
}

static struct span name_of(const struct model *model, size_t id)
{
	return span_of(model->texts[id]);
}

/* Whole numbers, thousandths and other doubles, of both signs. */
static double random_score(struct model *model)
{
	static const double units[] = { 1, -0.125, 1 / 3.0, -1e12 };
	size_t choice = below(model, model->distinct_scores);

	return (double)choice * units[choice % COUNT_OF(units)];
}

static size_t rank_for(const struct model *model, double score, struct span name)
{
	size_t low = 0, high = model->length;

	while (low < high) {
		size_t middle = (low + high) / 2, id = model->order[middle];

		if (model->scores[id] < score ||
		    (model->scores[id] == score && span_compare(name_of(model, id), name) < 0))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t rank_of(const struct model *model, size_t id)
{
	return rank_for(model, model->scores[id], name_of(model, id));
}

static void forget(struct model *model, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		model->present[model->order[i]] = false;
	model->length -= count;
	memmove(model->order + first, model->order + first + count,
		(model->length - first) * sizeof(uint16_t));
}

static void step_add(struct model *model, size_t id, double score)
{
	enum zset_outcome expected = ZSET_ADDED;

	if (model->present[id]) {
		expected = score == model->scores[id] ? ZSET_UNCHANGED : ZSET_UPDATED;
		forget(model, rank_of(model, id), 1);
	}
	assert_int_equal(zset_add(&model->key, name_of(model, id), &score, 0, model->limits),
			 expected);
	model->present[id] = true;
	model->scores[id] = score;

	size_t rank = rank_of(model, id);

	memmove(model->order + rank + 1, model->order + rank,
		(model->length++ - rank) * sizeof(uint16_t));
	model->order[rank] = id;
}

static void step_remove(struct model *model)
{
	size_t id = below(model, model->names), first = below(model, model->length + 1);
	size_t most = below(model, model->names / 100 + 2),
	       count = MIN(most, model->length - first);

	if (below(model, 50) == 0) {
		zset_remove_range(&model->key, first, count);
		forget(model, first, count);
		return;
	}
	assert_int_equal(zset_remove(&model->key, name_of(model, id)), model->present[id]);
	if (model->present[id])
		forget(model, rank_of(model, id), 1);
}

static void check_range(const struct model *model, const struct entry *entry, size_t first,
			size_t count, bool reverse)
{
	struct zset_iterator iterator;

	zset_iterate(&iterator, entry, first, count, reverse);
	for (size_t i = 0; i < count; i++) {
		size_t id = model->order[reverse ? first + count - 1 - i : first + i];

		assert_true(zset_next(&iterator));
		assert_span_equal(zset_name(&iterator), name_of(model, id));
		assert_true(iterator.score == model->scores[id]);
	}
	assert_false(zset_next(&iterator));
}

static void check_lookups(struct model *model, const struct entry *entry)
{
	size_t id = below(model, model->names), first = below(model, model->length + 1), rank;
	double score = random_score(model);
	struct span name = name_of(model, id);

	assert_int_equal(zset_length(entry), model->length);
	assert_int_equal(zset_count_scores(entry, score, false), rank_for(model, score, SPAN("")));
	assert_int_equal(zset_count_scores(entry, score, true), rank_for(model, score, SPAN("~")));
	if (model->distinct_scores == 1)
		assert_int_equal(zset_count_names(entry, name, true),
				 rank_for(model, 0, name) + model->present[id]);
	assert_int_equal(zset_rank(entry, name, &rank, &score), model->present[id]);
	if (model->present[id])
		assert_int_equal(rank, rank_of(model, id));
	check_range(model, entry, first, MIN(3, model->length - first), id % 2);
}

static void check_whole(struct model *model, const struct entry *entry)
{
	check_range(model, entry, 0, model->length, false);
	check_range(model, entry, 0, model->length, true);
	for (int i = 0; i < 100; i++)
		check_lookups(model, entry);
}

static void check_copies(struct model *model, bool indexed)
{
	struct key built = { 0 }, copy = { 0 };
	struct zset_draft draft = { 0 };

	for (size_t id = 0; id < model->names; id++) {
		if (model->present[id] && indexed)
			zset_draft_find_or_add(&draft, name_of(model, id), model->scores[id]);
		else if (model->present[id])
			zset_draft_add(&draft, name_of(model, id), model->scores[id]);
	}
	zset_draft_finish(&draft, &built, model->limits);
	assert_int_equal(zset_is_packed(built.entry),
			 (int64_t)model->length <= model->limits.members);
	check_whole(model, built.entry);
	key_copy(&copy, &built);
	key_delete(&built);
	check_whole(model, copy.entry);
	key_delete(&copy);
}

static struct model *model_create(size_t names, size_t distinct_scores, int64_t packed_members)
{
	struct model *model = mem_zalloc(sizeof(*model));

	model->names = names;
	model->distinct_scores = distinct_scores;
	model->limits = (struct zset_limits){ packed_members, 64 };
	for (unsigned id = 0; id < NAMES_MAX; id++)
		snprintf(model->texts[id], sizeof(model->texts[id]), id % 2 ? "%u" : "name%u", id);
	return model;
}

/* Empties the set from the middle, and frees the model. */
static void drain(struct model *model)
{
	while (model->length) {
		size_t count = (model->length + 2) / 3, first = (model->length - count) / 2;

		zset_remove_range(&model->key, first, count);
		forget(model, first, count);
		check_whole(model, model->key.entry);
	}
	if (!zset_is_packed(model->key.entry)) {
		assert_int_equal(zset_large_of(model->key.entry)->member_bytes, 0);
		assert_int_equal(zset_large_of(model->key.entry)->tree.node_bytes,
				 sizeof(struct tree_node));
	}
	key_delete(&model->key);
	mem_free(model);
}

/* Grows and shrinks by turns. */
static void follow_model(size_t names, size_t distinct_scores, int64_t packed_members)
{
	struct model *model = model_create(names, distinct_scores, packed_members);

	for (int phase = 0; phase < PHASES; phase++) {
		for (size_t step = 0; step < MAX(names, 2000); step++) {
			if (model->length && below(model, 20) < (phase % 2 ? 19 : 1))
				step_remove(model);
			else
				step_add(model, below(model, names), random_score(model));
			check_lookups(model, model->key.entry);
		}
		step_add(model, 0, 0);
		check_whole(model, model->key.entry);
		check_copies(model, phase % 2);
	}
	assert_int_equal(zset_is_packed(model->key.entry), (int64_t)names <= packed_members);
	drain(model);
}

static void packed_set_follows_a_sorted_array(void **state UNUSED)
{
	follow_model(400, 200, 400);
	follow_model(100, 1, 128);
}

static void set_that_outgrows_its_pack_follows_a_sorted_array(void **state UNUSED)
{
	follow_model(300, 50, 128);
}

static void deep_tree_follows_a_sorted_array(void **state UNUSED)
{
	follow_model(NAMES_MAX, 1000000, 0);
}

static void tree_of_equal_scores_follows_a_sorted_array(void **state UNUSED)
{
	follow_model(3000, 1, 0);
	follow_model(3000, 7, 0);
}

static void adding_in_order_fills_the_leaves(void **state UNUSED)
{
	for (int direction = -1; direction <= 1; direction += 2) {
		struct model *model = model_create(NAMES_MAX, 1000, 0);

		for (size_t id = 0; id < NAMES_MAX; id++)
			step_add(model, id, (double)id * direction);
		assert_in_range(zset_large_of(model->key.entry)->tree.node_bytes, 0,
				21 * NAMES_MAX);
		drain(model);
	}
}

static void runs_that_grow_at_their_ends_fill_most_of_each_leaf(void **state UNUSED)
{
	struct model *model = model_create(NAMES_MAX, 1000, 0);

	for (size_t id = 0; id < NAMES_MAX; id++)
		step_add(model, id, (double)(id % 10 * NAMES_MAX + id));
	assert_in_range(zset_large_of(model->key.entry)->tree.node_bytes, 0, 24 * NAMES_MAX);
	drain(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packed_set_follows_a_sorted_array),
		cmocka_unit_test(set_that_outgrows_its_pack_follows_a_sorted_array),
		cmocka_unit_test(deep_tree_follows_a_sorted_array),
		cmocka_unit_test(tree_of_equal_scores_follows_a_sorted_array),
		cmocka_unit_test(adding_in_order_fills_the_leaves),
		cmocka_unit_test(runs_that_grow_at_their_ends_fill_most_of_each_leaf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
