/* How a control thread has an lcore do something, and answers a client that waits for it. */
#pragma once

#include <semaphore.h>

#include "dispatch/dispatch.h"

typedef void task_fn(struct call *call, void *context);

/* One for each thread. It must last as long as the node. */
struct task {
	struct node *node;
	bool impatient; /* it gives up beside a busy script, after which the node must stop */

	struct chore chore;
	task_fn *run;
	void *context;
	uint32_t mode;
	_Atomic int stage;
	sem_t done;
};

void task_init(struct task *task, struct node *node);
/*
 * Runs a function on an lcore, after that lcore's mail, and waits for it. `mode` is 0,
 * CMD_WHOLE_NODE or CMD_FREEZE. Returns false if it did not run, because the node is stopping.
 */
bool task_run_on(struct task *task, unsigned lcore, uint32_t mode, task_fn *run, void *context);

static inline bool task_run(struct task *task, uint32_t mode, task_fn *run, void *context)
{
	return task_run_on(task, 0, mode, run, context);
}

/* One short sleep of a control thread that polls. False if the node is stopping. */
bool task_pause(const struct node *node);
/* Returns whether the semaphore was posted within the time. */
bool semaphore_wait_for(sem_t *semaphore, uint64_t duration_ns);

struct answer;

/* Suspends the client of an outermost call, which gives no reply, until answer_send(). */
struct answer *answer_later(struct call *call);
/* From any thread: OK, or this error. Does nothing with a NULL answer. */
void answer_send(struct answer *answer, const char *error);
