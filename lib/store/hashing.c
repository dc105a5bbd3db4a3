#define XXH_INLINE_ALL
#include <xxhash.h>

#include "store/hashing.h"

#define CRC16_POLYNOMIAL 0x1021 /* XMODEM */
#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static uint64_t process_seed;
/* [n][byte] is the CRC of that byte followed by n zeroes, so that eight bytes go in one step. */
static uint16_t crc_table[8][256];

static uint16_t crc_add_byte(uint16_t crc, uint8_t byte)
{
	return (uint16_t)(crc << 8) ^ crc_table[0][(crc >> 8) ^ byte];
}

void hashing_setup(uint64_t seed)
{
	process_seed = seed;
	for (unsigned byte = 0; byte < 256; byte++) {
		unsigned crc = byte << 8;

		for (int bit = 0; bit < 8; bit++)
			crc = crc << 1 ^ (crc & 0x8000 ? CRC16_POLYNOMIAL : 0);
		crc_table[0][byte] = (uint16_t)crc;
	}
	for (unsigned zeroes = 1; zeroes < 8; zeroes++)
		for (unsigned byte = 0; byte < 256; byte++)
			crc_table[zeroes][byte] = crc_add_byte(crc_table[zeroes - 1][byte], 0);
}

uint64_t hash_bytes(struct span bytes)
{
	return XXH3_64bits_withSeed(bytes.data, bytes.len, process_seed);
}

/* The same pass tells whether there is an opening brace, which most keys lack. */
static ALWAYS_INLINE uint16_t crc16(struct span bytes, bool *has_brace)
{
	uint64_t braces = 0;
	uint16_t crc = 0;
	size_t i = 0;

	for (; i + 8 <= bytes.len; i += 8) {
		uint64_t word = load_u64(bytes.data + i);
		uint64_t unlike = word ^ EVERY_BYTE('{');

		braces |= (unlike - EVERY_BYTE(1)) & ~unlike & EVERY_BYTE(0x80);
		word ^= __builtin_bswap16(crc);
		crc = 0;
#pragma GCC unroll 8
		for (int n = 0; n < 8; n++)
			crc ^= crc_table[7 - n][(uint8_t)(word >> 8 * n)];
	}
	for (; i < bytes.len; i++) {
		braces |= bytes.data[i] == '{';
		crc = crc_add_byte(crc, bytes.data[i]);
	}
	*has_brace = braces;
	return crc;
}

static NOINLINE uint16_t crc_of_tag(struct span key, uint16_t crc_of_key)
{
	const char *tag = (const char *)memchr(key.data, '{', key.len) + 1;
	const char *end = memchr(tag, '}', key.data + key.len - tag);

	if (!end || end == tag)
		return crc_of_key;
	return crc16((struct span){ tag, end - tag }, &(bool){ false });
}

unsigned slot_of(struct span key)
{
	bool has_brace;
	uint16_t crc = crc16(key, &has_brace);

	return (has_brace ? crc_of_tag(key, crc) : crc) % SLOT_COUNT;
}

uint64_t hash_key(struct span key)
{
	return (hash_bytes(key) & ~(uint64_t)(SLOT_COUNT - 1)) | slot_of(key);
}

struct span slot_deciding_prefix(struct span key)
{
	const char *open = key.len ? memchr(key.data, '{', key.len) : NULL;
	const char *close = open ? memchr(open, '}', key.data + key.len - open) : NULL;

	if (close && close > open + 1)
		key.len = close + 1 - key.data;
	return key;
}
