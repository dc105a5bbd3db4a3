/* Setting, reading and removing a key's expiry time. */
#include "commands/key/key.h"

bool argument_expiry(struct call *call, uint32_t index, unsigned form, int64_t least,
		     int64_t *expiry_ms)
{
	int64_t amount;

	if (!argument_integer(call, index, &amount))
		return false;
	if (amount < least ||
	    __builtin_mul_overflow(amount, form & TIME_SECONDS ? (int64_t)MS_PER_S : 1, &amount) ||
	    __builtin_add_overflow(amount, form & TIME_ABSOLUTE ? 0 : call->now_ms, expiry_ms)) {
		reply_error(call, "ERR invalid expire time in '%s' command", call->command->name);
		return false;
	}
	return true;
}

void call_delete(struct call *call, struct key *key)
{
	key_delete(key);
	call_changed(call, key, EVENT_GENERIC, "del");
	CALL_EFFECT(call, SPAN("DEL"), key->name);
}

void call_persist(struct call *call, struct key *key)
{
	key_set_expiry(key, EXPIRY_NONE);
	call_changed(call, key, EVENT_GENERIC, "persist");
	CALL_EFFECT(call, SPAN("PERSIST"), key->name);
}

void call_expire(struct call *call, struct key *key, int64_t expiry_ms)
{
	char text[INTEGER_TEXT_MAX];

	if (call_has_passed(call, expiry_ms)) {
		call_delete(call, key);
		return;
	}
	/* A replay may bring a time of zero or less, which would mean none. */
	key_set_expiry(key, MAX(expiry_ms, 1));
	call_changed(call, key, EVENT_GENERIC, "expire");
	CALL_EFFECT(call, SPAN("PEXPIREAT"), key->name, integer_text(text, expiry_ms));
}

unsigned expiry_condition_named(struct span name)
{
	static const char *const names[] = { "nx", "xx", "gt", "lt" };

	for (unsigned i = 0; i < COUNT_OF(names); i++)
		if (span_is(name, names[i]))
			return 1U << i;
	return 0;
}

static bool read_conditions(struct call *call, unsigned *conditions)
{
	*conditions = 0;
	for (uint32_t i = 3; i < call->argc; i++) {
		unsigned condition = expiry_condition_named(call->argv[i]);

		if (!condition) {
			reply_error(call, "ERR Unsupported option %.*s",
				    SPAN_ARGS(call->argv[i], KIB));
			return false;
		}
		*conditions |= condition;
	}
	if (*conditions & IF_PERMANENT && *conditions != IF_PERMANENT)
		reply_error(call,
			    "ERR NX and XX, GT or LT options at the same time are not compatible");
	else if (*conditions & IF_LATER && *conditions & IF_SOONER)
		reply_error(call, "ERR GT and LT options at the same time are not compatible");
	return !call_failed(call);
}

static void set_expiry(struct call *call, unsigned form)
{
	unsigned conditions;
	int64_t expiry_ms;
	struct key key;

	if (!read_conditions(call, &conditions) ||
	    !argument_expiry(call, 2, form, INT64_MIN, &expiry_ms))
		return;
	call_open(call, &key, 1, TYPE_ANY, OPEN_WRITE);

	bool applies = key.entry &&
		       expiry_conditions_hold(conditions, entry_expiry_ms(key.entry), expiry_ms);

	if (applies)
		call_expire(call, &key, expiry_ms);
	reply_integer(call, applies);
}

static void get_expiry(struct call *call, unsigned form)
{
	struct key key;

	call_open(call, &key, 1, TYPE_ANY, OPEN_NO_TOUCH);
	if (!key.entry || !key.entry->expires) {
		reply_integer(call, key.entry ? -1 : -2);
		return;
	}

	uint64_t time_ms = entry_expiry_ms(key.entry) - (form & TIME_ABSOLUTE ? 0 : call->now_ms);

	reply_integer(call, form & TIME_SECONDS ? (time_ms + MS_PER_S / 2) / MS_PER_S : time_ms);
}

#define TIME_HANDLERS(setter, getter, form)   \
	static void setter(struct call *call) \
	{                                     \
		set_expiry(call, form);       \
	}                                     \
	static void getter(struct call *call) \
	{                                     \
		get_expiry(call, form);       \
	}

TIME_HANDLERS(expire, ttl, TIME_SECONDS)
TIME_HANDLERS(pexpire, pttl, 0)
TIME_HANDLERS(expireat, expiretime, TIME_SECONDS | TIME_ABSOLUTE)
TIME_HANDLERS(pexpireat, pexpiretime, TIME_ABSOLUTE)

static void persist(struct call *call)
{
	struct key key;

	call_open(call, &key, 1, TYPE_ANY, OPEN_WRITE);

	bool expires = key.entry && key.entry->expires;

	if (expires)
		call_persist(call, &key);
	reply_integer(call, expires);
}

#define WRITES_EXPIRY                                              \
	.flags = CMD_WRITE | CMD_FAST, .categories = ACL_KEYSPACE, \
	.keys = { KEY_AT(1, KEY_RW | KEY_UPDATE) }
#define SETS_EXPIRY(time) WRITES_EXPIRY, .arity = -3, .syntax = "key " time " [NX | XX | GT | LT]"
#define READS_EXPIRY                                                          \
	.arity = 2, .flags = CMD_READ | CMD_FAST, .categories = ACL_KEYSPACE, \
	.keys = { KEY_AT(1, KEY_RO | KEY_ACCESS) }, .syntax = "key"

const struct command key_expire_commands[] = {
	{ "expire", expire, SETS_EXPIRY("seconds"),
	  .summary = "Makes a key expire after some seconds." },
	{ "pexpire", pexpire, SETS_EXPIRY("milliseconds"),
	  .summary = "Makes a key expire after some milliseconds." },
	{ "expireat", expireat, SETS_EXPIRY("unix-time-seconds"),
	  .summary = "Makes a key expire at a Unix time in seconds." },
	{ "pexpireat", pexpireat, SETS_EXPIRY("unix-time-milliseconds"),
	  .summary = "Makes a key expire at a Unix time in milliseconds." },
	{ "persist", persist, WRITES_EXPIRY, .arity = 2, .syntax = "key",
	  .summary = "Stops a key from expiring." },
	{ "ttl", ttl, READS_EXPIRY, .tips = "nondeterministic_output",
	  .summary = "Tells how many seconds a key has left." },
	{ "pttl", pttl, READS_EXPIRY, .tips = "nondeterministic_output",
	  .summary = "Tells how many milliseconds a key has left." },
	{ "expiretime", expiretime, READS_EXPIRY,
	  .summary = "Tells when a key expires, as a Unix time in seconds." },
	{ "pexpiretime", pexpiretime, READS_EXPIRY,
	  .summary = "Tells when a key expires, as a Unix time in milliseconds." },
	{ 0 },
};
