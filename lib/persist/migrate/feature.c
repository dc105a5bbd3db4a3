/* Migrations in transit: they advance in upkeep, while requests that could touch their keys wait.
 */
#include <inttypes.h>

#include "commands/transaction/state.h"
#include "persist/migrate/state.h"

/* Drivers do not announce that bytes have left, nor the resolver that it has an answer. */
#define LOOK_AGAIN_NS (200 * NS_PER_US)

void migrate_set_witness(struct node *node, const struct migrate_witness *witness)
{
	transit_of(node)->witness = witness;
}

static void listen_to_node(struct node *node, bool on)
{
	node_listen(node, FEATURE_MIGRATE, HOOKS_ADMIT, on);
	node_listen(node, FEATURE_MIGRATE, HOOKS_CHANGE, on);
}

static void set_closed(struct transit *transit, const struct migration *migration, bool closed)
{
	for (uint32_t i = 0; i < migration->count; i++)
		transit->closed[migration->cargo[i].slot] = closed;
}

void transit_begin(struct call *call, struct migration *migration)
{
	struct transit *transit = transit_of(call->node);
	struct session *session = call->session;

	migration->command = call->command;
	migration->session_id = session->id;
	migration->silent = session->flags & (SESSION_REPLY_OFF | SESSION_REPLY_SKIP);
	migration->upsets = transit->upsets;
	migration->began_on_replica = call->node->is_replica;
	set_closed(transit, migration, true);
	transit->migrations++;
	listen_to_node(call->node, true);
	LIST_INSERT_HEAD(&transit_worker_of(call->worker)->migrations, migration, link);
	session_suspend(session);
	worker_schedule(call->worker, FEATURE_MIGRATE, 0);
}

static void resume_waiting(struct worker *worker, struct mail *mail)
{
	sessions_resume(worker, &transit_worker_of(worker)->waiting_ids);
	mem_free(mail);
}

static void reopen_slots(struct node *node, const struct migration *migration)
{
	struct transit *transit = transit_of(node);

	set_closed(transit, migration, false);
	if (--transit->migrations == 0)
		listen_to_node(node, false);
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct mail *mail = mem_alloc(sizeof(*mail));

		mail->deliver = resume_waiting;
		worker_post(node->workers[lcore], mail);
	}
}

static void answer(struct worker *worker, const struct migration *migration)
{
	struct session *session = worker_session(worker, migration->session_id);
	struct call call = call_begin(worker);

	counter_add(&worker->command_stats[migration->command->id].failed,
		    migration->error.len > 0);
	if (!session)
		return;
	if (migration->deleted)
		session->written_position = WRITTEN_ELSEWHERE;
	if (!migration->silent) {
		session_hold(session, migration->gate_position);
		call.out = session_outbox(session);
		migration_reply(&call, migration);
	}
	session_resume(session);
}

/* Returns whether it is over. */
static bool delete_part(struct call *call, struct migration *migration)
{
	const struct node *node = call->node;

	if (transit_of(node)->upsets != migration->upsets ||
	    node->is_replica != migration->began_on_replica) {
		migration_fail(
			migration,
			"ERR The keys or this node's role changed during MIGRATE, so they stay");
		return true;
	}
	/* Writes are paused. */
	if (node->keep_data && !node->is_replica && !migration->copy && migration->answered)
		return false;

	bool finished = migration_delete(call, migration);

	migration->gate_position = MAX(migration->gate_position, call_gate_position(call));
	return finished;
}

/* Returns when it is next to advance. */
static uint64_t advance(struct worker *worker, struct migration *migration)
{
	struct call call = call_begin(worker);

	call.db = migration->db;

	enum progress progress = migration_exchange(&call, migration);
	bool over = progress == PROGRESS_DONE && delete_part(&call, migration);

	call_end(&call);
	if (!over)
		return progress == PROGRESS_WAITING || worker->node->keep_data
			       ? worker->now_ns + LOOK_AGAIN_NS
			       : 0;
	reopen_slots(worker->node, migration);
	answer(worker, migration);
	LIST_REMOVE(migration, link);
	migration_free(migration);
	return UINT64_MAX;
}

