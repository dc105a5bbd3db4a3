/* The agent's state. Only its own thread touches it, except where noted. */
#pragma once

#include <inttypes.h>
#include <pthread.h>

#include "commands/acl/users.h"
#include "sentinel/group.h"
#include "sentinel/sentinel.h"

#define TICK_MS 100
#define SHOWN_BYTES_MAX 128

/* From the node's settings: who may use the agent, and the passwords that it falls back on. */
struct access {
	struct buffer users;
	bool protected_mode, open_discovery;
	struct buffer password, node_user, node_password;
	struct buffer followed, announced_host,
		announced_port; /* as a replica; "host port" first */
};

/* The feature's state: the settings, and what the lcores hand to the agent. */
struct sentinel {
	struct buffer lines; /* the `sentinel` directives, as in a file */
	bool alone;
	int64_t port;
	bool open_discovery;

	struct agent *agent;
	struct buffer access_text;	     /* the first lcore's: what it last handed over */
	struct access *_Atomic fresh_access; /* whoever exchanges it out owns it */
	struct sentinel_status *_Atomic asked_status;
	_Atomic int64_t heartbeats_ms[LCORES_MAX];
};

enum simulated_failure {
	CRASH_AFTER_ELECTION = 1 << 0,
	CRASH_AFTER_PROMOTION = 1 << 1,
};

struct agent {
	struct node *node;
	bool alone;
	struct sentinel_host host;
	struct driver *driver;
	struct poller *poller;
	struct resolver *resolver;
	pthread_t thread;
	struct random random;
	int64_t now_ms, started_ms;

	char id[ID_DIGITS + 1];
	int64_t epoch;
	struct agent_options options;
	struct periods periods;
	TAILQ_HEAD(, group) groups;
	unsigned group_count;

	char *state_path;
	bool unsaved;
	int64_t save_failed_ms;
	int log_level;
	bool log_level_saved;

	int64_t tilt_since_ms; /* 0 outside TILT */
	uint64_t tilt_count;
	unsigned simulated_failures;

	TAILQ_HEAD(, script_run) scripts;
	unsigned script_count, running_scripts;

	struct access *access;
	struct command_table commands;
	const struct agent_command **handlers; /* by command id */
	TAILQ_HEAD(, client) clients;
	int64_t client_count, clients_max, last_client_id;
	bool clients_need_step;
};

#define FOR_EACH_GROUP(group_, agent)                                      \
	for (struct group *group_ = TAILQ_FIRST(&(agent)->groups); group_; \
	     group_ = TAILQ_NEXT(group_, entry))

static inline struct sentinel *sentinel_of(const struct node *node)
{
	return node->state[FEATURE_SENTINEL];
}

/* Monotonic, and so far from 0 that a time never set is long ago. */
static inline int64_t agent_time_ms(uint64_t monotonic_ns)
{
	return (int64_t)(monotonic_ns / NS_PER_MS) + (INT64_C(1) << 44);
}

/* Has the group's next step run no later than this. */
static inline void group_schedule(struct group *group, int64_t at_ms)
{
	group->due_ms = MIN(group->due_ms, at_ms);
}

/* Whether the time has come. If not, the group's step runs when it does. */
static inline bool group_reached(struct group *group, int64_t at_ms)
{
	if (group->agent->now_ms < at_ms)
		group_schedule(group, at_ms);
	return group->agent->now_ms >= at_ms;
}

/* agent.c */
/* Reads a host and port that another process gave. Returns what resolver_fill() does. */
int agent_locate(struct agent *agent, struct place *place, struct span host, struct span port);
void agent_crash_if_asked(struct agent *agent, enum simulated_failure failure);

/* feature.c */
/* From a started node's users, or for an agent alone from the settings. NULL on failure. */
struct access *access_create(struct agent *agent, struct buffer *error);
void access_free(struct access *access);
/* Since when the node's slowest lcore has been overdue, or 0. */
int64_t lcores_silent_since_ms(const struct agent *agent);

/* events.c: each is logged and published. A warning also runs the notification script. */
void event_print(struct agent *agent, const struct group *group, enum logger_level level,
		 const char *name, const char *format, ...) PRINTF_LIKE(5);
/* The payload describes the instance, followed by `detail`. */
void event_detail(const struct instance *instance, enum logger_level level, const char *name,
		  const char *detail);
void event_notice(const struct instance *instance, const char *name);
void event_warning(const struct instance *instance, const char *name);
void event_monitor(const struct group *group);

/* directives.c */
/* Appends a line in its plain spelling, given the words after `sentinel`. */
void directive_append(struct buffer *lines, const struct span *words, uint32_t count);
/* Applies the `sentinel` lines of the settings, then those of an embedded agent's own file. */
int directives_load(struct agent *agent, struct buffer *error);

/* state.c */
/* Writes the state and syncs it to disk. A failure is logged, and tried again later. */
int state_save(struct agent *agent);
extern const char *const log_level_names[];
/* Or -1. */
int log_level_named(struct span name);

/* scripts.c */
void scripts_queue(struct agent *agent, const char *const *arguments);
void scripts_queue_reconfig(const struct group *group, const char *role,
			    const struct instance *from, const struct instance *to);
void scripts_step(struct agent *agent);
void scripts_describe(const struct agent *agent, struct client *client);
void scripts_free(struct agent *agent);
