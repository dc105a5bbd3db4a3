#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "stream/poller.h"

/* Several round trips of a client on this host or rack, yet little beside a timer's period. */
#define SPIN_NS (100 * NS_PER_US)
/*
 * A spin finds nothing if whoever would bring the work is waiting for this very CPU. So after this
 * many such spins in a row the lcore sleeps at once, and tries spinning only now and then.
 */
#define VAIN_SPINS_MAX 4
#define SPIN_TRIAL_PERIOD 32
/* The kernel's timer slack would make a shorter sleep last several times as long. */
#define SLEEP_MIN_NS (50 * NS_PER_US)
/* Beside a port, sockets with no event for this long are polled once in each interval. */
#define SOCKETS_QUIET_AFTER_NS (200 * NS_PER_US)
#define SOCKETS_QUIET_INTERVAL_NS (100 * NS_PER_US)

enum sleep_state {
	AWAKE,
	ASLEEP, /* or about to be: a waker has to write to `wake_fd` */
	WOKEN,	/* the next sleep is cancelled */
};

struct poller {
	struct driver *drivers[POLLER_DRIVERS_MAX];
	unsigned count;
	bool shares_cpu;
	unsigned depth;
	uint64_t polled[DRIVER_POLL_DEPTH_MAX]; /* masks of the drivers that are owed a finish() */
	uint64_t spin_until_ns;
	bool spinning;
	unsigned pauses; /* times that it has run out of work since a spin last found some */

	struct driver *rationed; /* the socket driver, if it runs beside another */
	uint64_t rationed_busy_until_ns, rationed_due_ns;

	/*
	 * Only ever exchanged. So either the lcore's exchange follows the waker's and sees the work
	 * published before it, or the waker's follows and sees ASLEEP.
	 */
	_Alignas(CACHE_LINE_BYTES) _Atomic enum sleep_state state;
	int wake_fd;
};

struct poller *poller_create(struct driver *const *drivers, unsigned count, bool shares_cpu)
{
	struct poller *poller = mem_zalloc_aligned(sizeof(*poller));

	ASSERT(count <= POLLER_DRIVERS_MAX);
	poller->count = count;
	poller->shares_cpu = shares_cpu;
	for (unsigned i = 0; i < count; i++) {
		poller->drivers[i] = drivers[i];
		if (count > 1 && strcmp(drivers[i]->ops->name, POLLER_SOCKET_DRIVER) == 0)
			poller->rationed = drivers[i];
	}
	poller->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (poller->wake_fd < 0)
		panic("cannot create an lcore's eventfd: %s", strerror(errno));
	return poller;
}

void poller_destroy(struct poller *poller)
{
	close(poller->wake_fd);
	mem_free(poller);
}

void poller_attach(struct poller *poller)
{
	for (unsigned i = 0; i < poller->count; i++)
		if (poller->drivers[i]->ops->attach)
			poller->drivers[i]->ops->attach(poller->drivers[i]);
}

/* The socket driver's prepare_wait() changes nothing, and tells of bytes that wait to be sent. */
static bool rationed_is_due(struct poller *poller, uint64_t now_ns)
{
	return now_ns < poller->rationed_busy_until_ns || now_ns >= poller->rationed_due_ns ||
	       now_ns >= poller->rationed->ops->prepare_wait(poller->rationed, now_ns).until_ns;
}

unsigned poller_poll(struct poller *poller, uint64_t now_ns)
{
	ASSERT(poller->depth < DRIVER_POLL_DEPTH_MAX);

	uint64_t *polled = &poller->polled[poller->depth++];
	unsigned total = 0;

	*polled = 0;
	for (unsigned i = 0; i < poller->count; i++) {
		struct driver *driver = poller->drivers[i];

		if (driver == poller->rationed && !rationed_is_due(poller, now_ns))
			continue;

		unsigned events = driver->ops->poll(driver, now_ns);

		*polled |= UINT64_C(1) << i;
		total += events;
		if (driver == poller->rationed) {
			poller->rationed_due_ns = now_ns + SOCKETS_QUIET_INTERVAL_NS;
			if (events)
				poller->rationed_busy_until_ns = now_ns + SOCKETS_QUIET_AFTER_NS;
		}
	}
	return total;
}

void poller_finish(struct poller *poller, uint64_t now_ns)
{
	ASSERT(poller->depth);
	poller->depth--;
	FOR_EACH_BIT(i, poller->polled[poller->depth])
		poller->drivers[i]->ops->finish(poller->drivers[i], now_ns);
}

/* `fds` starts with the poller's own. */
static void sleep_on(struct poller *poller, struct pollfd *fds, uint64_t duration_ns)
{
	struct timespec timeout = { (time_t)(duration_ns / NS_PER_S),
				    (long)(duration_ns % NS_PER_S) };
	eventfd_t wakes;

	if (atomic_exchange(&poller->state, ASLEEP) != WOKEN)
		ppoll(fds, 1 + poller->count, &timeout, NULL);
	atomic_exchange(&poller->state, AWAKE);
	if (fds[0].revents)
		eventfd_read(poller->wake_fd, &wakes);
}

static void try_to_sleep(struct poller *poller, uint64_t now_ns, uint64_t until_ns)
{
	struct pollfd fds[1 + POLLER_DRIVERS_MAX] = { { .fd = poller->wake_fd, .events = POLLIN } };

	for (unsigned i = 0; i < poller->count; i++) {
		struct driver *driver = poller->drivers[i];
		struct driver_wait wait = driver->ops->prepare_wait(driver, now_ns);

		fds[1 + i] = (struct pollfd){ .fd = wait.fd, .events = POLLIN };
		until_ns = MIN(until_ns, wait.until_ns);
	}
	if (until_ns > now_ns) {
		sleep_on(poller, fds, until_ns - now_ns);
		poller->rationed_due_ns = 0;
	} else if (poller->shares_cpu) {
		sched_yield();
	}
}

void poller_rest(struct poller *poller, bool worked, uint64_t now_ns, uint64_t until_ns)
{
	if (worked) {
		if (poller->spinning)
			poller->pauses = 0;
		poller->spin_until_ns = 0;
		poller->spinning = false;
		return;
	}
	/* Counted from the first idle iteration, since the last busy one may have been long. */
	if (!poller->spin_until_ns) {
		bool spins = ++poller->pauses <= VAIN_SPINS_MAX ||
			     poller->pauses % SPIN_TRIAL_PERIOD == 0;

		poller->spin_until_ns = now_ns + (spins && !poller->shares_cpu ? SPIN_NS : 0);
	}
	poller->spinning = now_ns < poller->spin_until_ns ||
			   (until_ns < now_ns + SLEEP_MIN_NS && !poller->shares_cpu);
	if (!poller->spinning)
		try_to_sleep(poller, now_ns, until_ns);
}

void poller_wake(struct poller *poller)
{
	if (atomic_exchange(&poller->state, WOKEN) == ASLEEP)
		eventfd_write(poller->wake_fd, 1);
}
