/* How the token's holder gets the whole node, and how the other lcores give way to it. */
#include "dispatch/internal.h"

/*
 * The holder writes the ceiling and then reads the phases; an lcore writes its phase and then reads
 * the ceiling. All four are sequentially consistent, so at least one side sees the other.
 */
static void lower_ceiling(struct call *call, enum phase ceiling)
{
	const struct node *node = call->node;

	call->node->ceiling = ceiling;
	for (unsigned lcore = 0, spins = 0; lcore < node->worker_count; lcore++)
		while (lcore != call->worker->index && node->workers[lcore]->phase > ceiling)
			lock_wait_a_little(call, &spins);
}

/* Otherwise a stream of whole-node commands would keep the other lcores' clients waiting. */
static void await_owed_turns(struct call *call)
{
	const struct node *node = call->node;

	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		if (node->workers[lcore]->owed_turn)
			worker_wake(node->workers[lcore]);
	for (unsigned lcore = 0, spins = 0; lcore < node->worker_count; lcore++)
		while (lcore != call->worker->index && node->workers[lcore]->owed_turn &&
		       !node->stopping)
			lock_wait_a_little(call, &spins);
}

void lock_stop_others(struct call *call, uint32_t mode)
{
	call->worker->has_node = true;
	if (call->node->worker_count == 1)
		return;
	ASSERT(call->worker->has_token);
	if (call->node->ceiling == PHASE_COMMANDS)
		await_owed_turns(call);
	/* In two steps, so that nobody stands still while a long command ends elsewhere. */
	lower_ceiling(call, PHASE_NETWORK);
	if (mode & CMD_FREEZE)
		lower_ceiling(call, PHASE_STILL);
}

bool call_take_node(struct call *call, uint32_t mode)
{
	if (!call_enter_open_mode(call))
		return false;
	lock_stop_others(call, mode);
	return true;
}

void lock_thaw_others(struct call *call)
{
	if (call->node->ceiling == PHASE_STILL)
		call->node->ceiling = PHASE_NETWORK;
}

bool lock_enter_iteration(struct worker *worker)
{
	const struct node *node = worker->node;

	if (node->worker_count == 1)
		return true;
	for (enum phase phase = PHASE_COMMANDS; phase != PHASE_STILL; phase--) {
		worker->phase = phase;
		if (node->ceiling >= phase) {
			worker->restricted = phase != PHASE_COMMANDS;
			return true;
		}
	}
	worker->owed_turn = true;
	worker->phase = PHASE_STILL;
	return false;
}

void lock_step_aside(struct worker *worker)
{
	if (worker->restricted)
		return;
	lock_release_kept(worker);
	worker->restricted = true;
	worker->phase = PHASE_NETWORK;
}

/* The request that asked to be next may have run elsewhere in the queue, or be gone. */
static void review_claim_to_token(struct worker *worker)
{
	struct node *node = worker->node;

	if (UNLIKELY(worker->wanted_token) && !worker->wants_token &&
	    node->token_next == worker->index + 1)
		node->token_next = 0;
	worker->wanted_token = worker->wants_token;
	worker->wants_token = false;
}

void lock_leave_iteration(struct worker *worker)
{
	if (worker->node->worker_count == 1)
		return;
	if (!worker->restricted)
		review_claim_to_token(worker);
	atomic_store_explicit(&worker->owed_turn, worker->restricted, memory_order_relaxed);
	atomic_store_explicit(&worker->phase, PHASE_STILL, memory_order_release);
}
