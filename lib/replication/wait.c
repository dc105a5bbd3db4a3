/* WAIT and WAITAOF. A waiting client belongs to its own lcore, which looks again after any ack. */
#include "commands/blocking/waiter.h"
#include "persist/aof/aof.h"
#include "replication/state.h"

#define DISK_POLL_NS (200 * NS_PER_US)

struct outcome {
	int64_t replicas;
	bool local;
};

static struct outcome outcome_of(struct node *node, const struct wait *wait)
{
	return (struct outcome){ replicas_count_at(node, wait->offset, wait->on_disk),
				 wait->on_disk && aof_synced_offset(node) >= 0 &&
					 aof_is_synced(node, wait->position) };
}

static bool is_enough(const struct wait *wait, struct outcome outcome)
{
	return outcome.replicas >= wait->replicas && outcome.local >= wait->local;
}

static void reply_outcome(struct call *call, const struct wait *wait, struct outcome outcome)
{
	if (wait->on_disk) {
		reply_array(call, 2);
		reply_integer(call, outcome.local);
	}
	reply_integer(call, outcome.replicas);
}

void wait_forget(struct wait *wait)
{
	if (!wait->session)
		return;

	struct worker *worker = wait->session->worker;
	struct replication_worker *lcore = replication_worker_of(worker);

	TAILQ_REMOVE(&lcore->waits, wait, link);
	counter_add(&blocking_worker(worker)->blocked, -1);
	if (TAILQ_EMPTY(&lcore->waits))
		replication_of(worker->node)->waiting_lcores &= ~(UINT64_C(1) << worker->index);
	wait->session->flags &= ~SESSION_BLOCKED;
	wait->session = NULL;
}

static void end_wait(struct wait *wait, struct outcome outcome, const char *error)
{
	struct session *session = wait->session;
	struct call answer = call_begin(session->worker);

	answer.out = session_outbox(session);
	answer.command = wait->command;
	if (error && !wait->silent)
		reply_error(&answer, "%s", error);
	else if (!wait->silent)
		reply_outcome(&answer, wait, outcome);
	wait_forget(wait);
	session_resume(session);
}

bool wait_interrupt(struct session *session, const char *error)
{
	struct peer *peer = session->state[FEATURE_REPLICATION];

	if (!peer || !peer->wait.session)
		return false;
	end_wait(&peer->wait, outcome_of(session->worker->node, &peer->wait), error);
	return true;
}

/* Nothing tells an lcore that the disk has synced, so it looks. */
static uint64_t next_look_ns(const struct wait *wait, struct outcome outcome)
{
	return wait->local > outcome.local
		       ? MIN(wait->deadline_ns, wait->session->worker->now_ns + DISK_POLL_NS)
		       : wait->deadline_ns;
}

uint64_t waits_tend(struct worker *worker)
{
	struct replication_worker *lcore = replication_worker_of(worker);
	uint64_t next_ns = UINT64_MAX;

	lcore->seen_acks = replication_of(worker->node)->acks;
	for (struct wait *wait = TAILQ_FIRST(&lcore->waits), *next; wait; wait = next) {
		struct outcome outcome = outcome_of(worker->node, wait);

		next = TAILQ_NEXT(wait, link);
		if (is_enough(wait, outcome) || wait->deadline_ns <= worker->now_ns)
			end_wait(wait, outcome, NULL);
		else
			next_ns = MIN(next_ns, next_look_ns(wait, outcome));
	}
	return next_ns;
}

/* A waiter sets its lcore's bit and then counts; this side has stored the ack, and reads the bits.
 */
void waits_notify(struct worker *worker)
{
	struct replication *state = replication_of(worker->node);
	uint64_t lcores = state->waiting_lcores;

	if (!lcores)
		return;
	state->acks++;
	FOR_EACH_BIT(lcore, lcores)
		if (lcore == worker->index)
			waits_tend(worker);
		else
			worker_wake(worker->node->workers[lcore]);
}

void waits_burst(struct worker *worker)
{
	if (replication_worker_of(worker)->seen_acks != replication_of(worker->node)->acks)
		waits_tend(worker);
}

/* One request serves every wait for what precedes it. */
static void ask_for_acks(struct worker *worker, const struct wait *wait)
{
	struct replication_worker *lcore = replication_worker_of(worker);
	const struct span argv[] = { SPAN("REPLCONF"), SPAN("GETACK"), SPAN("*") };

	if (replication_of(worker->node)->asked_count == 0 ||
	    wait->position < lcore->asked_position)
		return;
	lcore->asked_position = journal_announce(worker, argv, COUNT_OF(argv)).position;
}

