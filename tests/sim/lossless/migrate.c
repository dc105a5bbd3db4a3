/* MIGRATE, on its source and on its target. Each has a connection of its own. */
#include "run.h"

#define TIMEOUT_MS 300
#define STRAY_MS_MAX 3000

static void finish(struct node *source, bool succeeded)
{
	node_reply(source, (struct held){ .run = tool_answered,
					  .link = source->move.order,
					  .value = succeeded });
	source->move.order = 0;
}

/* `keys` are those that the target has restored, and `doubts` those that it has not discarded. */
static void replied(struct node *source, const struct event *event)
{
	const struct move *move = &source->move;
	struct ledger *ledger = guard_ledger(source->guard);
	unsigned present = node_keys(source, move->slot);

	if (!move->order || move->connection != event->link || !node_may_write(source))
		return;
	FOR_EACH_KEY(key, move->keys & (event->keys | ~event->doubts))
		ledger_resolve(ledger, source, move->slot, KEY_NAME(key), event->keys >> key & 1);
	FOR_EACH_KEY(key, event->keys)
		node_append(source)->values[key] = 0;
	run_trace(source, "has moved keys %x", event->keys);
	finish(source, event->keys == (move->keys & present) && !event->doubts);
	run_tempt_fate(source, event->from);
}

static void take_key(struct node *target, const struct event *event, unsigned key,
		     struct held *reply)
{
	const struct topology *topology = topology_of(target);
	struct ledger *ledger = guard_ledger(target->guard);
	unsigned slot = KEY_SLOT(key), bit = 1U << key;
	bool is_open =
		topology->importing_from[slot] || ledger_flags(ledger, slot) & DEAL_UNSETTLED;

	if (!is_open &&
	    (topology->owners[slot] != topology->myself || topology->migrating_to[slot]))
		return;
	if (!ledger_takes(ledger, target, slot, KEY_NAME(key), node_keys(target, slot) & bit)) {
		reply->doubts &= ~bit;
		reply->keys |= event->values[key] ? bit : 0;
		return;
	}
	if (event->doubts & bit && is_open) {
		ledger_fence(ledger, slot, ++target->run->serial, event->link);
		node_append(target)->values[key] = 0;
		reply->doubts &= ~bit;
		target->run->totals.discards++;
	}
	if (event->values[key] && (event->value || !(node_keys(target, slot) & bit))) {
		node_append(target)->values[key] = event->values[key];
		reply->keys |= bit;
	}
}

static void arrived(struct node *target, const struct event *event)
{
	struct held reply = {
		.run = replied, .to = event->from, .link = event->link, .doubts = event->doubts
	};
	unsigned slot = KEY_SLOT(__builtin_ctz(event->keys));

	if (!node_may_write(target) || !topology_of(target)->up ||
	    (target->move.order && target->move.slot == slot) ||
	    ledger_is_fenced(guard_ledger(target->guard), slot, event->link, event->link))
		return;
	run_trace(target, "is sent keys %x, doubting %x", event->keys, event->doubts);
	FOR_EACH_KEY(key, event->keys)
		take_key(target, event, key, &reply);
	node_reply(target, reply);
	run_tempt_fate(target, event->from);
}

/* Now and then the keys arrive long after the source has given up. */
static void send_keys(struct node *source)
{
	struct move *move = &source->move;
	struct run *run = source->run;
	struct event *event =
		run->has_faults && !run_roll(run, 8)
			? event_later(run, move->target, (int64_t)run_roll(run, STRAY_MS_MAX),
				      arrived, SPAN(""))
			: event_send(source, move->target, arrived, SPAN(""));

	event->from = source;
	event->link = move->connection;
	event->value = move->replaces;
	event->keys = move->keys;
	event->doubts = move->doubts;
	memcpy(event->values, entry_at(run, source->head)->values, sizeof(event->values));
	move->is_sent = true;
}

void migrate_begin(struct node *source, struct move move)
{
	FOR_EACH_KEY(key, move.keys)
		move.doubts |= node_doubts(source, key) << key;
	move.keys &= move.doubts | node_keys(source, move.slot);
	move.connection = ++source->run->serial;
	move.until_ms = source->run->world->now_ms + TIMEOUT_MS;
	FOR_EACH_KEY(key, move.keys)
		ledger_sending(guard_ledger(source->guard), source, move.slot, KEY_NAME(key));
	move.clearance = node_append(source)->depth;
	source->move = move;
	if (!move.keys)
		finish(source, true);
}

void migrate_tick(struct node *source)
{
	const struct move *move = &source->move;
	const struct member_outlook *outlook = member_outlook(source->member);

	if (!move->order)
		return;
	if (source->run->world->now_ms >= move->until_ms || source->follows)
		finish(source, false);
	else if (!move->is_sent && (!outlook->is_guarded ||
				    (outlook->is_leading && outlook->confirmed >= move->clearance)))
		send_keys(source);
}
