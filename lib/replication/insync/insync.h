/* The node's side of lossless failover: it hosts a member of lib/failover, and obeys it. */
#pragma once

#include "dispatch/dispatch.h"
#include "failover/member.h"

extern const struct feature insync_feature;

/* Before the node starts: it has an embedded agent, so it serves only once voters allow it. */
void insync_expect_voters(struct node *node);

/* Whether only an election may make it a primary. */
bool insync_is_guarded(const struct node *node);
/* The replicas in its in-sync set, or -1 unless it is an elected primary. */
int insync_replica_count(const struct node *node);

/* Asks for that election, and replies. */
void insync_stand(struct call *call, bool forced);
/* Before it follows another node, with the others frozen. */
void insync_step_down(struct call *call);

/* A primary's dealings with a replica, on that session's lcore. */
void insync_welcome(struct call *call, struct span greeting, struct member_ticket *ticket);
void insync_acknowledged(struct session *session, const struct member_ticket *ticket,
			 uint64_t position);
void insync_disconnected(struct session *session, const struct member_ticket *ticket);

/* A replica's link, on its lcore. After a false the link must be given up. */
bool insync_greet(struct node *node, struct buffer *greeting); /* false: there is none to send */
bool insync_may_follow(struct node *node, struct span reply_line);
bool insync_may_discard(struct node *node);
void insync_synchronised(struct node *node);
bool insync_may_acknowledge(struct node *node);
