/* Any commands from two clients, on a node that has a key of each kind. */
#include <ctype.h>

#include "subject.h"

#define SECOND_CLIENT '>'

static const char *key_for(const struct command *command)
{
	static const struct {
		uint32_t category;
		const char *key;
	} keys[] = { { ACL_LIST, "list" },	{ ACL_SET, "set" },	   { ACL_HASH, "timed" },
		     { ACL_GEO, "geo" },	{ ACL_SORTEDSET, "zset" }, { ACL_STREAM, "stream" },
		     { ACL_HYPERLOGLOG, "hll" } };

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (command->categories & keys[i].category)
			return keys[i].key;
	return "number";
}

static struct span example_of(const struct command *command, struct span word)
{
	static const char *const names[] = { "member", "field", "element", "group", "consumer" };

	if (isupper(word.data[0]))
		return word;
	if (span_is(word, "key") || span_is(word, "source"))
		return span_of(key_for(command));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (span_is(word, names[i]))
			return SPAN("a");
	return SPAN("1");
}

/*
 * A request made from the row's syntax, with the first of each choice, and of the optional parts
 * only that numbered `option`. Returns whether there is such a part.
 */
static bool seed_request(const struct command *command, unsigned option)
{
	struct buffer line = { 0 };
	unsigned depth = 0, options = 0, chosen_depth = UINT_MAX;

	for (const char *at = command->name; *at; at++)
		buffer_printf(&line, "%c", *at == '|' ? ' ' : *at);
	for (const char *at = command->syntax ? command->syntax : ""; *at;) {
		struct span word = { at, strcspn(at, " []<>|.") };

		options += *at == '[' && depth == 0;
		depth += (*at == '[') - (*at == ']');
		if (*at == '|')
			chosen_depth = MIN(chosen_depth, depth);
		if (*at == '>' || depth < chosen_depth)
			chosen_depth = UINT_MAX;
		if (word.len && isupper(*at) && option == 0)
			fuzz_word(word);
		if (word.len && depth < chosen_depth && (depth == 0 || options == option))
			buffer_printf(&line, " %.*s", SPAN_ARGS(example_of(command, word), KIB));
		at += MAX(word.len, 1);
	}
	buffer_printf(&line, "\n");
	fuzz_seed_buffer(&line);
	return option < options;
}

static void prepare(void)
{
	subject_start_for_good("maxmemory 256mb");
	for (uint32_t id = 0; id < subject.node->commands.count; id++) {
		const struct command *command = &subject.node->commands.commands[id];

		if (!command->parent)
			fuzz_word(span_of(command->name));
		for (unsigned option = 0; seed_request(command, option); option++)
			;
	}
	for (struct span keys = SPAN(SUBJECT_KEYS); keys.len;)
		fuzz_word(fuzz_take_until(&keys, SPAN(" ")));
	fuzz_seed(SPAN("WATCH list\nMULTI\nLPOP list\n>DEL list\nEXEC\n"));
	fuzz_seed(SPAN("BLMOVE a list LEFT LEFT 0\n>LPUSH a 1\n"));
	fuzz_seed(SPAN("XREADGROUP GROUP a a BLOCK 0 STREAMS stream >\n>XADD stream * a 1\n"));
	fuzz_seed(SPAN("HELLO 3\nCLIENT TRACKING ON\nPSUBSCRIBE *\nGET number\n>INCR number\n"));
}

static void run(struct span input)
{
	SUBJECT_CALL(SPAN("FLUSHALL"));
	subject_fill();

	struct pipe *clients[] = { pipes_accept(&subject.pipes, &session_handler),
				   pipes_accept(&subject.pipes, &session_handler) };

	while (input.len) {
		struct span line = fuzz_take_until(&input, SPAN("\n"));
		bool is_second = line.len && line.data[0] == SECOND_CLIENT;

		buffer_append(&clients[is_second]->input, span_skip(line, is_second));
		buffer_append(&clients[is_second]->input, SPAN("\n"));
		subject_turn();
	}
	subject_hang_up();
}

const struct fuzz_target commands_target = { "commands", prepare, run };
