/* Records in their RDB form. Collections take the plain types, which every version reads. */
#pragma once

#include "base/reserve.h"
#include "rdb/format.h"

/* Compressing a shorter string costs more than the rest of its key, and saves little. */
#define RDB_COMPRESS_BYTES_MIN 64

struct rdb_encoder {
	struct buffer *out;
	enum rdb_version version; /* from rdb_version_for(), so that it holds the data */
	bool compress;
	bool for_old_reader; /* known to be Redis 7.0 or older: see rdb_listpack_may_pad() */
};

/* Little-endian, of one to eight bytes. */
static ALWAYS_INLINE void rdb_write_unsigned(struct buffer *out, uint64_t value, unsigned size)
{
	store_u64(buffer_reserve(out, sizeof(value)), value);
	out->len += size;
}

void rdb_write_length(struct buffer *out, uint64_t len);
void rdb_write_string(const struct rdb_encoder *encoder, struct span string);
void rdb_write_magic(const struct rdb_encoder *encoder);

static inline unsigned rdb_traits_of(const struct entry *entry)
{
	return entry->form == FORM_OBJECT ? entry_object(entry)->traits : 0;
}

/* Whether there is memory to encode it, as the buffer grows, and then to copy the result. */
static inline bool rdb_has_room_for(const struct entry *entry)
{
	return reserve_has_room((entry->type == TYPE_STRING ? 2 : 3) * entry_memory(entry));
}

/* The value's type, the key's name if `named`, and the value. */
void rdb_encode_entry(const struct rdb_encoder *encoder, const struct entry *entry, bool named);

/* A payload, as DUMP gives: records, their version and a checksum. It starts at the buffer's. */
void rdb_seal_payload(const struct rdb_encoder *encoder);
/* Takes the version and checksum off its end. False if either is wrong. */
bool rdb_open_payload(struct span *payload, unsigned *version);

/* For this library. */
enum rdb_kind rdb_stream_kind(const struct entry *entry, enum rdb_version version);
void rdb_encode_stream(const struct rdb_encoder *encoder, const struct entry *entry);
