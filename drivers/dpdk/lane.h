/* The driver's insides. A lane is one lcore's share of the port; the interface is what all share.
 */
#pragma once

#include "dpdk/kernel.h"
#include "dpdk/mailslot.h"
#include "dpdk/neighbours.h"
#include "dpdk/port.h"
#include "tcp/tcp.h"

#define LANE_BURST_MAX TCP_BURST_MAX
#define LANE_UNRESOLVED_MAX 1024
/* This lane also reassembles, sends the kernel's frames and announces our address. */
#define LANE_FIRST 0

#define LANE_EVENTS(X)       \
	X(steered)           \
	X(arp_requests_sent) \
	X(arp_replies_sent)  \
	X(echo_replies_sent) \
	X(too_big_heeded)    \
	X(reassembled)       \
	X(to_kernel)         \
	X(from_kernel)       \
	X(tx_no_mbuf)

#define LANE_DROPS(X)       \
	X(bad_length)       \
	X(other_mac)        \
	X(other_ethertype)  \
	X(bad_arp)          \
	X(address_conflict) \
	X(bad_ip_header)    \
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

struct interface {
	struct network network;
	struct device device;
	struct subnet subnet;
	struct neighbours neighbours;
	struct port_range source_ports;
	struct exception *exception; /* NULL without a TAP */
	struct fragments *fragments; /* the first lane's */
	bool refuses_rules;	     /* the NIC has turned one down */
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
	uint32_t next_hop;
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
	uint64_t chores_ns; /* when ARP or reassembly next needs attention */

	unsigned depth;
	struct loan loans[DRIVER_POLL_DEPTH_MAX];

	unsigned outgoing_count;
	struct rte_mbuf *outgoing[LANE_BURST_MAX];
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
};

#define LANE_DROP(lane, mbuf, reason) \
	(counter_add(&(lane)->drops.reason, 1), rte_pktmbuf_free(mbuf))

static inline struct rte_ether_hdr *frame_ether(const struct rte_mbuf *mbuf)
{
	return rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
}

static inline struct rte_ipv4_hdr *frame_ip(const struct rte_mbuf *mbuf)
{
	return rte_pktmbuf_mtod_offset(mbuf, struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN);
}

static inline void *ip_payload(const struct rte_ipv4_hdr *ip)
{
	return (char *)ip + rte_ipv4_hdr_len(ip);
}

static inline unsigned ip_payload_len(const struct rte_ipv4_hdr *ip)
{
	return ntohs(ip->total_length) - rte_ipv4_hdr_len(ip);
}

static inline bool tcp_asks_to_connect(const struct rte_tcp_hdr *tcp)
{
	return (tcp->tcp_flags & (RTE_TCP_SYN_FLAG | RTE_TCP_ACK_FLAG)) == RTE_TCP_SYN_FLAG;
}

static inline enum port_use interface_port_use(const struct interface *interface, uint16_t port)
{
	return atomic_load_explicit(&interface->port_uses[port], memory_order_relaxed);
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
/* An empty mbuf, or NULL. */
struct rte_mbuf *transmit_allocate(struct lane *lane);
/* Writes the Ethernet header, and an IPv4 header with a checksum of zero. */
void transmit_write_headers(const struct lane *lane, struct rte_mbuf *mbuf,
			    struct rte_ether_addr to_mac, uint32_t to_ip, uint8_t protocol);

/* arp.c */

void arp_receive(struct lane *lane, struct rte_mbuf *mbuf);
/* Brings a route up to date, and asks after the next hop if it is missing or `doubted`. */
void arp_refresh_route(struct lane *lane, struct route *route, uint32_t peer, bool doubted);
/* Sends a frame once its next hop has answered. */
void arp_hold(struct lane *lane, struct rte_mbuf *mbuf, uint32_t peer);
void arp_run_chores(struct lane *lane);

/* icmp.c */

/* The IP header has been checked. */
void icmp_receive(struct lane *lane, struct rte_mbuf *mbuf);
