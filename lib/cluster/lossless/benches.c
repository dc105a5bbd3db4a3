/* The node as a voter, for each shard whose members report to it. */
#include "cluster/lossless/state.h"

/* A voter that is dropped and needed again is a new one, as if it had lost its state. */
#define UNUSED_MS 60000
#define VOTES_MAGIC "shrike votes 1\n"

/* The file is VOTES_MAGIC, and for each voter one of these and then its state. */
struct saved_bench {
	uint64_t group, len;
};

static void store(void *host, struct span state)
{
	struct bench *bench = host;

	bench->state.len = 0;
	buffer_append(&bench->state, state);
	bench->is_unsaved = true;
}

static void hurry(void *host)
{
	((struct bench *)host)->is_hurried = true;
}

static void notice(void *host, const char *text)
{
	const struct bench *bench = host;
	const struct contact *primary = shard_primary(bench->guard, bench->group);

	logger_print(LOGGER_NOTICE, "Shard of node %s: %s", primary ? primary->peer->node.id : "?",
		     text);
}

static struct bench *bench_create(struct guard *guard, uint64_t group, struct span state)
{
	static const struct voter_ops ops = { store, hurry, notice };
	struct bench *bench = mem_zalloc(sizeof(*bench));

	bench->voter = voter_create(&ops, bench, state, random_next(&guard->random));
	if (!bench->voter) {
		mem_free(bench);
		return NULL;
	}
	bench->guard = guard;
	bench->group = group;
	bench->heard_ms = guard->topology->now_ms;
	buffer_append(&bench->state, state);
	LIST_INSERT_HEAD(&guard->benches, bench, link);
	return bench;
}

static void bench_destroy(struct bench *bench)
{
	LIST_REMOVE(bench, link);
	voter_destroy(bench->voter);
	buffer_free(&bench->state);
	mem_free(bench);
}

static struct bench *bench_for(const struct guard *guard, uint64_t group)
{
	struct bench *bench;

	LIST_FOREACH(bench, &guard->benches, link)
		if (bench->group == group)
			break;
	return bench;
}

bool benches_load(struct guard *guard, struct span votes)
{
	struct span magic = SPAN(VOTES_MAGIC);
	struct saved_bench saved;

	if (!votes.len)
		return true;
	if (votes.len < magic.len || memcmp(votes.data, magic.data, magic.len) != 0)
		return false;
	for (votes = span_skip(votes, magic.len); votes.len; votes = span_skip(votes, saved.len)) {
		if (votes.len < sizeof(saved))
			return false;
		memcpy(&saved, votes.data, sizeof(saved));
		votes = span_skip(votes, sizeof(saved));
		if (saved.len > votes.len ||
		    !bench_create(guard, saved.group, (struct span){ votes.data, saved.len }))
			return false;
	}
	return true;
}

void benches_free(struct guard *guard)
{
	for (struct bench *bench = LIST_FIRST(&guard->benches), *next; bench; bench = next) {
		next = LIST_NEXT(bench, link);
		bench_destroy(bench);
	}
}

/* One write serves every voter that has changed since the last. */
static void save(struct guard *guard)
{
	struct buffer votes = { 0 };
	struct bench *bench;

	buffer_append(&votes, SPAN(VOTES_MAGIC));
	LIST_FOREACH(bench, &guard->benches, link) {
		struct saved_bench saved = { bench->group, bench->state.len };

		bench->is_saving = bench->is_unsaved;
		bench->is_unsaved = false;
		buffer_append(&votes, (struct span){ (const char *)&saved, sizeof(saved) });
		buffer_append(&votes, buffer_span(&bench->state));
	}
	guard->is_saving = true;
	guard->ops->store(guard->host, buffer_span(&votes));
	buffer_free(&votes);
}

void guard_stored(struct guard *guard)
{
	struct bench *bench;

	guard->is_saving = false;
	LIST_FOREACH(bench, &guard->benches, link) {
		if (bench->is_saving)
			voter_stored(bench->voter);
		bench->is_saving = false;
	}
}

static bool has_reported(const struct bench *bench, const struct contact *contact,
			 int64_t within_ms)
{
	return contact && contact->reported_group == bench->group &&
	       bench->guard->topology->now_ms - contact->reported_ms < within_ms;
}

