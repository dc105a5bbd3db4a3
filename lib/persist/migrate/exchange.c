/* One migration's steps: greeting the target, sending the keys, and deleting what has arrived. */
#include "commands/key/key.h"
#include "persist/image/state.h"
#include "persist/journal.h"
#include "persist/migrate/state.h"

#define STEP_KEYS 64
#define UNSENT_BYTES_MAX MIB

void migration_fail(struct migration *migration, const char *error)
{
	if (!migration->error.len)
		buffer_printf(&migration->error, "%s", error);
}

/* Answered before any key is sent, which could otherwise land in the wrong database. */
static void greet(struct migration *migration)
{
	const struct destination *destination = &migration->destination;
	struct target *target = migration->target;
	struct span login[3] = { SPAN("AUTH") };
	char digits[INTEGER_TEXT_MAX];

	migration->greeted = true;
	if (target->db == TARGET_NO_DB && destination->login_count) {
		memcpy(login + 1, destination->login, destination->login_count * sizeof(*login));
		target_send(target, login, 1 + destination->login_count);
		migration->greetings_due++;
	}
	if (target->db != migration->target_db || target->db == TARGET_NO_DB) {
		target_send(target,
			    (struct span[]){ SPAN("SELECT"),
					     integer_text(digits, migration->target_db) },
			    2);
		migration->greetings_due++;
	}
	target->db = migration->target_db;
}

static void send_key(struct call *call, struct migration *migration, struct cargo *cargo)
{
	struct buffer payload = { 0 };
	char text[INTEGER_TEXT_MAX];
	struct key key;

	cargo->state = CARGO_HERE;
	cargo->discard_due = cargo->in_doubt;
	if (cargo->in_doubt)
		target_send(migration->target,
			    (struct span[]){ SPAN("INSYNC"), SPAN("DISCARD"), cargo->name }, 3);
	call_open_named(call, &key, migration->db, cargo->name, OPEN_NO_TOUCH | OPEN_QUIET);
	if (!key.entry)
		return;
	if (!rdb_has_room_for(key.entry)) {
		migration_fail(migration, ERROR_NO_MEMORY);
		return;
	}
	image_dump(call->node, key.entry, &payload);

	int64_t ttl_ms = key.entry->expires ? MAX(entry_expiry_ms(key.entry) - call->now_ms, 1) : 0;
	const struct span argv[] = { call->node->clustered ? SPAN("RESTORE-ASKING")
							   : SPAN("RESTORE"),
				     key.name, integer_text(text, ttl_ms), buffer_span(&payload),
				     SPAN("REPLACE") };

	target_send(migration->target, argv, COUNT_OF(argv) - !migration->replace);
	buffer_free(&payload);
	cargo->state = CARGO_SENT;
}

static bool is_connected(const struct migration *migration)
{
	return migration->target->state == TARGET_OPEN && !migration->greetings_due;
}

/*
 * Asking the replicas only after connecting shows that the connection is older than any of a
 * successor's. A transaction or script cannot wait for them, as it keeps them from being heard.
 */
static void declare_keys(struct call *call, struct migration *migration)
{
	const struct node *node = call->node;

	for (; migration->witness && migration->declared < migration->count;
	     migration->declared++) {
		const struct cargo *cargo = &migration->cargo[migration->declared];

		if (!call_try_take(call, cargo->slot))
			return;
		migration->needs_clearance |=
			migration->witness->sending(call, cargo->name) && !call->outer;
	}
	if (migration->needs_clearance && !migration->clearance && !node->keep_data)
		migration->clearance = journal_announce(call->worker, &SPAN("PING"), 1).position;
	/* A primary that steps down keeps its data from before its gate opens. */
	if (migration->clearance && node->safe_positions[GATE_REPLICAS] >= migration->clearance &&
	    !node->keep_data)
		migration->needs_clearance = false;
}

static bool may_send(const struct migration *migration)
{
	return is_connected(migration) && !migration->needs_clearance &&
	       (!migration->witness || migration->declared == migration->count) &&
	       migration->sent < migration->count &&
	       outbox_len(&migration->target->stream->out) < UNSENT_BYTES_MAX;
}

static void send_keys(struct call *call, struct migration *migration)
{
	for (unsigned step = 0; step < STEP_KEYS && may_send(migration); step++) {
		struct cargo *cargo = &migration->cargo[migration->sent];

		if (!call_try_take(call, cargo->slot))
			return;
		send_key(call, migration, cargo);
		migration->sent++;
		migration->target->active_ns = clock_monotonic_ns();
	}
}

