#include "store/store.h"
#include "unit.h"

#define KEY_COUNT 6
#define VALUE_BYTES_MAX (2 * STRING_INLINE_BYTES_MAX)

struct model {
	char name[300];
	size_t name_len, len;
	bool present;
	int64_t expiry_ms;
	char value[VALUE_BYTES_MAX];
};

static struct key find(struct keyspace *keyspace, const struct model *model)
{
	struct span name = { model->name, model->name_len };
	struct key key;

	key_find(&key, keyspace, 0, 0, name, hash_key(name));
	return key;
}

/* Lengths gather around the places where an entry's layout changes. */
static size_t pick_length(struct random *random)
{
	static const size_t edges[] = { 0, 30, UINT8_MAX - 2, STRING_INLINE_BYTES_MAX - 2,
					VALUE_BYTES_MAX - 5 };

	return edges[random_below(random, COUNT_OF(edges))] + random_below(random, 5);
}

static void take_value(struct model *to, const struct model *from)
{
	to->present = true;
	to->expiry_ms = from->expiry_ms;
	to->len = from->len;
	memcpy(to->value, from->value, from->len);
}

static void change(struct keyspace *keyspace, struct model *model, struct model *other,
		   struct random *random)
{
	struct key key = find(keyspace, model), other_key = find(keyspace, other);
	int64_t expiry_ms = random_below(random, 2) * (1 + random_below(random, 1000000));
	size_t len = pick_length(random);
	unsigned choice = model->present ? random_below(random, 6) : 0;

	if (choice == 0) {
		memset(model->value, (int)random_next(random), len);
		key_set_string(&key, (struct span){ model->value, len }, expiry_ms);
		model->present = true;
		model->len = len;
		model->expiry_ms = expiry_ms;
	} else if (choice == 1 && len > model->len) {
		memset(model->value + model->len, 0, len - model->len);
		key_edit_string(&key, len)[0] = model->value[0] = (char)random_next(random);
		model->len = len;
	} else if (choice == 2) {
		key_set_expiry(&key, model->expiry_ms = expiry_ms);
	} else if (choice == 3) {
		key_delete(&key);
		model->present = false;
	} else if (other != model) {
		take_value(other, model);
		model->present = choice == 4;
		if (model->present)
			key_copy(&other_key, &key);
		else
			key_move(&other_key, &key);
	}
}

static void assert_matches(struct keyspace *keyspace, const struct model *models)
{
	struct database_totals totals = keyspace_totals(keyspace, 0);

	for (const struct model *model = models; model < models + KEY_COUNT; model++) {
		struct key key = find(keyspace, model);

		assert_int_equal(key.entry != NULL, model->present);
		if (!key.entry)
			continue;
		assert_span_equal(entry_value(key.entry),
				  (struct span){ model->value, model->len });
		assert_int_equal(entry_expiry_ms(key.entry), model->expiry_ms);
		assert_int_equal(key.shelf->table.marked, model->expiry_ms != EXPIRY_NONE);
		if (model->expiry_ms)
			assert_in_range(shelf_due_ms(key.shelf), 1, model->expiry_ms);
		totals.keys--;
		totals.expiring -= model->expiry_ms != EXPIRY_NONE;
	}
	assert_int_equal(totals.keys, 0);
	assert_int_equal(totals.expiring, 0);
}

static void strings_keep_their_bytes_through_every_change_of_layout(UNUSED void **state)
{
	struct keyspace *keyspace = keyspace_create(1, 1);
	struct model *models = mem_zalloc(KEY_COUNT * sizeof(*models));
	struct random random = { 7 };

	for (size_t i = 0; i < KEY_COUNT; i++) {
		models[i].name_len = i * (sizeof(models->name) - 1) / (KEY_COUNT - 1);
		memset(models[i].name, 'k', models[i].name_len);
	}
	for (int i = 0; i < 20000; i++) {
		change(keyspace, &models[random_below(&random, KEY_COUNT)],
		       &models[random_below(&random, KEY_COUNT)], &random);
		assert_matches(keyspace, models);
	}
	mem_free(models);
	keyspace_destroy(keyspace);
}

static void a_reply_in_flight_keeps_the_bytes_that_it_was_given(UNUSED void **state)
{
	struct key scratch = { 0 };

	key_edit_string(&scratch, VALUE_BYTES_MAX)[0] = 'a';

	struct blob *in_flight = blob_retain(entry_blob(scratch.entry));

	key_edit_string(&scratch, VALUE_BYTES_MAX)[0] = 'b';
	assert_int_equal(entry_value(scratch.entry).data[0], 'b');
	key_delete(&scratch);
	assert_int_equal(in_flight->data[0], 'a');
	blob_release(in_flight);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_keep_their_bytes_through_every_change_of_layout),
		cmocka_unit_test(a_reply_in_flight_keeps_the_bytes_that_it_was_given),
	};

	hashing_setup(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
