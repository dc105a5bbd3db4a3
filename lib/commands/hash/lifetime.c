/* The commands that take FIELDS: they read, set and end the lifetimes of fields. */
#include "commands/hash/options.h"
#include "commands/key/key.h"

/* An `expiry_ms` that removes the field, even in a replay. */
#define EXPIRY_AT_ONCE (-2)

/* What became of a field, as HEXPIRE and HPERSIST reply. */
enum outcome {
	OUTCOME_ABSENT = -2,
	OUTCOME_PERMANENT = -1, /* it had no time to take away */
	OUTCOME_REFUSED,
	OUTCOME_CHANGED,
	OUTCOME_REMOVED,
};

enum answer {
	ANSWER_NOTHING,
	ANSWER_OUTCOMES,
	ANSWER_VALUES,
};

static bool removes(const struct call *call, int64_t expiry_ms)
{
	return expiry_ms == EXPIRY_AT_ONCE || (expiry_ms > 0 && call_has_passed(call, expiry_ms));
}

static enum outcome judge(const struct call *call, const struct field_options *options,
			  int64_t old_ms)
{
	int64_t new_ms = options->expiry_ms;

	if (new_ms == EXPIRY_KEEP)
		return OUTCOME_REFUSED;
	if (new_ms == EXPIRY_NONE)
		return old_ms == EXPIRY_NONE ? OUTCOME_PERMANENT : OUTCOME_CHANGED;
	if (!expiry_conditions_hold(options->conditions, old_ms, new_ms))
		return OUTCOME_REFUSED;
	return removes(call, new_ms) ? OUTCOME_REMOVED : OUTCOME_CHANGED;
}

/* Returns whether the field changed. */
static bool retime_field(struct call *call, struct key *key, const struct field_options *options,
			 struct span name, enum answer answer)
{
	struct members fields = members_of(key->entry);
	const char *at = members_find(&fields, name);
	enum outcome outcome =
		at ? judge(call, options, members_expiry_ms(&fields, at)) : OUTCOME_ABSENT;

	if (answer == ANSWER_OUTCOMES)
		reply_integer(call, outcome);
	else if (answer == ANSWER_VALUES && !reply_overflowed(call))
		reply_field(call, &fields, at);
	if (outcome == OUTCOME_REMOVED)
		members_remove_at(key, at);
	else if (outcome == OUTCOME_CHANGED)
		hash_set_expiry(key, name, options->expiry_ms);
	return outcome >= OUTCOME_CHANGED;
}

static void retime(struct call *call, struct key *key, const struct field_options *options,
		   enum answer answer)
{
	struct texts noted = { 0 };
	bool changed = false;

	refresh_fields(call, key, options->names);
	if (answer != ANSWER_NOTHING)
		reply_array(call, options->names.count);
	for (uint32_t i = 0; i < options->names.count; i++) {
		struct span name = *name_at(call, key->entry, options->names, i);

		if (retime_field(call, key, options, name, answer)) {
			effect_note(call, &noted, name);
			notify_subkey(call, name);
			changed = true;
		}
	}
	if (changed && removes(call, options->expiry_ms)) {
		call_shrunk(call, key, EVENT_HASH, "hdel", !members_count(key->entry));
		EFFECT_SEND(call, &noted, SPAN("HDEL"), key->name);
	} else if (changed) {
		call_changed(call, key, EVENT_HASH,
			     options->expiry_ms == EXPIRY_NONE ? "hpersist" : "hexpire");
		effect_expiry(call, key, options->expiry_ms, &noted);
	}
}

static void expire(struct call *call, unsigned form)
{
	struct field_options options;
	struct key key;

	if (call_open(call, &key, 1, TYPE_HASH, OPEN_WRITE) &&
	    read_expire_options(call, form, &options))
		retime(call, &key, &options, ANSWER_OUTCOMES);
}

static void persist(struct call *call)
{
	struct field_options options;
	struct key key;

	if (call_open(call, &key, 1, TYPE_HASH, OPEN_WRITE) && read_plain_fields(call, &options))
		retime(call, &key, &options, ANSWER_OUTCOMES);
}

