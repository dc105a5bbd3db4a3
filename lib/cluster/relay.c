/* PUBLISH and SPUBLISH, between the lcores and the bus. */
#include "cluster/state.h"
#include "commands/pubsub/pubsub.h"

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

void relay_send(struct cluster *cluster)
{
	pthread_mutex_lock(&cluster->relay_mutex);

	struct relayed *message = STAILQ_FIRST(&cluster->outgoing);

	STAILQ_INIT(&cluster->outgoing);
	pthread_mutex_unlock(&cluster->relay_mutex);
	for (struct relayed *next; message; message = next) {
		next = STAILQ_NEXT(message, link);
		topology_publish(cluster->topology, message->to_shard, message->channel_len,
				 message->bytes);
		relayed_free(message);
	}
}

static bool deliver(struct call *call, struct chore *chore)
{
	struct relayed *message = CONTAINER_OF(chore, struct relayed, chore);
	struct span bytes = blob_span(message->bytes);

	if (!message->to_shard)
		pubsub_publish(call, (struct span){ bytes.data, message->channel_len },
			       span_skip(bytes, message->channel_len));
	relayed_free(message);
	return true;
}

/* One lcore takes them all, and so keeps their order. */
static void receive(void *host, bool to_shard, struct span channel, struct span payload)
{
	const struct node *node = host;
	struct relayed *message = relayed_create(to_shard, channel, payload);

	message->chore.run = deliver;
	worker_post_chore(node->workers[node->worker_count - 1], &message->chore);
}

void relay_start(struct node *node)
{
	struct topology *topology = cluster_of(node)->topology;

	topology->published = receive;
	topology->host = node;
}
