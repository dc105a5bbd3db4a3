/* What other features tell the latency monitor. */
#pragma once

#include "dispatch/dispatch.h"

enum spike_kind {
	SPIKE_COMMAND,
	SPIKE_FAST_COMMAND,
	SPIKE_EXPIRE_CYCLE,
	SPIKE_EVICTION_CYCLE,
	SPIKE_KIND_COUNT
};

/* Records the duration if it reaches `latency-monitor-threshold`. */
void latency_note(const struct worker *worker, enum spike_kind kind, uint64_t duration_ns);
