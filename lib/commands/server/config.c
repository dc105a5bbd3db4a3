/* CONFIG and its subcommands. */
#include "commands/connection/connection.h"
#include "commands/server/errand.h"
#include "commands/server/server.h"

#define CMD_CONFIG (CMD_ADMIN | CMD_NO_SCRIPT | CMD_ANY_STATE)

static void reply_pair(void *call, struct span name, struct span value)
{
	reply_bulk(call, name);
	reply_bulk(call, value);
}

static void config_get_command(struct call *call)
{
	struct outbox_gap gap = reply_open(call);

	reply_close_map(
		call, gap,
		config_match(call->node->config, call->argv + 2, call->argc - 2, reply_pair, call));
}

static void reply_outcome(struct call *call, int status, const struct buffer *error)
{
	if (status)
		reply_error(call, "ERR %.*s", SPAN_ARGS(buffer_span(error), 4 * KIB));
	else
		reply_ok(call);
}

static int run_load(struct errand *errand)
{
	config_run_load(errand->subject);
	return 0;
}

static void finish_load(struct call *call, const struct errand *errand)
{
	struct buffer error = { 0 };

	if (call_take_node(call, CMD_FREEZE))
		reply_outcome(call, config_finish_load(errand->subject, &error), &error);
	buffer_free(&error);
}

static void config_set_command(struct call *call)
{
	struct config *config = call->node->config;
	bool trusted = permission_covers(server_of(call->node)->protected_configs, call->session);
	struct buffer error = { 0 };

	for (uint32_t i = 2; i < call->argc && !(call->flags & CALL_SECRET); i += 2) {
		const struct setting *setting = config_find(config, call->argv[i]);

		if (setting && (setting->flags & SETTING_SECRET))
			call->flags |= CALL_SECRET;
	}
	if (call->argc % 2) {
		reply_error(call, ERROR_SYNTAX);
		return;
	}

	struct config_load *load =
		config_plan_load(config, call->argv + 2, call->argc - 2, trusted);

	if (load)
		errand_run(call, (struct errand){ run_load, finish_load, load });
	else
		reply_outcome(call,
			      config_set(config, call->argv + 2, call->argc - 2, trusted, &error),
			      &error);
	buffer_free(&error);
}

static void config_resetstat_command(struct call *call)
{
	for (unsigned id = 0; id < FEATURE_COUNT; id++) {
		const struct feature *feature = call->node->features[id];

		if (feature && feature->reset_stats)
			feature->reset_stats(call->node);
	}
	reply_ok(call);
}

static int save_draft(struct errand *errand)
{
	int status = config_draft_save(errand->subject, &errand->text);

	if (status)
		logger_print(LOGGER_WARNING, "CONFIG REWRITE failed: %s", errand->text.data);
	else
		logger_print(LOGGER_NOTICE, "CONFIG REWRITE updated the config file");
	return status;
}

static void finish_rewrite(struct call *call, const struct errand *errand)
{
	reply_outcome(call, errand->status, &errand->text);
}

static void config_rewrite_command(struct call *call)
{
	errand_run(call,
		   (struct errand){ save_draft, finish_rewrite, config_draft(call->node->config) });
}

const struct command config_commands[] = {
	{ "config", .arity = -2, .summary = "Reads and changes settings." },
	{ "config|help", reply_help, .arity = 2, .flags = CMD_ANY_STATE,
	  .summary = "Lists these subcommands." },
	{ "config|get", config_get_command, .arity = -3, .flags = CMD_CONFIG,
	  .syntax = "pattern [pattern ...]",
	  .summary = "Gives the settings whose names match a pattern." },
	{ "config|set", config_set_command, .arity = -4, .flags = CMD_CONFIG | CMD_FREEZE,
	  .syntax = "name value [name value ...]",
	  .summary = "Changes settings: all of them, or none.", .tips = TIPS_ALL_NODES },
	{ "config|resetstat", config_resetstat_command, .arity = 2,
	  .flags = CMD_CONFIG | CMD_FREEZE, .summary = "Restarts the counts that INFO shows.",
	  .tips = TIPS_ALL_NODES },
	/* The token puts rewrites in order, so the file ends up with the latest values. */
	{ "config|rewrite", config_rewrite_command, .arity = 2, .flags = CMD_CONFIG | CMD_OPEN,
	  .summary = "Saves the current settings in the config file, keeping its comments.",
	  .tips = TIPS_ALL_NODES },
	{ 0 },
};
