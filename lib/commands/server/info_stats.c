/* The sections of INFO that add up the lcores' counters. None of them stops an lcore. */
#include <inttypes.h>

#include "commands/server/server.h"

#define SAMPLE_PERIOD_NS (200 * NS_PER_MS)

static const char *const worker_counter_names[] = { WORKER_COUNTERS(COUNTER_NAME) NULL };
static const char *const lcore_counter_names[] = { LCORE_COUNTERS(COUNTER_NAME) NULL };

/* Appends each row as `before`, name, `between`, value, `after`, and frees the tally. */
static void append_tally(struct buffer *text, struct tally *tally, const char *before,
			 const char *between, const char *after)
{
	for (size_t i = 0; i < tally->count; i++)
		buffer_printf(text, "%s%s%s%" PRIu64 "%s", before, tally->rows[i].name, between,
			      tally->rows[i].value, after);
	tally_free(tally);
}

uint64_t info_sample_rates(struct worker *worker)
{
	struct node *node = worker->node;
	struct rates *rates = &server_of(node)->rates;
	struct rate_sample now = { .taken_ns = worker->now_ns };

	if (worker->index != 0)
		return UINT64_MAX;
	if (worker->now_ns < rates->due_ns)
		return rates->due_ns;
	for (unsigned i = 0; i < node->worker_count; i++) {
		const struct worker_counters *counters = &node->workers[i]->counters;

		now.totals[RATE_COMMANDS] += counter_read(&counters->total_commands_processed);
		now.totals[RATE_INPUT_BYTES] += counter_read(&counters->total_net_input_bytes);
		now.totals[RATE_OUTPUT_BYTES] += counter_read(&counters->total_net_output_bytes);
	}

	struct rate_sample *next = &rates->samples[rates->taken % RATE_SAMPLES];
	const struct rate_sample *oldest = rates->taken < RATE_SAMPLES ? rates->samples : next;
	double elapsed_s = (double)(now.taken_ns - oldest->taken_ns) / NS_PER_S;

	for (size_t i = 0; rates->taken && elapsed_s > 0 && i < RATE_COUNT; i++)
		counter_set(&rates->per_s[i],
			    (uint64_t)((double)(now.totals[i] - oldest->totals[i]) / elapsed_s));
	*next = now;
	rates->taken++;
	rates->due_ns = worker->now_ns + SAMPLE_PERIOD_NS;
	return rates->due_ns;
}

void info_stats(struct node *node, struct buffer *text)
{
	const struct counter *per_s = server_of(node)->rates.per_s;
	struct tally tally = { 0 };

	for (unsigned i = 0; i < node->worker_count; i++)
		tally_add_counters(&tally, "", worker_counter_names, &node->workers[i]->counters);
	append_tally(text, &tally, "", ":", "\r\n");
	buffer_printf(text,
		      "instantaneous_ops_per_sec:%" PRIu64 "\r\n"
		      "instantaneous_input_kbps:%.2f\r\n"
		      "instantaneous_output_kbps:%.2f\r\n"
		      /* Dashboards expect these counts, of things that Shrike never does. */
		      "total_forks:0\r\n"
		      "latest_fork_usec:0\r\n",
		      counter_read(&per_s[RATE_COMMANDS]),
		      (double)counter_read(&per_s[RATE_INPUT_BYTES]) / KIB,
		      (double)counter_read(&per_s[RATE_OUTPUT_BYTES]) / KIB);
}

void info_commandstats(struct node *node, struct buffer *text)
{
	for (uint32_t id = 0; id < node->commands.count; id++) {
		uint64_t calls = 0, total_ns = 0, rejected = 0, failed = 0;

		for (unsigned i = 0; i < node->worker_count; i++) {
			const struct command_stats *stats = &node->workers[i]->command_stats[id];

			calls += counter_read(&stats->calls);
			total_ns += counter_read(&stats->total_ns);
			rejected += counter_read(&stats->rejected);
			failed += counter_read(&stats->failed);
		}
		if (calls || rejected || failed)
			buffer_printf(text,
				      "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64
				      ",usec_per_call=%.2f,rejected_calls=%" PRIu64
				      ",failed_calls=%" PRIu64 "\r\n",
				      node->commands.commands[id].name, calls, total_ns / NS_PER_US,
				      (double)total_ns / NS_PER_US / (double)MAX(calls, 1),
				      rejected, failed);
	}
}

