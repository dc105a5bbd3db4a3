/* The driver's insides. A lane is one lcore's share of the port; the interface is what all share.
 */
#pragma once

#include "dpdk/backlog.h"
#include "dpdk/frame.h"
#include "dpdk/kernel.h"
#include "dpdk/mailslot.h"
#include "dpdk/neighbours.h"
#include "dpdk/port.h"
#include "tcp/tcp.h"

#define LANE_BURST_MAX TCP_BURST_MAX
#define LANE_UNRESOLVED_MAX 1024
/* This lane also reassembles, sends the kernel's frames and speaks for our addresses. */
#define LANE_FIRST 0

#define LANE_EVENTS(X)         \
	X(steered)             \
	X(arp_requests_sent)   \
	X(arp_replies_sent)    \
	X(solicitations_sent)  \
	X(advertisements_sent) \
	X(group_reports_sent)  \
	X(echo_replies_sent)   \
	X(too_big_heeded)      \
	X(reassembled)         \
	X(to_kernel)           \
	X(from_kernel)         \
	X(tx_no_mbuf)

#define LANE_DROPS(X)       \
	X(bad_length)       \
	X(other_mac)        \
	X(other_vlan)       \
	X(other_ethertype)  \
	X(bad_arp)          \
	X(address_conflict) \
	X(bad_ip_header)    \
	X(bad_extension)    \
	X(bad_ip_checksum)  \
	X(other_address)    \
	X(martian_source)   \
	X(other_protocol)   \
	X(bad_tcp_checksum) \
	X(bad_icmp)         \
	X(other_icmp)       \
	X(fragment)         \
	X(inbox_full)       \
	X(no_kernel)        \
	X(kernel_busy)      \
	X(unresolved)       \
	X(tx_rejected)      \
	X(tx_full)          \
	X(tx_stalled)

struct lane_events {
	LANE_EVENTS(COUNTER_FIELD)
};

struct lane_drops {
	LANE_DROPS(COUNTER_FIELD)
};

/* Who gets the TCP segments for a local port. */
enum port_use {
	PORT_FREE,	    /* our TCP: a connection that we opened, or a reset */
	PORT_LISTENING,	    /* our TCP */
	PORT_KERNEL_SERVES, /* the kernel */
	PORT_KERNEL_OPENED, /* the kernel, except for a request to connect */
	PORT_PINNED,	    /* our TCP on one lane, whose index is added to this */
};

/* What our TCP keeps for each connection, as its struct tcp_link. */
struct route {
	struct rte_ether_addr mac;
	uint16_t version; /* of the neighbours when `mac` was right; 0 without one */
};

/* Our right to the IPv6 address. */
enum claim {
	CLAIM_CHECKING, /* served, while we ask whether another host has it */
	CLAIM_HELD,
	CLAIM_LOST, /* not served, for as long as another host answers for it */
};

/* Only the first lane writes to it. */
struct discovery {
	uint8_t link_local[IPV6_BYTES];
	_Atomic uint8_t claim; /* enum claim */
	unsigned rounds;
	uint64_t next_round_ns, next_report_ns;
};

struct interface {
	struct network network;
	struct device device;
	struct subnet subnet;
	struct neighbours neighbours;
	struct port_range source_ports;
	struct exception *exception; /* NULL without a TAP */
	struct fragments *fragments; /* the first lane's */
	struct carrier *carrier;
	struct capture *capture;
	struct discovery discovery;
	bool refuses_rules; /* the NIC has turned one down */
	unsigned lane_count;
	struct lane *lanes[LCORES_MAX];
	struct port port;
	_Atomic uint8_t port_uses[UINT16_MAX + 1]; /* enum port_use */
};

/* The mbufs whose bytes one poll has lent out. */
struct loan {
	unsigned count;
	struct rte_mbuf *mbufs[2 * LANE_BURST_MAX];
};

/* A frame that lacks only its destination's MAC address. */
struct unresolved {
	struct rte_mbuf *mbuf;
	struct address next_hop;
	uint64_t give_up_ns;
};

struct lane {
	struct driver driver;
	struct interface *interface;
	struct queue *queue;
	struct tcp *tcp;
	unsigned index;
	bool receives; /* the queue is its own, not just shared to transmit */
	uint64_t now_ns;
	uint64_t chores_ns; /* when neighbours or reassembly next need attention */

	struct backlog backlog;

	unsigned depth;
	struct loan loans[DRIVER_POLL_DEPTH_MAX];

	unsigned outgoing_count;
	unsigned offered_count; /* of those, how many the port has left before */
	struct rte_mbuf *outgoing[LANE_BURST_MAX];
	bool waits_for_room;	   /* at shutdown, when a refused reset is never offered again */
	uint64_t stalled_since_ns; /* 0 while the port takes packets */

	int wait_fd; /* an epoll set: the inbox, and the queue while the lcore sleeps */
	bool waited;
	uint64_t last_packet_ns;

	unsigned announcements;
	uint64_t announce_ns;
	unsigned unresolved_count;
	struct unresolved unresolved[LANE_UNRESOLVED_MAX];

	struct lane_events events;
	struct lane_drops drops;
	_Alignas(CACHE_LINE_BYTES) struct mailslot inbox;
};

/* Marks a frame in an inbox, through the mbuf's `hash.usr`. */
enum inbox_mark {
	INBOX_RECEIVED,
	INBOX_TO_SEND,
	INBOX_LINK_UP, /* an empty mbuf */
};

