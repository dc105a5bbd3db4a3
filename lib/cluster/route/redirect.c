/*
 * Whether a request may run on this node. The view cannot change under a request, so most are
 * settled on admission. Keys can, and so a request for a moving slot is judged again under its
 * lock.
 */
#include "cluster/lossless/lossless.h"
#include "cluster/route/state.h"
#include "commands/transaction/state.h"
#include "persist/persist.h"
#include "replication/insync/insync.h"

#define WRITES (CMD_WRITE | CMD_SCRIPT_WRITES)

/* The keys of a request, or of all the commands of its transaction. */
struct survey {
	struct call *call;
	const struct span *argv; /* of the command that is being visited */
	uint32_t flags;		 /* of every command */
	uint32_t key_count;
	struct span first_key;
	unsigned slot;
	bool crosses_slots, has_many_keys, has_channels;
	uint32_t present, absent;
};

static void note_slot(void *context, uint32_t argument, unsigned flags)
{
	struct survey *survey = context;
	struct span key = survey->argv[argument];
	unsigned slot = slot_of(key);

	survey->has_channels |= !!(flags & KEY_NOT_KEY);
	if (survey->key_count++ == 0) {
		survey->first_key = key;
		survey->slot = slot;
	} else {
		survey->crosses_slots |= slot != survey->slot;
		survey->has_many_keys |= !span_equal(key, survey->first_key);
	}
}

static void note_presence(void *context, uint32_t argument, unsigned flags)
{
	struct survey *survey = context;
	struct call *call = survey->call;
	struct span name = survey->argv[argument];
	struct key key;

	if (flags & KEY_NOT_KEY)
		return;
	key_find(&key, call->node->keyspace, call->worker->index, 0, name, hash_key(name));

	bool is_present = key.entry && !entry_expired(key.entry, call->now_ms);

	if (lossless_doubts(call, name, is_present) || is_present)
		survey->present++;
	else
		survey->absent++;
}

/* Plain channels, whose rows have no key specification, are on every node. So is leaving any. */
static bool is_routed(const struct command *command)
{
	return command->keys[0].flags &&
	       !(command->flags & CMD_PUBSUB && strcmp(command->name, "sunsubscribe") == 0);
}

static void visit_command(struct survey *survey, const struct command *command,
			  const struct span *argv, uint32_t argc, key_visit_fn *visit)
{
	survey->argv = argv;
	if (is_routed(command))
		command_keys(command, argv, argc, visit, survey);
}

static void visit_keys(struct survey *survey, key_visit_fn *visit)
{
	const struct call *call = survey->call;
	const struct transaction *transaction = transaction_about_to_run(call);
	const struct queued *queued;

	if (!transaction) {
		visit_command(survey, call->command, call->argv, call->argc, visit);
		return;
	}
	STAILQ_FOREACH(queued, &transaction->commands, link) {
		survey->flags |= queued->flags & WRITES;
		visit_command(survey, queued->command, queued->argv, queued->argc, visit);
	}
}

static struct survey survey_of(struct call *call)
{
	struct survey survey = { call, .flags = call->command->flags };

	visit_keys(&survey, note_slot);
	return survey;
}

/* Apart from the survey, because it takes a script's flags to answer. */
static bool writes(const struct survey *survey)
{
	return (survey->flags | call_command_flags(survey->call)) & WRITES;
}

static bool is_asking(const struct survey *survey)
{
	return survey->call->session->flags & SESSION_ASKING || survey->flags & CMD_ASKING;
}

static enum ruling judge_by_owner(const struct survey *survey, const struct cluster_view *view)
{
	if (view->owners[survey->slot] == view->myself)
		return RULING_HERE;
	if (view_is_home(view, survey->slot) &&
	    (survey->call->session->flags & SESSION_READS_REPLICA || survey->has_channels) &&
	    !writes(survey))
		return RULING_HERE;
	return RULING_MOVED;
}

static enum ruling judge_when_down(const struct survey *survey)
{
	const struct routing *routing = routing_of(survey->call->node);

	if (survey->has_channels)
		return routing->shard_pubsub_when_down ? RULING_HERE : RULING_DOWN;
	if (!routing->reads_when_down)
		return RULING_DOWN;
	return writes(survey) ? RULING_DOWN_FOR_WRITES : RULING_HERE;
}

