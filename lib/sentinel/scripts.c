/* Runs the operator's programs. No shell is involved, so an argument is only ever text. */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sentinel/client.h"

#define QUEUED_MAX 256
#define RUNNING_MAX 16
#define TRIES_MAX 10
#define ARGUMENTS_MAX 8
#define EXIT_TRY_AGAIN 1

struct script_run {
	TAILQ_ENTRY(script_run) entry;
	char *arguments[ARGUMENTS_MAX + 1];
	unsigned argument_count, tries;
	pid_t pid;     /* 0 while it waits */
	int64_t at_ms; /* when it started, or may */
	bool killed;
};

static void drop(struct agent *agent, struct script_run *run)
{
	TAILQ_REMOVE(&agent->scripts, run, entry);
	agent->script_count--;
	while (run->argument_count)
		mem_free(run->arguments[--run->argument_count]);
	mem_free(run);
}

void scripts_queue(struct agent *agent, const char *const *arguments)
{
	struct script_run *run = mem_zalloc(sizeof(*run));

	for (; *arguments; arguments++)
		run->arguments[run->argument_count++] = mem_strdup(span_of(*arguments));
	TAILQ_INSERT_TAIL(&agent->scripts, run, entry);
	if (++agent->script_count <= QUEUED_MAX)
		return;
	for (run = TAILQ_FIRST(&agent->scripts); run->pid;)
		run = TAILQ_NEXT(run, entry);
	logger_print(LOGGER_WARNING, "Too many scripts are waiting: a run of %s is dropped",
		     run->arguments[0]);
	drop(agent, run);
}

void scripts_queue_reconfig(const struct group *group, const char *role,
			    const struct instance *from, const struct instance *to)
{
	char from_port[8], to_port[8];

	if (!*group->options.reconfig_script)
		return;
	snprintf(from_port, sizeof(from_port), "%u", from->place.port);
	snprintf(to_port, sizeof(to_port), "%u", to->place.port);
	scripts_queue(group->agent,
		      (const char *const[]){ group->options.reconfig_script, group->name, role,
					     "start", instance_host(from), from_port,
					     instance_host(to), to_port, NULL });
}

/* The program inherits neither the server's files nor its blocked and ignored signals. */
static int spawn(struct script_run *run)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

	int error = posix_spawn(&run->pid, run->arguments[0], &actions, &attributes, run->arguments,
				environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static void fail(struct agent *agent, struct script_run *run, int signal_number, int exit_code)
{
	event_print(agent, NULL, LOGGER_WARNING, "-script-error", "%s %d %d", run->arguments[0],
		    signal_number, exit_code);
	drop(agent, run);
}

static void start(struct agent *agent, struct script_run *run)
{
	int error = spawn(run);

	if (error) {
		logger_print(LOGGER_WARNING, "Cannot run %s: %s", run->arguments[0],
			     strerror(error));
		fail(agent, run, 0, EXIT_TRY_AGAIN + 1);
		return;
	}
	run->tries++;
	run->at_ms = agent->now_ms;
	run->killed = false;
	agent->running_scripts++;
}

static void watch(struct agent *agent, struct script_run *run)
{
	int status = 0;

	if (waitpid(run->pid, &status, WNOHANG) == 0) {
		if (run->killed || agent->now_ms - run->at_ms <= agent->periods.script_runtime)
			return;
		event_print(agent, NULL, LOGGER_WARNING, "-script-timeout", "%s %d",
			    run->arguments[0], run->pid);
		run->killed = kill(run->pid, SIGKILL) == 0;
		return;
	}

	int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	int exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;

	agent->running_scripts--;
	run->pid = 0;
	if ((signal_number || exit_code == EXIT_TRY_AGAIN) && run->tries < TRIES_MAX)
		run->at_ms = agent->now_ms + (agent->periods.script_retry << (run->tries - 1));
	else if (signal_number || exit_code)
		fail(agent, run, signal_number, exit_code);
	else
		drop(agent, run);
}

void scripts_step(struct agent *agent)
{
	for (struct script_run *run = TAILQ_FIRST(&agent->scripts), *next; run; run = next) {
		next = TAILQ_NEXT(run, entry);
		if (run->pid)
			watch(agent, run);
		else if (agent->running_scripts < RUNNING_MAX && agent->now_ms >= run->at_ms)
			start(agent, run);
	}
}

void scripts_describe(const struct agent *agent, struct client *client)
{
	const struct script_run *run;

	put_array(client, agent->script_count);
	TAILQ_FOREACH(run, &agent->scripts, entry) {
		int64_t elapsed_ms = agent->now_ms - run->at_ms;

		put_map(client, 5);
		put_text(client, "argv");
		put_array(client, run->argument_count);
		for (unsigned i = 0; i < run->argument_count; i++)
			put_text(client, run->arguments[i]);
		put_pair(client, "flags", run->pid ? "running" : "scheduled");
		put_number_pair(client, "pid", run->pid);
		put_number_pair(client, run->pid ? "run-time" : "run-delay",
				MAX(0, run->pid ? elapsed_ms : -elapsed_ms));
		put_number_pair(client, "retry-num", run->tries);
	}
}

/* Programs that are running are left to finish. */
void scripts_free(struct agent *agent)
{
	for (struct script_run *run = TAILQ_FIRST(&agent->scripts), *next; run; run = next) {
		next = TAILQ_NEXT(run, entry);
		drop(agent, run);
	}
}
