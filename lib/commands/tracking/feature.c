#include <inttypes.h>

#include "commands/commands.h"
#include "commands/pubsub/inbox.h"
#include "commands/tracking/tracking.h"

/* What was invalidated before a command, as by eviction to make room for it, precedes its reply. */
static void starting(struct call *call)
{
	if (!call->outer && !call->worker->restricted)
		inbox_catch_up(call);
}

static void remember_argument(void *context, uint32_t argument, unsigned flags)
{
	struct call *call = context;

	if (!(flags & KEY_NOT_KEY))
		keys_remember(call, tracker_of(call->session), call->argv[argument]);
}

/* CLIENT CACHING holds for one command, script or transaction. */
static void end_exception(struct call *call)
{
	const struct command *parent = call->command ? call->command->parent : NULL;
	struct tracker *tracker = call->session ? tracker_of(call->session) : NULL;

	if (tracker && tracker->caching && !call->outer &&
	    !(call->session->flags & SESSION_IN_MULTI) &&
	    !(parent && strcmp(parent->name, "client") == 0))
		tracker->caching = false;
}

/* A script is tracked by the commands that it runs, not by the keys that it declares. */
static bool tracks_reads(const struct call *call, const struct tracker *tracker)
{
	const struct command *command = call->command;
	unsigned mode = tracker->mode;

	return command->flags & CMD_READ && !(command->categories & ACL_SCRIPTING) &&
	       mode & TRACK_ON &&
	       !(mode & (TRACK_BCAST | (tracker->caching ? TRACK_OPTOUT : TRACK_OPTIN)));
}

struct tracker *tracker_for_reads(const struct call *call)
{
	struct tracker *tracker = tracker_of(call->session);

	if (!tracker || !tracks_reads(call, tracker))
		return NULL;
	tracker->references++;
	return tracker;
}

static void finished(struct call *call, uint64_t duration_ns UNUSED)
{
	if (tracks_reads(call, tracker_of(call->session)))
		command_keys(call->command, call->argv, call->argc, remember_argument, call);
	end_exception(call);
}

static void changed(struct call *call, const struct key *key, enum event_class cause)
{
	bool by_client = call->session && !(cause & (EVENT_EXPIRED | EVENT_EVICTED));
	uint64_t author_id = by_client ? call->session->id : 0;

	keys_invalidate(call, key, author_id);
	if (node_listeners(call->node, HOOKS_CHANGE) & FEATURE_BIT(FEATURE_TRACKING))
		broadcast_note(call, key->name, author_id);
}

/* SWAPDB too, since it leaves cached values just as wrong as a flush does. */
static void replacing(struct call *call, unsigned db UNUSED, int other UNUSED)
{
	keys_forget_all(call->worker);
	tracking_worker_of(call->worker)->flushed = true;
	call_settle(call, FEATURE_TRACKING);
}

static void settle(struct call *call)
{
	struct tracking_worker *state = tracking_worker_of(call->worker);
	const struct tracker *tracker;

	if (state->flushed) {
		state->flushed = false;
		directory_begin_read(call->worker);
		LIST_FOREACH(tracker, &tracking_of(call->node)->trackers, link)
			invalidate(call, tracker, NULL, 0);
		directory_end_read(call->worker);
	}
	broadcast_send(call);
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	const struct tracking *tracking = tracking_of(node);
	int64_t readers = 0;

	if (strcmp(section, "clients") == 0) {
		directory_begin_read(node->workers[0]);
		buffer_printf(text, "tracking_clients:%zu\r\n", tracking->tracker_count);
		directory_end_read(node->workers[0]);
	} else if (strcmp(section, "stats") == 0) {
		for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
			readers += (int64_t)counter_read(
				&tracking_worker_of(node->workers[lcore])->readers);
		buffer_printf(text,
			      "tracking_total_keys:%" PRId64 "\r\ntracking_total_items:%" PRId64
			      "\r\ntracking_total_prefixes:%zu\r\n",
			      tracking->key_count, MAX(readers, 0),
			      directory_topic_count(node->workers[0], TOPIC_PREFIX));
	}
}

static void stop(struct node *node)
{
	keys_forget_all(node->workers[0]);
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct tracking_worker *state = tracking_worker_of(node->workers[lcore]);

		buffer_free(&state->changes);
		buffer_free(&state->changed_names);
		buffer_free(&state->frame);
	}
}

static int apply_limit(void *context, struct buffer *error UNUSED)
{
	const struct node *node = context;

	worker_schedule(node->workers[0], FEATURE_TRACKING, 0);
	return 0;
}

#define SETTINGS_OWNER struct tracking
static const struct setting settings[] = {
	SETTING_INT("tracking-table-max-keys", keys_max, .initial = 1000000, .apply = apply_limit,
		    .help = "How many keys CLIENT TRACKING remembers before it invalidates some "
			    "that have not changed; 0 for no limit"),
	{ 0 },
};

const struct feature tracking_feature = {
	.group = "connection",
	.commands = COMMAND_TABLES(tracking_commands),
	.settings = settings,
	.state_size = sizeof(struct tracking),
	.worker_state_size = sizeof(struct tracking_worker),
	.stop = stop,
	.info = info,
	.upkeep = keys_enforce_limit,
	.reset = tracker_reset,
	.refused = end_exception,
	.starting = starting,
	.finished = finished,
	.changed = changed,
	.replacing = replacing,
	.settle = settle,
};
