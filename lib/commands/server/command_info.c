/* A command's row in the shape of COMMAND INFO, which cluster clients read to find keys. */
#include "commands/server/server.h"

/* By bit of enum command_flag, up to those that Redis lists after "movablekeys". */
static const char *const flag_names[] = {
	"write",    "readonly",	    "denyoom",		 "admin",
	"pubsub",   "noscript",	    "blocking",		 "loading",
	"stale",    "skip_monitor", "skip_slowlog",	 "asking",
	"fast",	    "no_auth",	    "no_mandatory_keys", "no_async_loading",
	"no_multi",
};
_Static_assert(1 << COUNT_OF(flag_names) == CMD_ALLOW_BUSY, "a name for each flag");

static const char *const key_flag_names[] = {
	"RO",	  "RW",	    "OW",      "RM",	     "access",	       "update",
	"insert", "delete", "not_key", "incomplete", "variable_flags",
};
_Static_assert(1 << (COUNT_OF(key_flag_names) - 1) == KEY_VARIABLE_FLAGS, "a name for each flag");

/* The keys as one range of arguments, for clients that predate key specifications. */
struct key_range {
	int first, last, step;
	bool movable; /* the range misses some */
};

static size_t spec_count(const struct command *command)
{
	size_t count = 0;

	while (count < COMMAND_KEY_SPECS_MAX && command->keys[count].flags)
		count++;
	return count;
}

static struct key_range key_range_of(const struct command *command)
{
	struct key_range range = { 0 };

	for (size_t i = 0; i < spec_count(command); i++) {
		const struct key_spec *spec = &command->keys[i];
		bool fixed = spec->step && !spec->counted && !spec->keyword;
		bool adjoins = range.step == 1 && spec->step == 1 && spec->first == range.last + 1;

		if (!fixed || (range.step && !adjoins)) {
			range.movable = true;
			continue;
		}
		if (!range.step)
			range.first = (int)spec->first;
		range.last = spec->last < 0 ? spec->last : spec->first + spec->last;
		range.step = spec->step;
		range.movable |= (spec->flags & KEY_INCOMPLETE) != 0;
	}
	return range;
}

static void reply_flags(struct call *call, uint32_t flags, bool movable)
{
	uint32_t named = flags & (CMD_ALLOW_BUSY - 1);
	bool allow_busy = flags & CMD_ALLOW_BUSY;

	reply_set(call, __builtin_popcount(named) + movable + allow_busy);
	FOR_EACH_BIT(flag, named)
		reply_status(call, flag_names[flag]);
	if (movable)
		reply_status(call, "movablekeys");
	if (allow_busy)
		reply_status(call, "allow_busy");
}

void reply_key_flags(struct call *call, unsigned flags)
{
	reply_set(call, __builtin_popcount(flags));
	FOR_EACH_BIT(flag, flags)
		reply_status(call, key_flag_names[flag]);
}

static void reply_categories(struct call *call, uint32_t categories)
{
	reply_set(call, __builtin_popcount(categories));
	FOR_EACH_BIT(category, categories) {
		outbox_append(call->out, SPAN("+@"));
		outbox_append(call->out, span_of(category_names[category]));
		outbox_append(call->out, SPAN("\r\n"));
	}
}

static void reply_tips(struct call *call, const char *tips)
{
	struct outbox_gap gap = reply_open(call);
	size_t count = 0;

	for (; tips && *tips; count++) {
		size_t len = strcspn(tips, " ");

		reply_bulk(call, (struct span){ tips, len });
		tips += len + strspn(tips + len, " ");
	}
	reply_close_set(call, gap, count);
}

static void reply_number_field(struct call *call, const char *name, int64_t value)
{
	reply_text(call, name);
	reply_integer(call, value);
}

/* One of the two steps of a key specification. Its `fields` pairs are replied next. */
static void reply_step(struct call *call, const char *step, const char *type, size_t fields)
{
	reply_text(call, step);
	reply_map(call, 2);
	reply_text(call, "type");
	reply_text(call, type);
	reply_text(call, "spec");
	reply_map(call, fields);
}

static void reply_begin_search(struct call *call, const struct key_spec *spec)
{
	if (!spec->step) {
		reply_step(call, "begin_search", "unknown", 0);
	} else if (spec->keyword) {
		reply_step(call, "begin_search", "keyword", 2);
		reply_text(call, "keyword");
		reply_text(call, spec->keyword);
		reply_number_field(call, "startfrom", spec->first);
	} else {
		reply_step(call, "begin_search", "index", 1);
		reply_number_field(call, "index", spec->first);
	}
}

static void reply_find_keys(struct call *call, const struct key_spec *spec)
{
	if (!spec->step) {
		reply_step(call, "find_keys", "unknown", 0);
	} else if (spec->counted) {
		reply_step(call, "find_keys", "keynum", 3);
		reply_number_field(call, "keynumidx", 0);
		reply_number_field(call, "firstkey", 1);
		reply_number_field(call, "keystep", spec->step);
	} else {
		reply_step(call, "find_keys", "range", 3);
		reply_number_field(call, "lastkey", spec->last);
		reply_number_field(call, "keystep", spec->step);
		reply_number_field(call, "limit", spec->limit);
	}
}

static void reply_key_specs(struct call *call, const struct command *command)
{
	reply_set(call, spec_count(command));
	for (size_t i = 0; i < spec_count(command); i++) {
		reply_map(call, 3);
		reply_text(call, "flags");
		reply_key_flags(call, command->keys[i].flags);
		reply_begin_search(call, &command->keys[i]);
		reply_find_keys(call, &command->keys[i]);
	}
}

void reply_command_info(struct call *call, const struct command *command)
{
	struct key_range range = key_range_of(command);

	reply_array(call, 10);
	reply_text(call, command->name);
	reply_integer(call, command->arity);
	reply_flags(call, command->flags, range.movable);
	reply_integer(call, range.first);
	reply_integer(call, range.last);
	reply_integer(call, range.step);
	reply_categories(call, command->categories);
	reply_tips(call, command->tips);
	reply_key_specs(call, command);
	if (command->subcommand_count)
		reply_array(call, command->subcommand_count);
	else
		reply_set(call, 0);
	for (uint32_t i = 0; i < command->subcommand_count; i++)
		reply_command_info(call, &command->subcommands[i]);
}
