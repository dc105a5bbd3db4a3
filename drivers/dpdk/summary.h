#pragma once

#include "dpdk/dpdk.h"
#include "dpdk/lane.h"

/* Logs one line that says how the port came to be set up. */
void summary_log(const struct interface *interface, const struct dpdk_options *options);
