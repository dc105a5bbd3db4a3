#include <immintrin.h>

#include "log/frame.h"

static uint32_t crc32c(struct span bytes)
{
	uint64_t crc = UINT32_MAX;
	size_t at = 0;

	for (; at + sizeof(uint64_t) <= bytes.len; at += sizeof(uint64_t))
		crc = _mm_crc32_u64(crc, load_u64(bytes.data + at));
	for (; at < bytes.len; at++)
		crc = _mm_crc32_u8(crc, bytes.data[at]);
	return ~(uint32_t)crc;
}

/* Without it, a damaged length would have the reader wait for bytes that never come. */
static char check_byte(const char *length, const char *end)
{
	return (char)crc32c((struct span){ length, end - length });
}

char *frame_write_head(char *to, struct span records)
{
	char *at = varint_put(to, records.len);

	*at = check_byte(to, at);
	store_u32(at + 1, crc32c(records));
	return at + 1 + sizeof(uint32_t);
}

ssize_t frame_check(struct span input)
{
	struct span rest = span_skip(input, FRAME_MARK.len);
	uint64_t len;

	if (!varint_take(&rest, &len))
		return rest.len < VARINT_BYTES_MAX ? 0 : -EPROTO;
	if (rest.len < 1 + sizeof(uint32_t))
		return 0;
	if (rest.data[0] != check_byte(input.data + FRAME_MARK.len, rest.data))
		return -EPROTO;

	uint32_t crc = load_u32(rest.data + 1);

	rest = span_skip(rest, 1 + sizeof(uint32_t));
	if (rest.len <= len)
		return 0;
	if (rest.data[len] != OPCODE_FRAME || crc != crc32c((struct span){ rest.data, len }))
		return -EPROTO;
	return rest.data - input.data;
}
