/* A connection's deadlines, which share one timer. */
#include "tcp/congestion.h"

/* With doubling, these come to about one minute and four minutes. */
#define SYN_RETRIES 5
#define DATA_RETRIES 11
/* As in Redis, a silent peer is given up after twice the keepalive time. */
#define KEEPALIVE_PROBES 3
/* A connection that is quiet for this long gives back the memory that it kept for sending. */
#define TRIM_AFTER_NS NS_PER_S

/* Counts one more wait in vain. Returns false if that was the last, and the connection is over. */
static bool keep_trying(struct tcb *tcb)
{
	if (tcb->unanswered++ < (tcb_is_opening(tcb) ? SYN_RETRIES : DATA_RETRIES)) {
		rtt_back_off(tcb);
		return true;
	}
	COUNT(tcb->tcp, peers_timed_out);
	if (tcb_is_opening(tcb))
		tcb_end(tcb, -ETIMEDOUT);
	else
		tcb_reset(tcb, -ETIMEDOUT);
	return false;
}

static void retransmit(struct tcb *tcb)
{
	COUNT(tcb->tcp, timeouts);
	if (tcb_is_opening(tcb)) {
		tcb_start_handshake(tcb);
		return;
	}
	tcb_suspect_black_hole(tcb);
	tcb_recover_from_timeout(tcb);
	tcb_await_ack(tcb);
}

static void poke(struct tcb *tcb)
{
	tcb->poke_owed = true;
	tcb_schedule(tcb);
}

static void sound_alarm(struct tcb *tcb)
{
	tcb->alarm_ns = NEVER;
	switch ((enum tcb_alarm)tcb->alarm) {
	case ALARM_LOSS_PROBE:
		tcb_probe_loss(tcb);
		break;
	case ALARM_REORDER:
		tcb_detect_loss(tcb);
		break;
	case ALARM_RETRANSMIT:
		if (keep_trying(tcb))
			retransmit(tcb);
		break;
	case ALARM_PERSIST:
		if (keep_trying(tcb)) {
			COUNT(tcb->tcp, window_probes);
			poke(tcb);
			tcb_set_alarm(tcb, ALARM_PERSIST, rtt_timeout_ns(tcb));
		}
		break;
	}
}

/* While an alarm is set, that is what finds out a dead peer. */
static uint64_t keepalive_ns(const struct tcb *tcb)
{
	uint64_t idle_ns = tcb->keepalive_s * NS_PER_S;

	if (!idle_ns || tcb->released || tcb->alarm_ns != NEVER)
		return NEVER;
	return tcb->heard_ns + idle_ns + idle_ns / KEEPALIVE_PROBES * tcb->keepalive_probes;
}

static void keep_alive(struct tcb *tcb)
{
	if (tcb->keepalive_probes++ < KEEPALIVE_PROBES) {
		COUNT(tcb->tcp, keepalive_probes);
		poke(tcb);
	} else {
		COUNT(tcb->tcp, peers_timed_out);
		tcb_reset(tcb, -ETIMEDOUT);
	}
}

static uint64_t trim_ns(const struct tcb *tcb)
{
	const struct outbox *out = &tcb->stream.out;
	bool holds_memory = out->first || tcb->board.storage != tcb->board.own;

	if (!holds_memory || outbox_len(out) || tcb_outstanding(tcb))
		return NEVER;
	return tcb->heard_ns + TRIM_AFTER_NS;
}

static void stop_lingering(struct tcb *tcb)
{
	if (tcb->state != TCB_TIME_WAIT)
		COUNT(tcb->tcp, orphans_reset);
	tcb_reset(tcb, 0);
}

void tcb_set_timer(struct tcb *tcb)
{
	const uint64_t deadlines_ns[] = { tcb->alarm_ns,       tcb->ack_due_ns,	  tcb->linger_ns,
					  tcb->mss_restore_ns, keepalive_ns(tcb), trim_ns(tcb) };
	uint64_t earliest_ns = NEVER;

	for (size_t i = 0; i < COUNT_OF(deadlines_ns); i++)
		earliest_ns = MIN(earliest_ns, deadlines_ns[i]);
	wheel_fire_by(&tcb->tcp->wheel, &tcb->timer, earliest_ns);
}

void tcb_expire(struct tcb *tcb)
{
	uint64_t now_ns = tcb->tcp->now_ns;

	if (now_ns >= tcb->ack_due_ns) {
		tcb->ack_due_ns = NEVER;
		tcb_ack_soon(tcb);
	}
	if (now_ns >= tcb->mss_restore_ns) {
		tcb->mss_restore_ns = NEVER;
		tcb->mss = tcb->mss_agreed;
		tcb->cwnd = MAX(tcb->cwnd, tcb->mss);
	}
	if (now_ns >= trim_ns(tcb)) {
		outbox_trim(&tcb->stream.out);
		scoreboard_free(&tcb->board);
	}
	if (now_ns >= tcb->linger_ns)
		stop_lingering(tcb);
	else if (now_ns >= tcb->alarm_ns)
		sound_alarm(tcb);
	else if (now_ns >= keepalive_ns(tcb))
		keep_alive(tcb);
	if (tcb->state != TCB_CLOSED)
		tcb_set_timer(tcb);
}
