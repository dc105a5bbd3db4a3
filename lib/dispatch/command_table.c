/* Gathers the features' rows, and finds one by name. */
#include <stdlib.h>

#include "dispatch/command.h"

/* Sparse, so that a lookup seldom takes a second step. */
#define INDEX_BITS 11
#define INDEX_SIZE (1U << INDEX_BITS)

#define CATEGORY_NAME(upper, lower) #lower,
const char *const category_names[CATEGORY_COUNT] = { COMMAND_CATEGORIES(CATEGORY_NAME) };

struct command_name {
	uint64_t print;
	uint32_t len;
	uint16_t id_plus_one;
	bool print_is_whole; /* an equal print and length prove an equal name */
};

/* The first and last few bytes, which are all the bytes of a short name, with letters lowered. */
static ALWAYS_INLINE uint64_t print_of(struct span name)
{
	const uint8_t *bytes = (const uint8_t *)name.data;
	uint64_t print = 0;

	if (name.len >= 4)
		print = load_u32(bytes) | (uint64_t)load_u32(bytes + name.len - 4) << 32;
	else if (name.len)
		print = bytes[0] | bytes[name.len / 2] << 8 | bytes[name.len - 1] << 16;
	return print | UINT64_C(0x2020202020202020);
}

static unsigned place_of(uint64_t print)
{
	return print * UINT64_C(0x9e3779b97f4a7c15) >> (64 - INDEX_BITS);
}

static ALWAYS_INLINE const struct command *look_up(const struct command_table *table,
						   struct span name)
{
	uint64_t print = print_of(name);

	for (unsigned place = place_of(print);; place = (place + 1) % INDEX_SIZE) {
		const struct command_name *known = &table->index[place];

		if (!known->id_plus_one)
			return NULL;

		const struct command *command = &table->commands[known->id_plus_one - 1];

		if (known->print == print && known->len == name.len &&
		    (LIKELY(known->print_is_whole) || span_is(name, command->name)))
			return command;
	}
}

const struct command *command_named(const struct command_table *table, struct span name)
{
	return look_up(table, name);
}

static const struct command *find_subcommand(const struct command *parent, struct span name)
{
	size_t prefix_len = strlen(parent->name) + 1;

	for (uint32_t i = 0; i < parent->subcommand_count; i++)
		if (span_is(name, parent->subcommands[i].name + prefix_len))
			return &parent->subcommands[i];
	return NULL;
}

const struct command *command_find(const struct command_table *table, const struct span *argv,
				   uint32_t argc)
{
	const struct command *command = look_up(table, argv[0]);

	if (UNLIKELY(!command || command->parent))
		return NULL;
	if (UNLIKELY(command->subcommand_count) && argc > 1)
		return find_subcommand(command, argv[1]);
	return command;
}

static uint32_t implied_categories(const struct command *command)
{
	uint32_t flags = command->flags;
	bool reads = flags & CMD_READ && !(command->categories & ACL_SCRIPTING);

	return (flags & CMD_WRITE ? ACL_WRITE : 0) | (reads ? ACL_READ : 0) |
	       (flags & CMD_ADMIN ? ACL_ADMIN | ACL_DANGEROUS : 0) |
	       (flags & CMD_PUBSUB ? ACL_PUBSUB : 0) | (flags & CMD_BLOCKING ? ACL_BLOCKING : 0) |
	       (flags & CMD_FAST ? ACL_FAST : ACL_SLOW);
}

static bool has_one_key(const struct command *command)
{
	const struct key_spec *spec = command->keys;

	return spec->flags && spec->first == 1 && spec->last == 0 && spec->step == 1 &&
	       !spec->counted && !spec->keyword && !spec[1].flags && abs(command->arity) > 1;
}

void command_table_add(struct command_table *table, const struct command *rows, const char *group)
{
	size_t count = 0;

	while (rows[count].name)
		count++;
	table->commands = mem_realloc(table->commands, (table->count + count) * sizeof(*rows));
	for (; rows->name; rows++) {
		struct command *command = &table->commands[table->count++];

		*command = *rows;
		command->group = rows->group ? rows->group : group;
		command->categories |= implied_categories(rows);
		command->one_key = has_one_key(rows);
	}
}

/* Top-level commands come first. A common prefix then keeps each one's subcommands together. */
static int compare_rows(const void *left, const void *right)
{
	const struct command *a = left, *b = right;
	int level = (strchr(a->name, '|') != NULL) - (strchr(b->name, '|') != NULL);

	return level ? level : strcmp(a->name, b->name);
}

static void add_to_index(struct command_table *table, const struct command *command)
{
	struct span name = span_of(command->name);
	unsigned place = place_of(print_of(name));

	if (look_up(table, name))
		panic("the command %s is declared twice", command->name);
	while (table->index[place].id_plus_one)
		place = (place + 1) % INDEX_SIZE;
	table->index[place] = (struct command_name){
		.print = print_of(name),
		.len = name.len,
		.id_plus_one = command->id + 1,
		.print_is_whole = name.len <= sizeof(uint64_t) &&
				  strspn(name.data, "abcdefghijklmnopqrstuvwxyz") == name.len,
	};
}

static void adopt(struct command_table *table, struct command *command)
{
	const struct command *found =
		look_up(table, (struct span){ command->name, strcspn(command->name, "|") });

	if (!found)
		panic("the subcommand %s has no command", command->name);

	struct command *parent = &table->commands[found->id];

	command->parent = parent;
	if (parent->subcommand_count++ == 0)
		parent->subcommands = command;
}

void command_table_build(struct command_table *table)
{
	ASSERT(table->count < INDEX_SIZE / 2);
	table->index = mem_zalloc(INDEX_SIZE * sizeof(*table->index));
	if (table->count)
		qsort(table->commands, table->count, sizeof(*table->commands), compare_rows);
	for (uint32_t id = 0; id < table->count; id++) {
		struct command *command = &table->commands[id];

		command->id = id;
		add_to_index(table, command);
		if (strchr(command->name, '|'))
			adopt(table, command);
		else
			table->top_level_count++;
	}
}

void command_table_free(struct command_table *table)
{
	mem_free(table->commands);
	mem_free(table->index);
}
