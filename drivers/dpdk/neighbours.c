#include <pthread.h>

#include "dpdk/neighbours.h"

#include <rte_hash.h>

struct neighbour {
	struct rte_ether_addr mac; /* zero until it answers */
	uint64_t heard_ns, ask_again_ns;
};

struct neighbour_key {
	uint8_t ip[16], family;
};

struct neighbour_table {
	pthread_mutex_t lock;
	struct rte_hash *positions;
	struct neighbour entries[NEIGHBOURS_MAX];
};

int neighbours_init(struct neighbours *neighbours)
{
	struct rte_hash *positions = rte_hash_create(&(struct rte_hash_parameters){
		.name = "neighbours",
		.entries = NEIGHBOURS_MAX,
		.key_len = sizeof(struct neighbour_key),
		.socket_id = SOCKET_ID_ANY,
	});

	if (!positions)
		return -ENOMEM;
	neighbours->version = 1;
	neighbours->table = mem_zalloc(sizeof(*neighbours->table));
	neighbours->table->positions = positions;
	pthread_mutex_init(&neighbours->table->lock, NULL);
	return 0;
}

void neighbours_free(struct neighbours *neighbours)
{
	if (neighbours->table)
		rte_hash_free(neighbours->table->positions);
	mem_free(neighbours->table);
}

static struct neighbour_key key_of(const struct address *ip)
{
	struct neighbour_key key = { .family = ip->family };

	memcpy(key.ip, ip->ip, sizeof(key.ip));
	return key;
}

static struct neighbour *look_up(struct neighbour_table *table, const struct address *ip)
{
	struct neighbour_key key = key_of(ip);
	int position = rte_hash_lookup(table->positions, &key);

	return position < 0 ? NULL : &table->entries[position];
}

static struct neighbour *add(struct neighbour_table *table, const struct address *ip)
{
	struct neighbour_key key = key_of(ip);
	int position;

	/* Open connections have their own copies, so starting afresh costs only a few questions. */
	while ((position = rte_hash_add_key(table->positions, &key)) < 0)
		rte_hash_reset(table->positions);
	table->entries[position] = (struct neighbour){ 0 };
	return &table->entries[position];
}

static bool has_answered(const struct neighbour *entry)
{
	return entry && !rte_is_zero_ether_addr(&entry->mac);
}

bool neighbours_find(struct neighbours *neighbours, const struct address *ip,
		     struct rte_ether_addr *mac)
{
	pthread_mutex_lock(&neighbours->table->lock);

	const struct neighbour *entry = look_up(neighbours->table, ip);
	bool known = has_answered(entry);

	if (known)
		*mac = entry->mac;
	pthread_mutex_unlock(&neighbours->table->lock);
	return known;
}

bool neighbours_claim_question(struct neighbours *neighbours, const struct address *ip,
			       uint64_t trusted_ns, uint64_t now_ns)
{
	pthread_mutex_lock(&neighbours->table->lock);

	struct neighbour *entry = look_up(neighbours->table, ip);

	if (!entry)
		entry = add(neighbours->table, ip);

	bool trusted = has_answered(entry) && now_ns < entry->heard_ns + trusted_ns;
	bool claimed = !trusted && now_ns >= entry->ask_again_ns;

	if (claimed)
		entry->ask_again_ns = now_ns + NEIGHBOUR_ASK_INTERVAL_NS;
	pthread_mutex_unlock(&neighbours->table->lock);
	return claimed;
}

void neighbours_learn(struct neighbours *neighbours, const struct address *ip,
		      const struct rte_ether_addr *mac, uint64_t now_ns)
{
	pthread_mutex_lock(&neighbours->table->lock);

	struct neighbour *entry = look_up(neighbours->table, ip);

	if (entry) {
		if (!rte_is_same_ether_addr(&entry->mac, mac))
			neighbours->version = neighbours->version % UINT16_MAX + 1;
		entry->mac = *mac;
		entry->heard_ns = now_ns;
	}
	pthread_mutex_unlock(&neighbours->table->lock);
}
