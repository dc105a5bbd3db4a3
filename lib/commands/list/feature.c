#include <limits.h>

#include "commands/list/family.h"

static int start(struct node *node, struct buffer *error UNUSED)
{
	struct list_settings *settings = node->state[FEATURE_LIST];

	settings->limit = list_limit_for(settings->pack_size);
	return 0;
}

static int apply(void *node, struct buffer *error)
{
	return start(node, error);
}

#define SETTINGS_OWNER struct list_settings
static const struct setting settings[] = {
	SETTING_INT("list-max-listpack-size", pack_size, .alias = "list-max-ziplist-size",
		    .initial = -2, .min = INT_MIN, .max = INT_MAX, .apply = apply,
		    .help = "The most elements in one chunk of a list, or -1 to -5 for chunks of "
			    "4, 8, 16, 32 or 64 KiB"),
	{ 0 },
};

static void walk(const struct entry *entry,
		 void (*visit)(void *context, const struct span *fields, size_t count),
		 void *context)
{
	struct list_iterator iterator;
	char digits[INTEGER_TEXT_MAX];

	list_iterate(&iterator, entry, LIST_LEFT, 0);
	for (size_t left = list_length(entry); left; left--) {
		struct span text = pack_text(list_next(&iterator, LIST_LEFT), digits);

		visit(context, &text, 1);
	}
}

const struct feature list_feature = {
	.group = "list",
	.commands = COMMAND_TABLES(list_end_commands, list_position_commands),
	.settings = settings,
	.state_size = sizeof(struct list_settings),
	.type_ops = &(const struct type_ops){ .encoding = list_encoding, .walk = walk },
	.start = start,
};
