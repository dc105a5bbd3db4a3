#include "types/hyperloglog/dense.h"
#include "unit.h"

static void every_path_gathers_and_packs_the_same_registers(void **state UNUSED)
{
	static char value[HLL_DENSE_BYTES], packed[HLL_DENSE_BYTES];
	struct random random = { 1 };
	struct hll_registers registers;

	for (size_t i = 0; i < sizeof(value); i++)
		value[i] = (char)random_next(&random);
	for (enum hll_simd simd = HLL_SCALAR; simd <= hll_best_simd(); simd++) {
		for (unsigned i = 0; i < HLL_REGISTERS; i++)
			registers.values[i] = i % 7;
		dense_gather(value, &registers, simd);
		memset(packed, 0, sizeof(packed));
		dense_pack(packed, &registers, simd);
		for (unsigned i = 0; i < HLL_REGISTERS; i++)
			assert_int_equal(dense_get(packed, i), MAX(dense_get(value, i), i % 7));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_path_gathers_and_packs_the_same_registers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
