/*
 * Watches the link from a control thread, since asking a NIC can take milliseconds. It logs and
 * counts each change, and has the first lane announce our addresses when the link returns.
 */
#pragma once

#include "dpdk/lane.h"

/* After the lanes exist. NULL sets errno. */
struct carrier *carrier_start(struct interface *interface);
/* Before the lanes are destroyed. */
void carrier_stop(struct carrier *carrier);

void carrier_report(const struct carrier *carrier, struct tally *tally);
