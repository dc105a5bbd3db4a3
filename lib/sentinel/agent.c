/* The agent's thread: it polls, steps each group that is due, saves, and only then transmits. */
#include <stdlib.h>
#include <unistd.h>

#include "sentinel/client.h"

#define SAVE_RETRY_MS 1000
#define SIMULATED_CRASH_STATUS 99

int agent_locate(struct agent *agent, struct place *place, struct span host, struct span port)
{
	if (!place_parse(place, host, port) || (!*place->ip && !agent->options.resolve_hostnames))
		return -ENOENT;
	return resolver_fill(agent->resolver, place, agent->now_ms);
}

void agent_crash_if_asked(struct agent *agent, enum simulated_failure failure)
{
	if (!(agent->simulated_failures & failure))
		return;
	logger_print(LOGGER_WARNING, "Crashing, as SENTINEL SIMULATE-FAILURE asked");
	/* Gives the log's thread time to write the events that led here. */
	usleep(TICK_MS * (NS_PER_MS / NS_PER_US));
	_exit(SIMULATED_CRASH_STATUS);
}

/* Time in which the agent itself stood still is not held against those who owe it a reply. */
static void forgive(struct agent *agent, int64_t stalled_ms)
{
	FOR_EACH_GROUP(group, agent)
		FOR_EACH_INSTANCE(instance, group)
			if (instance->silent_since_ms && !instance->down_since_ms)
				instance->silent_since_ms += stalled_ms;
}

static void read_clock(struct agent *agent, uint64_t now_ns, int64_t expected_ms)
{
	int64_t elapsed_ms = agent_time_ms(now_ns) - agent->now_ms;

	agent->now_ms += elapsed_ms;
	if (agent->now_ms - expected_ms > TICK_MS)
		forgive(agent, agent->now_ms - expected_ms);
	if (elapsed_ms > agent->periods.tilt_trigger) {
		agent->tilt_since_ms = agent->now_ms;
		agent->tilt_count++;
		event_print(agent, NULL, LOGGER_WARNING, "+tilt", "#tilt mode entered");
	} else if (agent->tilt_since_ms &&
		   agent->now_ms - agent->tilt_since_ms >= agent->periods.tilt) {
		agent->tilt_since_ms = 0;
		event_print(agent, NULL, LOGGER_WARNING, "-tilt", "#tilt mode exited");
	}
}

static void step_group(struct group *group)
{
	group->due_ms = group->agent->now_ms + TICK_MS;
	FOR_EACH_INSTANCE(instance, group)
		probe_step(instance);
	if (!group->agent->tilt_since_ms) {
		election_step(group);
		promotion_step(group);
		FOR_EACH_REPLICA(replica, group)
			roles_correct(replica);
	}
	voting_step(group);
}

/* Returns when it next has something to do. */
static int64_t step(struct agent *agent)
{
	int64_t due_ms = agent->now_ms + TICK_MS;

	clients_step(agent);
	FOR_EACH_GROUP(group, agent)
		if (group->due_ms <= agent->now_ms)
			step_group(group);
	scripts_step(agent);
	if (agent->unsaved && agent->now_ms - agent->save_failed_ms >= SAVE_RETRY_MS)
		state_save(agent);
	FOR_EACH_GROUP(group, agent)
		due_ms = MIN(due_ms, group->due_ms);
	return MAX(due_ms, agent->now_ms);
}

static void take_fresh_access(struct agent *agent)
{
	struct access *fresh = atomic_exchange(&sentinel_of(agent->node)->fresh_access, NULL);

	if (!fresh)
		return;
	access_free(agent->access);
	agent->access = fresh;
}

static void *run(void *argument)
{
	struct agent *agent = argument;
	int64_t due_ms = agent->now_ms = agent_time_ms(clock_monotonic_ns());

	mem_thread_start(0);
	poller_attach(agent->poller);
	while (!agent->node->stopping) {
		uint64_t now_ns = clock_monotonic_ns();

		read_clock(agent, now_ns, due_ms);
		take_fresh_access(agent);
		poller_poll(agent->poller, now_ns);
		due_ms = step(agent);
		about_give_status(agent);
		poller_finish(agent->poller, now_ns);
		mem_publish();
		poller_rest(agent->poller, false, now_ns,
			    now_ns + (due_ms - agent->now_ms) * NS_PER_MS);
	}
	return NULL;
}

