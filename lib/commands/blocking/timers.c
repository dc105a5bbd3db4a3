/* Timeouts: reading them, and each lcore's heap of its own clients' deadlines. */
#include "commands/blocking/waiter.h"

#define TIMEOUTS_PER_UPKEEP_MAX 256
#define ERROR_TIMEOUT_RANGE "ERR timeout is out of range"

static bool check_timeout(struct call *call, int64_t timeout_ms)
{
	if (timeout_ms < 0)
		reply_error(call, "ERR timeout is negative");
	else if (timeout_ms > INT64_MAX - call->now_ms)
		reply_error(call, ERROR_TIMEOUT_RANGE);
	return !call_failed(call);
}

bool blocking_timeout_seconds(struct call *call, uint32_t argument, int64_t *timeout_ms)
{
	long double amount;
	int64_t whole;

	if (integer_parse(call->argv[argument], &whole) &&
	    !__builtin_mul_overflow(whole, MS_PER_S, timeout_ms))
		return check_timeout(call, *timeout_ms);
	if (!long_real_parse(call->argv[argument], &amount)) {
		reply_error(call, "ERR timeout is not a float or out of range");
		return false;
	}
	amount = MAX(amount * MS_PER_S, -1);
	if (amount > INT64_MAX) {
		reply_error(call, ERROR_TIMEOUT_RANGE);
		return false;
	}
	/* Rounds up, so that a tiny timeout does not become none. */
	*timeout_ms = (int64_t)amount;
	*timeout_ms += *timeout_ms < amount;
	return check_timeout(call, *timeout_ms);
}

bool blocking_timeout_ms(struct call *call, uint32_t argument, int64_t *timeout_ms)
{
	return argument_in_range(call, argument, INT64_MIN, INT64_MAX,
				 "ERR timeout is not an integer or out of range", timeout_ms) &&
	       check_timeout(call, *timeout_ms);
}

uint64_t blocking_deadline_ns(int64_t timeout_ms)
{
	return clock_monotonic_ns() + MIN((uint64_t)timeout_ms, INT64_MAX / NS_PER_MS) * NS_PER_MS;
}

static size_t timer_count(const struct buffer *timers)
{
	return timers->len / sizeof(struct waiter *);
}

static struct waiter *timer_at(const struct buffer *timers, size_t place)
{
	return ((struct waiter **)timers->data)[place - 1];
}

static void put(struct buffer *timers, size_t place, struct waiter *waiter)
{
	((struct waiter **)timers->data)[place - 1] = waiter;
	waiter->timer = place;
}

/* Fills a free place, moving it up or down to where the waiter belongs. */
static void sift(struct buffer *timers, size_t place, struct waiter *waiter)
{
	for (; place > 1 && timer_at(timers, place / 2)->deadline_ns > waiter->deadline_ns;
	     place /= 2)
		put(timers, place, timer_at(timers, place / 2));
	for (size_t child; (child = 2 * place) <= timer_count(timers); place = child) {
		child +=
			child < timer_count(timers) && timer_at(timers, child + 1)->deadline_ns <
							       timer_at(timers, child)->deadline_ns;
		if (timer_at(timers, child)->deadline_ns >= waiter->deadline_ns)
			break;
		put(timers, place, timer_at(timers, child));
	}
	put(timers, place, waiter);
}

void timers_add(struct waiter *waiter)
{
	struct buffer *timers = &blocking_worker(waiter->home)->timers;

	buffer_extend(timers, sizeof(struct waiter *));
	sift(timers, timer_count(timers), waiter);
	worker_schedule(waiter->home, FEATURE_BLOCKING, waiter->deadline_ns);
}

void timers_remove(struct waiter *waiter)
{
	struct buffer *timers = &blocking_worker(waiter->home)->timers;

	if (!waiter->timer)
		return;

	struct waiter *last = timer_at(timers, timer_count(timers));

	timers->len -= sizeof(struct waiter *);
	if (last != waiter)
		sift(timers, waiter->timer, last);
	waiter->timer = 0;
}

uint64_t timers_run(struct worker *worker)
{
	struct buffer *timers = &blocking_worker(worker)->timers;

	for (unsigned ended = 0; timers->len; ended++) {
		struct waiter *first = timer_at(timers, 1);

		if (first->deadline_ns > worker->now_ns || ended == TIMEOUTS_PER_UPKEEP_MAX)
			return first->deadline_ns;
		timers_remove(first);
		waiter_interrupt(worker, first, NULL);
	}
	return UINT64_MAX;
}
