/* The text of nodes.conf, which Redis reads and writes too. */
#include "cluster/topology/internal.h"
#include "config/config.h"
#include "config/text.h"

/* A primary that restarts waits this long to hear whether it has been replaced. */
#define RESTART_WAIT_MS 2000

uint64_t topology_write(struct topology *topology, struct buffer *text)
{
	struct cluster_view *view = topology_view(topology);

	cluster_view_describe(
		view, (struct node_listing){ topology->options.tls, true, CLUSTER_NOBODY }, text);
	buffer_printf(text, "vars currentEpoch %" PRIu64 " lastVoteEpoch %" PRIu64 "\n",
		      topology->current_epoch, topology->voted_epoch);
	mem_free(view);
	topology->unsaved = topology->unsynced = false;
	return topology->voted_epoch;
}

/* Takes what precedes the first separator, or everything, off `rest`. */
static struct span take_until(struct span *rest, char separator)
{
	const char *end = memchr(rest->data, separator, rest->len);
	struct span taken = { rest->data, end ? (size_t)(end - rest->data) : rest->len };

	*rest = span_skip(*rest, taken.len + (end != NULL));
	return taken;
}

static struct span take_word(struct span *rest)
{
	struct span word = take_until(rest, ' ');

	while (rest->len && rest->data[0] == ' ')
		*rest = span_skip(*rest, 1);
	return word;
}

static bool read_below(struct span text, unsigned limit, uint16_t *value)
{
	uint64_t number;

	if (!integer_parse_unsigned(text, &number) || number >= limit)
		return false;
	*value = number;
	return true;
}

static bool read_port(struct span text, uint16_t *port)
{
	return read_below(text, UINT16_MAX + 1, port);
}

static bool read_word(char *field, size_t size, struct span text)
{
	if (!cluster_is_word(text, size))
		return false;
	set_text(field, size, text);
	return true;
}

/* A node may be named before its own line. NULL for a bad id. */
static struct cluster_peer *peer_named(struct topology *topology, struct span id)
{
	struct cluster_peer *peer = topology_find(topology, id);

	if (peer || !cluster_is_id(id) || topology->peer_count >= PEERS_MAX)
		return peer;
	return peer_add(topology, id, CLUSTER_NO_ADDRESS);
}

/* Fields that other versions have added are passed over. */
static bool read_field(struct cluster_node *node, struct span field, bool *names_plain_port,
		       bool *names_tls_port)
{
	struct span name = take_until(&field, '=');

	if (span_is(name, "tcp-port"))
		return *names_plain_port = read_port(field, &node->plain_port);
	if (span_is(name, "tls-port"))
		return *names_tls_port = read_port(field, &node->tls_port);
	if (span_is(name, "nodename"))
		return read_word(node->human_name, sizeof(node->human_name), field);
	if (span_is(name, "shard-id"))
		return cluster_is_id(field) &&
		       read_word(node->shard_id, sizeof(node->shard_id), field);
	return true;
}

/* ip:port[@bus-port][,hostname[,name=value ...]] */
static bool read_address(struct cluster_node *node, struct span rest, bool tls)
{
	struct span bus_port = take_until(&rest, ','), place = take_until(&bus_port, '@');
	const char *colon = memrchr(place.data, ':', place.len);
	bool names_plain_port = false, names_tls_port = false;
	uint16_t port;

	if (!colon || !read_port(span_skip(place, colon + 1 - place.data), &port) ||
	    !read_word(node->ip, sizeof(node->ip),
		       (struct span){ place.data, colon - place.data }) ||
	    !read_word(node->hostname, sizeof(node->hostname), take_until(&rest, ',')))
		return false;
	while (rest.len)
		if (!read_field(node, take_until(&rest, ','), &names_plain_port, &names_tls_port))
			return false;
	/* The first port is the one that no field names. */
	if (!names_tls_port && (names_plain_port || tls))
		node->tls_port = port;
	else if (!names_plain_port)
		node->plain_port = port;
	node->bus_port = port + BUS_PORT_DISTANCE;
	return !bus_port.len || read_port(bus_port, &node->bus_port);
}

static bool read_flags(struct topology *topology, struct cluster_peer *peer, struct span rest)
{
	peer->node.flags &= CLUSTER_ADOPTABLE;
	while (rest.len) {
		struct span name = take_until(&rest, ',');

		if (!cluster_flag_named(name) && !span_is(name, "noflags"))
			return false;
		peer->node.flags |=
			cluster_flag_named(name) & ~(CLUSTER_HANDSHAKE | CLUSTER_SUSPECTED);
	}
	peer->failed_ms = topology->now_ms;
	if (!peer_is(peer, CLUSTER_MYSELF))
		return true;
	if (topology->myself)
		return false;
	topology->myself = peer;
	return true;
}

