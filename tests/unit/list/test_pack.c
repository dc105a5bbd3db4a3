#include "types/pack/pack.h"
#include "unit.h"

#define MODEL_ITEMS_MAX 40

static const char *const samples[] = {
	"",
	"0",
	"-1",
	"127",
	"128",
	"-128",
	"-129",
	"32767",
	"32768",
	"8388608",
	"-2147483648",
	"2147483648",
	"9223372036854775807",
	"-9223372036854775808",
	"9223372036854775808",
	"-0",
	"01",
	"+1",
	"1.5",
	"-",
	"a",
	"b",
	"field:10",
	"field:20",
	"a name of more than sixteen bytes",
};

static struct span random_text(struct random *random)
{
	static const char zeroes[20000];
	static const size_t lengths[] = { 1, 126, 127, 128, 255, 16383, 16384, sizeof(zeroes) };

	if (random_below(random, 8) == 0)
		return (struct span){ zeroes, lengths[random_below(random, COUNT_OF(lengths))] };
	return span_of(samples[random_below(random, COUNT_OF(samples))]);
}

static size_t size_of(const char *text)
{
	return pack_item_size(pack_item_of(span_of(text)));
}

static void integers_take_the_fewest_bytes(UNUSED void **state)
{
	assert_int_equal(size_of("127"), 2);
	assert_int_equal(size_of("-128"), 2);
	assert_int_equal(size_of("128"), 3);
	assert_int_equal(size_of("8388607"), 4);
	assert_int_equal(size_of("1700000000000"), 7);
	assert_int_equal(size_of("-9223372036854775808"), 9);
	assert_int_equal(size_of("0127"), 5);
}

static void check_search(struct pack pack, const struct span *model, struct span wanted,
			 unsigned stride)
{
	size_t index = 0;

	while (index < pack.count && !span_equal(model[index], wanted))
		index += stride;
	assert_ptr_equal(pack_find(pack.first, pack.end, wanted, stride == 2),
			 index < pack.count ? pack_seek(pack.first, index) : NULL);
}

static void check_items(struct pack pack, const struct span *model, size_t count)
{
	const char *at = pack.first;
	char digits[INTEGER_TEXT_MAX];

	assert_int_equal(pack.count, count);
	for (size_t i = 0; i < count; i++)
		assert_span_equal(pack_next(&at, digits), model[i]);
	assert_ptr_equal(at, pack.end);
}

static void splices_match_an_array(UNUSED void **state)
{
	struct random random = { 1 };
	struct span model[MODEL_ITEMS_MAX] = { 0 };
	struct key key = { 0 };
	size_t count = 0;

	pack_create(&key, TYPE_SET, NULL, 0);
	for (int step = 0; step < 5000; step++) {
		size_t at = random_below(&random, count + 1);
		size_t removed = random_below(&random, MIN(count - at, 3) + 1);
		size_t added = random_below(&random, MIN(MODEL_ITEMS_MAX - count, 3) + 1);
		struct pack_item items[3];

		memmove(model + at + added, model + at + removed,
			(count - at - removed) * sizeof(*model));
		count += added - removed;
		for (size_t i = 0; i < added; i++) {
			model[at + i] = random_text(&random);
			items[i] = pack_item_of(model[at + i]);
		}

		const char *place = pack_splice(&key, pack_seek(pack_of(key.entry).first, at),
						removed, items, added);
		struct pack pack = pack_of(key.entry);

		assert_ptr_equal(place, pack_seek(pack.first, at));
		check_items(pack, model, count);
		check_search(pack, model, random_text(&random), count % 2 ? 1 : 2);
	}
	key_delete(&key);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_take_the_fewest_bytes),
		cmocka_unit_test(splices_match_an_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
