/* A primary's ledger follows its topology, and a successor's topology follows its ledger. */
#include "cluster/lossless/state.h"

/* Longer than a tool takes between clearing a node's marks and its next step. */
#define LINGER_MS 5000

bool deals_hold_keys(const struct guard *guard, unsigned slot)
{
	const struct deal *deal = guard->ledger.deal_of[slot];

	return guard->keeps_ledger && deal &&
	       (deal->transfers.marked || guard->ops->has_keys(guard->host, slot));
}

/* The present primary of the partner's shard. NULL if that node is unknown or of this shard. */
static struct cluster_peer *partner_at(const struct guard *guard, uint64_t seat)
{
	const struct contact *partner = contact_at(guard, seat);

	if (!partner || partner->group == guard->shard.group)
		return NULL;

	const struct contact *primary = shard_primary(guard, partner->group);

	return primary ? primary->peer : partner->peer;
}

static uint64_t renew_partner(const struct guard *guard, uint64_t seat)
{
	struct cluster_peer *partner = partner_at(guard, seat);

	return partner ? contact_of(partner)->seat : seat;
}

/* A mark follows its node's failover, however that was heard of. Returns the seat that it names. */
static uint64_t renew_mark(struct guard *guard, unsigned slot, struct cluster_peer *marked,
			   bool is_outward)
{
	struct cluster_peer *partner = partner_at(guard, contact_of(marked)->seat);

	if (partner && partner != marked)
		topology_mark(guard->topology, slot, is_outward ? partner : NULL,
			      is_outward ? NULL : partner);
	return contact_of(partner ? partner : marked)->seat;
}

/*
 * A migration that ends other than by SETSLOT NODE may leave keys on both sides, as
 * `redis-cli --cluster fix` does for a moment. The owner then waits for its partner's.
 */
static void track_slot(struct guard *guard, unsigned slot)
{
	const struct topology *topology = guard->topology;
	struct ledger *ledger = &guard->ledger;
	struct deal *deal = ledger->deal_of[slot];
	bool is_owned = topology->owners[slot] == topology->myself;
	unsigned returning = ledger_flags(ledger, slot) & DEAL_RETURNING;

	if (deal && deal->flags & DEAL_IMPORTING)
		deal->kept_until_ms = topology->now_ms + LINGER_MS;
	if (topology->migrating_to[slot])
		ledger_set_deal(ledger, slot, DEAL_MIGRATING,
				renew_mark(guard, slot, topology->migrating_to[slot], true));
	else if (topology->importing_from[slot] && !is_owned)
		ledger_set_deal(ledger, slot, DEAL_IMPORTING | returning,
				renew_mark(guard, slot, topology->importing_from[slot], false));
	else if (deal && (is_owned || deals_hold_keys(guard, slot) ||
			  topology->now_ms < deal->kept_until_ms))
		ledger_set_deal(ledger, slot, is_owned ? DEAL_UNSETTLED : returning,
				renew_partner(guard, deal->partner));
	else
		ledger_close_deal(ledger, slot);
}

static void track(struct guard *guard)
{
	const struct topology *topology = guard->topology;
	struct ledger *ledger = &guard->ledger;

	if (!guard->keeps_ledger)
		ledger_clear(ledger);
	guard->keeps_ledger = !guard->outlook.is_async;
	if (!guard->keeps_ledger)
		return;
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		if (topology->migrating_to[slot] || topology->importing_from[slot] ||
		    ledger->deal_of[slot])
			track_slot(guard, slot);
	ledger_set_owned(ledger, topology->myself->slots);
}

static void close_settled(struct guard *guard, unsigned slot)
{
	ledger_close_deal(&guard->ledger, slot);
	ledger_fence(&guard->ledger, slot, guard->ops->clock(guard->host), 0);
}

/* Once the owner hears that no key is here, neither an old ASK nor an old MIGRATE may bring one. */
void deals_give_back(struct guard *guard, const struct contact *owner)
{
	struct ledger *ledger = &guard->ledger;

	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		unsigned flags = ledger_flags(ledger, slot);

		if (!slot_map_has(owner->question->awaited, slot) ||
		    slot_map_has(ledger->owned, slot))
			continue;
		ledger_fence(ledger, slot, guard->ops->clock(guard->host), 0);
		ledger_set_deal(ledger, slot, flags | DEAL_RETURNING,
				flags ? ledger->deal_of[slot]->partner : owner->seat);
		ledger->deal_of[slot]->kept_until_ms = guard->topology->now_ms + LINGER_MS;
		ledger->deal_of[slot]->question = 0;
	}
}

