/* The driver on net_null with two lanes: tests hand it frames, and see what it transmits. */
#pragma once

#include "unit.h"

#include "dpdk/lane.h"

#define WIRE_LANES 2
#define WIRE_SENT_MAX 256
#define OUR_IP inet_addr("192.0.2.5")
#define GATEWAY_IP inet_addr("192.0.2.1")
#define PEER_IP inet_addr("192.0.2.9")
#define LISTENING_PORT 6379
#define FIRST_SEQUENCE (UINT32_MAX - 150)
#define CHECKSUM_OFFLOADS (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define TEST(name) cmocka_unit_test_teardown(name, wire_settle)

struct wire {
	struct interface *interface;
	uint64_t now_ns;
	unsigned sent_count;
	struct rte_mbuf *sent[WIRE_SENT_MAX];
};

extern struct wire wire;
extern const struct rte_ether_addr peer_mac;
extern const struct stream_handler wire_handler;

struct wire_setup {
	const char *addresses, *gateways;
	unsigned mtu, vlan;
};

int wire_open(const struct wire_setup *setup);
int wire_close(void **state);
/* Ends a test: lets the driver give up on all it holds, and checks that no mbuf is left. */
int wire_settle(void **state);

/* Polls every lane once, and returns their events. */
unsigned wire_turn(uint64_t advance_ns);
/* Polls every lane until none has work. */
void wire_run(uint64_t advance_ns);
/* Gives a frame to the last lane, as if its queue had received it. The second also runs. */
void wire_post(struct rte_mbuf *mbuf);
void wire_deliver(struct rte_mbuf *mbuf);
void wire_forget_sent(void);
/* A row of the driver's report. */
uint64_t wire_count(const char *name);
/* Delivers a frame, which must add to that counter and get no answer. */
void expect_drop(struct rte_mbuf *mbuf, const char *counter);
struct stream *connect_from(unsigned lane, const char *ip);
/* Transmits a FIN from FIRST_SEQUENCE, as TCP would on a port with these offloads. */
void wire_transmit(const char *to, struct span payload, uint16_t mss, uint64_t offloads);

/* Frames from `peer_mac` to us, with good checksums. */
struct rte_mbuf *make_ipv4(uint8_t protocol, const void *payload, size_t len);
struct rte_mbuf *make_tcp(struct rte_tcp_hdr header);
struct rte_mbuf *make_syn(uint16_t from_port, uint16_t to_port);
struct rte_mbuf *make_icmp(uint8_t type, uint8_t code, const void *rest, size_t len);
/* The payload is TCP or ICMP, whose checksum is given as zero and is filled in. */
struct rte_mbuf *make_ipv6(const char *from, const char *to, uint8_t protocol, const void *payload,
			   size_t len);
struct rte_mbuf *make_arp(uint16_t operation, uint32_t from_ip, uint32_t to_ip,
			  struct rte_ether_addr from_mac);
/* Recomputes the IP checksum after a change. */
struct rte_mbuf *resealed(struct rte_mbuf *mbuf);
