/* What a guarded primary lets a client do, and what its reply must wait for. */
#include "commands/transaction/state.h"
#include "replication/insync/state.h"

#define ERROR_NOT_SERVING "MASTERDOWN This node cannot be sure that it is the primary."
/* Sentinels take MASTERDOWN for a sign of life. */
#define ERROR_FENCED "NOQUORUM This node cannot be sure that it is the primary."
#define ERROR_CLUSTER_DOWN "CLUSTERDOWN The cluster is down"

static struct insync_worker *lcore_of(const struct worker *worker)
{
	return worker->state[FEATURE_INSYNC];
}

/* The time must be from after the request arrived: the process may have stood still before that. */
static bool has_lease(const struct call *call)
{
	struct insync_worker *lcore = lcore_of(call->worker);

	if (UNLIKELY(lcore->unix_ms != call->worker->now_ms)) {
		lcore->unix_ms = call->worker->now_ms;
		lcore->monotonic_ms = insync_now_ms() + 1;
	}
	return lcore->monotonic_ms <
	       atomic_load_explicit(&insync_of(call->node)->lease_until_ms, memory_order_acquire);
}

/* Tools decide where a slot belongs by what these say, and its next primary must know the rest. */
static uint32_t access_to_slots(const char *name)
{
	static const char *const changes[] = { "cluster|setslot",	"cluster|addslots",
					       "cluster|addslotsrange", "cluster|delslots",
					       "cluster|delslotsrange", "cluster|flushslots" };

	for (size_t i = 0; i < COUNT_OF(changes); i++)
		if (strcmp(name, changes[i]) == 0)
			return CMD_WRITE;
	return strcmp(name, "cluster|countkeysinslot") == 0 ||
			       strcmp(name, "cluster|getkeysinslot") == 0
		       ? CMD_READ
		       : 0;
}

/* CMD_READ and CMD_WRITE, for a command whose row has neither. */
static NOINLINE uint32_t hidden_access(const struct call *call)
{
	const struct transaction *transaction = transaction_of(call->session);

	if (call->command->categories & ACL_SCRIPTING && call->command->keys[0].flags)
		return call_command_flags(call) & CMD_MAY_REPLICATE ? CMD_WRITE : CMD_READ;
	/* Such as WATCH: it may be sent to a migration's target, for a key that is not here. */
	if (call->node->clustered && call->command->keys[0].flags &&
	    !(call->command->flags & CMD_PUBSUB))
		return CMD_READ;
	if (call->command->parent)
		return insync_of(call->node)->cluster ? access_to_slots(call->command->name) : 0;
	if (!(call->session->flags & SESSION_IN_MULTI) || !span_is(call->argv[0], "exec"))
		return 0;
	if (call->session->facts.queued_writes)
		return CMD_WRITE;
	return transaction->command_flags & CMD_READ || transaction->may_spread ? CMD_READ : 0;
}

static NOINLINE enum verdict turn_away(struct call *call, enum member_service service,
				       const char *error)
{
	if (service == SERVICE_WAIT)
		return VERDICT_WAIT;
	reply_error(call, "%s", error);
	return VERDICT_REFUSED;
}

static NOINLINE enum verdict admit_dataless(struct call *call)
{
	const struct insync *state = insync_of(call->node);

	if (state->is_fenced && !state->cluster && span_is(call->argv[0], "ping") &&
	    !(call->session->flags & SESSION_SUBSCRIBED))
		return turn_away(call, SERVICE_REFUSED, ERROR_FENCED);
	/* An agent's hello stays out of a history that a successor is about to continue. */
	if (state->writes != SERVICE_OPEN && call->session->flags & SESSION_UNGATED &&
	    span_is(call->argv[0], "publish"))
		call->flags |= CALL_REPLAY;
	return VERDICT_GO;
}

/* The slots that a read names say what it waits for. Anything else may have to ask. */
static void choose_wait(struct call *call, uint32_t access)
{
	if (access & CMD_WRITE || !call->command->keys[0].flags) {
		lcore_of(call->worker)->session = call->session;
		lcore_of(call->worker)->written_position = call->session->written_position;
		call_settle(call, FEATURE_INSYNC);
	}
}

/* A script has been admitted as a whole, but may read more than the keys that it names. */
static enum verdict admit_from_script(struct call *call)
{
	if (call->command->flags & CMD_READ && call->session && insync_is_guarded(call->node) &&
	    !(call->worker->settling & FEATURE_BIT(FEATURE_INSYNC)))
		choose_wait(call, CMD_READ);
	return VERDICT_GO;
}

bool insync_may_read(const struct call *call)
{
	return !insync_is_guarded(call->node) || has_lease(call);
}

enum verdict insync_admit(struct call *call)
{
	const struct insync *state = insync_of(call->node);
	uint32_t access = call->command->flags & (CMD_READ | CMD_WRITE);
	/* Read first: a node that a voter claims is guarded before it stops being new. */
	bool is_new = state->is_new;

	if (call->node->is_replica)
		return VERDICT_GO;
	if (UNLIKELY(call->outer))
		return admit_from_script(call);
	if (UNLIKELY(!state->is_guarded))
		return is_new && (access || hidden_access(call)) ? VERDICT_WAIT : VERDICT_GO;
	if (UNLIKELY(!access) && !(access = hidden_access(call)))
		return admit_dataless(call);
	if (UNLIKELY(!has_lease(call)))
		return access & CMD_WRITE && state->replica_count >= 0 && !state->is_fenced
			       ? turn_away(call, state->without_lease, ERROR_NO_REPLICAS)
			       : turn_away(call, state->without_lease,
					   state->cluster ? ERROR_CLUSTER_DOWN : ERROR_NOT_SERVING);
	if (access & CMD_WRITE && UNLIKELY(state->writes != SERVICE_OPEN))
		return turn_away(call, state->writes, ERROR_NO_REPLICAS);
	choose_wait(call, access);
	return VERDICT_GO;
}

/* If it has logged nothing, its reply waits for whatever is logged next. */
void insync_settle(struct call *call)
{
	struct insync_worker *lcore = lcore_of(call->worker);
	struct session *session = call->session;

	if (!session || session != lcore->session ||
	    session->written_position != lcore->written_position ||
	    call->flags & (CALL_RESTART | CALL_IN_STREAK) ||
	    call->node->safe_positions[GATE_REPLICAS] == UINT64_MAX)
		return;
	gate_hold(&session->gate, call->reply_start,
		  log_end(journal_of(call->node)->log).position + 1);
	lcore->owes_heartbeat = true;
}

/* Upkeep waits for a long command to end, and in a cluster no voter's poll comes in its place. */
static NOINLINE void stay_in_touch(struct worker *worker)
{
	if (insync_of(worker->node)->cluster && insync_now_ms() >= lcore_of(worker)->tick_ms)
		lcore_of(worker)->tick_ms = insync_refresh(worker);
}

void insync_burst(struct worker *worker)
{
	if (UNLIKELY(worker->depth || worker->node->busy) && worker->index == LINK_LCORE)
		stay_in_touch(worker);
	if (!lcore_of(worker)->owes_heartbeat)
		return;
	lcore_of(worker)->owes_heartbeat = false;
	if (!worker->node->is_replica)
		journal_announce(worker, &SPAN("PING"), 1);
}
