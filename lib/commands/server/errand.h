/* Disk work for a command. A control thread does it, one errand at a time and in order. */
#pragma once

#include "dispatch/dispatch.h"

struct errand {
	/* On the control thread. What it returns becomes `status`. */
	int (*work)(struct errand *errand);
	/*
	 * Then on the lcore, to reply. The call has no arguments, and no session if the client has
	 * gone. If it fails to get a lock, it runs again.
	 */
	void (*finish)(struct call *call, const struct errand *errand);
	void *subject;
	struct buffer text; /* freed after `finish` */
	int status;
};

/*
 * For a CMD_OPEN handler, in place of a reply. Only the client waits, except in a transaction,
 * which cannot be put aside halfway.
 */
void errand_run(struct call *call, struct errand errand);
