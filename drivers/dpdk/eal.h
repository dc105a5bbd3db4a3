/* DPDK's Environment Abstraction Layer: its arguments, its memory and its log. One per process. */
#pragma once

#include "dpdk/device.h"

#define EAL_MEMORY_ADVICE "reserve more huge pages, or set dpdk-eal-args to '--no-huge -m 1024'"

struct eal_options {
	const struct device *device;
	const char *extra_arguments;
	unsigned cpu; /* an lcore's, which the EAL keeps its own threads off */
	size_t heap_bytes;
};

/* Leaves the caller's CPU affinity as it was. On failure, appends the fix to `error`. */
int eal_start(const struct eal_options *options, struct buffer *error);

/*
 * Sends DPDK's log to ours. While quiet, whatever DPDK and its libraries print is only detail, so
 * that a failed start gives one line. Otherwise DPDK's errors are warnings.
 */
void eal_set_quiet(bool quiet);

/* The first error that DPDK logged since the last call, or else the text of `error_number`. */
const char *eal_take_complaint(int error_number);

/* Does nothing if the EAL did not start. */
void eal_stop(void);
