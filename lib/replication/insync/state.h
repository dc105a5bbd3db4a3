/* What the files of this folder share. */
#pragma once

#include "replication/state.h"

enum replica_ack {
	REPLICA_ACK_SYNC,
	REPLICA_ACK_ASYNC,
};

/* What the member has asked for that needs the other lcores frozen. */
enum duty {
	DUTY_RESIGN = 1 << 0,
	DUTY_PROMOTE = 1 << 1,
	DUTY_DROP_HELD = 1 << 2,
	DUTY_OPEN_GATE = 1 << 3,
	DUTY_DISMISS = 1 << 4, /* the clients that it kept waiting through a handover */
};

struct insync {
	int ack; /* enum replica_ack */
	int64_t timeout_ms, voter_wait_ms;
	bool expects_voters;
	const struct insync_cluster *cluster; /* NULL outside one */

	/* Copies of the outlook, for any lcore. They change rarely, or once in a heartbeat. */
	_Atomic uint64_t lease_until_ms;
	_Atomic enum member_service without_lease, writes;
	_Atomic bool is_guarded, is_fenced;
	_Atomic int replica_count;
	_Atomic bool is_new; /* it has just started, and a voter may be about to claim it */

	_Alignas(CACHE_LINE_BYTES) pthread_mutex_t mutex; /* guards the rest */
	struct member *member;
	struct node *node;
	struct worker *worker; /* that holds the mutex; NULL for a cluster's visit */
	unsigned duties;
	struct chore chore;
	bool is_chore_posted, is_gated, keeps_data, is_handing_over, is_marked;
	uint64_t saved_epoch, saved_group, new_until_ms, news;
	struct background *saver;
};

/* An lcore's state. */
struct insync_worker {
	int64_t unix_ms; /* the batch for which `monotonic_ms` was read */
	uint64_t monotonic_ms;
	struct session *session; /* whose running command has to reach the replicas */
	uint64_t written_position;
	uint64_t tick_ms; /* when the member is next due, under a long command */
	bool owes_heartbeat;
};

static inline struct insync *insync_of(const struct node *node)
{
	return node->state[FEATURE_INSYNC];
}

static inline uint64_t insync_now_ms(void)
{
	return clock_monotonic_ns() / NS_PER_MS;
}

/* host.c */

extern const struct member_ops insync_member_ops;

/* Before any call to the member. insync_leave() carries out its outlook. */
struct member *insync_enter(struct worker *worker);
/* Between those: brings the member's facts up to date. Returns when to do so again. */
uint64_t insync_tick(struct node *node);
/* The same, with entering and leaving. */
uint64_t insync_refresh(struct worker *worker);

/* admit.c */

enum verdict insync_admit(struct call *call);
void insync_settle(struct call *call);
void insync_burst(struct worker *worker);

/* epoch_file.c */

int epoch_file_load(struct node *node, struct buffer *error);
/* In the background. Epoch 0 removes the file. */
void epoch_file_save(struct node *node, uint64_t epoch, uint64_t group);
/* Likewise makes or removes the mark beside the config file. */
void member_mark_save(struct node *node, bool is_member);
