/* What operators ask about a cluster. */
#include "cluster/commands/commands.h"

#define ID_SHOWN_MAX 128

static const char *const type_names[BUS_TYPE_COUNT] = {
	"ping",	    "pong",   "meet",	 "fail",   "publish",	   "auth-req",
	"auth-ack", "update", "mfstart", "module", "publishshard",
};

static void describe_slots(const struct cluster_view *view, struct buffer *text)
{
	unsigned assigned = 0, suspected = 0, failed = 0, size = 0;
	const struct view_node *myself = &view->nodes[view->myself];
	const struct view_node *primary =
		myself->primary == CLUSTER_NOBODY ? myself : &view->nodes[myself->primary];

	for (unsigned i = 0; i < view->node_count; i++) {
		const struct cluster_node *node = &view->nodes[i].node;

		assigned += node->slot_count;
		suspected += node->flags & CLUSTER_SUSPECTED ? node->slot_count : 0;
		failed += node->flags & CLUSTER_FAILED ? node->slot_count : 0;
		size += node->slot_count > 0;
	}
	buffer_printf(
		text,
		"cluster_state:%s\r\ncluster_slots_assigned:%u\r\ncluster_slots_ok:%u\r\n"
		"cluster_slots_pfail:%u\r\ncluster_slots_fail:%u\r\ncluster_known_nodes:%u\r\n"
		"cluster_size:%u\r\ncluster_current_epoch:%" PRIu64 "\r\n"
		"cluster_my_epoch:%" PRIu64 "\r\n",
		view->up ? "ok" : "fail", assigned, assigned - suspected - failed, suspected,
		failed, view->node_count, size, view->current_epoch, primary->node.config_epoch);
}

static void describe_messages(const uint64_t *counts, const char *verb, struct buffer *text)
{
	uint64_t total = 0;

	for (unsigned type = 0; type < BUS_TYPE_COUNT; type++) {
		if (counts[type])
			buffer_printf(text, "cluster_stats_messages_%s_%s:%" PRIu64 "\r\n",
				      type_names[type], verb, counts[type]);
		total += counts[type];
	}
	buffer_printf(text, "cluster_stats_messages_%s:%" PRIu64 "\r\n", verb, total);
}

void cluster_describe(struct node *node, const struct cluster_view *view, struct buffer *text)
{
	struct bus_counters counters = { 0 };

	if (cluster_view(node)) {
		counters = cluster_lock(node)->counters;
		cluster_unlock_quietly(node);
	}
	describe_slots(view, text);
	describe_messages(counters.sent, "sent", text);
	describe_messages(counters.received, "received", text);
	buffer_printf(text,
		      "cluster_stats_bytes_sent:%" PRIu64
		      "\r\ncluster_stats_bytes_received:%" PRIu64
		      "\r\ntotal_cluster_links_buffer_limit_exceeded:%" PRIu64 "\r\n",
		      counters.sent_bytes, counters.received_bytes, counters.overflowed_links);
}

static void reply_info(struct call *call, const struct cluster_view *view)
{
	struct buffer text = { 0 };

	cluster_describe(call->node, view, &text);
	reply_verbatim(call, buffer_span(&text));
	buffer_free(&text);
}

static struct buffer list_nodes(const struct call *call, const struct cluster_view *view,
				uint16_t only_replicas_of)
{
	struct buffer text = { 0 };

	cluster_view_describe(
		view,
		(struct node_listing){ cluster_client_uses_tls(call), false, only_replicas_of },
		&text);
	return text;
}

static void reply_nodes(struct call *call, const struct cluster_view *view)
{
	struct buffer text = list_nodes(call, view, CLUSTER_NOBODY);

	reply_verbatim(call, buffer_span(&text));
	buffer_free(&text);
}

static void reply_replicas_of(struct call *call, const struct cluster_view *view, uint16_t primary)
{
	struct buffer text = list_nodes(call, view, primary);
	struct outbox_gap gap = reply_open(call);
	struct config_line line;
	size_t count = 0;

	for (struct span rest = buffer_span(&text); config_text_next(&rest, &line); count++)
		reply_bulk(call, line.content);
	reply_close_array(call, gap, count);
	buffer_free(&text);
}

