/* Acknowledgments, and the repair of loss: RACK-TLP (RFC 8985), or RFC 6582 without SACK. */
#include "tcp/congestion.h"

#define DUPLICATE_THRESHOLD 3
#define REORDER_STEPS_MAX 16
#define CALM_RECOVERIES 16
/*
 * Unlike RFC 8985 we probe more than once, at doubling intervals, and during recovery too: where a
 * round trip takes microseconds, the timeout is thousands of them.
 */
#define LOSS_PROBES_MAX 3
#define PROBE_MARGIN_NS NS_PER_MS
/* Linux holds the ACK of a lone segment for 40 ms, and longer when segments come slowly. */
#define PROBE_MARGIN_LONE_NS (50 * NS_PER_MS)
#define PROBE_MARGIN_LATE_NS (150 * NS_PER_MS)

static bool awaits_lone_segment(const struct tcb *tcb)
{
	return tcb_outstanding(tcb) <= tcb->mss && tcb->phase == PHASE_OPEN;
}

static uint64_t probe_delay_ns(const struct tcb *tcb)
{
	uint64_t lone_ns = tcb->acks_late ? PROBE_MARGIN_LATE_NS : PROBE_MARGIN_LONE_NS;

	return (2 * NS_PER_US * rtt_smoothed_us(tcb) +
		(awaits_lone_segment(tcb) ? lone_ns : PROBE_MARGIN_NS))
	       << tcb->loss_probes;
}

void tcb_await_ack(struct tcb *tcb)
{
	bool may_probe =
		tcb->srtt_us_x8 && !tcb->backoff && tcb->loss_probes < LOSS_PROBES_MAX && tcb->sack;
	uint64_t probe_ns = may_probe ? probe_delay_ns(tcb) : NEVER;
	uint64_t timeout_ns = rtt_timeout_ns(tcb);

	tcb_set_alarm(tcb, probe_ns < timeout_ns ? ALARM_LOSS_PROBE : ALARM_RETRANSMIT,
		      MIN(probe_ns, timeout_ns));
}

static void enter_phase(struct tcb *tcb, enum tcb_phase phase)
{
	tcb->phase = phase;
	tcb->recover = tcb->snd_nxt;
	tcb->probe_resent = false;
	tcb_force_segment(tcb);
}

static void enter_recovery(struct tcb *tcb)
{
	COUNT(tcb->tcp, recoveries);
	congestion_halve(tcb);
	enter_phase(tcb, PHASE_RECOVERY);
	if (tcb->reorder_steps && ++tcb->calm_recoveries == CALM_RECOVERIES)
		tcb->reorder_steps = tcb->calm_recoveries = 0;
}

void tcb_recover_from_timeout(struct tcb *tcb)
{
	if (tcb->phase == PHASE_OPEN)
		congestion_halve(tcb);
	tcb->cwnd = tcb->mss;
	tcb->duplicate_acks = 0;
	/* A peer that has SACKed the very byte that it asks for has thrown its queue away. */
	if (tcb->board.runs->state == RUN_SACKED)
		scoreboard_lose(&tcb->board, tcb_outstanding_range(tcb), RUN_SACKED);
	scoreboard_lose(&tcb->board, tcb_outstanding_range(tcb), RUN_IN_FLIGHT);
	enter_phase(tcb, PHASE_TIMEOUT);
}

/* New data makes the best probe. Failing that, the last segment goes again. */
void tcb_probe_loss(struct tcb *tcb)
{
	const struct run *last = scoreboard_last_in_flight(&tcb->board);
	uint64_t unsent = tcb_unsent(tcb);
	bool has_new = unsent && tcb_window_room(tcb) >= MIN(unsent, tcb->mss);

	if (last && !has_new && !tcb->board.lost_bytes) {
		struct seq_range tail = { seq_max(last->start, last->end - tcb->mss), last->end };

		scoreboard_lose(&tcb->board, tail, RUN_IN_FLIGHT);
		tcb->probe_resent = tcb->phase == PHASE_OPEN;
		tcb->probe_lone = awaits_lone_segment(tcb);
		tcb->probe_end = tail.end;
	}
	COUNT(tcb->tcp, loss_probes);
	tcb->loss_probes++;
	tcb_force_segment(tcb);
	tcb_await_ack(tcb);
}

