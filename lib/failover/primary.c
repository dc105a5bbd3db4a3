/* Serving: heartbeats, the position that is safe, the lease, fencing and handing over. */
#include "failover/member_state.h"

#define HEARTBEATS_PER_LEASE 16
/* A replica gets longer for what is in transit, as if over a slow link. */
#define TRANSIT_BYTES_PER_MS (32 * KIB)
/* Beyond a lease: how long a candidate that has outbid the primary gets to store its record. */
#define OUTBID_GRACE_MS 1000
/* Less than a lease, so that commands wait for a first primary's replicas and are not refused. */
#define FORMING_TIMEOUTS (LEASE_TIMEOUTS - 1)
/* Clients that are closed before the voters name a successor have nowhere to go. */
#define HANDOVER_MS 2000

struct follower *primary_follower(struct member *member, uint64_t id)
{
	for (unsigned i = 0; i < member->follower_count; i++)
		if (member->followers[i].party.id == id)
			return &member->followers[i];
	return NULL;
}

static struct follower *add_follower(struct member *member, struct party party)
{
	if (member->follower_count == FOLLOWERS_MAX)
		return NULL;
	member->followers[member->follower_count] =
		(struct follower){ .party = party, .lease_ms = member_lease_ms(member) };
	member->heartbeat_ms = 0;
	return &member->followers[member->follower_count++];
}

void primary_begin(struct member *member, uint64_t now_ms)
{
	const struct roster *members = &member->stored.members;

	member->is_leading = true;
	member->follower_count = 0;
	member->outlook.confirmed = 0;
	member->unleased_since_ms = member->short_since_ms = member->outbid_since_ms = 0;
	member->drain_until_ms = member->handover_until_ms = member->explain_ms = 0;
	member->forming_until_ms = now_ms + FORMING_TIMEOUTS * member->facts.timeout_ms;
	for (unsigned i = 0; i < members->count; i++)
		if (members->parties[i].id != member->self.id)
			add_follower(member, members->parties[i])->is_awaited = true;
	/* The host has yet to make the log its own. */
	member->heartbeat_ms = now_ms + 1;
}

void primary_resign(struct member *member, const char *reason)
{
	member->is_leading = false;
	member->resigned_epoch = member->stored.stamp.epoch;
	member_notice(member, "No longer the primary: %s", reason);
	member->ops->resign(member->host);
}

bool follower_is_late(const struct member *member, const struct follower *follower, uint64_t now_ms)
{
	uint64_t in_transit = follower->applied ? follower->probe - follower->applied : 0;

	return follower->is_gone ||
	       (follower->probe &&
		now_ms - follower->probe_sent_ms >
			member->facts.timeout_ms + in_transit / TRANSIT_BYTES_PER_MS);
}

/* A replica that has applied a heartbeat did so after it was sent: the lease counts from then. */
static bool send_heartbeat(struct member *member, uint64_t now_ms)
{
	uint64_t shortest_lease_ms = member_lease_ms(member);
	uint64_t position = member->ops->heartbeat(member->host);

	if (!position)
		return false;
	member->heartbeat_position = position;
	for (unsigned i = 0; i < member->follower_count; i++) {
		struct follower *follower = &member->followers[i];

		shortest_lease_ms = MIN(shortest_lease_ms, follower->lease_ms);
		if (follower->is_awaited && !follower->join_position)
			follower->join_position = member->heartbeat_position;
		if (!follower->probe) {
			follower->probe = member->heartbeat_position;
			follower->probe_sent_ms = now_ms;
		}
	}
	member->heartbeat_ms = now_ms + MAX(1, shortest_lease_ms / HEARTBEATS_PER_LEASE);
	return true;
}

static void heed_followers(struct member *member)
{
	uint64_t confirmed = UINT64_MAX, lease_until_ms = UINT64_MAX;

	for (unsigned i = 0; i < member->follower_count; i++) {
		const struct follower *follower = &member->followers[i];

		if (follower->is_awaited) {
			confirmed = MIN(confirmed, follower->applied);
			lease_until_ms = MIN(lease_until_ms, follower->lease_until_ms);
		}
	}
	member->outlook.confirmed = confirmed;
	member->outlook.lease_until_ms = record_is_forming(&member->stored) ? 0 : lease_until_ms;
}

/* For how long the condition has held, by the calls that saw it. */
static uint64_t lasted_ms(uint64_t *since_ms, bool holds, uint64_t now_ms)
{
	if (!holds || !*since_ms)
		*since_ms = holds ? now_ms : 0;
	return holds ? now_ms - *since_ms : 0;
}

