/* What the agent knows of one primary, its replicas and the other agents that watch it. */
#pragma once

#include "commands/acl/acl.h"
#include "commands/server/server.h"
#include "failover/voter.h"
#include "sentinel/link.h"
#include "sentinel/options.h"
#include "sentinel/place.h"

#define INSTANCES_MAX 1024 /* replicas of a group, and its other agents */
/* Of what others may announce: the agent must be able to count on from there, and to save it. */
#define EPOCH_MAX (INT64_MAX / 2)
#define INSTANCE_NAME_MAX (HOST_TEXT_MAX + 8)

/* Times are the agent's `now_ms`; 0 is long ago. */

struct vote {
	char leader[ID_DIGITS + 1]; /* empty if unknown */
	int64_t epoch;
};

/* A node's latest INFO. */
struct report {
	struct buffer text;
	int64_t at_ms;
	bool is_primary;
	int64_t role_since_ms;
	struct place follows;
	int64_t follows_since_ms;
	bool link_up, announced;
	int64_t link_down_ms, priority, offset;
};

/* What another agent has said. */
struct opinion {
	int64_t hello_ms, asked_ms, answered_ms;
	bool primary_down, asking;
	int64_t asked_epoch, answered_epoch; /* of our requests for its vote */
	struct vote vote;
};

enum reconf_step {
	RECONF_NOT_SENT,
	RECONF_SENT,
	RECONF_IN_PROGRESS,
	RECONF_DONE,
};

struct instance {
	TAILQ_ENTRY(instance) entry;
	struct group *group;
	bool is_agent;
	struct place place;
	char run_id[ID_DIGITS + 1];
	struct link commands, hellos, knock;

	int64_t created_ms, pinged_ms, replied_ms, replied_well_ms;
	int64_t silent_since_ms; /* 0 while it owes no good reply */
	int64_t down_since_ms;	 /* 0 unless subjectively down */
	int64_t rebooted_ms;	 /* 0 once it has loaded its data */
	int64_t info_asked_ms, hello_sent_ms, hello_heard_ms, unsettled_ms;
	bool pinging, asking_info, publishing, killed_script, refused_us, warned;

	bool stock; /* it does not speak the protocol of lossless failover */
	bool polling;
	int64_t polled_ms, status_ms; /* the voter's latest request, and the latest reply */

	struct report report;
	struct opinion opinion;
	enum reconf_step reconf;
	int64_t role_sent_ms;
	int64_t demoted_ms; /* when a newer configuration replaced it as the primary */
};

TAILQ_HEAD(instances, instance);

enum failover_step {
	STEP_NONE,
	STEP_WAIT_START,
	STEP_SELECT,
	STEP_SEND_PROMOTION,
	STEP_WAIT_PROMOTION,
	STEP_RECONFIGURE,
};

/* This agent's own attempt at a failover. */
struct attempt {
	enum failover_step step;
	bool forced;
	int64_t epoch, started_ms, step_since_ms;
	struct instance *promoted;
	int64_t not_before_ms; /* of the next one */
	unsigned splits;       /* elections in a row that nobody won */
};

struct voting {
	struct voter *voter;
	struct buffer state;
	bool storing;
	struct address local; /* our end of the first connection to a node */
	int64_t overruled_ms; /* since when the elected primary has not been ours */
};

struct group {
	TAILQ_ENTRY(group) entry;
	struct agent *agent;
	char *name;
	/* Where its `monitor` lines are: in the file that the agent rewrites, or in an included
	 * one. */
	bool in_own_file, in_other_file;
	struct group_options options;
	struct buffer renames; /* terms: a command, then its name on the nodes */
	bool renames_saved;

	struct instance *primary;
	struct instances replicas, peers;
	unsigned replica_count, peer_count;
	int64_t config_epoch;
	int64_t agreed_down_ms; /* 0 unless objectively down */
	struct vote vote;
	struct attempt attempt;
	struct voting voting;
	int64_t sought_ms, due_ms;
};

#define FOR_EACH_REPLICA(replica, group)                                          \
	for (struct instance *replica = TAILQ_FIRST(&(group)->replicas); replica; \
	     replica = TAILQ_NEXT(replica, entry))
#define FOR_EACH_PEER(peer, group)                                       \
	for (struct instance *peer = TAILQ_FIRST(&(group)->peers); peer; \
	     peer = TAILQ_NEXT(peer, entry))
/* The primary, the replicas, then the other agents. */
#define FOR_EACH_INSTANCE(instance_, group)                            \
	for (struct instance *instance_ = (group)->primary; instance_; \
	     instance_ = instance_next(instance_))

/* group.c */
struct group *group_named(const struct agent *agent, struct span name);
/* Returns NULL, or why no new group may have this name. */
const char *group_check_name(const struct agent *agent, struct span name);
struct group *group_add(struct agent *agent, struct span name, const struct place *primary,
			int64_t quorum);
