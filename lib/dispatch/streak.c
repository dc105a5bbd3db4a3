/*
 * A streak is consecutive writes of one batch that go to the log together. The log's end is one
 * cache line, and moving it between lcores costs more than a command does.
 *
 * The lcore keeps the slots that the streak has changed until the changes are in the log, so no
 * other lcore can see them, or log anything that follows from them, any sooner. Its replies are
 * given to the gate at that point, before any of them is sent.
 */
#include "dispatch/internal.h"

/* Another lcore that needs one of the slots waits about this long at most. */
#define STREAK_NS (5 * NS_PER_US)

void streak_add_reply(const struct call *call)
{
	struct streak *streak = &call->worker->streak;

	/* A session's later replies leave after its first. */
	if (streak->reply_count &&
	    streak->replies[streak->reply_count - 1].session == call->session)
		return;
	streak->replies[streak->reply_count++] =
		(struct streak_reply){ call->session, call->reply_start };
}

void call_join_streak(struct call *call)
{
	struct worker *worker = call->worker;
	struct streak *streak = &worker->streak;

	if (!streak->reply_count)
		streak->began_ticks = worker->ticks;
	call->flags |= CALL_IN_STREAK;
	streak_add_reply(call);
	for (; streak->slot_count < worker->held_count; streak->slot_count++)
		call->node->slots[worker->held[streak->slot_count]].unlogged = true;
}

bool streak_may_span(const struct worker *worker, const struct request *request)
{
	const struct streak *streak = &worker->streak;

	return request_is_plain(request) && clock_ticks_to_ns(worker->ticks - streak->began_ticks,
							      worker->node->tick) < STREAK_NS;
}

void streak_commit(struct worker *worker)
{
	struct streak *streak = &worker->streak;
	struct node *node = worker->node;
	uint64_t offset, position = node->features[FEATURE_JOURNAL]->commit(worker, &offset);

	for (unsigned i = 0; i < streak->slot_count; i++) {
		struct slot *slot = &node->slots[worker->held[i]];

		slot->unlogged = false;
		if (node->gate_keepers)
			slot->gate_position = position;
	}
	for (unsigned i = 0; i < streak->reply_count; i++) {
		struct session *session = streak->replies[i].session;

		session->written_position = position;
		session->written_offset = offset;
		session_hold_from(session, streak->replies[i].start, position);
	}
	streak->slot_count = streak->reply_count = 0;
	streak->revisited = false;
}
