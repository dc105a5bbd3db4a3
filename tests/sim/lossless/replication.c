/* Logs, and the links that copy them. */
#include "run.h"

#define SILENCE_MS 1500
#define LOADING_MS_MAX 200

struct log_entry *entry_at(const struct run *run, uint32_t index)
{
	return (struct log_entry *)run->log.data + index;
}

unsigned node_keys(const struct node *node, unsigned slot)
{
	unsigned keys = 0;

	for (unsigned key = slot; slot < DATA_SLOTS && key < KEY_COUNT; key += DATA_SLOTS)
		keys |= (entry_at(node->run, node->head)->values[key] != 0) << key;
	return keys;
}

static uint64_t now_of(const struct node *node)
{
	return node->run->world->now_ms;
}

static void tell(struct node *from, struct node *to, event_fn *action, uint64_t link,
		 uint64_t value)
{
	struct event *event = event_send(from, to, action, SPAN(""));

	event->link = link;
	event->value = value;
}

/* NULL if the primary has closed that connection. */
static struct feed *feed_of(struct node *primary, const struct event *event)
{
	struct feed *feed = &primary->feeds[event->from->host->index];

	return feed->link == event->link ? feed : NULL;
}

static void replica_left(struct node *primary, const struct event *event)
{
	struct feed *feed = feed_of(primary, event);

	if (!feed)
		return;
	member_disconnected(primary->member, &feed->ticket, now_of(primary));
	feed->link = feed->is_streaming = 0;
}

void replication_unlink(struct node *node)
{
	if (node->link)
		tell(node, node->follows, replica_left, node->link, 0);
	node->link = node->is_linked = 0;
	member_unlinked(node->member);
}

static void primary_left(struct node *replica, const struct event *event)
{
	if (replica->link == event->link)
		replication_unlink(replica);
}

void replication_drop_feeds(struct node *node)
{
	FOR_EACH_NODE(replica, node->run) {
		struct feed *feed = &node->feeds[replica->host->index];

		if (feed->link)
			tell(node, replica, primary_left, feed->link, 0);
		feed->link = feed->is_streaming = 0;
	}
}

static void acknowledged(struct node *primary, const struct event *event)
{
	struct feed *feed = feed_of(primary, event);
	const struct member_outlook *outlook = member_outlook(primary->member);

	if (!feed || !feed->ticket.party.id || !outlook->is_leading)
		return;
	if (!feed->ticket.is_briefed)
		ledger_brief(guard_ledger(primary->guard), primary);
	feed->ticket.is_briefed = true;
	if (feed->ticket.epoch != outlook->epoch)
		tell(primary, event->from, primary_left, feed->link, 0);
	member_acknowledged(primary->member, &feed->ticket, event->value, now_of(primary));
	node_obey(primary);
}

static void acknowledge(struct node *replica)
{
	replica->link_heard_ms = (int64_t)now_of(replica);
	if (!member_outlook(replica->member)->is_guarded ||
	    member_may_acknowledge(replica->member, now_of(replica)))
		tell(replica, replica->follows, acknowledged, replica->link,
		     entry_at(replica->run, replica->head)->depth);
	else
		replication_unlink(replica);
}

/* Applies each entry from the replica's last to this one. */
static void catch_up(struct node *replica, uint32_t last)
{
	struct buffer path = { 0 };

	for (uint32_t at = last; at > replica->head; at = entry_at(replica->run, at)->parent)
		*(uint32_t *)buffer_extend(&path, sizeof(at)) = at;
	for (size_t i = path.len / sizeof(last); i--;) {
		replica->head = ((const uint32_t *)path.data)[i];

		struct span note = buffer_span(&entry_at(replica->run, replica->head)->note);

		if (note.len && ledger_replay(guard_ledger(replica->guard), note) > 0)
			member_briefed(replica->member, now_of(replica));
	}
	buffer_free(&path);
}

static void streamed(struct node *replica, const struct event *event)
{
	if (replica->link != event->link || !replica->is_linked)
		return;
	catch_up(replica, event->value);
	acknowledge(replica);
}

struct log_entry *node_append(struct node *node)
{
	struct run *run = node->run;
	struct log_entry next = *entry_at(run, node->head);

	next.parent = node->head;
	next.depth++;
	next.note = (struct buffer){ 0 };
	node->head = run->log.len / sizeof(next);
	FOR_EACH_NODE(replica, run)
		if (node->feeds[replica->host->index].is_streaming)
			tell(node, replica, streamed, node->feeds[replica->host->index].link,
			     node->head);
	return memcpy(buffer_extend(&run->log, sizeof(next)), &next, sizeof(next));
}

static void go_up(struct node *replica)
{
	replica->is_linked = true;
	member_synchronised(replica->member, now_of(replica));
	acknowledge(replica);
}

/* A copy has the keys, and none of the notes. */
static void loaded(struct node *replica, const struct event *event)
{
	if (replica->link != event->link)
		return;
	replica->head = event->value;
	go_up(replica);
}

/* Sometimes the backlog is too short, even for a replica whose history is the primary's. */
static void offered(struct node *replica, const struct event *event)
{
	uint32_t common = event->value;

	if (replica->link != event->link)
		return;
	while (common > replica->head)
		common = entry_at(replica->run, common)->parent;
	if (replica->head && common == replica->head && run_roll(replica->run, 4)) {
		catch_up(replica, event->value);
		go_up(replica);
	} else if (member_may_discard(replica->member)) {
		struct event *copy = event_later(replica->run, replica,
						 (int64_t)run_roll(replica->run, LOADING_MS_MAX),
						 loaded, SPAN(""));

		copy->link = event->link;
		copy->value = event->value;
		replica->head = 0;
		replication_drop_feeds(replica);
	} else {
		replication_unlink(replica);
	}
}

static void asked_to_sync(struct node *primary, const struct event *event)
{
	struct feed *feed = feed_of(primary, event);

	if (!feed)
		return;
	feed->is_streaming = true;
	tell(primary, event->from, offered, event->link, primary->head);
}

static void welcomed(struct node *replica, const struct event *event)
{
	if (replica->link != event->link)
		return;
	if (member_may_follow(replica->member, (struct span){ event->bytes, event->len },
			      now_of(replica)))
		tell(replica, event->from, asked_to_sync, event->link, 0);
	else
		replication_unlink(replica);
}

static void greeted(struct node *primary, const struct event *event)
{
	struct feed *feed = &primary->feeds[event->from->host->index];
	struct buffer answer = { 0 };

	if (event->link < feed->link || primary->follows)
		return;
	*feed = (struct feed){ event->link };
	member_welcome(primary->member, (struct span){ event->bytes, event->len }, now_of(primary),
		       &feed->ticket, &answer);
	event_send(primary, event->from, welcomed, buffer_span(&answer))->link = event->link;
	buffer_free(&answer);
}

void replication_tend(struct node *node)
{
	struct buffer greeting = { 0 };

	if (node->link &&
	    (int64_t)now_of(node) >
		    node->link_heard_ms + (node->is_linked ? SILENCE_MS : 2 * LOADING_MS_MAX))
		replication_unlink(node);
	if (!node->follows || node->link)
		return;
	node->link = ++node->run->serial;
	node->link_heard_ms = (int64_t)now_of(node);
	member_greet(node->member, &greeting);
	event_send(node, node->follows, greeted, buffer_span(&greeting))->link = node->link;
	buffer_free(&greeting);
}
