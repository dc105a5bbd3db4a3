/*
 * An operation is one or more commands that are sent, and timed, together. It is rendered to RESP
 * once; sending it copies that text and fills in the few bytes that change.
 */
#pragma once

#include "stream/outbox.h"

/* Key numbers and random numbers stay below this, and so fit two words of digits. */
#define NUMBER_LIMIT UINT64_C(10000000000000000)
#define STAMP_BYTES 8

/* How keys and values are spelled. */
struct spelling {
	struct span key_prefix;
	size_t key_bytes, value_bytes;
	uint64_t key_limit; /* above every key's number */
};

enum expectation {
	EXPECT_NO_ERROR, /* a well-formed reply to each command, with no error at any depth */
	EXPECT_OK,
	EXPECT_VALUE, /* the key's own value, or a null */
};

enum field {
	FIELD_NONE,
	FIELD_KEY_NUMBER,
	FIELD_RANDOM,
	FIELD_STAMP, /* the start of a value, which ties it to its key */
};

/* A run of fixed text, and the field that follows it. */
struct piece {
	size_t text_len;
	enum field field;
	unsigned width; /* 0 for a number that is a whole argument, and so has no padding */
	uint64_t limit; /* of FIELD_RANDOM */
};

/* Starts zeroed. Once sealed, any lcore may use it. */
struct operation {
	struct buffer text, pieces;
	struct blob *sealed; /* `text`, for outboxes to refer to */
	size_t pieced_len;   /* of `text` */
	size_t room;	     /* that writing it may touch */
	uint32_t command_count;
	enum expectation expectation;
};

/* Adds a command whose words stand for themselves. */
void operation_add_words(struct operation *operation, const struct span *words, uint32_t count);
/* Adds a command line with placeholders. On a mistake, appends a line to `error`. */
int operation_add_template(struct operation *operation, const char *line,
			   const struct spelling *spelling, struct buffer *error);
/* Adds a command that takes a name and then the key's value. */
void operation_add_delivery(struct operation *operation, struct span command, struct span name,
			    const struct spelling *spelling);
void operation_seal(struct operation *operation);
void operation_free(struct operation *operation);

void operation_write(const struct operation *operation, struct outbox *out, uint64_t key,
		     struct random *random);

unsigned digit_count(uint64_t number);

/* The last eight decimal digits of a number, one in each byte, in the order of writing. */
static inline uint64_t last_digits(uint64_t number)
{
	uint32_t low = number % 100000000;
	uint64_t fours = low / 10000 | (uint64_t)(low % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
	uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);

	return tens | (pairs - 10 * tens) << 8;
}

/*
 * A value starts with as much of its key's stamp as fits: the number's digits, last first, as
 * letters, so that no server stores the value as an integer. The filler comes next.
 */
static inline uint64_t value_stamp(uint64_t key)
{
	return __builtin_bswap64(last_digits(key)) + UINT64_C(0x0101010101010101) * 'a';
}

void value_append_filler(struct buffer *to, size_t value_bytes);
