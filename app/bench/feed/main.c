/*
 * shrike-feed: a node whose lcores also make their own load, so that every CPU serves and no
 * network is measured. It serves its port as usual until SIGUSR1, runs the load, prints the result
 * and exits.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/engine.h"
#include "persist/persist.h"
#include "pipes.h"
#include "report.h"

#define USAGE "shrike-feed BENCH-FLAG... -- SERVER-SETTING..., with the same --lcores in both"

static int feed(struct engine *engine, const struct plan *plan, bool json, struct buffer *error)
{
	static struct pipes pipes;
	static struct run run;
	sigset_t go;

	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &go, NULL);
	signal(SIGPIPE, SIG_IGN);
	pipes_init(&pipes, LCORES_MAX, &session_handler);
	engine_add_network(engine, &pipes.servers);
	if (engine_start(engine, error))
		return -EINVAL;
	if (engine_node(engine)->worker_count != plan->lcores.count)
		return config_refuse(error, "usage: " USAGE);
	if (!persist_await_start(engine_node(engine)))
		return config_refuse(error, "the node did not start");
	while (sigwaitinfo(&go, NULL) < 0)
		;
	run = (struct run){ plan, &pipes.clients,
			    mem_zalloc_aligned(plan->lcores.count * sizeof(*run.outcomes)) };
	pipes.run = &run;
	while (run.ended < plan->lcores.count)
		nanosleep(&(struct timespec){ .tv_nsec = 20 * NS_PER_MS }, NULL);
	report_result(&run, json, error);
	return 0;
}

static int obey(int argc, char **argv, struct buffer *error)
{
	static struct options options;
	static struct plan plan;
	struct engine *engine = engine_create();
	int split = 1;

	while (split < argc && strcmp(argv[split], "--") != 0)
		split++;
	if (split == argc)
		return config_refuse(error, "usage: " USAGE);
	if (options_parse(&options, split, argv, error))
		return -EINVAL;
	if (options.tls || options.cluster || options.reconnect || options.dpdk_device)
		return config_refuse(
			error, "--tls, --cluster, --reconnect and --dpdk-device need a network");
	options.server_pid = getpid();
	if (plan_make(&plan, &options, error) ||
	    config_read_arguments(engine_node(engine)->config, argc - split - 1, argv + split + 1,
				  error))
		return -EINVAL;
	return feed(engine, &plan, options.json, error);
}

int main(int argc, char **argv)
{
	struct buffer error = { 0 };

	mem_setup();
	obey(argc, argv, &error);
	if (error.len)
		fprintf(stderr, "shrike-feed: %.*s\n", (int)error.len, error.data);
	fflush(stdout);
	/* The lcores are still running, and nothing that they hold is worth keeping. */
	_exit(error.len ? EXIT_FAILURE : EXIT_SUCCESS);
}
