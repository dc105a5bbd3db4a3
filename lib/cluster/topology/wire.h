/* The messages of Redis Cluster's bus. Numbers are big-endian, and texts are padded with zeros. */
#pragma once

#include "cluster/view.h"

#define SLOT_MAP_BYTES (SLOT_COUNT / 8)
#define BUS_PREFIX_BYTES 8 /* the signature and the length */
#define BUS_HEADER_BYTES 2256
#define BUS_RUMOUR_BYTES 104

enum bus_type {
	BUS_PING,
	BUS_PONG,
	BUS_MEET, /* a ping that makes a stranger known */
	BUS_FAIL,
	BUS_PUBLISH,
	BUS_VOTE_REQUEST,
	BUS_VOTE,
	BUS_UPDATE,   /* corrects a node whose claim to slots is out of date */
	BUS_HANDOVER, /* asks a primary to hold its writes */
	BUS_MODULE,
	BUS_PUBLISH_SHARD,
	BUS_TYPE_COUNT,
};

enum bus_extension_type {
	EXTENSION_HOSTNAME,
	EXTENSION_HUMAN_NAME,
	EXTENSION_FORGOTTEN, /* an id, and the seconds for which it stays banned */
	EXTENSION_SHARD_ID,
};

/* What every message says of its sender. */
struct bus_header {
	uint16_t type; /* enum bus_type, or one that a later version has added */
	uint64_t current_epoch;
	uint64_t config_epoch; /* this and `slots` are its primary's, from a replica */
	const uint8_t *slots;
	uint64_t offset;
	char sender[CLUSTER_ID_DIGITS + 1], primary[CLUSTER_ID_DIGITS + 1];
	char ip[CLUSTER_IP_BYTES]; /* empty unless it announces one */
	uint16_t port, other_port; /* the first is for TLS if the bus uses TLS */
	uint16_t bus_port, shard_port;
	uint8_t shard_count;
	uint16_t flags;
	bool is_brief; /* a MODULE message between Shrike nodes, which gives only `sender` */
	bool up, is_shrike, reads_extensions;
	bool paused;  /* a primary holds its writes, so `offset` is final */
	bool planned; /* a vote is wanted though the primary has not failed */
};

/* What a ping says of a third node. */
struct bus_rumour {
	char id[CLUSTER_ID_DIGITS + 1], ip[CLUSTER_IP_BYTES];
	uint32_t ping_sent_s, pong_received_s;
	uint16_t port, other_port, bus_port, flags;
};

/* Its spans point into the bytes that were decoded. */
struct bus_message {
	struct bus_header header;
	unsigned rumour_count, extension_count; /* of a ping, pong or meet */
	struct span rumours, extensions;
	char subject[CLUSTER_ID_DIGITS + 1]; /* who has failed, or owns an update's slots */
	uint64_t subject_epoch;
	const uint8_t *subject_slots;
	struct span channel, payload;
	uint64_t module_id;
	uint8_t module_type;
};

struct bus_extension {
	uint16_t type;
	struct span text; /* a name or an id */
	uint64_t seconds;
};

static inline bool slot_map_has(const uint8_t *map, unsigned slot)
{
	return map[slot / 8] >> slot % 8 & 1;
}

static inline void slot_map_set(uint8_t *map, unsigned slot, bool on)
{
	map[slot / 8] = (map[slot / 8] & ~(1U << slot % 8)) | on << slot % 8;
}

static inline bool bus_is_ping(unsigned type)
{
	return type == BUS_PING || type == BUS_PONG || type == BUS_MEET;
}

/* The length of the message that begins with these BUS_PREFIX_BYTES; 0 if it is none. */
size_t bus_length(const char *prefix);
/* One whole message. False unless every length, id and address in it is sound. */
bool bus_decode(struct span bytes, struct bus_message *message);
/* These two are for a message that has been decoded. The second takes one off `rest`. */
struct bus_rumour bus_rumour_at(const struct bus_message *message, unsigned index);
struct bus_extension bus_next_extension(struct span *rest);

/* Appends a message. That of a PUBLISH ends before the channel and payload, of which it takes only
 * the lengths. */
void bus_encode(const struct bus_message *message, struct buffer *out);
void bus_append_rumour(struct buffer *rumours, const struct bus_rumour *rumour);
void bus_append_extension(struct buffer *extensions, struct bus_extension extension);
