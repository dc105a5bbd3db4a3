/*
 * A group of data nodes and voters in one process, with lib/failover making every decision. The
 * network, clocks, disks, replication and the sentinel around each voter are models. Data is a
 * tree of log entries, so a node's whole content is one entry: the last that it has.
 */
#pragma once

#include "failover/failover.h"

#define HOSTS_MAX 5
#define TIMEOUT_MS 250
#define DOWN_AFTER_MS 700
#define NOBODY (-1)
#define ENTRIES_MAX 16384
#define EVENTS_MAX 16384
#define HELD_MAX 64

struct world;

/* A process. Node i and agent i are on the same host, unless the agents are witnesses. */
struct process {
	struct world *world;
	int index, host;
	bool is_up;
	unsigned life; /* events for an earlier one are dropped */
	uint64_t paused_until_ms, clock_permille;
};

struct event;
typedef void event_fn(struct process *process, const struct event *event);

struct event {
	event_fn *run;
	struct process *to;
	unsigned life;
	int from;
	uint64_t link, value;
	struct buffer bytes;
};

struct feed {
	uint64_t link;
	bool is_streaming;
	struct member_ticket ticket;
};

struct node {
	struct process process;
	struct member *member;
	int follows;
	uint32_t head;
	uint64_t link, link_heard_ms;
	bool is_linked, is_loading;
	struct feed feeds[HOSTS_MAX];
	uint32_t held[HELD_MAX]; /* what each reply at the gate has seen */
	unsigned held_count;
	uint32_t saved_head;
	uint64_t saved_epoch;
};

struct agent {
	struct process process;
	struct voter *voter;
	struct buffer disk;
	int primary;
	uint64_t healthy_ms, lead_ms, polled_ms[HOSTS_MAX];
	bool is_hurried[HOSTS_MAX], has_heard[HOSTS_MAX];
};

struct world {
	struct random random;
	uint64_t now_ms, serial;
	int node_count, agent_count;
	struct node nodes[HOSTS_MAX];
	struct agent agents[HOSTS_MAX];
	uint64_t cut_until_ms[2 * HOSTS_MAX][2 * HOSTS_MAX], slow_until_ms[2 * HOSTS_MAX];
	uint64_t faults_until_ms;
	bool has_slow_disks;
	unsigned fault_kinds; /* a bit for each that this run may have */

	struct {
		uint32_t parent, depth;
	} entries[ENTRIES_MAX];
	uint32_t entry_count;

	uint32_t seen; /* the latest entry that a client has been shown */
	uint64_t newest_epoch, acknowledged_ms;
	bool was_whole;
	unsigned losses, wipes; /* of a node's data, and of a voter's state */
	unsigned promotions, acknowledged, salvages;
	bool is_excused; /* most voters have lost their state: nothing is promised any more */
	const char *failure;

	struct event events[EVENTS_MAX];
	uint64_t queue[EVENTS_MAX]; /* a heap of times, each with its event's index */
	uint16_t spare[EVENTS_MAX];
	unsigned queued, spare_count, event_count;
	struct buffer scratch;
	bool is_verbose;
};

/* Runs one seed, and leaves the outcome in `failure` and the counts. */
void world_run(struct world *world, uint64_t seed);
/* Likewise, but the only fault is that the first primary's host dies for good at first boot. */
void world_run_orphaned(struct world *world, uint64_t seed);
void world_free(struct world *world);
void world_fail(struct world *world, const char *failure);
void world_trace(const struct process *process, const char *kind, const char *text);
uint64_t world_roll(struct world *world, uint64_t limit);
uint64_t process_clock_ms(const struct process *process);

struct event *process_later(struct process *process, uint64_t delay_ms, event_fn *run);
/* The event is never delivered if the way is cut. */
struct event *process_send(const struct process *from, struct process *to, event_fn *run);

uint32_t entry_append(struct world *world, uint32_t parent);
bool entry_includes(const struct world *world, uint32_t later, uint32_t earlier);

void node_start(struct node *node);
void node_crash(struct node *node);
uint32_t node_append(struct node *node);
/* Tells the member the facts, and does what it now allows. */
void node_settle(struct node *node);
void node_follow(struct node *node, int primary);

void agent_start(struct agent *agent);
void agent_crash(struct agent *agent);
void agent_lead(struct agent *agent);

void clients_check(struct world *world, bool holds, const char *failure);
void clients_visit(struct node *node);
void clients_release(struct node *node);
void clients_hear_of_loss(struct node *node, const char *notice);

void faults_inject(struct world *world);