void info_errorstats(struct node *node, struct buffer *text)
{
	struct tally tally = { 0 };

	for (unsigned i = 0; i < node->worker_count; i++) {
		const struct error_stats *errors = &node->workers[i]->errors;

		for (unsigned row = 0; row < errors->count; row++) {
			uint64_t replies = counter_read(&errors->rows[row].replies);
			char prefix[ERROR_PREFIX_BYTES_MAX];

			/* A script chooses its own prefix, which must stay one field's name. */
			memcpy(prefix, errors->rows[row].prefix, sizeof(prefix));
			for (char *c = prefix; (c = strpbrk(c, "#:\r\n"));)
				*c = '_';
			if (replies)
				tally_add(&tally, "", prefix, replies);
		}
	}
	append_tally(text, &tally, "errorstat_", ":count=", "\r\n");
}

bool server_command_latency(const struct node *node, const struct command *command,
			    struct histogram *latency_ns)
{
	bool any = false;

	for (unsigned i = 0; i < node->worker_count; i++) {
		const struct histogram *part =
			node->workers[i]->command_stats[command->id].latency_ns;

		if (!part)
			continue;
		if (!any)
			memset(latency_ns, 0, sizeof(*latency_ns));
		any = true;
		histogram_merge(latency_ns, part);
	}
	return any && histogram_count_up_to(latency_ns, UINT64_MAX);
}

void info_latencystats(struct node *node, struct buffer *text)
{
	const struct percentiles *percentiles = &server_of(node)->percentiles;
	struct histogram latency_ns;

	for (uint32_t id = 0; node->settings.latency_tracking && id < node->commands.count; id++) {
		const struct command *command = &node->commands.commands[id];

		if (!server_command_latency(node, command, &latency_ns))
			continue;
		buffer_printf(text, "latency_percentiles_usec_%s:", command->name);
		for (uint32_t i = 0; i < percentiles->count; i++) {
			double percent = percentiles->values[i];

			buffer_printf(text, "%sp%.9g=%.3f", i ? "," : "", percent,
				      (double)histogram_percentile(&latency_ns, percent) /
					      NS_PER_US);
		}
		buffer_printf(text, "\r\n");
	}
}

void info_lcores(struct node *node, struct buffer *text)
{
	buffer_printf(text, "lcores:%u\r\n", node->worker_count);
	for (unsigned i = 0; i < node->worker_count; i++) {
		const struct worker *worker = node->workers[i];
		struct slot_range shard = node_shard(node, i);
		struct tally tally = { 0 };

		buffer_printf(text,
			      "lcore%u:numa_node=%u,first_slot=%u,last_slot=%d,connections=%" PRIu64
			      ",commands=%" PRIu64,
			      i, worker->numa_node, shard.first, (int)shard.end - 1,
			      counter_read(&worker->counters.total_connections_received),
			      counter_read(&worker->counters.total_commands_processed));
		tally_add_counters(&tally, "", lcore_counter_names, &worker->lcore_counters);
		append_tally(text, &tally, ",", "=", "");
		buffer_printf(text, "\r\n");
	}
}

void info_network(struct node *node, struct buffer *text)
{
	const struct worker *first = node->workers[0];
	struct tally tally = { 0 };

	buffer_printf(text, "drivers:");
	for (unsigned d = 0; d < first->driver_count; d++) {
		buffer_printf(text, "%s%s", d ? "," : "", first->drivers[d]->ops->name);
		for (unsigned i = 0; i < node->worker_count; i++) {
			const struct driver *driver = node->workers[i]->drivers[d];

			driver->ops->report(driver, &tally);
		}
	}
	buffer_printf(text, "\r\n");
	append_tally(text, &tally, "", ":", "\r\n");
}

static void reset_worker(struct worker *worker)
{
	uint64_t changes = counter_read(&worker->lcore_counters.changes);

	memset(&worker->counters, 0, sizeof(worker->counters));
	memset(&worker->errors, 0, sizeof(worker->errors));
	memset(&worker->lcore_counters, 0, sizeof(worker->lcore_counters));
	/* It says how much is unsaved, which a reset does not alter. */
	counter_set(&worker->lcore_counters.changes, changes);
	for (uint32_t id = 0; id < worker->node->commands.count; id++) {
		mem_free(worker->command_stats[id].latency_ns);
		memset(&worker->command_stats[id], 0, sizeof(worker->command_stats[id]));
	}
}

void info_reset_stats(struct node *node)
{
	for (unsigned i = 0; i < node->worker_count; i++)
		reset_worker(node->workers[i]);
	memset(&server_of(node)->rates, 0, sizeof(struct rates));
	node->peak_bytes = mem_used();
}