static void destroy(struct agent *agent)
{
	clients_free(agent);
	for (struct group *group = TAILQ_FIRST(&agent->groups), *next; group; group = next) {
		next = TAILQ_NEXT(group, entry);
		group_remove(group);
	}
	scripts_free(agent);
	resolver_destroy(agent->resolver);
	poller_destroy(agent->poller);
	access_free(agent->access);
	command_table_free(&agent->commands);
	options_free(agent_option_rows, &agent->options);
	mem_free(agent->handlers);
	mem_free(agent->state_path);
	mem_free(agent);
}

/* Absolute, since CONFIG SET can change the working folder. */
static char *choose_state_path(const struct agent *agent)
{
	struct buffer path = { 0 };

	if (agent->alone)
		return mem_strdup(span_of(config_path(agent->node->config)));
	config_get(agent->node->config, SPAN("dir"), &path);
	buffer_printf(&path, "/sentinel-%u.state", agent->host.port);
	return path.data;
}

static int configured_log_level(const struct node *node)
{
	struct buffer name = { 0 };

	config_get(node->config, SPAN("loglevel"), &name);

	int level = log_level_named(buffer_span(&name));

	buffer_free(&name);
	return level < 0 ? LOGGER_NOTICE : level;
}

static struct agent *create(struct node *node, const struct sentinel_host *host)
{
	struct agent *agent = mem_zalloc(sizeof(*agent));

	agent->node = node;
	agent->alone = sentinel_is_alone(node);
	agent->host = *host;
	agent->driver = host->network->drivers[0];
	agent->driver->owner = agent;
	agent->driver->keepalive_s = node->settings.keepalive_s;
	agent->poller = poller_create(&agent->driver, 1, true);
	agent->resolver = resolver_create(agent->poller);
	agent->started_ms = agent->now_ms = agent_time_ms(clock_monotonic_ns());
	agent->clients_max = node->settings.max_clients;
	agent->state_path = choose_state_path(agent);
	agent->log_level = configured_log_level(node);
	random_secret(&agent->random, sizeof(agent->random));
	random_hex(agent->id, ID_DIGITS);
	options_init(agent_option_rows, &agent->options);
	options_init(period_rows, &agent->periods);
	TAILQ_INIT(&agent->groups);
	TAILQ_INIT(&agent->scripts);
	TAILQ_INIT(&agent->clients);
	clients_build_commands(agent);
	return agent;
}

static int prepare(struct agent *agent, struct buffer *error)
{
	if (!*agent->state_path)
		return config_refuse(error,
				     "--sentinel keeps its state in its config file: give one, "
				     "as in `shrike-server sentinel.conf --sentinel`.");
	agent->access = access_create(agent, error);
	if (!agent->access || directives_load(agent, error))
		return -EINVAL;
	if (!agent->alone && !agent->group_count)
		return config_refuse(error, "There are `sentinel` lines but no `sentinel monitor`. "
					    "Add one, or --sentinel to run an agent with no node.");

	int status = state_save(agent);

	if (status)
		return config_refuse(error,
				     "The agent cannot save %s: %s. It must be able to write to "
				     "that folder.",
				     agent->state_path, strerror(-status));
	return 0;
}

int sentinel_start(struct node *node, const struct sentinel_host *host, struct buffer *error)
{
	struct agent *agent = create(node, host);

	if (prepare(agent, error)) {
		destroy(agent);
		return -EINVAL;
	}
	logger_print(LOGGER_NOTICE, "Sentinel ID is %s, on port %u", agent->id, host->port);
	FOR_EACH_GROUP(group, agent)
		event_monitor(group);
	sentinel_of(node)->agent = agent;
	agent->thread = thread_start("shrike-agent", run, agent);
	return 0;
}

void sentinel_wait(struct node *node)
{
	struct agent *agent = sentinel_of(node)->agent;

	if (!agent)
		return;
	if (node->stopping)
		poller_wake(agent->poller);
	pthread_join(agent->thread, NULL);
	destroy(agent);
	sentinel_of(node)->agent = NULL;
}
