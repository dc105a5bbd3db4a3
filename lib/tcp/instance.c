/* An instance's life, and the beginning and end of each poll. */
#include "tcp/tcb.h"

/* Timers that fire together are spread over several polls. */
#define TIMERS_PER_POLL 256

static void set_time(struct tcp *tcp, uint64_t now_ns)
{
	tcp->now_ns = MAX(tcp->now_ns, now_ns);
	tcp->now_us = tcp->now_ns / NS_PER_US;
}

struct tcp *tcp_create(const struct tcp_config *config, uint64_t now_ns)
{
	struct tcp *tcp = mem_zalloc_aligned(sizeof(*tcp));
	int error = flows_init(&tcp->flows, config);

	if (error) {
		mem_free(tcp);
		errno = -error;
		return NULL;
	}
	tcp->config = *config;
	STAILQ_INIT(&tcp->pending);
	STAILQ_INIT(&tcp->dead);
	TAILQ_INIT(&tcp->orphans.list);
	TAILQ_INIT(&tcp->time_waits.list);
	tcp->orphans.count = &tcp->counters.orphans;
	tcp->time_waits.count = &tcp->counters.time_waits;
	set_time(tcp, now_ns);
	wheel_init(&tcp->wheel, now_ns);
	return tcp;
}

static void take_back_lent(struct tcp *tcp)
{
	struct piece **lent = &tcp->lent[--tcp->depth];

	while (*lent) {
		struct piece *piece = *lent;

		*lent = piece->next;
		mem_free(piece);
	}
}

void tcp_destroy(struct tcp *tcp)
{
	struct tcb *tcb, *next;

	LIST_FOREACH(tcb, &tcp->all, all_entry) {
		tcb->stream.ops->abort(&tcb->stream);
		tcb_output(tcb);
	}
	for (tcb = LIST_FIRST(&tcp->all); tcb; tcb = next) {
		next = LIST_NEXT(tcb, all_entry);
		tcb_free(tcb);
	}
	while (!SLIST_EMPTY(&tcp->listeners)) {
		struct listener *listener = SLIST_FIRST(&tcp->listeners);

		SLIST_REMOVE_HEAD(&tcp->listeners, entry);
		mem_free(listener);
	}
	while (tcp->depth)
		take_back_lent(tcp);
	flows_free(&tcp->flows);
	mem_free(tcp);
}

unsigned tcp_poll(struct tcp *tcp, uint64_t now_ns)
{
	unsigned events = 0;

	ASSERT(tcp->depth < DRIVER_POLL_DEPTH_MAX);
	tcp->depth++;
	set_time(tcp, now_ns);
	for (unsigned i = 0; i < TIMERS_PER_POLL; i++) {
		struct wheel_timer *timer = wheel_pop(&tcp->wheel, tcp->now_ns);

		if (!timer)
			break;

		struct tcb *tcb = CONTAINER_OF(timer, struct tcb, timer);

		/* Most timers only set themselves again, which is no reason to stay awake. */
		tcb_expire(tcb);
		events += tcb->state == TCB_CLOSED;
	}
	return events + !STAILQ_EMPTY(&tcp->pending);
}

/* Gives each pending connection one turn. After a refusal, the rest keep their places. */
static void transmit_pending(struct tcp *tcp)
{
	struct tcb_queue turns = STAILQ_HEAD_INITIALIZER(turns);
	struct tcb *tcb;

	STAILQ_CONCAT(&turns, &tcp->pending);
	while ((tcb = STAILQ_FIRST(&turns))) {
		STAILQ_REMOVE_HEAD(&turns, queue_entry);
		tcb->queued = false;
		if (UNLIKELY(!tcb_output(tcb))) {
			tcb_schedule(tcb);
			STAILQ_CONCAT(&turns, &tcp->pending);
			STAILQ_CONCAT(&tcp->pending, &turns);
			return;
		}
		if (UNLIKELY(tcb->state == TCB_CLOSED && tcb->released)) {
			tcb->queued = true;
			STAILQ_INSERT_TAIL(&tcp->dead, tcb, queue_entry);
		}
	}
}

void tcp_finish(struct tcp *tcp, uint64_t now_ns)
{
	ASSERT(tcp->depth);
	set_time(tcp, now_ns);
	transmit_pending(tcp);
	take_back_lent(tcp);
	while (!tcp->depth && !STAILQ_EMPTY(&tcp->dead)) {
		struct tcb *tcb = STAILQ_FIRST(&tcp->dead);

		STAILQ_REMOVE_HEAD(&tcp->dead, queue_entry);
		tcb_free(tcb);
	}
}

uint64_t tcp_deadline_ns(const struct tcp *tcp)
{
	return STAILQ_EMPTY(&tcp->pending) ? wheel_next_ns(&tcp->wheel) : 0;
}

void tcp_report(const struct tcp *tcp, struct tally *tally)
{
	static const char *const counters[] = { TCP_COUNTERS(COUNTER_NAME) NULL };
	static const char *const drops[] = { TCP_DROPS(COUNTER_NAME) NULL };

	tally_add_counters(tally, "tcp_", counters, &tcp->counters);
	tally_add_counters(tally, "tcp_drop_", drops, &tcp->drops);
}