static void get_and_remove(struct call *call)
{
	struct field_options options;
	struct key key;

	if (!call_open(call, &key, 1, TYPE_HASH, OPEN_WRITE) || !read_plain_fields(call, &options))
		return;
	options.expiry_ms = EXPIRY_AT_ONCE;
	retime(call, &key, &options, ANSWER_VALUES);
}

static void get_and_expire(struct call *call)
{
	struct field_options options;
	struct key key;

	if (call_open(call, &key, 1, TYPE_HASH, OPEN_WRITE) && read_getex_options(call, &options))
		retime(call, &key, &options, ANSWER_VALUES);
}

static bool existence_holds(struct call *call, const struct key *key,
			    const struct field_options *options)
{
	struct members fields = members_of(key->entry);

	for (uint32_t i = 0; options->conditions && i < options->names.count; i++) {
		bool exists = members_find(&fields, *name_at(call, key->entry, options->names, i));

		if (exists != (options->conditions == IF_ALL_EXIST))
			return false;
	}
	return true;
}

static void give_set_effects(struct call *call, const struct key *key, struct name_range names,
			     int64_t expiry_ms)
{
	struct texts pairs = { 0 }, timed = { 0 };

	for (uint32_t i = 0; i < 2 * names.count; i++)
		texts_add(&pairs, call->argv[names.first + i]);
	EFFECT_SEND(call, &pairs, SPAN("HSET"), key->name);
	for (uint32_t i = 0; expiry_ms != EXPIRY_NONE && i < names.count; i++) {
		struct span name = call->argv[names.first + 2 * i];

		if (expiry_ms == EXPIRY_KEEP)
			effect_keep_expiry(call, key, name);
		else
			texts_add(&timed, name);
	}
	effect_expiry(call, key, expiry_ms, &timed);
}

static void store(struct call *call, struct key *key, struct name_range names, int64_t expiry_ms)
{
	hash_reserve(key, names.count, hash_limits(call));
	for (uint32_t i = 0; i < names.count; i++) {
		const struct span *pair = name_at(call, key->entry, names, i);

		hash_set(key, pair[0], pair[1], expiry_ms, hash_limits(call));
		notify_subkey(call, pair[0]);
	}
	call_changed(call, key, EVENT_HASH, "hset");
	for (uint32_t i = 0; expiry_ms > 0 && i < names.count; i++)
		notify_subkey(call, call->argv[names.first + 2 * i]);
	if (expiry_ms > 0)
		call_notify(call, key, EVENT_HASH, "hexpire");
	if (call_wants_effects(call))
		give_set_effects(call, key, names, expiry_ms);
}

static void set_and_expire(struct call *call)
{
	struct field_options options;
	struct key key;

	if (!read_setex_options(call, &options) ||
	    !open_fields(call, &key, OPEN_WRITE, options.names))
		return;

	bool holds = existence_holds(call, &key, &options);
	bool removing = removes(call, options.expiry_ms);

	if (holds)
		store(call, &key, options.names, removing ? EXPIRY_NONE : options.expiry_ms);
	if (holds && removing)
		retime(call, &key, &options, ANSWER_NOTHING);
	reply_integer(call, holds);
}

static void report_times(struct call *call, unsigned form)
{
	int64_t origin_ms = form & TIME_ABSOLUTE ? 0 : call->now_ms;
	int64_t unit_ms = form & TIME_SECONDS ? MS_PER_S : 1;
	struct field_options options;
	struct key key;

	if (!call_open(call, &key, 1, TYPE_HASH, OPEN_READ) || !read_plain_fields(call, &options))
		return;

	struct members fields = members_of(key.entry);

	reply_array(call, options.names.count);
	for (uint32_t i = 0; i < options.names.count; i++) {
		const char *at =
			find_field(call, &fields, *name_at(call, key.entry, options.names, i));

		if (!at)
			reply_integer(call, OUTCOME_ABSENT);
		else if (members_expiry_ms(&fields, at) == EXPIRY_NONE)
			reply_integer(call, OUTCOME_PERMANENT);
		else
			reply_integer(call,
				      howmany(MAX(record_expiry_ms(at) - origin_ms, 0), unit_ms));
	}
}

