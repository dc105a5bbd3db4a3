#include "rdb/reader.h"

#include <isa-l/crc64.h>
#include <lzf.h>

#include "base/reserve.h"

/* LZF's longest match takes three bytes and gives 264. */
#define EXPANSION_MAX 88

const char rdb_cut_off[] = "the data ends too soon";
const char rdb_no_memory[] = "there is no memory for a value";

uint64_t rdb_checksum(uint64_t crc, struct span bytes)
{
	/* ISA-L takes SSE4.2 to imply PCLMULQDQ, which some CPUs and virtual machines lack. */
	__typeof__(crc64_jones_refl) *sum =
		__builtin_cpu_supports("pclmul") ? crc64_jones_refl : crc64_jones_refl_base;

	/* It inverts the value on the way in and out, and Redis does not. */
	return ~sum(~crc, (const unsigned char *)bytes.data, bytes.len);
}

uint64_t rdb_read_length(struct rdb_reader *reader)
{
	uint64_t first = rdb_read_unsigned(reader, 1);

	if (first < RDB_LENGTH_14)
		return first;
	if (first < RDB_LENGTH_32) {
		uint64_t low = rdb_read_unsigned(reader, 1);

		return reader->error ? 0 : (first - RDB_LENGTH_14) << 8 | low;
	}
	if (first == RDB_LENGTH_32)
		return __builtin_bswap32(rdb_read_unsigned(reader, 4));
	if (first == RDB_LENGTH_64)
		return __builtin_bswap64(rdb_read_unsigned(reader, 8));
	rdb_fail(reader, "a length has an unknown encoding");
	return 0;
}

uint64_t rdb_read_count(struct rdb_reader *reader)
{
	uint64_t count = rdb_read_length(reader);

	return rdb_expect(reader, count <= rdb_left(reader), rdb_cut_off) ? count : 0;
}

static struct span read_compressed(struct rdb_reader *reader, struct rdb_text *text)
{
	uint64_t stored = rdb_read_length(reader), len = rdb_read_length(reader);
	struct span bytes = rdb_read_bytes(reader, stored);

	if (!text ||
	    !rdb_expect(reader,
			len && MAX(len, stored) <= UINT32_MAX && len <= stored * EXPANSION_MAX,
			"a compressed string has an impossible length") ||
	    !rdb_expect(reader,
			buffer_try_reserve(&text->expanded, len) == 0 && reserve_has_room(len),
			rdb_no_memory) ||
	    !rdb_expect(reader, lzf_decompress(bytes.data, stored, text->expanded.data, len) == len,
			"a compressed string is damaged"))
		return SPAN("");
	return (struct span){ text->expanded.data, len };
}

struct span rdb_read_any_string(struct rdb_reader *reader, struct rdb_text *text)
{
	unsigned first = rdb_left(reader) ? (uint8_t)*reader->at : 0;

	if (first < RDB_INTEGER_8 || first > RDB_COMPRESSED) {
		struct span bytes = rdb_read_bytes(reader, rdb_read_length(reader));

		return !text || rdb_expect(reader, reserve_has_room(bytes.len), rdb_no_memory)
			       ? bytes
			       : SPAN("");
	}
	reader->at++;
	if (first == RDB_COMPRESSED)
		return read_compressed(reader, text);

	int64_t value = rdb_read_signed(reader, 1U << (first - RDB_INTEGER_8));

	return text ? integer_text(text->digits, value) : SPAN("");
}
