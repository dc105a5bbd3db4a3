/* Sets and hashes beside arrays that say what they should hold. */
#include <stdio.h>

#include "types/hash/hash.h"
#include "types/set/set.h"
#include "unit.h"

#define NAMES 300
#define TEXT_BYTES_MAX 200
#define ROUNDS 120
#define STEPS_PER_ROUND 600
#define KEY_EXPIRY_MS 123456

struct model {
	struct key key;
	enum type type;
	struct random random;
	struct member_limits limits;
	size_t count;
	struct slot_model {
		bool present;
		size_t value;
		int64_t expiry_ms;
	} slots[NAMES];
};

/* The first half are integers of every width; the rest are words, a few of them long. */
static struct span text_of(size_t index)
{
	static char texts[NAMES][TEXT_BYTES_MAX];
	int64_t number = (int64_t)(2 * index + 1) << index * 53 / (NAMES / 2) % 54;

	if (index < NAMES / 2)
		return integer_text(texts[index], index % 2 ? -number : number);
	snprintf(texts[index], TEXT_BYTES_MAX, "w%0*zu", (int)(index % 16 ? 3 : index - 144),
		 index);
	return span_of(texts[index]);
}

static void check_slot(const struct model *model, size_t index)
{
	const struct slot_model *slot = &model->slots[index];
	struct member field;

	assert_int_equal(set_contains(model->key.entry, text_of(index)), slot->present);
	if (!slot->present || model->type == TYPE_SET)
		return;
	assert_true(hash_get(model->key.entry, text_of(index), slot->expiry_ms, &field));
	assert_span_equal(field.value, text_of(slot->value));
	assert_int_equal(field.expiry_ms, slot->expiry_ms);
	assert_int_equal(hash_get(model->key.entry, text_of(index), slot->expiry_ms + 1, &field),
			 slot->expiry_ms == EXPIRY_NONE);
}

static void check_all(const struct model *model)
{
	struct members_iterator iterator = members_iterate(members_of(model->key.entry));
	int64_t due_ms = EXPIRY_NONE, previous = INT64_MIN, value;
	struct member member;
	size_t met = 0;

	for (size_t i = 0; i < NAMES; i++) {
		int64_t expiry_ms = model->slots[i].expiry_ms;

		check_slot(model, i);
		if (expiry_ms && (!due_ms || expiry_ms < due_ms))
			due_ms = expiry_ms;
	}
	for (; members_next(&iterator, &member); met++) {
		assert_true(set_contains(model->key.entry, member.name));
		if (iterator.members.layout == LAYOUT_INTEGERS) {
			assert_true(integer_parse(member.name, &value) && value > previous);
			previous = value;
		}
	}
	assert_int_equal(met, model->count);
	assert_int_equal(members_count(model->key.entry), model->count);
	assert_int_equal(hash_due_ms(model->key.entry), due_ms);
	assert_int_equal(entry_expiry_ms(model->key.entry), KEY_EXPIRY_MS);
}

static void write_slot(struct model *model, size_t index, size_t value, int64_t expiry_ms)
{
	struct slot_model *slot = &model->slots[index];
	bool added = model->type == TYPE_SET ? set_add(&model->key, text_of(index), &model->limits)
					     : hash_set(&model->key, text_of(index), text_of(value),
							expiry_ms, &model->limits);

	assert_int_equal(added, !slot->present);
	model->count += added;
	*slot = (struct slot_model){ true, value,
				     expiry_ms == EXPIRY_KEEP ? slot->expiry_ms : expiry_ms };
}

static void change(struct model *model, size_t names, bool timed)
{
	size_t index = random_below(&model->random, names);
	uint64_t choice = random_below(&model->random, 8);
	int64_t expiry_ms = timed ? (int64_t)random_below(&model->random, 50) : EXPIRY_NONE;
	struct slot_model *slot = &model->slots[index];

	if (choice < 2) {
		assert_int_equal(members_remove(&model->key, text_of(index)), slot->present);
		model->count -= slot->present;
		*slot = (struct slot_model){ 0 };
	} else if (choice == 2 && timed && slot->present) {
		hash_set_expiry(&model->key, text_of(index), expiry_ms);
		slot->expiry_ms = expiry_ms;
	} else {
		write_slot(model, index, random_below(&model->random, NAMES),
			   choice % 2 ? EXPIRY_KEEP : expiry_ms);
	}
	check_slot(model, index);
}

static void replace_by_copy(struct model *model)
{
	struct key copy = { 0 };

	key_copy(&copy, &model->key);
	key_move(&model->key, &copy);
}

static void random_changes_match_an_array(void **state UNUSED)
{
	static const struct member_limits limits[] = {
		{ 128, 64, 512 }, { 1000, 1000, 1000 }, { 0, 0, 0 }, { 200, 5, 40 }, { 60, 200, 0 },
	};
	size_t layouts_met[LAYOUT_RECORDS + 1] = { 0 };

	for (size_t round = 0; round < ROUNDS; round++) {
		struct model model = { .type = round % 2 ? TYPE_HASH : TYPE_SET,
				       .random = { round },
				       .limits = limits[round % COUNT_OF(limits)] };

		write_slot(&model, 0, 0, EXPIRY_NONE);
		key_set_expiry(&model.key, KEY_EXPIRY_MS);
		for (size_t step = 1; step <= STEPS_PER_ROUND; step++) {
			change(&model, 1 + step * (NAMES - 1) / STEPS_PER_ROUND,
			       round % 4 == 3 && step > round);
			if (step % 100)
				continue;
			replace_by_copy(&model);
			check_all(&model);
			layouts_met[members_of(model.key.entry).layout]++;
		}
		key_delete(&model.key);
	}
	for (size_t layout = 0; layout < COUNT_OF(layouts_met); layout++)
		assert_true(layouts_met[layout] > 10);
}

static void many_fields_expire_in_order(void **state UNUSED)
{
	const struct member_limits limits = { 0 };
	struct random random = { 1 };
	char digits[INTEGER_TEXT_MAX];
	struct key key = { 0 };
	size_t early = 0, count = 30000;

	for (size_t i = 0; i < count; i++) {
		int64_t expiry_ms = 1 + (int64_t)random_below(&random, 10000);

		hash_set(&key, integer_text(digits, (int64_t)i), SPAN("v"), expiry_ms, &limits);
		early += expiry_ms < 4000;
	}
	assert_int_equal(deadlines_count_before(&records_of(key.entry)->deadlines, 4000), early);
	for (int64_t last_ms = 1; count; count--) {
		assert_true(hash_due_ms(key.entry) >= last_ms);
		last_ms = hash_due_ms(key.entry);
		assert_int_equal(record_expiry_ms(hash_soonest(key.entry)), last_ms);
		members_remove_at(&key, hash_soonest(key.entry));
	}
	assert_int_equal(hash_due_ms(key.entry), EXPIRY_NONE);
	assert_true(entry_memory(key.entry) < 200);
	key_delete(&key);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_changes_match_an_array),
		cmocka_unit_test(many_fields_expire_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
