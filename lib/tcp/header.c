#include "tcp/header.h"

#define SACK_BLOCK_BYTES 8

enum option_kind {
	OPTION_END = 0,
	OPTION_NOP = 1,
	OPTION_MSS = 2,
	OPTION_SCALE = 3,
	OPTION_SACK_PERMITTED = 4,
	OPTION_SACK = 5,
	OPTION_TIMESTAMPS = 8,
};

/* An unknown option, or a known one of the wrong size, is skipped. */
static void parse_option(struct header *header, uint8_t kind, const uint8_t *value, size_t len)
{
	if (kind == OPTION_MSS && len == 2) {
		header->syn.mss = load_be16(value);
	} else if (kind == OPTION_SCALE && len == 1) {
		header->syn.scale = MIN(value[0], SCALE_MAX);
	} else if (kind == OPTION_SACK_PERMITTED && len == 0) {
		header->syn.sack = true;
	} else if (kind == OPTION_TIMESTAMPS && len == 8) {
		header->timestamps = true;
		header->ts_value = load_be32(value);
		header->ts_echo = load_be32(value + 4);
	} else if (kind == OPTION_SACK && len % SACK_BLOCK_BYTES == 0) {
		header->sack_count = len / SACK_BLOCK_BYTES;
		for (unsigned i = 0; i < header->sack_count; i++, value += SACK_BLOCK_BYTES)
			header->sacks[i] =
				(struct seq_range){ load_be32(value), load_be32(value + 4) };
	}
}

int header_parse_options(struct header *header, const uint8_t *options, size_t len)
{
	header->timestamps = false;
	header->ts_value = header->ts_echo = 0;
	for (size_t at = 0; at < len && options[at] != OPTION_END;) {
		if (options[at] == OPTION_NOP) {
			at++;
			continue;
		}

		size_t size = at + 1 < len ? options[at + 1] : 0;

		if (size < 2 || size > len - at)
			return -EINVAL;
		parse_option(header, options[at], options + at + 2, size - 2);
		at += size;
	}
	return 0;
}

static void add_word(struct tcp_packet *packet, uint8_t a, uint8_t b, uint8_t c, uint8_t d)
{
	memcpy(header_extend(packet, 4), (uint8_t[]){ a, b, c, d }, 4);
}

void header_add_syn_options(struct tcp_packet *packet, struct syn_options options)
{
	add_word(packet, OPTION_MSS, 4, options.mss >> 8, options.mss & 0xff);
	if (options.scale != SCALE_NONE)
		add_word(packet, OPTION_NOP, OPTION_SCALE, 3, options.scale);
	if (options.sack)
		add_word(packet, OPTION_NOP, OPTION_NOP, OPTION_SACK_PERMITTED, 2);
}

void header_add_sacks(struct tcp_packet *packet, const struct seq_range *blocks, unsigned count)
{
	unsigned room = (TCP_HEADER_MAX_BYTES - packet->header_len - 4) / SACK_BLOCK_BYTES;

	count = MIN(count, room);
	if (!count)
		return;
	add_word(packet, OPTION_NOP, OPTION_NOP, OPTION_SACK, 2 + count * SACK_BLOCK_BYTES);
	for (unsigned i = 0; i < count; i++) {
		store_be32(header_extend(packet, 4), blocks[i].start);
		store_be32(header_extend(packet, 4), blocks[i].end);
	}
}
