/* PUBLISH and SPUBLISH, between the lcores and the bus. */
#include "cluster/state.h"
#include "commands/pubsub/pubsub.h"

/* Past this, publishers wait for the bus. */
#define OUTGOING_BYTES_MAX (16 * MIB)
/* Past this, the bus waits for the lcore. Beside a busy script it cannot, and drops messages. */
#define INCOMING_BYTES_MAX (32 * MIB)

static struct relayed *relayed_create(bool to_shard, struct span channel, struct span payload)
{
	struct relayed *message = mem_alloc(sizeof(*message));

	*message = (struct relayed){ .to_shard = to_shard,
				     .channel_len = channel.len,
				     .bytes = blob_create(channel.len + payload.len) };
	span_copy(span_copy(message->bytes->data, channel), payload);
	return message;
}

static void relayed_free(struct relayed *message)
{
	blob_release(message->bytes);
	mem_free(message);
}

/* What it takes on each link. */
static size_t weight_of(const struct relayed *message)
{
	return BUS_HEADER_BYTES + message->bytes->len;
}

/* With the queue locked. */
static void count_outgoing(struct cluster *cluster, size_t bytes)
{
	if ((bytes > OUTGOING_BYTES_MAX) != (cluster->outgoing_bytes > OUTGOING_BYTES_MAX))
		node_listen(cluster->node, FEATURE_CLUSTER, HOOKS_ADMIT,
			    bytes > OUTGOING_BYTES_MAX);
	cluster->outgoing_bytes = bytes;
}

/* The channel's slot is held, so the queue keeps each channel's order. */
static void forward(struct node *node, enum topic_kind kind, struct span channel,
		    struct span payload)
{
	struct cluster *cluster = cluster_of(node);

	if (cluster->view->node_count == 1)
		return;

	struct relayed *message = relayed_create(kind == TOPIC_SHARD, channel, payload);

	pthread_mutex_lock(&cluster->relay_mutex);

	bool is_first = STAILQ_EMPTY(&cluster->outgoing);

	STAILQ_INSERT_TAIL(&cluster->outgoing, message, link);
	count_outgoing(cluster, cluster->outgoing_bytes + weight_of(message));
	pthread_mutex_unlock(&cluster->relay_mutex);
	if (is_first)
		cluster_wake_bus(cluster);
}

/* A script or a transaction may publish too. */
enum verdict relay_admit(struct call *call)
{
	bool may_publish =
		call->command->categories & (ACL_SCRIPTING | ACL_TRANSACTION) ||
		(call->command->flags & CMD_PUBSUB && call->command->flags & CMD_MAY_REPLICATE);

	return may_publish && !call->node->busy ? VERDICT_WAIT : VERDICT_GO;
}

/* Takes the oldest, up to about this weight. */
static void take_outgoing(struct cluster *cluster, size_t bytes, struct relayed_queue *taken)
{
	size_t total = 0;

	STAILQ_INIT(taken);
	pthread_mutex_lock(&cluster->relay_mutex);
	while (total < bytes && !STAILQ_EMPTY(&cluster->outgoing)) {
		struct relayed *message = STAILQ_FIRST(&cluster->outgoing);

		STAILQ_REMOVE_HEAD(&cluster->outgoing, link);
		STAILQ_INSERT_TAIL(taken, message, link);
		total += weight_of(message);
	}
	count_outgoing(cluster, cluster->outgoing_bytes - total);
	pthread_mutex_unlock(&cluster->relay_mutex);
}

void relay_send(struct cluster *cluster, size_t bytes)
{
	struct relayed_queue taken;

	take_outgoing(cluster, bytes, &taken);
	for (struct relayed *message = STAILQ_FIRST(&taken), *next; message; message = next) {
		next = STAILQ_NEXT(message, link);
		topology_publish(cluster->topology, message->to_shard, message->channel_len,
				 message->bytes);
		relayed_free(message);
	}
}

static size_t size_of(const struct relayed *message)
{
	return sizeof(*message) + sizeof(*message->bytes) + message->bytes->len;
}

bool relay_is_behind(const struct cluster *cluster)
{
	return cluster->incoming_bytes > INCOMING_BYTES_MAX && !cluster->node->busy;
}

static bool deliver(struct call *call, struct chore *chore)
{
	struct relayed *message = CONTAINER_OF(chore, struct relayed, chore);
	struct span bytes = blob_span(message->bytes);

	pubsub_deliver(call, message->to_shard ? TOPIC_SHARD : TOPIC_CHANNEL,
		       (struct span){ bytes.data, message->channel_len },
		       span_skip(bytes, message->channel_len));
	cluster_of(call->node)->incoming_bytes -= size_of(message);
	relayed_free(message);
	return true;
}

/* One lcore takes them all, and so keeps their order. */
static void receive(void *host, bool to_shard, struct span channel, struct span payload)
{
	const struct node *node = host;
	struct cluster *cluster = cluster_of(node);
	bool drops = node->busy && cluster->incoming_bytes > INCOMING_BYTES_MAX;

	if (drops && !cluster->drops_incoming)
		logger_print(LOGGER_WARNING,
			     "Dropping other nodes' published messages until a busy script ends");
	cluster->drops_incoming = drops;
	if (drops)
		return;

	struct relayed *message = relayed_create(to_shard, channel, payload);

	cluster->incoming_bytes += size_of(message);

	message->chore.run = deliver;
	worker_post_chore(node->workers[node->worker_count - 1], &message->chore);
}

void relay_start(struct node *node)
{
	struct topology *topology = cluster_of(node)->topology;

	topology->published = receive;
	topology->host = node;
	pubsub_set_relay(node, forward);
}
