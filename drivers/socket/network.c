/* The driver's instances: an epoll set and a receive arena for each lcore. */
#include <sys/mman.h>
#include <unistd.h>

#include "socket/internal.h"

#define EVENTS_PER_POLL 64
/* Room for every event to take its whole share. Only pages that get used cost memory. */
#define ARENA_BYTES \
	(RECEIVE_SHARE_BYTES * EVENTS_PER_POLL * DRIVER_POLL_DEPTH_MAX + STREAM_OVERREAD_BYTES)

static unsigned socket_poll(struct driver *base, uint64_t now_ns)
{
	struct socket_driver *driver = socket_driver_of(base);
	struct epoll_event events[EVENTS_PER_POLL];

	ASSERT(driver->depth < DRIVER_POLL_DEPTH_MAX);
	driver->arena_marks[driver->depth++] = driver->arena_top;
	driver->now_ns = now_ns;
	if (UNLIKELY(now_ns >= driver->accept_again_ns))
		listeners_resume(driver);

	int count = epoll_wait(driver->epoll_fd, events, EVENTS_PER_POLL, 0);

	for (int i = 0; i < count; i++) {
		struct watch *watch = events[i].data.ptr;

		watch->ready(driver, watch, events[i].events);
	}
	connections_check_closing(driver);
	return MAX(count, 0);
}

static void socket_finish(struct driver *base, UNUSED uint64_t now_ns)
{
	struct socket_driver *driver = socket_driver_of(base);

	ASSERT(driver->depth);
	driver->arena_top = driver->arena_marks[--driver->depth];
	connections_flush(driver);
	if (driver->depth == 0)
		connections_free_released(driver);
}

static struct driver_wait socket_prepare_wait(struct driver *base, UNUSED uint64_t now_ns)
{
	const struct socket_driver *driver = socket_driver_of(base);
	uint64_t check_ns = connections_next_check_ns(driver);

	return (struct driver_wait){
		.fd = driver->epoll_fd,
		.until_ns =
			STAILQ_EMPTY(&driver->changed) ? MIN(check_ns, driver->accept_again_ns) : 0,
	};
}

static void socket_report(const struct driver *base, struct tally *tally)
{
	static const char *const names[] = { SOCKET_COUNTERS(COUNTER_NAME) NULL };

	tally_add_counters(tally, "socket_", names, &socket_driver_of(base)->counters);
}

static const struct driver_ops socket_driver_ops = {
	.name = POLLER_SOCKET_DRIVER,
	.poll = socket_poll,
	.finish = socket_finish,
	.prepare_wait = socket_prepare_wait,
	.connect = connection_open,
	.report = socket_report,
};

/* Even after a failure, the driver is the network's to destroy. */
static int add_driver(struct socket_network *network)
{
	struct socket_driver *driver = mem_zalloc_aligned(sizeof(*driver));

	network->base.drivers[network->lcore_count++] = &driver->base;
	driver->base.ops = &socket_driver_ops;
	driver->network = network;
	driver->accept_again_ns = UINT64_MAX;
	TAILQ_INIT(&driver->owned);
	TAILQ_INIT(&driver->closing);
	TAILQ_INIT(&driver->released);
	STAILQ_INIT(&driver->changed);
	driver->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (driver->epoll_fd < 0)
		return -errno;

	char *arena =
		mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (arena == MAP_FAILED)
		return -errno;
	madvise(arena, ARENA_BYTES, MADV_NOHUGEPAGE);
	driver->arena = driver->arena_top = arena;
	return arrivals_open(driver);
}

static void destroy_driver(struct socket_driver *driver)
{
	connections_destroy(driver);
	arrivals_close(driver);
	if (driver->arena)
		munmap(driver->arena, ARENA_BYTES);
	if (driver->epoll_fd >= 0)
		close(driver->epoll_fd);
	mem_free(driver);
}

static void socket_destroy(struct network *base)
{
	struct socket_network *network = CONTAINER_OF(base, struct socket_network, base);

	listeners_destroy(network);
	for (unsigned i = 0; i < network->lcore_count; i++)
		destroy_driver(socket_driver_of(base->drivers[i]));
	mem_free(network);
}

static const struct network_ops socket_network_ops = {
	.listen = listener_open,
	.destroy = socket_destroy,
};

struct network *socket_network_create(unsigned lcore_count)
{
	struct socket_network *network = mem_zalloc(sizeof(*network));

	ASSERT(lcore_count >= 1 && lcore_count <= LCORES_MAX);
	network->base.ops = &socket_network_ops;
	while (network->lcore_count < lcore_count) {
		int error = add_driver(network);

		if (error) {
			socket_destroy(&network->base);
			errno = -error;
			return NULL;
		}
	}
	return &network->base;
}
