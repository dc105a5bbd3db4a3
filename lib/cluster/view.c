#include <ctype.h>
#include <inttypes.h>

#include "cluster/view.h"

static const struct {
	unsigned flag;
	const char *name;
} flag_names[] = {
	{ CLUSTER_MYSELF, "myself" },	  { CLUSTER_PRIMARY, "master" },
	{ CLUSTER_REPLICA, "slave" },	  { CLUSTER_SUSPECTED, "fail?" },
	{ CLUSTER_FAILED, "fail" },	  { CLUSTER_HANDSHAKE, "handshake" },
	{ CLUSTER_NO_ADDRESS, "noaddr" }, { CLUSTER_NO_FAILOVER, "nofailover" },
};

struct cluster_view *cluster_view_create(unsigned node_count)
{
	struct cluster_view *view =
		mem_zalloc(sizeof(*view) + node_count * sizeof(struct view_node));

	memset(view->owners, 0xff, sizeof(view->owners));
	memset(view->migrating_to, 0xff, sizeof(view->migrating_to));
	memset(view->importing_from, 0xff, sizeof(view->importing_from));
	view->node_count = node_count;
	return view;
}

unsigned cluster_flag_named(struct span name)
{
	for (size_t i = 0; i < COUNT_OF(flag_names); i++)
		if (span_is(name, flag_names[i].name))
			return flag_names[i].flag;
	return 0;
}

bool cluster_is_id(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isalnum((uint8_t)text.data[i]))
			return false;
	return text.len == CLUSTER_ID_DIGITS;
}

bool cluster_is_word(struct span text, size_t bytes_max)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isgraph((uint8_t)text.data[i]) || strchr(",=@\"'\\", text.data[i]))
			return false;
	return text.len < bytes_max;
}

size_t cluster_view_ranges(const struct cluster_view *view, struct buffer *ranges)
{
	size_t count = 0;

	for (unsigned first = 0, end; first < SLOT_COUNT; first = end) {
		uint16_t owner = view->owners[first];

		for (end = first + 1; end < SLOT_COUNT && view->owners[end] == owner;)
			end++;
		if (owner == CLUSTER_NOBODY)
			continue;
		*(struct owned_range *)buffer_extend(ranges, sizeof(struct owned_range)) =
			(struct owned_range){ first, end - 1, owner };
		count++;
	}
	return count;
}

static void describe_address(const struct cluster_node *node, struct node_listing listing,
			     struct buffer *text)
{
	buffer_printf(text, " %s:%u@%u", node->ip, cluster_node_port(node, listing.tls),
		      node->bus_port);
	if (node->hostname[0] || listing.for_file)
		buffer_printf(text, ",%s", node->hostname);
	if (!listing.for_file)
		return;
	buffer_printf(text, ",%s-port=%u", listing.tls ? "tcp" : "tls",
		      cluster_node_port(node, !listing.tls));
	if (node->human_name[0])
		buffer_printf(text, ",nodename=%s", node->human_name);
	buffer_printf(text, ",shard-id=%s", node->shard_id);
}

static void describe_flags(unsigned flags, struct buffer *text)
{
	char separator = ' ';

	for (size_t i = 0; i < COUNT_OF(flag_names); i++) {
		if (flags & flag_names[i].flag) {
			buffer_printf(text, "%c%s", separator, flag_names[i].name);
			separator = ',';
		}
	}
	if (separator == ' ')
		buffer_printf(text, " noflags");
}

static void describe_state(const struct cluster_view *view, const struct view_node *listed,
			   struct buffer *text)
{
	const struct cluster_node *primary =
		listed->primary == CLUSTER_NOBODY ? NULL : &view->nodes[listed->primary].node;

	buffer_printf(text, " %s %" PRId64 " %" PRId64 " %" PRIu64 " %s",
		      primary ? primary->id : "-", listed->ping_sent_ms, listed->pong_received_ms,
		      (primary ? primary : &listed->node)->config_epoch,
		      listed->connected ? "connected" : "disconnected");
}

static void describe_slots(const struct owned_range *ranges, size_t count, unsigned owner,
			   struct buffer *text)
{
	for (size_t i = 0; i < count; i++) {
		if (ranges[i].owner != owner)
			continue;
		buffer_printf(text, " %u", ranges[i].first);
		if (ranges[i].last != ranges[i].first)
			buffer_printf(text, "-%u", ranges[i].last);
	}
}

static void describe_migrations(const struct cluster_view *view, struct buffer *text)
{
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		if (view->migrating_to[slot] != CLUSTER_NOBODY)
			buffer_printf(text, " [%u->-%s]", slot,
				      view->nodes[view->migrating_to[slot]].node.id);
		else if (view->importing_from[slot] != CLUSTER_NOBODY)
			buffer_printf(text, " [%u-<-%s]", slot,
				      view->nodes[view->importing_from[slot]].node.id);
	}
}

void cluster_view_describe(const struct cluster_view *view, struct node_listing listing,
			   struct buffer *text)
{
	struct buffer ranges = { 0 };
	size_t range_count = cluster_view_ranges(view, &ranges);

	for (unsigned index = 0; index < view->node_count; index++) {
		const struct view_node *listed = &view->nodes[index];

		if ((listing.for_file && listed->node.flags & CLUSTER_HANDSHAKE) ||
		    (listing.only_replicas_of != CLUSTER_NOBODY &&
		     listing.only_replicas_of != listed->primary))
			continue;
		buffer_printf(text, "%s", listed->node.id);
		describe_address(&listed->node, listing, text);
		describe_flags(listed->node.flags, text);
		describe_state(view, listed, text);
		describe_slots((const struct owned_range *)ranges.data, range_count, index, text);
		if (index == view->myself)
			describe_migrations(view, text);
		buffer_printf(text, "\n");
	}
	buffer_free(&ranges);
}
