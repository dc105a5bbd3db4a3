/* The data plane's threads, and the CPUs that they run on. */
#pragma once

#include <sched.h>

#include "base/base.h"

struct lcores {
	unsigned count;
	cpu_set_t cpus[LCORES_MAX];
	unsigned numa_nodes[LCORES_MAX];
	bool share_cpus; /* some CPU may run more than one lcore */
};

/*
 * Reads "0", "2-9", "0,2,4" or the EAL's "(0-3)@(0,1)". Empty text means the CPUs that the process
 * may use, capped. On a mistake, appends one line that names the fix to `error`.
 */
int lcores_parse(struct lcores *lcores, const char *text, struct buffer *error);

/* Moves the calling thread, and so the threads it starts, off the lcores' CPUs if any are left. */
void lcores_avoid(const struct lcores *lcores);

struct lcore_threads;

/* Runs `main` on a pinned thread for each lcore, after mem_thread_start(). */
struct lcore_threads *lcores_start(const struct lcores *lcores,
				   void (*main)(void *context, unsigned index), void *context);
void lcores_join(struct lcore_threads *threads);
