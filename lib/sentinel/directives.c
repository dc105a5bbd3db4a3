/* Reads `sentinel` lines: the operator's, and those that state.c wrote. */
#include "config/text.h"
#include "sentinel/agent.h"

#define WRONG_COUNT "wrong number of arguments"
#define WRONG_VALUE "the value is not valid"

/* The words after the directive's name, and after the group's if it has one. */
struct line {
	struct agent *agent;
	struct group *group;
	const struct span *words;
	uint32_t count;
	bool save; /* it is from the file that the agent rewrites */
};

/* Each returns NULL, or what is wrong. */

static const char *read_place(const struct line *line, unsigned first, struct place *place)
{
	if (!place_parse(place, line->words[first], line->words[first + 1]))
		return "expected a host, and a port from 1 to 65535";
	if (*place->ip)
		return NULL;
	if (!line->agent->options.resolve_hostnames)
		return "a host name needs `sentinel resolve-hostnames yes`";
	place_resolve_now(place);
	return NULL;
}

/* Of a group's two lines, the agent's own has the primary, and the operator's the quorum. */
static const char *read_monitor(const struct line *line)
{
	struct group *group = group_named(line->agent, line->words[0]);
	bool is_second = group && !(line->save ? group->in_own_file : group->in_other_file);
	const char *wrong = is_second ? NULL : group_check_name(line->agent, line->words[0]);
	struct place place;
	int64_t quorum;

	if (wrong || (wrong = read_place(line, 1, &place)))
		return wrong;
	if (!integer_parse(line->words[3], &quorum) || quorum < 1 || quorum > INT32_MAX)
		return "Quorum must be 1 or greater.";
	if (!group)
		group = group_add(line->agent, line->words[0], &place, quorum);
	else if (line->save)
		group->primary->place = place;
	else
		group->options.quorum = quorum;
	group->in_own_file |= line->save;
	group->in_other_file |= !line->save;
	return NULL;
}

static const char *read_id(const struct line *line)
{
	if (!is_run_id(line->words[0]))
		return "an id has 40 letters and digits";
	span_copy(line->agent->id, line->words[0]);
	return NULL;
}

static const char *read_epoch(const struct line *line, int64_t *epoch)
{
	int64_t number;

	if (!integer_parse(line->words[0], &number) || number < 0 || number == INT64_MAX)
		return WRONG_VALUE;
	*epoch = MAX(*epoch, number);
	line->agent->epoch = MAX(line->agent->epoch, number);
	return NULL;
}

static const char *read_current_epoch(const struct line *line)
{
	return read_epoch(line, &line->agent->epoch);
}

static const char *read_config_epoch(const struct line *line)
{
	return read_epoch(line, &line->group->config_epoch);
}

static const char *read_leader_epoch(const struct line *line)
{
	return read_epoch(line, &line->group->vote.epoch);
}

static const char *read_primary(const struct line *line)
{
	struct place place;
	const char *wrong = read_place(line, 0, &place);

	if (wrong)
		return wrong;

	struct instance *replica = group_node_at(line->group, &place);

	if (replica)
		replica->place = line->group->primary->place;
	line->group->primary->place = place;
	return NULL;
}

static const char *read_replica(const struct line *line)
{
	struct place place;
	const char *wrong = read_place(line, 0, &place);

	if (!wrong && !group_node_at(line->group, &place))
		group_add_replica(line->group, &place);
	return wrong;
}

static const char *read_peer(const struct line *line)
{
	struct place place;
	const char *wrong = is_run_id(line->words[2]) ? read_place(line, 0, &place) : WRONG_VALUE;

	if (!wrong && !group_peer_named(line->group, line->words[2]))
		group_add_peer(line->group, &place, line->words[2]);
	return wrong;
}

static const char *read_rename(const struct line *line)
{
	group_rename_command(line->group, line->words[0], line->words[1], line->save);
	return NULL;
}

static const char *read_voter(const struct line *line)
{
	return voting_restore(line->group, line->words[0])
		       ? NULL
		       : "it is damaged; remove the line, and the agent rejoins as a new voter";
}

/* Lines may come in any order, so each kind has its pass. */
enum pass {
	PASS_AGENT,
	PASS_MONITOR,
	PASS_GROUP,
	PASS_COUNT
};

static const struct directive {
	const char *name;
	enum pass pass;
	uint32_t count;
	const char *(*read)(const struct line *line);
} directives[] = {
	{ "myid", PASS_AGENT, 1, read_id },
	{ "current-epoch", PASS_AGENT, 1, read_current_epoch },
	{ "monitor", PASS_MONITOR, 4, read_monitor },
	{ "primary", PASS_GROUP, 2, read_primary },
	{ "config-epoch", PASS_GROUP, 1, read_config_epoch },
	{ "leader-epoch", PASS_GROUP, 1, read_leader_epoch },
	{ "known-replica", PASS_GROUP, 2, read_replica },
	{ "known-slave", PASS_GROUP, 2, read_replica },
	{ "known-sentinel", PASS_GROUP, 3, read_peer },
	{ "voter-state", PASS_GROUP, 1, read_voter },
	{ "rename-command", PASS_GROUP, 2, read_rename },
};