void group_remove(struct group *group);
/* Forgets the replicas, the other agents and any failover. */
void group_reset(struct group *group);
/* Makes the node at this place the primary, and the old primary a replica. */
void group_switch(struct group *group, const struct place *place);
/* Where clients should write: the promoted replica, as soon as there is one. */
const struct instance *group_serving(const struct group *group);
void group_rename_command(struct group *group, struct span command, struct span name, bool save);
/* What the group's nodes call this command. */
struct span group_command(const struct group *group, const char *command);

/* The primary or a replica. */
struct instance *group_node_at(const struct group *group, const struct place *place);
struct instance *group_peer_named(const struct group *group, struct span id);
/* These return NULL if the group is full. */
struct instance *group_add_replica(struct group *group, const struct place *place);
struct instance *group_add_peer(struct group *group, const struct place *place, struct span id);
void group_remove_peer(struct instance *peer);

struct instance *instance_next(const struct instance *instance);
const char *instance_kind(const struct instance *instance);
const char *instance_name(const struct instance *instance, char text[INSTANCE_NAME_MAX]);
/* The host as clients are told it. */
const char *instance_host(const struct instance *instance);
/* Whether it is the node that embeds this agent. */
bool instance_is_own_node(const struct instance *instance);
bool is_run_id(struct span text);

static inline bool instance_is_up(const struct instance *instance)
{
	return instance->commands.open && !instance->down_since_ms;
}

/* Whether the voters' rules govern failover, in place of Redis's. */
static inline bool group_is_lossless(const struct group *group)
{
	return voter_guards(group->voting.voter);
}

static inline bool starts_with(struct span text, const char *prefix)
{
	return text.len >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static inline unsigned group_majority(const struct group *group)
{
	return (group->peer_count + 1) / 2 + 1;
}

/* probe.c */
void probe_setup(struct instance *instance);
/* Connects, sends what is due, and decides whether the instance is subjectively down. */
void probe_step(struct instance *instance);
/* Replaces whatever connection the link has. */
void probe_dial(struct instance *instance, struct link *link);
void probe_log_in(const struct instance *instance, struct link *link);
void probe_hang_up(struct instance *instance);
/* Logs it, once until a hello is accepted again. */
void probe_note_refusal(struct instance *instance, struct span reply);
void probe_ask_info(struct instance *node);
/* Tells a node to follow `primary`, or with NULL to become one. */
bool probe_send_role(struct instance *node, const struct instance *primary);

/* knock.c: reaches a node of a lossless group as soon as it is back. */
void knock_step(struct instance *node);

/* replicas.c */
/* One replica, as INFO gives it: "ip=192.0.2.6,port=6379,..." */
void replicas_read(struct group *group, struct span fields);
/* While the primary is down: looks at the agent's own node, and asks the other agents. */
void replicas_seek(struct group *group);

/* report.c */
void report_read(struct instance *node, struct span text);
/* Takes the text up to the next separator off `rest`. */
struct span take_field(struct span *rest, char separator);

/* hello.c */
/* What the agent announces over a connection with this local address. */
struct place hello_own_place(const struct agent *agent, const struct address *local);
void hello_send(struct instance *instance);
void hello_read(struct agent *agent, struct span message);
/* Sends a hello to every instance without waiting for the period. */
void hello_hurry(struct group *group);

/* election.c */
void election_step(struct group *group);
/* Votes for the candidate if this agent still may in that epoch. */
void election_vote(struct group *group, struct span candidate, int64_t epoch);
void election_start(struct group *group, bool forced);
void election_see_epoch(struct agent *agent, int64_t epoch);

/* promotion.c */
/* How long a leader waits for its replica to be promoted. */
int64_t promotion_patience_ms(const struct group *group);
void promotion_step(struct group *group);
void promotion_enter(struct group *group, enum failover_step step);
void promotion_abort(struct group *group, const char *event);
/* The replica that should be promoted, or NULL. */
struct instance *promotion_choose(const struct group *group);

/* roles.c: corrects a replica that follows the wrong node, or none. */
void roles_correct(struct instance *replica);

/* voting.c */
/* Makes the voter from its stored state, or from none. False if the state is damaged. */
bool voting_restore(struct group *group, struct span state);
void voting_free(struct group *group);
/* The first words on a new connection, after the password. */
void voting_greet(struct instance *instance);
/* Tells the node of the group's record over a spare link, and ignores the answer. */
void voting_introduce(const struct instance *node, struct link *link);
void voting_step(struct group *group);
/* The state is on disk. */
void voting_saved(struct group *group);
/* The node that serves as the elected primary, and the best to follow it; NULL for none. */
struct instance *voting_primary(const struct group *group);
struct instance *voting_choice(const struct group *group);
void voting_promote(const struct instance *replica);
