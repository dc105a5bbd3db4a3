/* What the voters have last said to a member, and what counts as a majority of them. */
#include "failover/member_state.h"

void reports_add(struct member *member, const struct poll *poll, const struct group_record *record,
		 uint64_t now_ms)
{
	unsigned place = 0, oldest = 0;

	for (; place < member->report_count; place++) {
		const struct report *report = &member->reports[place];

		if (report->poll.voter.seat == poll->voter.seat)
			break;
		if (report->heard_ms < member->reports[oldest].heard_ms)
			oldest = place;
	}
	if (place == REPORTS_MAX)
		place = oldest;
	member->report_count = MAX(member->report_count, place + 1);
	member->reports[place] =
		(struct report){ *poll, record->stamp, record->primary.id, now_ms };
}

/* A voter that has lost its state may have forgotten a vote, so it counts only if all agree. */
enum majority reports_majority(const struct member *member, const struct roster *voters,
			       report_test *test, uint64_t now_ms)
{
	unsigned by_id = 0, by_seat = 0;

	for (unsigned i = 0; i < member->report_count; i++) {
		const struct party *voter = &member->reports[i].poll.voter;

		if (!test(member, &member->reports[i], now_ms))
			continue;
		for (unsigned listed = 0; listed < voters->count; listed++) {
			by_id |= (unsigned)(voters->parties[listed].id == voter->id) << listed;
			by_seat |= (unsigned)(voters->parties[listed].seat == voter->seat)
				   << listed;
		}
	}
	if ((unsigned)__builtin_popcount(by_id) > voters->count / 2)
		return MAJORITY_TRUE;
	return by_seat && (unsigned)__builtin_popcount(by_id | by_seat) == voters->count
		       ? MAJORITY_OF_BLANKS
		       : MAJORITY_NONE;
}

struct roster reports_passing(const struct member *member, report_test *test, uint64_t now_ms)
{
	struct roster passing = { 0 };

	for (unsigned i = 0; i < member->report_count; i++) {
		const struct report *report = &member->reports[i];

		if (test(member, report, now_ms) && !roster_has(&passing, report->poll.voter.id))
			roster_add(&passing, report->poll.voter);
	}
	return passing;
}

struct poll reports_summary(const struct member *member, uint64_t now_ms)
{
	struct poll all = { 0 };

	for (unsigned i = 0; i < member->report_count; i++) {
		const struct poll *poll = &member->reports[i].poll;

		if (!report_is_fresh(member, &member->reports[i], now_ms))
			continue;
		all.flags |= poll->flags;
		all.highest_epoch = MAX(all.highest_epoch, poll->highest_epoch);
		all.resigned_epoch = MAX(all.resigned_epoch, poll->resigned_epoch);
		all.successor = MAX(all.successor, poll->successor);
		all.founders = MAX(all.founders, poll->founders);
		all.voter_count = MAX(all.voter_count, poll->voter_count);
		all.node_count = MAX(all.node_count, poll->node_count);
		all.live_node_count = MAX(all.live_node_count, poll->live_node_count);
	}
	return all;
}

static bool has_stored(const struct member *member, const struct report *report,
		       UNUSED uint64_t now_ms)
{
	return report->poll.flags & POLL_STORED && report->primary_id == member->self.id &&
	       stamp_equal(report->stamp, member->newest.stamp);
}

enum majority reports_have_stored(const struct member *member, uint64_t now_ms)
{
	return reports_majority(member, &member->newest.voters, has_stored, now_ms);
}
