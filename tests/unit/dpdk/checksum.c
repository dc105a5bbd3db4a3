#include "unit.h"

#include "dpdk/checksum.h"

#include <rte_ip.h>

static void checksums_match_dpdks_at_every_length_and_alignment(void **state UNUSED)
{
	static uint8_t bytes[UINT16_MAX + 8];
	struct random random = { 1 };

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)random_next(&random);
	for (int round = 0; round < 2; round++) {
		for (size_t len = 0; len <= UINT16_MAX; len += len < 2000 ? 1 : 4099)
			assert_int_equal(checksum_fold(checksum_sum(bytes + len % 7, len)),
					 rte_raw_cksum(bytes + len % 7, len));
		memset(bytes, 0xff, sizeof(bytes)); /* the most carries */
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(checksums_match_dpdks_at_every_length_and_alignment),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
