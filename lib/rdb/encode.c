#include "rdb/encode.h"

#include <lzf.h>

#include "types/hash/hash.h"
#include "types/list/list.h"
#include "types/zset/zset.h"

#define INTEGER_32_TEXT_MAX 11
#define LENGTH_BYTES_MAX ((size_t)9)
#define VERSION_BYTES 2
#define SAMPLE_RUNS ((size_t)16)
#define SAMPLE_RUN_BYTES 16
/* So many random bytes have 162 different values, give or take 5. Text has under 100. */
#define RANDOM_VALUES_MIN 148

void rdb_write_length(struct buffer *out, uint64_t len)
{
	if (len < RDB_LENGTH_14) {
		rdb_write_unsigned(out, len, 1);
	} else if (len < 1 << 14) {
		rdb_write_unsigned(out, __builtin_bswap16(len) | RDB_LENGTH_14, 2);
	} else if (len <= UINT32_MAX) {
		rdb_write_unsigned(out, (uint64_t)__builtin_bswap32(len) << 8 | RDB_LENGTH_32, 5);
	} else {
		rdb_write_unsigned(out, RDB_LENGTH_64, 1);
		rdb_write_unsigned(out, __builtin_bswap64(len), 8);
	}
}

static ALWAYS_INLINE bool write_integer(struct buffer *out, int64_t value)
{
	if (value != (int32_t)value)
		return false;

	unsigned order = value == (int8_t)value ? 0 : value == (int16_t)value ? 1 : 2;

	rdb_write_unsigned(out, (uint64_t)value << 8 | (RDB_INTEGER_8 + order), 1 + (1U << order));
	return true;
}

/* Whether a sample is as varied as compressed or encrypted data, on which LZF only wastes time. */
static bool looks_random(struct span string)
{
	uint8_t seen[UINT8_MAX + 1] = { 0 };
	unsigned values = 0;

	for (size_t run = 0; run < SAMPLE_RUNS; run++)
		for (size_t i = 0; i < SAMPLE_RUN_BYTES; i++)
			seen[(uint8_t)string.data[string.len / SAMPLE_RUNS * run + i]] = 1;
	for (size_t i = 0; i < sizeof(seen); i++)
		values += seen[i];
	return values >= RANDOM_VALUES_MIN;
}

static bool write_compressed(struct buffer *out, struct span string)
{
	const size_t header_max = 1 + 2 * LENGTH_BYTES_MAX;

	if (string.len > UINT32_MAX ||
	    (string.len >= SAMPLE_RUNS * SAMPLE_RUN_BYTES && looks_random(string)))
		return false;

	char *room = buffer_reserve(out, header_max + string.len) + header_max;
	size_t stored = lzf_compress(string.data, string.len, room, string.len - LENGTH_BYTES_MAX);

	if (!stored)
		return false;
	rdb_write_unsigned(out, RDB_COMPRESSED, 1);
	rdb_write_length(out, stored);
	rdb_write_length(out, string.len);
	memmove(buffer_extend(out, stored), room, stored);
	return true;
}

static ALWAYS_INLINE void write_string(const struct rdb_encoder *encoder, struct span string)
{
	struct buffer *out = encoder->out;
	int64_t value;

	if (string.len - 1 < INTEGER_32_TEXT_MAX && (uint8_t)string.data[0] <= '9' &&
	    integer_parse(string, &value) && write_integer(out, value))
		return;
	if (LIKELY(string.len < RDB_LENGTH_14)) {
		char *to = buffer_extend(out, 1 + string.len);

		*to = (char)string.len;
		span_copy(to + 1, string);
	} else if (!encoder->compress || string.len < RDB_COMPRESS_BYTES_MIN ||
		   !write_compressed(out, string)) {
		rdb_write_length(out, string.len);
		buffer_append(out, string);
	}
}

void rdb_write_string(const struct rdb_encoder *encoder, struct span string)
{
	write_string(encoder, string);
}

void rdb_write_magic(const struct rdb_encoder *encoder)
{
	buffer_printf(encoder->out, "%s%03u",
		      encoder->version == RDB_VALKEY_9 ? "VALKEY" : "REDIS0", encoder->version);
}

static void encode_list(const struct rdb_encoder *encoder, const struct entry *entry)
{
	struct list_iterator iterator;
	char digits[INTEGER_TEXT_MAX];

	rdb_write_length(encoder->out, list_length(entry));
	list_iterate(&iterator, entry, LIST_LEFT, 0);
	for (size_t left = list_length(entry); left; left--) {
		const char *at = list_next(&iterator, LIST_LEFT);

		if (!pack_is_integer(at) || !write_integer(encoder->out, pack_integer(at)))
			write_string(encoder, pack_text(at, digits));
	}
}

