/*
 * Slots and the token. Only the token's holder ever waits while it holds anything,
 * so nothing deadlocks. Everyone else tries for a moment, then lets go and comes back.
 */
#include <sched.h>

#include "dispatch/internal.h"

/* A few microseconds, which outlasts a streak and nearly every command. */
#define BRIEF_SPINS 192
#define SPINS_BEFORE_YIELD 512

void lock_wait_a_little(struct call *call, unsigned *spins)
{
	_mm_pause();
	if (++*spins < SPINS_BEFORE_YIELD)
		return;
	/* The other lcore is in a long command, or shares this CPU. */
	call_keep_alive(call);
	sched_yield();
}

static bool restart(struct call *call)
{
	for (; call; call = call->outer)
		call->flags |= CALL_RESTART;
	return false;
}

bool call_try_take(struct call *call, unsigned index)
{
	struct worker *worker = call->worker;
	struct slot *slot = &call->node->slots[index];

	if (!call->node->locking)
		return true;

	unsigned holder = atomic_load_explicit(&slot->holder, memory_order_relaxed);

	if (holder == worker->index + 1)
		worker->streak.revisited |= slot->unlogged;
	else if (!holder && slot_try_lock(worker, slot))
		worker->held[worker->held_count++] = index;
	else
		return false;
	worker->borrows |= slot->owner != worker->index;
	return true;
}

/* A needless store would take the line back from an lcore that waits for the slot. */
static void advance_clock(struct slot *slot, const struct call *call)
{
	if (slot->clock_ms < call->now_ms)
		slot->clock_ms = call->now_ms;
}

/* Releases all but the first `kept` of the slots that the lcore holds. */
static ALWAYS_INLINE void release_slots(struct call *call, unsigned kept)
{
	struct worker *worker = call->worker;
	struct node *node = call->node;

	while (worker->held_count > kept) {
		struct slot *slot = &node->slots[worker->held[--worker->held_count]];

		advance_clock(slot, call);
		slot_unlock(slot);
	}
	worker->borrows = false;
	if (UNLIKELY(node->many_numa_nodes))
		mem_place(worker->numa_node);
}

void lock_shed_streak(struct worker *worker)
{
	unsigned count = worker->streak.revisited ? 0 : worker->streak.slot_count;

	worker_end_streak(worker);
	if (count == 0)
		return;
	for (unsigned i = 0; i < count; i++)
		slot_unlock(&worker->node->slots[worker->held[i]]);
	worker->held_count -= count;
	memmove(worker->held, worker->held + count, worker->held_count * sizeof(*worker->held));
}

static NOINLINE bool take_contended(struct call *call, unsigned index)
{
	struct slot *slot = &call->node->slots[index];

	/* The slot's holder may be waiting for one of these. */
	lock_shed_streak(call->worker);
	if (call->worker->has_token) {
		slot->wanted = true;
		for (unsigned spins = 0; !call_try_take(call, index);)
			lock_wait_a_little(call, &spins);
		slot->wanted = false;
		return true;
	}
	for (unsigned spins = 0; spins < BRIEF_SPINS; spins++) {
		_mm_pause();
		if (call_try_take(call, index))
			return true;
	}
	return restart(call);
}

bool call_take(struct call *call, unsigned slot)
{
	return LIKELY(call_try_take(call, slot)) || take_contended(call, slot);
}

static bool try_token(struct worker *worker)
{
	struct node *node = worker->node;
	uint8_t me = worker->index + 1, nobody = 0;
	uint8_t next = atomic_load_explicit(&node->token_next, memory_order_relaxed);

	if ((next && next != me) || atomic_load_explicit(&node->token, memory_order_relaxed) ||
	    !atomic_compare_exchange_strong(&node->token, &nobody, me))
		return false;
	if (next)
		node->token_next = 0;
	worker->has_token = true;
	counter_add(&worker->lcore_counters.open_commands, 1);
	return true;
}

bool call_enter_open_mode(struct call *call)
{
	struct worker *worker = call->worker;
	uint8_t nobody = 0;

	if (call_is_open(call))
		return true;
	for (unsigned spins = 0; spins < BRIEF_SPINS; spins++) {
		if (try_token(worker))
			return true;
		_mm_pause();
	}
	/* Otherwise an lcore with a stream of scripts could keep the token to itself. */
	if (!call->session || call->session->losses == LOSSES_MAX)
		atomic_compare_exchange_strong(&call->node->token_next, &nobody, worker->index + 1);
	worker->wants_token = true;
	return restart(call);
}

