/* When to evict, and when to refuse a command instead. */
#include "commands/commands.h"
#include "commands/eviction/eviction.h"
#include "commands/latency/latency.h"
#include "commands/server/server.h"

#define SETTINGS_OWNER struct eviction
#define SLICE_NS_PER_TENACITY (10 * NS_PER_US)
#define TENACITY_UNLIMITED 100
/* Going a little below the limit lets one round serve several writes. */
#define SLACK_BYTES_MAX (4 * KIB)
#define SLACK_SHARE 4096

static const char *const policy_names[] = {
	"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "volatile-lrm",
	"allkeys-lru",	"allkeys-lfu",	"allkeys-random",  "allkeys-lrm",  "noeviction",
	NULL,
};

enum room {
	ROOM_ENOUGH,
	ROOM_COMING,
	ROOM_NONE
};

static bool is_full(const struct node *node)
{
	const struct eviction *settings = node->state[FEATURE_EVICTION];

	return settings->limit_bytes &&
	       eviction_counted_bytes(node) > (size_t)settings->limit_bytes;
}

static enum room evict_rounds(struct worker *worker, const struct eviction *settings,
			      uint64_t until_ns)
{
	size_t goal_bytes = settings->limit_bytes -
			    MIN((size_t)settings->limit_bytes / SLACK_SHARE, SLACK_BYTES_MAX);

	do {
		uint64_t changes = counter_read(&worker->lcore_counters.changes);

		if (!eviction_round(worker, settings, goal_bytes))
			return ROOM_NONE;
		if (!is_full(worker->node))
			return ROOM_ENOUGH;
		/* Only on progress: the victims' slots may be with an lcore that waits for us. */
		if (settings->tenacity == TENACITY_UNLIMITED &&
		    changes != counter_read(&worker->lcore_counters.changes))
			until_ns =
				clock_monotonic_ns() + TENACITY_UNLIMITED * SLICE_NS_PER_TENACITY;
	} while (clock_monotonic_ns() < until_ns);
	return ROOM_COMING;
}

static enum room evict_slice(struct worker *worker)
{
	const struct node *node = worker->node;
	const struct eviction *settings = node->state[FEATURE_EVICTION];

	if (settings->policy == EVICT_NOTHING)
		return ROOM_NONE;
	/* A flushed database frees an amount that is not known beforehand. */
	if (worker->restricted || node->keep_data || node->keyspace->reaping_databases ||
	    node->keyspace->flushed_but_pinned)
		return ROOM_COMING;

	uint64_t start_ns = clock_monotonic_ns();
	enum room room = evict_rounds(worker, settings,
				      start_ns + settings->tenacity * SLICE_NS_PER_TENACITY);

	latency_note(worker, SPIKE_EVICTION_CYCLE, clock_monotonic_ns() - start_ns);
	return room;
}

static uint64_t upkeep(struct worker *worker)
{
	uint64_t evicted = counter_read(&worker->counters.evicted_keys);

	if (!is_full(worker->node) || evict_slice(worker) != ROOM_COMING)
		return UINT64_MAX;
	return worker->now_ns +
	       (evicted == counter_read(&worker->counters.evicted_keys) ? NS_PER_MS : 0);
}

/* Queuing takes memory whatever is queued, so only what ends a transaction is let through. */
static bool needs_room(const struct call *call)
{
	if (call->command->flags & CMD_DENY_OOM)
		return true;
	if (call->outer || !(call->session->flags & SESSION_IN_MULTI))
		return false;

	struct span name = call->argv[0];

	return !span_is(name, "exec") && !span_is(name, "discard") && !span_is(name, "quit") &&
	       !span_is(name, "reset");
}

static void listen_for_requests(void *context)
{
	node_listen(context, FEATURE_EVICTION, HOOKS_ADMIT, true);
}

/* Looking at the reserve last leaves no moment in which its alarm could be undone. */
static void listen_if_needed(struct node *node)
{
	const struct eviction *settings = node->state[FEATURE_EVICTION];

	node_listen(node, FEATURE_EVICTION, HOOKS_ADMIT, settings->limit_bytes);
	if (reserve_is_short())
		listen_for_requests(node);
}

static NOINLINE enum verdict admit_while_short(struct call *call)
{
	/* A pipeline must not use up the reserve with the replies of one turn. */
	if (!call->outer && reply_overflowed(call))
		return VERDICT_HANDLED;
	if (!needs_room(call))
		return VERDICT_GO;
	room_refuse(call);
	return VERDICT_REFUSED;
}

/* An inner call holds slots, so it evicts nothing: it gets the answer that its outer call got. */
static enum verdict admit(struct call *call)
{
	enum room *room = call_worker_state(call, FEATURE_EVICTION);

