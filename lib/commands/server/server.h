/* Commands about the node as a whole. */
#pragma once

#include "commands/server/oom.h"
#include "dispatch/dispatch.h"

/* The Redis whose behaviour Shrike follows. Clients branch on it. */
#define REDIS_VERSION "8.8.0"

#define ID_DIGITS 40
#define PERCENTILES_MAX 32
#define RATE_SAMPLES 8

/* Who may use a dangerous command. */
enum permission {
	PERMIT_NOBODY,
	PERMIT_ALL,
	PERMIT_LOCAL
};

extern const char *const permission_names[];

static inline bool permission_covers(enum permission permission, const struct session *session)
{
	return permission == PERMIT_ALL ||
	       (permission == PERMIT_LOCAL && session->stream->loopback);
}

struct percentiles {
	uint32_t count;
	double values[PERCENTILES_MAX];
};

enum rate {
	RATE_COMMANDS,
	RATE_INPUT_BYTES,
	RATE_OUTPUT_BYTES,
	RATE_COUNT
};

/* Recent totals, which the first lcore samples, and the rates per second that they give. */
struct rates {
	struct rate_sample {
		uint64_t taken_ns, totals[RATE_COUNT];
	} samples[RATE_SAMPLES];
	uint64_t taken, due_ns;
	struct counter per_s[RATE_COUNT];
};

struct client_use {
	size_t bytes, input_max, output_max;
};

/* An lcore's state: the survey of its clients that is under way, and the last one's results. */
struct survey {
	uint64_t next_id; /* of a session; 0 between surveys */
	struct client_use partial;
	struct counter bytes, input_max, output_max;
};

struct server {
	struct background *errands;
	bool hide_user_data;
	int protected_configs; /* enum permission */
	struct percentiles percentiles;
	struct rates rates;
	struct oom oom;
};

static inline struct server *server_of(const struct node *node)
{
	return node->state[FEATURE_SERVER];
}

extern const struct command admin_commands[];
extern const struct command cluster_commands[];
extern const struct command command_commands[];
extern const struct command config_commands[];
extern const struct command info_commands[];

/* One command's element of COMMAND INFO, and of COMMAND DOCS. */
void reply_command_info(struct call *call, const struct command *command);
void reply_command_docs(struct call *call, const struct command *command);
void reply_key_flags(struct call *call, unsigned flags);

/* Appends the command reference, in Markdown. */
void server_describe_commands(const struct command_table *table, struct buffer *out);

/* Appends "name:1024\r\nname_human:1.00K\r\n". */
void info_append_bytes(struct buffer *text, const char *name, uint64_t bytes);

/* In a chore: appends one of the sections that become metrics. False past the last. */
bool info_append_for_metrics(struct call *call, unsigned index, struct buffer *text);

/* The lines of INFO's sections that belong to no other feature. */
void info_server(struct node *node, struct buffer *text);
void info_clients(struct node *node, struct buffer *text);
void info_memory(struct node *node, struct buffer *text);
void info_cpu(struct node *node, struct buffer *text);
void info_keyspace(struct node *node, struct buffer *text);
void info_stats(struct node *node, struct buffer *text);
void info_commandstats(struct node *node, struct buffer *text);
void info_errorstats(struct node *node, struct buffer *text);
void info_latencystats(struct node *node, struct buffer *text);
void info_lcores(struct node *node, struct buffer *text);
void info_network(struct node *node, struct buffer *text);

uint64_t info_survey_clients(struct worker *worker);
struct client_use info_client_use(const struct node *node);

uint64_t info_sample_rates(struct worker *worker);
void info_reset_stats(struct node *node);

/* Adds up a command's durations over the lcores; false if none was recorded. */
bool server_command_latency(const struct node *node, const struct command *command,
			    struct histogram *latency_ns);