/* RFC 8985 section 6.2, step 4. */
static uint32_t reorder_window_us(const struct tcb *tcb)
{
	bool sure = tcb->phase != PHASE_OPEN ||
		    tcb->board.sacked_bytes >= (uint32_t)DUPLICATE_THRESHOLD * tcb->mss;

	if (sure && !tcb->reorder_steps)
		return 0;
	return MIN((uint64_t)tcb->min_rtt_us * MAX(tcb->reorder_steps, 1) / 4,
		   rtt_smoothed_us(tcb));
}

void tcb_detect_loss(struct tcb *tcb)
{
	uint32_t lost_before = tcb->board.lost_bytes;
	uint32_t wait_us =
		scoreboard_detect_loss(&tcb->board, tcb->tcp->now_us, reorder_window_us(tcb));

	if (tcb->board.lost_bytes > lost_before) {
		if (tcb->phase == PHASE_OPEN)
			enter_recovery(tcb);
		tcb_schedule(tcb);
	}
	if (wait_us)
		tcb_set_alarm(tcb, ALARM_REORDER, wait_us * NS_PER_US);
	else if (tcb->alarm == ALARM_REORDER)
		tcb_await_ack(tcb);
}

static void lose_first_segment(struct tcb *tcb)
{
	struct seq_range first = { tcb->snd_una, seq_min(tcb->snd_una + tcb->mss, tcb->snd_nxt) };

	scoreboard_lose(&tcb->board, first, RUN_IN_FLIGHT);
	tcb_force_segment(tcb);
}

static void detect_loss_without_sack(struct tcb *tcb, uint32_t acked, bool duplicate)
{
	if (acked && tcb->phase == PHASE_RECOVERY) {
		tcb->duplicate_acks -= MIN(tcb->duplicate_acks, (acked - 1) / tcb->mss);
		lose_first_segment(tcb);
	} else if (duplicate && tcb->phase != PHASE_TIMEOUT) {
		tcb->duplicate_acks = MIN(tcb->duplicate_acks + 1, CWND_MAX_SEGMENTS);
		if (tcb->phase == PHASE_OPEN && tcb->duplicate_acks == DUPLICATE_THRESHOLD) {
			enter_recovery(tcb);
			lose_first_segment(tcb);
		}
	}
}

/* Whether the first block says that something arrived twice (RFC 2883). */
static bool reports_duplicate(const struct header *header)
{
	const struct seq_range *blocks = header->sacks;

	if (header->sack_count && seq_before(blocks[0].start, header->ack))
		return true;
	return header->sack_count > 1 && !seq_before(blocks[0].start, blocks[1].start) &&
	       !seq_after(blocks[0].end, blocks[1].end);
}

static void take_sacks(struct tcb *tcb, const struct header *header, struct delivery *delivery)
{
	for (unsigned i = reports_duplicate(header); i < header->sack_count; i++) {
		struct seq_range block = header->sacks[i];
		bool sane = seq_within(block.end, header->ack, tcb->snd_nxt) &&
			    block.start - header->ack < block.end - header->ack;

		if (!sane || !scoreboard_sack(&tcb->board, block, delivery))
			DROP(tcb->tcp, sack_block);
	}
}

/* A needless copy clears a probe of suspicion (RFC 8985 section 7.4), or else shows reordering. */
static void judge_retransmissions(struct tcb *tcb, const struct header *header, bool reordered)
{
	bool needless = reports_duplicate(header);

	if (tcb->probe_resent && needless) {
		tcb->probe_resent = false;
		tcb->acks_late |= tcb->probe_lone;
	} else if (tcb->probe_resent && seq_after(header->ack, tcb->probe_end)) {
		tcb->probe_resent = false;
		congestion_halve(tcb);
	} else if (needless || (reordered && !tcb->reorder_steps)) {
		tcb->reorder_steps = MIN(tcb->reorder_steps + 1, REORDER_STEPS_MAX);
		tcb->calm_recoveries = 0;
	}
}

