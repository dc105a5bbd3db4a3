/* Carries out what the member decides: the gate, the lease, and changes of role. */
#include "persist/persist.h"
#include "replication/insync/state.h"

/* The bus's thread is never frozen, so it cannot read the node's own record of the gate. */
static void set_gate(struct insync *state, bool on)
{
	state->is_gated = on;
	node_set_gate(state->node, GATE_REPLICAS, on);
}

static void promote(void *host)
{
	((struct insync *)host)->duties |= DUTY_PROMOTE;
}

static void resign(void *host)
{
	((struct insync *)host)->duties |= DUTY_RESIGN;
}

static uint64_t heartbeat(void *host)
{
	struct worker *worker = ((struct insync *)host)->worker;

	return worker ? journal_announce(worker, &SPAN("PING"), 1).position : 0;
}

static void notice(UNUSED void *host, const char *text)
{
	logger_print(LOGGER_WARNING, "%s", text);
}

const struct member_ops insync_member_ops = { promote, resign, heartbeat, notice };

/* A write whose fate is unknown can get neither its reply nor an error. */
static bool holds_unsafe_reply(struct session *session)
{
	const struct node *node = session->worker->node;

	if (gate_is_holding(&session->gate))
		gate_release(
			&session->gate,
			MIN(node->safe_positions[GATE_DISK], node->safe_positions[GATE_REPLICAS]),
			0);
	return gate_is_holding(&session->gate);
}

/*
 * A client that is closed asks where the primary is now; in a cluster it is told. The voters and
 * `caller` may stay.
 */
static void close_clients(struct node *node, bool all, const struct session *caller)
{
	bool redirects = insync_of(node)->cluster;
	struct session *session;

	all &= !redirects ||
	       node->safe_positions[GATE_REPLICAS] < log_end(journal_of(node)->log).position;
	for (unsigned i = 0; i < node->worker_count; i++) {
		TAILQ_FOREACH(session, &node->workers[i]->sessions, link) {
			if (session->replay || session->flags & (SESSION_REPLICA | SESSION_UNGATED))
				continue;
			/* The reply of one that is blocked may be in the mail. */
			if (holds_unsafe_reply(session) ||
			    (all && session->flags & SESSION_BLOCKED))
				session_abort(session);
			else if (all && !redirects && session != caller)
				session_close(session);
		}
	}
}

static bool takes_office(struct insync *state)
{
	struct node *node = state->node;

	if (!replication_role_may_change(node) || !member_promoted(state->member, insync_now_ms()))
		return false;
	node_confirm(node, GATE_REPLICAS, 0);
	set_gate(state, true);
	return true;
}

/* With the other lcores frozen. */
static void do_duties(struct call *call)
{
	struct node *node = call->node;
	struct insync *state = insync_of(node);

	insync_enter(call->worker);

	unsigned duties = state->duties;

	state->duties = 0;
	if (duties & (DUTY_RESIGN | DUTY_DISMISS | DUTY_DROP_HELD))
		close_clients(node,
			      duties & (DUTY_RESIGN | DUTY_DISMISS) && !state->is_handing_over,
			      call->session);
	if (duties & (DUTY_RESIGN | DUTY_OPEN_GATE))
		set_gate(state, false);

	bool promoted = duties & DUTY_PROMOTE && takes_office(state);

	if (promoted)
		replication_promote(node);
	if (promoted || duties & DUTY_RESIGN)
		replication_drop_replicas(node);
	insync_leave(node);
	if (promoted && state->cluster)
		state->cluster->promoted(call);
}

static bool run_chore(struct call *call, struct chore *chore)
{
	struct insync *state = CONTAINER_OF(chore, struct insync, chore);

	pthread_mutex_lock(&state->mutex);

	bool has_duties = state->duties && !call->node->stopping;

	state->is_chore_posted = has_duties;
	pthread_mutex_unlock(&state->mutex);
	worker_schedule(call->worker, FEATURE_INSYNC, 0);
	if (has_duties && call_take_node(call, CMD_FREEZE))
		do_duties(call);
	return !has_duties;
}

void insync_step_down(struct call *call)
{
	member_step_down(insync_enter(call->worker), insync_now_ms());
	insync_leave(call->node);
	do_duties(call);
}

struct member *insync_enter(struct worker *worker)
{
	struct insync *state = insync_of(worker->node);

	pthread_mutex_lock(&state->mutex);
	state->worker = worker;
	return state->member;
}

