#include "tcp/reassembly.h"

#define ISLANDS_MAX 126

/* Pieces with no gap between them. */
struct island {
	struct seq_range range;
	struct piece *first, *last;
	uint64_t touched; /* the value of `arrivals` when a segment last fell here */
};

struct reassembly {
	size_t bytes;
	uint64_t arrivals;
	unsigned count;
	struct island islands[ISLANDS_MAX]; /* in sequence order */
};

static size_t piece_size(size_t len)
{
	return sizeof(struct piece) + len + STREAM_OVERREAD_BYTES;
}

/* `bytes` may be negative. */
static void charge(struct reassembly *held, struct counter *total_bytes, size_t bytes)
{
	held->bytes += bytes;
	counter_add(total_bytes, bytes);
}

static void remove_island(struct reassembly *held, unsigned index)
{
	struct island *island = &held->islands[index];

	memmove(island, island + 1, (--held->count - index) * sizeof(*island));
}

/* Joins the island to the next one, if they touch. */
static void join_next(struct reassembly *held, unsigned index)
{
	struct island *island = &held->islands[index];

	if (index + 1 == held->count || island->range.end != island[1].range.start)
		return;
	island->last->next = island[1].first;
	island->last = island[1].last;
	island->range.end = island[1].range.end;
	island->touched = held->arrivals;
	remove_island(held, index + 1);
}

/* Puts bytes, which overlap no island, in front of the island at `index`. */
static void insert(struct reassembly *held, unsigned index, uint32_t seq, struct span bytes)
{
	struct island *island = &held->islands[index];
	struct piece *piece = mem_alloc(piece_size(bytes.len));

	*piece = (struct piece){ .seq = seq, .len = bytes.len };
	span_copy(piece->data, bytes);
	memmove(island + 1, island, (held->count++ - index) * sizeof(*island));
	*island = (struct island){ { seq, seq + piece->len }, piece, piece, held->arrivals };
	join_next(held, index);
	if (index)
		join_next(held, index - 1);
}

/* The index of the first island that ends after `seq`. */
static unsigned find(const struct reassembly *held, uint32_t seq)
{
	unsigned index = held->count;

	while (index && seq_after(held->islands[index - 1].range.end, seq))
		index--;
	return index;
}

static bool has_room(const struct reassembly *held, const struct counter *total_bytes, size_t len)
{
	size_t size = piece_size(len) + (held ? 0 : sizeof(*held));

	if (held && (held->count == ISLANDS_MAX || held->bytes + size > REASSEMBLY_FLOW_MAX_BYTES))
		return false;
	return counter_read(total_bytes) + size <= REASSEMBLY_TOTAL_MAX_BYTES;
}

static int fill_gaps(struct reassembly *held, struct counter *total_bytes, uint32_t seq,
		     struct span bytes)
{
	int result = -EEXIST;

	while (bytes.len) {
		unsigned index = find(held, seq);
		struct island *next = index < held->count ? &held->islands[index] : NULL;
		size_t len;

		if (next && !seq_after(next->range.start, seq)) {
			len = MIN(bytes.len, next->range.end - seq);
			next->touched = held->arrivals;
		} else {
			len = next ? MIN(bytes.len, next->range.start - seq) : bytes.len;
			if (!has_room(held, total_bytes, len))
				return -ENOBUFS;
			insert(held, index, seq, (struct span){ bytes.data, len });
			charge(held, total_bytes, piece_size(len));
			result = 0;
		}
		seq += len;
		bytes = span_skip(bytes, len);
	}
	return result;
}

int reassembly_add(struct reassembly **held, struct counter *total_bytes, uint32_t seq,
		   struct span bytes)
{
	if (!*held) {
		if (!has_room(NULL, total_bytes, bytes.len))
			return -ENOBUFS;
		*held = mem_zalloc(sizeof(**held));
		charge(*held, total_bytes, sizeof(**held));
	}
	(*held)->arrivals++;
	return fill_gaps(*held, total_bytes, seq, bytes);
}

struct piece *reassembly_take(struct reassembly **held, struct counter *total_bytes, uint32_t seq)
{
	if (!*held || seq_after((*held)->islands->range.start, seq))
		return NULL;

	struct island *island = (*held)->islands;
	struct piece *piece = island->first;

	charge(*held, total_bytes, -piece_size(piece->len));
	island->first = piece->next;
	island->range.start += piece->len;
	if (!island->first)
		remove_island(*held, 0);
	if (!(*held)->count)
		reassembly_free(held, total_bytes);
	return piece;
}

void reassembly_free(struct reassembly **held, struct counter *total_bytes)
{
	if (!*held)
		return;
	for (unsigned i = 0; i < (*held)->count; i++) {
		for (struct piece *piece = (*held)->islands[i].first, *next; piece; piece = next) {
			next = piece->next;
			mem_free(piece);
		}
	}
	counter_add(total_bytes, -(*held)->bytes);
	mem_free(*held);
	*held = NULL;
}

unsigned reassembly_blocks(const struct reassembly *held, struct seq_range *blocks, unsigned most)
{
	uint64_t listed = UINT64_MAX;
	unsigned count = 0;

	for (; held && count < most; count++) {
		const struct island *latest = NULL;

		for (const struct island *island = held->islands;
		     island < held->islands + held->count; island++)
			if (island->touched < listed &&
			    (!latest || island->touched > latest->touched))
				latest = island;
		if (!latest)
			break;
		blocks[count] = latest->range;
		listed = latest->touched;
	}
	return count;
}
