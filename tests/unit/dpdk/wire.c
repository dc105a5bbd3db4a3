#include "wire.h"

#include "dpdk/dpdk.h"

#include <rte_arp.h>

struct wire wire;
const struct rte_ether_addr peer_mac = { { 2, 0, 0, 0, 0, 9 } };

static void ignore_opened(struct stream *stream UNUSED)
{
}

static void ignore_received(struct stream *stream UNUSED, struct span bytes UNUSED)
{
}

static void abort_ended(struct stream *stream, int error UNUSED)
{
	stream->ops->abort(stream);
}

const struct stream_handler wire_handler = { ignore_opened, ignore_received, abort_ended };

static uint16_t keep_sent(uint16_t port UNUSED, uint16_t queue UNUSED, struct rte_mbuf **mbufs,
			  uint16_t count, void *context UNUSED)
{
	for (unsigned i = 0; i < count && wire.sent_count < WIRE_SENT_MAX; i++) {
		rte_pktmbuf_refcnt_update(mbufs[i], 1);
		wire.sent[wire.sent_count++] = mbufs[i];
	}
	return count;
}

static const struct rte_eth_rxtx_callback *callbacks[WIRE_LANES];

int wire_open(const struct wire_setup *setup)
{
	static struct lcores lcores = { .count = WIRE_LANES };
	struct listen_options listener = { .address.port = LISTENING_PORT,
					   .backlog = 128,
					   .handler = &wire_handler };
	struct dpdk_options options = {
		"net_null0,no-rx=1", setup->addresses,	 setup->gateways, "", &lcores,
		.mtu = setup->mtu,   .vlan = setup->vlan
	};
	struct buffer error = { 0 };
	cpu_set_t after;

	sched_getaffinity(0, sizeof(lcores.cpus[0]), &lcores.cpus[0]);

	struct network *network = dpdk_network_create(&options, &error);

	if (!network)
		panic("%s", error.data);
	sched_getaffinity(0, sizeof(after), &after);
	assert_true(CPU_EQUAL(&after, &lcores.cpus[0]));
	wire.interface = CONTAINER_OF(network, struct interface, network);
	wire.now_ns = clock_monotonic_ns();
	for (unsigned i = 0; i < WIRE_LANES; i++)
		callbacks[i] = rte_eth_add_tx_callback(wire.interface->port.id, i, keep_sent, NULL);
	return network->ops->listen(network, &listener);
}

int wire_close(void **state UNUSED)
{
	for (unsigned i = 0; i < WIRE_LANES; i++)
		rte_eth_remove_tx_callback(wire.interface->port.id, i, callbacks[i]);
	wire.interface->network.ops->destroy(&wire.interface->network);
	return 0;
}

int wire_settle(void **state UNUSED)
{
	wire.interface->port.plan.tx_offloads = 0;
	for (int i = 0; i < 300; i++) {
		wire_run(NS_PER_S);
		wire_forget_sent();
	}
	assert_int_equal(wire_count("dpdk_mbufs_in_use"), 0);
	return 0;
}

unsigned wire_turn(uint64_t advance_ns)
{
	unsigned events = 0;

	wire.now_ns += advance_ns;
	for (unsigned i = 0; i < WIRE_LANES; i++) {
		struct driver *driver = wire.interface->network.drivers[i];

		events += driver->ops->poll(driver, wire.now_ns);
		driver->ops->finish(driver, wire.now_ns);
	}
	return events;
}

void wire_run(uint64_t advance_ns)
{
	while (wire_turn(advance_ns))
		advance_ns = 0;
}

void wire_post(struct rte_mbuf *mbuf)
{
	mbuf->hash.usr = INBOX_RECEIVED;
	assert_int_equal(mailslot_post(&wire.interface->lanes[WIRE_LANES - 1]->inbox, &mbuf, 1), 0);
}

void wire_deliver(struct rte_mbuf *mbuf)
{
	wire_post(mbuf);
	wire_run(0);
}

void wire_forget_sent(void)
{
	rte_pktmbuf_free_bulk(wire.sent, wire.sent_count);
	wire.sent_count = 0;
}

uint64_t wire_count(const char *name)
{
	struct tally tally = { 0 };
	size_t row = 0;

	for (unsigned i = 0; i < WIRE_LANES; i++) {
		const struct driver *driver = wire.interface->network.drivers[i];

		driver->ops->report(driver, &tally);
	}
	while (strcmp(tally.rows[row].name, name) != 0)
		ASSERT(++row < tally.count);

	uint64_t value = tally.rows[row].value;

	tally_free(&tally);
	return value;
}

void expect_drop(struct rte_mbuf *mbuf, const char *counter)
{
	uint64_t before = wire_count(counter);

	wire_deliver(mbuf);
	assert_int_equal(wire_count(counter), before + 1);
	assert_int_equal(wire.sent_count, 0);
}

struct stream *connect_from(unsigned lane, const char *ip)
{
	struct driver *driver = wire.interface->network.drivers[lane];
	struct address peer;

	address_parse(&peer, ip, 7000);
	return driver->ops->connect(driver, &peer, &wire_handler, NULL);
}