static void decide_service(struct member *member, uint64_t now_ms)
{
	struct member_outlook *outlook = &member->outlook;
	uint64_t patience_ms = member_lease_ms(member);
	bool is_short = member->stored.members.count < record_floor(&member->stored);
	bool is_stalled = lasted_ms(&member->unleased_since_ms, now_ms >= outlook->lease_until_ms,
				    now_ms) > patience_ms;

	outlook->without_lease = is_stalled ? SERVICE_REFUSED : SERVICE_WAIT;
	outlook->is_fenced = is_stalled && !reports_majority(member, &member->stored.voters,
							     report_is_fresh, now_ms);
	if (lasted_ms(&member->short_since_ms, is_short, now_ms) > patience_ms)
		outlook->writes = SERVICE_REFUSED;
	else
		outlook->writes = is_short || member->drain_until_ms ? SERVICE_WAIT : SERVICE_OPEN;
}

/* Writes stop, and then one last heartbeat shows when the replicas have the whole log. */
static void hand_over(struct member *member, uint64_t successor, uint64_t now_ms)
{
	if (!member->drain_until_ms) {
		if (successor && successor != member->self.id &&
		    roster_has(&member->newest.members, successor)) {
			member->drain_until_ms = now_ms + member_lease_ms(member);
			member->drain_position = 0;
			member->heartbeat_ms = now_ms + 1;
		}
	} else if (member->drain_position && member->outlook.confirmed >= member->drain_position) {
		member->handover_until_ms = now_ms + HANDOVER_MS;
		primary_resign(member, "it is handing over to a replica");
	} else if (now_ms >= member->drain_until_ms) {
		member->drain_until_ms = 0;
	}
}

void primary_advance(struct member *member, const struct poll *summary, uint64_t now_ms)
{
	if (member->follower_count && now_ms >= member->heartbeat_ms &&
	    !(member->drain_until_ms && member->drain_position) && send_heartbeat(member, now_ms))
		member->drain_position = member->heartbeat_position;
	proposal_advance(member, summary, now_ms);
	heed_followers(member);
	hand_over(member, summary->successor, now_ms);
	decide_service(member, now_ms);

	/* Voters that have promised a later epoch store nothing more of this one. */
	if (lasted_ms(&member->outbid_since_ms, summary->highest_epoch > member->epoch, now_ms) >
		    member_lease_ms(member) + OUTBID_GRACE_MS &&
	    member->stage == STAGE_IDLE && now_ms >= member->rest_until_ms)
		candidate_stand(member, false, now_ms);
}

int member_welcome(struct member *member, struct span greeting, uint64_t now_ms,
		   struct member_ticket *ticket, struct buffer *answer)
{
	struct member_greeting theirs;
	struct member_greeting ours = { .party = member->self,
					.epoch = member->is_leading ? member->epoch : 0,
					.has_data = member->facts.has_data };

	if (!greeting_read(member, greeting, &theirs))
		return -EPROTO;
	*ticket = (struct member_ticket){ theirs.party, ours.epoch, theirs.lease_ms };
	if (!member->newest.stamp.epoch && theirs.has_data && theirs.epoch > member->epoch)
		member->outranked_until_ms = now_ms + UINT64_C(10) * FRESH_MS;
	greeting_write(member, ours, answer);
	return 0;
}

static bool is_current(const struct member *member, const struct member_ticket *ticket)
{
	return member->is_leading && ticket->party.id && ticket->epoch == member->epoch;
}

void member_acknowledged(struct member *member, const struct member_ticket *ticket,
			 uint64_t position, uint64_t now_ms)
{
	if (!is_current(member, ticket))
		return;

	struct follower *follower = primary_follower(member, ticket->party.id);

	if (!follower && !(follower = add_follower(member, ticket->party)))
		return;

	bool answers_probe = follower->probe && position >= follower->probe;

	follower->is_gone = false;
	follower->party = ticket->party;
	follower->lease_ms = ticket->lease_ms;
	follower->applied = MAX(follower->applied, position);
	if (answers_probe) {
		follower->lease_until_ms = follower->probe_sent_ms + ticket->lease_ms;
		follower->probe = 0;
	}
	if (answers_probe || !follower->is_awaited)
		member_advance(member, now_ms);
	else
		heed_followers(member);
}

void member_disconnected(struct member *member, const struct member_ticket *ticket, uint64_t now_ms)
{
	struct follower *follower =
		is_current(member, ticket) ? primary_follower(member, ticket->party.id) : NULL;

	if (follower) {
		follower->is_gone = true;
		member_advance(member, now_ms);
	}
}
