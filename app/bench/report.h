/* What the user reads. */
#pragma once

#include "run.h"

struct progress {
	uint64_t shown_ns, operations; /* at the last line; zero before the first */
};

/* Once a second, writes the latest rate to standard error. While the lcores run. */
void report_progress(struct progress *progress, const struct run *run, uint64_t now_ns);
void report_end_progress(const struct progress *progress);

/* After the lcores end. */
/* Prints the result, or moves the reason that there is none to `error`. */
void report_result(struct run *run, bool json, struct buffer *error);
