/* Whom a replica may follow, and what its acknowledgements promise. */
#include "failover/member_state.h"

/* Clocks may differ in rate by up to a tenth. */
#define DRIFT_DIVISOR 10

static enum message_kind greeting_kind(const struct member *member)
{
	return member->shard.group ? MESSAGE_SHARD_GREETING : MESSAGE_GREETING;
}

void greeting_write(const struct member *member, struct member_greeting ours, struct buffer *out)
{
	ours.group = member->shard.group;
	message_write(out, greeting_kind(member), &ours, NULL);
}

bool greeting_read(const struct member *member, struct span bytes, struct member_greeting *theirs)
{
	theirs->group = 0;
	if (!message_read(bytes, greeting_kind(member), theirs, NULL))
		return false;
	if (theirs->group != member->shard.group)
		*theirs = (struct member_greeting){ .has_data = theirs->has_data };
	return true;
}

void member_greet(struct member *member, struct buffer *greeting)
{
	struct member_greeting ours = { member->self, member->epoch, member_lease_ms(member),
					member->facts.has_data };

	member->link_lease_ms = ours.lease_ms;
	member->link_party = member->self;
	greeting_write(member, ours, greeting);
}

static bool is_worthy(const struct member *member, const struct member_greeting *primary)
{
	if (primary->epoch < member->epoch)
		return false;
	/* An unelected node may feed a newcomer, which is how voters find it at first boot. */
	return primary->epoch || primary->has_data || !member->facts.has_data;
}

bool member_may_follow(struct member *member, struct span answer, uint64_t now_ms)
{
	struct member_greeting primary;

	if (!greeting_read(member, answer, &primary))
		primary = (struct member_greeting){ .has_data = true };
	if (member->outlook.is_guarded && !is_worthy(member, &primary)) {
		if (!member->has_refused)
			member_notice(
				member,
				"Keeping this node's data until the node that it is to follow is "
				"elected. Only if that one is outside the group, set replica-ack "
				"async");
		member->has_refused = true;
		return false;
	}
	member->has_refused = false;
	member->link_epoch = primary.epoch;
	member->epoch = MAX(member->epoch, primary.epoch);
	member_advance(member, now_ms);
	return true;
}

static bool link_is_current(const struct member *member)
{
	return !member->outlook.is_guarded ||
	       (member->link_epoch == member->epoch && member->link_party.id == member->self.id);
}

bool member_may_discard(struct member *member)
{
	member->is_discarding |= link_is_current(member);
	return link_is_current(member);
}

void member_synchronised(struct member *member, uint64_t now_ms)
{
	member->is_discarding &= member->shard.group && member->link_epoch;
	member->is_copy = true;
	member->data_epoch = member->outlook.is_guarded ? member->link_epoch : 0;
	member_advance(member, now_ms);
}

void member_briefed(struct member *member, uint64_t now_ms)
{
	member->is_discarding = false;
	member_advance(member, now_ms);
}

bool member_may_acknowledge(struct member *member, uint64_t now_ms)
{
	uint64_t lease_ms = member->link_lease_ms;

	/* It greets again once it has a seat, for only there could its loss be seen. */
	if (!link_is_current(member) ||
	    (member->link_epoch && member->link_party.seat != member->self.seat))
		return false;
	if (member->link_epoch) {
		member->promised_epoch = member->link_epoch;
		member->promised_until_ms = MAX(member->promised_until_ms,
						now_ms + lease_ms + lease_ms / DRIFT_DIVISOR + 1);
	}
	return true;
}

void member_unlinked(struct member *member)
{
	if (!member->is_discarding)
		return;
	member->is_discarding = member->is_copy = false;
	member->data_epoch = 0;
	member_take_new_id(member);
}
