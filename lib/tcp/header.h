/* The TCP header on the wire, and arithmetic on sequence numbers. */
#pragma once

#include <endian.h>

#include "tcp/tcp.h"

#define HEADER_MIN_BYTES 20
#define TIMESTAMPS_BYTES 12	   /* with padding */
#define TIMESTAMPS_LEAD 0x0101080a /* two no-ops, kind and length: RFC 7323 appendix A */
#define SACK_BLOCKS_MAX 4
#define SCALE_MAX 14
#define SCALE_NONE 15

enum header_flag {
	FLAG_FIN = 0x01,
	FLAG_SYN = 0x02,
	FLAG_RST = 0x04,
	FLAG_PSH = 0x08,
	FLAG_ACK = 0x10,
};

/* Sequence numbers from `start` up to, but not including, `end`. */
struct seq_range {
	uint32_t start, end;
};

static inline bool seq_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline bool seq_after(uint32_t a, uint32_t b)
{
	return seq_before(b, a);
}

/* Both bounds are included. */
static inline bool seq_within(uint32_t seq, uint32_t low, uint32_t high)
{
	return seq - low <= high - low;
}

static inline uint32_t seq_min(uint32_t a, uint32_t b)
{
	return seq_before(a, b) ? a : b;
}

static inline uint32_t seq_max(uint32_t a, uint32_t b)
{
	return seq_before(a, b) ? b : a;
}

/* The options that only a SYN carries. */
struct syn_options {
	uint16_t mss;  /* 0 when absent */
	uint8_t scale; /* or SCALE_NONE */
	bool sack;
};

/* A received segment, decoded. */
struct header {
	struct span payload;
	uint32_t seq, ack;
	uint32_t ts_value, ts_echo;
	uint16_t window; /* before scaling */
	uint8_t flags;	 /* FIN, SYN, RST and ACK only */
	uint8_t sack_count;
	bool timestamps;
	struct syn_options syn;
	struct seq_range sacks[SACK_BLOCKS_MAX];
};

static inline uint16_t load_be16(const uint8_t *from)
{
	return (uint16_t)(from[0] << 8 | from[1]);
}

static inline uint32_t load_be32(const uint8_t *from)
{
	return be32toh(load_u32(from));
}

static inline void store_be32(uint8_t *to, uint32_t value)
{
	store_u32(to, htobe32(value));
}

int header_parse_options(struct header *header, const uint8_t *options, size_t len);

/* Returns -EMSGSIZE for a bad header length and -EINVAL for bad options. */
static ALWAYS_INLINE int header_parse(struct header *header, const struct tcp_segment *segment)
{
	const uint8_t *bytes = segment->bytes, *options = bytes + HEADER_MIN_BYTES;
	size_t len = segment->len < HEADER_MIN_BYTES ? 0 : (bytes[12] >> 4) * 4;

	if (UNLIKELY(len < HEADER_MIN_BYTES || len > segment->len))
		return -EMSGSIZE;
	header->payload = (struct span){ (const char *)bytes + len, segment->len - len };
	header->seq = load_be32(bytes + 4);
	header->ack = load_be32(bytes + 8);
	header->flags = bytes[13] & (FLAG_FIN | FLAG_SYN | FLAG_RST | FLAG_ACK);
	header->window = load_be16(bytes + 14);
	header->sack_count = 0;
	header->syn = (struct syn_options){ .scale = SCALE_NONE };
	if (UNLIKELY(len != HEADER_MIN_BYTES + TIMESTAMPS_BYTES ||
		     load_be32(options) != TIMESTAMPS_LEAD))
		return header_parse_options(header, options, len - HEADER_MIN_BYTES);
	header->timestamps = true;
	header->ts_value = load_be32(options + 4);
	header->ts_echo = load_be32(options + 8);
	return 0;
}

/* The sequence number that follows the segment. */
static inline uint32_t header_end(const struct header *header)
{
	return header->seq + header->payload.len + !!(header->flags & FLAG_SYN) +
	       !!(header->flags & FLAG_FIN);
}

/* Writes a header without options, from the packet's addresses. */
static inline void header_start(struct tcp_packet *packet, uint32_t seq, uint32_t ack,
				uint8_t flags, uint16_t window)
{
	store_be32(packet->header, (uint32_t)packet->local->port << 16 | packet->peer->port);
	store_be32(packet->header + 4, seq);
	store_be32(packet->header + 8, ack);
	store_be32(packet->header + 12, HEADER_MIN_BYTES / 4 << 28 | flags << 16 | window);
	store_be32(packet->header + 16, 0);
	packet->header_len = HEADER_MIN_BYTES;
}

/* Lengthens the header by a multiple of four bytes, and returns them. */
static inline uint8_t *header_extend(struct tcp_packet *packet, size_t len)
{
	packet->header_len += len;
	packet->header[12] = packet->header_len / 4 << 4;
	return packet->header + packet->header_len - len;
}

static inline void header_add_timestamps(struct tcp_packet *packet, uint32_t value, uint32_t echo)
{
	uint8_t *option = header_extend(packet, TIMESTAMPS_BYTES);

	store_be32(option, TIMESTAMPS_LEAD);
	store_be32(option + 4, value);
	store_be32(option + 8, echo);
}

void header_add_syn_options(struct tcp_packet *packet, struct syn_options options);
/* Adds as many of the blocks as fit, so it comes last. */
void header_add_sacks(struct tcp_packet *packet, const struct seq_range *blocks, unsigned count);
