/* INFO: which sections there are. Each has the server's own lines, then those of the features. */
#include "commands/connection/connection.h"
#include "commands/server/server.h"

static const struct section {
	const char *name, *title;
	void (*append)(struct node *node, struct buffer *text);
	bool on_request; /* left out by default */
} sections[] = {
	{ "server", "Server", info_server },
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
	{ "cluster", "Cluster", info_cluster },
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

static void append_section(struct node *node, const struct section *section, struct buffer *text)
{
	buffer_printf(text, "%s# %s\r\n", text->len ? "\r\n" : "", section->title);
	if (section->append)
		section->append(node, text);
	for (unsigned id = 0; id < FEATURE_COUNT; id++)
		if (node->features[id] && node->features[id]->info)
			node->features[id]->info(node, section->name, text);
}

static void server_info(struct call *call)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (is_wanted(call, &sections[i]))
			append_section(call->node, &sections[i], &text);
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
