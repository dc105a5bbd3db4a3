/* The cluster as one node saw it at one moment. A view never changes once it is built. */
#pragma once

#include "store/store.h"

#define CLUSTER_ID_DIGITS 40
#define CLUSTER_IP_BYTES 46
#define CLUSTER_NAME_BYTES 256
#define CLUSTER_NOBODY UINT16_MAX

/* These travel on the bus. */
enum cluster_flag {
	CLUSTER_PRIMARY = 1 << 0,
	CLUSTER_REPLICA = 1 << 1,
	CLUSTER_SUSPECTED = 1 << 2, /* "fail?": this node has not heard from it */
	CLUSTER_FAILED = 1 << 3,    /* "fail": most primaries have not */
	CLUSTER_MYSELF = 1 << 4,
	CLUSTER_HANDSHAKE = 1 << 5, /* its id is made up until it answers */
	CLUSTER_NO_ADDRESS = 1 << 6,
	CLUSTER_TO_MEET = 1 << 7,
	CLUSTER_ADOPTABLE = 1 << 8, /* a primary that has had replicas, and may be given another */
	CLUSTER_NO_FAILOVER = 1 << 9,
};

/* The strings have terminators. Those other than the ids are empty while unknown. */
struct cluster_node {
	char id[CLUSTER_ID_DIGITS + 1], shard_id[CLUSTER_ID_DIGITS + 1];
	char ip[CLUSTER_IP_BYTES];
	char hostname[CLUSTER_NAME_BYTES], human_name[CLUSTER_NAME_BYTES];
	uint16_t plain_port, tls_port, bus_port; /* 0 for none */
	uint16_t shard_port;			 /* the first of `shard_count`, or 0 */
	uint8_t shard_count;
	bool is_shrike; /* as its last message showed; false until there has been one */
	uint16_t flags;
	uint16_t slot_count;
	uint64_t config_epoch;
	uint64_t offset; /* of replication, as it last announced */
};

/* A node's place in a view. */
struct view_node {
	struct cluster_node node;
	uint16_t primary; /* the index of the node that it follows, or CLUSTER_NOBODY */
	bool connected;
	int64_t ping_sent_ms, pong_received_ms; /* Unix time, or 0 */
};

enum endpoint_kind {
	ENDPOINT_IP,
	ENDPOINT_HOSTNAME,
	ENDPOINT_UNKNOWN,
};

struct cluster_view {
	bool up; /* cluster_state is ok */
	uint64_t current_epoch;
	/* Indexes into `nodes`, or CLUSTER_NOBODY. */
	uint16_t myself;
	uint16_t owners[SLOT_COUNT], migrating_to[SLOT_COUNT], importing_from[SLOT_COUNT];
	unsigned node_count;
	struct view_node nodes[];
};

/* With no nodes filled in and no slot assigned. Free it with mem_free(). */
struct cluster_view *cluster_view_create(unsigned node_count);

/* Where clients are told to go, as cluster-preferred-endpoint-type says. */
static inline const char *cluster_node_endpoint(const struct cluster_node *node,
						enum endpoint_kind kind)
{
	if (kind == ENDPOINT_HOSTNAME)
		return node->hostname[0] ? node->hostname : "?";
	return kind == ENDPOINT_IP ? node->ip : "";
}

/* The port for a client that is, or is not, using TLS. */
static inline uint16_t cluster_node_port(const struct cluster_node *node, bool tls)
{
	return tls ? node->tls_port : node->plain_port;
}

/* Adjacent slots with one owner. */
struct owned_range {
	uint16_t first, last, owner;
};

/* Appends every assigned range, in order. Returns their number. */
size_t cluster_view_ranges(const struct cluster_view *view, struct buffer *ranges);

struct node_listing {
	bool tls;      /* which port follows the address */
	bool for_file; /* as nodes.conf has them: with further fields, and without handshakes */
	uint16_t only_replicas_of; /* an index, or CLUSTER_NOBODY for every node */
};

/* The lines of CLUSTER NODES. */
void cluster_view_describe(const struct cluster_view *view, struct node_listing listing,
			   struct buffer *text);
/* The flag that has this name in such a line, or 0. */
unsigned cluster_flag_named(struct span name);

bool cluster_is_id(struct span text);
/* Whether the text is safe in a line of CLUSTER NODES, as an address or a name. It may be empty. */
bool cluster_is_word(struct span text, size_t bytes_max);
