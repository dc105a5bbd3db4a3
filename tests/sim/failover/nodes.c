/* A data node around its member: replication as a greeting, a synchronisation and a stream. */
#include "world.h"

#define TICK_MS 60
#define SILENCE_MS 1500

static struct node *node_of(struct process *process)
{
	return CONTAINER_OF(process, struct node, process);
}

static uint64_t clock_of(const struct node *node)
{
	return process_clock_ms(&node->process);
}

static struct event *send_to(struct node *node, int peer, uint64_t link, event_fn *run)
{
	struct event *event =
		process_send(&node->process, &node->process.world->nodes[peer].process, run);

	event->link = link;
	return event;
}

/* NULL if the event is of a connection that the primary has closed. */
static struct feed *feed_for(struct process *process, const struct event *event)
{
	struct feed *feed = &node_of(process)->feeds[event->from];

	return feed->link == event->link ? feed : NULL;
}

static void on_hangup(struct process *process, const struct event *event)
{
	struct feed *feed = feed_for(process, event);

	if (feed) {
		member_disconnected(node_of(process)->member, &feed->ticket,
				    process_clock_ms(process));
		*feed = (struct feed){ 0 };
	}
}

static void drop_link(struct node *node)
{
	if (node->link)
		send_to(node, node->follows, node->link, on_hangup);
	node->link = 0;
	node->process.world->losses += node->is_loading;
	node->is_linked = node->is_loading = false;
	member_unlinked(node->member);
}

static void on_reset(struct process *process, const struct event *event)
{
	if (node_of(process)->link == event->link)
		drop_link(node_of(process));
}

static void drop_feeds(struct node *node)
{
	for (int i = 0; i < HOSTS_MAX; i++) {
		if (node->feeds[i].link)
			send_to(node, i, node->feeds[i].link, on_reset);
		node->feeds[i] = (struct feed){ 0 };
	}
}

static void on_ack(struct process *process, const struct event *event)
{
	struct feed *feed = feed_for(process, event);

	if (!feed)
		return;
	member_acknowledged(node_of(process)->member, &feed->ticket, event->value,
			    process_clock_ms(process));
	clients_release(node_of(process));
}

static void acknowledge(struct node *node)
{
	node->link_heard_ms = clock_of(node);
	if (member_may_acknowledge(node->member, clock_of(node)))
		send_to(node, node->follows, node->link, on_ack)->value =
			node->process.world->entries[node->head].depth;
	else
		drop_link(node);
}

static void on_stream(struct process *process, const struct event *event)
{
	struct node *node = node_of(process);

	if (node->link != event->link || !node->is_linked)
		return;
	node->head = MAX(node->head, event->value);
	acknowledge(node);
}

uint32_t node_append(struct node *node)
{
	node->head = entry_append(node->process.world, node->head);
	for (int i = 0; i < HOSTS_MAX; i++)
		if (node->feeds[i].is_streaming)
			send_to(node, i, node->feeds[i].link, on_stream)->value = node->head;
	return node->head;
}

static void on_loaded(struct process *process, const struct event *event)
{
	struct node *node = node_of(process);

	if (node->link != event->link)
		return;
	node->head = event->value;
	node->is_linked = true;
	node->is_loading = false;
	member_synchronised(node->member, clock_of(node));
	acknowledge(node);
}

static void on_history(struct process *process, const struct event *event)
{
	struct node *node = node_of(process);

	if (node->link != event->link)
		return;
	if (entry_includes(process->world, event->value, node->head)) {
		on_loaded(process, event);
	} else if (member_may_discard(node->member)) {
		struct event *loaded =
			process_later(process, world_roll(process->world, 400), on_loaded);

		loaded->link = event->link;
		loaded->value = event->value;
		node->head = 0;
		node->is_loading = true;
		drop_feeds(node);
	} else {
		drop_link(node);
	}
}

