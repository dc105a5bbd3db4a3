/* How a primary changes its record: one proposal at a time, each stored before the next. */
#include <inttypes.h>

#include "failover/member_state.h"

#define REJOIN_LEASES_MAX 8

static bool is_listed(const struct member *member, uint64_t id)
{
	return roster_has(&member->stored.members, id) || roster_has(&member->newest.members, id);
}

/* A replica is awaited before it is proposed, and until its removal is on a majority. */
static void choose_awaited(struct member *member, uint64_t now_ms)
{
	bool is_short = member->stored.members.count <= record_floor(&member->stored);

	for (unsigned i = member->follower_count; i--;) {
		struct follower *follower = &member->followers[i];
		bool keeps_up = now_ms < follower->lease_until_ms &&
				!follower_is_late(member, follower, now_ms);
		bool may_join = now_ms >= follower->rejoin_ms ||
				(is_short && record_floor(&member->stored) > 1);

		if (!follower->is_awaited)
			follower->join_position = 0;
		follower->is_awaited = is_listed(member, follower->party.id) ||
				       (keeps_up && may_join && follower->party.seat);
		if (follower->is_gone && !follower->is_awaited)
			*follower = member->followers[--member->follower_count];
	}
}

/* Any write that was acknowledged without it is before a heartbeat sent since it is awaited. */
static bool has_caught_up(const struct follower *follower)
{
	return follower->is_awaited && follower->join_position &&
	       follower->applied >= follower->join_position;
}

static bool change_members(struct member *member, struct group_record *next, uint64_t now_ms)
{
	bool changed = false;

	for (unsigned i = 0; i < member->follower_count; i++) {
		const struct follower *follower = &member->followers[i];

		if (has_caught_up(follower) && !roster_has(&next->members, follower->party.id))
			changed |= roster_add(&next->members, follower->party);
	}
	for (unsigned i = 0; i < member->follower_count; i++) {
		struct follower *follower = &member->followers[i];

		if (next->members.count <= record_floor(next) ||
		    !roster_has(&next->members, follower->party.id) ||
		    !follower_is_late(member, follower, now_ms))
			continue;
		roster_remove(&next->members, follower->party.id);
		follower->removals = MIN(follower->removals + 1, REJOIN_LEASES_MAX);
		follower->rejoin_ms = now_ms + follower->removals * member_lease_ms(member);
		changed = true;
	}
	return changed;
}

static bool is_wanted(const struct member *member, struct party voter)
{
	return !member->shard.group || roster_has_seat(&member->shard.voters, voter.seat);
}

/* A cluster's voter that is no longer chosen goes once its successor is listed. */
static bool may_retire(const struct member *member, const struct roster *voters, struct party voter,
		       uint64_t now_ms)
{
	struct roster rest = *voters;

	roster_remove(&rest, voter.id);
	return !is_wanted(member, voter) && voters->count > member->shard.voters.count &&
	       reports_majority(member, &rest, report_is_fresh, now_ms) == MAJORITY_TRUE;
}

bool proposal_add_voter(const struct member *member, struct roster *voters, uint64_t now_ms)
{
	struct roster present = reports_passing(member, report_is_fresh, now_ms);

	for (unsigned i = 0; i < present.count; i++)
		if (!roster_has(voters, present.parties[i].id) &&
		    is_wanted(member, present.parties[i]) && roster_add(voters, present.parties[i]))
			return true;
	return false;
}

/*
 * One voter at a time, so that any majority of the old list meets any majority of the new. A silent
 * one stays until another takes its seat, or the others have all forgotten it.
 */
static bool change_voters(const struct member *member, const struct poll *summary,
			  struct roster *voters, uint64_t now_ms)
{
	struct roster present = reports_passing(member, report_is_fresh, now_ms);

	if (proposal_add_voter(member, voters, now_ms))
		return true;
	for (unsigned i = 0; i < voters->count; i++) {
		struct party voter = voters->parties[i];
		bool is_silent = !roster_has(&present, voter.id);
		bool is_forgotten = member->shard.group
					    ? may_retire(member, voters, voter, now_ms)
					    : is_silent && present.count >= 2 &&
						      summary->voter_count <= present.count;

		if (is_forgotten || (is_silent && roster_has_seat(&present, voter.seat))) {
			roster_remove(voters, voter.id);
			return true;
		}
	}
	return false;
}

static uint64_t choose_group_size(const struct member *member, const struct poll *summary,
				  const struct group_record *next, uint64_t now_ms)
{
	if (record_is_forming(next) && now_ms < member->forming_until_ms &&
	    next->members.count < MAX(2, summary->node_count))
		return 0;
	/* A node that has died counts until every voter has forgotten it. */
	return MAX(MAX(1, summary->live_node_count), MIN(next->group_size, summary->node_count));
}

static void propose(struct member *member, const struct poll *summary, uint64_t now_ms)
{
	struct group_record next = member->stored;

	next.group_size = choose_group_size(member, summary, &next, now_ms);

	bool changed = change_members(member, &next, now_ms);

	if (record_is_forming(&next))
		next.group_size = choose_group_size(member, summary, &next, now_ms);
	changed |= change_voters(member, summary, &next.voters, now_ms);
	if (changed || next.group_size != member->stored.group_size) {
		next.stamp.version++;
		member->newest = next;
	}
}

/* The answer to a voter's first poll lists it, so it counts even if the primary dies right then. */
static void amend(struct member *member, uint64_t now_ms)
{
	if (member->newest.voters.count == member->stored.voters.count &&
	    proposal_add_voter(member, &member->newest.voters, now_ms))
		member->newest.stamp.version++;
}

void proposal_advance(struct member *member, const struct poll *summary, uint64_t now_ms)
{
	bool is_pending = !stamp_equal(member->newest.stamp, member->stored.stamp);
	enum majority majority = is_pending ? reports_have_stored(member, now_ms) : MAJORITY_NONE;

	/* They may have forgotten electing a candidate that is yet to store its record. */
	if (majority == MAJORITY_OF_BLANKS)
		member_notice(member, "Acknowledged writes may be lost: %s", RISK_OF_BLANKS);
	if (majority) {
		if (member->newest.group_size &&
		    member->newest.members.count != member->stored.members.count)
			member_notice(member,
				      "The in-sync set has %" PRIu64 " of %" PRIu64 " nodes",
				      member->newest.members.count, member->newest.group_size);
		member->stored = member->newest;
		is_pending = false;
	}
	choose_awaited(member, now_ms);
	if (!reports_majority(member, &member->stored.voters, report_is_fresh, now_ms))
		return;
	if (is_pending)
		amend(member, now_ms);
	else
		propose(member, summary, now_ms);
}