void wire_transmit(const char *to, struct span payload, uint16_t mss, uint64_t offloads)
{
	struct route route = { peer_mac, neighbours_version(&wire.interface->neighbours) };
	struct address peer, local;
	struct outbox out = { 0 };
	struct tcp_packet packet = { &local,
				     &peer,
				     (struct tcp_link *)&route,
				     &out,
				     .payload_len = payload.len,
				     .mss = mss,
				     .header_len = 32 };

	address_parse(&peer, to, 0);
	local = subnet_address(&wire.interface->subnet, peer.family);
	outbox_append(&out, payload);
	*(struct rte_tcp_hdr *)packet.header =
		(struct rte_tcp_hdr){ .sent_seq = htonl(FIRST_SEQUENCE),
				      .data_off = 8 << 4,
				      .tcp_flags = RTE_TCP_ACK_FLAG | RTE_TCP_FIN_FLAG };
	wire.interface->port.plan.tx_offloads = offloads;
	assert_true(transmit_segment(wire.interface->lanes[0], &packet));
	wire_run(0);
	outbox_free(&out);
}

static struct rte_mbuf *make_frame(uint16_t type, size_t len)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(wire.interface->port.queues[0].pool);

	ASSERT(mbuf && rte_pktmbuf_append(mbuf, RTE_ETHER_HDR_LEN + len));
	*frame_ether(mbuf) =
		(struct rte_ether_hdr){ wire.interface->port.mac, peer_mac, htons(type) };
	return mbuf;
}

struct rte_mbuf *resealed(struct rte_mbuf *mbuf)
{
	frame_ip(mbuf)->hdr_checksum = 0;
	frame_ip(mbuf)->hdr_checksum = rte_ipv4_cksum(frame_ip(mbuf));
	return mbuf;
}

struct rte_mbuf *make_ipv4(uint8_t protocol, const void *payload, size_t len)
{
	struct rte_mbuf *mbuf = make_frame(RTE_ETHER_TYPE_IPV4, sizeof(struct rte_ipv4_hdr) + len);

	*frame_ip(mbuf) = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = htons(sizeof(struct rte_ipv4_hdr) + len),
		.time_to_live = 64,
		.next_proto_id = protocol,
		.src_addr = PEER_IP,
		.dst_addr = OUR_IP,
	};
	memcpy(frame_ip(mbuf) + 1, payload, len);
	return resealed(mbuf);
}

struct rte_mbuf *make_tcp(struct rte_tcp_hdr header)
{
	header.data_off = sizeof(header) / 4 << 4;

	struct rte_mbuf *mbuf = make_ipv4(IPPROTO_TCP, &header, sizeof(header));
	struct rte_tcp_hdr *tcp = ip_payload(frame_ip(mbuf));

	tcp->cksum = rte_ipv4_udptcp_cksum(frame_ip(mbuf), tcp);
	return mbuf;
}

struct rte_mbuf *make_syn(uint16_t from_port, uint16_t to_port)
{
	return make_tcp((struct rte_tcp_hdr){ htons(from_port), htons(to_port),
					      .tcp_flags = RTE_TCP_SYN_FLAG,
					      .rx_win = htons(1000) });
}

struct rte_mbuf *make_icmp(uint8_t type, uint8_t code, const void *rest, size_t len)
{
	uint8_t message[RTE_ETHER_MTU] = { type, code };

	memcpy(message + 4, rest, len);

	uint16_t checksum = ~rte_raw_cksum(message, 4 + len);

	memcpy(message + 2, &checksum, sizeof(checksum));
	return make_ipv4(IPPROTO_ICMP, message, 4 + len);
}

struct rte_mbuf *make_ipv6(const char *from, const char *to, uint8_t protocol, const void *payload,
			   size_t len)
{
	struct rte_mbuf *mbuf = make_frame(RTE_ETHER_TYPE_IPV6, sizeof(struct rte_ipv6_hdr) + len);
	struct rte_ipv6_hdr *ip = frame_ipv6(mbuf);
	size_t checksum_offset = protocol == IPPROTO_TCP ? offsetof(struct rte_tcp_hdr, cksum) : 2;

	*ip = (struct rte_ipv6_hdr){ htonl(6 << 28), htons(len), protocol, .hop_limits = 255 };
	ASSERT(inet_pton(AF_INET6, from, ip->src_addr) && inet_pton(AF_INET6, to, ip->dst_addr));
	memcpy(ip + 1, payload, len);
	if (len >= checksum_offset + 2)
		memcpy((char *)(ip + 1) + checksum_offset,
		       &(uint16_t){ rte_ipv6_udptcp_cksum(ip, ip + 1) }, 2);
	return mbuf;
}

struct rte_mbuf *make_arp(uint16_t operation, uint32_t from_ip, uint32_t to_ip,
			  struct rte_ether_addr from_mac)
{
	struct rte_mbuf *mbuf = make_frame(RTE_ETHER_TYPE_ARP, sizeof(struct rte_arp_hdr));

	*(struct rte_arp_hdr *)(frame_ether(mbuf) + 1) = (struct rte_arp_hdr){
		htons(RTE_ARP_HRD_ETHER),
		htons(RTE_ETHER_TYPE_IPV4),
		RTE_ETHER_ADDR_LEN,
		sizeof(from_ip),
		htons(operation),
		{ .arp_sha = from_mac, .arp_sip = from_ip, .arp_tip = to_ip },
	};
	return mbuf;
}