static bool read_primary(struct topology *topology, struct cluster_peer *peer, struct span id)
{
	if (span_is(id, "-"))
		return true;
	peer->primary = peer_named(topology, id);
	if (!peer->primary || peer->primary == peer || peer_is(peer, CLUSTER_PRIMARY))
		return false;
	peer->primary->node.flags |= CLUSTER_ADOPTABLE;
	return true;
}

/* [slot->-id] or [slot-<-id] */
static bool read_mark(struct topology *topology, struct span word)
{
	struct span rest = span_skip(word, 1);
	uint16_t slot;

	if (!read_below(take_until(&rest, '-'), SLOT_COUNT, &slot))
		return false;

	struct span arrow = take_until(&rest, '-');
	struct cluster_peer *other = peer_named(topology, take_until(&rest, ']'));

	if (span_is(arrow, ">"))
		topology->migrating_to[slot] = other;
	else if (span_is(arrow, "<"))
		topology->importing_from[slot] = other;
	else
		return false;
	return other;
}

static bool read_slots(struct topology *topology, struct cluster_peer *peer, struct span word)
{
	uint16_t first, last;

	if (word.data[0] == '[')
		return read_mark(topology, word);
	if (!read_below(take_until(&word, '-'), SLOT_COUNT, &first))
		return false;
	last = first;
	if (word.len && (!read_below(word, SLOT_COUNT, &last) || last < first))
		return false;
	for (unsigned slot = first; slot <= last; slot++)
		topology_assign(topology, slot, peer);
	return true;
}

/* Returns what is wrong with the line, or NULL. */
static const char *read_node(struct topology *topology, struct span id, struct span rest)
{
	struct cluster_peer *peer = peer_named(topology, id);
	uint64_t epoch;

	if (!peer)
		return "node id";
	if (peer->failed_ms) /* which reading a node's flags sets */
		return "node id: an earlier line has it too";
	if (!read_address(&peer->node, take_word(&rest), topology->options.tls))
		return "address";
	if (!read_flags(topology, peer, take_word(&rest)))
		return "list of flags";
	if (!read_primary(topology, peer, take_word(&rest)))
		return "primary";
	take_word(&rest); /* the last ping */
	take_word(&rest); /* and pong */
	if (!integer_parse_unsigned(take_word(&rest), &epoch) || !take_word(&rest).len)
		return "epoch or link state";
	/* A replica's line shows its primary's epoch. */
	peer->node.config_epoch = peer->primary ? 0 : epoch;
	topology->current_epoch = MAX(topology->current_epoch, epoch);
	while (rest.len)
		if (!read_slots(topology, peer, take_word(&rest)))
			return "slot";
	return NULL;
}

static const char *read_variables(struct topology *topology, struct span rest)
{
	while (rest.len) {
		struct span name = take_word(&rest);
		uint64_t value;

		if (!integer_parse_unsigned(take_word(&rest), &value))
			return "variable";
		if (span_is(name, "currentepoch"))
			topology->current_epoch = MAX(topology->current_epoch, value);
		else if (span_is(name, "lastvoteepoch"))
			topology->voted_epoch = value;
	}
	return NULL;
}

int topology_load(struct topology *topology, struct span text, struct buffer *error)
{
	struct config_line line;

	peer_remove(topology, topology->myself);
	topology->myself = NULL;
	for (unsigned number = 1; config_text_next(&text, &line); number++) {
		struct span rest = line.content;

		if (!rest.len)
			continue;

		struct span first = take_word(&rest);
		const char *fault = span_is(first, "vars") ? read_variables(topology, rest)
							   : read_node(topology, first, rest);

		if (fault && config_line_fault(line))
			return config_refuse(error, "line %u has %s", number,
					     config_line_fault(line));
		if (fault)
			return config_refuse(error, "line %u has a bad %s", number, fault);
	}
	if (!topology->myself)
		return config_refuse(error, "no line has the flag `myself`");
	topology->myself->node.is_shrike = true;
	FOR_EACH_PEER(peer, topology)
		if (peer->primary)
			SET_TEXT(peer->node.shard_id, span_of(peer->primary->node.shard_id));
	if (topology->peer_count > 1)
		topology->down_until_ms = topology->now_ms + RESTART_WAIT_MS;
	return 0;
}
