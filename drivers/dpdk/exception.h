/*
 * The exception path: a TAP with the port's own addresses, and a control thread that carries frames
 * between it and the lcores. The lcores decide what the kernel may see.
 */
#pragma once

#include "dpdk/lane.h"

/* After the lanes exist. NULL sets errno. */
struct exception *exception_start(struct interface *interface);
/* After the lcores stop, and before the lanes are destroyed. */
void exception_stop(struct exception *exception);

const char *exception_tap_name(const struct exception *exception);

/* From any lcore. Takes the frame, and returns false if it had no room. */
bool exception_post(struct exception *exception, struct rte_mbuf *mbuf);

void exception_report(const struct exception *exception, struct tally *tally);