#define LANE_DROP(lane, mbuf, reason) \
	(counter_add(&(lane)->drops.reason, 1), rte_pktmbuf_free(mbuf))

static inline bool fail_check(struct counter *drop_reason)
{
	counter_add(drop_reason, 1);
	return false;
}

/* All but the link. Field by field, since a copy of a struct that was just built stalls the CPU. */
static inline void segment_fill(struct tcp_segment *segment, const struct datagram *datagram)
{
	segment->bytes = datagram->payload;
	segment->source_ip = datagram->source;
	segment->destination_ip = datagram->destination;
	segment->len = datagram->len;
	segment->family = datagram->family;
}

static inline bool interface_lost_ipv6(const struct interface *interface)
{
	return atomic_load_explicit(&interface->discovery.claim, memory_order_relaxed) ==
	       CLAIM_LOST;
}

static inline enum port_use interface_port_use(const struct interface *interface, uint16_t port)
{
	return atomic_load_explicit(&interface->port_uses[port], memory_order_relaxed);
}

/* The lane that a connection belongs to. The ports are in network order. */
static ALWAYS_INLINE unsigned interface_owner(const struct interface *interface, uint8_t family,
					      const uint8_t *peer_ip, uint16_t peer_port,
					      uint16_t local_port)
{
	const struct steering *steering = &interface->port.steering;
	enum port_use use = interface_port_use(interface, ntohs(local_port));

	if (interface->lane_count == 1)
		return 0;
	if (use >= PORT_PINNED)
		return use - PORT_PINNED;
	return family == ADDRESS_IPV4
		       ? steering_owner(steering, load_u32(peer_ip), peer_port, local_port)
		       : steering_owner6(steering, peer_ip, peer_port, local_port);
}

static inline void lane_schedule_chores(struct lane *lane, uint64_t at_ns)
{
	lane->chores_ns = MIN(lane->chores_ns, at_ns);
}

/* Unless noted, a function that is passed an mbuf takes it. */

/* lane.c */

/* Adds the lane to the interface even if it fails, for lane_destroy(). */
int lane_create(struct interface *interface, unsigned numa_node, unsigned flows_max);
/* Resets the lane's connections. */
void lane_destroy(struct lane *lane);

/* receive.c */

/* Up to LANE_BURST_MAX frames, within a poll. */
void receive_frames(struct lane *lane, struct rte_mbuf **mbufs, unsigned count);
void receive_hand_over(struct lane *lane, unsigned owner, struct rte_mbuf **mbufs, unsigned count);
void receive_pass_to_kernel(struct lane *lane, struct rte_mbuf *mbuf);

/* transmit.c */

/* As tcp_ops.transmit(), with the lane as its context. */
bool transmit_segment(void *context, const struct tcp_packet *packet);
void transmit_frame(struct lane *lane, struct rte_mbuf *mbuf);
void transmit_flush(struct lane *lane);
/* Flushes until the port has taken every frame, or has stalled. */
void transmit_drain(struct lane *lane);
/* An empty mbuf, or NULL. */
struct rte_mbuf *transmit_allocate(struct lane *lane);

/* vlan.c */

/* Strips the frames that have our tag and drops the rest. Returns how many are left. */
unsigned vlan_admit(struct lane *lane, struct rte_mbuf **mbufs, unsigned count);
/* The caller keeps the frames. */
void vlan_tag(const struct lane *lane, struct rte_mbuf **mbufs, unsigned count);

/* routes.c */

/* Brings a route up to date, and asks after the next hop if it is missing or `doubted`. */
void routes_refresh(struct lane *lane, struct route *route, const struct address *peer,
		    bool doubted);
/* Sends a frame once its next hop has answered. */
void routes_hold(struct lane *lane, struct rte_mbuf *mbuf, const struct address *peer);
void routes_run_chores(struct lane *lane);
/* The kernel keeps its own neighbours, from replies and announcements. */
void routes_share_with_kernel(struct lane *lane, struct rte_mbuf *mbuf);
/* Only for a lane's first conflict. */
void routes_warn_of_conflict(const struct lane *lane, const struct rte_ether_addr *rival);

/* arp.c */

void arp_receive(struct lane *lane, struct rte_mbuf *mbuf);
void arp_ask(struct lane *lane, uint32_t ip);
/* These two are for the first lane. The second has it announce the address again. */
void arp_run_chores(struct lane *lane);
void arp_start_over(struct lane *lane);

/* discovery.c: the same for IPv6 */

void discovery_init(struct interface *interface);
/* Whether we answer for this address. */
bool discovery_owns(const struct interface *interface, const uint8_t *ip);
void discovery_receive(struct lane *lane, struct rte_mbuf *mbuf, const struct datagram *datagram);
void discovery_ask(struct lane *lane, const uint8_t *ip);
void discovery_run_chores(struct lane *lane);
void discovery_start_over(struct lane *lane);

/* ipv6.c */

/* Finds the frame's TCP or ICMP, or counts why the caller must drop it. */
bool ipv6_check(struct lane *lane, const struct rte_mbuf *mbuf, struct datagram *datagram);

/* icmp.c */

void icmp_receive(struct lane *lane, struct rte_mbuf *mbuf, const struct datagram *datagram);
/* A frame with every checksum, or NULL. `hop_options` is an IPv6 extension header, or empty. */
struct rte_mbuf *icmp_compose(struct lane *lane, const struct envelope *envelope,
			      struct span hop_options, struct span message);
