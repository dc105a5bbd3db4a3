#include "types/list/list.h"
#include "unit.h"

#define MODEL_LENGTH_MAX 3000
#define STEPS_PER_PHASE 1500

enum sizes {
	SIZES_ALIKE,
	SIZES_NEAR,	    /* a byte apart */
	SIZES_SELDOM_APART, /* so that neighbouring chunks have different strides */
	SIZES_ANY,
	SIZES_COUNT
};

/* A list beside an array that holds the same elements. */
struct model {
	struct key key;
	struct list_limit limit;
	struct random random;
	enum sizes sizes;
	size_t length;
	struct span elements[MODEL_LENGTH_MAX];
};

static size_t below(struct model *model, size_t limit)
{
	return random_below(&model->random, limit);
}

static struct span random_text(struct model *model)
{
	static const char zeroes[70000];
	static const size_t lengths[] = {
		127, 128, 251, 252, 253, 1000, 4000, 9000, sizeof(zeroes)
	};
	static const char *const words[] = {
		"aa", "bb", "cc", "300", "7", "", "-70000", "a longer one, of some thirty bytes"
	};

	bool any = model->sizes == SIZES_ANY ||
		   (model->sizes == SIZES_SELDOM_APART && below(model, 100) == 0);

	if (!any)
		return span_of(words[below(model, model->sizes == SIZES_ALIKE ? 4 : 5)]);
	if (below(model, 40) == 0)
		return (struct span){ zeroes, lengths[below(model, COUNT_OF(lengths))] };
	return span_of(words[below(model, COUNT_OF(words))]);
}

static void model_splice(struct model *model, size_t at, size_t removed, const struct span *added)
{
	memmove(model->elements + at + !!added, model->elements + at + removed,
		(model->length - at - removed) * sizeof(struct span));
	if (added)
		model->elements[at] = *added;
	model->length += !!added - removed;
}

static void step_trim(struct model *model, enum list_end end, size_t count)
{
	count = MIN(count, model->length);
	assert_int_equal(list_trim(&model->key, end, count, model->limit), count < model->length);
	model_splice(model, end == LIST_LEFT ? 0 : model->length - count, count, NULL);
}

static void step_remove(struct model *model, enum list_end from, struct span text, size_t most)
{
	size_t removed = 0;

	for (size_t kept = 0; kept < model->length && removed < most;) {
		size_t at = from == LIST_LEFT ? kept : model->length - 1 - kept;

		if (span_equal(model->elements[at], text)) {
			model_splice(model, at, 1, NULL);
			removed++;
		} else {
			kept++;
		}
	}
	assert_int_equal(list_remove(&model->key, from, text, most, model->limit), removed);
}

static void step_push_many(struct model *model, enum list_end end)
{
	struct span texts[2 * LIST_INLINE_COUNT_MAX];
	size_t count = 1 + below(model, COUNT_OF(texts));

	for (size_t i = 0; i < count; i++) {
		texts[i] = random_text(model);
		model_splice(model, end == LIST_LEFT ? 0 : model->length, 0, &texts[i]);
	}
	list_push_all(&model->key, end, texts, count, model->limit);
}

static void step(struct model *model, size_t target_length)
{
	enum list_end end = below(model, 2);
	struct span text = random_text(model);
	size_t at = below(model, model->length), dice = below(model, 100);

	if (!model->length && dice < 30 && target_length) {
		step_push_many(model, end);
	} else if (!model->length || (model->length < target_length && dice < 70)) {
		list_push(&model->key, end, text, model->limit);
		model_splice(model, end == LIST_LEFT ? 0 : model->length, 0, &text);
	} else if (model->length < target_length && dice < 85) {
		list_insert(&model->key, at + end, text, model->limit);
		model_splice(model, at + end, 0, &text);
	} else if (dice % 3 == 0) {
		list_set(&model->key, at, text, model->limit);
		model_splice(model, at, 1, &text);
	} else {
		size_t count = below(model, model->length > target_length + 50 ? 400 : 3);

		if (dice % 3 == 1)
			step_trim(model, end, count);
		else
			step_remove(model, end, text, count);
	}
	if (!model->length)
		key_delete(&model->key);
}

