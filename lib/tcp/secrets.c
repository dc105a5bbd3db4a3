/* Initial sequence numbers (RFC 6528), source ports and SYN cookies (RFC 4987), by keyed hash. */
#include "tcp/instance.h"
#include "tcp/siphash.h"

#define SEQ_TICK_NS (4 * NS_PER_US)

/* A cookie's low bits index `cookie_sizes`, and the rest sign it. */
#define COOKIE_MSS_MASK 7U
/* The low bits of its timestamp hold the peer's window scale and whether it takes SACK. */
#define COOKIE_SCALE_MASK 15U
#define COOKIE_SACK 16U
#define COOKIE_OPTIONS_MASK 31U

static const uint16_t cookie_sizes[COOKIE_MSS_MASK + 1] = { 64,	  536,	1220, 1360,
							    1410, 1440, 1460, 8960 };

enum purpose {
	PURPOSE_ORIGINS,
	PURPOSE_PORT,
	PURPOSE_COOKIE,
};

static uint64_t sign(const struct tcp *tcp, const struct flow *flow, enum purpose purpose,
		     uint64_t period, uint64_t detail)
{
	struct {
		struct flow_key key;
		uint64_t purpose, period, detail;
	} message = { flow_key(&flow->local, &flow->peer), purpose, period, detail };

	return siphash_words(tcp->config.secret, &message, sizeof(message));
}

struct origins tcp_origins(const struct tcp *tcp, const struct flow *flow)
{
	uint64_t hash = sign(tcp, flow, PURPOSE_ORIGINS, 0, 0);

	return (struct origins){ hash + tcp->now_ns / SEQ_TICK_NS, hash >> 32 };
}

uint32_t tcp_port_offset(const struct tcp *tcp, const struct flow *flow)
{
	return sign(tcp, flow, PURPOSE_PORT, 0, 0);
}

static uint32_t pack_options(struct syn_options options)
{
	return options.scale | (options.sack ? COOKIE_SACK : 0);
}

static uint32_t cookie_seq(const struct tcp *tcp, const struct flow *flow, const struct header *syn,
			   uint32_t size_index, uint64_t period)
{
	uint64_t detail = (uint64_t)syn->seq << 32 | syn->timestamps << 16 |
			  pack_options(syn->syn) << 8 | size_index;

	return (sign(tcp, flow, PURPOSE_COOKIE, period, detail) & ~COOKIE_MSS_MASK) | size_index;
}

struct cookie tcp_cookie_make(const struct tcp *tcp, const struct flow *flow,
			      const struct header *syn)
{
	uint32_t now = tcp_timestamp(tcp, tcp_origins(tcp, flow).timestamp_offset);
	uint32_t size_index = syn->syn.mss ? COOKIE_MSS_MASK : 1;

	while (syn->syn.mss && size_index && cookie_sizes[size_index] > syn->syn.mss)
		size_index--;
	/* The timestamp is rounded into the past, so that the connection's own never go back. */
	return (struct cookie){
		.seq = cookie_seq(tcp, flow, syn, size_index, tcp->now_ns / COOKIE_PERIOD_NS),
		.timestamp = now - ((now - pack_options(syn->syn)) & COOKIE_OPTIONS_MASK),
	};
}

bool tcp_cookie_open(const struct tcp *tcp, const struct flow *flow, const struct header *ack,
		     struct header *syn)
{
	uint32_t seq = ack->ack - 1, size_index = seq & COOKIE_MSS_MASK;
	uint32_t options = ack->timestamps ? ack->ts_echo : SCALE_NONE;
	uint64_t period = tcp->now_ns / COOKIE_PERIOD_NS;

	*syn = (struct header){
		.seq = ack->seq - 1,
		.timestamps = ack->timestamps,
		.ts_value = ack->ts_value,
		.syn = { cookie_sizes[size_index], options & COOKIE_SCALE_MASK,
			 options & COOKIE_SACK },
	};
	return seq == cookie_seq(tcp, flow, syn, size_index, period) ||
	       seq == cookie_seq(tcp, flow, syn, size_index, period - 1);
}
