#include "cluster/commands/commands.h"
#include "commands/server/errand.h"

#define NAME_SHOWN_MAX 128

bool cluster_is_enabled(struct call *call)
{
	if (!cluster_view(call->node))
		reply_error(call, ERROR_CLUSTER_DISABLED);
	return cluster_view(call->node);
}

bool cluster_change(struct call *call, void (*change)(struct call *call, struct topology *topology))
{
	if (!cluster_is_enabled(call))
		return false;

	struct topology *topology = cluster_lock(call->node);

	topology->in_transaction = call->outer;
	change(call, topology);
	cluster_unlock(call->node);
	if (call->outer)
		call_settle(call, FEATURE_CLUSTER);
	if (call_failed(call))
		return false;
	cluster_publish(call);
	return true;
}

static int save(struct errand *errand)
{
	return cluster_file_save(errand->subject);
}

static void reply_saved(struct call *call, const struct errand *errand)
{
	if (errand->status)
		reply_error(call, "ERR error saving the cluster node config: %s",
			    strerror(-errand->status));
	else
		reply_status(call, errand->text.data);
}

void cluster_reply_once_saved(struct call *call, const char *status_format, ...)
{
	struct errand errand = { save, reply_saved, cluster_of(call->node) };
	va_list arguments;

	/* Nobody waits for this reply, and the bus saves soon enough. */
	if (call->flags & CALL_REPLAY) {
		reply_ok(call);
		return;
	}
	va_start(arguments, status_format);
	buffer_vprintf(&errand.text, status_format, arguments);
	va_end(arguments);
	errand_run(call, errand);
}

struct cluster_peer *cluster_argument_peer(struct call *call, const struct topology *topology,
					   uint32_t argument)
{
	struct cluster_peer *peer = topology_find(topology, call->argv[argument]);

	if (!peer)
		reply_error(call, "ERR Unknown node %.*s",
			    SPAN_ARGS(call->argv[argument], NAME_SHOWN_MAX));
	return peer;
}

bool cluster_node_is_empty(const struct node *node)
{
	return keyspace_totals(node->keyspace, 0).keys == 0;
}

bool cluster_slot_is_empty(const struct node *node, unsigned slot)
{
	return keyspace_database(node->keyspace, 0)->shelves[slot].table.count == 0;
}

/* A client that is shown a change finds it in force. A command inside another cannot start again.
 */
static struct cluster_view *take_present_view(struct call *call)
{
	struct topology *topology = cluster_lock(call->node);
	struct cluster_view *view = topology_view(topology);
	bool is_ahead = topology->unpublished && !call->outer && !call->worker->restricted;

	cluster_unlock_quietly(call->node);
	if (!is_ahead)
		return view;
	if (call_take_node(call, CMD_FREEZE)) {
		cluster_publish(call);
		return view;
	}
	mem_free(view);
	return NULL;
}

void cluster_show(struct call *call,
		  void (*reply)(struct call *call, const struct cluster_view *view))
{
	struct cluster_view *view = cluster_view(call->node) ? take_present_view(call) : NULL;

	if (call->flags & CALL_RESTART)
		return;
	FOR_EACH_OBSERVER(observer, cluster_of(call->node)) {
		struct cluster_view *shown =
			observer->present ? observer->present(call, view) : NULL;

		if (shown) {
			mem_free(view);
			view = shown;
		}
	}
	if (view)
		reply(call, view);
	else
		reply_error(call, ERROR_CLUSTER_DISABLED);
	mem_free(view);
}

bool cluster_client_uses_tls(const struct call *call)
{
	return call->session ? call->session->stream->secure : call->node->identity.tls_cluster;
}
