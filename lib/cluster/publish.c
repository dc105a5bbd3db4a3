/* Puts the topology in force on the lcores: the view, the role, lost slots and held writes. */
#include "cluster/state.h"
#include "commands/connection/connection.h"
#include "persist/journal.h"
#include "persist/persist.h"
#include "replication/replication.h"

const struct cluster_node *cluster_followed(const struct cluster_view *view)
{
	uint16_t primary = view->nodes[view->myself].primary;

	return primary != CLUSTER_NOBODY && view->nodes[primary].node.ip[0]
		       ? &view->nodes[primary].node
		       : NULL;
}

static void take_role(struct call *call, const struct cluster_view *view)
{
	struct node *node = call->node;
	const struct cluster_node *primary = cluster_followed(view);

	if (primary) {
		uint16_t port = cluster_node_port(primary, node->identity.tls_replication);

		if (!replication_follows(node, primary->ip, port))
			replication_follow(call, span_of(primary->ip), port);
	} else if (node->is_replica && view->nodes[view->myself].node.flags & CLUSTER_PRIMARY) {
		journal_commit(call);
		replication_promote(node);
	}
}

static void note_entry(void *context, void *entry)
{
	*(void **)buffer_extend(context, sizeof(entry)) = entry;
}

static void delete_key(struct call *call, const struct entry *entry)
{
	struct key key;

	call_find_entry(call, &key, 0, entry);
	call_open_named(call, &key, 0, key.name, OPEN_WRITE | OPEN_NO_TOUCH);
	if (!key.entry)
		return;
	key_delete(&key);
	CALL_EFFECT(call, SPAN("DEL"), key.name);
	call_changed(call, &key, EVENT_GENERIC, NULL);
}

static struct span key_of(const void *entry)
{
	return entry_key(entry);
}

/* A batch at a time, so that no entry of the log is huge. */
static void empty_slot(struct call *call, unsigned slot)
{
	const struct table *table =
		&keyspace_database(call->node->keyspace, 0)->shelves[slot].table;
	struct buffer entries = { 0 };
	uint64_t cursor = 0;

	do {
		struct table_scan scan = { key_of, note_entry, &entries,
					   .wanted = KEEP_ALIVE_STEPS };

		entries.len = 0;
		cursor = table_scan(table, cursor, &scan);
		for (size_t i = 0; i < entries.len / sizeof(void *); i++)
			delete_key(call, ((void **)entries.data)[i]);
		journal_commit(call);
	} while (cursor);
	buffer_free(&entries);
}

static bool keeps_keys(const struct node *node, unsigned slot)
{
	FOR_EACH_OBSERVER(observer, cluster_of(node))
		if (observer->keeps_keys && observer->keeps_keys(node, slot))
			return true;
	return false;
}

/* A load may still bring keys of a lost slot, so that waits for a publication after its end. */
static void empty_lost_slots(struct call *call, const struct cluster_view *view)
{
	const struct node *node = call->node;
	uint8_t *filled = cluster_of(node)->filled_slots;

	if (!node->is_replica && persist_is_loading(node))
		return;
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		bool is_owned = view->owners[slot] == view->myself;

		if (is_owned == slot_map_has(filled, slot))
			continue;
		slot_map_set(filled, slot, is_owned);
		if (!is_owned && !node->is_replica && view->owners[slot] != CLUSTER_NOBODY &&
		    !keeps_keys(node, slot))
			empty_slot(call, slot);
	}
}

/* The offset that the topology reads next is final. */
static void hold_writes(struct cluster *cluster, bool on)
{
	if (on == cluster->holds_writes)
		return;
	cluster->holds_writes = on;
	pause_hold_writes(cluster->node, on);
	cluster_lock(cluster->node)->data.paused = on;
	cluster_unlock(cluster->node);
}

void cluster_publish(struct call *call)
{
	struct node *node = call->node;
	struct cluster *cluster = cluster_of(node);
	struct cluster_view *old = cluster->view;
	struct topology *topology = cluster_lock(node);
	bool role_may_change = replication_role_may_change(node),
	     holds_writes = topology->holds_writes;

	cluster->view = topology_view(topology);
	topology->unpublished = !role_may_change;
	topology->data.paused &= holds_writes;
	cluster_unlock_quietly(node);
	if (role_may_change)
		take_role(call, cluster->view);
	empty_lost_slots(call, cluster->view);
	hold_writes(cluster, holds_writes);
	FOR_EACH_OBSERVER(observer, cluster)
		if (observer->view_changed)
			observer->view_changed(call, old);
	mem_free(old);
}

static bool publish_for_bus(struct call *call, struct chore *chore)
{
	struct cluster *cluster = CONTAINER_OF(chore, struct cluster, publication);
	bool wanted = cluster_lock(call->node)->unpublished && !call->node->stopping;

	cluster_unlock_quietly(call->node);
	if (wanted &&
	    (!replication_role_may_change(call->node) || !call_take_node(call, CMD_FREEZE)))
		return false;
	cluster->publication_posted = false;
	if (wanted)
		cluster_publish(call);
	/* The bus may have changed something since, and have found the chore still posted. */
	cluster_wake_bus(cluster);
	return true;
}

void cluster_post_publication(struct cluster *cluster)
{
	if (atomic_exchange(&cluster->publication_posted, true))
		return;
	cluster->publication.run = publish_for_bus;
	worker_post_chore(cluster->node->workers[0], &cluster->publication);
}