struct member *insync_visit(struct node *node, uint64_t *now_ms)
{
	struct insync *state = insync_of(node);

	pthread_mutex_lock(&state->mutex);
	state->worker = NULL;
	*now_ms = insync_now_ms();
	return state->member;
}

/* Returns whether the first lcore has to look again, as something more than a position has moved.
 */
static bool publish_service(struct insync *state, const struct member_outlook *outlook)
{
	struct node *node = state->node;
	/* What it expired or evicted meanwhile would set its history apart from its successor's. */
	bool keeps_data = outlook->is_guarded && outlook->writes != SERVICE_OPEN;
	int replica_count = outlook->is_leading ? (int)outlook->member_count - 1 : -1;

	if (state->lease_until_ms != outlook->lease_until_ms)
		state->lease_until_ms = outlook->lease_until_ms;
	if (state->is_guarded == outlook->is_guarded && state->is_fenced == outlook->is_fenced &&
	    state->writes == outlook->writes && state->without_lease == outlook->without_lease &&
	    state->replica_count == replica_count)
		return false;
	if (outlook->is_leading && outlook->without_lease == SERVICE_REFUSED)
		state->duties |= DUTY_DROP_HELD;
	if (state->is_gated && !outlook->is_guarded)
		state->duties |= DUTY_OPEN_GATE;
	state->without_lease = outlook->without_lease;
	state->writes = outlook->writes;
	state->is_fenced = outlook->is_fenced;
	state->is_guarded = outlook->is_guarded;
	state->replica_count = replica_count;
	node->keep_data += (int)keeps_data - (int)state->keeps_data;
	state->keeps_data = keeps_data;
	node_listen(node, FEATURE_INSYNC, HOOKS_ADMIT, outlook->is_guarded || state->is_new);
	if (outlook->is_guarded)
		node_listen(node, FEATURE_INSYNC, HOOKS_BURST, true);
	return true;
}

void insync_leave(struct node *node)
{
	struct insync *state = insync_of(node);
	const struct member_outlook *outlook = member_outlook(state->member);
	uint64_t epoch = outlook->is_guarded ? MAX(outlook->data_epoch, state->saved_epoch) : 0;

	if (state->is_gated && node->safe_positions[GATE_REPLICAS] != outlook->confirmed)
		node_confirm(node, GATE_REPLICAS, outlook->confirmed);
	if (state->is_handing_over && !outlook->is_handing_over)
		state->duties |= DUTY_DISMISS;
	state->is_handing_over = outlook->is_handing_over;
	if ((publish_service(state, outlook) || state->duties) && !state->is_chore_posted &&
	    !node->stopping) {
		state->is_chore_posted = true;
		state->chore.run = run_chore;
		worker_post_chore(node->workers[LINK_LCORE], &state->chore);
	}
	if (epoch != state->saved_epoch)
		epoch_file_save(node, epoch, outlook->group);
	if (state->is_marked != (outlook->is_guarded && !state->expects_voters && !state->cluster))
		member_mark_save(node, !state->is_marked);

	bool stirs = state->cluster && state->worker && state->news != outlook->news;

	if (stirs)
		state->news = outlook->news;
	pthread_mutex_unlock(&state->mutex);
	if (stirs)
		state->cluster->stirred(node);
}

static bool has_keys(const struct node *node)
{
	for (unsigned db = 0; db < node->settings.databases; db++)
		if (keyspace_totals(node->keyspace, db).keys)
			return true;
	return false;
}

uint64_t insync_tick(struct node *node)
{
	const struct insync *state = insync_of(node);
	const struct replication *replication = replication_of(node);
	struct member_facts facts = {
		.is_async = state->ack == REPLICA_ACK_ASYNC,
		.is_primary = !node->is_replica,
		.is_loading = persist_is_loading(node),
		.has_data = has_keys(node),
		.has_replicas = replication->good_count,
		.offset = log_end(journal_of(node)->log).offset,
		.priority = replication->settings.priority,
		.timeout_ms = state->timeout_ms,
	};

	if (replication->link.state < LINK_ANSWERED)
		member_unlinked(state->member);
	return member_tick(state->member, &facts, insync_now_ms());
}

uint64_t insync_refresh(struct worker *worker)
{
	insync_enter(worker);

	uint64_t next_ms = insync_tick(worker->node);

	insync_leave(worker->node);
	return next_ms;
}