static uint64_t upkeep(struct worker *worker)
{
	struct transit_worker *state = transit_worker_of(worker);
	uint64_t next_ns = targets_expire(&state->targets, worker->now_ns);

	for (struct migration *each = LIST_FIRST(&state->migrations), *next; each; each = next) {
		next = LIST_NEXT(each, link);

		uint64_t at_ns = advance(worker, each);

		next_ns = MIN(next_ns, at_ns);
	}
	return next_ns;
}

/* `flags` has those that depend on the request. */
static bool may_touch_cargo(const struct node *node, const struct command *command, uint32_t flags,
			    const struct hashed_key *keys, uint32_t key_count)
{
	if (command->flags & CMD_PUBSUB)
		return false;
	/* A script may write keys that it has not named, as may FLUSHALL and SWAPDB. */
	if ((command->more_flags && flags & CMD_MAY_REPLICATE) ||
	    (flags & CMD_WRITE && flags & CMD_NEEDS_TOKEN))
		return true;
	for (uint32_t i = 0; i < key_count; i++)
		if (transit_of(node)->closed[hash_slot(keys[i].hash)])
			return true;
	return false;
}

static bool must_wait(const struct call *call)
{
	const struct transaction *transaction = transaction_about_to_run(call);
	const struct queued *queued;

	if (!transaction)
		return may_touch_cargo(call->node, call->command, call_command_flags(call),
				       call->keys, call->key_count);
	STAILQ_FOREACH(queued, &transaction->commands, link)
		if (may_touch_cargo(call->node, queued->command, queued->flags, queued->keys,
				    queued->key_count))
			return true;
	return false;
}

static enum verdict admit(struct call *call)
{
	if (!must_wait(call))
		return VERDICT_GO;
	session_suspend_among(call->session, &transit_worker_of(call->worker)->waiting_ids);
	return VERDICT_WAIT;
}

/* As by a woken BLMOVE, or by a new primary. What the target has may then be out of date. */
static void on_changed(struct call *call, const struct key *key, enum event_class cause)
{
	struct transit *transit = transit_of(call->node);

	if (transit->closed[hash_slot(key->hash)] && call->command &&
	    call->command->flags & CMD_WRITE && !(cause & (EVENT_EXPIRED | EVENT_EVICTED)))
		transit->upsets++;
}

static void on_replacing(struct call *call, UNUSED unsigned db, UNUSED int other)
{
	transit_of(call->node)->upsets++;
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	uint64_t idle = 0;

	if (strcmp(section, "stats") != 0)
		return;
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		idle += counter_read(&transit_worker_of(node->workers[lcore])->targets.idle_count);
	buffer_printf(text, "migrate_cached_sockets:%" PRIu64 "\r\n", idle);
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	transit_of(node)->resolver = background_start("shrike-migrate");
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct targets *targets = &transit_worker_of(node->workers[lcore])->targets;

		TAILQ_INIT(&targets->idle);
		targets->resolver = transit_of(node)->resolver;
	}
	return 0;
}

static void stop(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct transit_worker *state = transit_worker_of(node->workers[lcore]);

		for (struct migration *each = LIST_FIRST(&state->migrations), *next; each;
		     each = next) {
			next = LIST_NEXT(each, link);
			migration_free(each);
		}
		targets_expire(&state->targets, UINT64_MAX);
		buffer_free(&state->waiting_ids);
	}
	background_stop(transit_of(node)->resolver);
}

const struct feature migrate_feature = {
	.group = "generic",
	.commands = COMMAND_TABLES(migrate_commands),
	.state_size = sizeof(struct transit),
	.worker_state_size = sizeof(struct transit_worker),
	.start = start,
	.stop = stop,
	.info = info,
	.upkeep = upkeep,
	.admit = admit,
	.changed = on_changed,
	.replacing = on_replacing,
};
