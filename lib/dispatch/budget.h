/* The node-wide limit on what clients' buffers hold. Past it, the greediest client is closed. */
#pragma once

#include "dispatch/internal.h"

/* Buffers count in whole steps, so that a client with small ones touches nothing shared. */
#define BUDGET_STEP_BYTES (64 * KIB)

static inline size_t budget_held_bytes(const struct session *session, size_t unsent_bytes)
{
	size_t queued_bytes = session->flags & SESSION_IN_MULTI ? session->facts.queued_bytes : 0;

	return (unsent_bytes + session->input.copy.capacity + queued_bytes) / BUDGET_STEP_BYTES *
	       BUDGET_STEP_BYTES;
}

void budget_update(struct session *session);

/* Counts the session's buffers. Returns false if it has been aborted for their size. */
static inline bool budget_allows(struct session *session, size_t unsent_bytes)
{
	if (LIKELY(budget_held_bytes(session, unsent_bytes) == session->counted_bytes))
		return true;
	budget_update(session);
	return !(session->flags & SESSION_ABORTED);
}

void budget_forget(struct session *session);

/* Now and then: notices buffers that have drained, and growth on other lcores. */
void budget_check(struct worker *worker);