	if (!call->outer) {
		const struct eviction *settings = call->node->state[FEATURE_EVICTION];

		if (UNLIKELY(reserve_is_short())) {
			*room = ROOM_NONE;
			return admit_while_short(call);
		}
		if (UNLIKELY(!settings->limit_bytes))
			listen_if_needed(call->node);
		if (LIKELY(!is_full(call->node))) {
			*room = ROOM_ENOUGH;
			return VERDICT_GO;
		}
		*room = evict_slice(call->worker);
		if (*room == ROOM_COMING)
			worker_schedule(call->worker, FEATURE_EVICTION, 0);
		call->worker->ticks = clock_ticks();
	}
	if (*room != ROOM_NONE || !needs_room(call))
		return VERDICT_GO;
	reply_error(call, ERROR_OUT_OF_MEMORY);
	return VERDICT_REFUSED;
}

bool eviction_is_refusing(const struct call *call)
{
	return node_listeners(call->node, HOOKS_ADMIT) & FEATURE_BIT(FEATURE_EVICTION) &&
	       *(enum room *)call_worker_state(call, FEATURE_EVICTION) == ROOM_NONE;
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	const struct eviction *settings = node->state[FEATURE_EVICTION];
	enum eviction_policy policy = settings->policy;

	node->access = (struct access_policy){
		.by_frequency = policy == EVICT_VOLATILE_LFU || policy == EVICT_ALLKEYS_LFU,
		.by_writes_only = policy == EVICT_VOLATILE_LRM || policy == EVICT_ALLKEYS_LRM,
		.log_factor = settings->log_factor,
		.decay_minutes = settings->decay_minutes,
	};
	node->client_bytes_max = client_limit_bytes(settings);
	reserve_set_alarm(listen_for_requests, node);
	listen_if_needed(node);
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		worker_schedule(node->workers[lcore], FEATURE_EVICTION, 0);
	return 0;
}

static void stop(UNUSED struct node *node)
{
	reserve_set_alarm(NULL, NULL);
}

static int apply(void *node, struct buffer *error)
{
	return start(node, error);
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	const struct eviction *settings = node->state[FEATURE_EVICTION];

	if (strcmp(section, "memory") != 0)
		return;
	info_append_bytes(text, "maxmemory", settings->limit_bytes);
	buffer_printf(text, "maxmemory_policy:%s\r\nmem_not_counted_for_evict:%zu\r\n",
		      policy_names[settings->policy],
		      node->keyspace->reaping_bytes + node->uncounted_bytes);
	buffer_printf(text, "out_of_memory:%d\r\n", reserve_is_short());
}

static const struct setting settings[] = {
	SETTING_BYTES(
		"maxmemory", limit_bytes, .apply = apply,
		.help = "The most memory for keys, values and clients, over all lcores; 0 for "
			"no limit"),
	SETTING_CUSTOM("maxmemory-clients", client_limit, .parse = client_limit_parse,
		       .format = client_limit_format, .initial_text = "0",
		       .flags = SETTING_ONE_WORD, .apply = apply,
		       .help = "The most that all clients' buffers may hold, in bytes or as a "
			       "percentage of `maxmemory`; 0 for half of the machine's memory"),
	SETTING_ENUM("maxmemory-policy", policy, .choices = policy_names, .initial = EVICT_NOTHING,
		     .apply = apply, .help = "Which keys go when `maxmemory` is reached"),
	SETTING_INT("maxmemory-samples", samples, .min = 1, .max = EVICTION_SAMPLES_MAX,
		    .initial = 5, .help = "How many keys are compared for each one evicted"),
	SETTING_INT("maxmemory-eviction-tenacity", tenacity, .max = TENACITY_UNLIMITED,
		    .initial = 10,
		    .help = "How long eviction may delay a command, in tens of microseconds; 100 "
			    "for as long as it takes"),
	SETTING_INT("lfu-log-factor", log_factor, .max = INT32_MAX, .initial = 10, .apply = apply,
		    .help = "The higher, the more uses it takes to raise a key's frequency"),
	SETTING_INT("lfu-decay-time", decay_minutes, .max = INT32_MAX, .initial = 1, .apply = apply,
		    .help = "Idle minutes that lower a key's frequency by one; 0 never"),
	{ 0 },
};

const struct feature eviction_feature = {
	.settings = settings,
	.state_size = sizeof(struct eviction),
	.worker_state_size = sizeof(enum room),
	.start = start,
	.stop = stop,
	.info = info,
	.upkeep = upkeep,
	.admit = admit,
};
