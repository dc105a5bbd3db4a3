/* What the files of the string family share. */
#pragma once

#include "commands/key/key.h"
#include "commands/string/range.h"

/* The options of SET, GETEX, MSETEX, DELEX and INCREX. Each command allows some of them. */
enum option {
	OPTION_EX = 1 << 0,
	OPTION_PX = 1 << 1,
	OPTION_NX = 1 << 2,
	OPTION_XX = 1 << 3,
	OPTION_GET = 1 << 4,
	OPTION_EXAT = 1 << 5,
	OPTION_PXAT = 1 << 6,
	OPTION_KEEPTTL = 1 << 7,
	OPTION_PERSIST = 1 << 8,
	OPTION_IFEQ = 1 << 9,
	OPTION_IFNE = 1 << 10,
	OPTION_IFDEQ = 1 << 11,
	OPTION_IFDNE = 1 << 12,
	OPTION_BYINT = 1 << 13,
	OPTION_BYFLOAT = 1 << 14,
	OPTION_LBOUND = 1 << 15,
	OPTION_UBOUND = 1 << 16,
	OPTION_SATURATE = 1 << 17,
	OPTION_ENX = 1 << 18,

	OPTIONS_TIME = OPTION_EX | OPTION_PX | OPTION_EXAT | OPTION_PXAT,
	OPTIONS_PRESENCE = OPTION_NX | OPTION_XX,
	OPTIONS_MATCH = OPTION_IFEQ | OPTION_IFNE | OPTION_IFDEQ | OPTION_IFDNE,
};

enum operand {
	OPERAND_NONE,
	OPERAND_TIME,
	OPERAND_MATCH,
	OPERAND_INCREMENT,
	OPERAND_LEAST,
	OPERAND_MOST,
	OPERAND_COUNT,
};

struct options {
	unsigned given;
	uint32_t operands[OPERAND_COUNT]; /* the index of each one's argument; 0 if it has none */
};

/* 0 if the word is no option. */
unsigned option_named(struct span word);

/* These reply with an error when they fail. */

/* Reads the option at `*at` and moves past it. Returns it, or 0. */
unsigned options_read_one(struct call *call, uint32_t *at, unsigned allowed,
			  struct options *options);
bool options_read(struct call *call, uint32_t first, unsigned allowed, struct options *options);
/* A Unix time, EXPIRY_KEEP or EXPIRY_NONE. */
bool options_expiry(struct call *call, const struct options *options, int64_t *expiry_ms);
/* Whether a string passes one of OPTIONS_MATCH. Fails on a malformed digest. */
bool string_matches(struct call *call, const struct entry *entry, unsigned option,
		    struct span operand);

/* Open argument 1 for writing and read it as a number, which is 0 for an absent key. */
bool counter_open_integer(struct call *call, struct key *key, int64_t *value);
bool counter_open_real(struct call *call, struct key *key, long double *value);
bool counter_parse_real(struct call *call, struct span text, const char *error, long double *value);

/* The effect of storing a value. `expiry_ms` is as options_expiry() gives it. */
void string_effect(struct call *call, struct span name, struct span value, int64_t expiry_ms);

static inline void reply_string(struct call *call, const struct entry *entry)
{
	if (entry)
		reply_value(call, entry);
	else
		reply_null(call);
}

/* The parts of a row that most of the family shares. */
#define STRING_READ(extra_flags)                                     \
	.flags = CMD_READ | (extra_flags), .categories = ACL_STRING, \
	.keys = { KEY_AT(1, KEY_RO | KEY_ACCESS) }
#define STRING_WRITE(extra_flags, key_flags)                          \
	.flags = CMD_WRITE | (extra_flags), .categories = ACL_STRING, \
	.keys = { KEY_AT(1, key_flags) }
#define STRING_UPDATE STRING_WRITE(CMD_DENY_OOM | CMD_FAST, KEY_RW | KEY_ACCESS | KEY_UPDATE)

#define SYNTAX_TIME \
	"EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"
#define SYNTAX_MATCH "IFEQ value | IFNE value | IFDEQ digest | IFDNE digest"

extern const struct command string_get_commands[], string_set_commands[], string_range_commands[],
	string_match_commands[], string_counter_commands[], string_increx_commands[],
	string_lcs_commands[];
