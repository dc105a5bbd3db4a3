/* CLUSTER SLOTS and SHARDS, from which clients learn where to send each key. */
#include "cluster/commands/commands.h"

static void reply_field(struct call *call, const char *name, const char *value)
{
	reply_text(call, name);
	reply_text(call, value);
}

static void reply_number_field(struct call *call, const char *name, uint64_t value)
{
	reply_text(call, name);
	reply_integer(call, (int64_t)value);
}

static void reply_server(struct call *call, const struct cluster_node *node)
{
	enum endpoint_kind kind = cluster_settings(call->node)->endpoint_kind;
	bool adds_ip = kind != ENDPOINT_IP;
	bool adds_hostname = kind != ENDPOINT_HOSTNAME && node->hostname[0];

	reply_array(call, 4);
	if (kind == ENDPOINT_UNKNOWN)
		reply_null(call);
	else
		reply_text(call, cluster_node_endpoint(node, kind));
	reply_integer(call, cluster_node_port(node, cluster_client_uses_tls(call)));
	reply_text(call, node->id);
	reply_map(call, adds_ip + adds_hostname);
	if (adds_ip)
		reply_field(call, "ip", node->ip);
	if (adds_hostname)
		reply_field(call, "hostname", node->hostname);
}

/* A replica has no offset until it has its primary's data. */
static bool is_loading(const struct cluster_node *node)
{
	return node->flags & CLUSTER_REPLICA && !node->offset;
}

static void reply_range(struct call *call, const struct cluster_view *view,
			struct owned_range range)
{
	struct outbox_gap gap = reply_open(call);
	size_t count = 3;

	reply_integer(call, range.first);
	reply_integer(call, range.last);
	reply_server(call, &view->nodes[range.owner].node);
	for (const struct view_node *each = view->nodes; each < view->nodes + view->node_count;
	     each++) {
		if (each->primary != range.owner || each->node.flags & CLUSTER_FAILED ||
		    is_loading(&each->node))
			continue;
		reply_server(call, &each->node);
		count++;
	}
	reply_close_array(call, gap, count);
}

static void reply_slots(struct call *call, const struct cluster_view *view)
{
	struct buffer ranges = { 0 };
	size_t count = cluster_view_ranges(view, &ranges);

	reply_array(call, count);
	for (size_t i = 0; i < count; i++)
		reply_range(call, view, ((const struct owned_range *)ranges.data)[i]);
	buffer_free(&ranges);
}

static void reply_member(struct call *call, const struct cluster_node *node)
{
	enum endpoint_kind kind = cluster_settings(call->node)->endpoint_kind;

	reply_map(call, 6 + !!node->plain_port + !!node->tls_port + !!node->hostname[0]);
	reply_field(call, "id", node->id);
	if (node->plain_port)
		reply_number_field(call, "port", node->plain_port);
	if (node->tls_port)
		reply_number_field(call, "tls-port", node->tls_port);
	reply_field(call, "ip", node->ip);
	reply_field(call, "endpoint", cluster_node_endpoint(node, kind));
	if (node->hostname[0])
		reply_field(call, "hostname", node->hostname);
	reply_field(call, "role", node->flags & CLUSTER_REPLICA ? "replica" : "master");
	reply_number_field(call, "replication-offset", node->offset);
	reply_field(call, "health",
		    node->flags & CLUSTER_FAILED ? "fail"
		    : is_loading(node)		 ? "loading"
						 : "online");
}

static bool is_in_shard(const struct cluster_view *view, unsigned index, const char *shard_id)
{
	const struct cluster_node *node = &view->nodes[index].node;

	return !(node->flags & CLUSTER_HANDSHAKE) && strcmp(node->shard_id, shard_id) == 0;
}

static void reply_shard(struct call *call, const struct cluster_view *view, const char *shard_id,
			const struct buffer *ranges)
{
	const struct owned_range *all = (const struct owned_range *)ranges->data;
	size_t count = 0;

	reply_map(call, 2);
	reply_text(call, "slots");

	struct outbox_gap gap = reply_open(call);

	for (size_t i = 0; i < ranges->len / sizeof(*all); i++) {
		if (!is_in_shard(view, all[i].owner, shard_id))
			continue;
		reply_integer(call, all[i].first);
		reply_integer(call, all[i].last);
		count += 2;
	}
	reply_close_array(call, gap, count);
	reply_text(call, "nodes");
	gap = reply_open(call);
	count = 0;
	/* Some clients take the first for the primary. */
	for (int slotless = 0; slotless < 2; slotless++) {
		for (unsigned i = 0; i < view->node_count; i++) {
			if (!is_in_shard(view, i, shard_id) ||
			    (view->nodes[i].node.slot_count == 0) != slotless)
				continue;
			reply_member(call, &view->nodes[i].node);
			count++;
		}
	}
	reply_close_array(call, gap, count);
}

static void reply_shards(struct call *call, const struct cluster_view *view)
{
	struct outbox_gap gap = reply_open(call);
	struct buffer ranges = { 0 };
	size_t count = 0;

	cluster_view_ranges(view, &ranges);
	for (unsigned i = 0; i < view->node_count; i++) {
		const char *shard_id = view->nodes[i].node.shard_id;
		unsigned first = 0;

		while (first <= i && !is_in_shard(view, first, shard_id))
			first++;
		if (first != i)
			continue;
		reply_shard(call, view, shard_id, &ranges);
		count++;
	}
	reply_close_array(call, gap, count);
	buffer_free(&ranges);
}

static void slots(struct call *call)
{
	cluster_show(call, reply_slots);
}

static void shards(struct call *call)
{
	cluster_show(call, reply_shards);
}

const struct command cluster_map_commands[] = {
	{ "cluster|slots", slots, .arity = 2, ASKS, VARIES,
	  .summary = "Lists each range of slots, with its primary and replicas." },
	{ "cluster|shards", shards, .arity = 2, ASKS, VARIES,
	  .summary = "Lists each primary and its replicas, with their slots and health." },
	{ 0 },
};
