/* Comparing a string with a value or a digest, for compare-and-set and compare-and-delete. */
#include <strings.h>
#include <xxh_x86dispatch.h>

#include "commands/string/strings.h"

#define DIGEST_DIGITS 16

/* Clients work out digests for themselves, so this must be XXH3 with no seed. */
static struct span digest_of(char text[DIGEST_DIGITS], struct span value)
{
	uint64_t hash = XXH3_64bits_dispatch(value.data, value.len);

	for (unsigned i = DIGEST_DIGITS; i-- > 0; hash >>= 4)
		text[i] = "0123456789abcdef"[hash & 15];
	return (struct span){ text, DIGEST_DIGITS };
}

bool string_matches(struct call *call, const struct entry *entry, unsigned option,
		    struct span operand)
{
	char text[DIGEST_DIGITS];

	if (option & (OPTION_IFEQ | OPTION_IFNE))
		return span_equal(entry_value(entry), operand) == (option == OPTION_IFEQ);
	if (operand.len != DIGEST_DIGITS) {
		reply_error(call, "ERR must be exactly %d hexadecimal characters", DIGEST_DIGITS);
		return false;
	}
	digest_of(text, entry_value(entry));
	return (strncasecmp(text, operand.data, DIGEST_DIGITS) == 0) == (option == OPTION_IFDEQ);
}

static void digest(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_STRING);
	char text[DIGEST_DIGITS];

	if (entry)
		reply_bulk(call, digest_of(text, entry_value(entry)));
	else if (!call_failed(call))
		reply_null(call);
}

static bool passes_condition(struct call *call, const struct entry *entry)
{
	unsigned option = option_named(call->argv[2]) & OPTIONS_MATCH;

	if (entry->type != TYPE_STRING)
		reply_error(call, "ERR Key should be of string type if conditions are specified");
	else if (!option)
		reply_error(call, "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
	return !call_failed(call) && string_matches(call, entry, option, call->argv[3]);
}

static void delete_if(struct call *call)
{
	struct key key;

	if (call->argc != 2 && call->argc != 4) {
		reply_wrong_arity(call);
		return;
	}
	call_open(call, &key, 1, TYPE_ANY, OPEN_WRITE);

	bool deletes = key.entry && (call->argc == 2 || passes_condition(call, key.entry));

	if (deletes)
		call_delete(call, &key);
	if (!call_failed(call))
		reply_integer(call, deletes);
}

static void find_delex_key(const struct span *argv, uint32_t argc, key_visit_fn *visit,
			   void *context)
{
	bool compares = argc > 2 && option_named(argv[2]) & OPTIONS_MATCH;

	visit(context, 1, (compares ? KEY_RW : KEY_RM) | KEY_DELETE);
}

const struct command string_match_commands[] = {
	{ "digest", digest, .arity = 2, STRING_READ(CMD_FAST), .syntax = "key",
	  .summary = "Hashes a string with XXH3, for IFDEQ and IFDNE." },
	{ "delex", delete_if, .arity = -2,
	  STRING_WRITE(CMD_FAST, KEY_RW | KEY_DELETE | KEY_VARIABLE_FLAGS),
	  .find_keys = find_delex_key, .syntax = "key [" SYNTAX_MATCH "]",
	  .summary = "Removes a key if its string passes a comparison." },
	{ 0 },
};
