/* Which arguments the slow log and MONITOR must not show. */
#include "commands/acl/acl.h"

static bool names_secret_setting(const struct call *call, uint32_t index)
{
	const struct setting *setting = config_find(call->node->config, call->argv[index]);

	return setting && setting->flags & SETTING_SECRET;
}

static bool is_secret(const struct call *call, uint32_t index)
{
	const char *name = call->command->name;

	if (strcmp(name, "hello") == 0)
		return argument_is(call, index - 1, "auth") ||
		       (index > 1 && argument_is(call, index - 2, "auth"));
	if (strcmp(name, "migrate") == 0)
		return argument_is(call, index - 1, "auth") ||
		       argument_is(call, index - 1, "auth2") ||
		       (index > 1 && argument_is(call, index - 2, "auth2"));
	if (strcmp(name, "config|set") == 0)
		return names_secret_setting(call, index - 1);
	return index > 1 || !call->command->parent;
}

struct span acl_shown_argument(const struct call *call, uint32_t index)
{
	return call->flags & CALL_SECRET && index && is_secret(call, index) ? SPAN("(redacted)")
									    : call->argv[index];
}
