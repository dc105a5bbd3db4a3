/* Setting, adding to and removing fields. */
#include <math.h>

#include "commands/hash/family.h"

/* Returns how many fields are new, or -1 after an error. */
static int64_t store_pairs(struct call *call)
{
	struct name_range names = names_from(call, 2, 2);
	int64_t added = 0;
	struct key key;

	if (call->argc % 2) {
		reply_wrong_arity(call);
		return -1;
	}
	if (!open_fields(call, &key, OPEN_WRITE, names))
		return -1;
	hash_reserve(&key, names.count, hash_limits(call));
	for (uint32_t i = 0; i < names.count; i++) {
		const struct span *pair = name_at(call, key.entry, names, i);

		added += hash_set(&key, pair[0], pair[1], EXPIRY_NONE, hash_limits(call));
		notify_subkey(call, pair[0]);
	}
	call_changed(call, &key, EVENT_HASH, "hset");
	return added;
}

static void set_fields(struct call *call)
{
	int64_t added = store_pairs(call);

	if (added >= 0)
		reply_integer(call, added);
}

static void set_fields_uncounted(struct call *call)
{
	if (store_pairs(call) >= 0)
		reply_ok(call);
}

/* The field in argument 2, open for writing. */
struct target {
	struct key key;
	const char *at;	   /* NULL if it is absent */
	struct span value; /* then "0" */
	char digits[INTEGER_TEXT_MAX];
};

static ALWAYS_INLINE bool open_target(struct call *call, struct target *target)
{
	if (!open_fields(call, &target->key, OPEN_WRITE, ONE_FIELD))
		return false;

	struct members fields = members_of(target->key.entry);

	target->at = members_find(&fields, call->argv[2]);
	target->value = target->at ? members_value(&fields, target->at, target->digits) : SPAN("0");
	return true;
}

static void write_target(struct call *call, struct target *target, struct span value,
			 const char *event)
{
	hash_set_at(&target->key, target->at, call->argv[2], value, EXPIRY_KEEP, hash_limits(call));
	notify_subkey(call, call->argv[2]);
	call_changed(call, &target->key, EVENT_HASH, event);
}

static void set_new_field(struct call *call)
{
	struct target target;

	if (!open_target(call, &target))
		return;
	if (!target.at)
		write_target(call, &target, call->argv[3], "hset");
	reply_integer(call, !target.at);
}

static void add_integer(struct call *call)
{
	char text[INTEGER_TEXT_MAX];
	int64_t value, increment;
	struct target target;

	if (!argument_integer(call, 3, &increment) || !open_target(call, &target))
		return;
	if (!integer_parse(target.value, &value)) {
		reply_error(call, "ERR hash value is not an integer");
	} else if (__builtin_add_overflow(value, increment, &value)) {
		reply_error(call, "ERR increment or decrement would overflow");
	} else {
		write_target(call, &target, integer_text(text, value), "hincrby");
		reply_integer(call, value);
	}
}

static void write_real(struct call *call, struct target *target, long double value)
{
	char text[LONG_REAL_TEXT_MAX];
	struct span sum = long_real_text(text, value);

	write_target(call, target, sum, "hincrbyfloat");
	/* Another machine's long double may round differently. */
	CALL_EFFECT(call, SPAN("HSET"), call->argv[1], call->argv[2], sum);
	effect_keep_expiry(call, &target->key, call->argv[2]);
	reply_bulk(call, sum);
}

static void add_real(struct call *call)
{
	long double value, increment;
	struct target target;

	if (!long_real_parse(call->argv[3], &increment))
		reply_error(call, ERROR_NOT_FLOAT);
	else if (!isfinite(increment))
		reply_error(call, "ERR value is NaN or Infinity");
	else if (!open_target(call, &target))
		return;
	else if (!long_real_parse(target.value, &value))
		reply_error(call, "ERR hash value is not a float");
	else if (!isfinite(value + increment))
		reply_error(call, "ERR increment would produce NaN or Infinity");
	else
		write_real(call, &target, value + increment);
}

static void remove_fields(struct call *call)
{
	struct key key;

	if (open_fields(call, &key, OPEN_WRITE, names_from(call, 2, 1)))
		remove_named(call, &key, EVENT_HASH, "hdel");
}

static bool prefetch_pairs(const void *entry, const struct span *argv, uint32_t argc,
			   unsigned round)
{
	return prefetch_names(entry, argv, argc, 2, 2, round);
}

#define GROWS (CMD_WRITE | CMD_DENY_OOM | CMD_FAST)
#define PAIRS_ROW                                                          \
	.arity = -4, HASH_ROW(GROWS, KEY_RW | KEY_UPDATE, prefetch_pairs), \
	.syntax = "key field value [field value ...]"
#define COUNTER_ROW                                                                     \
	.arity = 4, HASH_ROW(GROWS, KEY_RW | KEY_ACCESS | KEY_UPDATE, prefetch_member), \
	.syntax = "key field increment"

const struct command hash_write_commands[] = {
	{ "hset", set_fields, PAIRS_ROW,
	  .summary = "Gives fields values, and counts the new ones." },
	{ "hmset", set_fields_uncounted, PAIRS_ROW,
	  .summary = "Does what HSET does, and replies OK." },
	{ "hsetnx", set_new_field, .arity = 4,
	  HASH_ROW(GROWS, KEY_RW | KEY_INSERT, prefetch_member), .syntax = "key field value",
	  .summary = "Adds a field, unless the hash has it already." },
	{ "hincrby", add_integer, COUNTER_ROW,
	  .summary = "Adds an integer to a field, which starts at zero." },
	{ "hincrbyfloat", add_real, COUNTER_ROW,
	  .summary = "Adds a floating-point number to a field, which starts at zero." },
	{ "hdel", remove_fields, .arity = -3,
	  HASH_ROW(CMD_WRITE | CMD_FAST, KEY_RW | KEY_DELETE, prefetch_members),
	  .syntax = "key field [field ...]", .summary = "Takes fields out of a hash." },
	{ 0 },
};
