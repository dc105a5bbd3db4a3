#include "tcp/flows.h"

#include <rte_errno.h>
#include <rte_hash.h>

#include "tcp/header.h"
#include "tcp/siphash.h"

#define IPV4_BYTES 4
#define TABLE_MIN_ENTRIES 64

_Static_assert(TCP_BURST_MAX <= RTE_HASH_LOOKUP_BULK_MAX, "a burst is one lookup");

static inline void load_ip(uint64_t words[2], uint8_t family, const uint8_t *ip)
{
	bool is_short = LIKELY(family == ADDRESS_IPV4);

	words[0] = is_short ? load_u32(ip) : load_u64(ip);
	words[1] = is_short ? 0 : load_u64(ip + 8);
}

/* `ports` is as an arriving segment has them: the peer's, then ours. */
static inline void fill_key(struct flow_key *key, uint8_t family, const void *local_ip,
			    const void *peer_ip, uint32_t ports)
{
	load_ip(key->local_ip, family, local_ip);
	load_ip(key->peer_ip, family, peer_ip);
	key->ports = ports;
	key->family = family;
}

struct flow_key flow_key(const struct address *local, const struct address *peer)
{
	struct flow_key key;

	fill_key(&key, peer->family, local->ip, peer->ip, (uint32_t)peer->port << 16 | local->port);
	return key;
}

struct flow flow_of_segment(const struct tcp_segment *segment)
{
	const uint8_t *ports = segment->bytes;
	struct flow flow = { .local = { .family = segment->family, .port = load_be16(ports + 2) },
			     .peer = { .family = segment->family, .port = load_be16(ports) } };
	size_t len = segment->family == ADDRESS_IPV4 ? IPV4_BYTES : sizeof(flow.local.ip);

	memcpy(flow.local.ip, segment->destination_ip, len);
	memcpy(flow.peer.ip, segment->source_ip, len);
	return flow;
}

static inline uint64_t folded_product(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Not rte_hash's own CRC: that is linear, so peers could pick flows that collide under any seed. */
static inline hash_sig_t signature(const struct flows *flows, const struct flow_key *key)
{
	const uint64_t *seeds = flows->seeds;
	uint64_t low = folded_product(key->peer_ip[0] ^ seeds[0], key->local_ip[0] ^ seeds[1]);
	uint64_t high = folded_product(key->peer_ip[1] ^ seeds[2], key->local_ip[1] ^ seeds[3]);

	return folded_product(low ^ high ^ seeds[4], key->ports ^ seeds[5]);
}

int flows_init(struct flows *flows, const struct tcp_config *config)
{
	/* A cuckoo table starts to refuse keys shortly before it is full. */
	struct rte_hash_parameters parameters = {
		.name = config->name,
		.entries = MAX(config->flows_max + config->flows_max / 8, TABLE_MIN_ENTRIES),
		.key_len = sizeof(struct flow_key),
		.socket_id = config->numa_node,
	};

	for (uint64_t i = 0; i < COUNT_OF(flows->seeds); i++)
		flows->seeds[i] = siphash_words(config->secret, &i, sizeof(i));
	rte_errno = 0;
	flows->table = rte_hash_create(&parameters);
	if (flows->table)
		return 0;
	return rte_errno ? -rte_errno : -ENOMEM;
}

void flows_free(struct flows *flows)
{
	rte_hash_free(flows->table);
}

int flows_add(struct flows *flows, const struct flow *flow, struct tcb *tcb)
{
	struct flow_key key = flow_key(&flow->local, &flow->peer);

	return rte_hash_add_key_with_hash_data(flows->table, &key, signature(flows, &key), tcb);
}

void flows_remove(struct flows *flows, const struct address *local, const struct address *peer)
{
	struct flow_key key = flow_key(local, peer);
	int position = rte_hash_del_key_with_hash(flows->table, &key, signature(flows, &key));

	ASSERT(position >= 0);
}

struct tcb *flows_find(const struct flows *flows, const struct flow *flow)
{
	struct flow_key key = flow_key(&flow->local, &flow->peer);
	void *found = NULL;

	rte_hash_lookup_with_hash_data(flows->table, &key, signature(flows, &key), &found);
	return found;
}

void flows_find_burst(const struct flows *flows, const struct tcp_segment *segments, unsigned count,
		      struct tcb **found)
{
	struct flow_key keys[TCP_BURST_MAX];
	const void *key_pointers[TCP_BURST_MAX];
	hash_sig_t signatures[TCP_BURST_MAX];
	void *values[TCP_BURST_MAX];
	uint64_t hits = 0;

	/* A segment too short to hold ports is still readable, and is dropped when it is parsed. */
	for (unsigned i = 0; i < count; i++) {
		fill_key(&keys[i], segments[i].family, segments[i].destination_ip,
			 segments[i].source_ip, load_be32(segments[i].bytes));
		key_pointers[i] = &keys[i];
		signatures[i] = signature(flows, &keys[i]);
	}
	if (count)
		rte_hash_lookup_with_hash_bulk_data(flows->table, key_pointers, signatures, count,
						    &hits, values);
	for (unsigned i = 0; i < count; i++)
		found[i] = hits >> i & 1 ? values[i] : NULL;
}
