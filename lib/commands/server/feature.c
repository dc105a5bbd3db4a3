#include "commands/commands.h"
#include "commands/server/server.h"

const char *const permission_names[] = { "no", "yes", "local", NULL };

static int parse_percentiles(void *field, const struct span *words, uint32_t count,
			     struct buffer *error)
{
	struct percentiles parsed = { .count = count };

	if (count > PERCENTILES_MAX)
		return config_refuse(error, "at most %d percentiles may be given", PERCENTILES_MAX);
	for (uint32_t i = 0; i < count; i++) {
		if (!real_parse(words[i], &parsed.values[i]))
			return config_refuse(
				error, "Invalid latency-tracking-info-percentiles parameters");
		if (parsed.values[i] < 0 || parsed.values[i] > 100)
			return config_refuse(error, "latency-tracking-info-percentiles parameters "
						    "should sit between [0.0,100.0]");
	}
	*(struct percentiles *)field = parsed;
	return 0;
}

static void format_percentiles(const void *field, struct buffer *out)
{
	const struct percentiles *percentiles = field;
	char text[REAL_TEXT_MAX];

	for (uint32_t i = 0; i < percentiles->count; i++) {
		buffer_append(out, i ? SPAN(" ") : SPAN(""));
		buffer_append(out, real_text(text, percentiles->values[i]));
	}
}

#define SETTINGS_OWNER struct server
static const struct setting settings[] = {
	SETTING_ENUM("enable-protected-configs", protected_configs, .choices = permission_names,
		     .flags = SETTING_STARTUP_ONLY,
		     .help = "Whether CONFIG SET may change protected settings; `local` allows it "
			     "from this host"),
	SETTING_BOOL(
		"hide-user-data-from-log", hide_user_data,
		.help = "Log only the code of a failed command's error, since its text may quote "
			"an argument"),
	SETTING_CUSTOM("latency-tracking-info-percentiles", percentiles,
		       .initial_text = "50 99 99.9", .parse = parse_percentiles,
		       .format = format_percentiles,
		       .help = "The percentiles that INFO latencystats shows"),
	{ 0 },
};

static int start(struct node *node, UNUSED struct buffer *error)
{
	server_of(node)->errands = background_start("shrike-errands");
	return 0;
}

static void stop(struct node *node)
{
	background_stop(server_of(node)->errands);
}

static uint64_t upkeep(struct worker *worker)
{
	uint64_t survey_ns = info_survey_clients(worker), rates_ns = info_sample_rates(worker);

	if (worker->index == 0)
		oom_tend(worker->node);
	return MIN(survey_ns, rates_ns);
}

const struct feature server_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(admin_commands, cluster_commands, command_commands,
				   config_commands, info_commands),
	.settings = settings,
	.state_size = sizeof(struct server),
	.worker_state_size = sizeof(struct survey),
	.start = start,
	.stop = stop,
	.reset_stats = info_reset_stats,
	.upkeep = upkeep,
};