static void encode_zset(const struct rdb_encoder *encoder, const struct entry *entry)
{
	struct zset_iterator iterator;

	rdb_write_length(encoder->out, zset_length(entry));
	for (zset_iterate_all(&iterator, entry); zset_next(&iterator);) {
		write_string(encoder, zset_name(&iterator));
		rdb_write_unsigned(encoder->out, load_u64(&iterator.score), sizeof(double));
	}
}

static void encode_integers(const struct rdb_encoder *encoder, struct members set)
{
	char digits[INTEGER_TEXT_MAX];

	rdb_write_length(encoder->out, set.count);
	for (const char *at = set.first; at < set.end; at += set.width)
		if (!write_integer(encoder->out, members_integer(at, set.width)))
			rdb_write_string(encoder, members_name(&set, at, digits));
}

static void encode_members(const struct rdb_encoder *encoder, const struct entry *entry,
			   enum rdb_kind kind)
{
	struct members_iterator iterator = members_iterate(members_of(entry));
	int64_t earliest_ms = hash_due_ms(entry);
	struct buffer *out = encoder->out;

	if (kind == RDB_HASH_TIMED)
		rdb_write_unsigned(out, earliest_ms, 8);
	rdb_write_length(out, iterator.members.count);
	for (struct member member; members_next(&iterator, &member);) {
		bool timed = member.expiry_ms != EXPIRY_NONE;

		if (kind == RDB_HASH_TIMED)
			rdb_write_length(out, timed ? member.expiry_ms - earliest_ms + 1 : 0);
		write_string(encoder, member.name);
		if (kind != RDB_SET)
			write_string(encoder, member.value);
		if (kind == RDB_HASH_TIMED_VALKEY)
			rdb_write_unsigned(out, timed ? member.expiry_ms : -1, 8);
	}
}

static enum rdb_kind kind_of(const struct entry *entry, enum rdb_version version)
{
	static const enum rdb_kind plain[] = { [TYPE_STRING] = RDB_STRING,
					       [TYPE_LIST] = RDB_LIST,
					       [TYPE_SET] = RDB_SET,
					       [TYPE_ZSET] = RDB_ZSET,
					       [TYPE_HASH] = RDB_HASH };

	if (entry->type == TYPE_STREAM)
		return rdb_stream_kind(entry, version);
	if (entry->timed_members)
		return version == RDB_VALKEY_9 ? RDB_HASH_TIMED_VALKEY : RDB_HASH_TIMED;
	return plain[entry->type];
}

void rdb_encode_entry(const struct rdb_encoder *encoder, const struct entry *entry, bool named)
{
	enum rdb_kind kind = kind_of(entry, encoder->version);

	rdb_write_unsigned(encoder->out, kind, 1);
	if (named)
		write_string(encoder, entry_key(entry));
	if (LIKELY(kind == RDB_STRING))
		write_string(encoder, entry_value(entry));
	else if (kind == RDB_LIST)
		encode_list(encoder, entry);
	else if (kind == RDB_ZSET)
		encode_zset(encoder, entry);
	else if (entry->type == TYPE_STREAM)
		rdb_encode_stream(encoder, entry);
	else if (members_of(entry).layout == LAYOUT_INTEGERS)
		encode_integers(encoder, members_of(entry));
	else
		encode_members(encoder, entry, kind);
}

void rdb_seal_payload(const struct rdb_encoder *encoder)
{
	struct buffer *out = encoder->out;

	rdb_write_unsigned(out, encoder->version, VERSION_BYTES);
	rdb_write_unsigned(out, rdb_checksum(0, buffer_span(out)), RDB_CHECKSUM_BYTES);
}

bool rdb_open_payload(struct span *payload, unsigned *version)
{
	if (payload->len < VERSION_BYTES + RDB_CHECKSUM_BYTES)
		return false;

	struct span summed = { payload->data, payload->len - RDB_CHECKSUM_BYTES };
	uint64_t checksum = load_u64(summed.data + summed.len);

	payload->len = summed.len - VERSION_BYTES;
	*version = (uint16_t)load_u32(payload->data + payload->len);
	/* Zero means that none was computed. */
	return rdb_version_is_known(*version) && (!checksum || checksum == rdb_checksum(0, summed));
}
