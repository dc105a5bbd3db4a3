/* Lengths and strings from bytes that may be damaged. */
#pragma once

#include "rdb/format.h"

/* The longest name or element that the store holds. */
#define RDB_TEXT_BYTES_MAX (3 * GIB)

/* After its first failure a reader is at its end, and gives zeroes and empty strings. */
struct rdb_reader {
	const char *at, *end;
	const char *error, *failed_at;
};

/* Room for a string that is stored as a number, or compressed. It starts zeroed. */
struct rdb_text {
	char digits[INTEGER_TEXT_MAX];
	struct buffer expanded;
};

/* The error of a reader that ran out of bytes. */
extern const char rdb_cut_off[];
/* The error of a reader whose bytes stand for more than the system can hold. */
extern const char rdb_no_memory[];

static inline struct rdb_reader rdb_reader_of(struct span bytes)
{
	return (struct rdb_reader){ bytes.data, bytes.data + bytes.len };
}

static inline size_t rdb_left(const struct rdb_reader *reader)
{
	return reader->end - reader->at;
}

static inline void rdb_fail(struct rdb_reader *reader, const char *cause)
{
	if (!reader->error) {
		reader->error = cause;
		reader->failed_at = reader->at;
	}
	reader->at = reader->end;
}

/* Fails the reader unless the condition holds. Returns whether it is still sound. */
static inline bool rdb_expect(struct rdb_reader *reader, bool condition, const char *cause)
{
	if (UNLIKELY(!condition))
		rdb_fail(reader, cause);
	return condition && !reader->error;
}

static inline struct span rdb_read_bytes(struct rdb_reader *reader, uint64_t count)
{
	if (UNLIKELY(count > rdb_left(reader))) {
		rdb_fail(reader, rdb_cut_off);
		return SPAN("");
	}
	reader->at += count;
	return (struct span){ reader->at - count, count };
}

/* Little-endian, of one to eight bytes. */
static ALWAYS_INLINE uint64_t rdb_read_unsigned(struct rdb_reader *reader, unsigned size)
{
	struct span bytes = rdb_read_bytes(reader, size);
	uint64_t value = 0;

	if (LIKELY(bytes.len))
		memcpy(&value, bytes.data, size);
	return value;
}

static inline int64_t rdb_sign_extend(uint64_t value, unsigned bits)
{
	ASSERT(bits > 0 && bits <= 64);
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static ALWAYS_INLINE int64_t rdb_read_signed(struct rdb_reader *reader, unsigned size)
{
	return rdb_sign_extend(rdb_read_unsigned(reader, size), 8 * size);
}

uint64_t rdb_read_length(struct rdb_reader *reader);
/* The number of things that follow, each of which takes a byte or more. */
uint64_t rdb_read_count(struct rdb_reader *reader);

/* With a NULL `text`, passes over the string. */
struct span rdb_read_any_string(struct rdb_reader *reader, struct rdb_text *text);

/* The string lasts as long as the reader's bytes, and until `text` is used again. */
static ALWAYS_INLINE struct span rdb_read_string(struct rdb_reader *reader, struct rdb_text *text)
{
	if (LIKELY(reader->at < reader->end && (uint8_t)*reader->at < RDB_LENGTH_14))
		return rdb_read_bytes(reader, (uint8_t)*reader->at++);
	return rdb_read_any_string(reader, text);
}

/* The same for a name or an element, whose length is limited. */
static ALWAYS_INLINE struct span rdb_read_text(struct rdb_reader *reader, struct rdb_text *text)
{
	struct span string = rdb_read_string(reader, text);

	if (LIKELY(string.len <= RDB_TEXT_BYTES_MAX))
		return string;
	rdb_fail(reader, "a name or an element is longer than 3 GiB");
	return SPAN("");
}