static void check_chain(const struct chain *chain, struct list_limit limit)
{
	size_t length = 0, bytes = 0;

	for (size_t i = 0; i < chain->chunk_count; i++) {
		const struct chunk *chunk = &chain->chunks[i];

		assert_int_equal(chunk->start, chain->chunks[0].start + length);
		assert_true(chunk->count == 1 ||
			    (chunk->count && limit_allows(limit, chunk_used(chunk), chunk->count)));
		length += chunk->count;
		bytes += chunk->capacity;
	}
	assert_int_equal(length, chain->length);
	assert_int_equal(bytes, chain->chunk_bytes);
}

static void check(struct model *model, const struct entry *entry, size_t most)
{
	enum list_end from = below(model, 2);
	size_t skipped = most < model->length ? below(model, model->length) : 0;
	char digits[INTEGER_TEXT_MAX];
	struct list_iterator iterator;

	assert_int_equal(list_length(entry), model->length);
	if (!entry)
		return;
	if (entry->form == FORM_OBJECT)
		check_chain(chain_of(entry), model->limit);
	assert_span_equal(pack_text(list_at(entry, skipped), digits), model->elements[skipped]);
	assert_ptr_equal(list_at_end(entry, from),
			 list_at(entry, from == LIST_LEFT ? 0 : model->length - 1));
	list_iterate(&iterator, entry, from, skipped);
	for (size_t i = skipped; i < model->length && most; i++, most--)
		assert_true(
			span_equal(pack_text(list_next(&iterator, from), digits),
				   model->elements[from == LIST_LEFT ? i : model->length - 1 - i]));
}

static void check_copy(struct model *model)
{
	struct key copy = { 0 };

	if (!model->length)
		return;
	key_copy(&copy, &model->key);
	check(model, copy.entry, SIZE_MAX);
	key_delete(&copy);
}

static void random_changes_match_an_array(UNUSED void **state)
{
	static const int64_t settings[] = { -2, -1, -5, 1, 3, 128 };
	static const size_t targets[] = { 10, MODEL_LENGTH_MAX, MODEL_LENGTH_MAX, 70, 5, 300, 0 };
	static struct model model;

	for (size_t run = 0; run < SIZES_COUNT * COUNT_OF(settings); run++) {
		model.limit = list_limit_for(settings[run / SIZES_COUNT]);
		model.sizes = run % SIZES_COUNT;
		for (size_t i = 0; i < COUNT_OF(targets) * STEPS_PER_PHASE || model.length; i++) {
			step(&model, targets[MIN(i / STEPS_PER_PHASE, COUNT_OF(targets) - 1)]);
			check(&model, model.key.entry, 20);
			if (i % 100 == 0)
				check_copy(&model);
		}
	}
}

static void memory_follows_the_length(UNUSED void **state)
{
	const struct span text = SPAN("an element of thirty-two bytes..");
	const size_t length = 200000;
	struct list_limit limit = list_limit_for(-2);
	struct key key = { 0 };

	for (size_t i = 0; i < length; i++)
		list_push(&key, i % 2, text, limit);
	assert_string_equal(list_encoding(key.entry), "quicklist");
	assert_in_range(entry_memory(key.entry), length * text.len, length * (text.len + 2));
	list_trim(&key, LIST_LEFT, length - 1000, limit);
	assert_in_range(entry_memory(key.entry), 0, 1000 * (text.len + 3) + 2 * limit.bytes);
	list_remove(&key, LIST_RIGHT, text, 998, limit);
	assert_string_equal(list_encoding(key.entry), "listpack");
	assert_int_equal(key.entry->form, FORM_INLINE);
	key_delete(&key);
}

static void small_integers_take_two_or_three_bytes(UNUSED void **state)
{
	const size_t length = 200000;
	struct random random = { 1 };
	char digits[INTEGER_TEXT_MAX];

	for (size_t bytes = 2; bytes <= 3; bytes++) {
		struct key key = { 0 };

		for (size_t i = 0; i < length; i++) {
			int64_t value = (int64_t)random_below(&random, bytes == 2 ? 128 : 4096);

			list_push(&key, LIST_RIGHT, integer_text(digits, value),
				  list_limit_for(-2));
		}
		assert_in_range(entry_memory(key.entry), length, length * bytes * 105 / 100);
		key_delete(&key);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_changes_match_an_array),
		cmocka_unit_test(memory_follows_the_length),
		cmocka_unit_test(small_integers_take_two_or_three_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
