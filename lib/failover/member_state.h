/* The inside of a member. */
#pragma once

#include "failover/member.h"

#define REPORTS_MAX (2 * ROSTER_MAX)
#define FOLLOWERS_MAX (2 * ROSTER_MAX)

/* The last poll from a voter's seat. */
struct report {
	struct poll poll;
	struct stamp stamp; /* of its record */
	uint64_t primary_id, heard_ms;
};

/* A replica that is in the set, or has acknowledged something in this epoch. */
struct follower {
	struct party party;
	uint64_t applied;
	uint64_t join_position;	       /* the first heartbeat since it has been awaited, or 0 */
	uint64_t probe, probe_sent_ms; /* the heartbeat that it owes; `probe` is 0 for none */
	uint64_t lease_ms, lease_until_ms;
	uint64_t rejoin_ms, removals;
	bool is_gone;
	bool is_awaited; /* it is in the stored set or the proposed one, or about to be */
};

enum stage {
	STAGE_IDLE,
	STAGE_STANDING,	  /* collecting votes */
	STAGE_OUTWAITING, /* the lease that it gave the last primary */
	STAGE_STORING,	  /* its first record, on a majority */
	STAGE_PROMOTING,  /* waiting for the host */
};

struct member {
	const struct member_ops *ops;
	void *host;
	struct random random;
	struct member_facts facts;
	struct member_shard shard; /* zeroed outside a cluster */
	struct member_outlook outlook;
	struct {
		struct status status;
		struct stamp stamp;
	} gist; /* of its status, as of the last news */

	struct party self;
	bool expects_voters;
	uint64_t epoch; /* the highest that it has followed or won */
	uint64_t data_epoch, resigned_epoch;
	struct group_record newest; /* seen or proposed */
	struct report reports[REPORTS_MAX];
	unsigned report_count;
	uint64_t explain_ms;

	/* As a replica. */
	struct party link_party; /* as which it has greeted */
	uint64_t link_epoch, link_lease_ms;
	uint64_t promised_epoch, promised_until_ms; /* the lease that it has given */
	bool is_discarding, is_copy, has_refused;

	/* As a candidate. */
	enum stage stage;
	uint64_t standing_epoch, stage_until_ms, rest_until_ms;
	uint64_t outranked_until_ms; /* a replica has data of a group that no voter knows */
	bool is_forced;
	bool may_amend; /* its record inherits no voters, and so may take one more before it is
			   stored */

	/* As a primary. `newest` is its proposal while that is after `stored`. */
	bool is_leading;
	struct group_record stored; /* on a majority; for a candidate, what it will propose */
	struct follower followers[FOLLOWERS_MAX];
	unsigned follower_count;
	uint64_t heartbeat_ms, heartbeat_position;
	uint64_t unleased_since_ms, short_since_ms, outbid_since_ms; /* 0 while it is not so */
	uint64_t forming_until_ms, drain_until_ms, drain_position, handover_until_ms;
};

static inline uint64_t member_lease_ms(const struct member *member)
{
	return LEASE_TIMEOUTS * member->facts.timeout_ms;
}

static inline bool member_is_async(const struct member *member)
{
	return member->facts.is_async || member->shard.has_stock;
}

static inline bool member_is_ready(const struct member *member)
{
	return !member->is_discarding && !member->facts.is_loading;
}

void member_notice(struct member *member, const char *format, ...) PRINTF_LIKE(2);
/* Takes every step that is due, and brings the outlook up to date. */
void member_advance(struct member *member, uint64_t now_ms);
struct status member_status(const struct member *member);
/* It can no longer be counted on for the writes that it has acknowledged. */
void member_take_new_id(struct member *member);

typedef bool report_test(const struct member *member, const struct report *report, uint64_t now_ms);

static inline bool report_is_fresh(UNUSED const struct member *member, const struct report *report,
				   uint64_t now_ms)
{
	return now_ms < report->heard_ms + FRESH_MS;
}

#define RISK_OF_BLANKS "most voters have lost their state"

enum majority {
	MAJORITY_NONE,
	MAJORITY_OF_BLANKS, /* only with voters that have lost their state */
	MAJORITY_TRUE,
};

void reports_add(struct member *member, const struct poll *poll, const struct group_record *record,
		 uint64_t now_ms);
enum majority reports_majority(const struct member *member, const struct roster *voters,
			       report_test *test, uint64_t now_ms);
/* The voters, listed or not, that pass. */
struct roster reports_passing(const struct member *member, report_test *test, uint64_t now_ms);
/* Of fresh reports: any one's flags, and the highest of each number. */
struct poll reports_summary(const struct member *member, uint64_t now_ms);
/* Whether `newest` is the member's own, and on a majority. */
enum majority reports_have_stored(const struct member *member, uint64_t now_ms);

void greeting_write(const struct member *member, struct member_greeting ours, struct buffer *out);
/* A node of another shard is taken for one that has no id and leads no epoch. */
bool greeting_read(const struct member *member, struct span bytes, struct member_greeting *theirs);

void candidate_stand(struct member *member, bool forced, uint64_t now_ms);
void candidate_advance(struct member *member, const struct poll *summary, uint64_t now_ms);

void primary_begin(struct member *member, uint64_t now_ms);
void primary_advance(struct member *member, const struct poll *summary, uint64_t now_ms);
void primary_resign(struct member *member, const char *reason);
struct follower *primary_follower(struct member *member, uint64_t id);
bool follower_is_late(const struct member *member, const struct follower *follower,
		      uint64_t now_ms);

/* Adds one voter that is in touch and not on the list. False if there is none. */
bool proposal_add_voter(const struct member *member, struct roster *voters, uint64_t now_ms);
/* Notes that a proposal has been stored, and makes the next. */
void proposal_advance(struct member *member, const struct poll *summary, uint64_t now_ms);
