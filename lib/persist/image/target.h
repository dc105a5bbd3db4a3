/* MIGRATE's connection to another server. The command waits for it, with its slots held. */
#pragma once

#include "dispatch/dispatch.h"

struct target {
	struct call *call;
	int64_t timeout_ms; /* of silence */
	int fd;
	struct buffer out, in;
	size_t sent, taken;
};

/* Close it even if this fails. */
bool target_connect(struct target *target, struct span host, struct span port);
void target_close(struct target *target);

void target_queue(struct target *target, const struct span *argv, size_t argc);
/*
 * Sends what is queued while it waits for the next reply, which must be a status or an error. That
 * is valid until the next call.
 */
bool target_reply(struct target *target, struct resp_element *reply);
