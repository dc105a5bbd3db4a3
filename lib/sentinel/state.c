/*
 * Saves what the agent has learnt, as `sentinel` lines. Alone, it keeps them in its config file as
 * redis-sentinel does. Inside a node, it has a file of its own, since CONFIG REWRITE has the other.
 */
#include "sentinel/agent.h"

#define HEADING "# The agent rewrites every `sentinel` line below."

const char *const log_level_names[] = { "debug", "verbose", "notice", "warning", "nothing", NULL };

int log_level_named(struct span name)
{
	for (int level = 0; log_level_names[level]; level++)
		if (span_is(name, log_level_names[level]))
			return level;
	return -1;
}

static void add_word(struct buffer *out, struct span word)
{
	buffer_append(out, SPAN(" "));
	config_append_word(out, word);
}

static void start_line(struct buffer *out, const char *directive, const struct group *group)
{
	buffer_printf(out, "\nsentinel %s", directive);
	if (group)
		add_word(out, span_of(group->name));
}

static void write_number(struct buffer *out, const char *directive, const struct group *group,
			 int64_t number)
{
	start_line(out, directive, group);
	buffer_printf(out, " %" PRId64, number);
}

static void write_place(struct buffer *out, const char *directive, const struct instance *instance)
{
	const struct place *place = &instance->place;

	start_line(out, directive, instance->group);
	buffer_printf(out, " %s %u",
		      instance->group->agent->options.resolve_hostnames || !*place->ip ? place->host
										       : place->ip,
		      place->port);
}

static void write_options(struct buffer *out, const struct option *rows, const void *values,
			  const struct group *group)
{
	char digits[INTEGER_TEXT_MAX];

	for (const struct option *row = rows; row->name; row++) {
		bool in_monitor_line =
			group && !group->in_other_file && !strcmp(row->name, "quorum");

		if (!option_is_saved(rows, row, values) || in_monitor_line)
			continue;
		start_line(out, row->name, group);
		add_word(out, option_text(row, values, digits));
	}
}

static void write_group(struct buffer *out, const struct group *group)
{
	const struct instance *serving = group_serving(group);

	write_place(out, group->agent->alone ? "monitor" : "primary", serving);
	if (group->agent->alone)
		buffer_printf(out, " %" PRId64, group->options.quorum);
	write_options(out, group_option_rows, &group->options, group);
	FOR_EACH_IN(const struct term, word, &group->renames) {
		if (group->renames_saved && word->tag) {
			start_line(out, "rename-command", group);
			add_word(out, word[0].text);
			add_word(out, word[1].text);
		}
	}
	write_number(out, "config-epoch", group, group->config_epoch);
	write_number(out, "leader-epoch", group, group->vote.epoch);
	if (group->voting.state.len) {
		start_line(out, "voter-state", group);
		add_word(out, buffer_span(&group->voting.state));
	}
	FOR_EACH_INSTANCE(instance, group) {
		if (instance == serving)
			continue;
		write_place(out, instance->is_agent ? "known-sentinel" : "known-replica", instance);
		if (instance->is_agent)
			add_word(out, span_of(instance->run_id));
	}
}

static bool is_ours(const struct agent *agent, struct config_line line)
{
	uint32_t count = 0;
	struct span *words = resp_split_line(line.content, &count);
	bool ours = words && count &&
		    (span_is(words[0], "sentinel") ||
		     (agent->log_level_saved && span_is(words[0], "loglevel")));

	mem_free(words);
	return ours || memmem(line.whole.data, line.whole.len, HEADING, strlen(HEADING));
}

/* Every other line of the config file stays, byte for byte. */
static int keep_other_lines(const struct agent *agent, struct buffer *out)
{
	struct buffer old = { 0 };
	struct config_line line;
	int status = config_text_load(agent->state_path, &old);

	for (struct span rest = buffer_span(&old); config_text_next(&rest, &line);)
		if (!is_ours(agent, line))
			buffer_append(out, line.whole);
	if (out->len && out->data[out->len - 1] != '\n')
		buffer_append(out, SPAN("\n"));
	if (agent->log_level_saved)
		buffer_printf(out, "loglevel %s\n", log_level_names[agent->log_level]);
	buffer_free(&old);
	return status == -ENOENT ? 0 : status;
}

int state_save(struct agent *agent)
{
	struct buffer out = { 0 };
	int status = agent->alone ? keep_other_lines(agent, &out) : 0;

	buffer_printf(&out, HEADING "\nsentinel myid %s", agent->id);
	write_number(&out, "current-epoch", NULL, agent->epoch);
	write_options(&out, agent_option_rows, &agent->options, NULL);
	FOR_EACH_GROUP(group, agent)
		write_group(&out, group);
	buffer_append(&out, SPAN("\n"));
	if (!status)
		status = config_text_save(agent->state_path, buffer_span(&out));
	buffer_free(&out);
	if (status && !agent->save_failed_ms)
		logger_print(LOGGER_WARNING, "Cannot save %s: %s. The agent votes only once it can",
			     agent->state_path, strerror(-status));
	agent->unsaved = status != 0;
	agent->save_failed_ms = status ? agent->now_ms : 0;
	if (!status)
		FOR_EACH_GROUP(group, agent)
			voting_saved(group);
	return status;
}
