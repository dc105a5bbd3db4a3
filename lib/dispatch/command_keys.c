/* Finding a request's keys from its row's key specifications. */
#include <strings.h>

#include "dispatch/command.h"

static bool is_keyword(struct span argument, const char *keyword)
{
	return argument.len == strlen(keyword) &&
	       strncasecmp(argument.data, keyword, argument.len) == 0;
}

/* The argument after the keyword, or 0. A negative start searches backwards from the end. */
static int64_t find_start(const struct key_spec *spec, const struct span *argv, int64_t argc)
{
	if (!spec->keyword)
		return spec->first;

	int step = spec->first > 0 ? 1 : -1;

	for (int64_t i = step > 0 ? spec->first : argc + spec->first; i > 0 && i < argc - 1;
	     i += step)
		if (is_keyword(argv[i], spec->keyword))
			return i + 1;
	return 0;
}

static bool visit_spec(const struct key_spec *spec, const struct span *argv, int64_t argc,
		       key_visit_fn *visit, void *context)
{
	int64_t first = find_start(spec, argv, argc), last;

	if (first == 0 || spec->step == 0)
		return true;
	if (spec->counted) {
		int64_t count;

		if (first >= argc || !integer_parse(argv[first], &count) || count < 0 ||
		    count > argc)
			return false;
		last = ++first + (count - 1) * spec->step;
	} else if (spec->last >= 0) {
		last = first + spec->last;
	} else {
		last = first + (argc - first) / MAX(spec->limit, 1) + spec->last;
	}
	if (last >= argc)
		return false;
	for (int64_t i = first; i <= last; i += spec->step)
		visit(context, i, spec->flags);
	return true;
}

bool command_keys(const struct command *command, const struct span *argv, uint32_t argc,
		  key_visit_fn *visit, void *context)
{
	if (command->find_keys) {
		command->find_keys(argv, argc, visit, context);
		return true;
	}
	for (int i = 0; i < COMMAND_KEY_SPECS_MAX && command->keys[i].flags; i++)
		if (!visit_spec(&command->keys[i], argv, argc, visit, context))
			return false;
	return true;
}