static bool is_leaving(const struct cluster_view *view, unsigned slot)
{
	return view->owners[slot] == view->myself && view->migrating_to[slot] != CLUSTER_NOBODY;
}

static enum ruling judge_by_view(const struct survey *survey)
{
	const struct cluster_view *view = cluster_view(survey->call->node);
	bool leaving = is_leaving(view, survey->slot);
	bool arriving = view->importing_from[survey->slot] != CLUSTER_NOBODY;
	enum ruling when_down;

	if (!survey->key_count)
		return RULING_HERE;
	if (survey->crosses_slots)
		return RULING_CROSS_SLOT;
	if (view->owners[survey->slot] == CLUSTER_NOBODY)
		return RULING_UNSERVED;
	if (!view->up && (when_down = judge_when_down(survey)) != RULING_HERE)
		return when_down;
	if ((leaving || arriving) && strcmp(survey->call->command->name, "migrate") == 0)
		return RULING_HERE;
	if (!(survey->flags & CMD_ASKING) && !survey->has_channels &&
	    lossless_is_unsettled(survey->call->node, survey->slot))
		return RULING_UNSETTLED;
	if (leaving)
		return RULING_BY_KEYS;
	if (arriving && is_asking(survey) && !(survey->flags & CMD_ASKING) &&
	    lossless_is_returning(survey->call->node, survey->slot))
		return lossless_settles_soon(survey->call->node, survey->slot) ? RULING_UNSETTLED
									       : RULING_MOVED;
	if (arriving && is_asking(survey))
		return survey->has_many_keys ? RULING_BY_KEYS : RULING_HERE;
	return judge_by_owner(survey, view);
}

/* The caller holds the slot. */
static enum ruling judge_by_keys(struct survey *survey)
{
	struct call *call = survey->call;

	if (!call->outer)
		call->now_ms = MAX(call->now_ms, call->node->slots[survey->slot].clock_ms);
	visit_keys(survey, note_presence);
	if (!survey->absent)
		return RULING_HERE;
	return !survey->present && is_leaving(cluster_view(call->node), survey->slot)
		       ? RULING_ASK
		       : RULING_TRY_AGAIN;
}

void route_describe(const struct session *session, enum ruling ruling, unsigned slot,
		    struct buffer *text)
{
	static const char *const errors[] = {
		[RULING_TRY_AGAIN] = "TRYAGAIN Multiple keys request during rehashing of slot",
		[RULING_UNSETTLED] = "TRYAGAIN Another node may still have keys of this slot",
		[RULING_CROSS_SLOT] = "CROSSSLOT Keys in request don't hash to the same slot",
		[RULING_UNSERVED] = "CLUSTERDOWN Hash slot not served",
		[RULING_DOWN] = "CLUSTERDOWN The cluster is down",
		[RULING_DOWN_FOR_WRITES] =
			"CLUSTERDOWN The cluster is down and only accepts read commands",
	};
	const struct node *node = session->worker->node;
	const struct cluster_view *view = cluster_view(node);
	uint16_t to = ruling == RULING_ASK ? view->migrating_to[slot] : view->owners[slot];

	if (errors[ruling])
		buffer_printf(text, "%s", errors[ruling]);
	else
		buffer_printf(text, "%s %u %s:%u", ruling == RULING_ASK ? "ASK" : "MOVED", slot,
			      cluster_node_endpoint(&view->nodes[to].node,
						    cluster_settings(node)->endpoint_kind),
			      shards_port_for(session, to, slot));
}

/* A script cannot follow a redirection. */
static void refuse_in_script(struct call *call, enum ruling ruling)
{
	const char *name = call->command->name;

	if (ruling == RULING_CROSS_SLOT)
		reply_error(call,
			    "ERR Command '%s' in script attempted to access keys that don't hash "
			    "to the same slot",
			    name);
	else if (ruling == RULING_TRY_AGAIN)
		reply_error(call,
			    "ERR Unable to execute command '%s' in script because undeclared keys "
			    "were accessed during rehashing of the slot",
			    name);
	else if (ruling == RULING_UNSERVED)
		reply_error(call, "ERR Script attempted to access a slot not served");
	else if (ruling == RULING_DOWN)
		reply_error(call,
			    "ERR Script attempted to execute a command while the cluster is down");
	else if (ruling == RULING_DOWN_FOR_WRITES)
		reply_error(call, "ERR Script attempted to execute a write command while the "
				  "cluster is down and readonly");
	else
		reply_error(call,
			    "ERR Script attempted to access a non local key in a cluster node");
}

