#include "commands/zset/family.h"

#define SETTINGS_OWNER struct zset_limits
static const struct setting settings[] = {
	SETTING_INT("zset-max-listpack-entries", members, .alias = "zset-max-ziplist-entries",
		    .initial = 128, .max = INT64_MAX,
		    .help = "The most members in a sorted set that stays packed"),
	SETTING_BYTES("zset-max-listpack-value", name_bytes, .alias = "zset-max-ziplist-value",
		      .initial = 64, .max = INT64_MAX,
		      .help = "The longest member of a sorted set that stays packed"),
	{ 0 },
};

static void walk(const struct entry *entry,
		 void (*visit)(void *context, const struct span *fields, size_t count),
		 void *context)
{
	struct zset_iterator iterator;
	char text[REAL_TEXT_MAX];

	zset_iterate_all(&iterator, entry);
	while (zset_next(&iterator)) {
		/* Only the large form keeps the sign of a zero. */
		struct span fields[] = { zset_name(&iterator),
					 real_text(text,
						   iterator.score == 0 ? 0 : iterator.score) };

		visit(context, fields, COUNT_OF(fields));
	}
}

const struct feature zset_feature = {
	.group = "sorted-set",
	.commands = COMMAND_TABLES(zset_add_commands, zset_member_commands, zset_range_commands,
				   zset_pop_commands, zset_algebra_commands, zset_sample_commands),
	.settings = settings,
	.state_size = sizeof(struct zset_limits),
	.type_ops = &(const struct type_ops){ .encoding = zset_encoding, .walk = walk },
};
