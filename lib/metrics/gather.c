#include <stdio.h>

#include "commands/acl/users.h"
#include "commands/server/server.h"
#include "metrics/gather.h"
#include "metrics/translate.h"

static const uint64_t bounds_ns[] = { 250,	500,	   1000,      2500,   5000,
				      10000,	25000,	   100000,    250000, 1000000,
				      10000000, 100000000, 1000000000 };

struct durations {
	const char *command;
	uint64_t up_to[COUNT_OF(bounds_ns)], count, total_ns;
};

static bool gather_durations(struct gathering *gathering, const struct command *command)
{
	const struct node *node = gathering->node;
	struct durations durations = { command->name };
	struct histogram latency_ns;

	if (!server_command_latency(node, command, &latency_ns))
		return false;
	for (size_t i = 0; i < COUNT_OF(bounds_ns); i++)
		durations.up_to[i] = histogram_count_up_to(&latency_ns, bounds_ns[i]);
	durations.count = histogram_count_up_to(&latency_ns, UINT64_MAX);
	for (unsigned i = 0; i < node->worker_count; i++)
		durations.total_ns +=
			counter_read(&node->workers[i]->command_stats[command->id].total_ns);
	memcpy(buffer_extend(&gathering->durations, sizeof(durations)), &durations,
	       sizeof(durations));
	return true;
}

/* A step is one section of INFO, or one command's histogram. */
static bool step(struct call *call, struct chore *chore)
{
	struct gathering *gathering = CONTAINER_OF(chore, struct gathering, chore);
	struct node *node = call->node;
	const struct acl *acl = acl_of(node);

	if (node->stopping)
		return true;
	if (info_append_for_metrics(call, gathering->next_section, &gathering->info)) {
		gathering->next_section++;
		return false;
	}
	while (gathering->next_command < node->commands.count)
		if (gather_durations(gathering,
				     &node->commands.commands[gathering->next_command++]))
			return false;
	gathering->node_refuses_strangers =
		acl->protected_mode && acl->default_user->rights.no_password;
	gathering->awaits_lcore = false;
	return true;
}

static bool has_agent(const struct node *node)
{
	return sentinel_is_alone(node) || sentinel_is_embedded(node);
}

void gathering_begin(struct gathering *gathering)
{
	struct node *node = gathering->node;

	if (has_agent(node))
		sentinel_ask_status(node, &gathering->agent);
	if (sentinel_is_alone(node) || gathering->awaits_lcore)
		return;
	gathering->next_section = gathering->next_command = 0;
	gathering->info.len = gathering->durations.len = 0;
	gathering->chore.run = step;
	gathering->awaits_lcore = true;
	/* The first lcore has the node's other duties. */
	worker_post_chore(node->workers[node->worker_count - 1], &gathering->chore);
}

bool gathering_is_complete(const struct gathering *gathering)
{
	return !gathering->awaits_lcore && !gathering->agent.is_pending;
}

static void add_durations(struct page *page, const struct durations *durations)
{
	struct metric *metric = page_metric(page, "command_duration_seconds", METRIC_HISTOGRAM,
					    "How long commands ran");
	struct buffer labels = { 0 };
	char bound[REAL_TEXT_MAX];

	labels_add(&labels, "cmd", span_of(durations->command));

	size_t labels_len = labels.len;

	for (size_t i = 0; i <= COUNT_OF(bounds_ns); i++) {
		bool is_last = i == COUNT_OF(bounds_ns);

		if (!is_last)
			snprintf(bound, sizeof(bound), "%g", (double)bounds_ns[i] / NS_PER_S);
		labels_add(&labels, "le", span_of(is_last ? "+Inf" : bound));
		metric_add(metric, "_bucket", buffer_span(&labels),
			   (double)(is_last ? durations->count : durations->up_to[i]));
		labels.len = labels_len;
	}
	metric_add(metric, "_sum", buffer_span(&labels), (double)durations->total_ns / NS_PER_S);
	metric_add(metric, "_count", buffer_span(&labels), (double)durations->count);
	buffer_free(&labels);
}

static void add_gauge(struct page *page, const char *name, const char *help, const char *labels,
		      double value)
{
	metric_add(page_metric(page, name, METRIC_GAUGE, help), "", span_of(labels), value);
}

static bool add_answer(struct page *page, const char *part, bool answered)
{
	add_gauge(page, "responsive", "Whether this part reported in time", part, answered);
	return answered;
}

static void add_node(struct page *page, struct gathering *gathering)
{
	if (!add_answer(page, "part=\"node\"", !gathering->awaits_lcore))
		return;
	gathering->refuses_strangers = gathering->node_refuses_strangers;
	metrics_translate(page, buffer_span(&gathering->info));
	FOR_EACH_IN(const struct durations, durations, &gathering->durations)
		add_durations(page, durations);
}

static void add_agent(struct page *page, struct gathering *gathering)
{
	if (!add_answer(page, "part=\"agent\"", !gathering->agent.is_pending))
		return;
	if (sentinel_is_alone(gathering->node))
		gathering->refuses_strangers = gathering->agent.refuses_strangers;
	metrics_translate(page, buffer_span(&gathering->agent.info));
}

void gathering_describe(struct gathering *gathering, struct buffer *out)
{
	struct page page = { 0 };

	add_gauge(&page, "build_info", "The versions of Shrike and of the Redis that it follows",
		  "version=\"" SHRIKE_VERSION "\",redis_version=\"" REDIS_VERSION "\"", 1);
	if (!sentinel_is_alone(gathering->node))
		add_node(&page, gathering);
	if (has_agent(gathering->node))
		add_agent(&page, gathering);
	page_finish(&page, out);
}

void gathering_free(struct gathering *gathering)
{
	buffer_free(&gathering->agent.info);
	buffer_free(&gathering->info);
	buffer_free(&gathering->durations);
}
