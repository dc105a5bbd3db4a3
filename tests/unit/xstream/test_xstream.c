/* Streams and their groups, against arrays. */
#include "ids.h"
#include "unit.h"

#define ENTRIES 3000
#define CONSUMERS 3

static const struct xstream_window window = { 10, 3 };

static size_t next_present(const bool *present, size_t from, size_t end)
{
	while (from < end && !present[from])
		from++;
	return from;
}

struct model {
	bool present[ENTRIES];
	unsigned holder[ENTRIES]; /* a consumer's index plus one, or 0 */
	size_t added, delivered;
};

static const struct span consumer_names[CONSUMERS] = { { "a", 1 }, { "b", 1 }, { "", 0 } };

/* Returns the count of pairs. */
static size_t fields_of(size_t number, struct span fields[4], char digits[INTEGER_TEXT_MAX])
{
	static const char filler[600] = "some text";

	fields[0] = number % 7 ? SPAN("name") : SPAN("12");
	fields[1] = integer_text(digits, (int64_t)(number * number) - 500);
	fields[2] = SPAN("");
	fields[3] = (struct span){ filler, number * 37 % sizeof(filler) };
	return number % 11 ? 2 : 1;
}

static void check_entry(struct xstream_entry entry, size_t number)
{
	char expected[INTEGER_TEXT_MAX], digits[INTEGER_TEXT_MAX];
	struct span fields[4] = { 0 };

	assert_true(xstream_id_equal(entry.id, id_of(number)));
	assert_int_equal(entry.pairs, fields_of(number, fields, expected));
	for (size_t i = 0; i < entry.pairs; i++) {
		assert_span_equal(xstream_next_name(&entry, digits), fields[2 * i]);
		assert_span_equal(xstream_next_value(&entry, digits), fields[2 * i + 1]);
	}
}

static size_t check_range(const struct xstream *stream, const struct model *model, size_t low,
			  size_t high, bool reverse)
{
	struct xstream_iterator iterator =
		xstream_iterate(stream, id_of(low), id_of(high), reverse);
	size_t counted = xstream_count(iterator, SIZE_MAX), count = 0;
	struct xstream_entry entry = { 0 };

	for (size_t i = low; i <= high; i++) {
		size_t number = reverse ? high - (i - low) : i;

		if (!model->present[number])
			continue;
		assert_true(xstream_next(&iterator, &entry));
		check_entry(entry, number);
		count++;
	}
	assert_false(xstream_next(&iterator, &entry));
	assert_int_equal(counted, count);
	return count;
}

static void check_whole(const struct xstream *stream, const struct model *model)
{
	const struct xstream_group *group = xstream_named(&stream->groups, SPAN("g"));
	size_t first = next_present(model->present, 0, ENTRIES);

	assert_int_equal(stream->length, check_range(stream, model, 0, ENTRIES - 1, false));
	assert_true(xstream_id_equal(stream->first_id,
				     first < ENTRIES ? id_of(first) : XSTREAM_ID_MIN));
	for (unsigned c = 0; c < CONSUMERS; c++) {
		const struct xstream_consumer *consumer =
			xstream_named(&group->consumers, consumer_names[c]);

		for (size_t i = 0; i < ENTRIES; i++) {
			assert_int_equal(!idmap_find(&group->pending, id_of(i)), !model->holder[i]);
			assert_int_equal(!idmap_find(&consumer->pending, id_of(i)),
					 model->holder[i] != c + 1);
		}
	}
}

static void deliver(struct xstream_group *group, struct model *model, size_t number, unsigned to)
{
	struct xstream_consumer *consumer = xstream_named(&group->consumers, consumer_names[to]);
	struct xstream_pending *pending = idmap_find(&group->pending, id_of(number));

	if (pending)
		xstream_pending_assign(group, pending, consumer, (int64_t)(number % 13));
	else
		xstream_pending_add(group, id_of(number), consumer, (int64_t)(number % 17));
	model->holder[number] = to + 1;
	model->delivered = MAX(model->delivered, number);
	group->last_id = id_of(model->delivered);
}

static void trim_below(struct xstream *stream, struct model *model, size_t number,
		       enum xstream_references references)
{
	struct xstream_trim trim = { .by_id = true,
				     .min_id = id_of(number),
				     .references = references };
	size_t removed = 0;

	for (size_t i = 0; i < number; i++) {
		if (!model->present[i] || (references == XSTREAM_ONLY_ACKNOWLEDGED &&
					   (model->holder[i] || i > model->delivered)))
			continue;
		if (references == XSTREAM_DELETE_REFERENCES)
			model->holder[i] = 0;
		model->present[i] = false;
		removed++;
	}
	assert_int_equal(xstream_trim(stream, &trim), removed);
}

