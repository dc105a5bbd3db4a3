/*
 * Who keeps a slot that two primaries claim. A higher configEpoch does not show that: a source's
 * successor has one, and may not have heard that the slot was handed over. So a primary gives up
 * a slot only to one that says, when asked, that the slot is its own for good.
 */
#include "cluster/lossless/state.h"

#define QUESTION_PERIOD_MS 50
#define GATE_POLL_MS 1
#define DISPUTE_MS 1000

void claims_outbid(struct guard *guard)
{
	uint64_t highest = guard->topology->current_epoch;

	FOR_EACH_PEER(peer, guard->topology)
		highest = MAX(highest, peer->node.config_epoch);
	topology_take_over(guard->topology, highest + 1);
}

static bool is_open(const struct guard *guard, const struct dispute *dispute)
{
	return dispute->seat && guard->topology->now_ms < dispute->until_ms;
}

/* One claimant at a time. The others claim again with their next pings. */
static void contest(struct guard *guard, unsigned slot, uint64_t seat)
{
	struct dispute *contested = &guard->contested;

	if (!is_open(guard, contested)) {
		*contested =
			(struct dispute){ seat, .until_ms = guard->topology->now_ms + DISPUTE_MS };
		guard->ops->summon(guard->host);
	}
	if (contested->seat != seat || slot_map_has(contested->slots, slot))
		return;
	slot_map_set(contested->slots, slot, true);
	contested->question = ++guard->question.number;
}

/* Within a shard the record decides, and its primary takes whatever configEpoch it needs. */
static bool yields_to_sibling(struct guard *guard, const struct contact *claimant)
{
	if (guard->outlook.is_leading)
		guard->must_outbid = true;
	else
		guard->successor = claimant->seat;
	return !guard->outlook.is_leading;
}

bool claims_yield(void *context, unsigned slot, struct cluster_peer *peer)
{
	struct guard *guard = context;
	const struct contact *claimant = contact_of(peer);
	struct dispute *conceded = &guard->conceded;

	if (guard->outlook.is_async)
		return true;
	if (claimant->group == guard->shard.group)
		return yields_to_sibling(guard, claimant);
	/* One that has been replaced has no say. */
	if (record_guards(&guard->record) &&
	    guard->record.primary.seat != contact_of(guard->topology->myself)->seat)
		return true;
	if (!is_open(guard, conceded) || conceded->seat != claimant->seat ||
	    !slot_map_has(conceded->slots, slot)) {
		contest(guard, slot, claimant->seat);
		return false;
	}
	slot_map_set(conceded->slots, slot, false);
	/* Its keys stay, and the mark shows tools that the slot is open. */
	if (slot_map_has(guard->kept, slot))
		topology_mark(guard->topology, slot, NULL, peer);
	return true;
}

/* A replica goes by the record and by its primary. A primary leaves only with nothing to keep. */
bool claims_may_follow(void *context, struct cluster_peer *claimant)
{
	const struct guard *guard = context;
	bool is_sibling = contact_of(claimant)->group == guard->shard.group;

	if (peer_is(guard->topology->myself, CLUSTER_REPLICA))
		return !guard->outlook.is_guarded || (is_sibling && !standing_hears_voters(guard));
	if (guard->outlook.is_async || is_sibling)
		return true;
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		if (guard->topology->importing_from[slot])
			return false;
	return !guard->has_strays && (!guard->outlook.is_guarded || guard->outlook.is_leading);
}

void claims_hear_question(struct guard *guard, struct contact *asker, struct span body)
{
	if (body.len != sizeof(*asker->question) || !guard->is_serving)
		return;
	mem_free(asker->question);
	asker->question = memcpy(mem_alloc(body.len), body.data, body.len);
	guard->ops->summon(guard->host);
}

void claims_hear_statement(struct guard *guard, struct contact *primary, struct span body)
{
	if (body.len != sizeof(*primary->heard) || !primary->is_asked)
		return;
	mem_free(primary->heard);
	primary->heard = memcpy(mem_alloc(body.len), body.data, body.len);
	guard->ops->summon(guard->host);
}

const struct statement *claims_ask(struct guard *guard, const struct contact *node,
				   uint64_t question)
{
	struct contact *primary = shard_primary(guard, node->group);

	if (!primary)
		return NULL;
	primary->is_asked = true;
	return primary->heard && primary->heard->question >= question ? primary->heard : NULL;
}

/* A slot that it is giving away is not its own, unless this node has given it all the keys. */
static bool is_convincing(const struct guard *guard, const struct statement *statement,
			  uint64_t group, unsigned slot)
{
	struct cluster_peer *target = guard->topology->migrating_to[slot];

	return slot_map_has(statement->owned, slot) &&
	       (!slot_map_has(statement->migrating, slot) ||
		(target && contact_of(target)->group == group && !deals_hold_keys(guard, slot)));
}

