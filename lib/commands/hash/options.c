#include "commands/hash/options.h"

#include "commands/key/key.h"

#define ERROR_FIELDS_TWICE "ERR FIELDS keyword specified multiple times"
#define ERROR_FIELDS_MISSING "ERR missing FIELDS argument"
/* Where FIELDS is at the latest, when the options come before it. */
#define FIELDS_INDEX_MAX 5

static bool refuse(struct call *call, const char *error)
{
	reply_error(call, "%s", error);
	return false;
}

static bool refuse_unknown(struct call *call, uint32_t index)
{
	reply_error(call, "ERR unknown argument: %.*s", SPAN_ARGS(call->argv[index], INT32_MAX));
	return false;
}

/* The index of the argument among `count` words, or -1. */
static int word_index(const struct call *call, uint32_t index, const char *const *words, int count)
{
	while (count-- && !argument_is(call, index, words[count]))
		;
	return count;
}

static bool read_time(struct call *call, uint32_t index, unsigned form, int64_t *expiry_ms)
{
	int64_t amount;

	if (integer_parse(call->argv[index], &amount) && amount < 0)
		return refuse(call, "ERR invalid expire time, must be >= 0");
	if (!argument_expiry(call, index, form, 0, expiry_ms))
		return false;
	if (*expiry_ms > HASH_EXPIRY_MAX_MS) {
		reply_error(call, "ERR invalid expire time in '%s' command", call->command->name);
		return false;
	}
	/* 0 would mean no time at all. */
	*expiry_ms = MAX(*expiry_ms, 1);
	return true;
}

bool read_plain_fields(struct call *call, struct field_options *options)
{
	int64_t count;

	*options = (struct field_options){ names_from(call, 4, 1), 0, EXPIRY_NONE };
	if (!argument_is(call, 2, "fields"))
		return refuse(
			call,
			"ERR Mandatory argument FIELDS is missing or not at the right position");
	if (!argument_in_range(call, 3, 1, INT64_MAX,
			       "ERR Number of fields must be a positive integer", &count))
		return false;
	return count == options->names.count ||
	       refuse(call, "ERR The `numfields` parameter must match the number of arguments");
}

/* Reads from the count that follows FIELDS at `*index`, and moves that to the list's last word. */
static bool read_list(struct call *call, uint32_t *index, const char *bad_count,
		      struct name_range *names)
{
	int64_t count;

	names->first = *index + 2;
	if (!argument_in_range(call, *index + 1, 1, INT32_MAX, bad_count, &count))
		return false;
	if (count * names->step > call->argc - names->first)
		return refuse(call, "ERR wrong number of arguments");
	names->count = count;
	*index += 1 + names->count * names->step;
	return true;
}

static bool read_expire_option(struct call *call, uint32_t *index, struct field_options *options)
{
	if (argument_is(call, *index, "fields")) {
		if (options->names.count)
			return refuse(call, ERROR_FIELDS_TWICE);
		if (*index + 2 >= call->argc)
			return refuse(
				call,
				"ERR FIELDS requires at least numfields and one field argument");
		return read_list(call, index, "ERR Parameter `numFields` should be greater than 0",
				 &options->names);
	}

	unsigned condition = expiry_condition_named(call->argv[*index]);

	if (!condition)
		return refuse_unknown(call, *index);
	options->conditions |= condition;
	return true;
}

bool read_expire_options(struct call *call, unsigned form, struct field_options *options)
{
	*options = (struct field_options){ .names.step = 1 };
	if (!read_time(call, 2, form, &options->expiry_ms))
		return false;
	for (uint32_t i = 3; i < call->argc; i++)
		if (!read_expire_option(call, &i, options))
			return false;
	if (!options->names.count)
		return refuse(call, ERROR_FIELDS_MISSING);
	return __builtin_popcount(options->conditions) <= 1 ||
	       refuse(call, "ERR Multiple condition flags specified");
}

/* How HGETEX and HSETEX differ. */
struct dialect {
	const char *timeless_word; /* the choice that takes no time */
	int64_t timeless_ms, default_ms;
	uint32_t step;
	const char *two_times;
};

static bool read_existence(struct call *call, uint32_t index, struct field_options *options)
{
	bool none = argument_is(call, index, "fnx");

	if (options->names.step == 1 || !(none || argument_is(call, index, "fxx")))
		return refuse_unknown(call, index);
	if (options->conditions)
		return refuse(call, "ERR Only one of FXX or FNX arguments can be specified");
	options->conditions = none ? IF_NONE_EXISTS : IF_ALL_EXIST;
	return true;
}

static bool read_ex_option(struct call *call, uint32_t *index, const struct dialect *dialect,
			   struct field_options *options)
{
	static const char *const times[] = { [0] = "px",
					     [TIME_SECONDS] = "ex",
					     [TIME_ABSOLUTE] = "pxat",
					     [TIME_ABSOLUTE | TIME_SECONDS] = "exat" };

	if (argument_is(call, *index, "fields")) {
		if (options->names.count)
			return refuse(call, ERROR_FIELDS_TWICE);
		if (*index + 1 == call->argc) {
			reply_wrong_arity(call);
			return false;
		}
		return read_list(call, index, "ERR invalid number of fields", &options->names);
	}

	int form = word_index(call, *index, times, COUNT_OF(times));

	if (form < 0 && !argument_is(call, *index, dialect->timeless_word))
		return read_existence(call, *index, options);
	if (options->expiry_ms != dialect->default_ms)
		return refuse(call, dialect->two_times);
	options->expiry_ms = dialect->timeless_ms;
	if (form < 0)
		return true;
	return ++*index < call->argc ? read_time(call, *index, form, &options->expiry_ms)
				     : refuse(call, "ERR missing expire time");
}

static bool read_ex_options(struct call *call, const struct dialect *dialect,
			    struct field_options *options)
{
	*options = (struct field_options){ .names.step = dialect->step,
					   .expiry_ms = dialect->default_ms };
	for (uint32_t i = 2; i < call->argc; i++)
		if (!read_ex_option(call, &i, dialect, options))
			return false;
	return options->names.count || refuse(call, ERROR_FIELDS_MISSING);
}

bool read_getex_options(struct call *call, struct field_options *options)
{
	static const struct dialect dialect = {
		"persist", EXPIRY_NONE, EXPIRY_KEEP, 1,
		"ERR Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified"
	};

	return read_ex_options(call, &dialect, options);
}

bool read_setex_options(struct call *call, struct field_options *options)
{
	static const struct dialect dialect = {
		"keepttl", EXPIRY_KEEP, EXPIRY_NONE, 2,
		"ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified"
	};

	return read_ex_options(call, &dialect, options);
}

/* A guess, which is all that a prefetch needs. */
static uint32_t first_listed(const struct span *argv, uint32_t argc)
{
	for (uint32_t i = 2; i < argc && i <= FIELDS_INDEX_MAX; i++)
		if (span_is(argv[i], "fields"))
			return i + 2;
	return argc;
}

bool prefetch_listed_names(const void *entry, const struct span *argv, uint32_t argc,
			   unsigned round)
{
	return prefetch_names(entry, argv, argc, first_listed(argv, argc), 1, round);
}

bool prefetch_listed_pairs(const void *entry, const struct span *argv, uint32_t argc,
			   unsigned round)
{
	return prefetch_names(entry, argv, argc, first_listed(argv, argc), 2, round);
}
