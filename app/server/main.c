#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands/server/server.h"
#include "engine/engine.h"
#include "persist/persist.h"
#include "process.h"
#include "sentinel/sentinel.h"

#define USAGE                                                                              \
	"Usage: shrike-server [FILE.conf] [-] [--name value ...]\n"                        \
	"\n"                                                                               \
	"Settings have Redis's names and syntax. They are read from the file, then from\n" \
	"standard input if - is given, then from the flags.\n"                             \
	"\n"                                                                               \
	"  shrike-server --port 7000 --maxmemory 1gb\n"                                    \
	"  shrike-server shrike.conf --lcores 2-5 \\\n"                                    \
	"      --dpdk-device 0000:3b:00.0 --dpdk-address 192.0.2.5/24\n"                   \
	"\n"                                                                               \
	"  --check            Check the settings and this host, and say what to fix\n"     \
	"  --sentinel         Run the sentinel agent alone, as redis-sentinel\n"           \
	"  -h, --help         Print this\n"                                                \
	"  --help-settings    Print every setting\n"                                       \
	"  --help-commands    Print every command\n"                                       \
	"  -v, --version      Print the version\n"

static sigset_t stop_signals;

/* Prints what the option asks for; false if it is not one that only prints. */
static bool print_help(const struct node *node, const char *option)
{
	struct buffer text = { 0 };

	if (!strcmp(option, "--help") || !strcmp(option, "-h"))
		buffer_printf(&text, USAGE);
	else if (!strcmp(option, "--version") || !strcmp(option, "-v"))
		buffer_printf(&text, "shrike-server " SHRIKE_VERSION
				     ", speaking Redis " REDIS_VERSION "\n");
	else if (!strcmp(option, "--help-settings"))
		config_describe(node->config, &text);
	else if (!strcmp(option, "--help-commands"))
		server_describe_commands(&node->commands, &text);
	else
		return false;
	fwrite(text.data, 1, text.len, stdout);
	buffer_free(&text);
	return true;
}

static void block_signals(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN); /* A limit on file size is then a failed write. */
	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGTERM);
	sigaddset(&stop_signals, SIGINT);
	pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
}

static void *watch_signals(void *argument)
{
	struct node *node = argument;

	mem_thread_start(0);
	for (int number; sigwait(&stop_signals, &number) == 0 && !node->stopping;) {
		logger_print(LOGGER_WARNING, "Received SIG%s, shutting down", sigabbrev_np(number));
		persist_on_signal(node, number);
	}
	return NULL;
}

static int serve(struct engine *engine, struct buffer *error)
{
	struct node *node = engine_node(engine);
	pthread_t watcher = thread_start("shrike-signals", watch_signals, node);

	if (!sentinel_is_alone(node))
		logger_print(LOGGER_NOTICE,
			     "Shrike " SHRIKE_VERSION ": port %" PRId64 ", lcores %u, parser %s",
			     node_main_port(node), node->worker_count, node->identity.parser_name);
	process_begin();
	if (sentinel_is_alone(node) || persist_await_start(node)) {
		/* Container images and test tools wait for these words. */
		logger_print(LOGGER_NOTICE, "Ready to accept connections");
		process_announce();
	}
	engine_join(engine);
	process_announce_stop();
	pthread_kill(watcher, SIGINT);
	pthread_join(watcher, NULL);
	engine_wait(engine);
	process_retire();
	logger_print(LOGGER_NOTICE, "Shrike has stopped");
	return persist_failure(node) ? config_refuse(error, "%s", persist_failure(node)) : 0;
}

/* Removes a flag that is not a setting, and says whether it was there. */
static bool take_flag(const char *flag, int *count, char **arguments)
{
	int given = *count;

	*count = 0;
	for (int i = 0; i < given; i++)
		if (strcmp(arguments[i], flag) != 0)
			arguments[(*count)++] = arguments[i];
	return *count < given;
}

static int check(struct engine *engine, struct buffer *error)
{
	struct buffer report = { 0 };
	int failures = engine_check(engine, &report);

	fputs(report.data, stdout);
	fflush(stdout);
	buffer_free(&report);
	return failures ? config_refuse(error, "the node would not start") : 0;
}

static int run(struct engine *engine, int count, char **arguments, struct buffer *error)
{
	struct node *node = engine_node(engine);
	bool only_check = take_flag("--check", &count, arguments);

	process_add_settings(node->config);
	if (count > 0 && print_help(node, arguments[0]))
		return 0;
	sentinel_set_defaults(node, count, arguments);
	if (config_read_arguments(node->config, count, arguments, error))
		return -EINVAL;
	if (sentinel_is_alone(node) && node->commands.renames.len)
		return config_refuse(error, "--sentinel cannot rename its own commands. Remove "
					    "`rename-command`, and limit them with `user` lines.");
	if (only_check)
		return check(engine, error);
	block_signals();
	if (process_prepare(node, error) || engine_start(engine, error))
		return -EINVAL;
	return serve(engine, error);
}

int main(int argc, char **argv)
{
	struct engine *engine = engine_create();
	struct buffer error = { 0 };
	int status = run(engine, argc - 1, argv + 1, &error);

	if (status)
		fprintf(stderr, "shrike-server: %.*s\n", SPAN_ARGS(buffer_span(&error), 4 * KIB));
	buffer_free(&error);
#ifdef __SANITIZE_ADDRESS__
	/* Freeing every key would only delay the exit, unless leaks are being looked for. */
	engine_destroy(engine);
#endif
	logger_close();
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
