/* A connection's life: its creation, the stream operations, and the ways in which it ends. */
#include "tcp/tcb.h"

#define TIME_WAIT_NS (60 * NS_PER_S)
/* How long a closed stream is kept after its peer last took anything. */
#define ORPHAN_NS (60 * NS_PER_S)
/* Each gets at most one part in this many of the flow table; beyond it the oldest goes. */
#define TIME_WAIT_SHARE 4
#define ORPHAN_SHARE 2

static void stop_lingering(struct tcb *tcb)
{
	if (!tcb->lingerers)
		return;
	TAILQ_REMOVE(&tcb->lingerers->list, tcb, linger_entry);
	counter_add(tcb->lingerers->count, -1);
	tcb->lingerers = NULL;
}

static void linger(struct tcb *tcb, struct lingerers *lingerers, uint64_t duration_ns)
{
	stop_lingering(tcb);
	tcb->lingerers = lingerers;
	TAILQ_INSERT_TAIL(&lingerers->list, tcb, linger_entry);
	counter_add(lingerers->count, 1);
	tcb_set_deadline(tcb, &tcb->linger_ns, duration_ns);
}

static bool is_crowded(const struct tcp *tcp, const struct lingerers *lingerers, unsigned share)
{
	return counter_read(lingerers->count) >= MAX(tcp->config.flows_max / share, 1);
}

static void cut_time_wait_short(struct tcp *tcp)
{
	if (TAILQ_EMPTY(&tcp->time_waits.list))
		return;
	COUNT(tcp, time_waits_cut_short);
	tcb_end(TAILQ_FIRST(&tcp->time_waits.list), 0);
}

static void enter_time_wait(struct tcb *tcb)
{
	if (is_crowded(tcb->tcp, &tcb->tcp->time_waits, TIME_WAIT_SHARE))
		cut_time_wait_short(tcb->tcp);
	tcb->state = TCB_TIME_WAIT;
	linger(tcb, &tcb->tcp->time_waits, TIME_WAIT_NS);
}

void tcb_extend_orphan(struct tcb *tcb)
{
	linger(tcb, &tcb->tcp->orphans, ORPHAN_NS);
}

void tcb_leave_listener(struct tcb *tcb)
{
	if (!tcb->listener)
		return;
	tcb->listener->half_open--;
	counter_add(&tcb->tcp->counters.half_open, -1);
	tcb->listener = NULL;
}

/* Gives the connection to tcp_finish(), which frees it. */
static void discard(struct tcb *tcb)
{
	outbox_free(&tcb->stream.out);
	tcb_schedule(tcb);
}

void tcb_end(struct tcb *tcb, int error)
{
	struct tcp *tcp = tcb->tcp;

	tcb->state = TCB_CLOSED;
	flows_remove(&tcp->flows, &tcb->stream.local, &tcb->stream.peer);
	counter_add(&tcp->counters.flows, -1);
	wheel_cancel(&tcb->timer);
	stop_lingering(tcb);
	tcb_leave_listener(tcb);
	reassembly_free(&tcb->reassembly, &tcp->counters.reassembly_bytes);
	scoreboard_free(&tcb->board);
	if (tcb->released)
		discard(tcb);
	else
		tcb->stream.handler->ended(&tcb->stream, error);
}

void tcb_reset(struct tcb *tcb, int error)
{
	tcb->reset_owed = tcb->state != TCB_SYN_SENT && tcb->state != TCB_TIME_WAIT;
	tcb_schedule(tcb);
	tcb_end(tcb, error);
}

void tcb_fin_acknowledged(struct tcb *tcb)
{
	/* This also drops what the owner wrote but never made sendable. */
	outbox_free(&tcb->stream.out);
	tcb->stream.sendable = tcb->stream.out.consumed;
	scoreboard_free(&tcb->board);
	if (tcb->state == TCB_FIN_WAIT_1)
		tcb->state = TCB_FIN_WAIT_2;
	else if (tcb->state == TCB_CLOSING)
		enter_time_wait(tcb);
	else
		tcb_end(tcb, 0);
}

