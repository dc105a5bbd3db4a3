/* Whether rights cover a request. */
#include "commands/acl/acl.h"
#include "commands/acl/users.h"

#define SHOWN_BYTES_MAX (4 * KIB)

static bool allows_command(const struct selector *selector, const struct call *call)
{
	const struct command *command = call->command;

	if (selector->allowed[command->id] || command->flags & CMD_NO_AUTH)
		return true;
	FOR_EACH_IN(const struct term, argument, &selector->first_arguments)
		if (argument->tag == command->id && call->argc > 1 &&
		    argument_is(call, 1, argument->text.data))
			return true;
	return false;
}

struct key_check {
	const struct selector *selector;
	const struct span *argv;
	uint32_t refused; /* the first such argument, or 0 */
};

static void check_key(void *context, uint32_t argument, unsigned flags)
{
	struct key_check *check = context;
	uint32_t needs = (flags & KEY_ACCESS ? MAY_READ : 0) |
			 (flags & (KEY_INSERT | KEY_UPDATE | KEY_DELETE) ? MAY_WRITE : 0);

	if (check->refused || flags & KEY_NOT_KEY)
		return;
	FOR_EACH_IN(const struct term, pattern, &check->selector->keys)
		if ((pattern->tag & needs) == needs &&
		    glob_match(pattern->text, check->argv[argument]))
			return;
	check->refused = argument;
}

/* A subscriber's pattern must be one of the selector's, letter for letter. */
static bool allows_channel(const struct selector *selector, struct span name, bool is_pattern)
{
	FOR_EACH_IN(const struct term, pattern, &selector->channels)
		if (is_pattern ? span_equal(pattern->text, name) : glob_match(pattern->text, name))
			return true;
	return selector->all_channels;
}

/*
 * Agents log in, with their password, at any address that a hello names. So a wildcard covers
 * sending one only for a user who could as well point the node at that address. An agent's own
 * check has no node: there PUBLISH is for hellos alone.
 */
static bool allows_hello(const struct selector *selector, const struct call *call)
{
	if (!call->node)
		return true;

	const struct command_table *table = &call->node->commands;

	for (uint32_t id = 0; id < table->count; id++)
		if (selector->allowed[id] && (strcmp(table->commands[id].name, "slaveof") == 0 ||
					      strcmp(table->commands[id].name, "replicaof") == 0))
			return true;
	return terms_find(&selector->channels, SPAN(HELLO_CHANNEL));
}

/* The first argument that is a forbidden channel, or 0. Anyone may unsubscribe. */
static uint32_t refused_channel(const struct selector *selector, const struct call *call)
{
	const char *name = call->command->name;
	bool is_pattern = strcmp(name, "psubscribe") == 0;
	uint32_t end = 0;

	if (strcmp(name, "publish") == 0 && span_equal(call->argv[1], SPAN(HELLO_CHANNEL)) &&
	    !allows_hello(selector, call))
		return 1;
	if (strcmp(name, "publish") == 0 || strcmp(name, "spublish") == 0)
		end = 2;
	else if (is_pattern || strcmp(name, "subscribe") == 0 || strcmp(name, "ssubscribe") == 0)
		end = call->argc;
	for (uint32_t i = 1; i < end; i++)
		if (!allows_channel(selector, call->argv[i], is_pattern))
			return i;
	return 0;
}

static struct denial selector_check(const struct selector *selector, const struct call *call)
{
	struct key_check keys = { selector, call->argv };

	if (!allows_command(selector, call))
		return (struct denial){ DENIED_COMMAND };
	if (!selector->all_keys)
		command_keys(call->command, call->argv, call->argc, check_key, &keys);
	if (keys.refused)
		return (struct denial){ DENIED_KEY, keys.refused };

	uint32_t channel = call->command->flags & CMD_PUBSUB ? refused_channel(selector, call) : 0;

	return (struct denial){ channel ? DENIED_CHANNEL : DENIED_NOTHING, channel };
}

/* If every selector refuses, the answer is that of the one that got furthest. */
struct denial rights_check(const struct rights *rights, const struct call *call)
{
	struct denial furthest = { DENIED_COMMAND };

	FOR_EACH_IN(const struct selector, selector, &rights->selectors) {
		struct denial denial = selector_check(selector, call);

		if (denial.reason == DENIED_NOTHING)
			return denial;
		if (denial.reason > furthest.reason ||
		    (denial.reason == furthest.reason && denial.argument > furthest.argument))
			furthest = denial;
	}
	return furthest;
}

bool rights_allow_channel(const struct rights *rights, struct span name, bool is_pattern)
{
	FOR_EACH_IN(const struct selector, selector, &rights->selectors)
		if (allows_channel(selector, name, is_pattern))
			return true;
	return false;
}

bool acl_permits(const struct call *call)
{
	const struct user *user = session_user(call->session);

	return !user || rights_check(&user->rights, call).reason == DENIED_NOTHING;
}

static bool reads_every_key(const struct selector *selector)
{
	const struct term *star = terms_find(&selector->keys, SPAN("*"));

	return selector->all_keys || (star && star->tag & MAY_READ);
}

bool acl_reads_every_key(const struct call *call)
{
	const struct user *user = session_user(call->session);

	if (!user)
		return true;
	FOR_EACH_IN(const struct selector, selector, &user->rights.selectors)
		if (reads_every_key(selector) &&
		    selector_check(selector, call).reason == DENIED_NOTHING)
			return true;
	return false;
}

void denial_describe(struct denial denial, const struct user *user, const struct call *call,
		     bool naming, struct buffer *out)
{
	const char *kind = denial.reason == DENIED_KEY ? "key" : "channel";

	if (denial.reason == DENIED_COMMAND)
		buffer_printf(out, "User %s has no permissions to run the '%s' command",
			      user->name.data, call->command->name);
	else if (naming)
		buffer_printf(out, "User %s has no permissions to access the '%.*s' %s",
			      user->name.data,
			      SPAN_ARGS(call->argv[denial.argument], SHOWN_BYTES_MAX), kind);
	else
		buffer_printf(out, "No permissions to access a %s", kind);
}
