/* What the ledger means for requests, for MIGRATE, and for the node that MIGRATE talks to. */
#include "cluster/lossless/host.h"
#include "cluster/state.h"
#include "commands/key/key.h"
#include "persist/migrate/migrate.h"
#include "replication/insync/insync.h"

#define PATIENCE_NS (2 * NS_PER_S)

static struct ledger *ledger_of(const struct node *node)
{
	return lossless_of(node)->ledger;
}

/* A replica's ledger changes under no slot's lock, and binds nobody. At start there is none. */
static unsigned flags_of(const struct node *node, unsigned slot)
{
	return node->is_replica || !ledger_of(node) ? 0 : ledger_flags(ledger_of(node), slot);
}

static bool has_deal(const struct node *node, unsigned slot)
{
	return !node->is_replica && ledger_of(node)->deal_of[slot];
}

bool lossless_is_unsettled(const struct node *node, unsigned slot)
{
	return flags_of(node, slot) & DEAL_UNSETTLED;
}

bool lossless_settles_soon(const struct node *node, unsigned slot)
{
	return clock_monotonic_ns() - ledger_of(node)->deal_of[slot]->since < PATIENCE_NS;
}

bool lossless_is_returning(const struct node *node, unsigned slot)
{
	return flags_of(node, slot) & DEAL_RETURNING;
}

bool lossless_doubts(struct call *call, struct span key, bool is_present)
{
	unsigned slot = slot_of(key);

	return has_deal(call->node, slot) &&
	       ledger_doubts(ledger_of(call->node), call->worker, slot, key, is_present);
}

static bool is_stored(const struct call *call, struct span name)
{
	struct key key;

	key_find(&key, call->node->keyspace, call->worker->index, 0, name, hash_key(name));
	return key.entry;
}

struct listing {
	const struct call *call;
	struct buffer *names;
};

static void list_if_absent(void *context, struct span name)
{
	const struct listing *listing = context;

	if (!is_stored(listing->call, name))
		*(struct span *)buffer_extend(listing->names, sizeof(name)) = name;
}

void lossless_list_absent(struct call *call, unsigned slot, struct buffer *names)
{
	if (call->node->clustered && has_deal(call->node, slot))
		ledger_visit_doubts(ledger_of(call->node), slot, list_if_absent,
				    &(struct listing){ call, names });
}

/* MIGRATE dials again if a connection that it has kept is closed. */
bool lossless_accepts_transfer(struct call *call, struct span key)
{
	struct session *session = call->session;

	if (ledger_is_fenced(ledger_of(call->node), slot_of(key), session->created_ns,
			     session->id)) {
		reply_error(call, "IOERR A later MIGRATE has overtaken this one");
		session_abort(session);
		return false;
	}
	if (has_deal(call->node, slot_of(key)) &&
	    !ledger_takes(ledger_of(call->node), call->worker, slot_of(key), key,
			  is_stored(call, key))) {
		reply_ok(call);
		return false;
	}
	return true;
}

static void discard(struct call *call)
{
	const struct cluster_view *view = cluster_view(call->node);
	unsigned slot = slot_of(call->argv[2]);
	struct key key;

	if (!view) {
		reply_error(call, ERROR_CLUSTER_DISABLED);
	} else if (view->importing_from[slot] == CLUSTER_NOBODY &&
		   !lossless_is_unsettled(call->node, slot)) {
		reply_error(call, "ERR This node is not importing hash slot %u", slot);
	} else {
		ledger_fence(ledger_of(call->node), slot, clock_monotonic_ns(), call->session->id);
		call_open(call, &key, 2, TYPE_ANY, OPEN_WRITE | OPEN_NO_TOUCH);
		if (key.entry)
			call_delete(call, &key);
		reply_ok(call);
	}
}

const struct command lossless_commands[] = {
	{ "insync|discard", discard, .arity = 3,
	  .flags = CMD_WRITE | CMD_ASKING | CMD_NO_SCRIPT | CMD_NO_MULTI,
	  .categories = ACL_KEYSPACE | ACL_DANGEROUS, .keys = { KEY_AT(2, KEY_RM | KEY_DELETE) },
	  .syntax = "key",
	  .summary = "Deletes what a failed MIGRATE may have left on its target." },
	{ 0 },
};

static bool sending(struct call *call, struct span key)
{
	unsigned slot = slot_of(key);

	if (!has_deal(call->node, slot))
		return false;
	ledger_sending(ledger_of(call->node), call->worker, slot, key);
	return insync_is_guarded(call->node);
}

static void resolved(struct call *call, struct span key, bool has_arrived)
{
	if (has_deal(call->node, slot_of(key)))
		ledger_resolve(ledger_of(call->node), call->worker, slot_of(key), key, has_arrived);
}

void lossless_witness_migrations(struct node *node)
{
	static const struct migrate_witness witness = { lossless_doubts, sending, resolved };

	migrate_set_witness(node, &witness);
}
