#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "dpdk/dpdk.h"
#include "report.h"
#include "routes.h"
#include "socket/socket.h"

#define EXIT_BAD_FLAG 2
#define WATCH_NS (20 * NS_PER_MS)

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static struct network *open_network(const struct options *options, const struct plan *plan,
				    struct buffer *error)
{
	const struct dpdk_options dpdk = {
		.device = options->dpdk_device,
		.address = options->dpdk_address,
		.gateway = or_empty(options->dpdk_gateway),
		.eal_args = or_empty(options->dpdk_eal_args),
		.mtu = options->dpdk_mtu,
		.vlan = options->dpdk_vlan,
		.lcores = &plan->lcores,
		.connections_max = (plan->connections + plan->subscribers) * plan->lcores.count *
				   (plan->cluster ? ENDPOINTS_MAX : 1),
	};
	struct rlimit files;

	if (dpdk.device)
		return dpdk_network_create(&dpdk, error);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);

	struct network *network = socket_network_create(plan->lcores.count);

	if (!network)
		buffer_printf(error, "cannot use sockets: %s", strerror(errno));
	return network;
}

/* The first signal ends the load and keeps the result. A second does not wait for replies. */
static void watch(struct run *run, const sigset_t *signals, bool show_progress)
{
	struct progress progress = { 0 };

	while (run->ended < run->plan->lcores.count) {
		if (sigtimedwait(signals, NULL, &(struct timespec){ .tv_nsec = WATCH_NS }) > 0) {
			if (run->interrupted || !run->start_ns)
				run->failed = true;
			run->interrupted = true;
		}
		if (show_progress)
			report_progress(&progress, run, clock_monotonic_ns());
	}
	report_end_progress(&progress);
}

static void run_lcore(void *run, unsigned index)
{
	for (struct loader *loader = loader_begin(run, index); loader_step(loader, true);)
		;
}

static int measure(const struct options *options, const struct plan *plan, struct buffer *error)
{
	struct run run = { plan };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	lcores_avoid(&plan->lcores);
	run.network = open_network(options, plan, error);
	if (!run.network)
		return EXIT_FAILURE;
	if (plan->tls)
		tls_attach(plan->tls, run.network);
	run.outcomes = mem_zalloc_aligned(plan->lcores.count * sizeof(*run.outcomes));

	struct lcore_threads *threads = lcores_start(&plan->lcores, run_lcore, &run);

	watch(&run, &signals, options->progress || isatty(STDERR_FILENO));
	lcores_join(threads);
	run.network->ops->destroy(run.network);

	report_result(&run, options->json, error);
	mem_free(run.outcomes);
	return error->len ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int obey(const struct options *options, struct buffer *error)
{
	struct plan plan;

	if (options->help) {
		options_print_help();
		return EXIT_SUCCESS;
	}
	if (options->version) {
		puts("shrike-bench " SHRIKE_VERSION);
		return EXIT_SUCCESS;
	}

	int status = plan_make(&plan, options, error) < 0 ? EXIT_BAD_FLAG
							  : measure(options, &plan, error);

	plan_free(&plan);
	return status;
}

int main(int argc, char **argv)
{
	struct options options;
	struct buffer error = { 0 };

	mem_setup();
	hashing_setup(0);

	int status = options_parse(&options, argc, argv, &error) < 0 ? EXIT_BAD_FLAG
								     : obey(&options, &error);

	if (error.len)
		fprintf(stderr, "shrike-bench: %.*s\n", (int)error.len, error.data);
	buffer_free(&error);
	options_release(&options);
	return status;
}
