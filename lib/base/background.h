/* A control thread that runs jobs in order, so that an lcore never waits for slow work. */
#pragma once

#include <pthread.h>

#include "base/common.h"

/* Any control thread. Like an allocation, its stack may draw on the reserve. */
pthread_t thread_start(const char *name, void *(*run)(void *argument), void *argument);

struct background;

struct background *background_start(const char *thread_name);
/* Runs what is queued, then ends the thread. */
void background_stop(struct background *background);

/* From any thread. With a NULL `background` the job runs at once, on the caller. */
void background_run(struct background *background, void (*job)(void *argument), void *argument);

uint64_t background_pending(const struct background *background);
uint64_t background_finished(const struct background *background);
