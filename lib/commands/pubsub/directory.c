#include "commands/pubsub/state.h"

const struct directory *directory_begin_read(const struct worker *worker)
{
	struct directory *directory = &pubsub_of(worker->node)->directory;

	if (worker->node->worker_count > 1)
		latch_take(&directory->readers[worker->index].latch);
	return directory;
}

void directory_end_read(const struct worker *worker)
{
	latch_release(&pubsub_of(worker->node)->directory.readers[worker->index].latch);
}

struct directory *directory_begin_write(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		directory_begin_read(node->workers[lcore]);
	return &pubsub_of(node)->directory;
}

void directory_end_write(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		directory_end_read(node->workers[lcore]);
}

static struct span topic_name(const void *item)
{
	return ((const struct topic *)item)->name;
}

static struct span subscription_name(const void *item)
{
	return ((const struct subscription *)item)->topic->name;
}

const struct topic *directory_find(const struct directory *directory, enum topic_kind kind,
				   struct span name, uint64_t hash)
{
	return table_find(&directory->topics[kind], hash, name, topic_name);
}

size_t directory_topic_count(const struct worker *worker, enum topic_kind kind)
{
	size_t count = directory_begin_read(worker)->topics[kind].count;

	directory_end_read(worker);
	return count;
}

static bool may_match_events(enum topic_kind kind, struct span name)
{
	if (kind == TOPIC_PATTERN)
		return name.len && strchr("_*?[\\", name.data[0]);
	return kind == TOPIC_CHANNEL && name.len && name.data[0] == '_';
}

bool pubsub_has_event_listeners(const struct node *node)
{
	return pubsub_of(node)->directory.event_topics;
}

static struct topic *open_topic(struct node *node, enum topic_kind kind, struct span name,
				uint64_t hash)
{
	struct directory *directory = &pubsub_of(node)->directory;
	struct topic *topic = table_find(&directory->topics[kind], hash, name, topic_name);
	size_t head_bytes = sizeof(*topic) + node->worker_count * sizeof(topic->by_lcore[0]);

	if (topic)
		return topic;
	topic = mem_zalloc(head_bytes + name.len);
	span_copy((char *)topic + head_bytes, name);
	topic->name = (struct span){ (char *)topic + head_bytes, name.len };
	topic->hash = hash;
	table_insert(&directory->topics[kind], hash, topic, false, topic_name);
	directory->event_topics += may_match_events(kind, name);
	return topic;
}

/* NULL if the session has never subscribed. */
static struct table *joined(const struct session *session, enum topic_kind kind)
{
	struct memberships *memberships = session->state[FEATURE_PUBSUB];

	return memberships ? &memberships->tables[kind] : NULL;
}

uint32_t directory_joined_count(const struct session *session, enum topic_kind kind)
{
	const struct table *table = joined(session, kind);

	return table ? table->count : 0;
}

void directory_join(struct session *session, enum topic_kind kind, struct span name)
{
	struct worker *worker = session->worker;
	uint64_t hash = hash_key(name);

	if (!session->state[FEATURE_PUBSUB])
		session->state[FEATURE_PUBSUB] = mem_zalloc(sizeof(struct memberships));
	if (table_find(joined(session, kind), hash, name, subscription_name))
		return;

	struct subscription *subscription = mem_alloc(sizeof(*subscription));

	directory_begin_write(worker->node);

	struct topic *topic = open_topic(worker->node, kind, name, hash);

	*subscription = (struct subscription){ .topic = topic, .session = session };
	LIST_INSERT_HEAD(&topic->by_lcore[worker->index], subscription, link);
	topic->lcores |= UINT64_C(1) << worker->index;
	topic->subscribers++;
	directory_end_write(worker->node);
	table_insert(joined(session, kind), hash, subscription, false, subscription_name);
}

static void cancel(struct subscription *subscription, enum topic_kind kind)
{
	struct worker *worker = subscription->session->worker;
	struct topic *topic = subscription->topic;
	struct directory *directory = directory_begin_write(worker->node);

	LIST_REMOVE(subscription, link);
	if (LIST_EMPTY(&topic->by_lcore[worker->index]))
		topic->lcores &= ~(UINT64_C(1) << worker->index);
	if (--topic->subscribers == 0) {
		directory->event_topics -= may_match_events(kind, topic->name);
		table_remove(&directory->topics[kind], topic->hash, topic, topic_name);
		mem_free(topic);
	}
	directory_end_write(worker->node);
	mem_free(subscription);
}

void directory_leave(struct session *session, enum topic_kind kind, struct span name)
{
	struct table *table = joined(session, kind);
	uint64_t hash = hash_key(name);
	struct subscription *subscription =
		table ? table_find(table, hash, name, subscription_name) : NULL;

	if (!subscription)
		return;
	table_remove(table, hash, subscription, subscription_name);
	cancel(subscription, kind);
}

void directory_leave_all(struct session *session, enum topic_kind kind)
{
	struct table *table = joined(session, kind);

	if (!table)
		return;

	struct table_iterator iterator = table_iterate(table);

	for (struct subscription *each; (each = table_next(&iterator));)
		cancel(each, kind);
	table_clear(table, NULL);
}

void pubsub_visit_subscriptions(const struct session *session, enum topic_kind kind,
				void (*visit)(void *context, struct span name), void *context)
{
	if (!directory_joined_count(session, kind))
		return;

	struct table_iterator iterator = table_iterate(joined(session, kind));

	for (const struct subscription *each; (each = table_next(&iterator));)
		visit(context, each->topic->name);
}

void directory_collect_name(void *names, struct span name)
{
	*(struct span *)buffer_extend(names, sizeof(name)) = name;
}
