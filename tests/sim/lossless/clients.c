/* Routing, and clients that check every read against what they have been told before. */
#include "run.h"

#define PATIENCE_MS 500
#define LATE_ASK_MS_MAX 150

enum ruling {
	HERE,
	REFUSED,
	MOVED,
	ASK,
};

bool node_doubts(struct node *node, unsigned key)
{
	return ledger_doubts(guard_ledger(node->guard), node, KEY_SLOT(key), KEY_NAME(key),
			     entry_at(node->run, node->head)->values[key]);
}

static enum ruling judge(struct node *node, unsigned key, bool is_asking)
{
	const struct topology *topology = topology_of(node);
	unsigned slot = KEY_SLOT(key), flags = ledger_flags(guard_ledger(node->guard), slot);

	if (!topology->up || !topology->owners[slot])
		return REFUSED;
	if (node->follows)
		return MOVED;
	if (!node_may_read(node) || (node->move.order && node->move.slot == slot))
		return REFUSED;
	if (topology->owners[slot] != topology->myself)
		return is_asking && topology->importing_from[slot] && !(flags & DEAL_RETURNING)
			       ? HERE
			       : MOVED;
	if (flags & DEAL_UNSETTLED)
		return REFUSED;
	return !topology->migrating_to[slot] || node_doubts(node, key) ||
			       node_keys(node, slot) >> key & 1
		       ? HERE
		       : ASK;
}

static bool is_possible(const struct client *client, uint32_t value)
{
	for (size_t at = 0; at < client->possible.len; at += sizeof(value))
		if (load_u32(client->possible.data + at) == value)
			return true;
	return false;
}

static void allow(struct client *client, uint32_t value)
{
	store_u32(buffer_extend(&client->possible, sizeof(value)), value);
}

/* NULL if it has given up on that request. */
static struct client *client_of(const struct node *node, const struct event *event)
{
	struct client *client = &node->run->clients[event->keys];

	return client->request == event->link ? client : NULL;
}

static void rest(struct run *run, struct client *client)
{
	client->request = 0;
	client->due_ms = run->world->now_ms + (int64_t)run_roll(run, 40);
}

static void answered(UNUSED struct node *nobody, const struct event *event)
{
	struct run *run = event->from->run;
	struct client *client = client_of(event->from, event);

	if (!client)
		return;
	if (!is_possible(client, event->value)) {
		run_trace(event->from, "shows %u for key %u", (unsigned)event->value, event->keys);
		run_check(run, run->expects_loss, "an acknowledged write is lost");
	}
	client->possible.len = 0;
	allow(client, event->value);
	if (!client->writes) {
		client->read_ms = run->world->now_ms;
		run->totals.reads++;
	}
	rest(run, client);
}

static void requested(struct node *node, const struct event *event);

static void request(struct run *run, struct node *node, unsigned key, bool is_asking)
{
	bool is_late = is_asking && run->has_faults && !run_roll(run, 3);
	struct event *event =
		event_later(run, node, (int64_t)run_roll(run, is_late ? LATE_ASK_MS_MAX : 3),
			    requested, SPAN(""));

	event->link = run->clients[key].request;
	event->keys = key;
	event->value = is_asking;
}

/* `value` is the index of the node that it is sent to; `doubts` says whether by ASK. */
static void redirected(UNUSED struct node *nobody, const struct event *event)
{
	struct run *run = event->from->run;
	struct client *client = client_of(event->from, event);

	if (!client)
		return;
	if (!event->doubts)
		client->node = &run->nodes[event->value];
	request(run, &run->nodes[event->value], event->keys, event->doubts);
}

static void check_that_it_is_alone(struct node *node, unsigned key)
{
	FOR_EACH_NODE(other, node->run)
		if (other != node && other->member && !topology_of(other)->unpublished)
			run_check(node->run,
				  node->run->expects_loss || judge(other, key, false) != HERE,
				  "two nodes serve one key");
}

static void requested(struct node *node, const struct event *event)
{
	struct client *client = client_of(node, event);
	unsigned key = event->keys, slot = KEY_SLOT(key);
	enum ruling ruling = client ? judge(node, key, event->value) : REFUSED;
	const struct topology *topology = topology_of(node);
	struct held reply = { .run = answered, .link = event->link, .keys = key };

	if (!client)
		return;
	if (ruling == REFUSED || (ruling == HERE && client->writes && !node_may_write(node))) {
		rest(node->run, client);
	} else if (ruling == HERE) {
		check_that_it_is_alone(node, key);
		if (client->writes) {
			allow(client, client->value);
			node_append(node)->values[key] = client->value;
		}
		reply.value = entry_at(node->run, node->head)->values[key];
		node_reply(node, reply);
	} else if (ruling == ASK) {
		node_reply(node,
			   (struct held){ .run = redirected,
					  .link = event->link,
					  .keys = key,
					  .doubts = true,
					  .value = node_of(node->run, topology->migrating_to[slot])
							   ->host->index });
	} else {
		client->node = node_of(node->run, topology->owners[slot]);
		request(node->run, client->node, key, false);
	}
}

/* Now and then a client goes back to some node that it has known, as one with an old map would. */
void clients_tick(struct run *run)
{
	for (unsigned key = 0; key < KEY_COUNT; key++) {
		struct client *client = &run->clients[key];

		if (run->world->now_ms < client->due_ms)
			continue;
		if (!client->node)
			allow(client, 0);
		if (!client->node || client->request || !run_roll(run, 4))
			client->node = &run->nodes[run_roll(run, run->world->host_count)];
		client->request = ++run->serial;
		client->due_ms = run->world->now_ms + PATIENCE_MS;
		client->writes = !run_roll(run, 3);
		client->value = run_roll(run, 3) ? client->request : 0;
		request(run, client->node, key, false);
	}
}