/* What the partner has said since the deal began to wait; NULL if it is yet to. */
static const struct statement *await_partner(struct guard *guard, struct deal *deal,
					     const struct contact *partner)
{
	if (!deal->question) {
		deal->question = ++guard->question.number;
		deal->since = guard->ops->clock(guard->host);
	}
	return claims_ask(guard, partner, deal->question);
}

/*
 * A partner that has been forgotten, or has joined this shard, will send nothing more. But a
 * successor may be yet to meet one that is new.
 */
static void settle(struct guard *guard, struct deal *deal, const struct contact *partner)
{
	if (!partner && guard->topology->now_ms < deal->kept_until_ms)
		return;
	if (partner && partner->group != guard->shard.group) {
		const struct statement *statement = await_partner(guard, deal, partner);

		if (!statement || slot_map_has(statement->holding, deal->slot)) {
			slot_map_set(guard->question.awaited, deal->slot, true);
			return;
		}
	}
	close_settled(guard, deal->slot);
}

/* ASKING counts again once the owner says that it is migrating the slot. */
static void reopen(struct guard *guard, struct deal *deal, const struct contact *partner)
{
	const struct statement *statement = partner ? await_partner(guard, deal, partner) : NULL;

	if (statement && slot_map_has(statement->migrating, deal->slot))
		ledger_set_deal(&guard->ledger, deal->slot, DEAL_IMPORTING, deal->partner);
}

static void review_deals(struct guard *guard)
{
	memset(guard->question.awaited, 0, SLOT_MAP_BYTES);
	guard->has_strays = false;
	for (struct deal *deal = LIST_FIRST(&guard->ledger.deals), *next; deal; deal = next) {
		next = LIST_NEXT(deal, link);
		guard->has_strays |= !slot_map_has(guard->ledger.owned, deal->slot) &&
				     deals_hold_keys(guard, deal->slot);
		if (deal->flags & DEAL_UNSETTLED)
			settle(guard, deal, contact_at(guard, deal->partner));
		else if (deal->flags == (DEAL_IMPORTING | DEAL_RETURNING))
			reopen(guard, deal, contact_at(guard, deal->partner));
	}
}

void guard_attend(struct guard *guard, void *context)
{
	bool is_primary = peer_is(guard->topology->myself, CLUSTER_PRIMARY);

	contacts_survey(guard);
	standing_look(guard);
	guard->keeps_ledger &= is_primary && !guard->outlook.is_async;
	if (is_primary)
		track(guard);
	claims_begin(guard);
	if (guard->keeps_ledger)
		review_deals(guard);
	ledger_commit(&guard->ledger, context);
	claims_end(guard);
}

void guard_slot_assigned(struct guard *guard, void *context, unsigned slot)
{
	guard_attend(guard, context);
	slot_map_set(guard->conceded.slots, slot, false);
	if (!guard->keeps_ledger || !(ledger_flags(&guard->ledger, slot) & DEAL_UNSETTLED))
		return;
	close_settled(guard, slot);
	guard_attend(guard, context);
}

/* What gossip has told this node of its shard may be ahead of what was safe, or behind it. */
static void inherit_slot(struct guard *guard, unsigned slot)
{
	struct topology *topology = guard->topology;
	const struct contact *owner =
		topology->owners[slot] ? topology->owners[slot]->guard_state : NULL;
	const struct deal *deal = guard->ledger.deal_of[slot];
	bool seems_ours = owner && owner->group == guard->shard.group;

	if (guard->keeps_ledger ? slot_map_has(guard->ledger.owned, slot) : seems_ours)
		topology_assign(topology, slot, topology->myself);
	else if (seems_ours)
		topology_assign(topology, slot, deal ? partner_at(guard, deal->partner) : NULL);
}

static void inherit(struct guard *guard)
{
	struct deal *deal;

	/* Only a member of the set is sure to have the whole ledger. */
	guard->keeps_ledger = guard->outlook.is_heir;
	guard->ledger.promoted = guard->ops->clock(guard->host);
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		inherit_slot(guard, slot);
	LIST_FOREACH(deal, &guard->ledger.deals, link) {
		struct cluster_peer *partner =
			guard->keeps_ledger ? partner_at(guard, deal->partner) : NULL;

		deal->question = 0;
		deal->kept_until_ms = guard->topology->now_ms +
				      MAX(LINGER_MS, guard->topology->options.timeout_ms);
		topology_mark(guard->topology, deal->slot,
			      deal->flags & DEAL_MIGRATING ? partner : NULL,
			      deal->flags & DEAL_IMPORTING ? partner : NULL);
	}
	claims_outbid(guard);
}

void guard_promoted(struct guard *guard, void *context)
{
	contacts_survey(guard);
	standing_look(guard);
	if (guard->outlook.is_leading && peer_is(guard->topology->myself, CLUSTER_REPLICA))
		inherit(guard);
	guard_attend(guard, context);
}
