/* What the files of the state machine share. */
#pragma once

#include <inttypes.h>

#include "cluster/topology/topology.h"

#define CLUSTER_DOWN_FLAGS (CLUSTER_SUSPECTED | CLUSTER_FAILED)
#define BAN_MS 60000
#define PEERS_MAX SLOT_COUNT

/* The guard's answer, or `otherwise` if it has none. */
#define ASK_GUARD(topology, question, otherwise, ...)                                \
	((topology)->guard_ops && (topology)->guard_ops->question                    \
		 ? (topology)->guard_ops->question((topology)->guard, ##__VA_ARGS__) \
		 : (otherwise))
#define TELL_GUARD(topology, event, ...) ASK_GUARD(topology, event, (void)0, ##__VA_ARGS__)

#define SET_TEXT(field, text) set_text(field, sizeof(field), text)

/* A primary's word that a peer is down. */
struct suspicion {
	const struct cluster_peer *accuser;
	int64_t heard_ms;
};

/* A forgotten node, which rumours must not bring back. */
struct ban {
	char id[CLUSTER_ID_DIGITS + 1];
	int64_t until_ms;
};

/* Where a node is to be found, with its ports in the bus's order. */
struct whereabouts {
	const char *ip;
	uint16_t port, other_port, bus_port;
};

/* Returns whether it differed. The text must fit. */
static inline bool set_text(char *field, size_t size, struct span text)
{
	if (span_equal(span_of(field), text))
		return false;
	ASSERT(text.len < size);
	*span_copy(field, text) = '\0';
	return true;
}

static inline void topology_changed(struct topology *topology)
{
	topology->unsaved = topology->unpublished = true;
}

static inline void topology_changed_for_good(struct topology *topology)
{
	topology_changed(topology);
	topology->unsynced = true;
}

static inline bool link_is_open(const struct bus_link *link)
{
	return link && link->state == BUS_LINK_OPEN;
}

static inline unsigned majority_of(unsigned voters)
{
	return voters / 2 + 1;
}

/* Whose slots and configEpoch a node speaks for. */
static inline struct cluster_peer *primary_or_self(struct cluster_peer *peer)
{
	return peer->primary ? peer->primary : peer;
}

/* peers.c */

void make_up_id(struct topology *topology, char id[CLUSTER_ID_DIGITS + 1]);
/* An empty `id` makes one up. No peer has it yet. */
struct cluster_peer *peer_add(struct topology *topology, struct span id, unsigned flags);
void peer_remove(struct topology *topology, struct cluster_peer *peer);
void peer_rename(struct topology *topology, struct cluster_peer *peer, struct span id);
/* Returns whether anything differed. Then the link is dropped, unless it is `spared`. */
bool peer_move(struct topology *topology, struct cluster_peer *peer, struct whereabouts where,
	       const struct bus_link *spared);
void peer_start_handshake(struct topology *topology, struct whereabouts where, unsigned flags);
void peer_make_primary(struct topology *topology, struct cluster_peer *peer);
/* It loses its slots. `primary` is NULL if that node is not known yet. */
void peer_make_replica(struct topology *topology, struct cluster_peer *peer,
		       struct cluster_peer *primary);
/* Of the peer and its replicas. */
void peer_set_shard_id(struct topology *topology, struct cluster_peer *peer, struct span id);
void ban_add(struct topology *topology, struct span id, int64_t length_ms);
void bans_expire(struct topology *topology);

/* links.c */

void peer_dial(struct topology *topology, struct cluster_peer *peer);
void link_attach(struct topology *topology, struct bus_link *link, struct cluster_peer *sender);
/* Has the host tend it. */
void link_queue(struct topology *topology, struct bus_link *link);

/* send.c */

/* A message from this node, with its header filled in. */
struct bus_message message_begin(struct topology *topology, enum bus_type type);
/* Nothing is sent on a link that is NULL or not open. */
void message_send(struct topology *topology, struct bus_link *link,
		  const struct bus_message *message);
void message_broadcast(struct topology *topology, const struct bus_message *message);
/* `type` is BUS_PING, BUS_PONG or BUS_MEET. */
void ping_send(struct topology *topology, struct bus_link *link, enum bus_type type);
/* Tells the others of a change at once, without waiting to be asked. */
void pong_broadcast(struct topology *topology);

/* receive.c, gossip.c */

void message_receive(struct topology *topology, struct bus_link *link,
		     const struct bus_message *message);
void gossip_receive(struct topology *topology, struct cluster_peer *sender,
		    const struct bus_message *message);

/* slots.c */

/* `to` may be NULL. */
void slots_transfer(struct topology *topology, struct cluster_peer *from, struct cluster_peer *to);
void slots_unmark_all(struct topology *topology);
/* Acts on a ping's role and slots. */
void claim_receive(struct topology *topology, struct cluster_peer *sender,
		   const struct bus_header *header);
void update_receive(struct topology *topology, const struct bus_message *message);
/* The owner of one of these slots whose configEpoch is above `epoch`; NULL if there is none. */
struct cluster_peer *slots_newer_owner(const struct topology *topology, const uint8_t *slots,
				       uint64_t epoch);

/* health.c */

void suspicion_note(struct topology *topology, struct cluster_peer *peer,
		    const struct cluster_peer *accuser);
void suspicion_withdraw(struct cluster_peer *peer, const struct cluster_peer *accuser);
void health_answered(struct topology *topology, struct cluster_peer *peer);
void health_mark_failed(struct topology *topology, struct cluster_peer *peer);
void health_tick(struct topology *topology);
/* Brings `up` up to date. */
void health_settle(struct topology *topology);

/* election.c, handover.c */

void candidacy_step(struct topology *topology);
void vote_request_receive(struct topology *topology, struct cluster_peer *candidate,
			  const struct bus_header *header);
void vote_receive(struct topology *topology, struct cluster_peer *voter,
		  const struct bus_header *header);
void handover_end(struct topology *topology);
void handover_step(struct topology *topology);
void handover_receive(struct topology *topology, struct cluster_peer *sender,
		      const struct bus_header *header);

/* adoption.c */

void adoption_tick(struct topology *topology);
