/*
 * A data node's part: it stands for election, keeps the in-sync set as a primary, and decides whom
 * to follow as a replica. One thread at a time may call it. After any call the host reads
 * member_outlook(), and obeys it before it sends what the call wrote.
 */
#pragma once

#include "failover/message.h"

/* A lease, and the time that a write waits for replicas that are missing, in ack timeouts. */
#define LEASE_TIMEOUTS 4

/* None of these may call the member. */
struct member_ops {
	/* Stop following, drop all replicas, and call member_promoted(); now or soon. */
	void (*promote)(void *host);
	/*
	 * It no longer leads: close all replicas, and send no reply that is held. Close all clients
	 * too, once the outlook does not say that it is handing over.
	 */
	void (*resign)(void *host);
	/*
	 * Appends a record that changes nothing to the log, and returns the position of its end, or
	 * 0 if this thread cannot.
	 */
	uint64_t (*heartbeat)(void *host);
	void (*notice)(void *host, const char *text);
};

/* What only the host knows. */
struct member_facts {
	bool is_async, is_primary, is_loading, has_data, has_replicas;
	uint64_t offset, priority, timeout_ms;
};

enum member_service {
	SERVICE_OPEN,
	SERVICE_WAIT,
	SERVICE_REFUSED,
};

/* All but the first two are for a node that is guarded and follows no other. */
struct member_outlook {
	bool is_guarded;
	uint64_t data_epoch; /* to keep on disk, for member_create() */
	bool is_leading;
	bool is_fenced;	      /* it must look dead, so that it is replaced */
	bool is_handing_over; /* it has resigned, and keeps its clients waiting until this ends */
	uint64_t confirmed;   /* the log position that every awaited replica has applied */
	uint64_t lease_until_ms; /* until then it may run commands */
	enum member_service without_lease, writes;
	uint64_t epoch, member_count, voter_count;
	uint64_t group;
	bool is_async, is_ready, is_standing;
	bool is_heir;  /* it won its last election as a member of the set */
	uint64_t news; /* rises when it has something to tell the voters */
};

struct member;

/* `expects_voters` holds a primary back from the start, as a `data_epoch` does. */
struct member *member_create(const struct member_ops *ops, void *host, uint64_t seed,
			     uint64_t data_epoch, bool expects_voters);
void member_destroy(struct member *member);
const struct member_outlook *member_outlook(const struct member *member);

/* Before any other call, and then by the time that it returns. */
uint64_t member_tick(struct member *member, const struct member_facts *facts, uint64_t now_ms);
/* Answers a voter. Returns -EPROTO for bytes that no voter of this version sends. */
int member_poll(struct member *member, struct span request, uint64_t now_ms, struct buffer *reply);

/* What a cluster tells a member. */
struct member_shard {
	uint64_t group; /* not 0. A member that is given another forgets all that it knew */
	bool has_stock, never_stands;
	struct roster voters; /* the seats that the record is to list */
};

/* In a cluster the member speaks first, and each voter answers with a poll. */
void member_place(struct member *member, const struct member_shard *shard, uint64_t now_ms);
void member_report(const struct member *member, struct buffer *out);
int member_hear(struct member *member, struct span request, uint64_t now_ms);
/* The newest that it has seen or proposed. */
const struct group_record *member_record(const struct member *member);

/* Whether the host is still to carry out `promote`; if so it leads from this call on. */
bool member_promoted(struct member *member, uint64_t now_ms);
/* The node is about to follow another. */
void member_step_down(struct member *member, uint64_t now_ms);
/* Stands for election. Forced, it needs neither membership nor a majority, only some voter. */
int member_stand(struct member *member, bool forced, uint64_t now_ms);

/* On a primary. The host keeps a ticket with each replica's connection. */
struct member_ticket {
	struct party party;
	uint64_t epoch, lease_ms;
	bool is_briefed; /* the host's own */
};

int member_welcome(struct member *member, struct span greeting, uint64_t now_ms,
		   struct member_ticket *ticket, struct buffer *answer);
void member_acknowledged(struct member *member, const struct member_ticket *ticket,
			 uint64_t position, uint64_t now_ms);
void member_disconnected(struct member *member, const struct member_ticket *ticket,
			 uint64_t now_ms);

/* On a replica, in this order. After a false, the host drops the link and tries again later. */
void member_greet(struct member *member, struct buffer *greeting);
/* The answer is empty if the other node did not understand the greeting. */
bool member_may_follow(struct member *member, struct span answer, uint64_t now_ms);
bool member_may_discard(struct member *member); /* before a full synchronisation */
void member_synchronised(struct member *member, uint64_t now_ms);
/* In a cluster a full copy is whole only with the primary's word on slots, which follows it. */
void member_briefed(struct member *member, uint64_t now_ms);
bool member_may_acknowledge(struct member *member, uint64_t now_ms);
void member_unlinked(struct member *member);
