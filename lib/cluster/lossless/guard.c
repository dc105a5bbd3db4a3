/* A guard's life, and its letters. */
#include "cluster/lossless/state.h"

#define FORGERY_LOG_PERIOD_MS 60000

struct own_letter {
	uint64_t type, len;
};

static void send_sealed(struct guard *guard, struct contact *to, const struct seal_peer *echo,
			enum letter_type type, struct span body)
{
	struct topology *topology = guard->topology;
	struct letter letter = { topology->myself->node.id, to->peer->node.id, type, body };
	struct buffer bytes = { 0 };

	seal_write(&guard->seal, echo, &letter, topology->now_ms, &bytes);
	topology_send_module(topology, to->peer, GUARD_MODULE_ID, type, buffer_span(&bytes));
	buffer_free(&bytes);
}

void letter_send(struct guard *guard, struct contact *to, enum letter_type type, struct span body)
{
	if (to->peer == guard->topology->myself) {
		struct own_letter head = { type, body.len };

		buffer_append(&guard->to_self, (struct span){ (const char *)&head, sizeof(head) });
		buffer_append(&guard->to_self, body);
	} else if (to->peer->node.is_shrike) {
		send_sealed(guard, to, &to->seal, type, body);
	}
}

static void deliver(struct guard *guard, struct contact *from, uint64_t type, struct span body)
{
	struct heading heading;

	if (type == LETTER_CLOCK) {
		/* Its last letter was not read. */
		guard->report_ms = from->asked_ms = 0;
	} else if (type == LETTER_QUESTION) {
		claims_hear_question(guard, from, body);
	} else if (type == LETTER_STATEMENT) {
		claims_hear_statement(guard, from, body);
	} else if (body.len >= sizeof(heading)) {
		memcpy(&heading, body.data, sizeof(heading));
		if (type == LETTER_STATUS)
			benches_hear(guard, from, heading, span_skip(body, sizeof(heading)));
		else if (type == LETTER_POLL)
			standing_hear(guard, from, heading, span_skip(body, sizeof(heading)));
	}
}

static void deliver_to_self(struct guard *guard)
{
	struct buffer letters = guard->to_self;
	struct own_letter head;

	guard->to_self = (struct buffer){ 0 };
	for (size_t at = 0; at < letters.len; at += sizeof(head) + head.len) {
		memcpy(&head, letters.data + at, sizeof(head));
		deliver(guard, contact_of(guard->topology->myself), head.type,
			(struct span){ letters.data + at + sizeof(head), head.len });
	}
	buffer_free(&letters);
}

static void report_forgery(struct contact *sender, int64_t now_ms)
{
	if (sender->forged_ms && now_ms - sender->forged_ms < FORGERY_LOG_PERIOD_MS)
		return;
	sender->forged_ms = now_ms;
	logger_print(
		LOGGER_WARNING,
		"Ignoring failover messages from node %s, which lacks this node's password. Give "
		"all nodes one requirepass or one masterauth",
		sender->peer->node.id);
}

static void received(void *context, struct cluster_peer *peer, uint64_t module_id, uint8_t type,
		     struct span payload)
{
	struct guard *guard = context;
	const struct topology *topology = guard->topology;
	struct letter letter = { peer->node.id, topology->myself->node.id, type, payload };
	struct contact *sender = contact_of(peer);
	struct seal_peer seen;

	if (module_id != GUARD_MODULE_ID)
		return;

	enum seal_verdict verdict =
		seal_read(&guard->seal, &sender->seal, &letter, topology->now_ms, &seen);

	if (verdict == SEAL_GOOD)
		deliver(guard, sender, type, letter.body);
	else if (verdict == SEAL_FORGED)
		report_forgery(sender, topology->now_ms);
	else if (type != LETTER_CLOCK)
		send_sealed(guard, sender, &seen, LETTER_CLOCK, SPAN(""));
}

static int64_t step(void *context)
{
	struct guard *guard = context;
	const struct topology *topology = guard->topology;

	if (topology->now_ms >= guard->survey_ms || topology->unpublished ||
	    guard_group(topology) != guard->shard.group)
		contacts_survey(guard);
	deliver_to_self(guard);
	standing_look(guard);

	int64_t report_ms = standing_step(guard), question_ms = claims_step(guard);

	benches_step(guard);
	return guard->to_self.len ? topology->now_ms : MIN(report_ms, question_ms);
}

static bool may_stand(void *context)
{
	return !((const struct guard *)context)->outlook.is_guarded;
}

static void forgetting(UNUSED void *context, struct cluster_peer *peer)
{
	contact_free(peer);
}

struct guard *guard_create(struct topology *topology, const struct guard_host *ops, void *host,
			   uint64_t seed, struct span votes)
{
	static const struct guard_ops hooks = {
		.received = received,
		.step = step,
		.may_stand = may_stand,
		.may_vote = benches_may_vote,
		.yields = claims_yield,
		.may_follow = claims_may_follow,
		.fail_over = standing_fail_over,
		.forgetting = forgetting,
	};
	struct guard *guard = mem_zalloc(sizeof(*guard));

	guard->topology = topology;
	guard->ops = ops;
	guard->host = host;
	guard->random.state = seed;
	guard->seal.boot = random_next(&guard->random) | 1;
	ledger_init(&guard->ledger, ops->log);
	if (!benches_load(guard, votes)) {
		guard_destroy(guard);
		return NULL;
	}
	topology->guard_ops = &hooks;
	topology->guard = guard;
	contacts_survey(guard);
	standing_look(guard);
	return guard;
}

void guard_destroy(struct guard *guard)
{
	guard->topology->guard_ops = NULL;
	FOR_EACH_PEER(peer, guard->topology)
		contact_free(peer);
	benches_free(guard);
	ledger_free(&guard->ledger);
	buffer_free(&guard->to_self);
	mem_free(guard);
}

struct ledger *guard_ledger(struct guard *guard)
{
	return &guard->ledger;
}

void guard_set_keys(struct guard *guard, const struct seal_keys *keys)
{
	guard->seal.keys = *keys;
}