void tcb_fin_received(struct tcb *tcb)
{
	tcb->fin_seen = false;
	tcb->rcv_nxt++;
	tcb->rcv_edge = seq_max(tcb->rcv_edge, tcb->rcv_nxt);
	reassembly_free(&tcb->reassembly, &tcb->tcp->counters.reassembly_bytes);
	tcb_ack_soon(tcb);
	if (tcb->state == TCB_FIN_WAIT_1) {
		tcb->state = TCB_CLOSING;
	} else if (tcb->state == TCB_FIN_WAIT_2) {
		enter_time_wait(tcb);
	} else {
		tcb->state = TCB_CLOSE_WAIT;
		tcb->stream.handler->ended(&tcb->stream, 0);
	}
}

static struct tcb *tcb_of(struct stream *stream)
{
	return CONTAINER_OF(stream, struct tcb, stream);
}

static void stream_op_send(struct stream *stream)
{
	tcb_schedule(tcb_of(stream));
}

static void stream_op_pause(struct stream *stream, bool paused)
{
	struct tcb *tcb = tcb_of(stream);
	bool resumes = tcb->paused && !paused && tcb->state >= TCB_ESTABLISHED;

	tcb->paused = paused;
	/* A peer that still has plenty of window needs no news of it. */
	if (resumes && tcb->rcv_edge - tcb->rcv_nxt < UINT16_MAX / 2)
		tcb_ack_soon(tcb);
}

static void stream_op_abort(struct stream *stream)
{
	struct tcb *tcb = tcb_of(stream);

	tcb->released = true;
	if (tcb->state == TCB_CLOSED)
		discard(tcb);
	else
		tcb_reset(tcb, 0);
}

static void stream_op_close(struct stream *stream)
{
	struct tcb *tcb = tcb_of(stream);
	struct tcp *tcp = tcb->tcp;

	if (tcb->state == TCB_CLOSED || (tcb_is_opening(tcb) && !stream->sendable)) {
		stream_op_abort(stream);
		return;
	}
	if (is_crowded(tcp, &tcp->orphans, ORPHAN_SHARE)) {
		COUNT(tcp, orphans_reset);
		tcb_reset(TAILQ_FIRST(&tcp->orphans.list), 0);
	}
	/* A peer that is stuck in writing would never get round to reading. */
	stream_op_pause(stream, false);
	tcb->released = true;
	if (!tcb_is_opening(tcb))
		tcb->state = tcb->state == TCB_ESTABLISHED ? TCB_FIN_WAIT_1 : TCB_LAST_ACK;
	tcb_extend_orphan(tcb);
	tcb_schedule(tcb);
}

static const struct stream_ops stream_ops = {
	.send = stream_op_send,
	.pause = stream_op_pause,
	.close = stream_op_close,
	.abort = stream_op_abort,
};

struct tcb *tcb_create(struct tcp *tcp, const struct flow *flow, uint32_t iss, uint32_t ts_offset)
{
	if (counter_read(&tcp->counters.flows) >= tcp->config.flows_max)
		cut_time_wait_short(tcp);
	if (counter_read(&tcp->counters.flows) >= tcp->config.flows_max)
		return NULL;

	struct tcb *tcb = mem_zalloc_aligned(sizeof(*tcb));

	if (flows_add(&tcp->flows, flow, tcb) < 0) {
		mem_free(tcb);
		return NULL;
	}
	tcb->stream = (struct stream){
		.ops = &stream_ops, .local = flow->local, .peer = flow->peer, .fd = -1
	};
	tcb->tcp = tcp;
	tcb->state = TCB_SYN_SENT;
	tcb->snd_una = iss;
	tcb->snd_nxt = iss + 1;
	tcb->ts_offset = ts_offset;
	tcb->min_rtt_us = UINT32_MAX;
	tcb->heard_ns = tcp->now_ns;
	tcb->alarm_ns = tcb->ack_due_ns = tcb->linger_ns = tcb->mss_restore_ns = NEVER;
	tcb->timer.fires_ns = NEVER;
	scoreboard_init(&tcb->board);
	LIST_INSERT_HEAD(&tcp->all, tcb, all_entry);
	COUNT(tcp, flows);
	return tcb;
}

void tcb_free(struct tcb *tcb)
{
	LIST_REMOVE(tcb, all_entry);
	outbox_free(&tcb->stream.out);
	mem_free(tcb);
}