static void reply_replicas(struct call *call, const struct cluster_view *view)
{
	unsigned index = 0;

	while (index < view->node_count &&
	       !span_equal(span_of(view->nodes[index].node.id), call->argv[2]))
		index++;
	if (index == view->node_count)
		reply_error(call, "ERR Unknown node %.*s", SPAN_ARGS(call->argv[2], ID_SHOWN_MAX));
	else if (view->nodes[index].node.flags & CLUSTER_REPLICA)
		reply_error(call, "ERR The specified node is not a master");
	else
		reply_replicas_of(call, view, index);
}

static void reply_id(struct call *call, const struct cluster_view *view)
{
	reply_text(call, view->nodes[view->myself].node.id);
}

static void reply_shard_id(struct call *call, const struct cluster_view *view)
{
	reply_text(call, view->nodes[view->myself].node.shard_id);
}

static void info(struct call *call)
{
	cluster_show(call, reply_info);
}

static void nodes(struct call *call)
{
	cluster_show(call, reply_nodes);
}

static void replicas(struct call *call)
{
	cluster_show(call, reply_replicas);
}

static void my_id(struct call *call)
{
	cluster_show(call, reply_id);
}

static void my_shard_id(struct call *call)
{
	cluster_show(call, reply_shard_id);
}

static void count_failure_reports(struct call *call)
{
	if (!cluster_is_enabled(call))
		return;

	struct topology *topology = cluster_lock(call->node);
	struct cluster_peer *peer = cluster_argument_peer(call, topology, 2);

	if (peer)
		reply_integer(call, topology_suspicion_count(topology, peer));
	cluster_unlock_quietly(call->node);
}

static void reply_link(struct call *call, const struct topology *topology,
		       const struct bus_link *link)
{
	int64_t unsent = (int64_t)link_unsent_bytes(link);

	reply_map(call, 6);
	reply_text(call, "direction");
	reply_text(call, link->inbound ? "from" : "to");
	reply_text(call, "node");
	reply_text(call, link->peer->node.id);
	reply_text(call, "create-time");
	reply_integer(call, link->created_ms + topology->unix_offset_ms);
	reply_text(call, "events");
	reply_text(call, link->state != BUS_LINK_OPEN ? "w" : unsent ? "rw" : "r");
	reply_text(call, "send-buffer-allocated");
	reply_integer(call, unsent);
	reply_text(call, "send-buffer-used");
	reply_integer(call, unsent);
}

static void links(struct call *call)
{
	if (!cluster_is_enabled(call))
		return;

	const struct topology *topology = cluster_lock(call->node);
	struct outbox_gap gap = reply_open(call);
	const struct bus_link *link;
	size_t count = 0;

	TAILQ_FOREACH(link, &topology->links, entry) {
		if (!link->peer)
			continue;
		reply_link(call, topology, link);
		count++;
	}
	reply_close_array(call, gap, count);
	cluster_unlock_quietly(call->node);
}

const struct command cluster_report_commands[] = {
	{ "cluster|info", info, .arity = 2, ASKS, VARIES,
	  .summary = "Says whether the cluster is up, and counts its slots, nodes and messages." },
	{ "cluster|nodes", nodes, .arity = 2, ASKS, VARIES,
	  .summary = "Lists every known node, with its address, role and slots." },
	{ "cluster|replicas", replicas, .arity = 3, INSPECTS, .syntax = "node-id",
	  .summary = "Gives the lines of CLUSTER NODES for a primary's replicas." },
	{ "cluster|slaves", replicas, .arity = 3, INSPECTS, .syntax = "node-id",
	  .summary = "An older name for CLUSTER REPLICAS." },
	{ "cluster|myid", my_id, .arity = 2, ASKS, .summary = "Gives this node's id." },
	{ "cluster|myshardid", my_shard_id, .arity = 2, ASKS, VARIES,
	  .summary = "Gives the id that a primary shares with its replicas." },
	{ "cluster|count-failure-reports", count_failure_reports, .arity = 3, INSPECTS,
	  .syntax = "node-id", .summary = "Counts the primaries that say that a node is down." },
	{ "cluster|links", links, .arity = 2, ASKS, VARIES,
	  .summary = "Lists the bus's connections." },
	{ 0 },
};
