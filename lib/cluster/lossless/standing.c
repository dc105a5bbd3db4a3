/* The node as a member of its shard's group: its reports, CLUSTER FAILOVER, and whom it follows. */
#include "cluster/lossless/state.h"

/* Two of these are within FRESH_MS. News does not wait for it. */
#define REPORT_PERIOD_MS 200
/* How long CLUSTER FAILOVER keeps trying, as in Redis. */
#define PLAN_MS 5000

static void copy_outlook(struct guard *guard, const struct member *member, uint64_t now_ms)
{
	const struct member_outlook *outlook = member_outlook(member);
	const struct group_record *record = member_record(member);

	if (outlook->is_async != guard->outlook.is_async)
		guard->ops->summon(guard->host);
	if (outlook->is_leading || outlook->group != guard->outlook.group ||
	    (record->primary.id != guard->record.primary.id && !outlook->is_standing))
		guard->plan_until_ms = 0;
	guard->outlook = *outlook;
	guard->record = *record;
	guard->is_serving =
		peer_is(guard->topology->myself, CLUSTER_PRIMARY) && outlook->is_ready &&
		(!outlook->is_guarded || (outlook->is_leading && now_ms < outlook->lease_until_ms));
}

void standing_look(struct guard *guard)
{
	uint64_t now_ms;
	struct member *member = guard->ops->enter(guard->host, &now_ms);

	member_place(member, &guard->shard, now_ms);
	copy_outlook(guard, member, now_ms);
	guard->ops->leave(guard->host);
}

void standing_hear(struct guard *guard, struct contact *voter, struct heading heading,
		   struct span poll)
{
	uint64_t now_ms;
	struct member *member = guard->ops->enter(guard->host, &now_ms);

	if (heading.group == member_outlook(member)->group &&
	    member_hear(member, poll, now_ms) == 0)
		voter->polled_ms = guard->topology->now_ms;
	guard->ops->leave(guard->host);
}

bool standing_fail_over(void *context, enum failover_mode mode)
{
	struct guard *guard = context;

	standing_look(guard);
	if (!guard->outlook.is_guarded)
		return false;
	guard->plan = mode;
	guard->has_stood = false;
	guard->plan_until_ms = guard->topology->now_ms + PLAN_MS;
	guard->report_ms = 0;
	return true;
}

static bool plans(const struct guard *guard, enum failover_mode mode)
{
	return guard->topology->now_ms < guard->plan_until_ms && guard->plan == mode;
}

bool standing_hears_voters(const struct guard *guard)
{
	unsigned heard = 0;

	FOR_EACH_CONTACT(contact, guard)
		heard += roster_has_seat(&guard->shard.voters, contact->seat) &&
			 contact->polled_ms &&
			 guard->topology->now_ms - contact->polled_ms < FRESH_MS;
	return heard > guard->shard.voters.count / 2;
}

/* While its primary lives, a node that is outside the set can still catch up and lose nothing. */
static bool must_force(const struct guard *guard)
{
	const struct cluster_peer *primary = guard->topology->myself->primary;

	return primary && peer_is(primary, CLUSTER_SUSPECTED | CLUSTER_FAILED) &&
	       standing_hears_voters(guard);
}

/* FORCE loses nothing on a member of the set, and needs a majority on any node, as in Redis. */
static void stand_as_told(struct guard *guard)
{
	bool takes_over = plans(guard, FAILOVER_TAKEOVER);

	if (guard->outlook.is_standing || !(takes_over || plans(guard, FAILOVER_FORCE)))
		return;

	uint64_t now_ms;
	struct member *member = guard->ops->enter(guard->host, &now_ms);
	int result = member_stand(member, takes_over, now_ms);

	/* An order that could lose nothing when it was given must not come to. */
	guard->has_stood |= !result;
	if (result == -EPERM && !guard->has_stood && must_force(guard))
		member_stand(member, true, now_ms);
	copy_outlook(guard, member, now_ms);
	guard->ops->leave(guard->host);
}

/* A node that takes over may be the only voter that is left to it. */
static bool is_voter(const struct guard *guard, const struct contact *contact)
{
	return roster_has_seat(&guard->shard.voters, contact->seat) ||
	       roster_has_seat(&guard->record.voters, contact->seat) ||
	       (contact->peer == guard->topology->myself && plans(guard, FAILOVER_TAKEOVER));
}

static void report(struct guard *guard)
{
	struct heading heading = { guard->outlook.group, plans(guard, FAILOVER_PLANNED) };
	struct buffer body = { 0 };
	uint64_t now_ms;

	buffer_append(&body, (struct span){ (const char *)&heading, sizeof(heading) });

	const struct member *member = guard->ops->enter(guard->host, &now_ms);

	member_report(member, &body);
	copy_outlook(guard, member, now_ms);
	guard->ops->leave(guard->host);
	guard->told_news = guard->outlook.news;
	guard->report_ms = guard->topology->now_ms + REPORT_PERIOD_MS;
	FOR_EACH_CONTACT(contact, guard)
		if (is_voter(guard, contact))
			letter_send(guard, contact, LETTER_STATUS, buffer_span(&body));
	buffer_free(&body);
}

/*
 * The record says whom to follow. Gossip would show only who claims slots with the highest
 * configEpoch, which may be a primary that has been replaced, and a shard may have no slot.
 */
static struct cluster_peer *primary_to_follow(const struct guard *guard)
{
	const struct cluster_peer *myself = guard->topology->myself;
	const struct contact *elected =
		contact_at(guard, guard->successor ? guard->successor : guard->record.primary.seat);

	if (guard->successor || !elected)
		return elected ? elected->peer : NULL;
	if (elected->peer == myself || guard->outlook.is_standing || !standing_hears_voters(guard))
		return NULL;
	if (elected->group == guard->shard.group)
		return peer_is(elected->peer, CLUSTER_PRIMARY) ? elected->peer : NULL;
	/* The shard has given up its last slot and joined another, while this node was away. */
	elected = shard_primary(guard, elected->group);
	return elected && peer_is(myself, CLUSTER_PRIMARY) && !myself->node.slot_count
		       ? elected->peer
		       : NULL;
}

int64_t standing_step(struct guard *guard)
{
	struct cluster_peer *primary = guard->outlook.is_guarded && !guard->outlook.is_leading
					       ? primary_to_follow(guard)
					       : NULL;

	if (primary && primary != guard->topology->myself)
		topology_follow(guard->topology, primary);
	guard->successor = 0;
	if (!guard->outlook.is_guarded && guard->shard_size < 2)
		return INT64_MAX;
	stand_as_told(guard);
	if (guard->topology->now_ms >= guard->report_ms || guard->told_news != guard->outlook.news)
		report(guard);
	return guard->report_ms;
}