static ALWAYS_INLINE bool take_for(struct call *call, const struct command *command, unsigned index)
{
	return call_take(call, index) &&
	       (LIKELY(!call->node->slots[index].spreaders) || !(command->flags & CMD_WRITE) ||
		call_enter_open_mode(call));
}

bool lock_declared(struct call *call, bool open)
{
	if (UNLIKELY(open || call->command->flags & CMD_NEEDS_TOKEN) && !call_enter_open_mode(call))
		return false;
	for (uint32_t i = 0; i < call->key_count; i++) {
		unsigned index = hash_slot(call->keys[i].hash);

		if (!take_for(call, call->command, index))
			return false;
		call->now_ms = MAX(call->now_ms, call->node->slots[index].clock_ms);
	}
	return true;
}

struct preparation {
	struct call *call;
	const struct command *command;
	const struct span *argv;
	bool taken;
};

static void prepare_key(void *context, uint32_t argument, UNUSED unsigned flags)
{
	struct preparation *work = context;

	work->taken =
		work->taken && take_for(work->call, work->command, slot_of(work->argv[argument]));
}

bool call_prepare(struct call *call, const struct command *command, const struct span *argv,
		  uint32_t argc)
{
	struct preparation work = { call, command, argv, true };

	if (!call->node->locking)
		return true;

	bool keys_known = command_keys(command, argv, argc, prepare_key, &work);

	return work.taken &&
	       ((keys_known && !(command->flags & CMD_NEEDS_TOKEN)) || call_enter_open_mode(call));
}

void call_gate(struct call *call, uint64_t position)
{
	const struct worker *worker = call->worker;
	struct node *node = call->node;

	if (!node->gate_keepers)
		return;
	for (unsigned i = 0; i < worker->held_count; i++)
		node->slots[worker->held[i]].gate_position = position;
	/* A change made with the whole node, such as a flush, is in every slot. */
	if (worker->has_node)
		node->gate_floor = position;
}

/* For the slots that the lcore holds, from the `first` on. */
static uint64_t gate_position_from(const struct call *call, unsigned first)
{
	const struct worker *worker = call->worker;
	const struct node *node = call->node;

	if (LIKELY(!node->gate_keepers))
		return 0;

	/* What uses no data, such as a replica's handshake, must not wait for that replica. */
	bool uses_data = worker->held_count ||
			 (worker->has_node && !(call->command && call->command->flags & CMD_ADMIN));
	uint64_t position = uses_data ? node->gate_floor : 0;

	for (unsigned i = first; i < worker->held_count; i++)
		position = MAX(position, node->slots[worker->held[i]].gate_position);
	return position;
}

uint64_t call_gate_position(struct call *call)
{
	/* Even with no gate: the client that gets the reply may go on to WAIT. */
	worker_end_streak(call->worker);
	RUN_HOOKS(call->node, FEATURE_BIT(FEATURE_JOURNAL), settle, call);
	return gate_position_from(call, 0);
}

uint64_t lock_release(struct call *call)
{
	struct worker *worker = call->worker;
	struct node *node = call->node;

	worker_end_streak(worker);

	uint64_t gate_position = UNLIKELY(node->gate_keepers) ? call_gate_position(call) : 0;

	release_slots(call, 0);
	worker->has_node = worker->keeps_slots = false;
	if (UNLIKELY(worker->has_token)) {
		worker->has_token = false;
		if (atomic_load_explicit(&node->ceiling, memory_order_relaxed) != PHASE_COMMANDS)
			node->ceiling = PHASE_COMMANDS;
		atomic_store_explicit(&node->token, 0, memory_order_release);
	}
	return gate_position;
}

uint64_t lock_keep(struct call *call, bool stays)
{
	struct worker *worker = call->worker;
	struct streak *streak = &worker->streak;
	struct slot *slots = call->node->slots;
	unsigned kept = streak->slot_count;

	if (UNLIKELY(worker->has_token || worker->has_node || call->flags & CALL_RESTART))
		return lock_release(call);
	if (streak->revisited)
		streak_add_reply(call);
	streak->revisited = false;

	uint64_t gate_position = gate_position_from(call, kept);

	for (uint32_t i = 0; i < call->key_count; i++)
		advance_clock(&slots[hash_slot(call->keys[i].hash)], call);
	kept += stays && worker->held_count == kept + 1 &&
		!atomic_load_explicit(&slots[worker->held[kept]].wanted, memory_order_relaxed);
	release_slots(call, kept);
	worker->keeps_slots = kept;
	return gate_position;
}

void lock_release_kept(struct worker *worker)
{
	/* Under a long command, the slots are that command's. */
	if (UNLIKELY(worker->keeps_slots) && !worker->depth) {
		struct call call = call_begin(worker);

		call_end(&call);
	}
}