/* Returns whether the acknowledged bytes end with our FIN. */
static inline bool advance(struct tcb *tcb, uint32_t acked)
{
	uint64_t position = tcb->stream.out.consumed + acked;

	outbox_consume(&tcb->stream.out, MIN(position, tcb->stream.sendable));
	tcb->snd_una += acked;
	tcb->unanswered = 0;
	tcb->alarm_ns = NEVER;
	if (tcb->phase != PHASE_RECOVERY) {
		tcb->duplicate_acks = 0;
		congestion_grow(tcb, acked);
	}
	return position > tcb->stream.sendable;
}

/* Returns whether the acknowledgment told of any delivery. */
static bool update_scoreboard(struct tcb *tcb, const struct header *header)
{
	struct delivery delivery = { .now_us = tcb->tcp->now_us, .min_rtt_us = tcb->min_rtt_us };

	scoreboard_acknowledge(&tcb->board, header->ack, &delivery);
	if (tcb->sack) {
		take_sacks(tcb, header, &delivery);
		judge_retransmissions(tcb, header, delivery.reordered);
	}
	if (delivery.advanced && !tcb->board.newest.resent)
		rtt_sample(tcb, tcb->board.newest.sent_us);
	else if (header->ack != tcb->snd_una)
		rtt_sample_echo(tcb, header);
	return delivery.advanced || header->ack != tcb->snd_una;
}

static NOINLINE bool acknowledge_in_general(struct tcb *tcb, const struct header *header,
					    bool same_window)
{
	uint32_t acked = header->ack - tcb->snd_una;
	bool progressed = update_scoreboard(tcb, header);
	bool fin_acknowledged = acked && advance(tcb, acked);

	if (tcb->phase != PHASE_OPEN && !seq_before(tcb->snd_una, tcb->recover)) {
		tcb->phase = PHASE_OPEN;
		tcb->duplicate_acks = 0;
	}
	if (!tcb_outstanding(tcb))
		return fin_acknowledged;
	if (progressed)
		tcb_await_ack(tcb);
	if (!tcb->sack)
		detect_loss_without_sack(
			tcb, acked, !acked && same_window && header_end(header) == header->seq);
	else if (tcb->board.troubled)
		tcb_detect_loss(tcb);
	if (tcb->board.lost_bytes)
		tcb_schedule(tcb);
	return false;
}

static inline void update_window(struct tcb *tcb, const struct header *header, uint32_t window)
{
	if (header->ack == tcb->snd_una && seq_before(header->seq, tcb->snd_wl1))
		return;
	tcb->snd_wl1 = header->seq;
	tcb->snd_wnd = window;
	tcb->snd_wnd_max = MAX(tcb->snd_wnd_max, window);
	/* A peer may keep its window shut for as long as it answers. */
	if (UNLIKELY(!window))
		tcb->unanswered = 0;
}

bool tcb_acknowledge(struct tcb *tcb, const struct header *header)
{
	struct scoreboard *board = &tcb->board;
	uint32_t window = (uint32_t)header->window << tcb->snd_scale;
	bool same_window = window == tcb->snd_wnd, fin_acknowledged = false;

	update_window(tcb, header, window);
	if (UNLIKELY(header->ack != tcb->snd_nxt || board->troubled || tcb->probe_resent)) {
		fin_acknowledged = acknowledge_in_general(tcb, header, same_window);
	} else if (board->count) {
		rtt_sample(tcb, board->runs[board->count - 1].sent_us);
		scoreboard_clear(board);
		fin_acknowledged = advance(tcb, tcb_outstanding(tcb));
	}
	if (!fin_acknowledged && tcb_unsent(tcb))
		tcb_schedule(tcb);
	return fin_acknowledged;
}