#define DEFINE_HANDLERS(setter, getter, form) \
	static void setter(struct call *call) \
	{                                     \
		expire(call, form);           \
	}                                     \
	static void getter(struct call *call) \
	{                                     \
		report_times(call, form);     \
	}

DEFINE_HANDLERS(expire_in_s, report_left_s, TIME_SECONDS)
DEFINE_HANDLERS(expire_in_ms, report_left_ms, 0)
DEFINE_HANDLERS(expire_at_s, report_time_s, TIME_ABSOLUTE | TIME_SECONDS)
DEFINE_HANDLERS(expire_at_ms, report_time_ms, TIME_ABSOLUTE)

#define SYNTAX_FIELDS "FIELDS numfields field [field ...]"
#define SYNTAX_TIMES \
	"EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"
#define CHANGE_ROW(key_flags) \
	HASH_ROW(CMD_WRITE | CMD_FAST, KEY_RW | (key_flags), prefetch_listed_names)
#define EXPIRE_ROW(time)                     \
	.arity = -6, CHANGE_ROW(KEY_UPDATE), \
	.syntax = "key " time " [NX | XX | GT | LT] " SYNTAX_FIELDS
#define REPORT_ROW                                                                              \
	.arity = -5, HASH_ROW(CMD_READ | CMD_FAST, KEY_RO | KEY_ACCESS, prefetch_listed_names), \
	.syntax = "key " SYNTAX_FIELDS

const struct command hash_lifetime_commands[] = {
	{ "hexpire", expire_in_s, EXPIRE_ROW("seconds"),
	  .summary = "Makes fields expire after some seconds." },
	{ "hpexpire", expire_in_ms, EXPIRE_ROW("milliseconds"),
	  .summary = "Makes fields expire after some milliseconds." },
	{ "hexpireat", expire_at_s, EXPIRE_ROW("unix-time-seconds"),
	  .summary = "Makes fields expire at a Unix time in seconds." },
	{ "hpexpireat", expire_at_ms, EXPIRE_ROW("unix-time-milliseconds"),
	  .summary = "Makes fields expire at a Unix time in milliseconds." },
	{ "httl", report_left_s, REPORT_ROW, .tips = "nondeterministic_output",
	  .summary = "Gives the seconds that fields have left." },
	{ "hpttl", report_left_ms, REPORT_ROW, .tips = "nondeterministic_output",
	  .summary = "Gives the milliseconds that fields have left." },
	{ "hexpiretime", report_time_s, REPORT_ROW,
	  .summary = "Tells when fields expire, in Unix seconds." },
	{ "hpexpiretime", report_time_ms, REPORT_ROW,
	  .summary = "Tells when fields expire, in Unix milliseconds." },
	{ "hpersist", persist, .arity = -5, CHANGE_ROW(KEY_UPDATE), .syntax = "key " SYNTAX_FIELDS,
	  .summary = "Stops fields from expiring." },
	{ "hgetdel", get_and_remove, .arity = -5, CHANGE_ROW(KEY_ACCESS | KEY_DELETE),
	  .syntax = "key " SYNTAX_FIELDS,
	  .summary = "Takes fields out of a hash, and gives their values." },
	{ "hgetex", get_and_expire, .arity = -5, CHANGE_ROW(KEY_ACCESS | KEY_UPDATE),
	  .syntax = "key [" SYNTAX_TIMES " | PERSIST] " SYNTAX_FIELDS,
	  .summary = "Gives the values of fields, and may change when they expire." },
	{ "hsetex", set_and_expire, .arity = -6,
	  HASH_ROW(CMD_WRITE | CMD_DENY_OOM | CMD_FAST, KEY_RW | KEY_UPDATE, prefetch_listed_pairs),
	  .syntax = "key [FNX | FXX] [" SYNTAX_TIMES " | KEEPTTL] "
		    "FIELDS numfields field value [field value ...]",
	  .summary = "Gives fields values and a time to expire." },
	{ 0 },
};