static void judge(struct guard *guard, const struct statement *statement,
		  const struct contact *primary)
{
	struct topology *topology = guard->topology;

	guard->conceded =
		(struct dispute){ primary->seat, .until_ms = topology->now_ms + DISPUTE_MS };
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		if (!slot_map_has(guard->contested.slots, slot) ||
		    topology->owners[slot] != topology->myself)
			continue;

		bool concedes = is_convincing(guard, statement, primary->group, slot);

		guard->must_outbid |= !concedes;
		slot_map_set(guard->conceded.slots, slot, concedes);
		slot_map_set(guard->kept, slot, deals_hold_keys(guard, slot));
	}
	guard->contested.seat = 0;
	topology_ping(topology, primary->peer);
}

void claims_begin(struct guard *guard)
{
	const struct contact *claimant =
		is_open(guard, &guard->contested) ? contact_at(guard, guard->contested.seat) : NULL;

	FOR_EACH_CONTACT(contact, guard) {
		contact->is_asked = false;
		if (contact->question && guard->keeps_ledger)
			deals_give_back(guard, contact);
	}

	const struct statement *statement =
		claimant ? claims_ask(guard, claimant, guard->contested.question) : NULL;

	if (statement)
		judge(guard, statement, shard_primary(guard, claimant->group));
}

static void draft_statement(struct guard *guard, struct contact *asker)
{
	const struct topology *topology = guard->topology;
	struct statement *statement = asker->owed = mem_zalloc(sizeof(*statement));

	statement->question = asker->question->number;
	memcpy(statement->owned, topology->myself->slots, SLOT_MAP_BYTES);
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		if (topology->migrating_to[slot])
			slot_map_set(statement->migrating, slot, true);
		if (deals_hold_keys(guard, slot))
			slot_map_set(statement->holding, slot, true);
	}
	asker->owed_position = guard->ops->log_end(guard->host);
	asker->owed_epoch = guard->outlook.epoch;
}

void claims_end(struct guard *guard)
{
	guard->has_correspondence = false;
	FOR_EACH_CONTACT(contact, guard) {
		if (contact->question && !contact->owed && guard->is_serving)
			draft_statement(guard, contact);
		mem_free(contact->question);
		contact->question = NULL;
		mem_free(contact->heard);
		contact->heard = NULL;
		guard->has_correspondence |= contact->is_asked || contact->owed;
	}
}

/* Returns whether it is still held. */
static bool release_statement(struct guard *guard, struct contact *asker)
{
	const struct member_outlook *outlook = &guard->outlook;
	bool holds = guard->is_serving && outlook->epoch == asker->owed_epoch;

	if (holds && outlook->is_guarded && outlook->confirmed < asker->owed_position)
		return true;
	if (holds)
		letter_send(guard, asker, LETTER_STATEMENT,
			    (struct span){ (const char *)asker->owed, sizeof(*asker->owed) });
	mem_free(asker->owed);
	asker->owed = NULL;
	return false;
}

static int64_t correspond(struct guard *guard, struct contact *contact)
{
	int64_t now_ms = guard->topology->now_ms;

	if (contact->is_asked && now_ms >= contact->asked_ms + QUESTION_PERIOD_MS) {
		contact->asked_ms = now_ms;
		letter_send(
			guard, contact, LETTER_QUESTION,
			(struct span){ (const char *)&guard->question, sizeof(guard->question) });
	}
	if (contact->owed && release_statement(guard, contact))
		return now_ms + GATE_POLL_MS;
	return contact->is_asked ? contact->asked_ms + QUESTION_PERIOD_MS : INT64_MAX;
}

/* Once in a tick, as two primaries of one shard outbid each other until voters tell one. */
static void outbid_if_due(struct guard *guard)
{
	if (!guard->must_outbid || guard->topology->now_ms < guard->outbid_ms + TOPOLOGY_TICK_MS)
		return;
	guard->must_outbid = false;
	guard->outbid_ms = guard->topology->now_ms;
	if (guard->is_serving || (guard->outlook.is_leading && standing_hears_voters(guard)))
		claims_outbid(guard);
}

int64_t claims_step(struct guard *guard)
{
	int64_t due_ms = INT64_MAX;

	outbid_if_due(guard);
	if (guard->contested.seat && !is_open(guard, &guard->contested)) {
		guard->contested.seat = 0;
		guard->ops->summon(guard->host);
	}
	if (!guard->has_correspondence)
		return due_ms;
	FOR_EACH_CONTACT(contact, guard) {
		int64_t next_ms = correspond(guard, contact);

		due_ms = MIN(due_ms, next_ms);
	}
	return due_ms;
}
