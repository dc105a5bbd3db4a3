/* What XREADGROUP gives a consumer: its own history, idle entries that it claims, and new ones. */
#include "commands/stream/read.h"

#define MEMBERS_PLAIN 2
#define MEMBERS_WITH_CLAIM 4 /* the idle time and the count of deliveries follow */

static void deliver_history(struct call *call, const struct read *read,
			    const struct xstream_reader *member, struct xstream_id after)
{
	const struct idmap *own = &member->consumer->pending;
	struct outbox_gap gap = reply_open(call);
	struct xstream_entry entry;
	size_t count = 0, most = member_room(call, member, MIN(read->most, own->count));

	for (struct xstream_pending *pending = idmap_after(own, after); pending && count < most;
	     pending = idmap_after(own, pending->id)) {
		if (xstream_find(member->group->stream, pending->id, &entry)) {
			reply_entry(call, entry, MEMBERS_PLAIN);
			member_take(call, member, pending, call->now_ms, deliveries_after(pending));
		} else {
			reply_array(call, MEMBERS_PLAIN);
			reply_id(call, pending->id);
			reply_null_array(call);
		}
		call_keep_alive_at(call, count++);
	}
	reply_close_array(call, gap, count);
}

/* The idlest pending entry after `previous` that has not been deleted. */
static struct xstream_pending *next_idlest(struct call *call, struct xstream_group *group,
					   const struct xstream_pending *previous)
{
	struct xstream_pending *pending = xstream_pending_idlest(group, previous);
	struct xstream_entry entry;

	for (size_t steps = 0; pending && !xstream_find(group->stream, pending->id, &entry);
	     steps++) {
		pending = xstream_pending_idlest(group, pending);
		call_keep_alive_at(call, steps);
	}
	return pending;
}

/* Claiming reorders them, so they are all chosen first. */
static size_t choose_idle(struct call *call, const struct read *read,
			  const struct xstream_reader *member, struct buffer *chosen)
{
	struct xstream_group *group = member->group;
	struct xstream_pending *pending = NULL;
	size_t count = 0, most = member_room(call, member, MIN(read->most, group->pending.count));

	while (count < most && (pending = next_idlest(call, group, pending)) &&
	       pending_is_idle(call, pending, read->claim_idle_ms)) {
		*(void **)buffer_extend(chosen, sizeof(void *)) = pending;
		call_keep_alive_at(call, count++);
	}
	return count;
}

static void deliver_claimed(struct call *call, const struct xstream_reader *member,
			    struct xstream_pending *pending)
{
	struct xstream_entry entry;

	xstream_find(member->group->stream, pending->id, &entry);
	reply_entry(call, entry, MEMBERS_WITH_CLAIM);
	reply_integer(call, MAX(call->now_ms - pending->delivered_ms, 0));
	reply_integer(call, pending->deliveries);
	member_take(call, member, pending, call->now_ms, deliveries_after(pending));
	member->consumer->active_ms = call->now_ms;
}

static void deliver_new(struct call *call, const struct read *read,
			const struct xstream_reader *member, struct xstream_entry entry)
{
	struct xstream_group *group = member->group;

	xstream_group_advance(group, entry.id);
	if (read->claim_idle_ms == READ_NO_CLAIM) {
		reply_entry(call, entry, MEMBERS_PLAIN);
	} else {
		reply_entry(call, entry, MEMBERS_WITH_CLAIM);
		reply_integer(call, 0);
		reply_integer(call, 0);
	}
	if (read->no_acknowledgement)
		return;

	/* It is pending already if the group has been moved back. */
	struct xstream_pending *pending = idmap_find(&group->pending, entry.id);

	if (pending)
		xstream_pending_assign(group, pending, member->consumer, call->now_ms);
	else
		pending = xstream_pending_add(group, entry.id, member->consumer, call->now_ms);
	pending->deliveries = 1;
	member->consumer->active_ms = call->now_ms;
	effect_pending(call, member, pending);
}

void read_deliver(struct call *call, struct read *read, struct source *source)
{
	struct xstream_group *group = source->group;
	struct xstream_reader member = member_enter(call, &source->key, group, *read->consumer);

	if (source->kind != SOURCE_UNDELIVERED) {
		read_begin_part(call, read, source);
		deliver_history(call, read, &member, source->after);
		/* As in Redis, the streams that follow a history are read without CLAIM. */
		read->claim_idle_ms = READ_NO_CLAIM;
		return;
	}

	struct buffer idle = { 0 };
	size_t claimed =
		read->claim_idle_ms == READ_NO_CLAIM ? 0 : choose_idle(call, read, &member, &idle);
	struct xstream_iterator iterator = xstream_iterate_after(group->stream, group->last_id);
	size_t fresh = member_room(call, &member, xstream_count(iterator, read->most - claimed));
	struct xstream_entry entry;

	if (!claimed && !fresh)
		return;
	read_begin_part(call, read, source);
	reply_array(call, claimed + fresh);
	for (size_t i = 0; i < claimed; i++) {
		deliver_claimed(call, &member, ((void **)idle.data)[i]);
		call_keep_alive_at(call, i);
	}
	if (claimed)
		buffer_free(&idle);
	for (size_t i = 0; i < fresh && xstream_next(&iterator, &entry); i++) {
		deliver_new(call, read, &member, entry);
		call_keep_alive_at(call, i);
	}
	if (fresh)
		effect_position(call, &member);
}

void read_await_claim(struct call *call, const struct read *read, struct source *source)
{
	const struct xstream_pending *idlest = next_idlest(call, source->group, NULL);
	struct xstream *stream = source->group->stream;
	int64_t due_ms;

	if (!idlest || __builtin_add_overflow(idlest->delivered_ms, read->claim_idle_ms, &due_ms) ||
	    (stream->claim_due_ms && stream->claim_due_ms <= due_ms))
		return;
	stream->claim_due_ms = due_ms;
	xstream_schedule(&source->key);
}