/* A majority must nominate, so this voter's own suspicion is enough. */
static bool is_down(const struct bench *bench, const struct contact *primary)
{
	const struct topology *topology = bench->guard->topology;
	int64_t timeout_ms = MAX(topology->options.timeout_ms, FRESH_MS);

	return (primary && peer_is(primary->peer, CLUSTER_FAILED)) ||
	       (topology->now_ms - bench->since_ms >= timeout_ms &&
		!has_reported(bench, primary, timeout_ms));
}

static void observe(struct bench *bench)
{
	const struct guard *guard = bench->guard;
	const struct contact *primary = shard_primary(guard, bench->group);
	struct voter_view view = {
		.own_address = guard->topology->myself->node.id,
		.primary = primary ? primary->peer->node.id : "",
		.primary_down = is_down(bench, primary),
		.stock = guard->shard.has_stock,
		.in_cluster = true,
		.voter_count = guard->shard.voters.count,
	};

	FOR_EACH_CONTACT(contact, guard)
		view.node_count += contact->group == bench->group;
	voter_observe(bench->voter, &view, guard->topology->now_ms);
}

static void poll_member(struct bench *bench, struct contact *member)
{
	struct heading heading = { bench->group };
	struct buffer body = { 0 };

	buffer_append(&body, (struct span){ (const char *)&heading, sizeof(heading) });
	voter_request(bench->voter, member->peer->node.id, bench->guard->topology->now_ms, &body);
	letter_send(bench->guard, member, LETTER_POLL, buffer_span(&body));
	buffer_free(&body);
}

void benches_hear(struct guard *guard, struct contact *member, struct heading heading,
		  struct span report)
{
	int64_t now_ms = guard->topology->now_ms;
	struct bench *bench = bench_for(guard, heading.group);

	if (!bench && heading.group == member->group)
		bench = bench_create(guard, heading.group, SPAN(""));
	if (!bench || voter_reply(bench->voter, member->peer->node.id, report, now_ms))
		return;
	/* If it has heard no member for a while, the fault may have been its own. */
	if (!bench->since_ms || now_ms - bench->heard_ms > SEAL_WINDOW_MS)
		bench->since_ms = now_ms;
	bench->heard_ms = member->reported_ms = now_ms;
	member->reported_group = heading.group;
	observe(bench);
	if (heading.asks_to_lead && voter_primary(bench->voter, now_ms))
		voter_promote(bench->voter, member->peer->node.id, now_ms);
	if (!bench->is_hurried)
		poll_member(bench, member);
}

static bool is_abandoned(const struct bench *bench)
{
	if (bench->guard->topology->now_ms - bench->heard_ms < UNUSED_MS)
		return false;
	FOR_EACH_CONTACT(contact, bench->guard)
		if (contact->group == bench->group)
			return false;
	return true;
}

static void poll_members(struct bench *bench)
{
	bench->is_hurried = false;
	FOR_EACH_CONTACT(contact, bench->guard)
		if (has_reported(bench, contact, FRESH_MS))
			poll_member(bench, contact);
}

void benches_step(struct guard *guard)
{
	bool is_unsaved = false, sweeps = guard->topology->ticks != guard->swept_ticks;

	guard->swept_ticks = guard->topology->ticks;
	for (struct bench *bench = LIST_FIRST(&guard->benches), *next; bench; bench = next) {
		next = LIST_NEXT(bench, link);
		is_unsaved |= bench->is_unsaved;
		if (bench->is_hurried)
			poll_members(bench);
		else if (sweeps && is_abandoned(bench))
			bench_destroy(bench);
	}
	if (is_unsaved && !guard->is_saving)
		save(guard);
}

bool benches_may_vote(void *context, const struct cluster_peer *candidate)
{
	const struct guard *guard = context;
	const struct bench *bench = bench_for(guard, seat_of(candidate->node.shard_id));

	/* One that is no longer reported to may have missed the end of the guarantee. */
	return guard->shard.has_stock || !bench || !voter_guards(bench->voter) ||
	       guard->topology->now_ms - bench->heard_ms >= FRESH_MS;
}