static void on_sync(struct process *process, const struct event *event)
{
	struct feed *feed = feed_for(process, event);

	if (feed) {
		feed->is_streaming = true;
		send_to(node_of(process), event->from, event->link, on_history)->value =
			node_of(process)->head;
	}
}

static void on_answer(struct process *process, const struct event *event)
{
	struct node *node = node_of(process);

	if (node->link != event->link)
		return;
	if (member_may_follow(node->member, buffer_span(&event->bytes), clock_of(node)))
		send_to(node, event->from, event->link, on_sync);
	else
		drop_link(node);
}

static void on_greeting(struct process *process, const struct event *event)
{
	struct node *node = node_of(process);
	struct feed *feed = &node->feeds[event->from];

	if (event->link < feed->link)
		return;
	*feed = (struct feed){ event->link };
	ASSERT(member_welcome(node->member, buffer_span(&event->bytes), clock_of(node),
			      &feed->ticket,
			      &send_to(node, event->from, event->link, on_answer)->bytes) == 0);
}

void node_settle(struct node *node)
{
	struct member_facts facts = {
		.is_primary = node->follows == NOBODY,
		.has_data = node->head,
		.offset = node->process.world->entries[node->head].depth,
		.priority = 100 + (node->process.index == 1),
		.timeout_ms = TIMEOUT_MS,
	};

	member_tick(node->member, &facts, clock_of(node));
	if (member_outlook(node->member)->data_epoch)
		node->saved_epoch = member_outlook(node->member)->data_epoch;
	clients_release(node);
}

static void on_tick(struct process *process, UNUSED const struct event *event)
{
	struct node *node = node_of(process);

	node_settle(node);
	if (node->link && clock_of(node) > node->link_heard_ms + SILENCE_MS)
		drop_link(node);
	if (node->follows != NOBODY && !node->link) {
		node->link = ++process->world->serial;
		node->link_heard_ms = clock_of(node);
		member_greet(node->member,
			     &send_to(node, node->follows, node->link, on_greeting)->bytes);
	}
	process_later(process, TICK_MS + world_roll(process->world, 8), on_tick);
}

void node_follow(struct node *node, int primary)
{
	if (node->follows == primary)
		return;
	member_step_down(node->member, clock_of(node));
	drop_link(node);
	node->follows = primary;
	node_settle(node);
}

static void on_promotion(struct process *process, UNUSED const struct event *event)
{
	struct node *node = node_of(process);
	struct world *world = process->world;

	drop_feeds(node);
	if (!member_promoted(node->member, clock_of(node)))
		return;
	drop_link(node);
	node->follows = NOBODY;
	world->promotions++;
	clients_check(world, member_outlook(node->member)->epoch != world->newest_epoch,
		      "an epoch has two primaries");
	world->newest_epoch = MAX(world->newest_epoch, member_outlook(node->member)->epoch);
	node_settle(node);
}

static void promote(void *host)
{
	struct node *node = host;

	process_later(&node->process, world_roll(node->process.world, 5), on_promotion);
}

static void resign(void *host)
{
	struct node *node = host;

	node->held_count = 0;
	drop_feeds(node);
}

static uint64_t heartbeat(void *host)
{
	struct node *node = host;

	return node->process.world->entries[node_append(node)].depth;
}

static void notice(void *host, const char *text)
{
	world_trace(&((struct node *)host)->process, "node", text);
	clients_hear_of_loss(host, text);
}

void node_start(struct node *node)
{
	static const struct member_ops ops = { promote, resign, heartbeat, notice };
	struct world *world = node->process.world;

	node->process.is_up = true;
	node->head = node->saved_head;
	node->member =
		member_create(&ops, node, random_next(&world->random), node->saved_epoch, true);
	node_settle(node);
	process_later(&node->process, 1, on_tick);
}

void node_crash(struct node *node)
{
	if (!node->process.is_up)
		return;
	drop_link(node);
	resign(node);
	member_destroy(node->member);
	node->member = NULL;
	node->process.is_up = false;
	node->process.life++;
}