/* A redirected EXEC ends its transaction, and its reply is the bare redirection. */
static enum verdict refuse(struct call *call, enum ruling ruling, unsigned slot)
{
	struct buffer text = { 0 };

	route_describe(call->session, ruling, slot, &text);
	reply_error_span(call, buffer_span(&text));
	buffer_free(&text);
	if (!transaction_about_to_run(call))
		return VERDICT_REFUSED;
	transaction_end(call->session, NULL);
	return VERDICT_HANDLED;
}

/* So that ASK comes before other refusals and before QUEUED. False if the slot is busy. */
static bool look_at_keys(struct survey *survey, enum ruling *ruling)
{
	struct call *call = survey->call;
	struct call look = call_begin(call->worker);

	if (!call_take(&look, survey->slot))
		return false;
	*ruling = judge_by_keys(survey);
	/* A key is not gone until its deletion is safe. */
	if (*ruling != RULING_HERE)
		session_hold(call->session, call_gate_position(&look));
	look.now_ms = call->now_ms;
	call_end(&look);
	return true;
}

/* What the dispatcher sees for itself in a lone request: one slot, which is simply served. */
static bool is_plain(const struct node *node, const struct transaction *transaction)
{
	const struct queued *queued;
	unsigned slot = SLOT_COUNT;

	STAILQ_FOREACH(queued, &transaction->commands, link) {
		for (uint32_t i = 0; i < queued->key_count; i++) {
			if (slot != SLOT_COUNT && slot != hash_slot(queued->keys[i].hash))
				return false;
			slot = hash_slot(queued->keys[i].hash);
		}
	}
	return slot == SLOT_COUNT || !node_routes_slot(node, slot);
}

enum verdict route_admit(struct call *call)
{
	const struct transaction *transaction = transaction_about_to_run(call);

	if (transaction && is_plain(call->node, transaction))
		return VERDICT_GO;

	struct survey survey = survey_of(call);
	enum ruling ruling = judge_by_view(&survey);

	if (ruling == RULING_UNSETTLED && lossless_settles_soon(call->node, survey.slot))
		return VERDICT_WAIT;
	if (survey.flags & CMD_ASKING)
		call->flags |= CALL_UNSETTLED;
	if (ruling == RULING_BY_KEYS) {
		call->flags |= CALL_UNSETTLED;
		/*
		 * Beside a long command no slot may be taken, and no command with keys runs. Nor
		 * does one on a node that may lack keys, which must not send their clients
		 * elsewhere.
		 */
		if (call->worker->restricted || persist_is_loading(call->node) ||
		    !insync_may_read(call))
			return VERDICT_GO;
		if (!look_at_keys(&survey, &ruling))
			return VERDICT_WAIT;
	}
	if (ruling == RULING_HERE)
		return VERDICT_GO;

	enum verdict verdict = refuse(call, ruling, survey.slot);

	if (verdict == VERDICT_HANDLED)
		call_count_rejection(call);
	return verdict;
}

bool route_confirm(struct call *call)
{
	if (call->command->one_key && !(call->command->flags & CMD_ASKING) &&
	    !node_routes_slot(call->node, slot_of(call->argv[1])))
		return true;

	struct survey survey = survey_of(call);
	enum ruling ruling = judge_by_view(&survey);

	if (ruling == RULING_BY_KEYS) {
		if (!call_take(call, survey.slot))
			return false;
		ruling = judge_by_keys(&survey);
	}
	if (ruling == RULING_HERE)
		return !(survey.flags & CMD_ASKING) ||
		       lossless_accepts_transfer(call, survey.first_key);
	if (call->flags & CALL_IN_SCRIPT)
		refuse_in_script(call, ruling);
	else
		refuse(call, ruling, survey.slot);
	return false;
}
