/* A connection: RFC 9293's transmission control block, whose names its fields keep. */
#pragma once

#include "tcp/instance.h"
#include "tcp/scoreboard.h"

/* Bytes in order go straight to the handler, so the window closes only when a stream is paused. */
#define RECEIVE_WINDOW_BYTES ((uint32_t)MIB)
#define RECEIVE_SCALE 5

enum tcb_state {
	TCB_CLOSED,	  /* out of the flow table; waits for its owner to let go */
	TCB_SYN_SENT,	  /* we are connecting */
	TCB_SYN_RECEIVED, /* our SYN-ACK is not acknowledged yet */
	TCB_ESTABLISHED,  /* both directions are open */
	TCB_CLOSE_WAIT,	  /* the peer has finished; we may go on sending */
	TCB_FIN_WAIT_1,	  /* the owner closed; the outbox and a FIN are on their way */
	TCB_CLOSING,	  /* the same, and since then the peer has finished */
	TCB_LAST_ACK,	  /* the same, but the peer finished first */
	TCB_FIN_WAIT_2,	  /* our FIN is acknowledged; the peer's has not come */
	TCB_TIME_WAIT,	  /* absorbs the stragglers of a connection that we closed first */
};

/* What happens at `alarm_ns`. */
enum tcb_alarm {
	ALARM_LOSS_PROBE, /* provoke an acknowledgment: RFC 8985 section 7 */
	ALARM_REORDER,	  /* what is missing can no longer be merely late */
	ALARM_RETRANSMIT, /* the timeout of RFC 6298, also for a SYN */
	ALARM_PERSIST,	  /* ask whether a closed window has opened */
};

enum tcb_phase {
	PHASE_OPEN,
	PHASE_RECOVERY, /* repairing loss, at half the window, until `recover` is acknowledged */
	PHASE_TIMEOUT,	/* the same in slow start, after a timeout */
};

struct tcb {
	struct stream stream;

	/* A request and its reply touch the fields from here to the scoreboard's first run. */
	struct tcp *tcp;
	STAILQ_ENTRY(tcb) queue_entry; /* in `pending`, and at last in `dead` */
	struct tcp_link link;
	uint64_t heard_ns;	       /* when the last acceptable segment came */
	uint64_t alarm_ns, ack_due_ns; /* or NEVER */
	uint32_t rcv_nxt, rcv_edge;    /* the window that we offered */
	uint32_t rcv_acked;	       /* `rcv_nxt` as the peer was last told it */
	uint32_t ts_recent, ts_offset;
	uint32_t snd_una, snd_nxt; /* `snd_una` is the outbox's first unconsumed byte */
	uint32_t snd_wnd, snd_wnd_max, snd_wl1;
	uint32_t cwnd;
	uint32_t srtt_us_x8, rttvar_us_x4, min_rtt_us; /* the first is 0 until there is a sample */
	uint16_t mss;				       /* payload per segment, options deducted */
	uint16_t duplicate_acks;		       /* counted only without SACK */
	uint8_t state, alarm, phase;
	uint8_t snd_scale, rcv_scale;
	uint8_t backoff;    /* doublings of the timeout */
	uint8_t unanswered; /* timeouts or window probes in a row */
	uint8_t loss_probes, keepalive_probes;
	uint8_t quick_acks; /* how many more segments get the ACKs that suit a lossy path */
	bool timestamps : 1, sack : 1;
	bool queued : 1;
	bool paused : 1;
	bool released : 1;     /* it has no owner, so no handler is called */
	bool fin_seen : 1;     /* at `fin_seq`, with bytes before it still missing */
	bool cwnd_limited : 1; /* the congestion window was what last stopped us */
	bool probe_resent : 1; /* a loss probe up to `probe_end` may have repaired a loss */
	bool probe_lone : 1;   /* and it was the only segment outstanding */
	bool acks_late : 1;    /* such a probe has proved needless */
	bool segment_owed : 1; /* the SYN, or one segment whatever the congestion window says */
	bool ack_owed : 1, poke_owed : 1, reset_owed : 1;
	bool repeat_ack : 1;
	struct wheel_timer timer; /* fires by the earliest of the deadlines */
	struct scoreboard board;

	struct reassembly *reassembly;	/* while there is one, `quick_acks` does not run out */
	uint32_t ssthresh, acked_bytes; /* the latter counts towards the next step of `cwnd` */
	uint32_t recover, probe_end, fin_seq;
	struct seq_range duplicate; /* to report in a D-SACK, unless empty */
	uint32_t syn_sent_us;
	uint32_t keepalive_s;
	uint16_t mss_agreed;
	uint8_t syns_sent;
	uint8_t reorder_steps,
		calm_recoveries;	    /* RACK.reo_wnd_mult, and recoveries since it rose */
	uint64_t challenge_ns;		    /* the earliest time for another challenge ACK */
	uint64_t linger_ns, mss_restore_ns; /* or NEVER */
	struct listener *listener;	    /* while it is half-open */
	struct lingerers *lingerers;
	TAILQ_ENTRY(tcb) linger_entry;
	LIST_ENTRY(tcb) all_entry;
};

