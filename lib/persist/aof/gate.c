/* `appendfsync always`: replies wait for the disk, and are never sent if it fails them. */
#include "persist/aof/state.h"

static bool is_sound(const struct aof *aof)
{
	return aof->attached && aof->whole && !aof->error;
}

static void set_gate(struct aof *aof, bool on)
{
	pthread_mutex_lock(&aof->mutex);
	if (on && !aof->gated) {
		/* What came before was acknowledged under another policy. */
		aof->confirmed_position = log_end(aof_log(aof)).position;
		node_confirm(aof->node, GATE_DISK, aof->confirmed_position);
	}
	aof->gated = on;
	node_set_gate(aof->node, GATE_DISK, on);
	pthread_mutex_unlock(&aof->mutex);
}

static bool wants_gate(const struct aof_settings *settings)
{
	return settings->enabled && settings->fsync == FSYNC_ALWAYS;
}

void aof_update_gate(struct aof *aof)
{
	set_gate(aof, wants_gate(&aof->settings) && (aof->gated || is_sound(aof)));
}

void aof_confirm(struct aof *aof)
{
	pthread_mutex_lock(&aof->mutex);
	if (aof->gated && aof->written.position > aof->confirmed_position) {
		aof->confirmed_position = aof->written.position;
		node_confirm(aof->node, GATE_DISK, aof->confirmed_position);
	}
	pthread_mutex_unlock(&aof->mutex);
}

/* Their writes may or may not reach the disk later, and no reply can say that. */
static void drop_waiting_clients(struct call *call, UNUSED void *context)
{
	struct session *session;

	TAILQ_FOREACH(session, &call->worker->sessions, link)
		if (gate_is_holding(&session->gate))
			session_abort(session);
}

static void reset_gate(struct call *call, void *context)
{
	struct aof *aof = context;

	set_gate(aof, wants_gate(&aof->settings) && is_sound(aof));
	aof->refusing = aof->error;
	persist_restrict(call->node, REFUSE_AFTER_APPEND, aof->refusing);
}

static bool is_gated(struct aof *aof)
{
	pthread_mutex_lock(&aof->mutex);

	bool gated = aof->gated;

	pthread_mutex_unlock(&aof->mutex);
	return gated;
}

void aof_review_gate(struct aof *aof)
{
	struct persist *persist = persist_of(aof->node);
	bool failed = aof->error;

	if (aof->refusing == failed && is_gated(aof) == (wants_gate(&aof->policy) && is_sound(aof)))
		return;
	if (failed) {
		persist->append_error = aof->error;
		persist_restrict(aof->node, REFUSE_AFTER_APPEND, true);
	}
	for (unsigned lcore = 0; failed && is_gated(aof) && lcore < aof->node->worker_count;
	     lcore++)
		task_run_on(&aof->task, lcore, CMD_FREEZE, drop_waiting_clients, NULL);
	task_run(&aof->task, CMD_FREEZE, reset_gate, aof);
}
