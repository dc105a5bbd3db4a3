/*
 * A node's shards are equal runs of the slots that it serves. That rule needs only the view and
 * the node's number of lcores, so a shard port can show the shards of other nodes too.
 */
#include <arpa/inet.h>
#include <stdio.h>

#include "cluster/route/state.h"

void shards_balance(struct node *node)
{
	const struct cluster_view *view = cluster_view(node);
	uint16_t home = view_home(view);
	unsigned total = home == CLUSTER_NOBODY ? 0 : view->nodes[home].node.slot_count;
	uint8_t lcores[SLOT_COUNT];

	if (!total || node->worker_count == 1)
		return;
	for (unsigned slot = 0, rank = 0, lcore = 0; slot < SLOT_COUNT; slot++) {
		if (view->owners[slot] == home)
			lcore = shard_of_rank(rank++, total, node->worker_count);
		lcores[slot] = lcore;
	}
	node_assign_shards(node, lcores);
}

/* A node's shard ports use TLS if it has a TLS port, and a client keeps to one kind. */
static bool shows_shards(const struct cluster_node *node, const struct session *session)
{
	return session->flags & SESSION_SHARD_PORT && node->shard_port && node->shard_count &&
	       node->shard_count <= LCORES_MAX &&
	       !node->tls_port == !(session->flags & SESSION_SECURE);
}

uint16_t shards_port_for(const struct session *session, uint16_t primary, unsigned slot)
{
	const struct cluster_view *view = cluster_view(session->worker->node);
	const struct cluster_node *node = &view->nodes[primary].node;
	unsigned rank = 0, total = node->slot_count + (view->owners[slot] != primary);

	if (!shows_shards(node, session))
		return cluster_node_port(node, session->flags & SESSION_SECURE);
	for (unsigned before = 0; before < slot; before++)
		rank += view->owners[before] == primary;
	return node->shard_port + shard_of_rank(rank, total, node->shard_count);
}

static struct cluster_view *view_of_lone_node(const struct node *node)
{
	struct cluster_view *view = cluster_view_create(1);
	struct cluster_node *myself = &view->nodes[0].node;

	view->up = true;
	memset(view->owners, 0, sizeof(view->owners));
	view->nodes[0] = (struct view_node){ .primary = CLUSTER_NOBODY, .connected = true };
	*myself = (struct cluster_node){ .tls_port = node->identity.tls_port,
					 .flags = CLUSTER_PRIMARY | CLUSTER_MYSELF,
					 .slot_count = SLOT_COUNT,
					 .shard_port = node->identity.shard_port,
					 .shard_count = node->identity.shard_count };
	memcpy(myself->id, node->identity.run_id, CLUSTER_ID_DIGITS);
	memcpy(myself->shard_id, node->identity.run_id, CLUSTER_ID_DIGITS);
	snprintf(myself->ip, sizeof(myself->ip), "%s", cluster_settings(node)->announced_ip);
	snprintf(myself->hostname, sizeof(myself->hostname), "%s",
		 cluster_settings(node)->announced_hostname);
	return view;
}

/* Every node derives the same id for a shard, and none is the id of the node itself. */
static void derive_id(char id[CLUSTER_ID_DIGITS + 1], unsigned shard)
{
	char *tail = id + CLUSTER_ID_DIGITS - 2;

	snprintf(tail, 3, "%02x", (uint8_t)(strtoul(tail, NULL, 16) + shard + 1));
}

/* Where a real node's endpoints are in the view that is shown. */
struct split {
	unsigned first, count, slots_seen;
	bool sharded;
};

static void fill_endpoint(struct view_node *endpoint, const struct cluster_view *real,
			  const struct split *splits, unsigned index, unsigned shard)
{
	struct cluster_node *node = &endpoint->node;
	uint16_t primary = real->nodes[index].primary;
	const struct split *leader = &splits[primary == CLUSTER_NOBODY ? index : primary];

	*endpoint = real->nodes[index];
	node->slot_count = 0;
	node->flags &= ~CLUSTER_MYSELF;
	if (primary != CLUSTER_NOBODY)
		endpoint->primary = leader->first + shard % leader->count;
	if (leader->sharded)
		derive_id(node->shard_id, shard % leader->count);
	if (!splits[index].sharded)
		return;
	derive_id(node->id, shard);
	node->plain_port = node->tls_port ? 0 : node->shard_port + shard;
	node->tls_port = node->tls_port ? node->shard_port + shard : 0;
}

static void deal_slots(struct cluster_view *shown, const struct cluster_view *real,
		       struct split *splits)
{
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		uint16_t owner = real->owners[slot];

		if (owner == CLUSTER_NOBODY)
			continue;

		struct split *split = &splits[owner];

		shown->owners[slot] =
			split->first + shard_of_rank(split->slots_seen++,
						     real->nodes[owner].node.slot_count,
						     split->count);
		shown->nodes[shown->owners[slot]].node.slot_count++;
	}
}

/* A node that has met no other does not know its address, but this client has just used one. */
static void fill_own_addresses(struct cluster_view *shown, const struct split *own,
			       const struct address *local)
{
	for (unsigned shard = 0; shard < own->count; shard++) {
		char *ip = shown->nodes[own->first + shard].node.ip;

		if (!*ip)
			inet_ntop(local->family == ADDRESS_IPV6 ? AF_INET6 : AF_INET, local->ip, ip,
				  CLUSTER_IP_BYTES);
	}
}

static struct cluster_view *split_view(const struct call *call, const struct cluster_view *real,
				       struct split *splits)
{
	unsigned count = 0;

	for (unsigned i = 0; i < real->node_count; i++) {
		const struct cluster_node *node = &real->nodes[i].node;
		bool sharded = shows_shards(node, call->session);

		splits[i] = (struct split){ count, sharded ? node->shard_count : 1, 0, sharded };
		count += splits[i].count;
	}
	if (count >= CLUSTER_NOBODY)
		return NULL;

	struct cluster_view *shown = cluster_view_create(count);
	const struct split *own = &splits[real->myself];

	shown->up = real->up;
	shown->current_epoch = real->current_epoch;
	for (unsigned i = 0; i < real->node_count; i++)
		for (unsigned shard = 0; shard < splits[i].count; shard++)
			fill_endpoint(&shown->nodes[splits[i].first + shard], real, splits, i,
				      shard);
	shown->myself = own->first + call->worker->index % own->count;
	shown->nodes[shown->myself].node.flags |= CLUSTER_MYSELF;
	deal_slots(shown, real, splits);
	fill_own_addresses(shown, own, &call->session->stream->local);
	return shown;
}

struct cluster_view *shards_present(struct call *call, const struct cluster_view *real)
{
	if (!(call->session->flags & SESSION_SHARD_PORT))
		return NULL;

	struct cluster_view *lone = real ? NULL : view_of_lone_node(call->node);
	const struct cluster_view *whole = real ? real : lone;
	struct split *splits = mem_alloc(whole->node_count * sizeof(*splits));
	struct cluster_view *shown = split_view(call, whole, splits);

	mem_free(splits);
	mem_free(lone);
	return shown;
}
