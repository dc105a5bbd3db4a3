/* One lcore's drivers, polled as one, and its way of sleeping when they are idle. */
#pragma once

#include "stream/driver.h"

#define POLLER_DRIVERS_MAX 2
/* The name of the driver whose every poll costs a system call. */
#define POLLER_SOCKET_DRIVER "socket"

struct poller;

/* `shares_cpu` says that other lcores run on the same CPU, so that spinning would starve them. */
struct poller *poller_create(struct driver *const *drivers, unsigned count, bool shares_cpu);
void poller_destroy(struct poller *poller);

/* On the lcore's own thread, before the first poll. */
void poller_attach(struct poller *poller);

/*
 * poll() and finish() on every driver; they nest as a driver's do. Beside a DPDK port, quiet
 * kernel sockets are polled only now and then, which keeps system calls off the port's path.
 */
unsigned poller_poll(struct poller *poller, uint64_t now_ns);
void poller_finish(struct poller *poller, uint64_t now_ns);

/*
 * Ends an iteration. Shortly after the last one that `worked`, it returns at once, so that the
 * lcore spins. Later it sleeps until a driver has work, poller_wake() or `until_ns`.
 */
void poller_rest(struct poller *poller, bool worked, uint64_t now_ns, uint64_t until_ns);

/*
 * From any thread, after publishing work for the lcore: ends its sleep, or cancels its next one.
 * Makes a system call only if the lcore is asleep.
 */
void poller_wake(struct poller *poller);