static const char *read_option(const struct line *line, const struct option *row)
{
	if (line->count != 1)
		return WRONG_COUNT;
	if (!option_accepts(row, line->words[0]))
		return row->kind == OPTION_SCRIPT ? "the program is missing or not executable"
						  : WRONG_VALUE;
	if (line->group)
		option_set(group_option_rows, row, &line->group->options, line->words[0],
			   line->save);
	else
		option_set(agent_option_rows, row, &line->agent->options, line->words[0],
			   line->save);
	return NULL;
}

static const char *read_words(struct line line, struct span name, enum pass pass)
{
	const struct option *of_agent = option_find(agent_option_rows, name);
	const struct option *of_group = option_find(group_option_rows, name);
	const struct directive *directive = NULL;

	for (size_t i = 0; i < COUNT_OF(directives); i++)
		if (span_is(name, directives[i].name))
			directive = &directives[i];
	if (!directive && !of_agent && !of_group)
		return "no such directive";
	if (pass != (directive ? directive->pass : of_agent ? PASS_AGENT : PASS_GROUP))
		return NULL;
	if (pass == PASS_GROUP) {
		if (!line.count--)
			return WRONG_COUNT;
		line.group = group_named(line.agent, *line.words++);
		/* An embedded agent's saved state may be of a group that it no longer watches. */
		if (!line.group)
			return line.save && !line.agent->alone
				       ? NULL
				       : "no `sentinel monitor` line has this master name";
	}
	if (!directive)
		return read_option(&line, of_agent ? of_agent : of_group);
	return line.count == directive->count ? directive->read(&line) : WRONG_COUNT;
}

/* The error names the directive, but no value: that may be a password. */
static int read_text(struct agent *agent, struct span text, enum pass pass, bool save,
		     struct buffer *error)
{
	uint32_t count = 0;
	struct span *words = resp_split_line(text, &count);
	bool named = words && count >= 2 && span_is(words[0], "sentinel");
	const char *wrong =
		named ? read_words((struct line){ agent, NULL, words + 2, count - 2, save },
				   words[1], pass)
		      : "not a `sentinel` line";

	if (wrong && named)
		buffer_printf(error, "sentinel %.*s: ", SPAN_ARGS(words[1], SHOWN_BYTES_MAX));
	mem_free(words);
	return wrong ? config_refuse(error, "%s", wrong) : 0;
}

/* `own` has those of the lines that are in the file that the agent rewrites, in their order. */
static int read_pass(struct agent *agent, struct span text, struct span own, enum pass pass,
		     struct buffer *error)
{
	struct config_line line, next_own = { 0 };
	int status = 0;

	config_text_next(&own, &next_own);
	while (!status && config_text_next(&text, &line)) {
		bool is_own = next_own.whole.len && span_equal(line.whole, next_own.whole);

		if (is_own && !config_text_next(&own, &next_own))
			next_own.whole.len = 0;
		if (config_line_fault(line))
			status = config_refuse(error, "%s", config_line_fault(line));
		else if (line.content.len)
			status = read_text(agent, line.content, pass, is_own, error);
	}
	return status;
}

void directive_append(struct buffer *lines, const struct span *words, uint32_t count)
{
	buffer_append(lines, SPAN("sentinel"));
	for (uint32_t i = 0; i < count; i++) {
		buffer_append(lines, SPAN(" "));
		config_append_word(lines, words[i]);
	}
	buffer_append(lines, SPAN("\n"));
}

/* The `sentinel` lines of a config file, spelled as the settings have them. */
static struct buffer directives_in(struct span text)
{
	struct buffer lines = { 0 };
	struct config_line line;

	while (config_text_next(&text, &line)) {
		uint32_t count = 0;
		struct span *words = resp_split_line(line.content, &count);

		if (words && count >= 2 && span_is(words[0], "sentinel"))
			directive_append(&lines, words + 1, count - 1);
		mem_free(words);
	}
	return lines;
}

int directives_load(struct agent *agent, struct buffer *error)
{
	struct span configured = buffer_span(&sentinel_of(agent->node)->lines);
	struct buffer file = { 0 };
	int status = config_text_load(agent->state_path, &file);
	/* Alone, that is the config file, whose lines are among the settings already. */
	struct buffer own = directives_in(agent->alone ? buffer_span(&file) : SPAN(""));
	struct span saved = agent->alone ? SPAN("") : buffer_span(&file);

	if (status == -ENOENT)
		status = 0;
	else if (status)
		buffer_printf(error, "cannot read %s: %s", agent->state_path, strerror(-status));
	for (enum pass pass = 0; !status && pass < PASS_COUNT; pass++) {
		status = read_pass(agent, configured, buffer_span(&own), pass, error);
		if (!status && (status = read_pass(agent, saved, saved, pass, error)))
			buffer_printf(error, ", in %s", agent->state_path);
	}
	buffer_free(&own);
	buffer_free(&file);
	return status;
}
