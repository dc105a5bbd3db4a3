/* The node's side of lossless failover: it hosts a member of lib/failover, and obeys it. */
#pragma once

#include "dispatch/dispatch.h"
#include "failover/member.h"

extern const struct feature insync_feature;

/* Before the node starts: it has an embedded agent, so it serves only once voters allow it. */
void insync_expect_voters(struct node *node);

/* What a cluster does for its member. */
struct insync_cluster {
	/* The member has news for the voters. No lock is held. */
	void (*stirred)(struct node *node);
	/* The node has become its shard's primary. The others are frozen. */
	void (*promoted)(struct call *call);
	/* Logs what a replica that has just connected must know besides the keys. */
	void (*brief)(struct worker *worker);
	/* A replica has applied a note: a PING with an argument. Returns whether it was a briefing.
	 */
	bool (*noted)(struct node *node, struct span note);
};

/* While the node starts. With `expects_voters` it serves only once they allow it. */
void insync_join_cluster(struct node *node, const struct insync_cluster *cluster, uint64_t group,
			 bool expects_voters);
/* Around a cluster's calls to the member, on any thread. */
struct member *insync_visit(struct node *node, uint64_t *now_ms);
void insync_leave(struct node *node);

/* Whether only an election may make it a primary. */
bool insync_is_guarded(const struct node *node);
/* Whether a primary can be sure that its data is current. If not, it will not admit the call. */
bool insync_may_read(const struct call *call);
/* The replicas in its in-sync set, or -1 unless it is an elected primary. */
int insync_replica_count(const struct node *node);

/* Asks for that election, and replies. */
void insync_stand(struct call *call, bool forced);
/* Before it follows another node, with the others frozen. */
void insync_step_down(struct call *call);

/* A primary's dealings with a replica, on that session's lcore. */
void insync_welcome(struct call *call, struct span greeting, struct member_ticket *ticket);
void insync_acknowledged(struct session *session, struct member_ticket *ticket, uint64_t position);
void insync_disconnected(struct session *session, const struct member_ticket *ticket);

/* A replica's link, on its lcore. After a false the link must be given up. */
bool insync_greet(struct node *node, struct buffer *greeting); /* false: there is none to send */
bool insync_may_follow(struct node *node, struct span reply_line);
bool insync_may_discard(struct node *node);
void insync_synchronised(struct node *node);
void insync_noted(struct node *node, struct span note);
bool insync_may_acknowledge(struct node *node);
