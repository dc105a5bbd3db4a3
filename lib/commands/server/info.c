/* INFO: which sections there are. Each has the server's own lines, then those of the features. */
#include "commands/connection/connection.h"
#include "commands/server/server.h"

static void name_mode(bool cluster, struct buffer *text)
{
	buffer_printf(text, "redis_mode:%s\r\n", cluster ? "cluster" : "standalone");
}

static void name_cluster_support(bool cluster, struct buffer *text)
{
	buffer_printf(text, "cluster_enabled:%d\r\n", cluster);
}

static const struct section {
	const char *name, *title;
	void (*append)(struct node *node, struct buffer *text);
	bool on_request; /* left out by default */
	/* What a shard port answers differently. */
	void (*append_mode)(bool cluster, struct buffer *text);
} sections[] = {
	{ "server", "Server", info_server, .append_mode = name_mode },
	{ "clients", "Clients", info_clients },
	{ "memory", "Memory", info_memory },
	{ "persistence", "Persistence" },
	{ "stats", "Stats", info_stats },
	{ "replication", "Replication" },
	{ "cpu", "CPU", info_cpu },
	{ "lcores", "Lcores", info_lcores },
	{ "network", "Network", info_network },
	{ "hotkeys", "Hotkeys" },
	{ "modules", "Modules" },
	{ "commandstats", "Commandstats", info_commandstats, .on_request = true },
	{ "errorstats", "Errorstats", info_errorstats },
	{ "latencystats", "Latencystats", info_latencystats, .on_request = true },
	{ "cluster", "Cluster", .append_mode = name_cluster_support },
	{ "keyspace", "Keyspace", info_keyspace },
};

static bool is_wanted(const struct call *call, const struct section *section)
{
	for (uint32_t i = 1; i < call->argc; i++)
		if (argument_is(call, i, section->name) || argument_is(call, i, "all") ||
		    argument_is(call, i, "everything") ||
		    (argument_is(call, i, "default") && !section->on_request))
			return true;
	return call->argc == 1 && !section->on_request;
}

static void append_section(struct call *call, const struct section *section, struct buffer *text)
{
	struct node *node = call->node;

	buffer_printf(text, "%s# %s\r\n", text->len ? "\r\n" : "", section->title);
	if (section->append)
		section->append(node, text);
	if (section->append_mode && call->session)
		section->append_mode(session_sees_cluster(call->session), text);
	for (unsigned id = 0; id < FEATURE_COUNT; id++)
		if (node->features[id] && node->features[id]->info)
			node->features[id]->info(node, section->name, text);
}

bool info_append_for_metrics(struct call *call, unsigned index, struct buffer *text)
{
	/* Features answer this name with what other commands report, such as CLUSTER INFO. */
	static const struct section extra = { "metrics", "State" };

	if (index == COUNT_OF(sections))
		append_section(call, &extra, text);
	else if (index < COUNT_OF(sections) && sections[index].append != info_latencystats)
		append_section(call, &sections[index], text);
	return index <= COUNT_OF(sections);
}

static void server_info(struct call *call)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (is_wanted(call, &sections[i]))
			append_section(call, &sections[i], &text);
	reply_verbatim(call, buffer_span(&text));
	buffer_free(&text);
}

const struct command info_commands[] = {
	{ "info", server_info, .arity = -1, .flags = CMD_ANY_STATE, .categories = ACL_DANGEROUS,
	  .syntax = "[section [section ...]]",
	  .summary = "Reports the node's state and counters, one field to a line.",
	  .tips = "nondeterministic_output request_policy:all_shards response_policy:special" },
	{ 0 },
};