static void block(struct call *call, const struct wait *wanted)
{
	struct worker *worker = call->worker;
	struct replication_worker *lcore = replication_worker_of(worker);
	struct session *session = call->session;
	struct wait *wait = &peer_of(session)->wait;

	*wait = *wanted;
	wait->session = session;
	wait->command = call->command;
	wait->silent = session->flags & (SESSION_REPLY_OFF | SESSION_REPLY_SKIP);
	if (TAILQ_EMPTY(&lcore->waits))
		replication_of(call->node)->waiting_lcores |= UINT64_C(1) << worker->index;
	TAILQ_INSERT_TAIL(&lcore->waits, wait, link);
	counter_add(&blocking_worker(worker)->blocked, 1);

	struct outcome outcome = outcome_of(call->node, wait);

	if (is_enough(wait, outcome)) {
		wait_forget(wait);
		reply_outcome(call, wait, outcome);
		return;
	}
	session->flags |= SESSION_BLOCKED;
	session_suspend(session);
	worker_schedule(worker, FEATURE_REPLICATION, next_look_ns(wait, outcome));
	if (wait->local > outcome.local)
		aof_hurry(call->node);
	if (wait->replicas > outcome.replicas)
		ask_for_acks(worker, wait);
}

static void wait_for(struct call *call, struct wait *wait)
{
	struct session *session = call->session;
	struct log_point end = log_end(journal_of(call->node)->log);
	int64_t timeout_ms;

	if (!blocking_timeout_ms(call, call->argc - 1, &timeout_ms))
		return;
	if (session->written_position == WRITTEN_ELSEWHERE) {
		session->written_position = end.position;
		session->written_offset = end.offset;
	}
	wait->position = session->written_position;
	/* The write may have been in a history that a copy has since replaced. */
	wait->offset = MIN(session->written_offset, end.offset);
	wait->deadline_ns =
		timeout_ms == BLOCKING_FOREVER
			? UINT64_MAX
			: clock_monotonic_ns() +
				  MIN((uint64_t)timeout_ms, INT64_MAX / NS_PER_MS) * NS_PER_MS;
	if (call->outer)
		reply_outcome(call, wait, outcome_of(call->node, wait));
	else
		block(call, wait);
}

static void wait_replicas(struct call *call)
{
	struct wait wait = { 0 };

	if (call->node->is_replica)
		reply_error(call,
			    "ERR WAIT cannot be used with replica instances. Please also note "
			    "that since Redis 4.0 if a replica is configured to be writable "
			    "(which is not the default) writes to replicas are just local and "
			    "are not propagated.");
	else if (argument_integer(call, 1, &wait.replicas))
		wait_for(call, &wait);
}

static void wait_disks(struct call *call)
{
	struct wait wait = { .on_disk = true };
	int64_t local, timeout_ms;

	if (!argument_in_range(call, 1, 0, 1, NULL, &local) ||
	    !argument_in_range(call, 2, 0, INT64_MAX, ERROR_NOT_POSITIVE, &wait.replicas) ||
	    !blocking_timeout_ms(call, 3, &timeout_ms))
		return;
	wait.local = local;
	if (call->node->is_replica)
		reply_error(call, "ERR WAITAOF cannot be used with replica instances. Please also "
				  "note that writes to replicas are just local and are not "
				  "propagated.");
	else if (local && !aof_is_enabled(call->node))
		reply_error(call,
			    "ERR WAITAOF cannot be used when numlocal is set but appendonly is "
			    "disabled.");
	else
		wait_for(call, &wait);
}

#define WAIT_ROW                                             \
	.flags = CMD_BLOCKING, .categories = ACL_CONNECTION, \
	.tips = "request_policy:all_shards response_policy:agg_min"

const struct command wait_commands[] = {
	{ "wait", wait_replicas, .arity = 3, WAIT_ROW, .syntax = "numreplicas timeout",
	  .summary = "Waits until enough replicas have the connection's writes, and counts them." },
	{ "waitaof", wait_disks, .arity = 4, WAIT_ROW, .syntax = "numlocal numreplicas timeout",
	  .summary = "Waits until the connection's writes are on this disk and on replicas'." },
	{ 0 },
};
