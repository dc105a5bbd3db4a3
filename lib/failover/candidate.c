/* An election: collect votes, outwait the last primary's lease, store a record, then serve. */
#include <inttypes.h>

#include "failover/member_state.h"

#define STAGE_MS 2000
#define REST_MS_MAX 400
/* An epoch won without the listed voters must also pass those that only they have seen. */
#define EPOCH_LEAP 1000

static void enter(struct member *member, enum stage stage, uint64_t now_ms)
{
	member->stage = stage;
	member->stage_until_ms = now_ms + STAGE_MS;
}

static void withdraw(struct member *member, uint64_t now_ms)
{
	member->stage = STAGE_IDLE;
	member->rest_until_ms = now_ms + 1 + random_below(&member->random, REST_MS_MAX);
}

void candidate_stand(struct member *member, bool forced, uint64_t now_ms)
{
	uint64_t highest =
		MAX(MAX(member->epoch, member->standing_epoch),
		    MAX(member->newest.stamp.epoch, reports_summary(member, now_ms).highest_epoch));
	bool founds_again = !member->newest.stamp.epoch && member->data_epoch;

	member->standing_epoch = highest + (forced || founds_again ? EPOCH_LEAP : 1);
	member->is_forced = forced;
	enter(member, STAGE_STANDING, now_ms);
}

static bool nominates(const struct member *member, const struct report *report, uint64_t now_ms)
{
	return report->poll.flags & POLL_NOMINATED && report_is_fresh(member, report, now_ms) &&
	       stamp_equal(report->stamp, member->newest.stamp);
}

static bool nominates_afresh(const struct member *member, const struct report *report,
			     uint64_t now_ms)
{
	return report->poll.flags & POLL_AFRESH && nominates(member, report, now_ms);
}

static bool orders(const struct member *member, const struct report *report, uint64_t now_ms)
{
	return report->poll.flags & POLL_ORDERED && report_is_fresh(member, report, now_ms) &&
	       report->stamp.epoch == member->newest.stamp.epoch;
}

static bool has_voted(const struct member *member, const struct report *report,
		      UNUSED uint64_t now_ms)
{
	return report->poll.vote.epoch == member->standing_epoch &&
	       report->poll.vote.candidate == member->self.id;
}

static bool is_member(const struct member *member)
{
	return roster_has(&member->newest.members, member->self.id);
}

/* A cluster's primary is serving already, and must not hold its clients for a replica's copy. */
static bool may_found(const struct member *member, const struct poll *summary, uint64_t now_ms)
{
	return (!member->shard.group || member->facts.has_replicas || member->outlook.is_guarded) &&
	       !(summary->flags & POLL_STOCK) && now_ms >= member->outranked_until_ms &&
	       reports_passing(member, nominates_afresh, now_ms).count >= summary->founders;
}

static bool is_eligible(const struct member *member, const struct poll *summary, uint64_t now_ms)
{
	if (!member_is_ready(member))
		return false;
	if (!record_guards(&member->newest))
		return summary->flags & POLL_AFRESH && may_found(member, summary, now_ms);
	return is_member(member) ||
	       reports_majority(member, &member->newest.voters, nominates_afresh, now_ms);
}

static bool is_called(const struct member *member, const struct poll *summary, uint64_t now_ms)
{
	return summary->flags & (POLL_NOMINATED | POLL_ORDERED) &&
	       is_eligible(member, summary, now_ms) &&
	       (!record_guards(&member->newest) || reports_passing(member, orders, now_ms).count ||
		reports_majority(member, &member->newest.voters, nominates, now_ms));
}

int member_stand(struct member *member, bool forced, uint64_t now_ms)
{
	if (member->is_leading && !forced)
		return 0;
	if (!member_is_ready(member))
		return -EBUSY;
	if (!reports_passing(member, report_is_fresh, now_ms).count)
		return -ENOTCONN;
	if (!forced && !is_member(member))
		return -EPERM;
	if (forced || member->stage == STAGE_IDLE)
		candidate_stand(member, forced, now_ms);
	member_advance(member, now_ms);
	return 0;
}