static bool awaits_reply(struct migration *migration)
{
	while (migration->answered < migration->sent &&
	       migration->cargo[migration->answered].state != CARGO_SENT &&
	       !migration->cargo[migration->answered].discard_due)
		migration->answered++;
	return migration->greetings_due || migration->answered < migration->sent;
}

static void note_reply(struct cargo *cargo, bool refused)
{
	if (cargo->discard_due)
		cargo->in_doubt = refused;
	else
		cargo->state = refused ? CARGO_HERE : CARGO_RESTORED;
	cargo->discard_due = false;
}

/* Returns false if the target has refused a greeting. */
static bool read_replies(struct migration *migration)
{
	struct resp_element reply;

	while (awaits_reply(migration) && target_reply(migration->target, &reply)) {
		bool refused = reply.type == '-';

		migration->may_redial = false;
		if (refused && !migration->error.len)
			buffer_printf(&migration->error,
				      "ERR Target instance replied with error: %.*s",
				      SPAN_ARGS(reply.text, KIB));
		if (!migration->greetings_due)
			note_reply(&migration->cargo[migration->answered], refused);
		else if (refused)
			return false;
		else
			migration->greetings_due--;
	}
	return true;
}

/* After an error the login may no longer hold, so the connection is not kept. */
static enum progress end_exchange(struct worker *worker, struct migration *migration)
{
	if (migration->error.len)
		target_destroy(migration->target);
	else
		target_keep(&transit_worker_of(worker)->targets, migration->target);
	migration->target = NULL;
	return PROGRESS_DONE;
}

/* The target may have closed an idle connection just as it was used again. */
static enum progress redial(struct worker *worker, struct migration *migration)
{
	target_destroy(migration->target);
	migration->target =
		target_create(&transit_worker_of(worker)->targets, worker, &migration->destination);
	migration->may_redial = migration->greeted = false;
	migration->greetings_due = migration->sent = migration->answered = 0;
	migration->clearance = migration->declared = 0;
	return PROGRESS_BUSY;
}

enum progress migration_exchange(struct call *call, struct migration *migration)
{
	struct target *target = migration->target;

	if (!target)
		return PROGRESS_DONE;

	bool in_time = target_tend(target, migration->timeout_ns);

	if (target->state == TARGET_OPEN && !migration->greeted)
		greet(migration);
	if (!read_replies(migration))
		return end_exchange(call->worker, migration);
	if (is_connected(migration) && !migration->sent)
		declare_keys(call, migration);
	send_keys(call, migration);
	if (migration->sent == migration->count && !awaits_reply(migration))
		return end_exchange(call->worker, migration);
	if (target->state == TARGET_ENDED && migration->may_redial)
		return redial(call->worker, migration);
	if (in_time && target->state < TARGET_UNREACHABLE)
		return may_send(migration) ? PROGRESS_BUSY : PROGRESS_WAITING;
	migration_fail(migration, target->state == TARGET_OPEN || target->state == TARGET_ENDED
					  ? "IOERR error or timeout reading to target instance"
					  : "IOERR error or timeout writing to target instance");
	return end_exchange(call->worker, migration);
}

bool migration_delete(struct call *call, struct migration *migration)
{
	uint32_t end = migration->copy ? 0 : migration->answered;
	struct key key;

	for (unsigned step = 0; step < STEP_KEYS && migration->deleted < end; step++) {
		const struct cargo *cargo = &migration->cargo[migration->deleted];

		if (!call_try_take(call, cargo->slot))
			return false;
		migration->deleted++;
		if (migration->witness && (cargo->state == CARGO_RESTORED || !cargo->in_doubt))
			migration->witness->resolved(call, cargo->name,
						     cargo->state == CARGO_RESTORED);
		if (cargo->state != CARGO_RESTORED)
			continue;
		call_open_named(call, &key, migration->db, cargo->name, OPEN_WRITE | OPEN_NO_TOUCH);
		if (key.entry)
			call_delete(call, &key);
	}
	return migration->deleted >= end;
}

void migration_reply(struct call *call, const struct migration *migration)
{
	if (migration->error.len)
		reply_error_span(call, buffer_span(&migration->error));
	else
		reply_ok(call);
}

void migration_free(struct migration *migration)
{
	if (migration->target)
		target_destroy(migration->target);
	buffer_free(&migration->error);
	mem_free(migration->arguments);
	mem_free(migration);
}
