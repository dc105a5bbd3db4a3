/* Visits each session about once a second, to time it out or free its idle buffers. */
#include "dispatch/budget.h"

#define TRIM_IDLE_NS (2 * NS_PER_S)
#define CHECKED_SESSIONS_MIN 64
#define CHECKS_PER_ROUND 10

/* Sending does not restart this clock, so a trickle cannot keep one of `maxclients`. */
static bool is_late_with_auth(struct session *session)
{
	const struct worker *worker = session->worker;
	uint64_t timeout_ns = worker->node->settings.auth_timeout_s * NS_PER_S;

	if (!(session->flags & SESSION_NEEDS_AUTH)) {
		session->stranger_ns = 0;
		return false;
	}
	if (!session->stranger_ns)
		session->stranger_ns = worker->now_ns;
	return timeout_ns && worker->now_ns > session->stranger_ns + timeout_ns;
}

static void check(struct session *session)
{
	const struct worker *worker = session->worker;
	uint64_t timeout_ns = worker->node->settings.idle_timeout_s * NS_PER_S;
	uint64_t idle_ns = worker->now_ns - MIN(session->active_ns, worker->now_ns);

	if (is_late_with_auth(session)) {
		logger_print(LOGGER_VERBOSE, "Closing client id=%lu: it has not logged in",
			     session->id);
		session_abort(session);
	}
	if (session->queue || session_exceeds_output_limit(session))
		return;
	if (idle_ns > TRIM_IDLE_NS) {
		input_trim(&session->input);
		outbox_trim(session_outbox(session));
	}
	if (timeout_ns && idle_ns > timeout_ns && !session->replay &&
	    !(session->flags &
	      (SESSION_SUSPENDED | SESSION_SUBSCRIBED | SESSION_MONITOR | SESSION_REPLICA))) {
		logger_print(LOGGER_VERBOSE, "Closing idle client id=%lu", session->id);
		session_close(session);
	}
}

void sessions_check(struct worker *worker)
{
	size_t count = MAX(worker->sessions_by_id.count / CHECKS_PER_ROUND, CHECKED_SESSIONS_MIN);

	budget_check(worker);
	if (!worker->next_to_check)
		worker->next_to_check = TAILQ_FIRST(&worker->sessions);
	for (; count && worker->next_to_check; count--) {
		check(worker->next_to_check);
		worker->next_to_check = TAILQ_NEXT(worker->next_to_check, link);
	}
}