#define TCB_HOT_BYTES offsetof(struct tcb, board.own[1])
_Static_assert(TCB_HOT_BYTES <= 5 * CACHE_LINE_BYTES, "a request touches five cache lines");

/* Has tcp_finish() look at the connection. */
static inline void tcb_schedule(struct tcb *tcb)
{
	if (tcb->queued)
		return;
	tcb->queued = true;
	STAILQ_INSERT_TAIL(&tcb->tcp->pending, tcb, queue_entry);
}

static inline void tcb_set_deadline(struct tcb *tcb, uint64_t *deadline_ns, uint64_t delay_ns)
{
	*deadline_ns = tcb->tcp->now_ns + delay_ns;
	wheel_fire_by(&tcb->tcp->wheel, &tcb->timer, *deadline_ns);
}

static inline void tcb_set_alarm(struct tcb *tcb, enum tcb_alarm alarm, uint64_t delay_ns)
{
	tcb->alarm = alarm;
	tcb_set_deadline(tcb, &tcb->alarm_ns, delay_ns);
}

static inline bool tcb_is_opening(const struct tcb *tcb)
{
	return tcb->state == TCB_SYN_SENT || tcb->state == TCB_SYN_RECEIVED;
}

static inline uint32_t tcb_outstanding(const struct tcb *tcb)
{
	return tcb->snd_nxt - tcb->snd_una;
}

static inline struct seq_range tcb_outstanding_range(const struct tcb *tcb)
{
	return (struct seq_range){ tcb->snd_una, tcb->snd_nxt };
}

/* The bytes never yet sent, with a FIN as one more. Only after the handshake. */
static inline uint64_t tcb_unsent(const struct tcb *tcb)
{
	bool fin = tcb->state >= TCB_FIN_WAIT_1 && tcb->state <= TCB_LAST_ACK;

	return tcb->stream.sendable + fin - tcb->stream.out.consumed - tcb_outstanding(tcb);
}

/* How many new bytes the peer's window has room for. */
static inline uint32_t tcb_window_room(const struct tcb *tcb)
{
	return tcb->snd_wnd - MIN(tcb->snd_wnd, tcb_outstanding(tcb));
}

/* tcb.c: a connection's beginning and end */

/* Enters a connection, in a handshake from `iss`, in the flow table. NULL when that is full. */
struct tcb *tcb_create(struct tcp *tcp, const struct flow *flow, uint32_t iss, uint32_t ts_offset);
void tcb_free(struct tcb *tcb);
/* Closes at once, and tells the owner, if there is one, of the negative errno. */
void tcb_end(struct tcb *tcb, int error);
/* The same, and tells the peer. */
void tcb_reset(struct tcb *tcb, int error);
void tcb_leave_listener(struct tcb *tcb);
void tcb_extend_orphan(struct tcb *tcb);
void tcb_fin_acknowledged(struct tcb *tcb);
void tcb_fin_received(struct tcb *tcb);

/* handshake.c */

/* What we put in a SYN to `peer`. */
struct syn_options tcp_syn_options(const struct tcp *tcp, const struct address *peer, bool scale,
				   bool sack);
/* Takes the peer's SYN and its options. */
void tcb_synchronize(struct tcb *tcb, const struct header *syn);
/* Sends our SYN or SYN-ACK, and waits for the answer. */
void tcb_start_handshake(struct tcb *tcb);
void tcb_receive_in_syn_sent(struct tcb *tcb, const struct header *header);
/* Completes the handshake, or refuses the segment if it does not acknowledge our SYN. */
bool tcb_establish(struct tcb *tcb, const struct header *header);

/* send.c */

/* Sends what the connection owes and may send. Returns false if the port refused something. */
bool tcb_output(struct tcb *tcb);
/* Acknowledges without waiting for tcp_finish(), so that each call makes an ACK of its own. */
void tcb_ack_at_once(struct tcb *tcb);

/* Acknowledges in the next tcp_finish(), along with any data. */
static inline void tcb_ack_soon(struct tcb *tcb)
{
	tcb->ack_owed = true;
	tcb_schedule(tcb);
}

/* Sends one segment in the next tcp_finish(). */
static inline void tcb_force_segment(struct tcb *tcb)
{
	tcb->segment_owed = true;
	tcb_schedule(tcb);
}

/* recovery.c */

/* Takes an acknowledgment from `snd_una` to `snd_nxt`. Returns whether it covers our FIN. */
bool tcb_acknowledge(struct tcb *tcb, const struct header *header);
/* Sets the alarm for what is outstanding: a loss probe if one is allowed, else the timeout. */
void tcb_await_ack(struct tcb *tcb);
void tcb_detect_loss(struct tcb *tcb);
void tcb_probe_loss(struct tcb *tcb);
void tcb_recover_from_timeout(struct tcb *tcb);

/* mtu.c */

/* After repeated timeouts, tries smaller segments in case large ones vanish without an ICMP. */
void tcb_suspect_black_hole(struct tcb *tcb);

/* timers.c */

/* Acts on the deadlines that have passed, and sets the timer for the next. */
void tcb_expire(struct tcb *tcb);
void tcb_set_timer(struct tcb *tcb);
