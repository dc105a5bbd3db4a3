#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "report.h"

/* An lcore that waited less than a twentieth of the time may itself have been the limit. */
#define CLIENT_LIMITED_SHARE 0.95

static const double percents[] = { 50, 90, 99, 99.9, 99.99 };

struct summary {
	uint64_t operations, requests, misses, messages, unsent;
	double seconds, busy_share;
	double server_cpu_ns; /* for each operation; 0 if it is not known */
	double mean_us, max_us, percentiles_us[COUNT_OF(percents)];
};

void report_progress(struct progress *progress, const struct run *run, uint64_t now_ns)
{
	uint64_t start_ns = run->start_ns;
	uint64_t since_ns = MAX(progress->shown_ns, start_ns);
	uint64_t operations = 0;

	if (!start_ns || now_ns < since_ns + NS_PER_S)
		return;
	for (unsigned i = 0; i < run->plan->lcores.count; i++)
		operations += counter_read(&run->outcomes[i].results.operations);
	fprintf(stderr, "%6.0f s %14" PRIu64 " operations %12.0f a second%c",
		(double)(now_ns - start_ns) / NS_PER_S, operations,
		(double)(operations - progress->operations) * NS_PER_S /
			(double)(now_ns - since_ns),
		isatty(STDERR_FILENO) ? '\r' : '\n');
	*progress = (struct progress){ now_ns, operations };
}

void report_end_progress(const struct progress *progress)
{
	if (progress->shown_ns && isatty(STDERR_FILENO))
		fputc('\n', stderr);
}

static double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

static struct summary summarise(const struct run *run)
{
	struct summary summary = { 0 };
	struct histogram latency_ns = { 0 };
	uint64_t start_ns = run->start_ns, end_ns = start_ns;
	uint64_t max_ns = 0;
	double sum_ns = 0;

	for (unsigned i = 0; i < run->plan->lcores.count; i++) {
		const struct outcome *outcome = &run->outcomes[i];
		const struct results *results = &outcome->results;
		double busy_share = ratio(outcome->busy_ns, outcome->busy_ns + outcome->idle_ns);

		summary.operations += counter_read(&results->operations);
		summary.requests += counter_read(&results->requests);
		summary.misses += counter_read(&results->misses);
		summary.messages += counter_read(&results->messages);
		summary.unsent += outcome->unsent;
		summary.busy_share = MAX(summary.busy_share, busy_share);
		histogram_merge(&latency_ns, &results->latency_ns);
		sum_ns += (double)results->latency_sum_ns;
		max_ns = MAX(max_ns, results->latency_max_ns);
		end_ns = MAX(end_ns, results->last_reply_ns);
	}
	summary.seconds = ratio(end_ns - start_ns, NS_PER_S);
	if (run->server_ended_ns)
		summary.server_cpu_ns =
			ratio(run->server_ended_ns - run->server_began_ns, summary.operations);
	summary.mean_us = ratio(sum_ns, summary.operations) / NS_PER_US;
	summary.max_us = ratio(max_ns, NS_PER_US);
	for (size_t i = 0; i < COUNT_OF(percents); i++)
		summary.percentiles_us[i] = ratio(
			MIN(histogram_percentile(&latency_ns, percents[i]), max_ns), NS_PER_US);
	return summary;
}

static void print_json(const struct summary *summary)
{
	printf("{\"operations\": %" PRIu64 ", \"requests\": %" PRIu64 ", \"misses\": %" PRIu64
	       ", \"messages\": %" PRIu64 ", \"unsent\": %" PRIu64 ",\n",
	       summary->operations, summary->requests, summary->misses, summary->messages,
	       summary->unsent);
	printf(" \"seconds\": %.6f, \"operations_per_second\": %.1f, \"busy_share\": %.3f, "
	       "\"client_limited\": %s,\n",
	       summary->seconds, ratio(summary->operations, summary->seconds), summary->busy_share,
	       summary->busy_share >= CLIENT_LIMITED_SHARE ? "true" : "false");
	if (summary->server_cpu_ns > 0)
		printf(" \"server_cpu_ns\": %.1f,\n", summary->server_cpu_ns);
	printf(" \"latency_us\": {\"mean\": %.1f", summary->mean_us);
	for (size_t i = 0; i < COUNT_OF(percents); i++)
		printf(", \"p%g\": %.1f", percents[i], summary->percentiles_us[i]);
	printf(", \"max\": %.1f}}\n", summary->max_us);
}

static void print_text(const struct summary *summary)
{
	printf("rate        %.0f operations a second\n",
	       ratio(summary->operations, summary->seconds));
	printf("total       %" PRIu64 " operations (%" PRIu64 " requests, %" PRIu64
	       " null replies) in %.3f s\n",
	       summary->operations, summary->requests, summary->misses, summary->seconds);
	printf("latency us  mean %.1f", summary->mean_us);
	for (size_t i = 0; i < COUNT_OF(percents); i++)
		printf("  p%g %.1f", percents[i], summary->percentiles_us[i]);
	printf("  max %.1f\n", summary->max_us);
	if (summary->messages)
		printf("messages    %" PRIu64 " reached the subscribers\n", summary->messages);
	if (summary->unsent)
		printf("unsent      %" PRIu64
		       " operations were due, but found no free connection\n",
		       summary->unsent);
	if (summary->server_cpu_ns > 0)
		printf("server      %.0f ns of CPU time for each operation\n",
		       summary->server_cpu_ns);
	printf("client      %.0f%% busy%s\n", 100 * summary->busy_share,
	       summary->busy_share >= CLIENT_LIMITED_SHARE
		       ? ", so it may be the limit; try more --lcores"
		       : "");
}

static void explain_failure(const struct run *run, struct buffer *error)
{
	char server[ADDRESS_TEXT_MAX];

	buffer_printf(error, "%s: ", address_format(&run->plan->server, server));
	for (unsigned i = 0; i < run->plan->lcores.count; i++) {
		if (run->outcomes[i].error.len) {
			buffer_append(error, buffer_span(&run->outcomes[i].error));
			return;
		}
	}
	if (run->failed)
		buffer_printf(error, "interrupted");
	else
		buffer_printf(error, "%" PRId64 " messages never reached the subscribers",
			      (int64_t)run->undelivered);
}

void report_result(struct run *run, bool json, struct buffer *error)
{
	struct summary summary = summarise(run);

	if (run->failed || run->undelivered > 0)
		explain_failure(run, error);
	else if (json)
		print_json(&summary);
	else
		print_text(&summary);
	for (unsigned i = 0; i < run->plan->lcores.count; i++)
		buffer_free(&run->outcomes[i].error);
}
