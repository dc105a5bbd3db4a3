/* The inside of a guard. */
#pragma once

#include "cluster/lossless/guard.h"
#include "failover/failover.h"

/* Names the guard's MODULE messages. */
#define GUARD_MODULE_ID UINT64_C(0x536872696b654650)

enum letter_type {
	LETTER_CLOCK = 1, /* no body: it answers a stale letter */
	LETTER_STATUS,	  /* struct heading, and a member's report */
	LETTER_POLL,	  /* struct heading, and a voter's poll */
	LETTER_QUESTION,
	LETTER_STATEMENT,
};

struct heading {
	uint64_t group;
	uint64_t asks_to_lead; /* the member has been sent CLUSTER FAILOVER */
};

struct question {
	uint64_t number;		 /* for the statement to repeat */
	uint8_t awaited[SLOT_MAP_BYTES]; /* slots of the asker's that are unsettled */
};

/* What a primary says of its slots. It is sent only when its successor would say no less. */
struct statement {
	uint64_t question;
	uint8_t owned[SLOT_MAP_BYTES], migrating[SLOT_MAP_BYTES];
	uint8_t holding[SLOT_MAP_BYTES]; /* it has keys there, and a deal */
};

/* What the guard keeps about each node, this one included. */
struct contact {
	struct cluster_peer *peer;
	uint64_t seat, group;
	struct seal_peer seal;
	int64_t forged_ms; /* when that was last logged */

	uint64_t reported_group; /* as a member, to this node's voters */
	int64_t reported_ms;
	int64_t polled_ms; /* as a voter, to this node's member */

	bool is_asked;
	int64_t asked_ms;
	struct statement *heard;
	struct question *question; /* its own, until there is a statement for it */
	struct statement *owed;
	uint64_t owed_position, owed_epoch;
};

/* This node's voter for one shard. */
struct bench {
	struct guard *guard;
	uint64_t group;
	struct voter *voter;
	struct buffer state;
	bool is_unsaved, is_saving, is_hurried;
	int64_t since_ms, heard_ms; /* when it was first and last reported to */
	LIST_ENTRY(bench) link;
};

/* Slots of this node that another shard claims. */
struct dispute {
	uint64_t seat, question; /* the claimant's seat is 0 for none */
	int64_t until_ms;
	uint8_t slots[SLOT_MAP_BYTES];
};

struct guard {
	struct topology *topology;
	const struct guard_host *ops;
	void *host;
	struct random random;
	struct seal seal;
	struct buffer to_self; /* letters, each after its type and length */

	struct member_shard shard;
	unsigned shard_size;
	int64_t survey_ms;

	/* The member, as last seen. */
	struct member_outlook outlook;
	struct group_record record;
	bool is_serving; /* no other node can be its shard's primary */
	uint64_t told_news;
	int64_t report_ms;
	enum failover_mode plan;
	int64_t plan_until_ms;
	bool has_stood;

	LIST_HEAD(, bench) benches;
	bool is_saving;
	unsigned swept_ticks;

	bool has_strays;   /* keys of slots that it does not own */
	bool keeps_ledger; /* it is in step with this primary's topology */
	struct question question;
	struct dispute contested, conceded;
	uint8_t kept[SLOT_MAP_BYTES]; /* conceded slots whose keys are to stay */
	uint64_t successor;	      /* the seat of a node that has taken this one's slots */
	bool must_outbid, has_correspondence;
	int64_t outbid_ms;
	struct ledger ledger;
};

/* Not for nodes in their handshake, which have no contact. */
#define FOR_EACH_CONTACT(item, guard)                                                 \
	FOR_EACH_PEER(item##_peer, (guard)->topology)                                 \
		for (struct contact *item##_once = item##_peer->guard_state, *(item); \
		     ((item) = item##_once); item##_once = NULL)

/* contacts.c */

struct contact *contact_of(struct cluster_peer *peer);
void contact_free(struct cluster_peer *peer);
/* Both return NULL if there is none. */
struct contact *contact_at(const struct guard *guard, uint64_t seat);
struct contact *shard_primary(const struct guard *guard, uint64_t group);
/* Brings the contacts and `shard` up to date with the topology. */
void contacts_survey(struct guard *guard);

/* guard.c */

void letter_send(struct guard *guard, struct contact *to, enum letter_type type, struct span body);

/* standing.c: the node as a member */

/* Tells the member its place, and copies its outlook. */
void standing_look(struct guard *guard);
void standing_hear(struct guard *guard, struct contact *voter, struct heading heading,
		   struct span poll);
/* Whether most voters have lately answered, so that `record` is likely to be the newest. */
bool standing_hears_voters(const struct guard *guard);
int64_t standing_step(struct guard *guard);
bool standing_fail_over(void *guard, enum failover_mode mode);

/* benches.c: the node as a voter */

bool benches_load(struct guard *guard, struct span votes);
void benches_free(struct guard *guard);
void benches_hear(struct guard *guard, struct contact *member, struct heading heading,
		  struct span report);
void benches_step(struct guard *guard);
bool benches_may_vote(void *guard, const struct cluster_peer *candidate);

/* deals.c: the ledger and the topology */

/* For the slots that its question names. */
void deals_give_back(struct guard *guard, const struct contact *owner);
bool deals_hold_keys(const struct guard *guard, unsigned slot);

/* claims.c: what primaries ask each other about slots */

bool claims_yield(void *guard, unsigned slot, struct cluster_peer *claimant);
bool claims_may_follow(void *guard, struct cluster_peer *claimant);
void claims_hear_question(struct guard *guard, struct contact *asker, struct span body);
void claims_hear_statement(struct guard *guard, struct contact *primary, struct span body);
/* The statement of that node's shard that answers this question. If there is none, it is asked. */
const struct statement *claims_ask(struct guard *guard, const struct contact *node,
				   uint64_t question);
/* With the others frozen: before and after the calls of claims_ask(). */
void claims_begin(struct guard *guard);
void claims_end(struct guard *guard);
int64_t claims_step(struct guard *guard);
/* Takes a configEpoch above all others, as a primary, and says so. */
void claims_outbid(struct guard *guard);
