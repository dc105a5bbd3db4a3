/* What the node's side of the cluster shares. */
#pragma once

#include <pthread.h>

#include "cluster/cluster.h"

#define OBSERVERS_MAX 4

/* A published message on its way to the bus, or from it. */
struct relayed {
	union {
		STAILQ_ENTRY(relayed) link;
		struct chore chore;
	};
	bool to_shard;
	size_t channel_len;
	struct blob *bytes; /* the channel, then the payload */
};

STAILQ_HEAD(relayed_queue, relayed);

struct cluster {
	struct cluster_settings settings;
	struct node *node;
	const struct cluster_observer *observers[OBSERVERS_MAX + 1]; /* ends with NULL */
	uint16_t bus_port;

	/* These change only while the other lcores are frozen. */
	struct cluster_view *view;
	uint8_t filled_slots[SLOT_MAP_BYTES]; /* its own, and lost ones that are yet to be emptied
					       */
	bool holds_writes;

	pthread_mutex_t mutex;
	struct topology *topology;
	size_t link_bytes_max; /* the bus's copy of the setting */

	pthread_mutex_t file_mutex; /* taken before `mutex` */
	char *path;
	int lock_fd;
	int save_error;

	pthread_mutex_t relay_mutex;
	struct relayed_queue outgoing;
	_Atomic size_t outgoing_bytes, incoming_bytes;
	bool drops_incoming; /* the bus's own */

	struct bus *bus;
	struct poller *poller; /* the bus's, once it has started */
	_Atomic uint64_t heartbeats_ns[LCORES_MAX];
	struct chore publication;
	_Atomic bool publication_posted;
};

#define FOR_EACH_OBSERVER(observer, cluster)                                             \
	for (const struct cluster_observer *const *observer##_at = (cluster)->observers, \
						  *(observer);                           \
	     ((observer) = *observer##_at); observer##_at++)

static inline struct cluster *cluster_of(const struct node *node)
{
	return node->state[FEATURE_CLUSTER];
}

/* feature.c */

/* Unlocks the topology without waking the bus. */
void cluster_unlock_quietly(struct node *node);
void cluster_wake_bus(const struct cluster *cluster);

/* settings.c */

extern const struct setting cluster_setting_rows[];
/* Gives the topology the settings. From an lcore, or before they run. */
void cluster_apply_settings(struct node *node);

/* file.c */

/* Locks the file, and loads it or makes it. */
int cluster_file_open(struct cluster *cluster, struct buffer *error);
/* On a control thread, with the topology unlocked. Returns once it is on disk. */
int cluster_file_save(struct cluster *cluster);
void cluster_file_close(struct cluster *cluster);

/* publish.c */

/* From the bus: has an lcore call cluster_publish(). */
void cluster_post_publication(struct cluster *cluster);
/* The node that the view has this one follow, if it has an address; otherwise NULL. */
const struct cluster_node *cluster_followed(const struct cluster_view *view);

/* relay.c */

void relay_start(struct node *node);
enum verdict relay_admit(struct call *call);
/* Whether the bus is to read no more until the lcore has delivered some of what came before. */
bool relay_is_behind(const struct cluster *cluster);
/* With the topology locked: gives each link about this many bytes of the waiting messages. */
void relay_send(struct cluster *cluster, size_t bytes);