/* Only inherited members are known to have the acknowledged writes. */
static void draft_record(struct member *member, const struct poll *summary, uint64_t now_ms)
{
	struct group_record *draft = &member->stored;
	bool inherits = is_member(member) && !member->is_forced;

	member->outlook.is_heir = is_member(member);
	*draft = member->newest;
	member->may_amend = !record_guards(draft);
	if (member->is_forced || !record_guards(draft)) {
		draft->voters = reports_passing(member, report_is_fresh, now_ms);
		draft->group_size = member->is_forced ? MAX(1, summary->live_node_count) : 0;
	}
	if (!inherits)
		draft->members = (struct roster){ 1, { member->self } };
	else if (draft->primary.id != member->self.id && draft->members.count > record_floor(draft))
		roster_remove(&draft->members, draft->primary.id);
	draft->primary = member->self;
	draft->stamp = (struct stamp){ member->standing_epoch, 1 };
}

/* Returns false if it has not won. Otherwise `risk` says why writes may be lost, or is NULL. */
static bool has_won(const struct member *member, const struct poll *summary, uint64_t now_ms,
		    const char **risk)
{
	if (member->is_forced) {
		*risk = "the promotion was forced";
		return member_is_ready(member) &&
		       reports_passing(member, has_voted, now_ms).count >=
			       MAX(1, reports_passing(member, report_is_fresh, now_ms).count);
	}
	if (!is_eligible(member, summary, now_ms))
		return false;
	if (!record_guards(&member->newest)) {
		*risk = member->data_epoch ? "the voters have lost their state" : NULL;
		return reports_passing(member, has_voted, now_ms).count >= summary->founders;
	}

	enum majority majority =
		reports_majority(member, &member->newest.voters, has_voted, now_ms);
	bool has_all = is_member(member) || record_is_forming(&member->newest);

	*risk = !has_all			 ? "every in-sync node has restarted"
		: majority == MAJORITY_OF_BLANKS ? RISK_OF_BLANKS
						 : NULL;
	return majority;
}

static void count_votes(struct member *member, const struct poll *summary, uint64_t now_ms)
{
	const char *risk = NULL;

	if (!has_won(member, summary, now_ms, &risk)) {
		if (summary->highest_epoch > member->standing_epoch)
			withdraw(member, now_ms);
		return;
	}
	if (member->is_leading)
		primary_resign(member, "it has been elected anew");
	if (risk)
		member_notice(member, "Acknowledged writes may be lost: %s", risk);
	member->epoch = member->standing_epoch;
	draft_record(member, summary, now_ms);
	member->stage = STAGE_OUTWAITING;
	member->stage_until_ms = UINT64_MAX;
}

/* Another node has a record in its epoch or a later one, or it has followed such a node. */
static bool is_overtaken(const struct member *member)
{
	if (member->stage >= STAGE_STORING)
		return member->epoch > member->standing_epoch ||
		       !stamp_equal(member->newest.stamp, member->stored.stamp);
	return member->newest.stamp.epoch >= member->standing_epoch ||
	       member->epoch >= member->standing_epoch + (member->stage == STAGE_OUTWAITING);
}

void candidate_advance(struct member *member, const struct poll *summary, uint64_t now_ms)
{
	if (member->stage != STAGE_IDLE &&
	    (is_overtaken(member) || now_ms >= member->stage_until_ms))
		withdraw(member, now_ms);
	if (member->stage == STAGE_IDLE && !member->is_leading && now_ms >= member->rest_until_ms &&
	    is_called(member, summary, now_ms))
		candidate_stand(member, false, now_ms);
	if (member->stage == STAGE_STANDING)
		count_votes(member, summary, now_ms);
	if (member->stage == STAGE_OUTWAITING &&
	    (now_ms >= member->promised_until_ms ||
	     summary->resigned_epoch == member->promised_epoch)) {
		member->newest = member->stored;
		enter(member, STAGE_STORING, now_ms);
	}
	if (member->stage >= STAGE_STORING && member->may_amend &&
	    proposal_add_voter(member, &member->stored.voters, now_ms)) {
		member->may_amend = false;
		member->stored.stamp.version++;
		member->newest = member->stored;
		enter(member, STAGE_STORING, now_ms);
	}
	if (member->stage == STAGE_STORING && reports_have_stored(member, now_ms)) {
		enter(member, STAGE_PROMOTING, now_ms);
		member->ops->promote(member->host);
	}
}

bool member_promoted(struct member *member, uint64_t now_ms)
{
	if (member->stage != STAGE_PROMOTING || is_overtaken(member))
		return false;
	member->stage = STAGE_IDLE;
	member->facts.is_primary = true;
	member->data_epoch = member->epoch;
	member_notice(member, "Elected primary in epoch %" PRIu64 "; the in-sync set has %" PRIu64,
		      member->epoch, member->stored.members.count);
	primary_begin(member, now_ms);
	member_advance(member, now_ms);
	return true;
}