static void change(struct xstream_group *group, struct model *model, struct random *random)
{
	size_t number = random_below(random, model->added), choice = random_below(random, 100);

	if (choice < 40) {
		assert_int_equal(xstream_delete(group->stream, id_of(number)),
				 model->present[number]);
		model->present[number] = false;
	} else if (choice < 70) {
		deliver(group, model, number, choice % CONSUMERS);
	} else if (choice < 90) {
		assert_int_equal(xstream_acknowledge(group, id_of(number)),
				 !!model->holder[number]);
		model->holder[number] = 0;
	} else if (choice < 91) {
		trim_below(group->stream, model, number / 2, random_below(random, 3));
	} else {
		check_range(group->stream, model, number, MIN(number + 150, ENTRIES - 1),
			    choice % 2);
	}
}

static void check_ages(struct xstream_group *group)
{
	int64_t previous_ms = 0;
	size_t count = 0;

	for (const struct xstream_pending *at = NULL; (at = xstream_pending_idlest(group, at));
	     count++) {
		assert_true(previous_ms <= at->delivered_ms);
		previous_ms = at->delivered_ms;
	}
	assert_int_equal(count, group->pending.count);
}

static void run_model(struct xstream_limits limits)
{
	struct random random = { limits.entries };
	struct key key = { 0 }, copy = { 0 };
	struct model model = { 0 };
	struct xstream *stream = xstream_create(&key, window);
	struct xstream_group *group = xstream_group_add(stream, SPAN("g"), id_of(0), 0);
	char digits[INTEGER_TEXT_MAX];
	struct span fields[4] = { 0 };

	for (unsigned c = 0; c < CONSUMERS; c++)
		xstream_consumer_add(group, consumer_names[c], 0);
	while (model.added < ENTRIES) {
		xstream_append(stream, id_of(model.added), fields,
			       fields_of(model.added, fields, digits), limits);
		model.present[model.added++] = true;
		change(group, &model, &random);
		change(group, &model, &random);
		if (model.added % 250 == 0) {
			check_whole(stream, &model);
			check_ages(group);
		}
	}
	key_copy(&copy, &key);
	xstream_trim(stream, &(struct xstream_trim){ .max_length = 0 });
	xstream_group_remove(group, NULL);
	assert_int_equal(stream->bytes, 0);
	key_delete(&key);
	check_whole(xstream_of(copy.entry), &model);
	key_delete(&copy);
}

static void stream_follows_its_model_at_any_block_size(void **state UNUSED)
{
	run_model((struct xstream_limits){ 4096, 100 });
	run_model((struct xstream_limits){ 0, 1 });
	run_model((struct xstream_limits){ 0, 7 });
	run_model((struct xstream_limits){ 0, 0 });
}

static void receipts_go_by_count_and_by_age(void **state UNUSED)
{
	static const char messages[] = "abcd";
	struct key key = { 0 };
	struct xstream *stream = xstream_create(&key, window);

	for (size_t i = 0; i < 4; i++)
		xstream_receipt_add(stream, SPAN("p"), (struct span){ messages + i, 1 },
				    (struct xstream_id){ 100 + i, 0 });
	xstream_receipt_add(stream, SPAN("q"), SPAN("a"), (struct xstream_id){ 50, 0 });
	assert_null(xstream_receipt_find(stream, SPAN("p"), SPAN("a")));
	assert_int_equal(xstream_receipts_due_ms(stream), 10050);
	assert_int_equal(xstream_receipts_expire(stream, 10101, SIZE_MAX), 2);
	assert_int_equal(stream->producers->by_name.count, 1);
	assert_int_equal(xstream_receipt_find(stream, SPAN("p"), SPAN("c"))->id.ms, 102);
	key_delete(&key);
}

static void compaction_keeps_every_entry(void **state UNUSED)
{
	static struct model model;
	struct key keys[8] = { 0 };
	uint64_t moves = 0, cursor = 0;
	char digits[INTEGER_TEXT_MAX];
	struct span fields[4];

	for (size_t k = 0; k < COUNT_OF(keys); k++)
		xstream_create(&keys[k], window);
	for (size_t i = 0; i < ENTRIES; i++) {
		model.present[i] = true;
		for (size_t k = 0; k < COUNT_OF(keys); k++)
			xstream_append(xstream_of(keys[k].entry), id_of(i), fields,
				       fields_of(i, fields, digits),
				       (struct xstream_limits){ 0, 3 });
	}
	for (size_t k = 1; k < COUNT_OF(keys); k++)
		key_delete(&keys[k]);

	struct xstream *stream = xstream_of(keys[0].entry);
	size_t bytes = stream->bytes;

	do
		cursor = stream->object.ops->compact(&stream->object, cursor, &moves);
	while (cursor);
	assert_true(moves > OBJECT_REAP_BLOCKS_MIN);
	assert_int_equal(stream->bytes, bytes);
	assert_int_equal(check_range(stream, &model, 0, ENTRIES - 1, true), ENTRIES);
	for (size_t i = 0; i < ENTRIES; i++)
		assert_int_equal(check_range(stream, &model, i, i, false), 1);
	key_delete(&keys[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(compaction_keeps_every_entry),
		cmocka_unit_test(stream_follows_its_model_at_any_block_size),
		cmocka_unit_test(receipts_go_by_count_and_by_age),
	};

	hashing_setup(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
